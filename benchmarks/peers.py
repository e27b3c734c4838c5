"""What we are measured against: scikit-learn in a joblib loop, SimDesign, and bare NumPy.

A peer is timed without its imports and start-up, and keeps its results in memory.
"""

import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import sklearn
from joblib import Parallel, delayed
from scipy.special import ndtr
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

SOLVERS = ("lbfgs", "newton-cholesky", "newton-cg")


class Timing(NamedTuple):
    seconds: float  # for one replicate
    means: np.ndarray | None = None  # the mean and MCSE of each outcome


def timed(function, *arguments):
    began = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - began, result


def risks(x, y, solver, tol=1e-4):
    """The exact risks of LDA and logistic regression, with scikit-learn's input checks off."""
    lda = LinearDiscriminantAnalysis(solver="lsqr")
    logistic = LogisticRegression(C=np.inf, solver=solver, tol=tol)
    found = []
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for fit in (lda.fit(x, y), logistic.fit(x, y)):
            w, b = fit.coef_[0], fit.intercept_[0]
            found.append(ndtr(np.array([-b - w[0], b - w[0]]) / np.sqrt(w @ w)).mean())
    return found


def _replicate(rep, n, d, eps, solver):
    rng = np.random.default_rng([1, rep])
    x, u = rng.standard_normal((n, d)), rng.random(n)
    y = np.where(u < 0.5, 1, -1)
    x[:, 0] += np.where(u < eps / 2, -10, y)
    return risks(x, y, solver)


def scikit_learn(n, d, reps, eps=0):
    """With the fastest solver. A share `eps` of class +1 lies 10 out on the wrong side."""

    def loop(solver, count):
        calls = (delayed(_replicate)(k, n, d, eps, solver) for k in range(count))
        return np.array(Parallel(1)(calls))

    loop(SOLVERS[0], 5)
    solver = min(SOLVERS, key=lambda solver: timed(loop, solver, 100)[0])
    seconds, found = timed(loop, solver, reps)
    mcses = found.std(0, ddof=1) / np.sqrt(reps)
    return Timing(seconds / reps, np.column_stack([found.mean(0), mcses]))


def simdesign(work, n, d, reps):
    """The same from R, or None without it. RSCRIPT may name an Rscript that is not on PATH."""
    rscript = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    wanted = "library(SimDesign); library(MASS)"
    if not rscript or subprocess.run([rscript, "-e", wanted], capture_output=True).returncode:
        return None
    command = [rscript, Path(__file__).with_name("simdesign.R"), work, *map(str, (n, d, reps))]
    words = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    return Timing(float(words[0]), np.array(words[1:], dtype=float).reshape(-1, 2))


def floor(normals, uniforms, reps):
    """A replicate's random numbers alone, drawn into buffers that stay in cache."""
    rng, size = np.random.Generator(np.random.PCG64DXSM(1)), max(30_000 // normals, 1)
    z, u = np.empty((size, normals)), np.empty((size, uniforms))

    def loop():
        for _ in range(reps // size):
            rng.standard_normal(out=z)
            rng.random(out=u)

    return Timing(timed(loop)[0] / (reps // size * size))


def bare_loop(reps):
    """The mean of 20 values, with a generator made for each replicate."""

    def loop():
        return [np.random.default_rng([1, k]).standard_normal(20).mean() for k in range(reps)]

    return Timing(timed(loop)[0] / reps)

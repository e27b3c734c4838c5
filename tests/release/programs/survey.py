"""A plain study that uses every argument but `batched` and `block`. It reads shift.txt."""

import math
import random
import warnings
from collections import namedtuple
from pathlib import Path

import numpy as np
import pandas as pd

from montestudy import Claims, InputError, Study, above, below, equals, grid

SHIFT = float(Path("shift.txt").read_text())
SCALES = {"narrow": 1.0, "wide": 2.0}
Interval = namedtuple("Interval", "estimate lower upper p_value")


def draw(rng, n, law, eps, centred, scale=1.0):
    x = SHIFT + scale * SCALES[law] * rng.standard_normal(n)
    return x + 5 * (rng.random(n) < eps) - 5 * eps * centred


def average(x):
    return math.fsum(x) / len(x)


def mean(x, n):
    centre = average(x)
    variance = math.fsum((x - centre) * (x - centre)) / (n - 1)
    spread = {"spread": variance, "spread_se": variance / 2, "spread_df": n - 1}
    return {"estimate": centre, "se": math.sqrt(variance / n), "df": n - 1} | spread


def median(x, **factors):
    x.sort()
    signs = abs(np.sum(x > 0.25) - factors["n"] / 2)
    return Interval(np.median(x), x[1], x[-2], 1 / (1 + signs * signs))


def resampled(x, rng):
    child = rng.spawn(2)[1]
    top = {"top": x.max(), "top_lower": x.max() - 1, "top_upper": x.max() + 1}
    top["top_p_value"] = child.random()
    ends = {"ends": [x.min(), x.max()], "positive": x[0] > 0}
    return {"estimate": average(rng.choice(x, len(x)))} | top | ends


def jittered(x):
    return x[0] + np.random.normal() + random.random()


def picky(x):
    if x[0] > 2:
        raise ValueError("too large")
    if x[0] < -1:
        warnings.warn("rather small", stacklevel=1)
    return math.nan if 0.5 < x[0] < 0.6 else x[0]


def validate(n):
    if n < 4:
        raise InputError("n must be 4 or more")


def theory(n, law, eps, method, outcome):
    is_known = (method, outcome, eps) == ("mean", "estimate", 0)
    return {"bias": 0, "variance": SCALES[law] ** 2 / n} if is_known else {}


def example(rng, scenarios):
    return pd.DataFrame([dict(levels, u=rng.random()) for levels in scenarios])


claims = Claims()


@claims.add("The mean is unbiased.", figure="fig-bias")
def unbiased(results):
    for cell in results.cells(method="mean", eps=0):
        yield equals(cell.mean(), SHIFT, margin=1, what="mean")
        yield equals(cell.measure("bias"), 0, margin=1, allowance=0.01, what="bias")


@claims.add("The mean beats one jittered point.")
def ordering(results):
    cell = results.at(method="mean", law="narrow", eps=0)
    yield below(cell.mse() - cell.but(method="jittered").mse(), what="difference")
    yield above(cell.but(method="jittered").mse() / cell.mse(), 1, what="ratio")


@claims.add("The median is unbiased to three decimals.")
def too_sharp(results):
    yield equals(results.at(method="median", law="wide", eps=0).mean(), SHIFT, margin=0.001)


@claims.control("The mean is negative.")
def negative(results):
    yield below(results.at(method="mean", law="narrow", eps=0).mean(), 0)


study = Study(
    name="survey",
    aim="Which estimate of the centre holds up?",
    scenarios=grid(law=SCALES, n=8, eps=[0.1, 0], centred=False),
    draw=draw,
    methods={
        "median": median,
        "mean": mean,
        "resampled": resampled,
        "jittered": jittered,
        "picky": picky,
    },
    reps=120,
    seed=7,
    shared=["eps"],
    inputs=["shift.txt"],
    validate=validate,
    skip=lambda law, method: (law, method) == ("wide", "jittered"),
    truth={
        "estimate": SHIFT,
        "spread": lambda law: SCALES[law] ** 2,
        "top": 2.0,
        "ends": [-1, 2],
    },
    theory=theory,
    level=0.9,
    null=0.25,
    reference="mean",
    baseline={"eps": 0},
    quantiles=[0.5, 0.9],
    main="mse",
    claims=claims,
    exhibits={"example": example, "scales": lambda: {"scale": list(SCALES.values())}},
)

"""Parts of the benchmark on users' studies that are large, wide, or slow to fit."""

import tempfile
import time

import numpy as np
import statsmodels.api as sm
from scipy.special import expit
from timing import HERE, ours, row

import montestudy
from montestudy import Claims, Study, above, grid
from montestudy.models import logistic
from montestudy.targets import find

EXAMPLE = HERE.parent / "examples" / "logistic_bias.py"


def constant():
    one, two = (ours(HERE / "studies" / "big_constant.py", reps=100, jobs=k) for k in (1, 2))
    detail = f"{two.cpu:.1f} s against {one.cpu:.1f} s"
    row("A constant of 100 MB", "CPU of two workers ÷ one", two.cpu / one.cpu, "≤ 2", detail)


def wide():
    file = HERE / "studies" / "wide.py"
    few, many, widest = (
        ours(file, reps=1000),
        ours(file, reps=10_000),
        ours(file, reps=1000, width=10_000),
    )
    detail = f"{many.megabytes:.0f} MB against {few.megabytes:.0f} MB"
    ratio = many.megabytes / few.megabytes
    row("1,000 outcomes, replicates × 10", "peak memory", ratio, "≤ 1.2", detail)
    detail = f"{widest.seconds:.0f} s against {few.seconds:.1f} s, in {widest.megabytes:.0f} MB"
    row("10,000 outcomes against 1,000", "time", widest.seconds / few.seconds, "", detail)


def claims():
    """Only the claim is timed, and the least of three counts."""
    seconds, declared = [], Claims()

    @declared.add("One more is more.")
    def more(results):
        began = time.process_time()
        for cell in results.cells(method="more"):
            yield above(cell.mean() - cell.but(method="same").mean(), 0.5)
        seconds.append(time.process_time() - began)

    for count in (500, 5000) * 3:
        study = Study(
            name="many",
            scenarios=grid(k=range(count)),
            draw=lambda rng, size, k: rng.random(size),
            methods={"same": lambda x: x, "more": lambda x: x + 1},
            batched=True,
            claims=declared,
        )
        with tempfile.TemporaryDirectory() as out:
            montestudy.run(study, reps=250, jobs=1, out=out, quiet=True)
    few, many = min(seconds[::2]), min(seconds[1::2])
    detail = f"{many:.1f} s against {few:.2f} s"
    row("`but` in every cell, scenarios × 10", "time", many / few, "≤ 12", detail)


def controls(studies=2000):
    """The plain study computes no control. Intervals should cover the bias of all studies."""
    study = find(EXAMPLE).study.with_levels(n=200)
    plain = study.replace(
        methods={"mle": lambda data: sm.Logit(*data[::-1]).fit(disp=False).params[1]},
        control_variates={},
    )
    precisions = []
    for each in (plain, study):
        with tempfile.TemporaryDirectory() as out:
            began = time.process_time()
            results = montestudy.run(each, reps=5000, jobs=1, out=out, quiet=True)
            bias = results.at().measure("bias")
            precisions.append((1 / bias.mcse**2 / (time.process_time() - began), bias))
    (before, rough), (after, fine) = precisions
    work = "Control variate, logistic slope"
    row(work, "precision per CPU second ÷ plain", after / before, "≥ 20", f"{fine} against {rough}")

    many = Study(
        name="many",
        scenarios=grid(study=range(studies)),
        draw=_logistic_data,
        methods={"mle": _logistic_fits},
        batched=True,
        truth=1.0,
        control_variates={"step": 0.0},
    )
    with tempfile.TemporaryDirectory() as out:
        found = montestudy.run(many, reps=1000, out=out, quiet=True).summary.query(
            "measure == 'bias'"
        )
    truth, unadjusted = found.value.mean(), found.plain_value
    if abs(unadjusted.mean() - truth) > 4 * unadjusted.sem():
        raise SystemExit(f"The adjusted bias is {truth}, and the plain one {unadjusted.mean()}.")
    covered = 100 * np.mean((found.lower <= truth) & (truth <= found.upper))
    detail = f"± {np.sqrt(covered * (100 - covered) / studies):.1f}, in {studies:,} studies"
    row(work, "% of intervals that cover", covered, "≥ 94", detail)


def _logistic_data(rng, size, study):
    x = rng.standard_normal((size, 200))
    return x, np.where(rng.random(x.shape) < expit(x - 0.5), 1, -1)


def _logistic_fits(data):
    """The example's method for a whole batch, so that thousands of studies are affordable."""
    x, y = data
    p = expit(x - 0.5)
    weight = p * (1 - p)
    centred = x - np.average(x, axis=1, weights=weight, keepdims=True)
    step = np.sum(centred * ((y > 0) - p), axis=1) / np.sum(weight * centred**2, axis=1)
    return {"estimate": logistic(x[..., None], y).slope[:, 0], "step": step}

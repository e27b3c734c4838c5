"""How often the intervals of `worst`, `solve` with a cost, `explain` and a space's curves cover the
truth, and how many replicates a grid needs to do as well as each search.

The grid gets its best form. A Gaussian process smooths its estimates, and its size and smoothness
are those that turn out best.

python benchmarks/searching.py [SEEDS] [JOBS]
"""

import functools
import itertools
import sys
import tempfile

import joblib
import numpy as np
import pandas as pd
from studies import searched

import montestudy
from montestudy import interval, space

REPS, FRESH = 100_000, 0.2
POWER, LEAST_COST = 0.8, 14_440
TRIAL = {"clusters": (4, 60), "people": (2, 60)}
GRID_RUNS = 200


def one_seed(seed):
    """Each interval's hit or miss, and how far each search is from the best."""

    def covers(row, truth):
        return row.lower <= truth <= row.upper

    with tempfile.TemporaryDirectory() as out:
        options = {"seed": seed, "jobs": 1, "out": out, "quiet": True}
        peak = montestudy.worst(searched.pretest, "mse", over={"theta": (0, 8)}, **options).iloc[0]
        over = dict.fromkeys("abcd", (0, 1))
        dip = montestudy.worst(searched.dip, "coverage", over=over, **options).iloc[0]
        question = {"between": TRIAL, "cost": searched.trial_cost, "target": POWER}
        trial = montestudy.solve(
            searched.trial, list(TRIAL), measure="power", **question, **options
        )
        shares = montestudy.run(searched.ishigami, **options).explain("mean").set_index("term")
        along = searched.pretest.replace(scenarios=space(64, theta=interval(0, 8)), reps=500)
        curve = montestudy.run(along, **options).table("mse").to_frame()
    trial = trial.iloc[0]
    mse, power = (
        searched.pretest_mse(peak.theta),
        searched.trial_power(trial.clusters, trial.people),
    )
    coverage = searched.dip_coverage(dip.a, dip.b, dip.c, dip.d)
    misses = (curve.iloc[:, 1] - searched.pretest_mse(curve.iloc[:, 0].astype(float))).abs()
    return {
        "`worst`, one factor": covers(peak, mse),
        "`worst`, four factors": covers(dip, coverage),
        "`solve` with a cost": covers(trial, power),
        **{
            f"`explain`, {term}": abs(shares.share[term] - share) <= 1.96 * shares.mcse[term]
            for term, share in searched.ISHIGAMI_SHARES.items()
        },
        "A curve, at five levels": (misses <= 1.96 * curve.iloc[:, 2]).mean(),
        "mse": mse,
        "coverage": coverage,
        "power": power,
        "cost": trial.cost,
    }


def levels(rng, count):
    """From 0 to 1. The inner ones are shifted, since nobody knows where the answer lies."""
    return np.unique([0, *(np.arange(count - 2) + rng.random()) / (count - 2), 1])


def smoothed(sides, estimates, variance, length, fine):
    """A Gaussian process through estimates on a grid, at each combination of the `fine` levels."""

    def kernel(a, b):
        distance = np.sqrt(5) * abs(a[:, None] - b) / length
        return (1 + distance + distance**2 / 3) * np.exp(-distance)

    def along_each(matrices, table):
        for matrix in matrices:
            table = np.tensordot(table, matrix, (0, 1))
        return table

    roots, vectors = zip(*(np.linalg.eigh(kernel(x, x)) for x in sides), strict=True)
    rotated = along_each([v.T for v in vectors], estimates - estimates.mean())
    rotated /= functools.reduce(np.multiply.outer, roots) + variance / estimates.var()
    back = [kernel(at, x) @ v for at, x, v in zip(fine, sides, vectors, strict=True)]
    return estimates.mean() + along_each(back, rotated)


def pretest_grid(rng, reps, count, length):
    """The true MSE where the smoothed one is highest. Each estimate is taken to be normal."""
    side, fine, errors = levels(rng, count), np.linspace(0, 1, 801), np.linspace(-6, 6, 601)
    theta, weights = 8 * side[:, None], np.exp(-(errors**2) / 2) / np.exp(-(errors**2) / 2).sum()
    losses = np.where(abs(theta + errors) > 1.96, errors, theta) ** 2
    variance = (losses**2 @ weights - (losses @ weights) ** 2) * count / reps
    estimates = rng.normal(searched.pretest_mse(8 * side), np.sqrt(variance))
    best = smoothed([side], estimates, variance.mean(), length, [fine]).argmax()
    return searched.pretest_mse(8 * fine[best])


def dip_grid(rng, reps, count, length):
    """Minus the true coverage where the smoothed one is lowest."""
    sides, fine = [levels(rng, count) for _ in range(4)], np.linspace(0, 1, 15)
    each, coverage = reps // count**4, searched.dip_coverage(*np.meshgrid(*sides, indexing="ij"))
    surface = smoothed(sides, rng.binomial(each, coverage) / each, 0.06 / each, length, [fine] * 4)
    return -searched.dip_coverage(*fine[[*np.unravel_index(surface.argmin(), surface.shape)]])


def is_good(cost, power):
    return (cost <= 1.03 * LEAST_COST) & (power >= POWER)


DESIGNS = np.ogrid[4:61, 2:61]
POWERS, COSTS = searched.trial_power(*DESIGNS), searched.trial_cost(*DESIGNS)


def trial_grid(rng, reps, count, length, margin):
    """Whether the cheapest design whose smoothed power passes by a margin is a good one."""
    fine = [np.log(x.ravel() / x.min()) / np.log(x.max() / x.min()) for x in DESIGNS]
    places = [np.unique(abs(x[:, None] - levels(rng, count)).argmin(axis=0)) for x in fine]
    powers = POWERS[np.ix_(*places)]
    each, sides = reps // powers.size, [x[k] for x, k in zip(fine, places, strict=True)]
    angles = np.arcsin(np.sqrt(rng.binomial(each, powers) / each))
    surface = np.sin(smoothed(sides, angles, 0.25 / each, length, fine)) ** 2
    best = np.where(surface >= POWER + margin, COSTS, np.inf).argmin()
    return is_good(COSTS.flat[best], POWERS.flat[best])


def grid_needs(run, goal, *settings):
    """The replicates with which the best grid does as well, and then its fresh ones."""
    rng = np.random.default_rng(1)
    for reps in (round(20_000 * 2 ** (k / 2)) for k in range(21)):
        for setting in itertools.product(*settings):
            if np.mean([run(rng, reps, *setting) for _ in range(GRID_RUNS)]) >= goal:
                return f"{float(f'{reps + FRESH * REPS:.2g}'):,.0f}"
    return f"over {reps:,}"


def main(seeds=200, jobs=-1):
    calls = map(joblib.delayed(one_seed), range(1, seeds + 1))
    rows = pd.DataFrame(joblib.Parallel(jobs)(calls)).astype(float)
    rows["good"] = is_good(rows.cost, rows.power).astype(float)
    mean, error = rows.mean(), rows.sem()
    print("| 95% interval of | Covers the truth |\n|---|--:|")
    for name in rows.columns[:-5]:
        print(f"| {name} | {100 * mean[name]:.1f}% ± {100 * error[name]:.1f} |")
    print(f"\n| Search | What {REPS:,} replicates find | A grid needs |\n|---|---|--:|")
    needs = grid_needs(pretest_grid, mean.mse, (14, 28, 56), (0.2, 0.4, 0.8))
    print(f"| One factor | an MSE of {mean.mse:.4f} ± {error.mse:.4f} | {needs} |")
    needs = grid_needs(dip_grid, -mean.coverage, (5, 7), (0.3, 0.5, 0.8))
    found = f"a coverage of {mean.coverage:.4f} ± {error.coverage:.4f}"
    print(f"| Four factors | {found} | {needs} |")
    needs = grid_needs(trial_grid, mean.good, (8, 16), (1, 2), (0.002, 0.004, 0.006))
    print(f"| Cost | a good design in {mean.good:.1%} ± {100 * error.good:.1f} | {needs} |")
    print(
        f"\nThe cost is within 3% of the least in {(rows.cost <= 1.03 * LEAST_COST).mean():.1%}, "
        f"and at most {rows.cost.max() / LEAST_COST:.3f} times it. The lowest power is "
        f"{rows.power.min():.4f}."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

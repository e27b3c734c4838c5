"""Does value ± 1.96 MCSE cover the true value of each measure in 95% of simulation studies?

Each study has a reference method and a second, correlated one, with a standard error that is
correlated with the estimate. Every true value is known in closed form. Run this file to print the
table in docs/internals/intervals.md: `PYTHONPATH=tests python tests/analysis/test_calibration.py`.
"""

import functools
import math

import numpy as np
import pytest
from scipy import optimize, stats

from analysis_helpers import cell_of, estimates
from montereport.stats.summary import difference

# The laws of the estimates' errors, each with mean 0 and variance 1.
LAWS = {
    "normal": stats.norm(),
    "skewed": stats.gamma(4, loc=-2, scale=0.5),  # skewness 1
    "exponential": stats.expon(loc=-1),  # skewness 2
    "t5": stats.t(5, scale=math.sqrt(3 / 5)),  # its eighth moment is infinite
    "lognormal": stats.lognorm(  # skewness 6.2
        1, loc=-1 / math.sqrt(math.e - 1), scale=1 / math.sqrt(math.e**2 - math.e)
    ),
}
TRUTH, BIAS, REFERENCE_SD, SHARED = 2.0, 0.2, 1.2, 0.7
SE_LOW, SE_HIGH = 0.8, 1.1  # the standard error of an estimate below and above its mean
Z = stats.norm.ppf(0.975)
CONTRASTED = ("mean", "mse", "variance", "q90", "median_absolute_error")
FAILS = 0.1  # the share of replicates in which the outcome `fragile` is missing


def one_study(rng, law, reps):
    error, other = law.rvs((2, reps), random_state=rng)
    x = TRUTH + BIAS + error
    y = TRUTH + REFERENCE_SD * np.where(rng.random(reps) < SHARED, error, other)
    columns = {"estimate": x, "se": np.where(error > 0, SE_HIGH, SE_LOW), "v_1": x, "v_2": y}
    columns["fragile"] = np.where(rng.spawn(1)[0].random(reps) < FAILS, np.nan, x)
    cell = cell_of(columns, {"estimate": y}, TRUTH, quantiles=[0.5, 0.9])
    by_measure = estimates(cell, "estimate")
    by_measure |= {f"vector {name}": measure for name, measure in estimates(cell, "v").items()}
    by_measure["failure_rate"] = cell.measure("failure_rate", "fragile")
    del by_measure["vector failure_rate"]
    for name in CONTRASTED:
        by_measure[f"difference in {name}"] = difference(cell, cell.but(method="reference"), name)[
            0
        ]
    return by_measure


def true_values(law):
    def covers(value):
        """P(|estimate − value| ≤ Z se), summed over the two signs of the error."""
        gap = value - TRUTH - BIAS
        below = law.cdf(min(gap + Z * SE_LOW, 0)) - law.cdf(gap - Z * SE_LOW)
        above = law.cdf(gap + Z * SE_HIGH) - law.cdf(max(gap - Z * SE_HIGH, 0))
        return max(below, 0) + max(above, 0)

    def median_distance(bias):
        return optimize.brentq(lambda d: law.cdf(d - bias) - law.cdf(-d - bias) - 0.5, 0, 5)

    def beats(size):
        """The chance to be closer than an independent reference whose error has this size."""
        return law.cdf(REFERENCE_SD * size - BIAS) - law.cdf(-REFERENCE_SD * size - BIAS)

    alike = law.sf(BIAS / (REFERENCE_SD - 1)) + law.cdf(-BIAS / (REFERENCE_SD + 1))
    apart = np.mean(beats(np.abs(law.ppf((np.arange(100_000) + 0.5) / 100_000))))
    model_se = math.sqrt(law.cdf(0) * SE_LOW**2 + law.sf(0) * SE_HIGH**2)
    return {
        "mean": TRUTH + BIAS,
        "variance": 1,
        "q50": TRUTH + BIAS + law.ppf(0.5),
        "q90": TRUTH + BIAS + law.ppf(0.9),
        "bias": BIAS,
        "relative_bias": BIAS / TRUTH,
        "empirical_se": 1,
        "mse": 1 + BIAS**2,
        "rmse": math.sqrt(1 + BIAS**2),
        "median_bias": BIAS + law.ppf(0.5),
        "median_absolute_error": median_distance(BIAS),
        "interval_width": 2 * Z * (law.cdf(0) * SE_LOW + law.sf(0) * SE_HIGH),
        "failure_rate": FAILS,
        "relative_precision": 100 * (REFERENCE_SD**2 - 1),
        "model_se": model_se,
        "relative_se_error": 100 * (model_se - 1),
        "coverage": covers(TRUTH),
        "bias_eliminated_coverage": covers(TRUTH + BIAS),
        "power": 1 - covers(0),
        "share_best": SHARED * alike + (1 - SHARED) * apart,
        "vector variance": (1 + REFERENCE_SD**2) / 2,
        "vector squared_bias": BIAS**2 / 2,
        "vector mse": (1 + REFERENCE_SD**2 + BIAS**2) / 2,
        "vector rmse": math.sqrt((1 + REFERENCE_SD**2 + BIAS**2) / 2),
        "difference in mean": BIAS,
        "difference in variance": 1 - REFERENCE_SD**2,
        "difference in q90": BIAS + (1 - REFERENCE_SD) * law.ppf(0.9),
        "difference in median_absolute_error": (
            median_distance(BIAS) - REFERENCE_SD * median_distance(0)
        ),
        "difference in mse": 1 + BIAS**2 - REFERENCE_SD**2,
    }


@functools.cache
def simulate(law, reps, studies):
    """For each measure, the error and the MCSE in each study."""
    rng = np.random.default_rng([reps, list(LAWS).index(law)])
    true, rows = true_values(LAWS[law]), []
    for _ in range(studies):
        by_measure = one_study(rng, LAWS[law], reps)
        assert by_measure.keys() == true.keys()
        rows.append([(by_measure[name].value - true[name], by_measure[name].mcse) for name in true])
    return dict(zip(true, np.transpose(rows, (1, 2, 0)), strict=True))


def held(law, reps, studies):
    """For each measure, how often its interval holds the true value, and how often ±1.96 does."""
    rng, true = np.random.default_rng([reps, list(LAWS).index(law)]), true_values(LAWS[law])
    counts = {name: np.zeros(2) for name in true}
    for _ in range(studies):
        for name, e in one_study(rng, LAWS[law], reps).items():
            counts[name] += (
                e.lower <= true[name] <= e.upper,
                abs(e.value - true[name]) <= Z * e.mcse,
            )
    return {name: count / studies for name, count in counts.items()}


def coverage(errors, mcses):
    return np.mean(np.abs(errors) <= 1.96 * mcses)


STUDIES, REPS = 1200, 10_000
TOLERANCE = 4 * math.sqrt(0.95 * 0.05 / STUDIES)  # four MCSEs of a coverage


@pytest.mark.parametrize("law", ["normal", "exponential"])
@pytest.mark.slow
def test_every_interval_covers_95_percent(law):
    coverages = {name: coverage(*runs) for name, runs in simulate(law, REPS, STUDIES).items()}
    if law != "normal":  # its MCSE is the published, binomial one: see docs/internals/intervals.md
        del coverages["bias_eliminated_coverage"]
    assert coverages == pytest.approx(dict.fromkeys(coverages, 0.95), abs=TOLERANCE)


@pytest.mark.slow
def test_the_check_rejects_an_mcse_that_assumes_normal_estimates():
    errors, _ = simulate("exponential", REPS, STUDIES)["empirical_se"]
    assert coverage(errors, (1 + errors) / math.sqrt(2 * (REPS - 1))) < 0.95 - TOLERANCE


@pytest.mark.parametrize("factor", [0.8, 1.3])
@pytest.mark.slow
def test_the_check_rejects_an_mcse_of_the_wrong_size(factor):
    for errors, mcses in simulate("normal", REPS, STUDIES).values():
        assert abs(coverage(errors, factor * mcses) - 0.95) > TOLERANCE


if __name__ == "__main__":
    shares = [held(law, 1000, 2000) for law in LAWS]
    print(f"| Measure | {' | '.join(LAWS)} |\n|---{'|--:' * len(LAWS)}|")
    for name in shares[0]:
        entries = ("{:.0f} ({:.0f})".format(*100 * of_law[name]) for of_law in shares)
        print(f"| `{name}` | {' | '.join(entries)} |")

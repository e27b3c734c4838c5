"""How fast does the sample mean settle down, and when is the median better?"""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.special import betaincinv, ndtr

from montestudy import Cell, Check, Claims, Results, Study, above, equals, grid, slope
from montestudy.catalog._common import Rows, draw_values, growing_sample_rows, moment_theory
from montestudy.models import checks
from montestudy.models.distributions import FINITE_VARIANCE, LAWS

CHAPTER = 1
TITLE = "The variance of the sample mean"

# Levels and methods

SIZES = [2, 5, 10, 30, 100, 300, 1000]


def mean(x: np.ndarray) -> dict[str, np.ndarray]:
    return {"estimate": x.mean(axis=1)}


def median(x: np.ndarray, n: int) -> dict[str, np.ndarray]:
    x.sort(axis=1)
    return {"estimate": (x[:, (n - 1) // 2] + x[:, n // 2]) / 2}


def validate(law: str, n: int, sigma: float) -> None:
    checks.one_of("law", law, LAWS)
    checks.count("n", n)
    checks.between("sigma", sigma, 1e-6, 1e6)


# Theory

# The Laplace law is left out: at its sharp peak the median nears its limit only as 1/√n.
DENSITY_AT_MEDIAN = {
    "cauchy": 1 / math.pi,
    "exponential": 1 / 2,
    "normal": 1 / math.sqrt(2 * math.pi),
    "uniform": 1 / math.sqrt(12),
}


def truth(method: str, law: str, sigma: float) -> float:
    """Each statistic estimates its own population value. A Cauchy law has only its centre."""
    return sigma * (LAWS[law].mean if method == "mean" and law != "cauchy" else LAWS[law].median)


def theory(method: str, law: str, n: int, sigma: float) -> dict[str, float]:
    if law == "cauchy":
        return {"q25": -sigma, "q50": 0, "q75": sigma} if method == "mean" else {}
    if method not in ("mean", "median"):
        return {}
    centre, variance = (LAWS[law].mean, 1 / n) if method == "mean" else median_moments(law, n)
    return moment_theory(sigma * centre, sigma**2 * variance, truth(method, law, sigma))


@cache
def median_moments(law: str, n: int) -> tuple[float, float]:
    """The exact mean and variance of the sample median, by quadrature.

    The k-th smallest of n uniforms is U ~ Beta(k, n − k + 1), and the next is U + (1 − U)V with
    V ~ Beta(1, n − k). Both are integrated on the scale of their normal scores.
    """
    z = np.linspace(-6.5, 6.5, 801)
    weights = np.exp(-(z**2) / 2) / np.exp(-(z**2) / 2).sum()
    k, quantile = (n + 1) // 2, LAWS[law].quantile
    u = betaincinv(k, n - k + 1, ndtr(z))
    median = quantile(u)
    if n % 2 == 0:
        upper_gap = (1 - u)[:, None] * ndtr(-z) ** (1 / (n - k))
        median = (median[:, None] + quantile(1 - np.maximum(upper_gap, 1e-15))) / 2
        weights = np.outer(weights, weights)
    mean = float(np.sum(weights * median)) if LAWS[law].skewness else 0.0
    return mean, float(np.sum(weights * (median - mean) ** 2))


# Exhibits: the tables behind the chapter's figures


def examples_table(rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Twenty-five normal samples of ten."""
    return {"sample": np.repeat(np.arange(25), 10), "x": rng.standard_normal(250)}


def draws_table(rng: np.random.Generator) -> Rows:
    return growing_sample_rows(rng, mean=lambda x, n: mean(x))


# Claims: what theory says that the results will show, and controls that are known to be false

claims = Claims()


def describe(cell: Cell) -> str:
    law = cell["law"].title() if cell["law"] in ("laplace", "cauchy") else cell["law"]
    return f"{cell['n']} {law} values with σ = {cell['sigma']:g}"


@claims.add("The sample mean is unbiased, if the law has a mean.", figure="fig-mv-samples")
def unbiased(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="mean", law=FINITE_VARIANCE):
        margin = 0.05 * cell["sigma"] / math.sqrt(cell["n"])
        what = f"bias of the mean of {describe(cell)}"
        yield equals(cell.measure("bias"), 0, margin=margin, what=what)


@claims.add(
    "The mean of n independent values with variance σ² has variance σ²/n, whatever their law.",
    figure="fig-mv-variance",
)
def variance(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="mean", law=FINITE_VARIANCE):
        expected, what = cell.theory("variance"), f"variance of the mean of {describe(cell)}"
        yield equals(cell.measure("variance"), expected, margin=0.1 * expected, what=what)


@claims.control("The variance of the sample mean is σ²/(n − 1).", figure="fig-mv-variance")
def wrong_divisor(results: Results) -> Iterator[Check]:
    cell = results.at(method="mean", law="normal", n=5, sigma=1)
    what = f"variance of the mean of {describe(cell)}"
    yield equals(cell.measure("variance"), 1 / 4, margin=1 / 4 - 1 / 5, what=what)


@claims.add("The variance of the mean has a log-log slope of −1 in n.", figure="fig-mv-variance")
def rate(results: Results) -> Iterator[Check]:
    for law in FINITE_VARIANCE:
        cells = [results.at(method="mean", law=law, n=n, sigma=1) for n in SIZES]
        fitted = slope(np.log(SIZES).tolist(), [cell.measure("variance").log() for cell in cells])
        yield equals(fitted, -1, margin=0.02, what=f"fitted slope for {law} data")


def normal_shares(results: Results, law: str, n: int, allowance: float = 0) -> Iterator[Check]:
    """Compare the distribution function of the standardised mean with Φ."""
    cell = results.at(method="mean", law=law, n=n, sigma=1)
    for z in (0, -1, 1, -2, 2):
        share = cell.share_below(LAWS[law].mean + z / math.sqrt(n))
        bound = f"μ {'+' if z > 0 else '−'} {abs(z)}σ/√n" if z else "μ"
        what = f"share of the means of {describe(cell)} that fall below {bound}"
        yield equals(share, ndtr(z), allowance=allowance, margin=0.02, what=what)


@claims.add("For normal data the mean is exactly normal, at any n.", figure="fig-mv-shape")
def exactly_normal(results: Results) -> Iterator[Check]:
    for n in (2, 10):
        yield from normal_shares(results, "normal", n)


@claims.add("For other laws with a variance, the mean tends to normal.", figure="fig-mv-shape")
def central_limit(results: Results) -> Iterator[Check]:
    for law in ("exponential", "uniform", "laplace"):  # Edgeworth: the gap is at most 0.0043
        yield from normal_shares(results, law, 1000, allowance=0.005)


@claims.control("The mean of five exponential values is normal.", figure="fig-mv-shape")
def normal_too_soon(results: Results) -> Iterator[Check]:
    yield from normal_shares(results, "exponential", 5, allowance=0.005)


@claims.add(
    "For a symmetric law, half of the means fall below its centre, however heavy its tails.",
    figure="fig-mv-shape",
)
def symmetric(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="mean", law=["laplace", "uniform", "cauchy"], n=5):
        what = f"share of the means of {describe(cell)} that fall below the centre"
        yield equals(cell.share_below(0), 0.5, margin=0.03, what=what)


def efficiency_is_two_over_pi(results: Results, law: str) -> Check:
    cell = results.at(method="mean", law=law, n=1000, sigma=1)
    efficiency = cell.variance() / cell.but(method="median").variance()
    what = f"variance of the mean over that of the median, for {describe(cell)}"
    return equals(efficiency, 2 / math.pi, allowance=0.002, margin=0.03, what=what)


@claims.add("For normal data the median's efficiency tends to 2/π.", figure="fig-mv-efficiency")
def median_efficiency(results: Results) -> Iterator[Check]:
    yield efficiency_is_two_over_pi(results, "normal")


@claims.control("The median's efficiency tends to 2/π under any law.", figure="fig-mv-efficiency")
def any_efficiency(results: Results) -> Iterator[Check]:
    yield efficiency_is_two_over_pi(results, "uniform")


@claims.add(
    "For three or more Laplace values, the median beats the mean.", figure="fig-mv-efficiency"
)
def median_wins(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="mean", law="laplace"):
        if cell["n"] > 2:  # the median of two points is their mean
            what = f"variance of the mean over that of the median, for {describe(cell)}"
            yield above(cell.variance() / cell.but(method="median").variance(), 1, what=what)


def median_follows_density(results: Results, law: str, n: int) -> Check:
    """The allowance is for terms in 1/n, of which the greatest is the uniform law's −3/n."""
    cell = results.at(method="median", law=law, n=n, sigma=1)
    scaled = 4 * n * DENSITY_AT_MEDIAN[law] ** 2 * cell.variance()
    what = f"4nf² times the variance of the median of {describe(cell)}"
    return equals(scaled, 1, allowance=0.005, margin=0.1, what=what)


@claims.add(
    "In large samples the median has variance 1/(4nf²), where f is the density at the law's "
    "median. This holds for light and heavy tails alike.",
    figure="fig-mv-efficiency",
)
def median_variance(results: Results) -> Iterator[Check]:
    for law in DENSITY_AT_MEDIAN:
        yield median_follows_density(results, law, 1000)


@claims.control("The median of five values has variance 1/(4nf²).", figure="fig-mv-efficiency")
def median_variance_too_soon(results: Results) -> Iterator[Check]:
    yield median_follows_density(results, "uniform", 5)


def spreads_as(cell: Cell, expected: float) -> Check:
    spread = cell.quantile(0.75) - cell.quantile(0.25)
    what = f"interquartile range of the mean of {describe(cell)}"
    return equals(spread, expected, margin=0.2 * cell["sigma"], what=what)


@claims.add("The mean of n Cauchy values is as spread out as one.", figure="fig-mv-cauchy")
def cauchy(results: Results) -> Iterator[Check]:
    for cell in reversed(results.cells(method="mean", law="cauchy")):
        yield spreads_as(cell, 2 * cell["sigma"])


@claims.control("The spread of a Cauchy mean shrinks as 1/√n.", figure="fig-mv-cauchy")
def cauchy_shrinks(results: Results) -> Iterator[Check]:
    yield spreads_as(results.at(method="mean", law="cauchy", n=100, sigma=1), 0.2)


# The study

study = Study(
    name="mean-variance",
    aim="How fast does the sample mean settle down, and when is the median better?",
    scenarios=grid(law=list(LAWS), n=SIZES, sigma=1.0) + grid(law=list(LAWS), n=10, sigma=3.0),
    validate=validate,
    draw=draw_values,
    batched=True,
    block=lambda n: checks.block_for(n),
    methods={"mean": mean, "median": median},
    reps=100_000,
    truth=truth,
    theory=theory,
    reference="mean",
    quantiles=(0.25, 0.5, 0.75),
    main="q50",
    claims=claims,
    exhibits={"examples": examples_table, "draws": draws_table},
)

"""How fast does the sample mean settle down, and when is the median better?"""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.special import betaincinv, ndtr

from montestudy import Check, Claims, Results, Study, above, equals, grid, slope
from montestudy.models import checks
from montestudy.models.problems import laws
from montestudy.models.problems.laws import FINITE_VARIANCE, LAWS

CHAPTER = 1
TITLE = "The variance of the sample mean"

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


def truth(method: str, law: str, sigma: float) -> float:
    """Each statistic estimates its own population value. A Cauchy law has only its centre."""
    return sigma * (LAWS[law].mean if method == "mean" and law != "cauchy" else LAWS[law].median)


def theory(method: str, law: str, n: int, sigma: float) -> dict[str, float]:
    if law == "cauchy":
        return {"q25": -sigma, "q50": 0, "q75": sigma} if method == "mean" else {}
    if method not in ("mean", "median"):
        return {}
    centre, variance = (LAWS[law].mean, 1 / n) if method == "mean" else median_moments(law, n)
    return laws.moment_theory(sigma * centre, sigma**2 * variance, truth(method, law, sigma))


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
        above = (1 - u)[:, None] * ndtr(-z) ** (1 / (n - k))
        median = (median[:, None] + quantile(1 - np.maximum(above, 1e-15))) / 2
        weights = np.outer(weights, weights)
    mean = float(np.sum(weights * median)) if LAWS[law].skewness else 0.0
    return mean, float(np.sum(weights * (median - mean) ** 2))


def examples(rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Twenty-five normal samples of ten."""
    return {"sample": np.repeat(np.arange(25), 10), "x": rng.standard_normal(250)}


claims = Claims()


@claims.add("The sample mean is unbiased.", figure="fig-mv-samples")
def unbiased(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="mean", law=FINITE_VARIANCE):
        yield equals(cell.measure("bias"), 0, margin=0.05 * cell["sigma"] / math.sqrt(cell["n"]))


@claims.add("The variance of the sample mean is σ²/n under every law.", figure="fig-mv-variance")
def variance(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="mean", law=FINITE_VARIANCE):
        expected = cell.theory("variance")
        yield equals(cell.measure("variance"), expected, margin=0.1 * expected)


@claims.add("Against n, that variance has a log-log slope of −1.", figure="fig-mv-variance")
def rate(results: Results) -> Iterator[Check]:
    for law in FINITE_VARIANCE:
        cells = [results.at(method="mean", law=law, n=n, sigma=1) for n in SIZES]
        logs = [cell.measure("variance").log() for cell in cells]
        yield equals(slope(np.log(SIZES).tolist(), logs), -1, margin=0.02)


def normal_shares(results: Results, law: str, n: int, allowance: float = 0) -> Iterator[Check]:
    """Compare the distribution function of the standardised mean with Φ."""
    cell = results.at(method="mean", law=law, n=n, sigma=1)
    for z in (-2, -1, 0, 1, 2):
        share = cell.share_below(LAWS[law].mean + z / math.sqrt(n))
        yield equals(share, ndtr(z), allowance=allowance, margin=0.02, what=f"P(Z ≤ {z})")


@claims.add("For normal data the mean is exactly normal, at any n.", figure="fig-mv-shape")
def exactly_normal(results: Results) -> Iterator[Check]:
    for n in (2, 10):
        yield from normal_shares(results, "normal", n)


@claims.add("For other laws the mean tends to normal.", figure="fig-mv-shape")
def central_limit(results: Results) -> Iterator[Check]:
    for law in ("uniform", "laplace", "exponential"):  # Edgeworth: the gap is at most 0.0043
        yield from normal_shares(results, law, 1000, allowance=0.005)


@claims.add("For normal data the median's efficiency tends to 2/π.", figure="fig-mv-efficiency")
def median_efficiency(results: Results) -> Iterator[Check]:
    cell = results.at(method="mean", law="normal", n=1000, sigma=1)
    efficiency = cell.variance() / cell.but(method="median").variance()
    yield equals(efficiency, 2 / math.pi, allowance=0.002, margin=0.03)


@claims.add("For Laplace data the median beats the mean.", figure="fig-mv-efficiency")
def median_wins(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="mean", law="laplace"):
        if cell["n"] > 2:  # the median of two points is their mean
            yield above(cell.variance() / cell.but(method="median").variance(), 1)


@claims.add("The mean of n Cauchy values is as spread out as one.", figure="fig-mv-cauchy")
def cauchy(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="mean", law="cauchy"):
        spread, sigma = cell.quantile(0.75) - cell.quantile(0.25), cell["sigma"]
        yield equals(spread, 2 * sigma, margin=0.2 * sigma, what="interquartile range")


@claims.control("The variance of the sample mean is σ²/(n − 1).", figure="fig-mv-variance")
def wrong_divisor(results: Results) -> Iterator[Check]:
    cell = results.at(method="mean", law="normal", n=5, sigma=1)
    yield equals(cell.measure("variance"), 1 / 4, margin=1 / 4 - 1 / 5)


@claims.control("The mean of five exponential values is normal.", figure="fig-mv-shape")
def normal_too_soon(results: Results) -> Iterator[Check]:
    cell = results.at(method="mean", law="exponential", n=5, sigma=1)
    yield equals(cell.share_below(1), 0.5, margin=0.05, what="P(Z ≤ 0)")


@claims.control("The spread of a Cauchy mean shrinks as 1/√n.", figure="fig-mv-cauchy")
def cauchy_shrinks(results: Results) -> Iterator[Check]:
    cell = results.at(method="mean", law="cauchy", n=100, sigma=1)
    spread = cell.quantile(0.75) - cell.quantile(0.25)
    yield equals(spread, 0.2, margin=1.8, what="interquartile range")


study = Study(
    name="mean-variance",
    aim="How fast does the sample mean settle down, and when is the median better?",
    scenarios=grid(law=list(LAWS), n=SIZES, sigma=1.0) + grid(law=list(LAWS), n=10, sigma=3.0),
    validate=validate,
    draw=laws.sample,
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
    exhibits={"examples": examples},
)

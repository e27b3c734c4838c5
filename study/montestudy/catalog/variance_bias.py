"""To estimate a variance, should we divide by n, n − 1 or n + 1?"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import chdtri

from montestudy import Cell, Check, Claims, Results, Study, above, equals, grid
from montestudy.catalog._common import Rows, draw_values, growing_sample_rows, moment_theory
from montestudy.models import checks
from montestudy.models.distributions import FINITE_VARIANCE, LAWS

CHAPTER = 2
TITLE = "The bias of the variance MLE"

# Levels and methods

OFFSETS = {"mle": 0, "unbiased": -1, "min_mse": 1}  # each method divides by n + offset
SIZES = [2, 3, 5, 10, 20, 50, 100]


def estimator(x: np.ndarray, n: int, offset: int) -> dict[str, np.ndarray]:
    x -= x.mean(axis=1, keepdims=True)
    return {"estimate": np.einsum("ij,ij->i", x, x) / (n + offset)}


METHODS = {name: partial(estimator, offset=offset) for name, offset in OFFSETS.items()}


def reps(n: int) -> int:
    """The variance of a variance needs many, above all in small samples, where its tail is long."""
    return 300_000 if n < 50 else 100_000


def validate(law: str, n: int, sigma: float) -> None:
    checks.one_of("law", law, FINITE_VARIANCE)
    checks.count("n", n, 2)
    checks.between("sigma", sigma, 1e-6, 1e6)


# Theory


def theory(method: str, law: str, n: int, sigma: float) -> dict[str, float]:
    return divisor_theory(law, n, n + OFFSETS[method], sigma) if method in OFFSETS else {}


def divisor_theory(law: str, n: int, divisor: float, sigma: float = 1) -> dict[str, float]:
    variance = sigma**4 * variance_of_variance(law, n, divisor)
    return moment_theory(sigma**2 * (n - 1) / divisor, variance, sigma**2)


def variance_of_variance(law: str, n: int, divisor: float) -> float:
    """The variance of Σ(x − x̄)²/divisor, in units of σ⁴."""
    return ((n - 1) / divisor) ** 2 * (LAWS[law].kurtosis - (n - 3) / (n - 1)) / n


def best_divisor(law: str, n: float) -> float:
    """The divisor of Σ(x − x̄)² with the least mean squared error."""
    return n + 1 + (LAWS[law].kurtosis - 3) * (n - 1) / n


# Exhibits: the tables behind the chapter's figures


def example_table(rng: np.random.Generator) -> dict[str, np.ndarray]:
    return {"x": rng.standard_normal(5)}


def divisors_table() -> pd.DataFrame:
    """The exact error of every divisor at n = 10."""
    return pd.DataFrame(
        {"law": law, "divisor": divisor, "best": best_divisor(law, 10)}
        | divisor_theory(law, 10, divisor)
        for law in FINITE_VARIANCE
        for divisor in np.linspace(7.5, 21, 109)
    )


def draws_table(rng: np.random.Generator) -> Rows:
    return growing_sample_rows(rng, mean=lambda x, n: {"estimate": x.mean(axis=1)}, **METHODS)


# Claims: what theory says that the results will show, and controls that are known to be false

claims = Claims()


def relative_margin(cell: Cell) -> float:
    """The margin as a share of the exact value. It is wide for heavy tails, which are noisy."""
    return 0.1 if LAWS[cell["law"]].kurtosis <= 3 else 0.5


def describe(cell: Cell) -> str:
    divisor = {"mle": "n", "unbiased": "(n − 1)", "min_mse": "(n + 1)"}[cell["method"]]
    law = cell["law"].replace("laplace", "Laplace")
    return f"S/{divisor} for {cell['n']} {law} values with σ = {cell['sigma']:g}"


@claims.add(
    "S/n has mean σ²(n − 1)/n, under any law with variance σ². S is the sum of squares about the "
    "sample mean.",
    figure="fig-vb-bias",
)
def biased(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="mle"):
        expected, no_bias = cell.theory("mean"), abs(cell.theory("bias"))
        yield equals(
            cell.measure("mean"), expected, margin=no_bias, what=f"mean of {describe(cell)}"
        )


def has_no_bias(cell: Cell) -> Check:
    margin = cell["sigma"] ** 2 / cell["n"]
    return equals(cell.measure("bias"), 0, margin=margin, what=f"bias of {describe(cell)}")


@claims.add("Dividing by n − 1 removes the bias.", figure="fig-vb-bias")
def corrected(results: Results) -> Iterator[Check]:
    yield from map(has_no_bias, results.cells(method="unbiased"))


@claims.control("The MLE of σ² is unbiased.", figure="fig-vb-bias")
def mle_unbiased(results: Results) -> Iterator[Check]:
    yield has_no_bias(results.at(method="mle", law="normal", n=5, sigma=1))


def chi_squared_share(results: Results, law: str, n: int, p: float) -> Check:
    share = results.at(method="mle", law=law, n=n, sigma=1).share_below(chdtri(n - 1, 1 - p) / n)
    what = f"share of samples of {n} {law} values with S/σ² below the {p:.0%} point of χ²"
    return equals(share, p, margin=0.02, what=what)


@claims.add("For normal data S/σ² is χ² with n − 1 degrees of freedom.", figure="fig-vb-shape")
def chi_squared(results: Results) -> Iterator[Check]:
    for n in (20, 5, 2):
        yield from (chi_squared_share(results, "normal", n, p) for p in (0.1, 0.5, 0.9))


@claims.control("S/σ² is χ² for exponential data too.", figure="fig-vb-shape")
def always_chi_squared(results: Results) -> Iterator[Check]:
    yield chi_squared_share(results, "exponential", 20, 0.1)


@claims.add("For normal data the MLE has variance 2(n − 1)σ⁴/n².", figure="fig-vb-variance")
def normal_variance(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="mle", law="normal"):
        expected = 2 * (cell["n"] - 1) * cell["sigma"] ** 4 / cell["n"] ** 2
        what = f"variance of {describe(cell)}"
        yield equals(cell.measure("variance"), expected, margin=0.15 * expected, what=what)


@claims.add(
    "Under a law with kurtosis κ, S/c has variance σ⁴((n − 1)/c)² [κ − (n − 3)/(n − 1)]/n.",
    figure="fig-vb-variance",
)
def general_variance(results: Results) -> Iterator[Check]:
    for cell in results.cells(method=list(OFFSETS)):
        expected, what = cell.theory("variance"), f"variance of {describe(cell)}"
        yield equals(
            cell.measure("variance"), expected, margin=relative_margin(cell) * expected, what=what
        )


@claims.add("Mean squared error is squared bias plus variance.", figure="fig-vb-divisor")
def decomposition(results: Results) -> Iterator[Check]:
    for cell in results.cells(method=list(OFFSETS), n=10):
        parts, what = cell.theory("bias") ** 2 + cell.theory("variance"), f"MSE of {describe(cell)}"
        yield equals(cell.measure("mse"), parts, margin=relative_margin(cell) * parts, what=what)


@claims.add(
    "If the kurtosis is 1.5 or more, dividing by n gives a smaller MSE than dividing by n − 1.",
    figure="fig-vb-mse",
)
def mle_wins(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="mle"):
        what = f"MSE of S/(n − 1), less that of {describe(cell)}"
        yield above(cell.but(method="unbiased").mse() - cell.mse(), what=what)


@claims.add(
    "The greater the kurtosis, the more MSE is saved by dividing by n in place of n − 1.",
    figure="fig-vb-mse",
)
def saving_grows(results: Results) -> Iterator[Check]:
    laws = sorted(FINITE_VARIANCE, key=lambda law: LAWS[law].kurtosis)
    cells = {law: results.at(method="mle", law=law, n=10, sigma=1) for law in laws}
    saved = {law: cell.but(method="unbiased").mse() - cell.mse() for law, cell in cells.items()}
    for lighter, heavier in pairwise(laws):
        what = f"MSE saved with 10 {heavier} values, less that saved with 10 {lighter} values"
        yield above(saved[heavier] - saved[lighter], what=what.replace("laplace", "Laplace"))


def best_divisor_is(cell: Cell, expected: float) -> Check:
    """E(S/c − σ²)² is least at c = E S²/(σ² E S), where S is n times the MLE."""
    divisor = cell["n"] * cell.mean(lambda estimate: estimate**2) / cell.mean() / cell["sigma"] ** 2
    what = f"divisor with the least simulated MSE, for {cell['n']} {cell['law']} values"
    return equals(divisor, expected, margin=1, what=what)


@claims.add("The divisor with the least MSE is n + 1 + (κ − 3)(n − 1)/n.", figure="fig-vb-divisor")
def best(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="mle", n=10):
        yield best_divisor_is(cell, best_divisor(cell["law"], 10))


@claims.control("n + 1 is the best divisor under every law.", figure="fig-vb-divisor")
def always_n_plus_one(results: Results) -> Iterator[Check]:
    yield best_divisor_is(results.at(method="mle", law="exponential", n=10, sigma=1), 11)


# The study

study = Study(
    name="variance-bias",
    aim="To estimate a variance, should we divide by n, n − 1 or n + 1?",
    scenarios=grid(law=FINITE_VARIANCE, n=SIZES, sigma=1.0)
    + grid(law=FINITE_VARIANCE, n=10, sigma=3.0),
    validate=validate,
    draw=draw_values,
    batched=True,
    block=lambda n: checks.block_for(n),
    methods=METHODS,
    reps=reps,
    truth=lambda sigma: sigma**2,
    theory=theory,
    reference="unbiased",
    claims=claims,
    exhibits={"example": example_table, "divisors": divisors_table, "draws": draws_table},
)

"""Given enough data, does a classifier become as good as any can be, and how fast?

Four classifiers are fitted to ever larger samples from four problems, for which their models are
right or wrong. Each fitted rule is given its exact risk.

data/README.md defines the columns of its tables.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from montestudy import Cell, Check, Claims, Study, above, below, equals, grid, slope
from montestudy.catalog._common import NAMES, Rows, point_rows, rule_rows
from montestudy.models import Sample, checks, lda, logistic, naive_bayes, qda, scored, two_classes
from montestudy.models.gaussian import CORRELATION, PROBLEMS
from montestudy.models.risk import best_risk, limiting_risk, limiting_rule

if TYPE_CHECKING:  # importing it would make every worker load pandas
    from montestudy import Results

CHAPTER = 4
TITLE = "Convergence to the Bayes loss"


# Levels


LARGE = 5000  # where limits are judged
SIZES = [10, 20, 50, 100, 200, 500, 1000, LARGE]
DELTAS = [1, 1.5, 2, 2.5, 3, 3.5]
# The scenario from which each sweep departs.
DEFAULTS: dict[str, Any] = {
    "problem": "spherical",
    "n": LARGE,
    "d": 2,
    "delta": 2.0,
    "prior": 0.5,
    "sampling": "random",
}


def sweep(**levels: Any) -> list[dict[str, Any]]:
    """Scenarios that depart from the defaults in these levels."""
    return grid(**DEFAULTS | levels)


def reps(problem: str, n: int, d: int, prior: float) -> int:
    """It takes the most to measure a small excess: that of a right model with many cases.

    With unequal priors only the coefficients are checked, and they need fewer.
    """
    has_large_excess = d >= 5 or problem == "mixture" or (problem != "spherical" and n < 1000)
    return 2000 if has_large_excess or prior != 0.5 else 5000


def validate(problem: str, n: int, d: int, delta: float, prior: float, sampling: str) -> None:
    checks.one_of("sampling", sampling, ("random", "fixed"))
    checks.sample_size(n, d)
    two_classes(problem, d, delta, prior)


# Data and methods


LEARNERS: dict[str, Any] = {
    "lda": lda,
    "qda": qda,
    "naive_bayes": naive_bayes,
    "logistic": logistic,
}


def draw(
    rng: np.random.Generator,
    size: int,
    problem: str,
    n: int,
    d: int,
    delta: float,
    prior: float,
    sampling: str,
) -> Sample:
    return two_classes(problem, d, delta, prior).draw(rng, n, size, fixed=sampling == "fixed")


# Theory


# The closed forms below are for the spherical problem with equal priors.

# The methods whose model includes each problem's true law.
CORRECT_MODELS = {
    "spherical": ("lda", "qda", "naive_bayes", "logistic"),
    "correlated": ("lda", "qda", "logistic"),
    "unequal_covariance": ("qda",),
    "mixture": (),
}


def exact_risk(
    method: str,
    outcome: str,
    problem: str,
    n: int,
    d: int,
    delta: float,
    prior: float,
    sampling: str,
) -> dict[str, float]:
    """LDA's expected risk is known at any n, for equal classes with a shared covariance."""
    equal_classes = prior == 0.5 and sampling == "fixed" and n % 2 == 0
    right_model = method == "lda" and method in CORRECT_MODELS[problem]
    has_formula = equal_classes and right_model and n - 2 >= d and delta != 0
    if not (has_formula and outcome.endswith("risk")):
        return {}
    subtracted = two_classes(problem, d, delta).bayes_loss() if outcome == "excess_risk" else 0
    return {"mean": lda_expected_risk(n // 2, d, delta) - subtracted}


def lda_expected_risk(m: int, d: int, delta: float) -> float:
    """LDA's exact expected risk with m points in each class, for 2m − 2 ≥ d.

    The risk is E Φ(−a cos ψ), where ψ is the angle between the fitted slope and the true one. That
    angle is made of two: θ, between the estimated and the true gap of the means, and φ, by which
    the estimated covariance turns the slope. They meet at a uniformly random dihedral angle.
    """
    a, b = delta / 2 / math.sqrt(1 + 1 / (2 * m)), delta * math.sqrt(m / 2)
    if d == 1:
        return float(special.ndtr(-a) * special.ndtr(b) + special.ndtr(a) * special.ndtr(-b))
    reach = math.sqrt(d) + 9
    theta, theta_weights = _legendre(0, math.asin(reach / b) if reach < b else math.pi)
    r, r_weights = _legendre(max(b - 9, 0), b + reach)
    along, across = np.outer(np.cos(theta), r), np.outer(np.sin(theta), r)
    log_density = (d - 2) * np.log(across) + np.log(r) - ((along - b) ** 2 + across**2) / 2
    theta_weights *= np.exp(log_density - log_density.max()) @ r_weights
    power = 2 * m - 1 - d
    phi, phi_weights = _legendre(0, min(reach / math.sqrt(power), math.pi / 2))
    phi_weights *= special.softmax((d - 2) * np.log(np.sin(phi)) + power * np.log(np.cos(phi)))
    u, u_weights = ([-1, 1], [1, 1]) if d == 2 else special.roots_jacobi(24, d / 2 - 2, d / 2 - 2)
    cosine = np.einsum("i,j,k", np.sin(theta), np.sin(phi), u)
    cosine += np.outer(np.cos(theta), np.cos(phi))[..., None]
    weights = np.einsum("i,j,k", theta_weights, phi_weights, u_weights)
    return float(np.average(special.ndtr(-a * cosine), weights=weights))


def efron_efficiency(delta: float) -> float:
    """The asymptotic efficiency of logistic regression relative to LDA (Efron, 1975)."""
    x = np.linspace(-10, 10, 4001)
    a = np.average(math.exp(-(delta**2) / 8) / np.cosh(delta * x / 2), weights=np.exp(-(x**2) / 2))
    return float((1 + delta**2 / 4) * a)


def excess_constant(method: str, d: int, delta: float) -> float:
    """The limit of n × expected excess risk with random labels, for `lda` or `logistic`."""
    density = math.exp(-(delta**2) / 8) / math.sqrt(2 * math.pi)
    for_lda = density / delta * d * (1 + delta**2 / 4)
    return for_lda if method == "lda" else for_lda / efron_efficiency(delta)


def _legendre(low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Legendre nodes between two bounds, and their weights up to a constant factor."""
    nodes, weights = np.polynomial.legendre.leggauss(80)
    return low + (high - low) * (nodes + 1) / 2, weights


# Exhibits: the tables behind the chapter's figures


def plateaus_table() -> Rows:
    """The Bayes loss, the least risk in each method's class of rules, and the risk of its limit."""
    return [
        {
            "problem": problem,
            "method": method,
            "bayes_loss": two_classes(problem).bayes_loss(),
            "best": best_risk(method, two_classes(problem)),
            "limit": limiting_risk(method, two_classes(problem)),
        }
        for problem in PROBLEMS
        for method in LEARNERS
    ]


def constants_table() -> Rows:
    """The limits of n × excess risk in the plane, with random labels."""
    return [
        {
            "delta": delta,
            "lda": excess_constant("lda", 2, delta),
            "logistic": excess_constant("logistic", 2, delta),
        }
        for delta in np.linspace(0.5, 4, 71).round(2)
    ]


def examples_table(rng: np.random.Generator) -> Rows:
    """A sample of 200 from each problem."""
    rows = []
    for problem in PROBLEMS:
        sample = two_classes(problem).draw(rng, 200)
        rows += point_rows(sample.x, sample.y, problem=problem)
    return rows


def fits_table(rng: np.random.Generator) -> Rows:
    """Twenty fits at each of three sizes, and (as n = 0) the rule that they tend to."""
    rows = []
    for problem in PROBLEMS:
        samples = {n: two_classes(problem).draw(rng, n, 20) for n in (20, 200, 2000)}
        for method, learner in LEARNERS.items():
            rules = {n: learner(s.x, s.y).boundary() for n, s in samples.items()}
            rules[0] = limiting_rule(method, two_classes(problem))
            for n, rule in rules.items():
                rows += rule_rows(rule, problem=problem, method=method, n=n)
    return rows


def posteriors_table() -> Rows:
    """P(+1 | x) on a grid. The Bayes boundary is where it is 1/2."""
    axis = np.linspace(-7, 7, 113)
    x = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    rows = []
    for problem in PROBLEMS:
        plus = two_classes(problem).conditional(x)[:, 1]
        rows += point_rows(x, plus, problem=problem)
    return rows


# Claims: what theory says that the results will show, and controls that are known to be false


claims = Claims()


def cell_at(results: Results, method: str, **levels: Any) -> Cell:
    return results.at(method=method, **DEFAULTS | levels)


def describe(cell: Cell) -> str:
    problem = cell["problem"].replace("_", " ")
    return f"{NAMES[cell['method']]} on the {problem} problem at n = {cell['n']}"


@claims.add("No rule's risk is ever below the Bayes loss.", figure="fig-bc-curves")
def floor(results: Results) -> Iterator[Check]:
    for problem in results.factors["problem"]:
        least = [cell.minimum("excess_risk") for cell in results.cells(problem=problem)]
        error = 1e-5 if problem == "mixture" else 1e-8  # of the quadrature
        what = f"least excess risk of any fit to the {problem.replace('_', ' ')} problem"
        yield above(min(least, key=lambda estimate: estimate.value), -error, what=what)


def reaches_bayes_loss(cell: Cell) -> Check:
    least, what = two_classes(cell["problem"]).bayes_loss(), f"mean risk of {describe(cell)}"
    return equals(cell.mean("risk"), least, allowance=2.5 / LARGE, margin=0.002, what=what)


@claims.add(
    "LDA, QDA, naive Bayes and logistic regression tend to the Bayes loss if their model holds "
    "the truth.",
    figure="fig-bc-curves",
)
def converges(results: Results) -> Iterator[Check]:
    for problem, methods in CORRECT_MODELS.items():
        yield from (reaches_bayes_loss(cell_at(results, name, problem=problem)) for name in methods)


@claims.control("Enough data take any classifier to the Bayes loss.", figure="fig-bc-curves")
def data_suffice(results: Results) -> Iterator[Check]:
    yield reaches_bayes_loss(cell_at(results, "naive_bayes", problem="correlated"))


def stops_at(cell: Cell, risk: float) -> Check:
    what = f"mean risk of {describe(cell)}"
    return equals(cell.mean("risk"), risk, allowance=10 / LARGE, margin=0.01, what=what)


@claims.add(
    "With a wrong model the risk tends to that of the limiting fit, which may be a plateau above "
    "the Bayes loss.",
    figure="fig-bc-curves",
)
def plateaus_hold(results: Results) -> Iterator[Check]:
    for problem, right in CORRECT_MODELS.items():
        for method in (method for method in LEARNERS if method not in right):
            yield stops_at(
                cell_at(results, method, problem=problem),
                limiting_risk(method, two_classes(problem)),
            )


@claims.control(
    "With a wrong model, a method tends to the best rule of its class.", figure="fig-bc-split"
)
def finds_the_best(results: Results) -> Iterator[Check]:
    pairs = [("unequal_covariance", "lda"), ("correlated", "naive_bayes"), ("mixture", "qda")]
    for problem, method in pairs:
        yield stops_at(
            cell_at(results, method, problem=problem), best_risk(method, two_classes(problem))
        )


TRUE_SLOPE_1 = 2 / math.sqrt(1 - CORRELATION**2)
TRUE_COEFFICIENTS = {
    "slope_1": TRUE_SLOPE_1,
    "slope_2": -CORRELATION * TRUE_SLOPE_1,
    "intercept": math.log(0.75 / 0.25),
}


def tends_to(results: Results, method: str, claimed: dict[str, float]) -> Iterator[Check]:
    cell = cell_at(results, method, problem="correlated", prior=0.75)
    names = {"slope_1": "slope on x₁", "slope_2": "slope on x₂", "intercept": "intercept"}
    for outcome, value in claimed.items():
        bias, what = (
            25 / LARGE * abs(TRUE_COEFFICIENTS[outcome]),
            f"mean {names[outcome]} of {describe(cell)}",
        )
        yield equals(cell.mean(outcome), value, allowance=bias, margin=0.05, what=what)


@claims.add(
    "For normal classes with one covariance Σ, the slope tends to Σ⁻¹(μ₊ − μ₋). If the means are "
    "±μ, the intercept tends to ln(p/(1 − p)).",
    figure="tbl-bc-coefficients",
)
def coefficients(results: Results) -> Iterator[Check]:
    for method in ("lda", "logistic"):
        yield from tends_to(results, method, TRUE_COEFFICIENTS)


@claims.control(
    "The slope tends to the gap in means, and the intercept to 0.", figure="tbl-bc-coefficients"
)
def plain_gap(results: Results) -> Iterator[Check]:
    yield from tends_to(results, "lda", {"slope_1": 4 / TRUE_SLOPE_1, "slope_2": 0, "intercept": 0})


def curvature_is(results: Results, problem: str, share: float) -> Check:
    """Check that QDA's curvature is this share of that of the true log-odds."""
    plus, minus = np.linalg.inv(two_classes(problem).covariances)
    true, cell = np.trace(minus - plus) / 2, cell_at(results, "qda", problem=problem)
    curvature = cell.mean("curvature")
    what = f"sum of the coefficients of x₁² and x₂², for {describe(cell)}"
    return equals(curvature, share * true, allowance=50 / LARGE * true, margin=0.2, what=what)


@claims.add(
    "Normal classes have quadratic log-odds if their covariances differ, and linear ones if not.",
    figure="fig-bc-fits",
)
def curved(results: Results) -> Iterator[Check]:
    for problem in ("unequal_covariance", "spherical"):
        yield curvature_is(results, problem, 1)


@claims.control("Normal classes always have linear log-odds.", figure="fig-bc-fits")
def always_straight(results: Results) -> Iterator[Check]:
    yield curvature_is(results, "unequal_covariance", 0)


def slope_is(results: Results, method: str, expected: float) -> Check:
    sizes = SIZES[-4:]
    logs = [cell_at(results, method, n=n).mean("excess_risk").log() for n in sizes]
    fitted = slope(np.log(sizes).tolist(), logs)
    what = f"log-log slope of the excess risk of {NAMES[method]}, from n = {sizes[0]} to {LARGE}"
    return equals(fitted, expected, allowance=0.02, margin=0.1, what=what)


@claims.add(
    "On the spherical problem, where all four models are right, excess risk falls as 1/n.",
    figure="fig-bc-rate",
)
def rate(results: Results) -> Iterator[Check]:
    yield from (slope_is(results, method, -1) for method in LEARNERS)


@claims.control(
    "Excess risk falls as 1/√n, like the errors of the coefficients.", figure="fig-bc-rate"
)
def root_n(results: Results) -> Iterator[Check]:
    yield slope_is(results, "lda", -0.5)


@claims.add(
    "For normal classes the risk is flat at the Bayes rule, so five times the data divide its "
    "standard deviation by nearer 5 than √5. At a wrong limit where it is not flat, the reverse "
    "holds.",
    figure="fig-bc-square",
)
def flat_at_the_minimum(results: Results) -> Iterator[Check]:
    between = math.sqrt(5 * math.sqrt(5))  # the geometric mean of the two ratios
    for problem, right, wrong in (
        ("correlated", "lda", "naive_bayes"),
        ("unequal_covariance", "qda", "lda"),
    ):
        for method, check in ((right, above), (wrong, below)):
            small, large = (cell_at(results, method, problem=problem, n=n) for n in (1000, LARGE))
            ratio = (small.variance("risk") / large.variance("risk")) ** 0.5
            what = f"SD of the risk of {describe(small)}, over that at n = {LARGE}"
            yield check(ratio, between, what=what)


def has_efrons_constant(cell: Cell) -> Check:
    constant = excess_constant(cell["method"], cell["d"], cell["delta"])
    ratio = LARGE * cell.mean("excess_risk") / constant
    what = f"excess risk of {describe(cell)} and Δ = {cell['delta']:g}, over Efron's constant/n"
    return equals(ratio, 1, allowance=0.01, margin=0.15, what=what)


@claims.add(
    "With random labels and equal priors, n × excess risk tends to Efron's constants for LDA and "
    "logistic regression.",
    figure="fig-bc-efron",
)
def constants_hold(results: Results) -> Iterator[Check]:
    for levels in ({"delta": 2}, {"delta": 3}, {"d": 5}):
        for method in ("lda", "logistic"):
            yield has_efrons_constant(cell_at(results, method, **levels))


@claims.control("Fixed class sizes give the same constant as random labels.", figure="fig-bc-rate")
def sampling_irrelevant(results: Results) -> Iterator[Check]:
    yield has_efrons_constant(cell_at(results, "lda", sampling="fixed"))


@claims.add(
    "With equal priors, estimating the prior adds φ(Δ/2)/Δ to the limit of n × LDA's excess risk.",
    figure="fig-bc-rate",
)
def cost_of_the_prior(results: Results) -> Iterator[Check]:
    cell = cell_at(results, "lda")
    added = LARGE * (cell.mean("excess_risk") - cell.but(sampling="fixed").mean("excess_risk"))
    expected = math.exp(-1 / 2) / math.sqrt(2 * math.pi) / 2
    what = f"excess risk of {describe(cell)}, less that with fixed class sizes, times n"
    yield equals(added, expected, margin=expected, what=what)


@claims.observe(
    "On the spherical problem at n = 5000, QDA has more excess risk than LDA, and the ratio is "
    "larger with five features than with two.",
    figure="fig-bc-rate",
)
def cost_of_curvature(results: Results) -> Iterator[Check]:
    cells = (cell_at(results, "qda", d=d) for d in (2, 5))
    two, five = (c.mean("excess_risk") / c.but(method="lda").mean("excess_risk") for c in cells)
    what = "QDA's excess risk over that of LDA"
    yield above(five - two, what=f"{what} at d = 5, less the same ratio at d = 2")
    yield above(two, 1, what=f"{what} at d = 2")


def efficiency_is(results: Results, delta: float, expected: float) -> Check:
    cell = cell_at(results, "lda", delta=delta)
    ratio = cell.mean("excess_risk") / cell.but(method="logistic").mean("excess_risk")
    what = f"LDA's excess risk over that of logistic regression, at Δ = {delta:g}"
    return equals(ratio, expected, allowance=0.01, margin=0.09, what=what)


@claims.add(
    "The efficiency of logistic regression relative to LDA then tends to Efron's: 0.899 at Δ = 2.",
    figure="fig-bc-efron",
)
def efron(results: Results) -> Iterator[Check]:
    for delta in sorted(DELTAS, key=lambda delta: delta != 2):
        yield efficiency_is(results, delta, efron_efficiency(delta))


@claims.control("Logistic regression is as efficient as LDA.", figure="fig-bc-efron")
def equally_efficient(results: Results) -> Iterator[Check]:
    yield efficiency_is(results, 3, 1)


@claims.add(
    "With equal, fixed class sizes and a right model, LDA's expected risk is known at every n.",
    figure="fig-bc-exact",
)
def exact(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="lda", sampling="fixed"):
        if (excess := cell.theory("mean", "excess_risk")) > 0:
            expected = cell.theory("mean", "risk")
            what = f"mean risk of {describe(cell)}, with d = {cell['d']}"
            yield equals(cell.mean("risk"), expected, margin=excess / 4, what=what)


@claims.observe(
    "On the spherical problem at n = 20 and 100, each method's training loss is below its risk on "
    "average.",
    figure="fig-bc-training",
)
def optimism(results: Results) -> Iterator[Check]:
    for method in LEARNERS:
        for cell in (cell_at(results, method, n=n) for n in (20, 100)):
            what = f"risk less training loss of {describe(cell)}"
            yield above(cell.mean("risk") - cell.mean("train_loss"), what=what)


# The study


study = Study(
    name="bayes-convergence",
    aim="Given enough data, does a classifier become as good as any can be, and how fast?",
    scenarios=[
        *sweep(problem=PROBLEMS, n=SIZES),
        *sweep(delta=DELTAS),
        *sweep(d=5),
        *sweep(problem="correlated", prior=0.75),
        *sweep(sampling="fixed", n=[20, 50, 200], d=[1, 2, 5, 10]),
        *sweep(sampling="fixed", n=[1000, LARGE]),
    ],
    validate=validate,
    draw=draw,
    batched=True,
    block=lambda n, d: checks.block_for(n * d),
    methods={name: scored(learner, coefficients=True) for name, learner in LEARNERS.items()},
    reps=reps,
    theory=exact_risk,
    reference="lda",
    main=("risk", "mean"),
    claims=claims,
    exhibits={
        "plateaus": plateaus_table,
        "constants": constants_table,
        "examples": examples_table,
        "fits": fits_table,
        "posteriors": posteriors_table,
    },
)

"""What theory says that the results will show, and controls that are known to be false."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from montestudy import Cell, Check, Claims, Results, above, equals, slope
from montestudy.catalog._words import NAMES
from montestudy.catalog.bayes_convergence.levels import DELTAS, LARGE, SIZES, USUAL
from montestudy.catalog.bayes_convergence.methods import LEARNERS
from montestudy.catalog.bayes_convergence.theory import (
    HOLDS_THE_TRUTH,
    best_risk,
    efron_efficiency,
    excess_constant,
    plateau,
)
from montestudy.models import two_classes
from montestudy.models.problems.families import CORRELATION

claims = Claims()


def at(results: Results, method: str, **levels: Any) -> Cell:
    return results.at(method=method, **USUAL | levels)


def named(cell: Cell) -> str:
    problem = cell["problem"].replace("_", " ")
    return f"{NAMES[cell['method']]} on the {problem} problem at n = {cell['n']}"


@claims.add("No rule's risk is ever below the Bayes loss.", figure="fig-bc-curves")
def floor(results: Results) -> Iterator[Check]:
    for problem in results.factors["problem"]:
        least = [cell.minimum("excess_risk") for cell in results.cells(problem=problem)]
        error = 1e-5 if problem == "mixture" else 1e-8  # of the quadrature
        what = f"least excess risk of any fit to the {problem.replace('_', ' ')} problem"
        yield above(min(least, key=lambda each: each.value), -error, what=what)


def reaches_bayes_loss(cell: Cell) -> Check:
    least, what = two_classes(cell["problem"]).bayes_loss(), f"mean risk of {named(cell)}"
    return equals(cell.mean("risk"), least, allowance=2.5 / LARGE, margin=0.002, what=what)


@claims.add(
    "LDA, QDA, naive Bayes and logistic regression tend to the Bayes loss if their model holds "
    "the truth.",
    figure="fig-bc-curves",
)
def converges(results: Results) -> Iterator[Check]:
    for problem, methods in HOLDS_THE_TRUTH.items():
        yield from (reaches_bayes_loss(at(results, name, problem=problem)) for name in methods)


@claims.control("Enough data take any classifier to the Bayes loss.", figure="fig-bc-curves")
def data_suffice(results: Results) -> Iterator[Check]:
    yield reaches_bayes_loss(at(results, "naive_bayes", problem="correlated"))


def stops_at(cell: Cell, risk: float) -> Check:
    what = f"mean risk of {named(cell)}"
    return equals(cell.mean("risk"), risk, allowance=10 / LARGE, margin=0.01, what=what)


@claims.add(
    "With a wrong model the risk tends to that of the limiting fit, which may be a plateau above "
    "the Bayes loss.",
    figure="fig-bc-curves",
)
def plateaus_hold(results: Results) -> Iterator[Check]:
    for problem, right in HOLDS_THE_TRUTH.items():
        for method in (method for method in LEARNERS if method not in right):
            yield stops_at(at(results, method, problem=problem), plateau(problem, method))


@claims.control(
    "With a wrong model, a method tends to the best rule of its class.", figure="fig-bc-split"
)
def finds_the_best(results: Results) -> Iterator[Check]:
    pairs = [("unequal_covariance", "lda"), ("correlated", "naive_bayes"), ("mixture", "qda")]
    for problem, method in pairs:
        yield stops_at(at(results, method, problem=problem), best_risk(problem, method))


FIRST = 2 / math.sqrt(1 - CORRELATION**2)
LIMITS = {"slope_1": FIRST, "slope_2": -CORRELATION * FIRST, "intercept": math.log(0.75 / 0.25)}


def tends_to(results: Results, method: str, claimed: dict[str, float]) -> Iterator[Check]:
    cell = at(results, method, problem="correlated", prior=0.75)
    names = {"slope_1": "slope on x₁", "slope_2": "slope on x₂", "intercept": "intercept"}
    for outcome, value in claimed.items():
        bias, what = 25 / LARGE * abs(LIMITS[outcome]), f"mean {names[outcome]} of {named(cell)}"
        yield equals(cell.mean(outcome), value, allowance=bias, margin=0.05, what=what)


@claims.add(
    "For normal classes with one covariance Σ, the slope tends to Σ⁻¹(μ₊ − μ₋). If the means are "
    "±μ, the intercept tends to ln(p/(1 − p)).",
    figure="tbl-bc-coefficients",
)
def coefficients(results: Results) -> Iterator[Check]:
    for method in ("lda", "logistic"):
        yield from tends_to(results, method, LIMITS)


@claims.control(
    "The slope tends to the gap in means, and the intercept to 0.", figure="tbl-bc-coefficients"
)
def plain_gap(results: Results) -> Iterator[Check]:
    yield from tends_to(results, "lda", {"slope_1": 4 / FIRST, "slope_2": 0, "intercept": 0})


def curvature_is(results: Results, problem: str, share: float) -> Check:
    """`share` of that of the true log-odds."""
    plus, minus = np.linalg.inv(two_classes(problem).covariances)
    true, cell = np.trace(minus - plus) / 2, at(results, "qda", problem=problem)
    found = cell.mean("curvature")
    what = f"sum of the coefficients of x₁² and x₂², for {named(cell)}"
    return equals(found, share * true, allowance=50 / LARGE * true, margin=0.2, what=what)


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
    logs = [at(results, method, n=n).mean("excess_risk").log() for n in sizes]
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


def has_efrons_constant(cell: Cell) -> Check:
    constant = excess_constant(cell["method"], cell["d"], cell["delta"])
    ratio = LARGE * cell.mean("excess_risk") / constant
    what = f"excess risk of {named(cell)} and Δ = {cell['delta']:g}, over Efron's constant/n"
    return equals(ratio, 1, allowance=0.01, margin=0.15, what=what)


@claims.add(
    "With random labels and equal priors, n × excess risk tends to Efron's constants for LDA and "
    "logistic regression.",
    figure="fig-bc-efron",
)
def constants_hold(results: Results) -> Iterator[Check]:
    for levels in ({"delta": 2}, {"delta": 3}, {"d": 5}):
        for method in ("lda", "logistic"):
            yield has_efrons_constant(at(results, method, **levels))


@claims.control("Fixed class sizes give the same constant as random labels.", figure="fig-bc-rate")
def sampling_irrelevant(results: Results) -> Iterator[Check]:
    yield has_efrons_constant(at(results, "lda", sampling="fixed"))


def efficiency_is(results: Results, delta: float, expected: float) -> Check:
    cell = at(results, "lda", delta=delta)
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
            what = f"mean risk of {named(cell)}, with d = {cell['d']}"
            yield equals(cell.mean("risk"), expected, margin=excess / 4, what=what)


@claims.observe(
    "On the spherical problem at n = 20 and 100, each method's training loss is below its risk on "
    "average.",
    figure="fig-bc-training",
)
def optimism(results: Results) -> Iterator[Check]:
    for method in LEARNERS:
        for cell in (at(results, method, n=n) for n in (20, 100)):
            what = f"risk less training loss of {named(cell)}"
            yield above(cell.mean("risk") - cell.mean("train_loss"), what=what)

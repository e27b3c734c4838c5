"""What theory says that the results will show, and controls that are known to be false."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from montestudy import Cell, Check, Claims, Results, above, equals, slope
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


@claims.add("No rule's risk is ever below the Bayes loss.", figure="fig-bc-curves")
def floor(results: Results) -> Iterator[Check]:
    for problem in results.factors["problem"]:
        least = [cell.minimum("excess_risk") for cell in results.cells(problem=problem)]
        error = 1e-5 if problem == "mixture" else 1e-8  # of the quadrature
        yield above(min(least, key=lambda each: each.value), -error, what="least excess risk")


@claims.add(
    "A classifier whose model holds the truth tends to the Bayes loss.", figure="fig-bc-curves"
)
def converges(results: Results) -> Iterator[Check]:
    for problem, methods in HOLDS_THE_TRUTH.items():
        for method in methods:
            risk = at(results, method, problem=problem).mean("risk")
            bayes_loss = two_classes(problem).bayes_loss()
            yield equals(risk, bayes_loss, allowance=2.5 / LARGE, margin=0.002, what="risk")


@claims.add(
    "Otherwise it stops at a plateau: the risk of its limiting fit.", figure="fig-bc-curves"
)
def plateaus_hold(results: Results) -> Iterator[Check]:
    for problem, right in HOLDS_THE_TRUTH.items():
        wrong = [method for method in LEARNERS if method not in right]
        for method in wrong:
            risk = at(results, method, problem=problem).mean("risk")
            expected = plateau(problem, method)
            yield equals(risk, expected, allowance=10 / LARGE, margin=0.01, what="risk")


@claims.add("A plateau can lie above the best rule of the same class.", figure="fig-bc-split")
def above_best(results: Results) -> Iterator[Check]:
    pairs = [("correlated", "naive_bayes"), ("unequal_covariance", "lda"), ("mixture", "qda")]
    for problem, method in pairs:
        risk = at(results, method, problem=problem).mean("risk")
        yield above(risk, best_risk(problem, method) + 0.01, what="risk, against the best + 0.01")


@claims.add(
    "With a shared covariance, the slope tends to Σ⁻¹(μ₊ − μ₋) and the intercept to ln(p/(1 − p)).",
    figure="tbl-bc-coefficients",
)
def coefficients(results: Results) -> Iterator[Check]:
    first = 2 / math.sqrt(1 - CORRELATION**2)
    limits = {"slope_1": first, "slope_2": -CORRELATION * first, "intercept": math.log(0.75 / 0.25)}
    for method in ("lda", "logistic"):
        cell = at(results, method, problem="correlated", prior=0.75)
        for outcome, value in limits.items():
            allowance = 25 / LARGE * abs(value)
            yield equals(cell.mean(outcome), value, allowance=allowance, margin=0.05, what=outcome)


@claims.add("Unequal covariances give a quadratic boundary.", figure="fig-bc-fits")
def curved(results: Results) -> Iterator[Check]:
    for problem in ("spherical", "unequal_covariance"):
        plus, minus = np.linalg.inv(two_classes(problem).covariances)
        trace = np.trace(minus - plus) / 2
        found = at(results, "qda", problem=problem).mean("curvature")
        yield equals(found, trace, allowance=50 / LARGE * trace, margin=0.2, what="curvature")


@claims.add("With fixed class sizes, LDA's expected risk is known exactly.", figure="fig-bc-exact")
def exact(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="lda", sampling="fixed"):
        if (excess := cell.theory("mean", "excess_risk")) > 0:
            expected = cell.theory("mean", "risk")
            yield equals(cell.mean("risk"), expected, margin=excess / 4, what="risk")


@claims.add("Under a correct model, excess risk falls as 1/n.", figure="fig-bc-rate")
def rate(results: Results) -> Iterator[Check]:
    sizes = SIZES[-4:]
    for method in LEARNERS:
        logs = [at(results, method, n=n).mean("excess_risk").log() for n in sizes]
        fitted = slope(np.log(sizes).tolist(), logs)
        yield equals(fitted, -1, allowance=0.02, margin=0.1, what="log-log slope")


@claims.add(
    "n × excess risk tends to Kd(1 + Δ²/4) for LDA, and to Kd/A for logistic.",
    figure="fig-bc-efron",
)
def constants_hold(results: Results) -> Iterator[Check]:
    for levels in ({"delta": 2}, {"delta": 3}, {"d": 5}):
        for method in ("lda", "logistic"):
            cell = at(results, method, **levels)
            value = excess_constant(method, cell["d"], cell["delta"])
            found = LARGE * cell.mean("excess_risk")
            yield equals(found, value, allowance=0.01 * value, margin=0.15 * value)


@claims.add("Logistic's efficiency relative to LDA is Efron's.", figure="fig-bc-efron")
def efron(results: Results) -> Iterator[Check]:
    for delta in DELTAS:
        cell = at(results, "lda", delta=delta)
        ratio = cell.mean("excess_risk") / cell.but(method="logistic").mean("excess_risk")
        yield equals(ratio, efron_efficiency(delta), allowance=0.01, margin=0.09)


@claims.add(
    "Training loss is optimistic: on average it is below the risk.", figure="fig-bc-training"
)
def optimism(results: Results) -> Iterator[Check]:
    for method in LEARNERS:
        for n in (20, 100):
            cell = at(results, method, n=n)
            yield above(cell.mean("risk") - cell.mean("train_loss"), what="risk − training loss")


@claims.control("Enough data take any classifier to the Bayes loss.", figure="fig-bc-curves")
def data_suffice(results: Results) -> Iterator[Check]:
    excess = at(results, "naive_bayes", problem="correlated").mean("excess_risk")
    yield equals(excess, 0, allowance=10 / LARGE, margin=0.01, what="excess risk")


@claims.control("Logistic regression is as efficient as LDA.", figure="fig-bc-efron")
def equally_efficient(results: Results) -> Iterator[Check]:
    cell = at(results, "lda", delta=3)
    ratio = cell.mean("excess_risk") / cell.but(method="logistic").mean("excess_risk")
    yield equals(ratio, 1, allowance=0.01, margin=0.09)


@claims.control("Fixed class sizes give the same limit as random labels.", figure="fig-bc-rate")
def sampling_irrelevant(results: Results) -> Iterator[Check]:
    found = LARGE * at(results, "lda", sampling="fixed").mean("excess_risk")
    value = excess_constant("lda", 2, 2)
    yield equals(found, value, allowance=0.01 * value, margin=0.15 * value)

"""Given enough data, does a classifier become as good as any can be, and how fast?"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from montestudy import Cell, Check, Claims, Results, Study, above, equals, grid, slope
from montestudy.models import checks, theory
from montestudy.models.exhibits import Rows, point_rows, rule_rows
from montestudy.models.learners.classifiers import lda, logistic, naive_bayes, qda
from montestudy.models.problems.families import CORRELATION, PROBLEMS, two_classes
from montestudy.models.problems.gaussian import Sample
from montestudy.models.risk.limits import best_in_class, limit
from montestudy.models.risk.scoring import scored

LEARNERS: dict[str, Any] = {
    "lda": lda,
    "qda": qda,
    "naive_bayes": naive_bayes,
    "logistic": logistic,
}
HOLDS_THE_TRUTH = {
    "spherical": ("lda", "qda", "naive_bayes", "logistic"),
    "correlated": ("lda", "qda", "logistic"),
    "unequal_covariance": ("qda",),
    "mixture": (),
}
LARGE = 5000
SIZES, DELTAS = [10, 20, 50, 100, 200, 500, 1000, LARGE], [1, 1.5, 2, 2.5, 3, 3.5]
USUAL: dict[str, Any] = {
    **{"problem": "spherical", "n": LARGE, "d": 2},
    **{"delta": 2.0, "prior": 0.5, "sampling": "random"},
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


def validate(problem: str, n: int, d: int, delta: float, prior: float, sampling: str) -> None:
    checks.one_of("sampling", sampling, ("random", "fixed"))
    checks.sample_size(n, d)
    two_classes(problem, d, delta, prior)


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
    is_known = (method, prior, sampling, n % 2) == ("lda", 0.5, "fixed", 0) and n - 2 >= d
    if not (is_known and "lda" in HOLDS_THE_TRUTH[problem] and outcome.endswith("risk")):
        return {}
    floor = two_classes(problem, d, delta).bayes_loss() if outcome == "excess_risk" else 0
    return {"mean": theory.lda_expected_risk(n // 2, d, delta) - floor} if delta else {}


def plateau(problem: str, method: str) -> float:
    return float(two_classes(problem).risk(limit(method, two_classes(problem)))[0])


def best_risk(problem: str, method: str) -> float:
    return float(two_classes(problem).risk(best_in_class(method, two_classes(problem)))[0])


def plateaus() -> Rows:
    return [
        at
        | {"bayes_loss": two_classes(at["problem"]).bayes_loss()}
        | {"best": best_risk(**at), "limit": plateau(**at)}
        for at in grid(problem=PROBLEMS, method=list(LEARNERS))
    ]


def constants() -> Rows:
    """The limits of n × excess risk in the plane, with random labels."""
    return [
        {"delta": delta} | {m: theory.excess_constant(m, 2, delta) for m in ("lda", "logistic")}
        for delta in np.linspace(0.5, 4, 71).round(2)
    ]


def examples(rng: np.random.Generator) -> Rows:
    samples = {problem: two_classes(problem).draw(rng, 200) for problem in PROBLEMS}
    return [row for name, s in samples.items() for row in point_rows(s.x, s.y, problem=name)]


def fits(rng: np.random.Generator) -> Rows:
    """Twenty fits at each of three sizes, and (as n = 0) the rule that they tend to."""
    rows = []
    for problem in PROBLEMS:
        samples = {n: two_classes(problem).draw(rng, n, 20) for n in (20, 200, 2000)}
        for method, learner in LEARNERS.items():
            rules = {n: learner(s.x, s.y).boundary() for n, s in samples.items()}
            for n, rule in (rules | {0: limit(method, two_classes(problem))}).items():
                rows += rule_rows(rule, problem=problem, method=method, n=n)
    return rows


def posteriors() -> Rows:
    """P(+1 | x) on a grid. The Bayes boundary is where it is 1/2."""
    axis = np.linspace(-7, 7, 113)
    x = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    found = {problem: two_classes(problem).conditional(x)[:, 1] for problem in PROBLEMS}
    return [row for name, p in found.items() for row in point_rows(x, p, problem=name)]


def at(results: Results, method: str, **levels: Any) -> Cell:
    return results.at(method=method, **USUAL | levels)


claims = Claims()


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
            risk, bayes = at(results, method, problem=problem).mean("risk"), two_classes(problem)
            yield equals(risk, bayes.bayes_loss(), allowance=2.5 / LARGE, margin=0.002, what="risk")


@claims.add(
    "Otherwise it stops at a plateau: the risk of its limiting fit.", figure="fig-bc-curves"
)
def plateaus_hold(results: Results) -> Iterator[Check]:
    for problem, right in HOLDS_THE_TRUTH.items():
        for method in (method for method in LEARNERS if method not in right):
            risk = at(results, method, problem=problem).mean("risk")
            yield equals(
                risk, plateau(problem, method), allowance=10 / LARGE, margin=0.01, what="risk"
            )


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
        found, trace = (
            at(results, "qda", problem=problem).mean("curvature"),
            np.trace(minus - plus) / 2,
        )
        yield equals(found, trace, allowance=50 / LARGE * trace, margin=0.2, what="curvature")


@claims.add("With fixed class sizes, LDA's expected risk is known exactly.", figure="fig-bc-exact")
def exact(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="lda", sampling="fixed"):
        if (excess := cell.theory("mean", "excess_risk")) > 0:
            yield equals(
                cell.mean("risk"), cell.theory("mean", "risk"), margin=excess / 4, what="risk"
            )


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
            value = theory.excess_constant(method, cell["d"], cell["delta"])
            found = LARGE * cell.mean("excess_risk")
            yield equals(found, value, allowance=0.01 * value, margin=0.15 * value)


@claims.add("Logistic's efficiency relative to LDA is Efron's.", figure="fig-bc-efron")
def efron(results: Results) -> Iterator[Check]:
    for delta in DELTAS:
        cell = at(results, "lda", delta=delta)
        ratio = cell.mean("excess_risk") / cell.but(method="logistic").mean("excess_risk")
        yield equals(ratio, theory.efron_efficiency(delta), allowance=0.01, margin=0.09)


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
    value = theory.excess_constant("lda", 2, 2)
    yield equals(found, value, allowance=0.01 * value, margin=0.15 * value)


study = Study(
    name="bayes-convergence",
    aim="Given enough data, does a classifier become as good as any can be, and how fast?",
    scenarios=[
        *grid(**USUAL | {"problem": PROBLEMS, "n": SIZES}),
        *grid(**USUAL | {"delta": DELTAS}),
        *grid(**USUAL | {"d": 5}),
        *grid(**USUAL | {"problem": "correlated", "prior": 0.75}),
        *grid(**USUAL | {"sampling": "fixed", "n": [20, 50, 200], "d": [1, 2, 5, 10]}),
        *grid(**USUAL | {"sampling": "fixed", "n": [1000, LARGE]}),
    ],
    validate=validate,
    draw=draw,
    batched=True,
    block=lambda n, d: checks.block_for(n * d),
    methods={name: scored(learner, coefficients=True) for name, learner in LEARNERS.items()},
    reps=5000,
    theory=exact_risk,
    reference="lda",
    main=("risk", "mean"),
    claims=claims,
    exhibits={
        "plateaus": plateaus,
        "constants": constants,
        "examples": examples,
        "fits": fits,
        "posteriors": posteriors,
    },
)

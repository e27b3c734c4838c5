"""What does more data guarantee? Three meanings of "consistent", and a bound for finite n."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from montestudy import Cell, Check, Claims, Estimate, Results, Study, above, below, equals, grid
from montestudy import slope as fitted_slope
from montestudy.models import Sample, checks, lda, likelihood, scored, thresholds, two_classes
from montestudy.models.exhibits import Rows, point_rows
from montestudy.models.learners import estimators
from montestudy.models.learners.rules import Boundary
from montestudy.models.learners.smoothers import NadarayaWatsonClassifier
from montestudy.models.likelihood import Gamma
from montestudy.models.neighbours import limiting_risk
from montestudy.models.risk.limits import limit

Outcomes = dict[str, Any]

LAWS = {"exponential": Gamma(shape=1, rate=1), "gamma": Gamma(shape=4, rate=2)}
PROBLEMS = {
    "spherical": two_classes("spherical"),
    "mixture": two_classes("mixture"),
    "many_features": two_classes("spherical", d=20),
}
MLE_SIZES, SIZES, BOUND_SIZES = [30, 100, 1000, 10_000], [30, 125, 500, 2000], [50, 100, 200, 400]
THETA = 2.0  # where the average log-likelihood is compared with its expectation
ALPHA = 0.1  # the chance that a bound may fail
NEIGHBOURS = {f"knn_{k}": k for k in (1, 3, 15)}

# Each schedule lets the rule grow more flexible, while ever more points bear on each decision.
GROWING: dict[str, Callable[[int], Any]] = {
    "knn": lambda n: KNeighborsClassifier(math.isqrt(n) | 1),
    "nadaraya_watson": lambda n: NadarayaWatsonClassifier(bandwidth=2 * n ** (-1 / 6)),
    "cart": lambda n: DecisionTreeClassifier(min_samples_leaf=round(math.sqrt(n) / 2)),
    "svm": lambda n: SVC(gamma=0.25, C=10 * n ** (-1 / 4)),
    "network": lambda n: MLPClassifier(
        [round(n ** (1 / 3))], "tanh", solver="lbfgs", alpha=1, tol=1e-3, max_iter=1000
    ),
}
SCHEDULES = GROWING | {
    "full_tree": lambda n: DecisionTreeClassifier(),
    "knn_1": lambda n: KNeighborsClassifier(1),
    "knn_3": lambda n: KNeighborsClassifier(3),
    "knn_15": lambda n: KNeighborsClassifier(15),
}
METHODS_OF = {
    **{law: ["mle"] for law in LAWS},
    "spherical": ["lda", "constant", "knn", *NEIGHBOURS],
    "mixture": ["lda", "knn_1", "full_tree", *GROWING],
    "many_features": ["lda", "fixed_rule", "best_threshold"],
}


def validate(problem: str, n: int) -> None:
    checks.one_of("problem", problem, METHODS_OF)
    checks.count("n", n, max(NEIGHBOURS.values()), 100_000)


def draw(rng: np.random.Generator, problem: str, n: int) -> np.ndarray | Sample:
    return (LAWS[problem] if problem in LAWS else PROBLEMS[problem]).draw(rng, n)


def mle(x: np.ndarray, problem: str) -> Outcomes:
    """Fit the exponential model. `drift` is the worst error from the first tenth of x onwards."""
    law, path = LAWS[problem], likelihood.path(x)
    return {
        "estimate": path[-1],
        "drift": abs(path[len(x) // 10 - 1 :] - law.closest).max(),
        "log_likelihood": likelihood.log_likelihood(THETA, x.mean()),
        "divergence": law.divergence(path[-1]),
    }


def classify(method: str, sample: Sample, problem: str, n: int) -> Outcomes:
    """Predicting the sample can cost more than all the rest, so it is done only where studied."""
    studied = method in ("knn_1", "full_tree") or (method, problem) == ("knn", "spherical")
    return scored(SCHEDULES[method](n), points=512, train_loss=studied)(sample)


def unfitted(slope: float, intercept: float, x: np.ndarray, *_: np.ndarray) -> Boundary:
    """A learner that ignores its data, and always gives the score slope·x₁ + intercept."""
    size, _n, d = x.shape
    return Boundary(slope * np.eye(d)[np.zeros(size, int)], np.full(size, intercept))


def best_threshold(sample: Sample) -> Outcomes:
    """The threshold with the least training loss, and the `worst_gap` of any in the class."""
    train, risk = thresholds.train_losses(sample.x, sample.y), thresholds.risks(sample.problem)
    best = train.argmin()
    return {
        "risk": risk.flat[best],
        "excess_risk": risk.flat[best] - sample.problem.bayes_loss(),
        "train_loss": train.flat[best],
        "worst_gap": abs(train - risk).max(),
    }


def truth(problem: str, outcome: str) -> float | None:
    """The closest exponential model, and the expected log-likelihood."""
    if (law := LAWS.get(problem)) is None:
        return None
    expected = float(likelihood.log_likelihood(THETA, law.mean))
    return {"estimate": law.closest, "log_likelihood": expected}.get(outcome)


def theory(problem: str, outcome: str, n: int) -> dict[str, float]:
    if (law := LAWS.get(problem)) is None:
        return {}
    of_average = {"bias": 0, "mse": THETA**2 * law.shape / law.rate**2 / n}
    return {"estimate": law.mle_moments(n), "log_likelihood": of_average}.get(outcome, {})


@cache
def plateau(problem: str, method: str) -> float:
    """The limiting excess risk of LDA, or of k-NN with a fixed k."""
    law = PROBLEMS[problem]
    risk = (
        law.risk(limit("lda", law))[0]
        if method == "lda"
        else limiting_risk(law, NEIGHBOURS[method])
    )
    return float(risk - law.bayes_loss())


def limits() -> Rows:
    return [
        {"problem": name, "method": method, "excess_risk": plateau(name, method)}
        | {"bayes_loss": problem.bayes_loss()}
        for name, problem in PROBLEMS.items()
        for method in ("lda", *NEIGHBOURS)
    ]


def radius(n: int, union: bool = True) -> float:
    return thresholds.hoeffding(n, thresholds.count(20) if union else 1, ALPHA)


def bounds() -> Rows:
    return [{"n": n, "union": radius(n), "single": radius(n, False)} for n in BOUND_SIZES]


def paths(rng: np.random.Generator) -> Rows:
    """Twenty samples of each law that grow one value at a time."""
    sizes = np.union1d(np.geomspace(5, MLE_SIZES[-1], 120).astype(int), MLE_SIZES)
    return [
        {"problem": name, "path": k, "n": n, "estimate": estimate}
        for name, law in LAWS.items()
        for k in range(20)
        for n, estimate in zip(
            sizes, likelihood.path(law.draw(rng, sizes[-1]))[sizes - 1], strict=True
        )
    ]


def curves() -> Rows:
    """The expected log-likelihood and the divergence, along θ."""
    return [
        {"problem": name, "theta": theta, "divergence": law.divergence(theta)}
        | {"log_likelihood": likelihood.log_likelihood(theta, law.mean)}
        for name, law in LAWS.items()
        for theta in np.linspace(0.1, 2.5, 97)
    ]


def regions(rng: np.random.Generator) -> Rows:
    """A sample of 500 from `mixture`, and what each rule fitted to it predicts on a grid."""
    problem, n = PROBLEMS["mixture"], 500
    x, y, seed, _ = problem.draw(rng, n)
    at = np.reshape(np.meshgrid(np.linspace(-8, 8, 161), np.linspace(-4, 5.5, 96)), (2, -1)).T
    predicted = {
        "bayes": np.where(problem.conditional(at)[:, 1] >= 0.5, 1, -1),
        "lda": lda(x[None], y[None]).boundary().predict(at)[0],
    }
    for name in ("knn_1", "full_tree", *GROWING):
        predicted[name] = estimators.fit(SCHEDULES[name](n), x, y, int(seed)).predict(at)
    rows = [row for name, side in predicted.items() for row in point_rows(at, side, method=name)]
    return rows + point_rows(x, y, method="sample")


claims = Claims()


def optimism(cell: Cell) -> Estimate:
    return cell.mean("risk") - cell.mean("train_loss")


def along(results: Results, method: str, problem: str, sizes: list[int]) -> list[Cell]:
    return [results.at(method=method, problem=problem, n=n) for n in sizes]


def largest(results: Results, method: str, problem: str) -> Cell:
    return results.at(
        method=method, problem=problem, n=(MLE_SIZES if problem in LAWS else SIZES)[-1]
    )


def rate(results: Results, problem: str, outcome: str) -> Estimate:
    """The log-log slope of the root mean squared error against n."""
    cells = along(results, "mle", problem, MLE_SIZES)
    return fitted_slope(np.log(MLE_SIZES).tolist(), [c.mse(outcome).log() / 2 for c in cells])


@claims.add("The MLE's root mean squared error falls as 1/√n.", figure="fig-co-rate")
def root_n(results: Results) -> Iterator[Check]:
    for problem in LAWS:  # the exact slope over these sizes is −0.511 at worst
        yield equals(rate(results, problem, "estimate"), -0.5, allowance=0.015, margin=0.15)


@claims.add("Single paths of the MLE converge.", figure="fig-co-paths")
def paths_converge(results: Results) -> Iterator[Check]:
    for problem, law in LAWS.items():
        for small, large in pairwise(along(results, "mle", problem, MLE_SIZES[1:])):
            yield below(large.mean("drift") / small.mean("drift"), 0.6, what="ratio of drifts")
        stays = largest(results, "mle", problem).share_below(0.2 * law.closest, "drift")
        yield equals(stays, 1, margin=0.05, what="share within 20% from n = 1000 on")


@claims.add("The average log-likelihood tends to its expectation.", figure="fig-co-likelihood")
def large_numbers(results: Results) -> Iterator[Check]:
    for problem in LAWS:
        yield equals(rate(results, problem, "log_likelihood"), -0.5, margin=0.15, what="slope")
        bias = largest(results, "mle", problem).measure("bias", "log_likelihood")
        yield equals(bias, 0, margin=0.02, what="bias")


@claims.add("Under a wrong model the MLE tends to the KL-closest one.", figure="fig-co-paths")
def closest_model(results: Results) -> Iterator[Check]:
    cell, law = largest(results, "mle", "gamma"), LAWS["gamma"]
    yield equals(cell.mean(), law.closest, allowance=0.0001, margin=0.005)
    least = float(law.divergence(np.linspace(0.1, 2.5, 2401)).min())
    yield equals(cell.mean("divergence"), least, allowance=0.0001, margin=0.001, what="divergence")


@claims.add("Training loss is unbiased for a fixed rule.", figure="fig-co-optimism")
def unbiased(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="fixed_rule", problem="many_features"):
        yield equals(optimism(cell), 0, margin=0.3 / math.sqrt(cell["n"]), what="optimism")


@claims.add("Training loss is optimistic for a fitted rule.", figure="fig-co-optimism")
def optimistic(results: Results) -> Iterator[Check]:
    for cell in along(results, "lda", "many_features", BOUND_SIZES):
        yield above(optimism(cell), what="optimism")
    cells = along(results, "best_threshold", "many_features", BOUND_SIZES)
    yield above(sum(map(optimism, cells), Estimate(0)) / len(cells), what="mean optimism")


def meets(cell: Cell, allowance: float = 0.01) -> Check:
    return equals(optimism(cell), 0, allowance=allowance, margin=0.03, what="optimism")


def reaches_bayes_loss(cell: Cell) -> Check:
    """Allow half the excess risk at which 1-NN stops, and rule out all of it."""
    stuck = plateau(cell["problem"], "knn_1")
    excess = cell.mean("excess_risk")
    return equals(excess, 0, allowance=stuck / 2, margin=stuck, what="excess risk")


def settles(cell: Cell) -> Iterator[Check]:
    """LDA's coefficients centre on their limit, and their distance from it shrinks."""
    rule = limit("lda", PROBLEMS[cell["problem"]])

    def distance(intercept: np.ndarray, slope: np.ndarray) -> np.ndarray:
        return (intercept - rule.intercept) ** 2 + np.sum((slope - rule.slope) ** 2, axis=1)

    values = *rule.intercept, *rule.slope[0]
    for name, value in zip(("intercept", "slope_1", "slope_2"), values, strict=True):
        yield equals(cell.mean(name), value, allowance=0.01, margin=0.1, what=name)
    shrinks = (cell.mean(distance) / cell.but(n=SIZES[1]).mean(distance)) ** 0.5
    yield below(shrinks, 0.5, what="ratio of distances from the limit")


@claims.add("With a right model, LDA is consistent in all three senses.", figure="fig-co-meanings")
def all_three(results: Results) -> Iterator[Check]:
    cell = largest(results, "lda", "spherical")
    yield from settles(cell)
    yield meets(cell, allowance=0.002)
    yield equals(cell.mean("excess_risk"), 0, allowance=0.001, margin=0.005, what="excess risk")


@claims.add(
    "With a wrong model, LDA converges, but not to the Bayes loss.", figure="fig-co-meanings"
)
def converges_wrongly(results: Results) -> Iterator[Check]:
    cell, stuck = largest(results, "lda", "mixture"), plateau("mixture", "lda")
    yield from settles(cell)
    yield meets(cell)
    yield equals(cell.mean("excess_risk"), stuck, allowance=0.03, margin=0.1, what="excess risk")


@claims.add("A constant rule's training loss and risk meet, and no more.", figure="fig-co-meanings")
def constant_rule(results: Results) -> Iterator[Check]:
    cell = largest(results, "constant", "spherical")
    yield meets(cell, allowance=0)
    yield above(cell.mean("excess_risk"), 0.3, what="excess risk")
    yield below(cell.mean("slope_1"), 2, what="slope_1")


@claims.add("1-NN has a training loss of 0.", figure="fig-co-meanings")
def memorises(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="knn_1", problem=["spherical", "mixture"]):
        yield equals(cell.mean("train_loss"), 0, margin=0.001)


@claims.add(
    "With k fixed, k-NN stops above the Bayes loss, at its limit.", figure="fig-co-neighbours"
)
def fixed_k(results: Results) -> Iterator[Check]:
    for problem, method in [("mixture", "knn_1"), *(("spherical", name) for name in NEIGHBOURS)]:
        expected = limiting_risk(PROBLEMS[problem], NEIGHBOURS[method])
        risk = largest(results, method, problem).mean("risk")
        yield equals(risk, expected, allowance=0.002, margin=plateau(problem, method))


@claims.add("With k growing, k-NN meets the second and third senses.", figure="fig-co-meanings")
def growing_k(results: Results) -> Iterator[Check]:
    cell = largest(results, "knn", "spherical")
    yield meets(cell)
    stuck = plateau("spherical", "knn_15")
    yield equals(
        cell.mean("excess_risk"), 0, allowance=0.7 * stuck, margin=stuck, what="excess risk"
    )


@claims.add(
    "On the mixture, k-NN, Nadaraya–Watson, CART, an SVM and a network near the Bayes loss.",
    figure="fig-co-learners",
)
def flexible(results: Results) -> Iterator[Check]:
    for method in GROWING:
        cells = along(results, method, "mixture", SIZES)
        for small, large in pairwise(cells):
            ratio = large.mean("excess_risk") / small.mean("excess_risk")
            yield below(ratio, 1, what="ratio of excess risks")
        yield reaches_bayes_loss(cells[-1])


@claims.add("A fully grown tree does not near the Bayes loss.", figure="fig-co-learners")
def overgrown(results: Results) -> Iterator[Check]:
    cell = largest(results, "full_tree", "mixture")
    yield above(cell.mean("excess_risk"), 0.8 * plateau("mixture", "knn_1"), what="excess risk")


@claims.add("Hoeffding's bound with a union holds as often as promised.", figure="fig-co-bound")
def union_bound(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="best_threshold", problem="many_features"):
        yield above(cell.share_below(radius(cell["n"]), "worst_gap"), 1 - ALPHA)


@claims.control(
    "A consistent MLE finds the true law, whatever the model.", figure="fig-co-likelihood"
)
def finds_truth(results: Results) -> Iterator[Check]:
    divergence = largest(results, "mle", "gamma").mean("divergence")
    yield equals(divergence, 0, allowance=0.0001, margin=0.01, what="divergence")


@claims.control("Training loss is unbiased for a fitted rule.", figure="fig-co-optimism")
def no_optimism(results: Results) -> Iterator[Check]:
    cell = results.at(method="lda", problem="many_features", n=100)
    yield equals(optimism(cell), 0, margin=0.03, what="optimism")


@claims.control("With enough data, 1-NN reaches the Bayes loss.", figure="fig-co-neighbours")
def one_neighbour(results: Results) -> Iterator[Check]:
    yield reaches_bayes_loss(largest(results, "knn_1", "spherical"))


@claims.control("The bound for one rule holds for a whole class at once.", figure="fig-co-bound")
def no_union(results: Results) -> Iterator[Check]:
    cell = results.at(method="best_threshold", problem="many_features", n=400)
    yield above(cell.share_below(radius(400, union=False), "worst_gap"), 1 - ALPHA)


study = Study(
    name="consistency",
    aim="What does more data guarantee?",
    scenarios=grid(problem=list(LAWS), n=MLE_SIZES)
    + grid(problem=["spherical", "mixture"], n=SIZES)
    + grid(problem="many_features", n=BOUND_SIZES),
    validate=validate,
    draw=draw,
    methods={
        "mle": mle,
        "lda": scored(lda, coefficients=True),
        "fixed_rule": scored(partial(unfitted, 1, 0)),
        "constant": scored(partial(unfitted, 0, 1), coefficients=True),
        "best_threshold": best_threshold,
        **{name: partial(classify, name) for name in SCHEDULES},
    },
    skip=lambda problem, method: method not in METHODS_OF[problem],
    reps=200,
    truth=truth,
    theory=theory,
    reference="lda",
    claims=claims,
    exhibits={each.__name__: each for each in (limits, bounds, paths, curves, regions)},
)

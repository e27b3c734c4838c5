"""What theory says that the results will show, and controls that are known to be false."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from montestudy import Cell, Check, Claims, Estimate, Results, above, below, equals
from montestudy import slope as fitted_slope
from montestudy.catalog.consistency.levels import (
    ALPHA,
    BOUND_SIZES,
    LAWS,
    MLE_SIZES,
    NEIGHBOURS,
    PROBLEMS,
    SIZES,
)
from montestudy.catalog.consistency.methods import GROWING
from montestudy.catalog.consistency.neighbours import limiting_risk
from montestudy.catalog.consistency.theory import plateau, radius
from montestudy.models.risk.limits import limit

claims = Claims()


def optimism(cell: Cell) -> Estimate:
    return cell.mean("risk") - cell.mean("train_loss")


def along(results: Results, method: str, problem: str, sizes: list[int]) -> list[Cell]:
    return [results.at(method=method, problem=problem, n=n) for n in sizes]


def largest(results: Results, method: str, problem: str) -> Cell:
    sizes = MLE_SIZES if problem in LAWS else SIZES
    return results.at(method=method, problem=problem, n=sizes[-1])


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
    excess = cell.mean("excess_risk")
    yield equals(excess, 0, allowance=0.7 * stuck, margin=stuck, what="excess risk")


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

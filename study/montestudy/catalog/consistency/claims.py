"""What theory says that the results will show, and controls that are known to be false."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from montestudy import Cell, Check, Claims, Estimate, Results, above, below, equals, slope
from montestudy.catalog._common import NAMES
from montestudy.catalog.consistency.numerics import (
    ALPHA,
    BOUND_SIZES,
    LAWS,
    MLE_SIZES,
    NEIGHBOURS,
    PROBLEMS,
    SIZES,
    gap_bound,
    limiting_excess_risk,
)
from montestudy.models.risk import limiting_rule

claims = Claims()


def optimism(cell: Cell) -> Estimate:
    return cell.mean("risk") - cell.mean("train_loss")


def cells_by_size(results: Results, method: str, problem: str, sizes: list[int]) -> list[Cell]:
    return [results.at(method=method, problem=problem, n=n) for n in sizes]


def cell_at_largest_n(results: Results, method: str, problem: str) -> Cell:
    sizes = MLE_SIZES if problem in LAWS else SIZES
    return results.at(method=method, problem=problem, n=sizes[-1])


def describe(cell: Cell) -> str:
    problem = {"many_features": "20 features", "mixture": "the mixture"}
    where = problem.get(cell["problem"], "the spherical problem")
    return f"{NAMES[cell['method']]} on {where} at n = {cell['n']}"


def slope_is(errors: list[Estimate], quantity: str, expected: float, allowance: float = 0) -> Check:
    fitted = slope(np.log(MLE_SIZES).tolist(), [error.log() for error in errors])
    what = f"log-log slope of the {quantity}"
    return equals(fitted, expected, allowance=allowance, margin=0.15, what=what)


def error_falls(results: Results, problem: str, expected: float) -> Check:
    """Check the rate of the absolute error. Squared errors have too long a tail at small n."""
    theta, cells = LAWS[problem].closest, cells_by_size(results, "mle", problem, MLE_SIZES)
    errors = [cell.mean(lambda estimate: abs(estimate - theta)) for cell in cells]
    quantity = f"mean absolute error of the MLE, for {problem} data"
    return slope_is(errors, quantity, expected, allowance=0.015)  # the exact one is −0.506 at worst


@claims.add(
    "The error of the MLE of an exponential rate falls as 1/√n, with a right or a wrong model.",
    figure="fig-co-rate",
)
def root_n(results: Results) -> Iterator[Check]:
    for problem in LAWS:
        yield error_falls(results, problem, -0.5)


@claims.control("The error of the MLE falls as 1/n.", figure="fig-co-rate")
def one_over_n(results: Results) -> Iterator[Check]:
    yield error_falls(results, "exponential", -1)


@claims.add(
    "The same MLE converges almost surely: single paths settle and stay.", figure="fig-co-paths"
)
def paths_converge(results: Results) -> Iterator[Check]:
    for problem, law in LAWS.items():
        stays = cell_at_largest_n(results, "mle", problem).share_below(0.2 * law.closest, "drift")
        what = f"share of {problem} paths that stay within 20% of the limit from n = 1000 to 10000"
        yield equals(stays, 1, margin=0.05, what=what)
        for small, large in pairwise(cells_by_size(results, "mle", problem, MLE_SIZES[1:])):
            what = "a path's largest error, over that at a tenth of the size"
            yield below(large.mean("drift") / small.mean("drift"), 0.6, what=what)


@claims.add(
    "At a fixed θ, the average log-likelihood tends to its expectation.", figure="fig-co-likelihood"
)
def large_numbers(results: Results) -> Iterator[Check]:
    for problem in LAWS:
        bias = cell_at_largest_n(results, "mle", problem).measure("bias", "log_likelihood")
        what = f"mean distance from the expectation, for 10000 {problem} values"
        yield equals(bias, 0, margin=0.02, what=what)
        errors = [
            c.mse("log_likelihood") ** 0.5
            for c in cells_by_size(results, "mle", problem, MLE_SIZES)
        ]
        quantity = f"root mean squared error of the average log-likelihood, for {problem} data"
        yield slope_is(errors, quantity, -0.5)


def mle_tends_to(results: Results, theta: float, divergence: float) -> Iterator[Check]:
    cell, what = cell_at_largest_n(results, "mle", "gamma"), "for 10000 gamma values"
    simulated = cell.mean("divergence")
    yield equals(
        simulated, divergence, allowance=1e-4, margin=0.001, what=f"divergence of the fit {what}"
    )
    yield equals(cell.mean(), theta, allowance=1e-4, margin=0.005, what=f"mean MLE {what}")


@claims.add(
    "Under a wrong model, that MLE tends to the law with the least Kullback–Leibler divergence.",
    figure="fig-co-likelihood",
)
def closest_model(results: Results) -> Iterator[Check]:
    least = float(LAWS["gamma"].divergence(np.linspace(0.1, 2.5, 2401)).min())
    yield from mle_tends_to(results, LAWS["gamma"].closest, least)


@claims.control("The MLE finds the true law, whatever the model.", figure="fig-co-likelihood")
def finds_truth(results: Results) -> Iterator[Check]:
    yield from mle_tends_to(results, LAWS["gamma"].rate, 0)


def gap_is_zero(cell: Cell, margin: float = 0.03, allowance: float = 0) -> Check:
    what = f"risk less training loss of {describe(cell)}"
    return equals(optimism(cell), 0, allowance=allowance, margin=margin, what=what)


@claims.add("Training loss is unbiased for a rule that ignores the data.", figure="fig-co-optimism")
def unbiased(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="fixed_rule", problem="many_features"):
        yield gap_is_zero(cell, margin=0.3 / math.sqrt(cell["n"]))


@claims.add(
    "Training loss is optimistic for the rule that has the least training loss in a class.",
    figure="fig-co-optimism",
)
def optimistic(results: Results) -> Iterator[Check]:
    cells = cells_by_size(results, "best_threshold", "many_features", BOUND_SIZES)
    what = "risk less training loss of the best threshold, averaged over the four sizes"
    yield above(sum(map(optimism, cells), Estimate(0)) / len(cells), what=what)


@claims.control("Training loss is unbiased for LDA.", figure="fig-co-optimism")
def no_optimism(results: Results) -> Iterator[Check]:
    yield gap_is_zero(results.at(method="lda", problem="many_features", n=100))


@claims.observe(
    "LDA is more optimistic with 20 features and 200 cases than with 2 features and 125 cases.",
    figure="fig-co-optimism",
)
def more_to_fit(results: Results) -> Iterator[Check]:
    many = results.at(method="lda", problem="many_features", n=200)
    few = results.at(method="lda", problem="spherical", n=125)
    yield above(optimism(many) - optimism(few), what="optimism with 20 features, less that with 2")


def has_excess(cell: Cell, claimed: float, allowance: float, margin: float) -> Check:
    excess, what = cell.mean("excess_risk"), f"excess risk of {describe(cell)}"
    return equals(excess, claimed, allowance=allowance, margin=margin, what=what)


def centres_on_limit(cell: Cell) -> Iterator[Check]:
    rule = limiting_rule("lda", PROBLEMS[cell["problem"]])
    values = {
        "slope_1": rule.slope[0, 0],
        "slope_2": rule.slope[0, 1],
        "intercept": rule.intercept[0],
    }
    for name, value in values.items():
        what = f"mean {name.replace('_', ' on feature ')} of {describe(cell)}"
        yield equals(cell.mean(name), value, allowance=0.01, margin=0.1, what=what)


def settles(cell: Cell) -> Iterator[Check]:
    """LDA's coefficients centre on their limit, and their distance from it shrinks."""
    rule = limiting_rule("lda", PROBLEMS[cell["problem"]])

    def distance(intercept: np.ndarray, slope: np.ndarray) -> np.ndarray:
        return (intercept - rule.intercept) ** 2 + np.sum((slope - rule.slope) ** 2, axis=1)

    yield from centres_on_limit(cell)
    shrinks = (cell.mean(distance) / cell.but(n=SIZES[1]).mean(distance)) ** 0.5
    yield below(shrinks, 0.5, what=f"distance from the limit, over that at n = {SIZES[1]}")


@claims.add("With a right model, LDA is consistent in all three senses.", figure="tbl-co-meanings")
def all_three(results: Results) -> Iterator[Check]:
    cell = cell_at_largest_n(results, "lda", "spherical")
    yield has_excess(cell, 0, allowance=0.001, margin=0.005)
    yield gap_is_zero(cell, allowance=0.002)
    yield from settles(cell)


@claims.control("Thirty cases take LDA to all three limits.", figure="fig-co-meanings")
def too_soon(results: Results) -> Iterator[Check]:
    cell = results.at(method="lda", problem="spherical", n=SIZES[0])
    yield has_excess(cell, 0, allowance=0.001, margin=0.005)
    yield gap_is_zero(cell, allowance=0.002)
    yield from centres_on_limit(cell)


@claims.add(
    "On the mixture LDA's coefficients converge and its training loss meets its risk, but that "
    "stops above the Bayes loss.",
    figure="tbl-co-meanings",
)
def converges_wrongly(results: Results) -> Iterator[Check]:
    cell = cell_at_largest_n(results, "lda", "mixture")
    yield has_excess(cell, limiting_excess_risk("mixture", "lda"), allowance=0.03, margin=0.1)
    yield gap_is_zero(cell, allowance=0.01)
    yield from settles(cell)


@claims.control(
    "A rule whose training loss meets its risk nears the Bayes loss.", figure="tbl-co-meanings"
)
def small_gap_suffices(results: Results) -> Iterator[Check]:
    for method, problem in (("constant", "spherical"), ("lda", "mixture")):
        yield has_excess(cell_at_largest_n(results, method, problem), 0, allowance=0.03, margin=0.1)


def stops_at(results: Results, method: str, problem: str, claimed: float) -> Check:
    return has_excess(
        cell_at_largest_n(results, method, problem),
        claimed,
        0.002,
        limiting_excess_risk(problem, method),
    )


@claims.add(
    "With k fixed and classes that overlap, k-NN stops at a known limit above the Bayes loss.",
    figure="fig-co-neighbours",
)
def fixed_k(results: Results) -> Iterator[Check]:
    for problem, method in [*(("spherical", name) for name in NEIGHBOURS), ("mixture", "knn_1")]:
        yield stops_at(results, method, problem, limiting_excess_risk(problem, method))


@claims.control("With enough data, 1-NN reaches the Bayes loss.", figure="fig-co-neighbours")
def one_neighbour(results: Results) -> Iterator[Check]:
    yield stops_at(results, "knn_1", "spherical", 0)


def passes_fixed_k(cell: Cell, fixed: str, share: float) -> Check:
    """Allow a share of the excess risk at which a fixed k stops, and rule out all of it."""
    plateau = limiting_excess_risk(cell["problem"], fixed)
    return has_excess(cell, 0, allowance=share * plateau, margin=plateau)


@claims.add(
    "If k grows as √n, the risk of k-NN nears the Bayes loss and its training loss meets it.",
    figure="fig-co-neighbours",
)
def growing_k(results: Results) -> Iterator[Check]:
    cell = cell_at_largest_n(results, "knn", "spherical")
    yield passes_fixed_k(cell, "knn_15", 0.7)
    yield gap_is_zero(cell, allowance=0.01)


@claims.control(
    "With k fixed, k-NN nears the Bayes loss and its training loss meets its risk.",
    figure="fig-co-neighbours",
)
def fixed_k_will_do(results: Results) -> Iterator[Check]:
    yield passes_fixed_k(cell_at_largest_n(results, "knn_15", "spherical"), "knn_15", 0.7)
    yield gap_is_zero(cell_at_largest_n(results, "knn_1", "spherical"), allowance=0.01)


def keeps_falling(results: Results, method: str) -> Iterator[Check]:
    for large, small in pairwise(cells_by_size(results, method, "mixture", SIZES[::-1])):
        what = f"excess risk of {describe(large)}, over that at n = {small['n']}"
        yield below(large.mean("excess_risk") / small.mean("excess_risk"), 1, what=what)


def nears_bayes_loss(results: Results, method: str) -> Iterator[Check]:
    yield passes_fixed_k(cell_at_largest_n(results, method, "mixture"), "knn_3", 0.25)
    yield from keeps_falling(results, method)


@claims.add(
    "On the mixture, with the chapter's schedules, k-NN, Nadaraya–Watson and an SVM near the Bayes "
    "loss.",
    figure="fig-co-learners",
)
def flexible(results: Results) -> Iterator[Check]:
    for method in ("knn", "nadaraya_watson", "svm"):
        yield from nears_bayes_loss(results, method)


@claims.observe(
    "On the mixture up to n = 2000, a network with the chapter's schedule nears the Bayes loss.",
    figure="fig-co-learners",
)
def network(results: Results) -> Iterator[Check]:
    yield from nears_bayes_loss(results, "network")


@claims.control("On the mixture, 3-NN nears the Bayes loss too.", figure="fig-co-learners")
def three_neighbours(results: Results) -> Iterator[Check]:
    yield passes_fixed_k(cell_at_largest_n(results, "knn_3", "mixture"), "knn_3", 0.25)


@claims.observe(
    "On the mixture up to n = 2000, CART's excess risk keeps falling if its leaves grow, and a "
    "fully grown tree stays near 1-NN's limit.",
    figure="fig-co-learners",
)
def overgrown(results: Results) -> Iterator[Check]:
    yield from keeps_falling(results, "cart")
    cell, plateau = (
        cell_at_largest_n(results, "full_tree", "mixture"),
        limiting_excess_risk("mixture", "knn_1"),
    )
    yield above(cell.mean("excess_risk"), 0.8 * plateau, what=f"excess risk of {describe(cell)}")


@claims.observe(
    "At n = 2000, CART trails k-NN even where one cut gives the Bayes rule. Keeping the cases "
    "that vote apart from those that choose the cuts helps there, but not on the mixture.",
    figure="tbl-co-trees",
)
def chance_runs(results: Results) -> Iterator[Check]:
    cart = cell_at_largest_n(results, "cart", "spherical")
    for method, name in (("honest_tree", "the honest tree"), ("knn", "k-NN")):
        gap = cart.mean("excess_risk") - cart.but(method=method).mean("excess_risk")
        yield above(gap, what=f"risk of CART less that of {name}, on the spherical problem")
    honest = cell_at_largest_n(results, "honest_tree", "mixture")
    gap = honest.mean("excess_risk") - honest.but(method="cart").mean("excess_risk")
    yield above(gap, what="risk of the honest tree less that of CART, on the mixture")


def holds_for_all(cell: Cell, union: bool) -> Check:
    share = cell.share_below(gap_bound(cell["n"], union), "worst_gap")
    what = f"share of samples of {cell['n']} in which the bound holds for every threshold"
    return above(share, 1 - ALPHA, what=what)


@claims.add(
    "For independent cases and a finite class, Hoeffding's bound with a union holds at least as "
    "often as it promises.",
    figure="fig-co-bound",
)
def union_bound(results: Results) -> Iterator[Check]:
    for cell in reversed(results.cells(method="best_threshold", problem="many_features")):
        yield holds_for_all(cell, union=True)


@claims.add(
    "The rule with the least training loss comes within twice Hoeffding's bound of the best in its "
    "class, at least as often as that bound promises.",
    figure="fig-co-bound",
)
def near_best_in_class(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="best_threshold", problem="many_features"):
        # The class holds the Bayes rule, so the excess risk is the distance from its best rule.
        share = cell.share_below(2 * gap_bound(cell["n"]), "excess_risk")
        what = f"share of samples of {cell['n']} in which the best threshold comes that close"
        yield above(share, 1 - ALPHA, what=what)


@claims.control("The bound for one rule holds for a whole class at once.", figure="fig-co-bound")
def no_union(results: Results) -> Iterator[Check]:
    cell = results.at(method="best_threshold", problem="many_features", n=400)
    yield holds_for_all(cell, union=False)

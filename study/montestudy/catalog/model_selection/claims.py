"""What theory says that the results will show, and controls that are known to be false."""

from collections.abc import Iterator
from itertools import pairwise

from montestudy import Cell, Check, Claims, Estimate, Results, above, below, equals
from montestudy.catalog._common import NAMES
from montestudy.catalog.model_selection.numerics import (
    BINS,
    SIZES,
    TABLE_SIZES,
    TUNING_SIZES,
    cubic_approximation,
    steps_theory,
)

claims = Claims()

TABLE_NAMES = NAMES | {
    "logistic": "the maximum-margin rule",  # nearly every sample of these tables is separated
    "own_variances": "naive Bayes with each class's own variances",
    "pooled_variances": "naive Bayes with pooled variances",
}


def steps_cell(results: Results, bins: int, n: int = 100) -> Cell:
    return results.at(method="steps", experiment="flexibility", bins=bins, n=n)


def change(results: Results, outcome: str, start: int, end: int) -> tuple[Estimate, str]:
    name = outcome.replace("train_loss", "training loss")
    difference = steps_cell(results, end).mean(outcome) - steps_cell(results, start).mean(outcome)
    return difference, f"change in {name} from {start} steps to {end}, at n = 100"


@claims.add(
    "As steps are split the training loss falls, but at n = 100 eight steps have less risk than "
    "one or 64.",
    figure="fig-ms-flexibility",
)
def u_shape(results: Results) -> Iterator[Check]:
    for end in (64, 1):
        difference, what = change(results, "risk", 8, end)
        yield above(difference, what=what)
    for start, end in pairwise(BINS):
        difference, what = change(results, "train_loss", start, end)
        yield below(difference, what=what)


@claims.control("The fit with the least training loss predicts best.", figure="fig-ms-flexibility")
def trust_training(results: Results) -> Iterator[Check]:
    difference, what = change(results, "risk", 8, 64)
    yield below(difference, what=what)


@claims.add(
    "Beyond the risk of the best steps, estimating them costs what the binomial counts predict.",
    figure="fig-ms-parts",
)
def cost_of_estimating(results: Results) -> Iterator[Check]:
    for cell in sorted(results.cells(experiment="flexibility"), key=lambda cell: -cell["bins"]):
        expected = cell.theory("mean", "estimation")
        margin = expected * (0.5 if cell["bins"] < 8 else 0.2)  # few steps are few squares
        what = f"mean estimation error with {cell['bins']} steps at n = {cell['n']}"
        yield equals(cell.mean("estimation"), expected, margin=margin, what=what)


@claims.add(
    "On the wave, a cubic leads at small n, and a growing number of steps overtakes it.",
    figure="fig-ms-overtaking",
)
def overtaking(results: Results) -> Iterator[Check]:
    for n, check in ((SIZES[-1], above), (100, below)):
        cell = results.at(method="cubic", experiment="overtaking", n=n)
        gap = cell.mean("risk") - cell.but(method="growing_steps").mean("risk")
        yield check(gap, what=f"risk of the cubic, less that of the steps, at n = {n}")


def cubic_tends_to(results: Results, claimed: float) -> Check:
    """Its four coefficients cost about 4σ²/n."""
    cell, what = results.at(method="cubic", n=SIZES[-1]), f"excess risk at n = {SIZES[-1]}"
    return equals(cell.mean("excess_risk"), claimed, allowance=1.2e-4, margin=5e-4, what=what)


@claims.add("The cubic stops at the risk of the best cubic.", figure="fig-ms-overtaking")
def plateau(results: Results) -> Iterator[Check]:
    yield cubic_tends_to(results, cubic_approximation())


@claims.control("Enough data take the cubic to the Bayes loss.", figure="fig-ms-overtaking")
def no_plateau(results: Results) -> Iterator[Check]:
    yield cubic_tends_to(results, 0)


def least_squares_cell(results: Results) -> Cell:
    return results.at(method="least_squares", experiment="cross_validation", n=100)


def cv_estimates(cell: Cell, claimed: float) -> Check:
    margin = cell.theory("mean", "cv") - cell.theory("mean", "risk")
    what = "mean five-fold estimate, for least squares with 20 features at n = 100"
    return equals(cell.mean("cv"), claimed, margin=margin, what=what)


@claims.add(
    "For independent cases, cross-validation estimates the mean risk at the size of its training "
    "folds.",
    figure="tbl-ms-cv",
)
def what_cv_estimates(results: Results) -> Iterator[Check]:
    yield cv_estimates(
        least_squares_cell(results), least_squares_cell(results).theory("mean", "cv")
    )


@claims.control("Cross-validation is unbiased for the risk at the full size.", figure="tbl-ms-cv")
def unbiased_at_n(results: Results) -> Iterator[Check]:
    yield cv_estimates(
        least_squares_cell(results), least_squares_cell(results).theory("mean", "risk")
    )


@claims.observe(
    "For least squares with 20 features at n = 100, cross-validation says little about the rule in "
    "hand: its correlation with that rule's risk is below 0.25.",
    figure="fig-ms-cv",
)
def not_this_rule(results: Results) -> Iterator[Check]:
    cell = least_squares_cell(results)
    of_sum = cell.variance(lambda cv, risk: cv + risk)
    cv, risk = cell.variance("cv"), cell.variance("risk")
    correlation = (of_sum - cv - risk) / 2 / (cv * risk) ** 0.5
    yield below(correlation, 0.25, what="correlation of the estimate with the risk")


@claims.observe("There the usual 95% interval is too short.", figure="tbl-ms-cv")
def too_short(results: Results) -> Iterator[Check]:
    what = "share of intervals that hold the risk of the rule in hand"
    yield below(least_squares_cell(results).mean("covers"), 0.95, what=what)


def tuned_cell(results: Results, n: int) -> Cell:
    return results.at(method="tuned_steps", experiment="tuning", n=n)


@claims.add(
    "For each number of steps, the cross-validated loss averages the exact mean risk at the size "
    "of the training folds.",
    figure="fig-ms-tuning",
)
def cv_curve(results: Results) -> Iterator[Check]:
    cell = tuned_cell(results, 100)
    for place, bins in enumerate(BINS, 1):
        name, what = f"candidate_cv_{place}", f"mean five-fold loss of {bins} steps at n = 100"
        expected = cell.theory("mean", name)
        yield equals(cell.mean(name), expected, margin=0.08 * expected, what=what)


@claims.observe(
    "On the wave, from n = 30 to 1000, steps chosen by cross-validation have less than 1.5 times "
    "the excess risk of the best fixed choice, and less risk than the 64 that training loss picks.",
    figure="fig-ms-tuned",
)
def tuning_works(results: Results) -> Iterator[Check]:
    for n in TUNING_SIZES:
        cell = tuned_cell(results, n)
        best = min(steps_theory(bins, n)["excess_risk"] for bins in BINS)
        what = f"excess risk of the chosen steps over that of the best fixed choice, at n = {n}"
        yield below(cell.mean("excess_risk") / best, 1.5, what=what)
        gap = cell.mean(f"candidate_risk_{len(BINS)}") - cell.mean("risk")
        yield above(gap, what=f"risk of 64 steps, less that of the chosen steps, at n = {n}")


@claims.add(
    "The least of many cross-validated errors is optimistic for the rule that it picks.",
    figure="fig-ms-contest",
)
def winners_curse(results: Results) -> Iterator[Check]:
    cell = results.at(method="best_feature", n=50)
    what = "risk of the best of 50 features, less its cross-validated error"
    yield above(cell.mean("risk") - cell.mean("cv"), what=what)


@claims.add(
    "Nested cross-validation is unbiased for the whole procedure, at the size of its training "
    "folds.",
    figure="fig-ms-contest",
)
def nested(results: Results) -> Iterator[Check]:
    cell = results.at(method="best_feature", n=50)
    gap = cell.mean("nested_cv") - cell.but(n=40).mean("risk")
    yield equals(gap, 0, margin=0.05, what="nested estimate at n = 50, less the risk at n = 40")


def finds_a_half(results: Results, method: str) -> Check:
    what = "mean cross-validated error of 1-NN on the best 100 of 5000 noise features"
    return equals(results.at(method=method, n=50).mean("cv"), 0.5, margin=0.03, what=what)


@claims.add(
    "On pure noise, cross-validation finds an error of one half if each fold chooses its own "
    "features.",
    figure="fig-ms-screening",
)
def honest_screening(results: Results) -> Iterator[Check]:
    yield finds_a_half(results, "screen_in_folds")


@claims.control(
    "Features may as well be chosen before cross-validating.", figure="fig-ms-screening"
)
def screening_first(results: Results) -> Iterator[Check]:
    yield finds_a_half(results, "screen_first")


def beats(results: Results, method: str, other: str, table: str, n: int) -> Check:
    cell = results.at(method=method, experiment=table, n=n)
    gap = cell.but(method=other).mean("test_error") - cell.mean("test_error")
    where = f"{table.replace('_', ' ')} table at n = {n}"
    what = f"error of {TABLE_NAMES[other]}, less that of {TABLE_NAMES[method]}: {where}"
    return above(gap, what=what)


@claims.observe(
    "On both tables, naive Bayes with pooled variances beats the maximum-margin rule at n = 20, "
    "and loses to it at n = 200.",
    figure="fig-ms-tables",
)
def curves_cross(results: Results) -> Iterator[Check]:
    for table in ("breast_cancer", "digits"):
        yield beats(results, "pooled_variances", "logistic", table, 20)
        yield beats(results, "logistic", "pooled_variances", table, 200)


@claims.observe(
    "On both tables, logistic regression with the default penalty beats naive Bayes from "
    "n = 50 to 200, whether or not the variances are pooled.",
    figure="fig-ms-tables",
)
def penalty_leads(results: Results) -> Iterator[Check]:
    for table in ("breast_cancer", "digits"):
        for n in TABLE_SIZES[2:]:
            for form in ("pooled_variances", "own_variances"):
                yield beats(results, "penalised_logistic", form, table, n)


@claims.observe(
    "Variances near 0 are what spoil naive Bayes on the digits. At n = 200, adding 0.1 to every "
    "variance lowers its error by over 0.05 there, and by less than 0.005 on the tumours.",
    figure="tbl-ms-variances",
)
def tiny_variances(results: Results) -> Iterator[Check]:
    for table, check, bound in (("digits", above, 0.05), ("breast_cancer", below, 0.005)):
        cell = results.at(method="own_variances", experiment=table, n=200)
        gain = cell.mean("test_error") - cell.but(method="raised_variances").mean("test_error")
        yield check(gain, bound, what=f"fall in the error on the {table.replace('_', ' ')} table")

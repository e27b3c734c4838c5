"""The measures that every study gets. docs/measures.md defines them.

Each raises `Missing` for an outcome that lacks what it needs, and so has no row for it.
"""

from collections.abc import Callable, Mapping
from functools import partial, wraps

import numpy as np

from montereport.errors import Missing
from montereport.io.exclusions import DROPPED, FATE, KEPT, Read
from montereport.io.manifest import Manifest
from montereport.stats import formulas, hypothesis_tests, vectors
from montereport.stats.cells import Cell
from montereport.stats.columns import joined
from montereport.stats.dataset import Dataset, Measure, Theory, no_theory
from montereport.stats.estimates import Estimate

UNPAIRED = "the replicates are not matched, so this MCSE takes the methods to be independent"
BACKWARD = "some intervals run backwards, from swapped bounds or a negative standard error"
UNBOUNDED = "some intervals are unbounded, so there is no mean width"


def of_errors(measure: Callable[[Cell, str], Estimate]) -> Callable[[Cell, str], Estimate]:
    """Where each replicate has its own truth, the measure is that of the errors, against 0."""
    return wraps(measure)(lambda cell, outcome: measure(cell.centred(outcome), outcome))


def mean(cell: Cell, outcome: str) -> Estimate:
    return cell.mean(_number(cell, outcome))


def variance(cell: Cell, outcome: str) -> Estimate:
    if cell.structure(outcome).kind == "vector":
        return _of_vector(cell, outcome, "variance")
    return cell.variance(_number(cell, outcome))


def quantile(p: float, cell: Cell, outcome: str) -> Estimate:
    return cell.quantile(p, _number(cell, outcome))


def share(cell: Cell, outcome: str) -> Estimate:
    found = cell.structure(outcome)
    if found.kind != "category":
        example = f", such as '{found.parts[0]}'" if found.kind == "text" and found.parts else ""
        raise Missing(f"A share is of one category of a text outcome{example}, unlike '{outcome}'.")
    return cell.adjusted(formulas.share(cell.numbers(outcome)), outcome)


@of_errors
def bias(cell: Cell, outcome: str) -> Estimate:
    truth = cell.truth(outcome)
    return cell.mean(outcome) - truth


def relative_bias(cell: Cell, outcome: str) -> Estimate:
    if "truth" in (companions := cell.structure(outcome).companions):
        return bias(cell, outcome) / cell.mean(companions["truth"])
    return bias(cell, outcome) / (cell.truth(outcome) or np.nan)


@of_errors
def median_bias(cell: Cell, outcome: str) -> Estimate:
    truth = cell.truth(outcome)
    return cell.quantile(0.5, outcome) - truth


def squared_bias(cell: Cell, outcome: str) -> Estimate:
    return _of_vector(cell, outcome, "squared_bias")


@of_errors
def empirical_se(cell: Cell, outcome: str) -> Estimate:
    cell.truth(outcome)  # only an estimate of something has a standard error
    return formulas.square_root(cell.variance(outcome))


@of_errors
def mse(cell: Cell, outcome: str) -> Estimate:
    if cell.structure(outcome).kind == "vector":
        return _of_vector(cell, outcome, "mse")
    found = cell.mse(outcome)
    return formulas.amended(found, note=found.note or cell.variance(outcome).note)


def rmse(cell: Cell, outcome: str) -> Estimate:
    return formulas.square_root(cell.measure("mse", outcome))


@of_errors
def median_absolute_error(cell: Cell, outcome: str) -> Estimate:
    truth = cell.truth(outcome)
    return formulas.quantile(joined(lambda x: np.abs(x - truth), cell.numbers(outcome)), 0.5)


@of_errors
def relative_precision(cell: Cell, outcome: str) -> Estimate:
    cell.truth(outcome)
    reference = cell.but(method=cell.manifest.reference_method)
    outcome = cell.counterpart(outcome, reference)
    if reference.place == cell.place:
        return cell.mean(outcome) - cell.mean(outcome)  # exactly 0, if there are any values
    if not cell.manifest.is_paired:
        gain = 100 * (reference.variance(outcome) / cell.variance(outcome) - 1)
        return formulas.amended(gain, note=UNPAIRED)
    gain = formulas.relative_precision(cell.numbers(outcome), reference.numbers(outcome))
    return formulas.amended(gain, note=cell.variance(outcome).note)


def model_se(cell: Cell, outcome: str) -> Estimate:
    squares = joined(np.square, cell.companion(outcome, "se"))
    return formulas.square_root(cell.adjusted(formulas.mean_square(squares)))


@of_errors
def relative_se_error(cell: Cell, outcome: str) -> Estimate:
    error = formulas.relative_se_error(cell.numbers(outcome), cell.companion(outcome, "se"))
    return formulas.amended(error, note=cell.variance(outcome).note)


@of_errors
def coverage(cell: Cell, outcome: str) -> Estimate:
    return cell.adjusted(formulas.share(cell.covers(outcome, cell.truth(outcome))))


@of_errors
def bias_eliminated_coverage(cell: Cell, outcome: str) -> Estimate:
    cell.truth(outcome)
    return formulas.share(cell.covers(outcome, cell.mean(outcome).value))


def interval_width(cell: Cell, outcome: str) -> Estimate:
    widths = joined(lambda lower, upper: upper - lower, *cell.interval(outcome))
    unbounded, backward = np.sum([[np.isinf(x).sum(), (x < 0).sum()] for x in widths.chunks()], 0)
    if backward:
        return formulas.amended(formulas.mean(widths), note=BACKWARD)
    if unbounded:
        return formulas.statistic(
            np.inf, widths.count + int(unbounded), widths, np.nan, note=UNBOUNDED
        )
    return cell.adjusted(formulas.mean(widths))


def failure_rate(cell: Cell, outcome: str) -> Estimate:
    found = cell.structure(outcome)
    if found.accompanies or found.kind == "category":
        raise Missing(f"'{outcome}' has no failure rate of its own.")
    failed = joined(lambda x: 1.0 - np.isfinite(x), cell.present(outcome))
    if cell.view.data.fates:  # one that was replaced has failed, and one that was dropped has not
        fates = cell.view.column(cell.place, FATE)
        failed = joined(lambda x, fate: np.where(fate == KEPT, x, fate != DROPPED), failed, fates)
    return formulas.share(failed)


def share_best(cell: Cell, outcome: str) -> Estimate:
    found = cell.structure(outcome)
    if found.whole and {outcome, found.same_as}.isdisjoint(
        [cell.manifest.main[0], *cell.manifest.better]
    ):
        raise Missing(f"'{outcome}' is part of a whole. For that, use cell.share_best.")
    return cell.share_best(outcome)


def dataset(
    manifest: Manifest, read: Read, own: Mapping[str, Measure], theory: Theory = no_theory
) -> Dataset:
    """Replicates with our measures, and with the functions of the study's `own`."""
    return Dataset(manifest, read, for_run(manifest) | dict(own), theory)


def for_run(manifest: Manifest) -> dict[str, Measure]:
    """By name, in the order of the summary's rows."""
    level = manifest.level
    quantiles = {
        f"q{100 * p:g}": Measure(
            partial(quantile, p), label=f"{100 * p:g}% quantile", meaning="over replicates"
        )
        for p in sorted(manifest.quantiles)
    }
    table = [  # the function, its label, what is better, and its meaning
        (mean, "mean", None, "the average over replicates"),
        (variance, "variance", "lower", "the variance over replicates"),
        (share, "share", None, "the share of replicates that gave this text"),
        (bias, "bias", 0.0, "the mean minus the truth"),
        (relative_bias, "relative bias", 0.0, "the bias divided by the truth"),
        (median_bias, "median bias", 0.0, "the median minus the truth"),
        (squared_bias, "squared bias", "lower",
         "averaged over a vector, and corrected for simulation noise"),
        (empirical_se, "empirical SE", "lower", "the standard deviation over replicates"),
        (mse, "MSE", "lower", "the mean squared distance from the truth"),
        (rmse, "RMSE", "lower", "the square root of the MSE"),
        (median_absolute_error, "median absolute error", "lower",
         "the median distance from the truth"),
        (relative_precision, "relative precision (%)", "higher",
         "the gain in 1/variance over the reference"),
        (model_se, "model SE", None,
         "the root mean square of the standard errors that a method reports"),
        (relative_se_error, "error of the SE (%)", 0.0,
         "how far the model SE exceeds the empirical SE"),
        (coverage, "coverage", level, "the share of intervals that hold the truth"),
        (bias_eliminated_coverage, "bias-eliminated coverage", level,
         "the share of intervals that hold the mean estimate"),
        (interval_width, "interval width", "lower", "the mean distance between the bounds"),
        (share_best, "share best", "higher",
         "the share of replicates in which the method does best of all"),
        (failure_rate, "failure rate", "lower", "the share of replicates with no usable value"),
    ]  # fmt: skip
    found = {
        function.__name__: Measure(function, label=label, better=better, meaning=meaning)  # type: ignore[arg-type]
        for function, label, better, meaning in table
    }
    last = {name: found.pop(name) for name in ("share_best", "failure_rate")}
    first = {name: found[name] for name in ("mean", "variance")} | quantiles
    return first | found | hypothesis_tests.for_run(manifest) | last


def _number(cell: Cell, outcome: str) -> str:
    if cell.structure(outcome).kind == "category":
        raise Missing(f"'{outcome}' is a category of a text outcome. Its measure is 'share'.")
    return outcome


def _of_vector(cell: Cell, outcome: str, measure: str) -> Estimate:
    vector, cell = cell.structure(outcome), cell.centred()
    if vector.kind != "vector":
        raise Missing(f"The {measure} is a measure of a vector, unlike '{outcome}'.")
    truths = [cell.truths.get(name) for name in vector.parts]
    if measure != "variance" and None in truths:
        raise Missing(f"The run has no truth for all of '{outcome}' at {cell}.")
    elements = [cell.numbers(name) for name in vector.parts]
    parts = partial(vectors.decomposition, elements, None if None in truths else np.array(truths))
    return cell.once(("decomposition", outcome), parts)[measure]

"""The measures that every study gets. docs/measures.md defines them.

To add a measure, write a function of a cell and an outcome that returns an `Estimate`, and list it
in `for_run` and in present/meanings.py. It raises `Missing` for an outcome that lacks what it
needs, and the summary then has no such row. The measures of a test are in hypothesis_tests.py.
"""

from collections.abc import Callable, Mapping
from functools import partial, wraps

import numpy as np

from montereport.errors import Missing
from montereport.io.exclusions import CODE_COLUMN, DROPPED, KEPT, Read
from montereport.io.manifest import Better, Manifest
from montereport.stats import formulas, hypothesis_tests, ranks
from montereport.stats.cells import Cell
from montereport.stats.columns import joined, spreads
from montereport.stats.dataset import Dataset, Measure, Theory, no_theory
from montereport.stats.estimates import Estimate

# Notes for the summary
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
    structure = cell.structure(outcome)
    if structure.kind != "category":
        example = (
            f", such as '{structure.parts[0]}'"
            if structure.kind == "text" and structure.parts
            else ""
        )
        raise Missing(f"A share needs one category of a text outcome{example}, not '{outcome}'.")
    return cell.adjusted(formulas.share(cell.numbers(outcome)), outcome)


@of_errors
def bias(cell: Cell, outcome: str) -> Estimate:
    truth = cell.estimated_truth(outcome)
    return cell.mean(outcome) - truth


def relative_bias(cell: Cell, outcome: str) -> Estimate:
    if "truth" in (companions := cell.structure(outcome).companions):
        return bias(cell, outcome) / cell.mean(companions["truth"])
    truth = cell.estimated_truth(outcome)
    is_zero = hypothesis_tests.is_at(truth.value, 0, truth.mcse) if truth.terms else not truth.value
    return bias(cell, outcome) / (np.nan if is_zero else truth)


@of_errors
def median_bias(cell: Cell, outcome: str) -> Estimate:
    truth = cell.estimated_truth(outcome)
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
    error = cell.mse(outcome)
    return formulas.with_fields(error, note=error.note or cell.variance(outcome).note)


def rmse(cell: Cell, outcome: str) -> Estimate:
    return formulas.square_root(cell.measure("mse", outcome))


@of_errors
def median_absolute_error(cell: Cell, outcome: str) -> Estimate:
    def at(truth: float) -> Estimate:
        return formulas.quantile(joined(lambda x: np.abs(x - truth), cell.numbers(outcome)), 0.5)

    return cell.with_truth_error(at(cell.truth(outcome)), outcome, lambda t: at(t).value)


@of_errors
def relative_precision(cell: Cell, outcome: str) -> Estimate:
    cell.truth(outcome)  # raises Missing if there is none
    reference = cell.but(method=cell.manifest.reference_method)
    if reference.place == cell.place:
        return cell.mean(outcome) - cell.mean(outcome)  # exactly 0, if there are any values
    if not cell.manifest.is_paired:
        gain = 100 * (reference.variance(outcome) / cell.variance(outcome) - 1)
        return formulas.with_fields(gain, note=UNPAIRED)
    x, y = formulas.in_both(cell.numbers(outcome), reference.numbers(outcome))
    gain = formulas.relative_precision(
        cell.second_moment(outcome, x), reference.second_moment(outcome, y)
    )
    return formulas.with_fields(gain, note=cell.variance(outcome).note)


def better_of(
    outcome: str, measure: str, measures: Mapping[str, Measure], manifest: Manifest
) -> Better:
    """Which values are better: "lower", "higher", those near a number, or None if unknown.

    A mean, a share or a quantile takes the direction that the study declares for its outcome.
    """
    if measure in ("mean", "share", *(f"q{100 * p:g}" for p in manifest.quantiles)):
        is_risk = outcome in ("risk", "excess_risk")  # as `montestudy.models.scored` names them
        return manifest.better.get(outcome, "lower" if is_risk else None)
    return measures[measure].better


def reference_of(measure: str, manifest: Manifest) -> str | None:
    """The method that a measure is relative to, if any. Name it wherever the measure is shown."""
    return manifest.reference_method if measure == "relative_precision" else None


def model_se(cell: Cell, outcome: str) -> Estimate:
    return formulas.square_root(cell.adjusted(cell.mean_square(cell.companion(outcome, "se"))))


@of_errors
def relative_se_error(cell: Cell, outcome: str) -> Estimate:
    x, se = formulas.in_both(cell.numbers(outcome), cell.companion(outcome, "se"))
    error = formulas.relative_se_error(cell.second_moment(outcome, x), cell.mean_square(se))
    return formulas.with_fields(error, note=cell.variance(outcome).note)


@of_errors
def coverage(cell: Cell, outcome: str) -> Estimate:
    def at(truth: float) -> Estimate:
        return formulas.share(cell.covers(outcome, truth))

    covered = cell.adjusted(at(cell.truth(outcome)))
    return cell.with_truth_error(covered, outcome, lambda t: at(t).value)


@of_errors
def bias_eliminated_coverage(cell: Cell, outcome: str) -> Estimate:
    cell.truth(outcome)  # raises Missing if there is none
    return formulas.share(cell.covers(outcome, cell.mean(outcome).value))


def interval_width(cell: Cell, outcome: str) -> Estimate:
    widths = joined(lambda lower, upper: upper - lower, *cell.interval(outcome))
    with np.errstate(all="ignore"):
        (spread,) = spreads([widths])
    unbounded, backward = 0, spread.least < 0
    for chunk in widths.chunks() if spread.n < widths.length else ():
        unbounded, backward = unbounded + np.isinf(chunk).sum(), backward or bool(np.any(chunk < 0))
    if backward:
        return formulas.mean(widths, spread, note=BACKWARD)
    if unbounded:
        return formulas.statistic(np.inf, spread.n + int(unbounded), widths, np.nan, note=UNBOUNDED)
    return cell.adjusted(formulas.mean(widths, spread))


def failure_rate(cell: Cell, outcome: str) -> Estimate:
    structure = cell.structure(outcome)
    if structure.accompanies or structure.kind == "category":
        raise Missing(f"'{outcome}' has no failure rate of its own.")
    present = cell.presence(outcome)
    failed = joined(lambda x: 1.0 - np.isfinite(x), present)
    if not cell.view.data.exclusion_codes:
        return formulas.counted_share(failed, present.length - present.count, present.length)
    # An excluded or replaced replicate failed, and a dropped one did not.
    codes = cell.view.column(cell.place, CODE_COLUMN)
    return formulas.share(
        joined(lambda x, code: np.where(code == KEPT, x, code != DROPPED), failed, codes)
    )


def share_best(cell: Cell, outcome: str) -> Estimate:
    is_named = outcome == cell.manifest.main[0] or outcome in cell.manifest.better
    if cell.structure(outcome).whole and not is_named:
        raise Missing(f"'{outcome}' is part of a vector or a text. Use cell.share_best for it.")
    return cell.share_best(outcome)


def dataset(
    manifest: Manifest, read: Read, own: Mapping[str, Measure], theory: Theory = no_theory
) -> Dataset:
    """A run's replicates, with the built-in measures and the study's `own`."""
    return Dataset(manifest, read, for_run(manifest) | dict(own), theory)


def for_run(manifest: Manifest) -> dict[str, Measure]:
    """The built-in measures by name, in the order of the summary's rows."""

    def entry(
        function: Callable[[Cell, str], Estimate], label: str, better: Better
    ) -> dict[str, Measure]:
        return {function.__name__: Measure(function, label=label, better=better)}

    quantiles = {
        f"q{100 * p:g}": Measure(partial(quantile, p), label=f"{100 * p:g}% quantile")
        for p in sorted(manifest.quantiles)
    }
    return {
        **entry(mean, "mean", None),
        **entry(variance, "variance", "lower"),
        **quantiles,
        **entry(share, "share", None),
        **entry(bias, "bias", 0.0),
        **entry(relative_bias, "relative bias", 0.0),
        **entry(median_bias, "median bias", 0.0),
        **entry(squared_bias, "squared bias", "lower"),
        **entry(empirical_se, "empirical SE", "lower"),
        **entry(mse, "MSE", "lower"),
        **entry(rmse, "RMSE", "lower"),
        **entry(median_absolute_error, "median absolute error", "lower"),
        **entry(relative_precision, "relative precision (%)", "higher"),
        **entry(model_se, "model SE", None),
        **entry(relative_se_error, "error of the SE (%)", 0.0),
        **entry(coverage, "coverage", manifest.level),
        **entry(bias_eliminated_coverage, "bias-eliminated coverage", manifest.level),
        **entry(interval_width, "interval width", "lower"),
        **hypothesis_tests.for_run(manifest),
        **entry(ranks.rank_non_uniformity, "non-uniformity of ranks", 0.0),
        **entry(share_best, "share best", "higher"),
        **entry(failure_rate, "failure rate", "lower"),
    }


def _number(cell: Cell, outcome: str) -> str:
    """The outcome, unless it is a category, which has a share in place of a mean."""
    if cell.structure(outcome).kind == "category":
        raise Missing(f"'{outcome}' is a category of a text outcome. Its measure is 'share'.")
    return outcome


def _of_vector(cell: Cell, outcome: str, measure: str) -> Estimate:
    vector, cell = cell.structure(outcome), cell.centred()
    if vector.kind != "vector":
        raise Missing(f"The {measure} is a measure of a vector, and '{outcome}' is not one.")
    truths = [cell.truths.get(name) for name in vector.parts]
    if measure != "variance" and None in truths:
        raise Missing(f"The run has no truth for all of '{outcome}' at {cell}.")
    elements = [cell.numbers(name) for name in vector.parts]
    parts = partial(
        formulas.vector_decomposition, elements, None if None in truths else np.array(truths)
    )
    estimate = cell.cached(("decomposition", outcome), parts)[measure]
    for name in vector.parts if measure != "variance" else ():
        if (truth := cell.estimated_truth(name)).terms:
            square = partial(lambda mean, t: (mean - t) ** 2, cell.mean(name).value)
            estimate += formulas.error_from_truth(truth, square) / len(vector.parts)
    return estimate

"""The measures of a hypothesis test. docs/measures.md defines them."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from montereport.errors import Missing
from montereport.io.manifest import Manifest
from montereport.stats import formulas
from montereport.stats.cells import Cell
from montereport.stats.columns import Column, derive, joined, order_statistics
from montereport.stats.dataset import Measure
from montereport.stats.estimates import Estimate

GRID = 10_000  # the levels at which the law of the p-values is compared with the uniform

# Notes for the summary
IMPOSSIBLE = "some p-values lie outside 0 to 1, or are True and False"
TOO_FEW = "too few null replicates reject to say how uncertain the critical value is"


def for_run(manifest: Manifest) -> dict[str, Measure]:
    """The measures of a test at each of the run's levels, by name."""
    measures = {}
    for alpha in (None, *sorted(manifest.alpha)):
        suffix, at = ("", "") if alpha is None else (f"_{alpha:g}", f" at {alpha:g}")
        measures[f"power{suffix}"] = Measure(
            partial(power, alpha),
            label=f"power{at}",
            better="higher",
        )
        measures[f"type_i_error{suffix}"] = Measure(
            partial(type_i_error, alpha),
            label=f"type I error{at}",
            better=alpha or manifest.test_level,
        )
        measures[f"size_adjusted_power{suffix}"] = Measure(
            partial(size_adjusted_power, alpha or manifest.test_level),
            label=f"size-adjusted power{at}",
            better="higher",
        )
    measures["non_uniformity"] = Measure(
        non_uniformity,
        label="non-uniformity of null p-values",
        better=0.0,
    )
    return measures


def names(manifest: Manifest) -> dict[str, str]:
    """Each measure of power, with its name where the null hypothesis holds."""
    suffixes = ["", *(f"_{alpha:g}" for alpha in manifest.alpha)]
    return {f"power{suffix}": f"type_i_error{suffix}" for suffix in suffixes}


def name_at(cell: Cell, measure: str, outcome: str) -> str:
    """The name of a measure in this cell, where power may be the type I error."""
    under_null = names(cell.manifest).get(measure)
    return (
        under_null if under_null and null_holds(cell, _tested_outcome(cell, outcome)) else measure
    )


def rejection_rate(alpha: float | None, cell: Cell, outcome: str) -> Estimate:
    """The share of tests that reject, whether or not the null hypothesis holds.

    With no `alpha`, it is at the study's level, and an interval may stand in for a test.
    """
    outcome = _tested_outcome(cell, outcome)
    rate = cell.adjusted(formulas.share(cell.with_fallbacks(partial(_rejects, alpha, outcome))))
    if _has_impossible_p_values(cell, outcome):
        return formulas.with_fields(rate, note=IMPOSSIBLE)
    return rate


def power(alpha: float | None, cell: Cell, outcome: str) -> Estimate:
    outcome = _tested_outcome(cell, outcome)
    _rejects(alpha, outcome, cell)  # raises Missing if the outcome is not a test
    if null_holds(Cell(cell.view.original, cell.place), outcome):  # in all replicates
        suffix = "" if alpha is None else f"_{alpha:g}"
        raise Missing(
            f"The null hypothesis holds at {cell}, so the test has no power there. "
            f"Its rejection rate is the measure 'type_i_error{suffix}'."
        )
    return rejection_rate(alpha, cell, outcome)


def type_i_error(alpha: float | None, cell: Cell, outcome: str) -> Estimate:
    return rejection_rate(alpha, cell, _under_null(cell, outcome))


def size_adjusted_power(alpha: float, cell: Cell, outcome: str) -> Estimate:
    """The power at the critical value that gives the test the size `alpha` in its null scenario.

    That is a point of the ROC curve. The error of the critical value adds to the MCSE, through the
    slope of the curve.
    """
    outcome = _tested_outcome(cell, outcome)
    p = p_values(cell, outcome)
    null = p_values(null_scenario(cell, outcome), outcome)
    if not (null.count and p.count):
        return formulas.statistic(np.nan, 0, p, np.nan)
    spread = 2 * math.sqrt(alpha * (1 - alpha) / null.count)
    if not 0 < alpha - spread < alpha + spread < 1:
        value = formulas.mean(_rejections(p, null, alpha)).value
        return formulas.statistic(value, p.count, p, np.nan, note=TOO_FEW)
    low, adjusted, high = (
        formulas.mean(_rejections(p, null, size))
        for size in (alpha - spread, alpha, alpha + spread)
    )
    size = formulas.mean(_rejections(null, null, alpha))
    slope = (high.value - low.value) / (2 * spread)
    power = formulas.of_events(adjusted) - slope * (size - size.value)
    return replace(power, n=p.count, bounds=(0.0, 1.0))


def non_uniformity(cell: Cell, outcome: str) -> Estimate:
    outcome = _under_null(cell, outcome)
    cell.companion(outcome, "p_value")  # raises Missing unless the method gives its own p-values
    return distance_from_uniform(p_values(cell, outcome))


def distance_from_uniform(p: Column) -> Estimate:
    """Kolmogorov's distance. Its interval is that of Dvoretzky, Kiefer, Wolfowitz and Massart."""
    if not (n := p.count):
        return formulas.statistic(np.nan, 0, p, np.nan)
    levels, counts = np.arange(GRID + 1) / GRID, np.zeros(GRID + 2)
    for chunk in p.chunks():
        counts += np.bincount(
            np.searchsorted(levels, chunk[np.isfinite(chunk)]), minlength=GRID + 2
        )
    gaps = counts.cumsum()[:-1] / n - levels
    at = int(np.abs(gaps).argmax())
    below, distance = formulas.mean(derive(lambda p: p <= levels[at], p)), abs(gaps[at])
    influence = joined(lambda x: np.sign(gaps[at]) * x, below.terms[0][1].column)

    def exact(z: float) -> tuple[float, float]:
        margin = math.sqrt(-special.log_ndtr(-z) / (2 * n))
        return max(distance - margin, 0.0), min(distance + margin, 1.0)

    return formulas.statistic(distance, n, influence, below.mcse, step=1 / n, exact=exact)


def p_values(cell: Cell, outcome: str) -> Column:
    """The method's own p-values, or else those of the Wald test."""
    return cell.with_fallbacks(partial(_own_p_values, outcome))


def _own_p_values(outcome: str, cell: Cell) -> Column:
    roles = cell.structure(outcome).companions
    if "p_value" in roles or "se" not in roles or {"lower", "upper"} <= roles.keys():
        return cell.companion(outcome, "p_value")
    return cell.wald_p_values(outcome)


def _rejects(alpha: float | None, outcome: str, cell: Cell) -> Column:
    if alpha is None and "p_value" not in cell.structure(outcome).companions:
        return derive(np.logical_not, cell.covers(outcome, cell.manifest.null))
    level = alpha or cell.manifest.test_level
    return derive(lambda p: p <= level, _own_p_values(outcome, cell))


def _has_impossible_p_values(cell: Cell, outcome: str) -> bool:
    if (name := cell.structure(outcome).companions.get("p_value")) is None:
        return False
    beyond = (np.any(abs(p - 0.5) > 0.5 + 1e-9) for p in cell.numbers(name).chunks())
    return cell.structure(name).is_boolean or any(beyond)


def null_holds(cell: Cell, outcome: str) -> bool:
    """Whether the study says that the null holds, or else every truth is the null value."""
    structure = cell.structure(outcome)
    declared = cell.manifest.scenarios[cell.place[0]].null_holds.get(cell.place[1], {})
    if outcome in declared:
        return declared[outcome]
    if structure.accompanies:
        return null_holds(cell, structure.accompanies)
    if "truth" in structure.companions:
        truths = cell.companion(outcome, "truth")
        are_null = (np.isnan(x) | is_at(x, cell.manifest.null) for x in truths.chunks())
        return all(map(np.all, are_null)) and truths.count > 0
    names = structure.parts or [outcome]
    if not cell.truths.keys() >= set(names):
        return False
    return all(is_at(x.value, cell.manifest.null, x.mcse) for x in map(cell.estimated_truth, names))


def is_at(truth: float | np.ndarray, value: float, mcse: float = 0.0) -> np.ndarray:
    """Whether a truth cannot be told from a value, for rounding or for its Monte Carlo error."""
    return np.isclose(truth, value, rtol=1e-12, atol=1e-15 + 4 * mcse)


def _tested_outcome(cell: Cell, outcome: str) -> str:
    """The outcome to test. The default one stands for `p_value` if a method has no estimate."""
    is_lone = outcome == "estimate" and outcome not in cell.outcomes and "p_value" in cell.outcomes
    return "p_value" if is_lone else outcome


def _under_null(cell: Cell, outcome: str) -> str:
    outcome = _tested_outcome(cell, outcome)
    if not (cell.structure(outcome).companions and null_holds(cell, outcome)):
        raise Missing(f"'{outcome}' is not a test of a null hypothesis that holds at {cell}.")
    return outcome


def null_scenario(cell: Cell, outcome: str) -> Cell:
    """The cell in which the null hypothesis holds, among those that differ in a single factor."""
    if null_holds(cell, outcome):
        raise Missing(f"The null hypothesis holds at {cell}, so there is no power to adjust.")
    index, method = cell.place
    nearby = (Cell(cell.view, (k, method)) for k in cell.view.data.neighbours(index, method))
    nulls = [other for other in nearby if outcome in other.outcomes and null_holds(other, outcome)]
    factors = {name for other in nulls for name in cell.levels if other[name] != cell[name]}
    if len(factors) == 1 and not isinstance(cell[name := factors.pop()], str):
        nulls = [min(nulls, key=lambda other: abs(other[name] - cell[name]))]  # the null's edge
    if len(nulls) != 1:
        raise Missing(
            f"Size-adjusted power needs one scenario where the null hypothesis holds that differs "
            f"in one factor from {cell}, and there are {len(nulls)}."
        )
    return nulls[0]


def _rejections(p: Column, null: Column, size: float) -> Column:
    """The chance of rejecting, in a test of this size that is randomised at the critical value."""
    rank = math.ceil(round(size * null.count, 9)) - 1
    critical = order_statistics(null, [rank])[rank]
    below, tied = np.sum([[(x < critical).sum(), (x == critical).sum()] for x in null.chunks()], 0)
    chance = round((size * null.count - below) / tied, 9)
    return derive(lambda p: (p < critical) + chance * (p == critical), p)

"""The measures of a hypothesis test. docs/measures.md defines them."""

import math
from functools import partial

import numpy as np
from scipy import special

from montereport.errors import Missing, NoScenario
from montereport.io.manifest import Manifest
from montereport.stats import formulas
from montereport.stats.cells import Cell
from montereport.stats.columns import Column, derive, joined
from montereport.stats.dataset import Measure
from montereport.stats.estimates import Estimate
from montereport.stats.ranks import order_statistics

GRID = 10_000  # points at which the law of p-values is set against the uniform
IMPOSSIBLE = "some p-values lie outside 0 to 1, or are True and False"
TOO_FEW = "too few null replicates reject to say how uncertain the critical value is"


def for_run(manifest: Manifest) -> dict[str, Measure]:
    found = {}
    for alpha in (None, *sorted(manifest.alpha)):
        suffix, at = ("", "") if alpha is None else (f"_{alpha:g}", f" at {alpha:g}")
        found[f"power{suffix}"] = Measure(
            partial(power, alpha),
            label=f"power{at}",
            better="higher",
            meaning="the share of tests that reject where the null hypothesis is false",
        )
        found[f"type_i_error{suffix}"] = Measure(
            partial(type_i_error, alpha),
            label=f"type I error{at}",
            better=alpha or manifest.test_level,
            meaning="the share of tests that reject where the null hypothesis holds",
        )
        found[f"size_adjusted_power{suffix}"] = Measure(
            partial(size_adjusted_power, alpha or manifest.test_level),
            label=f"size-adjusted power{at}",
            better="higher",
            meaning="the power at the critical value that gives the test its nominal size",
        )
    found["non_uniformity"] = Measure(
        non_uniformity,
        label="non-uniformity of null p-values",
        better=0.0,
        meaning="the largest gap between the share of p-values up to any level, and that level",
    )
    return found


def names(manifest: Manifest) -> dict[str, str]:
    """Each measure of power, with its name where the null hypothesis holds."""
    suffixes = ["", *(f"_{alpha:g}" for alpha in manifest.alpha)]
    return {f"power{suffix}": f"type_i_error{suffix}" for suffix in suffixes}


def name_at(cell: Cell, measure: str, outcome: str) -> str:
    """The name of a measure in this cell, where power may be the type I error."""
    under_null = names(cell.manifest).get(measure)
    return under_null if under_null and null_holds(cell, _test(cell, outcome)) else measure


def rejection_rate(alpha: float | None, cell: Cell, outcome: str) -> Estimate:
    """The share of tests that reject, whether or not the null hypothesis holds.

    With no `alpha`, it is at the study's level, and an interval may stand in for a test.
    """
    outcome = _test(cell, outcome)
    found = cell.adjusted(formulas.share(cell.with_stand_ins(partial(_rejects, alpha, outcome))))
    return formulas.amended(found, note=IMPOSSIBLE) if _is_impossible(cell, outcome) else found


def power(alpha: float | None, cell: Cell, outcome: str) -> Estimate:
    outcome = _test(cell, outcome)
    _rejects(alpha, outcome, cell)  # raises Missing if the outcome is not a test
    if null_holds(cell, outcome):
        suffix = "" if alpha is None else f"_{alpha:g}"
        raise Missing(
            f"The null hypothesis holds at {cell}, so the test has no power there. "
            f"Its rejection rate is the measure 'type_i_error{suffix}'."
        )
    return rejection_rate(alpha, cell, outcome)


def type_i_error(alpha: float | None, cell: Cell, outcome: str) -> Estimate:
    return rejection_rate(alpha, cell, _under_null(cell, outcome))


def size_adjusted_power(alpha: float, cell: Cell, outcome: str) -> Estimate:
    """A point of the ROC curve. The critical value adds to its error, through the curve's slope."""
    outcome = _test(cell, outcome)
    ours = p_values(cell, outcome)
    null = p_values(null_scenario(cell, outcome), outcome)
    if not (null.count and ours.count):
        return formulas.statistic(np.nan, 0, ours, np.nan)
    spread = 2 * math.sqrt(alpha * (1 - alpha) / null.count)
    if not 0 < alpha - spread < alpha + spread < 1:
        value = formulas.mean(_rejections(ours, null, alpha)).value
        return formulas.statistic(value, ours.count, ours, np.nan, note=TOO_FEW)
    low, found, high = (
        formulas.mean(_rejections(ours, null, size))
        for size in (alpha - spread, alpha, alpha + spread)
    )
    size = formulas.mean(_rejections(null, null, alpha))
    slope = (high.value - low.value) / (2 * spread)
    return formulas.of_events(found) - slope * (size - size.value)


def non_uniformity(cell: Cell, outcome: str) -> Estimate:
    """Kolmogorov's distance. Its interval is that of Dvoretzky, Kiefer, Wolfowitz and Massart."""
    cell.companion(outcome := _under_null(cell, outcome), "p_value")  # it is no test without them
    p = p_values(cell, outcome)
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
    influence = joined(lambda each: np.sign(gaps[at]) * each, below.terms[0][1].column)

    def exact(z: float) -> tuple[float, float]:
        reach = math.sqrt(-special.log_ndtr(-z) / (2 * n))
        return max(distance - reach, 0.0), min(distance + reach, 1.0)

    return formulas.statistic(distance, n, influence, below.mcse, step=1 / n, exact=exact)


def p_values(cell: Cell, outcome: str) -> Column:
    """The method's own, or else those of the two-sided test that its standard error gives."""
    return cell.with_stand_ins(partial(_own_p_values, outcome))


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


def _is_impossible(cell: Cell, outcome: str) -> bool:
    if (name := cell.structure(outcome).companions.get("p_value")) is None:
        return False
    beyond = (np.any(abs(p - 0.5) > 0.5 + 1e-9) for p in cell.numbers(name).chunks())
    return cell.structure(name).is_boolean or any(beyond)


def null_holds(cell: Cell, outcome: str) -> bool:
    """As the study declares, or else if the truth is the null value in every replicate."""
    found = cell.structure(outcome)
    declared = cell.manifest.scenarios[cell.place[0]].null_holds.get(cell.place[1], {})
    if outcome in declared:
        return declared[outcome]
    if found.accompanies:
        return null_holds(cell, found.accompanies)
    if "truth" in found.companions:
        truths = cell.companion(outcome, "truth")
        are_null = (np.isnan(x) | _is_null(cell, x) for x in truths.chunks())
        return all(map(np.all, are_null)) and truths.count > 0
    names = found.parts or [outcome]
    return all(_is_null(cell, cell.truths.get(name, np.nan)) for name in names)


def _is_null(cell: Cell, truth: float | np.ndarray) -> np.ndarray:
    return np.isclose(truth, cell.manifest.null, rtol=1e-12, atol=1e-15)


def _test(cell: Cell, outcome: str) -> str:
    """A method that gives a p-value and no estimate answers to the default outcome too."""
    is_lone = outcome == "estimate" and outcome not in cell.outcomes and "p_value" in cell.outcomes
    return "p_value" if is_lone else outcome


def _under_null(cell: Cell, outcome: str) -> str:
    outcome = _test(cell, outcome)
    if not (cell.structure(outcome).companions and null_holds(cell, outcome)):
        raise Missing(f"'{outcome}' is no test of a null hypothesis that holds at {cell}.")
    return outcome


def null_scenario(cell: Cell, outcome: str) -> Cell:
    """The one in which the null hypothesis holds, of those that differ in a single factor."""
    if null_holds(cell, outcome):
        raise Missing(f"The null hypothesis holds at {cell}, so there is no power to adjust.")
    index, method = cell.place
    nearby = (Cell(cell.view, (k, method)) for k in cell.view.data.neighbours(index, method))
    found = [each for each in nearby if outcome in each.outcomes and null_holds(each, outcome)]
    factors = {name for each in found for name in cell.levels if each[name] != cell[name]}
    if len(factors) == 1 and not isinstance(cell[name := factors.pop()], str):
        found = [min(found, key=lambda each: abs(each[name] - cell[name]))]  # the edge of the null
    if len(found) != 1:
        raise NoScenario(
            f"Size-adjusted power needs one scenario where the null hypothesis holds that differs "
            f"in one factor from {cell}, and there are {len(found)}."
        )
    return found[0]


def _rejections(p: Column, null: Column, size: float) -> Column:
    """The chance of rejecting. P-values that tie with the critical one share what is left."""
    rank = math.ceil(round(size * null.count, 9)) - 1
    critical = order_statistics(null, [rank])[rank]
    below, tied = np.sum([[(x < critical).sum(), (x == critical).sum()] for x in null.chunks()], 0)
    chance = round((size * null.count - below) / tied, 9)
    return derive(lambda p: (p < critical) + chance * (p == critical), p)

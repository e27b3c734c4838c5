"""Run to a precision: decide from the replicates so far how many each scenario needs.

The decision reads only the first n replicates, whatever else is stored, so it is deterministic.
"""

import math
from contextlib import suppress
from numbers import Real

from montereport.errors import Missing
from montereport.io.manifest import Precision
from montereport.stats.cells import Cell
from montereport.stats.dataset import Dataset, View
from montereport.stats.estimates import Estimate
from montereport.stats.summary import measure_errors
from montestudy.declare.checks import whole
from montestudy.errors import InputError
from montestudy.runs import main_measure

FEWEST_REPS = 100  # an MCSE from fewer is too rough to stop on
MAX_REPS = 1_000_000


def goal(mcse: float | None, max_reps: int | None, reps: int) -> Precision | None:
    if mcse is None:
        if max_reps is not None:
            raise InputError("--max-reps is the cap for --mcse, which was not given.")
        return None
    if not (isinstance(mcse, Real) and 0 < mcse < math.inf):
        raise InputError(f"mcse must be a number above 0, not {mcse!r}.")
    cap = max(MAX_REPS, reps) if max_reps is None else whole("max_reps", max_reps, reps)
    return Precision(float(mcse), cap)


def next_reps(n: int, mcse: float, goal: Precision) -> int:
    """Aim 10% past the projected need, but at most quadruple, since a projection is noisy."""
    if mcse > goal.mcse:
        n = 100 * math.ceil(n * min(1.1 * (mcse / goal.mcse) ** 2, 4) / 100)
    return min(max(n, FEWEST_REPS), goal.max_reps)


def worst_mcses(data: Dataset) -> list[float]:
    """For each scenario, the largest MCSE of the main measure, or 0 if it has none."""
    manifest, by_scenario = data.manifest, []
    for index, scenario in enumerate(manifest.scenarios):
        cells = (Cell(View(data), (index, method)) for method in manifest.methods_in(scenario))
        by_scenario.append([_mcse(estimate) for cell in cells for estimate in _main(cell)])
    if not any(by_scenario):
        raise InputError(main_measure.absence(manifest, _measures_of(data, manifest.main[0])))
    return [max(filter(math.isfinite, mcses), default=0) for mcses in by_scenario]


def _main(cell: Cell) -> list[Estimate]:
    """The main measure of the main outcome or, if only its parts have it, of each of them."""
    outcome, measure = cell.manifest.main
    with measure_errors(measure, cell, {}):
        return [main_measure.of_cell(cell, measure, outcome)]
    of_parts = []
    for part in cell.outcomes[outcome].parts if outcome in cell.outcomes else ():
        with measure_errors(measure, cell, {}):
            of_parts.append(main_measure.of_cell(cell, measure, part))
    return of_parts


def _mcse(estimate: Estimate) -> float:
    """A share of 0 or 1 has an MCSE of 0, which must not end the run."""
    if not (estimate.is_exact and estimate.terms[0][1].share):
        return estimate.mcse
    n, (weight, own) = estimate.n, estimate.terms[0]
    share = (own.value * n + 2) / (n + 4)
    return max(estimate.mcse, abs(weight) * math.sqrt(share * (1 - share) / n))


def _measures_of(data: Dataset, outcome: str) -> list[str]:
    measures = []
    for place in data.find(data.manifest.scenarios[0].levels):
        cell = Cell(View(data), place)
        for measure in data.measures.keys() - data.manifest.measures.keys():
            with suppress(Missing):
                cell.measure(measure, outcome)
                measures.append(measure)
    return sorted({*measures, *data.manifest.measures})

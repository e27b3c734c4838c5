"""The value of a measure in one scenario that a search tries, with the fits that failed counted."""

import copy
import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from montereport.errors import Missing
from montereport.io.manifest import Better
from montereport.stats import formulas
from montereport.stats.cells import Cell
from montereport.stats.columns import joined
from montereport.stats.dataset import View
from montereport.stats.estimates import Estimate
from montereport.stats.measures import better_of
from montereport.stats.summary import measure_errors
from montestudy.errors import InputError
from montestudy.runs import main_measure

MOST_LEFT_OUT = 3  # so few replicates move a measure by much less than its MCSE


class Reading(NamedTuple):
    estimate: Estimate | None  # None if the level gives none that can be relied on
    failed: float  # the share of replicates that gave the measure no value
    cause: str = ""  # the first error, or why the measure has no value


def counts_failures(measure: str, own_measures: Collection[str]) -> bool:
    """Whether a failed fit has a right value: it has not rejected, and it has not covered."""
    names = ("power", "size_adjusted_power", "coverage", "bias_eliminated_coverage")
    return measure not in own_measures and measure.startswith(names)


def trial(cell: Cell) -> Reading:
    """A reading with no estimate, which has failed wholly if no fit works, and else not at all."""
    if any(cell.presence(x.name).count for x in cell.outcomes.values() if x.is_column):
        return Reading(None, 0.0)
    return Reading(None, 1.0, _first_error(cell))


def _first_error(cell: Cell) -> str:
    status, message = (cell.view.column(cell.place, name).whole for name in ("status", "message"))
    return next(iter(message[status == "error"]), "")


@dataclass
class Reader:
    """The fits that fail are seldom a fair sample, so a measure of the others alone is not used.

    It is if the reader `allows_failures`. The last two fields are known once a cell is read.
    """

    measure: str
    outcome: str | None
    allows_failures: bool = False
    better: Better = None
    own_measures: Collection[str] = ()

    def read(self, cell: Cell) -> Reading:
        if (tried := trial(cell)).failed:
            return tried
        measure, lacking = self.measure, dict[str, str]()
        with measure_errors(measure, cell, lacking):
            reading = _read(cell, measure, outcome := self._outcome(cell), self.allows_failures)
            self.better = better_of(outcome, measure, cell.view.data.measures, cell.manifest)
            self.own_measures = cell.manifest.measures
            return reading
        raise Missing(f"There is no {measure} to search for. {lacking[measure]}")

    def _outcome(self, cell: Cell) -> str:
        """The one that was named, or else the main one, or else the only one with the measure."""
        if self.outcome is not None:
            return self.outcome
        main, having = cell.manifest.main[0], []
        for name in dict.fromkeys([main, *cell.outcomes]):
            with suppress(Missing):
                main_measure.of_cell(cell, self.measure, name)
                having.append(name)
                if name == main:
                    return main
        if len(having) > 1:
            raise InputError(f"Say which outcome is meant, with outcome=: {', '.join(having)}.")
        return having[0] if having else main


def _read(cell: Cell, measure: str, outcome: str, allows_failures: bool) -> Reading:
    if measure in cell.manifest.measures:
        estimate, n_failed = _of_own_measure(cell, measure, outcome)
    else:
        estimate = main_measure.of_cell(cell, measure, outcome)
        n_failed = cell.reps - int(min(estimate.n, cell.reps))
    is_usable = math.isfinite(estimate.value + estimate.mcse)
    if not counts_failures(measure, cell.manifest.measures):
        is_usable &= allows_failures or n_failed <= MOST_LEFT_OUT
    elif is_usable and n_failed:
        contributions = estimate.terms[0][1].column  # of this cell's replicates
        n_failed = cell.reps - contributions.count
        estimate *= formulas.share(joined(lambda x: 1.0 * np.isfinite(x), contributions))
    cause = _first_error(cell) if n_failed else ""
    return Reading(estimate if is_usable else None, n_failed / cell.reps, cause)


def _of_own_measure(cell: Cell, measure: str, outcome: str) -> tuple[Estimate, int]:
    """The estimate, and the most replicates that are missing from any outcome that it reads.

    Its own count does not tell, since it may pick replicates on purpose, or be resampled.
    """
    data, columns = copy.copy(cell.view.data), set()

    def recording(index: int, method: str, name: str, start: int, stop: int) -> np.ndarray:
        columns.add(((index, method), name))
        return cell.view.data.read(index, method, name, start, stop)

    data.read = recording
    estimate = Cell(View(data), cell.place).measure(measure, outcome)
    used = [(Cell(cell.view, place), name) for place, name in columns]
    missing = [x.reps - x.presence(name).count for x, name in used if name in x.outcomes]
    return estimate, max(missing, default=0)

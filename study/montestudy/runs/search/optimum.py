"""Find the worst case of a measure, or the cheapest design that meets a target.

`surrogate` has the search that both use.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from montereport.io.manifest import Better
from montereport.io.ranges import Interval
from montereport.stats.estimates import Z
from montereport.stats.rounding import plain
from montestudy.declare import design
from montestudy.declare.checks import is_number, span, whole
from montestudy.declare.signatures import Function, adapt
from montestudy.declare.source import Source
from montestudy.declare.study import Study
from montestudy.engine.streams import Streams
from montestudy.errors import InputError, unknown
from montestudy.runs.fill import Options
from montestudy.runs.search import surrogate
from montestudy.runs.search.probes import FAILED, NoMeasure, Probe, Prober, is_whole, open_prober
from montestudy.runs.search.readings import Reader, counts_failures
from montestudy.runs.search.roots import FEW_LEVELS, FEWEST_REPS
from montestudy.runs.search.surrogate import Point, Search

REPS = 100_000  # for each row
DIRECTIONS = ("highest", "lowest", "farthest")


@dataclass
class Worst:
    """The goal of `worst`. Which way is worse may be known only once a cell has been read."""

    reader: Reader
    direction: str | None
    caution = 1.0

    def __post_init__(self) -> None:
        if self.direction not in (None, *DIRECTIONS):
            raise unknown("direction", self.direction, DIRECTIONS)

    def scores(self, points: Sequence[Point], values: np.ndarray) -> np.ndarray:
        better, measure = self.reader.better, self.reader.measure
        direction = self.direction or _worse(measure, better)
        if direction is None:
            raise InputError(
                f"The study does not say which {measure} is worse. Give the direction: highest, "
                "lowest, or farthest from 0."
            )
        if direction == "farthest":
            return np.abs(values - (0 if isinstance(better, str) else better or 0))
        return values if direction == "highest" else -values


def _worse(measure: str, better: Better) -> str | None:
    if better is None or isinstance(better, str):
        return {None: None, "lower": "highest", "higher": "lowest"}[better]
    if measure.startswith("type_i_error"):
        return "highest"
    return "lowest" if measure.endswith("coverage") else "farthest"


@dataclass
class Cheapest:
    """The goal of `solve` with a cost, for one row."""

    reader: Reader
    target: float
    cost: Callable[[Point], float]
    caution = 1.645

    def scores(self, points: Sequence[Point], values: np.ndarray) -> np.ndarray:
        """Any design that meets the target comes before all that do not."""
        costs, shortfall = np.array([*map(self.cost, points)])[:, None], self.shortfall(values)
        return np.where(shortfall > 0, -shortfall, costs.max() - costs)

    def shortfall(self, values: Any) -> Any:
        """It is 0 or less for a value that meets the target."""
        direction = _worse(self.reader.measure, self.reader.better)
        if direction is None:
            raise InputError(
                f"The study does not say whether the {self.reader.measure} should be above or "
                'below the target. Declare that with better={OUTCOME: "lower"} or "higher".'
            )
        if direction == "farthest":  # the target is then a bound on either side of the ideal
            ideal: Any = self.reader.better
            return np.abs(values - ideal) - abs(self.target - ideal)
        return values - self.target if direction == "highest" else self.target - values


def find_worst(
    source: Source, over: Any, reader: Reader, direction: str | None, reps: int, options: Options
) -> pd.DataFrame:
    over = design.ranges_of(source.study.scenarios) if over is None else over
    ranges, goal = _ranges(source.study, over, "over"), Worst(reader, direction)
    with open_prober(source, list(ranges), reader, options) as prober:
        searches = [_search(prober, row, ranges, goal, reps) for row in range(len(prober.rows))]
        rows = _run(prober, ranges, searches)
        for row, search in zip(rows, searches, strict=True):
            row["note"] += _on_failures(search, ranges, reader, row)
            row["note"] += _on_ends(ranges, row, "a worse case")
    return _table(prober, rows, dict.fromkeys(ranges, float))


def find_cheapest(
    source: Source,
    between: Any,
    cost: Function,
    reader: Reader,
    target: float,
    reps: int,
    options: Options,
) -> pd.DataFrame:
    ranges = _ranges(source.study, between, "between", are_sizes=True)
    if "cost" in source.study.names:
        raise InputError("The result has a column 'cost', so no factor may have that name.")
    with open_prober(source, list(ranges), reader, options) as prober:
        cost_of = adapt(cost, prober.study.names, "cost")

        def goal_of(row: int) -> Cheapest:
            @cache
            def priced(point: Point) -> float:
                levels = prober.declared_levels(row) | dict(zip(ranges, point, strict=True))
                if not is_number(price := cost_of(levels)):
                    raise InputError(f"cost must give a number, not {price!r:.60}.")
                return float(price)

            priced(tuple(interval.levels([0.5])[0] for interval in ranges.values()))
            return Cheapest(reader, target, priced)

        goals = [goal_of(row) for row in range(len(prober.rows))]
        searches = [_search(prober, row, ranges, goal, reps) for row, goal in enumerate(goals)]
        rows = _run(prober, ranges, searches)
    for row, search, goal in zip(rows, searches, goals, strict=True):
        if (estimate := search.fresh.estimate) is None:
            continue
        chosen = {name: row[name] for name in ranges}
        if goal.shortfall(np.clip(target, *estimate.interval(surrogate.DOUBT))) > 0:
            row["note"].append(
                f"No design was found that meets the target. At {design.label(chosen)}, which "
                f"seemed best, the {reader.measure} is {estimate}. Widen the ranges, or allow more "
                "replicates."
            )
            row |= dict.fromkeys([*ranges, "value", "mcse", *prober.request.bounds], math.nan)
            continue
        row["cost"] = goal.cost(tuple(chosen.values()))
        if goal.shortfall(np.clip(target, *estimate.interval(Z))) > 0:
            row["note"].append("The fresh replicates fall just short of the target.")
        row["note"] += _on_ends(ranges, row, "a cheaper design")
    return _table(prober, rows, dict.fromkeys([*ranges, "cost"], float))


def _ranges(
    study: Study, given: Any, argument: str, are_sizes: bool = False
) -> dict[str, Interval]:
    """A pair of numbers takes the scale that a space gave its factor, or else one that suits it."""
    if not (isinstance(given, Mapping) and 1 <= len(given) <= surrogate.MOST_FACTORS):
        raise InputError(
            f"{argument} takes a range for each of one to four factors, such as "
            f'{{"n": (10, 500)}}, not {given!r:.200}.'
        )
    declared, ranges = design.ranges_of(study.scenarios), {}
    for name, ends in given.items():
        low, high = (ends.low, ends.high) if isinstance(ends, Interval) else span(ends, argument)
        are_whole = is_whole(study, name, (low, high))
        is_log = declared[name].log if name in declared else are_whole or are_sizes
        usual = Interval(float(low), float(high), is_log and low > 0, are_whole)
        ranges[name] = ends if isinstance(ends, Interval) else usual
    return ranges


def _search(
    prober: Prober, row: int, ranges: Mapping[str, Interval], goal: surrogate.Goal, reps: int
) -> Search:
    def probe(point: Point) -> Probe:
        return prober.probe(row, dict(zip(ranges, point, strict=True)), 0)

    study = prober.study
    return Search(
        list(ranges.values()),
        goal,
        whole("reps", reps, FEWEST_REPS),
        Streams(int(study.seed), study.name, "search")(),
        block=lambda point: prober.block(probe(point).levels),
        allows=lambda point: prober.allows(probe(point)),
        is_shared=not set(study.shared).isdisjoint(ranges),
    )


def _run(
    prober: Prober, ranges: Mapping[str, Interval], searches: list[Search]
) -> list[dict[str, Any]]:
    """A row for each search, whose `note` is a list."""

    def probe(row: int, point: Point, reps: range) -> Probe:
        return prober.probe(row, dict(zip(ranges, point, strict=True)), reps.stop, reps.start)

    rows, ends = [], prober.run([search.steps() for search in searches], probe)
    for (scenario, method), search, end in zip(prober.rows, searches, ends, strict=True):
        row: dict[str, Any] = scenario | dict.fromkeys(ranges, math.nan)
        row |= {"method": method, "n_reps": search.reps.total(), "note": []}
        if isinstance(end, NoMeasure):
            row["note"].append(end.reason)
        elif end is None or (estimate := search.fresh.estimate) is None:
            causes = (x.cause for x in (search.fresh, *search.readings.values()) if x.cause)
            where = design.label(dict(zip(ranges, end, strict=True))) if end else "any scenario"
            row["note"].append(
                f"The {prober.reader.measure} has no value at {where}. {next(causes, '')}".strip()
            )
        else:
            failed = search.fresh.failed
            failed_mcse = math.sqrt(failed * (1 - failed) / search.n_fresh)
            row.update(zip(ranges, end, strict=True), value=estimate.value, mcse=estimate.mcse)
            row.update(zip(prober.request.bounds, estimate.interval(Z), strict=True))
            row.update(zip(FAILED, (failed, failed_mcse), strict=True))
        rows.append(row)
    return rows


def _on_failures(
    search: Search, ranges: Mapping[str, Interval], reader: Reader, row: Mapping[str, Any]
) -> list[str]:
    """Where fits fail, a method may be worse than any value shows."""
    notes, readings = [], search.readings
    if failed := row.get("share_failed"):
        effect = f"the {reader.measure} is that of the others"
        if counts_failures(reader.measure, reader.own_measures):
            effect = f"they count against the {reader.measure}"
        notes.append(f"Here {plain(100 * failed, 2)}% of the fits fail, and {effect}.")
    if "value" in row and (lacking := [x for x in readings if readings[x].estimate is None]):
        point = max(lacking, key=lambda x: readings[x].failed)
        where, cause = design.label(dict(zip(ranges, point, strict=True))), readings[point].cause
        notes.append(
            f"The {reader.measure} has no value at {len(lacking)} of the {len(readings)} scenarios "
            f"that were tried, such as {where}.{f' The cause: {cause}' if cause else ''}"
        )
    return notes


def _on_ends(ranges: Mapping[str, Interval], row: Mapping[str, Any], better: str) -> list[str]:
    notes = []
    if at_ends := [name for name, x in ranges.items() if _is_at_end(x, row[name])]:
        notes.append(
            f"It lies at an end of the range of {', '.join(at_ends)}, and {better} may lie beyond."
        )
    if short := [name for name, x in ranges.items() if x.whole and x.high - x.low < FEW_LEVELS]:
        notes.append(
            f"Only whole levels of {', '.join(short)} were tried. For others, write the range "
            "with decimals."
        )
    return notes


def _is_at_end(interval: Interval, level: float) -> bool:
    return (
        level in (interval.low, interval.high)
        or abs(float(interval.positions(level)) - 0.5) > 0.495
    )


def _table(prober: Prober, rows: list[dict[str, Any]], first: dict[str, type]) -> pd.DataFrame:
    columns = first | dict.fromkeys(["value", "mcse", *prober.request.bounds], float)
    rows = [row | {"note": " ".join(row["note"]) or None} for row in rows]
    table = prober.table(rows, columns)
    for name in (x for x in prober.factors if all(type(row[x]) is int for row in rows)):
        table[name] = table[name].astype(int)
    return table

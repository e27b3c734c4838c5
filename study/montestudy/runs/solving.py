"""Solve for the level of a factor at which a measure meets a target."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pandas as pd

from montereport.errors import Missing, ResultsError
from montereport.io.manifest import Manifest
from montereport.io.tables import labelled
from montereport.stats import measures
from montereport.stats.cells import Cell
from montereport.stats.estimates import Estimate
from montereport.stats.summary import blaming
from montestudy.declare.design import identity, label
from montestudy.declare.study import Study, whole
from montestudy.engine import plan as plans
from montestudy.engine.levels import names_of
from montestudy.engine.monitor import Monitor
from montestudy.engine.plan import Plan
from montestudy.engine.store import Store
from montestudy.engine.workers import Pool
from montestudy.errors import InputError, RunError, unknown
from montestudy.runs import describing, preparing, request, roots
from montestudy.runs.probing import Probe, Prober
from montestudy.runs.roots import Search, Solution
from montestudy.runs.source import Source

REPS = 20_000  # for each row


@dataclass(frozen=True)
class Question:
    factor: str
    between: Sequence[float]
    measure: str
    target: float
    outcome: str | None
    reps: int

    def check(self, study: Study) -> None:
        if self.factor in study.parameters:
            raise InputError(f"solve takes a factor, and '{self.factor}' is a parameter of vary.")
        if self.factor not in study.factors:
            raise unknown("factor", self.factor, study.factors)
        if type(study.scenarios[0][self.factor]) not in (int, float):
            raise InputError(f"The factor '{self.factor}' is not a number, so it has no solution.")
        ends = list(self.between) if isinstance(self.between, Sequence) else []
        if not (len(ends) == 2 and all(map(_is_number, ends)) and ends[0] < ends[1]):
            raise InputError(
                f"between takes a low and a high level, such as (10, 500), not {self.between!r}."
            )
        if not _is_number(self.target):
            raise InputError(f"target must be a number, not {self.target!r}.")
        whole("reps", self.reps, roots.FEWEST_REPS)

    def is_whole(self, study: Study) -> bool:
        levels = [study.scenarios[0][self.factor], *self.between]
        return all(isinstance(level, Integral) for level in levels)

    def read(self, cell: Cell) -> Estimate:
        measure, lacking = self.measure, dict[str, str]()
        with blaming(measure, cell, lacking):
            return cell.measure(measure, self._outcome(cell))
        raise Missing(f"There is no {measure} to solve for. {lacking[measure]}")

    def _outcome(self, cell: Cell) -> str:
        """The one that was named, or else the main one, or else the only one with the measure."""
        if self.outcome is not None:
            return self.outcome
        main, having = cell.manifest.main[0], []
        for name in dict.fromkeys([main, *cell.outcomes]):
            with suppress(Missing):
                cell.measure(self.measure, name)
                having.append(name)
                if name == main:
                    return main
        if len(having) > 1:
            raise InputError(f"Say which outcome is meant, with outcome=: {', '.join(having)}.")
        return having[0] if having else main


def solve(
    source: Source, study: Study, question: Question, out: Path, jobs: int | None, quiet: bool
) -> pd.DataFrame:
    question.check(study)
    began, threads = time.perf_counter(), preparing.count_jobs(jobs)
    declared = source.study  # a measure or a fallback may need what was not asked for
    methods, scenarios = (
        {**declared.methods, **study.methods},
        [*declared.scenarios, *study.scenarios],
    )
    plan = Plan(declared.replace(seed=study.seed, methods=methods, scenarios=scenarios))
    settings = describing.settings(plan.study, request.make(plan, source, None, out / study.name))
    if question.measure not in (known := [*measures.for_run(settings), *study.measures]):
        raise unknown("measure", question.measure, known)
    study.with_levels(**{question.factor: question.between})  # which validates them
    with ExitStack() as stack:
        store = stack.enter_context(Store(out / study.name).locked())
        monitor = stack.enter_context(closing(Monitor(study.name, quiet)))
        store.mark_format()

        @cache
        def connect() -> Pool:
            pool = preparing.connect(plan, store, monitor, threads, None, is_risky=False)
            return stack.enter_context(closing(pool))

        prober = Prober(plan, study, settings, store, monitor, connect, question.factor)
        try:
            rows = _search(study, question, prober, settings.bounds)
        except ResultsError as error:
            raise InputError(str(error)) from error
        except RunError as error:
            if type(study.scenarios[0][question.factor]) is int and not question.is_whole(study):
                raise RunError(
                    f"{error}\nTo try only whole levels, write `between` as integers."
                ) from None
            raise
        monitor.close()
        monitor.say(
            f"solved ({prober.computed:,} rows computed, {time.perf_counter() - began:.1f} s)"
        )
        for row in (row for row in rows if row["note"]):
            others = [name for name in ("method", *study.factors) if name != question.factor]
            monitor.warn(f"{label({name: row[name] for name in others})}: {row['note']}")
    return _table(rows, question.factor, settings)


def _rows(study: Study, factor: str) -> list[tuple[dict[str, Any], str]]:
    """Each method, in each combination of the other factors."""
    found = {
        (identity(scenario, without=[factor]), method): (names_of(scenario), method)
        for scenario, names in plans.cells(study)
        for method in study.methods
        if method in names
    }
    return list(found.values())


def _search(
    study: Study, question: Question, prober: Prober, bounds: tuple[str, str]
) -> list[dict[str, Any]]:
    """All searches take their steps together, so that the workers have enough to do."""
    cells, is_whole = _rows(study, question.factor), question.is_whole(study)

    def levels(row: int, level: float) -> dict[str, Any]:
        return cells[row][0] | {question.factor: int(level) if is_whole else float(level)}

    searches = [
        Search(
            *(question.between[0], question.between[1], is_whole, question.target, question.reps),
            *(question.factor, question.measure),
            block=lambda level, row=row: prober.block(levels(row, level)),  # type: ignore[misc]
        )
        for row in range(len(cells))
    ]
    steps = [search.steps() for search in searches]
    asked = {row: next(each) for row, each in enumerate(steps)}
    solutions: dict[int, Solution] = {}
    without: set[int] = set()  # the rows that lack the measure
    while asked:
        probes = [
            Probe(levels(row, level), cells[row][1], reps)
            for row, wanted in asked.items()
            for level, reps in wanted.items()
        ]
        answers = iter(prober.estimates(probes, question.read))
        for row, wanted in list(asked.items()):
            found: dict[float, Any] = {level: next(answers) for level in wanted}
            if lacking := [each for each in found.values() if isinstance(each, Missing)]:
                solutions[row] = Solution(math.nan, math.nan, math.nan, str(lacking[0]))
                without.add(row)
            else:
                try:
                    asked[row] = steps[row].send(found)
                except StopIteration as end:
                    solutions[row] = end.value
        asked = {row: wanted for row, wanted in asked.items() if row not in solutions}
    if len(without) == len(cells):
        raise InputError(solutions[0].note)
    return [
        scenario
        | {"method": method, question.factor: solutions[row].level}
        | dict(zip(bounds, (solutions[row].lower, solutions[row].upper), strict=True))
        | {"n_reps": sum(searches[row].reps.values()), "note": solutions[row].note}
        for row, (scenario, method) in enumerate(cells)
    ]


def _table(rows: list[dict[str, Any]], factor: str, settings: Manifest) -> pd.DataFrame:
    columns: dict[str, type] = dict.fromkeys([factor, *settings.bounds], float)
    columns |= {"n_reps": int, "note": str}
    table = labelled(rows, columns, settings).to_pandas()
    return table[[*table.columns.drop(list(columns)), *columns]]


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)

"""Estimate a measure at whatever levels a search asks for, through the store."""

import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from montereport.errors import Missing, ResultsError
from montereport.io.tables import with_factor_columns
from montereport.stats import exclusions, measures
from montereport.stats.cells import Cell
from montereport.stats.dataset import Dataset, View
from montestudy.declare import families
from montestudy.declare.design import identity, label, ranges_of, with_level
from montestudy.declare.levels import as_declared, in_tables
from montestudy.declare.source import Source
from montestudy.declare.study import Study
from montestudy.engine.replicate import TRIAL
from montestudy.errors import InputError, unknown
from montestudy.runs import protect
from montestudy.runs.describe import describe
from montestudy.runs.fill import Job, Options, fill, first, open_job
from montestudy.runs.request import make_request, scenarios_of
from montestudy.runs.scheduler import AlwaysFails
from montestudy.runs.search import readings
from montestudy.runs.search.readings import Reader, Reading
from montestudy.runs.setup import run_setup
from montestudy.store import keys
from montestudy.store.keys import Cells, Plan

FAILED = ("share_failed", "share_failed_mcse")  # columns of a result
METHODS, SCENARIOS = "methods", "scenarios"  # what a measure may need beside its own cell


class Probe(NamedTuple):
    levels: dict[str, Any]  # of all factors
    method: str
    reps: int
    start: int = 0  # the replicates before this one are left out


class NoMeasure(NamedTuple):
    """How a search ends if its method lacks the measure."""

    reason: str
    readings: dict[Any, Reading]


def is_whole(study: Study, name: str, ends: Iterable[Any]) -> bool:
    """Whether a factor or a parameter is searched in whole numbers. It must be a number."""
    if name in study.parameters:
        level = next((x for x in study.parameters[name].values() if x is not None), "")
    elif name in study.factors:
        level = study.scenarios[0][name]
    else:
        raise unknown("factor", name, [*study.factors, *study.parameters])
    if isinstance(level, bool | str):
        raise InputError(f"The factor '{name}' is not a number, so it has no range to search.")
    return all(isinstance(x, Integral) for x in (level, *ends))


@contextmanager
def open_prober(
    source: Source, factors: Sequence[str], reader: Reader, options: Options
) -> Iterator["Prober"]:
    """For a search over some factors, or parameters of `vary`."""
    began, study, declared = time.perf_counter(), source.study, source.declared
    if others := [name for name in ranges_of(study.scenarios) if name not in factors]:
        raise InputError(
            f"The scenarios fill a range of {others[0]}, and each level would need a search. "
            f"Search it too, or fix it, as with --set "
            f"{others[0]}={study.scenarios[0][others[0]]}."
        )
    everything = declared.replace(  # a measure or a fallback may need what was not asked for
        seed=study.seed,
        methods={**declared.methods, **study.methods},
        scenarios=[*declared.scenarios, *study.scenarios],
        reps=1,
    )
    for name in [name for name in factors if name in study.parameters]:
        study, everything = _with_factor(study, everything, name)
    source = replace(source, study=everything)
    run_setup(source, options, scenarios=study.scenarios[:1])  # which tells its keys
    plan, folder = Plan(source), options.out / study.name
    request = make_request(plan, folder)
    if reader.measure not in (known := [*measures.for_run(request), *study.measures]):
        raise unknown("measure", reader.measure, known)
    with open_job(plan, request, folder, options) as job:
        try:
            yield Prober(job, plan, study, factors, reader)
        except ResultsError as error:
            raise InputError(str(error)) from error
        job.stop_workers()
        seconds = time.perf_counter() - began
        job.progress.say(f"searched ({job.computed:,} rows computed, {seconds:.1f} s)")


def _with_factor(asked: Study, everything: Study, name: str) -> tuple[Study, Study]:
    """A parameter becomes a shared factor, so that any level gets the data that its family gets."""
    level = next(x for x in asked.parameters[name].values() if x is not None)
    freed = families.without(asked.methods, name)

    def changed(study: Study, methods: Mapping[str, Any]) -> Study:
        scenarios = with_level(study.scenarios, name, level)
        return study.with_parts(methods, scenarios=scenarios, shared=[*study.shared, name])

    others = families.fixed(everything.methods, name)
    return changed(asked, freed), changed(everything, others | freed)


class Prober:
    """Estimates a measure at any levels of the `factors`, from the store, and publishes nothing.

    A measure gets only its own cell, until it asks for another. The `plan` has all of the study's
    methods and levels, and `study` those that are asked for. Each of its methods, in each
    combination of the other factors, is one of the `rows`, and has a search of its own.
    """

    def __init__(self, job: Job, plan: Plan, study: Study, factors: Sequence[str], reader: Reader):
        self.study, self.factors, self.reader, self.request = study, factors, reader, job.request
        self._job, self._plan = job, plan
        self._may_need = [SCENARIOS] if reader.measure.startswith("size_adjusted") else [METHODS]
        if reader.measure in study.measures:  # it may ask for anything
            self._may_need = [METHODS, SCENARIOS]
        self._with_levels = [name for name in factors if name not in ranges_of(study.scenarios)]
        rows = {
            (identity(scenario, without=factors), method): (in_tables(scenario), method)
            for scenario, names in keys.cells(study)
            for method in study.methods
            if method in names
        }
        self.rows = list(rows.values())
        self._declared = protect.declared_plan(plan)
        self._rules = exclusions.as_rules(plan.study.exclude)
        self._scenarios: dict[str, tuple[dict[str, Any], list[str]] | None] = {}
        self._broken: dict[tuple[str, str | None], str] = {}  # why, by scenario and method
        always = {METHODS} if any(rule.fallback for rule in self._rules) else set()
        self._needs: dict[tuple[str, str], set[str]] = defaultdict(always.copy)

    def block(self, levels: dict[str, Any]) -> int:
        return keys.blocks(self._plan.study, [levels])[0]

    def probe(self, row: int, levels: Mapping[str, Any], reps: int, start: int = 0) -> Probe:
        return Probe(self.rows[row][0] | dict(levels), self.rows[row][1], reps, start)

    def declared_levels(self, row: int) -> dict[str, Any]:
        """What a function of the row's factors and method may ask for."""
        scenario, method = self.rows[row]
        return as_declared([scenario], self.study.scenarios)[0] | self.study.about(method)

    def allows(self, probe: Probe) -> bool:
        """False if the study's filter, `validate` or `skip` leaves it out."""
        try:
            return bool(self._own_scenario(probe))
        except InputError as error:
            if error.__cause__:  # one of those functions has a fault
                raise
            return False

    def run(
        self, searches: Sequence[Generator[Any, Any, Any]], probe: Callable[[int, Any, Any], Probe]
    ) -> list[Any]:
        """What each row's search returns, or else `NoMeasure`.

        A search yields the replicates that it wants at each of some places, which `probe` takes
        after the row, and is sent a reading for each place. All searches take their steps together,
        so that the workers have enough to do.
        """
        asked = {row: next(search) for row, search in enumerate(searches)}
        last = probe(0, *max(asked[0].items(), key=lambda item: item[0]))
        ends: dict[int, Any] = {}
        is_first, has_worked = True, False
        while asked:
            probes = [probe(row, *item) for row, wanted in asked.items() for item in wanted.items()]
            answers = iter(self._readings(probes, self.reader.read))
            for row, wanted in list(asked.items()):
                by_place = {place: next(answers) for place in wanted}
                lacking = [x for x in by_place.values() if isinstance(x, Missing)]
                read = {
                    place: Reading(None, 0.0, str(x)) if isinstance(x, Missing) else x
                    for place, x in by_place.items()
                }
                has_worked |= any(x.failed < 1 for x in read.values())
                has_measure = any(
                    isinstance(x, Reading) and x.failed < 1 for x in by_place.values()
                )
                if is_first and lacking and not has_measure:
                    ends[row] = NoMeasure(str(lacking[0]), read)
                    continue
                try:
                    asked[row] = searches[row].send(read)
                except StopIteration as end:
                    ends[row] = end.value
            asked, is_first = {row: x for row, x in asked.items() if row not in ends}, False
        if all(isinstance(end, NoMeasure) for end in ends.values()):
            raise InputError(ends[0].reason)
        if not has_worked:
            self._stop_if_broken(last._replace(reps=TRIAL))
        return [ends[row] for row in range(len(searches))]

    def table(self, rows: list[dict[str, Any]], own: dict[str, type]) -> pd.DataFrame:
        """The other factors and the method, then a search's `own` columns, then the usual ones."""
        columns = own | {"n_reps": int} | dict.fromkeys(FAILED, float) | {"note": str}
        table = with_factor_columns(rows, columns, self.request).to_pandas()
        return table[[*table.columns.drop(list(columns)), *columns]]

    def _readings(
        self, probes: Sequence[Probe], read: Callable[[Cell], Reading]
    ) -> list[Reading | Missing]:
        """Each rests on its own first replicates, whatever else is asked for or stored."""
        estimates: dict[int, Reading | Missing] = {}
        if self._plan.study.timeout and any(probe.reps > TRIAL for probe in probes):
            # Each call that times out is costly, so a level first has to work in a short trial.
            trials = self._readings(
                [probe._replace(reps=TRIAL, start=0) for probe in probes], readings.trial
            )
            estimates = {k: x for k, x in enumerate(trials) if isinstance(x, Reading) and x.failed}
        while True:
            for k, probe in enumerate(probes):
                if cause := self._why_broken(probe.levels, probe.method):
                    estimates[k] = Reading(None, 1.0, cause)
            waiting = {k: self._cells(x) for k, x in enumerate(probes) if k not in estimates}
            if not waiting:
                return [estimates[k] for k in range(len(probes))]
            if not self._fill((cells, probes[k].reps) for k, cells in waiting.items()):
                continue
            given = {k: set(self._needs[self._row(probes[k])]) for k in waiting}
            for k, cells in waiting.items():
                try:
                    estimates[k] = read(self._cell(probes[k], cells))
                except Missing as error:
                    if untried := [need for need in self._may_need if need not in given[k]]:
                        self._needs[self._row(probes[k])].add(untried[0])
                    else:
                        estimates[k] = error

    def _stop_if_broken(self, probe: Probe) -> None:
        """Raise the error that a run gives if `draw` or the method fails every time."""
        self._broken.clear()
        plan = self._plan_of(self._cells(probe))
        fill(self._job, plan, first(plan, [probe.reps] * len(plan.scenarios)))

    def _plan_of(self, cells: Cells) -> Plan:
        run_setup(self._plan.source, self._job.options, scenarios=[at for at, _ in cells])
        return self._plan.of_cells(cells)

    def _why_broken(self, levels: Mapping[str, Any], method: str) -> str | None:
        scenario = identity(levels)
        return self._broken.get((scenario, None)) or self._broken.get((scenario, method))

    def _row(self, probe: Probe) -> tuple[str, str]:
        return identity(probe.levels, without=self.factors), probe.method

    def _own_scenario(self, probe: Probe) -> list[dict[str, Any]]:
        """As the study would declare it, or nothing if the study leaves it out."""
        level, own = {name: probe.levels[name] for name in self.factors}, identity(probe.levels)
        if own not in self._scenarios:
            every = keys.cells(self.study.with_levels(**level))
            self._scenarios |= {own: None} | {identity(at): (at, names) for at, names in every}
        cell = self._scenarios[own]
        return [cell[0]] if cell and probe.method in cell[1] else []

    def _cells(self, probe: Probe) -> Cells:
        """Other scenarios are those that differ from its own in one factor."""
        study, needs = self._plan.study, self._needs[self._row(probe)]
        level = {name: probe.levels[name] for name in self.factors}
        if not (scenarios := self._own_scenario(probe)):
            raise InputError(
                f"The study leaves out {probe.method} at {label(probe.levels)}. Narrow the range."
            )
        if SCENARIOS in needs:
            others = (each | level for each in study.scenarios)
            scenarios += [at for at in others if sum(at[f] != scenarios[0][f] for f in at) == 1]
            scenarios += [
                scenarios[0] | {x: at[x]} for at in study.scenarios for x in self._with_levels
            ]
        cells = keys.cells(study.replace(scenarios=scenarios))
        if METHODS not in needs:
            cells = [(at, [probe.method]) for at, names in cells if probe.method in names]
        cells = [(at, [x for x in names if not self._why_broken(at, x)]) for at, names in cells]
        return [(at, names) for at, names in cells if names]

    def _fill(self, wanted: Iterable[tuple[Cells, int]]) -> bool:
        """False if it was cut short by a cell that cannot be computed, which is then left out."""
        most: dict[tuple[str, str], tuple[dict[str, Any], int]] = {}
        for cells, reps in wanted:
            for scenario, method in ((at, method) for at, names in cells for method in names):
                key = identity(scenario), method
                most[key] = scenario, max(reps, most.get(key, (scenario, 0))[1])
        together: dict[tuple[str, int], tuple[dict[str, Any], list[str]]] = {}
        for (name, method), (scenario, reps) in most.items():  # so that they share the draws
            together.setdefault((name, reps), (scenario, []))[1].append(method)
        plan = self._plan_of(list(together.values()))
        protect.remember(self._job.store, self._declared, plan)
        try:
            fill(self._job, plan, first(plan, [n for _, n in together]), stops_if_broken=False)
        except AlwaysFails as error:
            self._broken[identity(plan.scenarios[error.index]), error.method] = error.cause
            return False
        return True

    def _cell(self, probe: Probe, cells: Cells) -> Cell:
        plan = self._plan.of_cells(cells)
        scenarios = scenarios_of(plan, [probe.reps] * len(cells))
        factors = {
            f: list(dict.fromkeys(at[f] for at in plan.scenarios)) for f in plan.study.factors
        }
        start = msgspec.structs.replace(
            self._job.request, scenarios=scenarios, factors=factors, as_declared=False
        )
        reps = [probe.reps] * len(scenarios)
        described = describe(plan.source, self._job.store, start, reps)
        data = replace(described, code=described.code._replace(rules=())).dataset()
        data = _from_replicate(data, probe.start) if probe.start else data
        # A data set still counts for this method if only another one failed on it.
        data = exclusions.apply(data, self._rules, among=[probe.method])
        return self._or_fallback(
            Cell(View(data), data.one(probe.levels | {"method": probe.method}))
        )

    def _or_fallback(self, cell: Cell) -> Cell:
        """A method that never worked at this level has no outcomes, so its fallback stands in."""
        tried = set()
        while not cell.outcomes and cell["method"] not in tried:
            tried.add(method := cell["method"])
            family = cell.manifest.variant(method).family
            others = (rule.fallback_for(method, family) for rule in self._rules)
            present = cell.manifest.scenarios[cell.place[0]].keys
            if other := next((name for name in others if name in present), None):
                cell = Cell(cell.view, (cell.place[0], other))
        return cell


def _from_replicate(data: Dataset, first: int) -> Dataset:
    """As if the replicates before `first` had never been drawn."""

    def read(index: int, method: str, name: str, start: int, stop: int) -> np.ndarray:
        return data.read(index, method, name, first + start, first + stop)

    scenarios = [msgspec.structs.replace(x, reps=x.reps - first) for x in data.manifest.scenarios]
    manifest = msgspec.structs.replace(data.manifest, scenarios=scenarios)
    return Dataset(manifest, read, data.measures, data.theory)

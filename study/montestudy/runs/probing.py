"""Estimate a measure at any level of a factor, from the store, and publish nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec

from montereport.errors import Missing, NoScenario
from montereport.io.manifest import Manifest, Scenario
from montereport.stats.cells import Cell
from montereport.stats.dataset import View
from montereport.stats.estimates import Estimate
from montereport.stats.exclusions import as_rules
from montestudy.declare.design import identity, label
from montestudy.declare.study import Study
from montestudy.engine import plan as plans
from montestudy.engine.monitor import Monitor
from montestudy.engine.plan import Cells, Plan
from montestudy.engine.simulate import Simulation
from montestudy.engine.store import Store
from montestudy.engine.workers import Pool
from montestudy.errors import InputError
from montestudy.runs import describing, preparing, rechecks, request
from montestudy.runs.vouching import Vouchers

METHODS, SCENARIOS = "methods", "scenarios"  # what a measure may need beside its own cell


class Probe(NamedTuple):
    levels: dict[str, Any]  # of all factors
    method: str
    reps: int


class Prober:
    """A measure gets only its own cell, until it asks for another.

    The `plan` has all of the study's methods and levels, and `asked` those that are solved for.
    """

    def __init__(
        self,
        plan: Plan,
        asked: Study,
        settings: Manifest,
        store: Store,
        monitor: Monitor,
        connect: Callable[[], Pool],
        factor: str,
    ):
        self._plan, self._settings, self._store, self._monitor = plan, settings, store, monitor
        self._asked, self._connect, self._factor = asked, connect, factor
        rules = as_rules(plan.study.exclude)
        least = [METHODS] * any(rule.across_methods or rule.fallback for rule in rules)
        self._needs: dict[tuple[str, str], set[str]] = defaultdict(lambda: set(least))
        self.computed = 0

    def block(self, levels: dict[str, Any]) -> int:
        return plans.blocks(self._plan.study, [levels])[0]

    def estimates(
        self, probes: Sequence[Probe], read: Callable[[Cell], Estimate]
    ) -> list[Estimate | Missing]:
        """Each rests on its own first replicates, whatever else is asked for or stored."""
        found: dict[int, Estimate | Missing] = {}
        while waiting := {k: self._cells(x) for k, x in enumerate(probes) if k not in found}:
            self._fill((cells, probes[k].reps) for k, cells in waiting.items())
            given = {k: set(self._needs[self._row(probes[k])]) for k in waiting}
            for k, cells in waiting.items():
                try:
                    found[k] = read(self._cell(probes[k], cells))
                except Missing as error:
                    order = (
                        [SCENARIOS, METHODS]
                        if isinstance(error, NoScenario)
                        else [METHODS, SCENARIOS]
                    )
                    if untried := [need for need in order if need not in given[k]]:
                        self._needs[self._row(probes[k])].add(untried[0])
                    else:
                        found[k] = error
        return [found[k] for k in range(len(probes))]

    def _row(self, probe: Probe) -> tuple[str, str]:
        return identity(probe.levels, without=[self._factor]), probe.method

    def _cells(self, probe: Probe) -> Cells:
        """Other scenarios are those that differ from its own in one factor."""
        study, needs, own = self._plan.study, self._needs[self._row(probe)], identity(probe.levels)
        level = {self._factor: probe.levels[self._factor]}
        every = plans.cells(self._asked.with_levels(**level))
        found = [at for at, names in every if identity(at) == own and probe.method in names]
        if not found:
            raise InputError(
                f"The study leaves out {probe.method} at {label(probe.levels)}. Narrow the range."
            )
        if SCENARIOS in needs:
            others = (each | level for each in study.scenarios)
            found += [at for at in others if sum(at[f] != found[0][f] for f in at) == 1]
            found += [found[0] | {self._factor: each[self._factor]} for each in study.scenarios]
        cells = plans.cells(study.replace(scenarios=found))
        if METHODS in needs:
            return cells
        return [(at, [probe.method]) for at, names in cells if probe.method in names]

    def _fill(self, wanted: Iterable[tuple[Cells, int]]) -> None:
        most: dict[tuple[str, str], tuple[dict[str, Any], int]] = {}
        for cells, reps in wanted:
            for scenario, method in ((at, method) for at, names in cells for method in names):
                key = identity(scenario), method
                most[key] = scenario, max(reps, most.get(key, (scenario, 0))[1])
        together: dict[tuple[str, int], tuple[dict[str, Any], list[str]]] = {}
        for (name, method), (scenario, reps) in most.items():  # so that they share the draws
            together.setdefault((name, reps), (scenario, []))[1].append(method)
        plan, store = self._plan.of_cells(list(together.values())), self._store
        vouchers = Vouchers(plan, store, self._settings)
        replay = partial(request.replay_command, self._settings, store.folder.parent)
        simulation = Simulation(
            plan, store, self._monitor, self._connect, replay, vouchers.note_imports
        )
        preparing.clear(plan, store, vouchers, self._monitor, force=False)
        rechecks.recheck(simulation, vouchers)
        vouchers.vouch()
        simulation.extend([reps for _, reps in together])
        self.computed += simulation.computed

    def _cell(self, probe: Probe, cells: Cells) -> Cell:
        plan = self._plan.of_cells(cells)
        scenarios = [
            Scenario(levels=levels, reps=probe.reps, block=block, keys=keys)
            for levels, block, keys in zip(plan.scenarios, plan.blocks, plan.keys, strict=True)
        ]
        factors = {
            f: list(dict.fromkeys(at[f] for at in plan.scenarios)) for f in plan.study.factors
        }
        start = msgspec.structs.replace(
            self._settings, scenarios=scenarios, factors=factors, as_declared=False
        )
        reps = [probe.reps] * len(scenarios)
        data = describing.describe(plan.study, self._store, start, reps).dataset()
        return Cell(View(data), data.one(probe.levels | {"method": probe.method}))

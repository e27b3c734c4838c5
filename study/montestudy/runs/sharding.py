"""One job of an array. It computes its share of the replicates, in a store of its own."""

import itertools
import math
import time
from contextlib import closing
from pathlib import Path

from montestudy.declare.study import Study
from montestudy.engine.bytecode import digest
from montestudy.engine.execute import TRIAL
from montestudy.engine.monitor import Monitor
from montestudy.engine.plan import Plan
from montestudy.engine.simulate import Simulation
from montestudy.engine.store import SHARDS, Store
from montestudy.errors import RunError
from montestudy.runs import describing, preparing, rechecks, repeats, request
from montestudy.runs.source import Source
from montestudy.runs.vouching import Vouchers

STRIPES = 4  # of a scenario for each shard, so that the missing end of a run is shared out too

Ranges = list[tuple[int, int]]


class Share(Store):
    """A store that misses only the replicates that are its `duties`, by the key of each cell."""

    def __init__(self, folder: Path, duties: dict[str, Ranges]):
        super().__init__(folder)
        self._duties = duties

    def missing(self, key: str, stop: int) -> Ranges:
        return common(super().missing(key, stop), self._duties[key])


def stripes(plan: Plan, number: int, count: int) -> list[Ranges]:
    """For each scenario, the replicates of one shard.

    They are dealt like cards, from the design alone. So shards agree without meeting, whatever is
    stored, and each gets as much of a dear scenario as of a cheap one.
    """
    found, turns = [], itertools.cycle(range(1, count + 1))
    for block in plan.blocks:
        blocks = math.ceil(plan.study.reps / block)
        pieces = min(blocks, STRIPES * count)
        edges = (k * blocks // pieces * block for k in range(pieces + 1))
        found.append([stripe for stripe in itertools.pairwise(edges) if next(turns) == number])
    return found


def run(
    source: Source, study: Study, out: Path, number: int, count: int, jobs: int | None, quiet: bool
) -> None:
    began, plan, workers = time.perf_counter(), Plan(study), preparing.count_jobs(jobs)
    main = Store(out / study.name)
    main.check_format()
    folder = (
        main.folder / SHARDS / f"{digest(plan.all_keys(), int(study.reps))[:8]}-{number}-of-{count}"
    )
    settings = describing.settings(study, request.make(plan, source, None, folder))
    duties = _duties(plan, main, Vouchers(plan, main, settings), stripes(plan, number, count))
    with Share(folder, duties).locked() as store, closing(Monitor(study.name, quiet)) as monitor:
        is_risky = preparing.may_crash(plan, store, monitor, store.request())
        vouchers = Vouchers(plan, store, settings)
        preparing.clear(plan, store, vouchers, monitor, force=False)
        simulation = preparing.simulation(
            plan, store, monitor, settings, out, workers, is_risky=is_risky, vouchers=vouchers
        )
        store.begin(settings)  # which stays, to tell a merge how this work was made
        new = repeats.newcomers(plan, store) if number == 1 and not source.built_in else []
        with closing(simulation), closing(repeats.Witness(plan, new)) as witness:
            rechecks.recheck(simulation, vouchers)
            vouchers.vouch()
            simulation.extend([int(study.reps)] * len(plan.scenarios), has_trial=False)
            for doubt in vouchers.note_unsteady(new, witness.testify(simulation)):
                monitor.warn(doubt)
        _refuse_a_broken_method(simulation)
        monitor.close()
        done = f"{simulation.computed:,} rows computed, {time.perf_counter() - began:.1f} s"
        monitor.say(f"shard {number} of {count} is stored ({done}). `study merge` joins them.")


def _duties(plan: Plan, main: Store, vouchers: Vouchers, own: list[Ranges]) -> dict[str, Ranges]:
    """A shard's stripes, less what the study's own store has. The merge checks that work."""
    duties = {}
    for keys, ranges in zip(plan.keys, own, strict=True):
        for key in keys.values():
            lacking = main.missing(key, ranges[-1][1]) if ranges else []
            duties[key] = ranges if vouchers.is_stale(key) else common(lacking, ranges)
    return duties


def _refuse_a_broken_method(simulation: Simulation) -> None:
    """A whole run stops at such a method. The cause may lie in this node, so nothing is kept."""
    plan, store = simulation.plan, simulation.store
    for method in plan.methods:
        keys = plan.keys_of(method).values()
        parts = [part for key in keys for part in store.parts(key)]
        errors = sum(part.errors for part in parts)
        is_everywhere = all(map(store.parts, keys)) and errors >= TRIAL * len(keys)
        if is_everywhere and errors == sum(part.stop - part.start for part in parts):
            message = parts[0].read()["message"][0].as_py()
            for key in keys:
                store.discard(key)
            raise RunError(f"Method '{method}' fails every time in this shard: {message}")


def common(some: Ranges, others: Ranges) -> Ranges:
    pairs = ((max(a, c), min(b, d)) for a, b in some for c, d in others)
    return [(low, high) for low, high in pairs if low < high]

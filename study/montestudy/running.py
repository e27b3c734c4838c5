"""One run: fill the store, then publish the tables unless they are up to date."""

import json
import time
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

from montereport.analyse import analyse
from montereport.errors import ResultsError
from montereport.results import Results, load
from montereport.summary import Theory
from montestudy import manifest, precision
from montestudy.engine import tables
from montestudy.engine.calls import adapt, where
from montestudy.engine.design import identity, label
from montestudy.engine.monitor import Monitor
from montestudy.engine.plan import Plan
from montestudy.engine.simulate import Simulation
from montestudy.engine.store import Store
from montestudy.engine.study import Study
from montestudy.engine.workers import Cluster, Local
from montestudy.errors import InputError
from montestudy.sources import Source


def run(
    source: Source,
    study: Study,
    out: Path,
    *,
    goal: dict[str, float] | None,
    jobs: int | None,
    scheduler: str | None,
    force: bool,
    quiet: bool,
) -> Results:
    began, plan = time.perf_counter(), Plan(study)
    asked = manifest.request(plan, source, goal)
    replay = partial(manifest.replay_command, asked, out)
    local = Local(plan, jobs)
    with Store(out / study.name).locked() as store, closing(Monitor(study.name, quiet)) as monitor:
        _prepare(plan, store, monitor, force)
        connect = partial(Cluster, plan, scheduler, monitor.say) if scheduler else lambda: local
        unfinished = store.request()  # such a run may have replaced work that the tables show
        store.begin(asked)
        filled = False
        try:
            with closing(Simulation(plan, store, monitor, connect, replay)) as simulation:
                reps = [int(study.reps)] * len(plan.scenarios)
                while True:
                    simulation.extend(reps)
                    filled = True
                    described = manifest.describe(plan, store, asked, reps)
                    if not goal or (more := precision.next_reps(described, store)) == reps:
                        break
                    reps = more
            monitor.close()
            is_new = simulation.computed or unfinished or not _is_published(described, store)
            if is_new:
                _publish(plan, store, described, time.perf_counter() - began, local.count)
        except InputError:
            if not (force or filled):  # refused at the start, so nothing is left half done
                store.begin(unfinished) if unfinished else store.end()
            raise
        except KeyboardInterrupt:
            monitor.close()
            again = "the same command without --force" if force else "the same command"
            monitor.say(f"interrupted. Finished work is kept, and {again} goes on from there.")
            raise
        store.end()
        results = load(study.name, out)
        rows = sum(count * len(keys) for count, keys in zip(reps, plan.keys, strict=True))
        done = f"{min(simulation.computed, rows):,} computed" if is_new else "up to date"
        seconds = time.perf_counter() - began
        monitor.say(f"{rows:,} rows in {store.folder} ({done}, {seconds:.1f} s)")
        _tell_problems(results, monitor, replay)
    return results


def _prepare(plan: Plan, store: Store, monitor: Monitor, force: bool) -> None:
    """Clear what cannot be used, and say why anything that was done before is done again."""
    keys = [key for cell in plan.keys for key in cell.values()]
    for key in keys:
        store.discard(key) if force else store.parts(key)
    for path in store.damaged:
        monitor.say(f"the stored part {path.name} is damaged, and will be recomputed")
        path.unlink()
    reasons: dict[str, list[str]] = {}
    earlier = store.manifest().get("depends", {}) | store.request().get("depends", {})
    for method, names in plan.changes(earlier).items():
        if any(store.missing(key, plan.study.reps) for key in plan.keys_of(method).values()):
            reasons.setdefault(", ".join(names), []).append(method)
    for cause, methods in reasons.items():
        monitor.say(f"recomputing {', '.join(methods)}, because of a change to {cause}")
    blocks = {identity(s["levels"]): s["block"] for s in store.manifest().get("scenarios", ())}
    now = zip(map(identity, plan.scenarios), plan.blocks, strict=True)
    if not reasons and any(blocks.get(scenario, block) != block for scenario, block in now):
        monitor.say("other replicates are needed, because of a change to the block size")
    for fingerprint in plan.fingerprints.values():
        for kind in fingerprint.unreadable:
            monitor.warn(f"a {kind} cannot be checked for changes, so its results are never reused")
        if fingerprint.has_generator:
            monitor.warn(
                "the study holds a random generator of its own, whose numbers will depend on the "
                "workers. Take them from rng: a method gets one by naming it."
            )


def _is_published(described: dict[str, Any], store: Store) -> bool:
    stored = store.manifest()
    same = all(json.dumps(stored.get(k)) == json.dumps(value) for k, value in described.items())
    return same and not store.damaged_tables()


def _publish(
    plan: Plan, store: Store, described: dict[str, Any], seconds: float, threads: int
) -> None:
    parts = [part for cell in plan.keys for key in cell.values() for part in store.parts(key)]
    described["timing"] = {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "simulation_seconds": round(seconds, 3),
        "worker_seconds": round(sum(part.seconds for part in parts), 3),
    }
    reps = [scenario["reps"] for scenario in described["scenarios"]]
    with store.publishing(described) as folder:
        tables.write_replicates(folder / "replicates.parquet", plan, store, reps, threads)
        tables.write_exhibits(folder / "exhibits", plan)
        try:
            analyse(folder, described, _theory(plan.study), plan.study.claims, threads)
        except ResultsError as error:
            raise InputError(str(error)) from error


def _theory(study: Study) -> Theory | None:
    if (declared := study.theory) is None:
        return None
    function = adapt(declared, [*study.factors, "method", "outcome"], "theory")

    def theory(levels: Mapping[str, Any], method: str, outcome: str) -> Mapping[str, float | None]:
        known = function({**levels, "method": method, "outcome": outcome}) or {}
        if isinstance(known, Mapping) and all(isinstance(v, Real | None) for v in known.values()):
            return known
        raise InputError(f'{where(declared)}theory must return a dict such as {{"variance": 0.1}}.')

    return theory


def _tell_problems(results: Results, monitor: Monitor, replay: Any) -> None:
    def levels(row: Mapping[str, Any]) -> dict[str, Any]:
        return {name: row[name] for name in results.factors}

    for (method, status), cells in results.failures.groupby(["method", "status"]):
        first = cells.to_dict("records")[0]
        monitor.say(
            f"{method}: {cells.n_reps.sum():,} replicates with status {status}, in {len(cells)} of "
            f"{len(results.manifest['scenarios'])} scenarios. The first: {first['message']}\n"
            f"  To see it again: {replay(levels(first), first['rep'])}"
        )
    summary = results.summary
    main = summary[
        (summary.measure == "variance") & (summary.outcome == results.manifest["main"][0])
    ]
    if len(rough := main[main.note.notna()]):
        first = rough.to_dict("records")[0]
        monitor.say(
            f"in {len(rough)} of {len(main)} cells, such as {first['method']} at "
            f"{label(levels(first))}, {first['note']}. See the summary's note column."
        )
    if capped := precision.capped(results):
        cap = results.manifest["precision"]["max_reps"]
        listed = "".join(f"\n  {label(scenario)}" for scenario in capped)
        monitor.warn(
            f"these scenarios hit the cap of {cap:,} replicates short of the MCSE:{listed}"
        )

"""One run: fill the store, then publish the tables unless they are up to date."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from montereport.stats.results import Results, load
from montereport.tables.exceptions import ResultsError
from montereport.tables.manifest import FORMAT, Manifest, Precision
from montestudy.engine.design import identity, label
from montestudy.engine.monitor import Monitor
from montestudy.engine.plan import Plan
from montestudy.engine.simulate import Simulation
from montestudy.engine.store import Store
from montestudy.engine.study import Study
from montestudy.engine.workers import Cluster, Local
from montestudy.errors import InputError
from montestudy.runs import describing, mistakes, precision, publishing, rechecks, request
from montestudy.runs.describing import Description
from montestudy.runs.source import Source

Replay = Callable[[Mapping[str, Any], int], str]  # the command for a scenario and a replicate


def run(
    source: Source,
    study: Study,
    out: Path,
    *,
    goal: Precision | None,
    jobs: int | None,
    scheduler: str | None,
    force: bool,
    quiet: bool,
) -> Results:
    began, plan = time.perf_counter(), Plan(study)
    asked = request.make(plan, source, goal)
    settings = describing.settings(study, asked)
    replay = partial(request.replay_command, asked, out)
    local = Local(plan, jobs)
    with Store(out / study.name).locked() as store, closing(Monitor(study.name, quiet)) as monitor:
        for doubt in mistakes.replaced(source, asked, store.manifest(), store.folder):
            monitor.warn(doubt)
        for doubt in settings.warnings:
            monitor.warn(doubt)
        _prepare(plan, store, monitor, force)
        connect = partial(Cluster, plan, scheduler, monitor.say) if scheduler else lambda: local
        unfinished = store.request()  # such a run may have replaced work that the tables show
        store.begin(asked)
        is_touched = force
        try:
            with closing(Simulation(plan, store, monitor, connect, replay)) as simulation:
                is_touched |= _recheck(plan, store, simulation, monitor)
                simulation.extend([asked.reps] * len(plan.scenarios))
                is_touched = True
                described = _reach_precision(plan, store, simulation, settings)
            monitor.close()
            is_new = simulation.computed or unfinished
            if is_new := is_new or not publishing.is_published(described, store):
                seconds = time.perf_counter() - began
                publishing.publish(study, store, described, seconds, local.count)
        except ResultsError as error:
            raise InputError(str(error)) from error
        except InputError:
            if not is_touched:  # refused at the start, so nothing is left half done
                store.begin(unfinished) if unfinished else store.end()
            raise
        except KeyboardInterrupt:
            monitor.close()
            again = "the same command without --force" if force else "the same command"
            monitor.say(f"interrupted. Finished work is kept, and {again} goes on from there.")
            raise
        store.end()
        results = load(study.name, out)
        rows = sum(cell.reps for cell in described.cells.values())
        done = f"{min(simulation.computed, rows):,} computed" if is_new else "up to date"
        seconds = time.perf_counter() - began
        monitor.say(f"{rows:,} rows in {store.folder} ({done}, {seconds:.1f} s)")
        _tell_problems(results, monitor, replay)
    return results


def _prepare(plan: Plan, store: Store, monitor: Monitor, force: bool) -> None:
    """Clear what cannot be used, and say why anything that was done before is done again."""
    for key in plan.all_keys():
        store.discard(key) if force else store.parts(key)
    for path in store.damaged:
        monitor.say(f"the stored part {path.name} is damaged, and will be recomputed")
        path.unlink()
    reasons: dict[str, list[str]] = {}
    earlier = store.request() or store.manifest()
    for method, names in plan.changes(earlier).items() if earlier else ():
        if any(store.missing(key, plan.study.reps) for key in plan.keys_of(method).values()):
            reasons.setdefault(", ".join(names), []).append(method)
    for cause, methods in reasons.items():
        monitor.say(f"recomputing {', '.join(methods)}, because of a change to {cause}")
    blocks = {identity(each.levels): each.block for each in (earlier.scenarios if earlier else ())}
    now = zip(map(identity, plan.scenarios), plan.blocks, strict=True)
    if not reasons and any(blocks.get(scenario, block) != block for scenario, block in now):
        monitor.say("other replicates are needed, because of a change to the block size")
    for fingerprint in plan.reached:
        for kind in fingerprint.unreadable:
            monitor.warn(f"a {kind} cannot be checked for changes, so its results are never reused")
        if fingerprint.has_generator:
            monitor.warn(
                "the study holds a random generator of its own, whose numbers will depend on the "
                "workers. Take them from rng: a method gets one by naming it."
            )


def _recheck(plan: Plan, store: Store, simulation: Simulation, monitor: Monitor) -> bool:
    """Discard the stored work of each method that now gives other results. Says if any does."""
    circumstances = f"format {FORMAT}"
    findings = rechecks.recheck(plan, store, simulation, circumstances)
    for method, finding in findings.items():
        if finding.stale:
            monitor.say(
                f"recomputing {method}, because a sample of its stored results no longer comes "
                f"out the same ({', '.join(finding.stale[:5])})"
            )
            for key in plan.keys_of(method).values():
                store.discard(key)
        elif vectors := sorted({vector for vector, _ in finding.labels}):
            monitor.warn(
                f"An earlier version stored {method}'s '{vectors[0]}' by position, without its "
                "labels. They were the same in a sample, so that work is kept. To match every "
                "replicate by label, use --force."
            )
    store.vouch(plan.all_keys(), circumstances)
    return any(finding.stale for finding in findings.values())


def _reach_precision(
    plan: Plan, store: Store, simulation: Simulation, settings: Manifest
) -> Description:
    """Add replicates in rounds, if a precision was asked for, and describe what is then stored."""
    reps, goal = [settings.reps] * len(plan.scenarios), settings.precision
    while True:
        described = describing.describe(plan, store, settings, reps)
        if goal is None:
            return described
        mcses = precision.worst_mcses(described.dataset())
        more = [precision.next_reps(n, mcse, goal) for n, mcse in zip(reps, mcses, strict=True)]
        if more == reps:
            break
        simulation.extend(reps := more)
    if short := [at for at, mcse in zip(plan.scenarios, mcses, strict=True) if mcse > goal.mcse]:
        listed = "".join(f"\n  {label(scenario)}" for scenario in short)
        capped = f"these scenarios hit the cap of {goal.max_reps:,} replicates short of the MCSE"
        described.manifest.warnings.append(f"{capped}:{listed}")
    return described


def _tell_problems(results: Results, monitor: Monitor, replay: Replay) -> None:
    def levels(row: Mapping[Any, Any]) -> dict[str, Any]:
        return {name: row[name] for name in results.factors}

    for (method, status), cells in results.failures.groupby(["method", "status"]):
        first = cells.to_dict("records")[0]
        monitor.say(
            f"{method}: {cells.n_reps.sum():,} replicates with status {status}, in {len(cells)} of "
            f"{len(results.record.scenarios)} scenarios. The first: {first['message']}\n"
            f"  To see it again: {replay(levels(first), first['rep'])}"
        )
    summary = results.summary
    main = summary[(summary.measure == "variance") & (summary.outcome == results.record.main[0])]
    if len(rough := main[main.note.notna()]):
        first = rough.to_dict("records")[0]
        monitor.say(
            f"in {len(rough)} of {len(main)} cells, such as {first['method']} at "
            f"{label(levels(first))}, {first['note']}. See the summary's note column."
        )
    for doubt in results.record.warnings:
        monitor.warn(doubt)

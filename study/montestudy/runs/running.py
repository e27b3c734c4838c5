"""One run: fill the store, then publish the tables unless they are up to date."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from montereport.errors import ResultsError
from montereport.io.manifest import Manifest, Precision
from montereport.present import remarks
from montereport.results import Results, load
from montereport.stats.formulas import DOMINATED
from montestudy.declare.design import label
from montestudy.declare.study import Study
from montestudy.engine.monitor import Monitor
from montestudy.engine.plan import Plan
from montestudy.engine.simulate import Simulation
from montestudy.engine.store import Store
from montestudy.errors import InputError
from montestudy.runs import (
    describing,
    merging,
    mistakes,
    precision,
    preparing,
    publishing,
    rechecks,
    repeats,
    request,
)
from montestudy.runs.describing import Description
from montestudy.runs.source import Source
from montestudy.runs.vouching import Vouchers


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
    merged: Sequence[Path] | None = None,
) -> Results:
    """Given a list of folders to be `merged`, it computes nothing, and fails if work is missing."""
    began, plan, threads = time.perf_counter(), Plan(study), preparing.count_jobs(jobs)
    settings = describing.settings(study, request.make(plan, source, goal, out / study.name))
    others = [] if force else merging.stores_in(merged or (), Store(out / study.name))
    with Store(out / study.name).locked() as store, closing(Monitor(study.name, quiet)) as monitor:
        for doubt in mistakes.replaced(source, settings, store.manifest(), store.folder):
            monitor.warn(doubt)
        for doubt in settings.warnings:
            monitor.warn(doubt)
        unfinished = store.request()  # such a run may have replaced work that the tables show
        is_risky = preparing.may_crash(plan, store, monitor, unfinished)
        vouchers = Vouchers(plan, store, settings)
        stale = preparing.clear(plan, store, vouchers, monitor, force)
        preparing.tell_changes(plan, store, monitor, stale)
        simulation = preparing.simulation(
            plan, store, monitor, settings, out, threads, scheduler, is_risky, vouchers
        )
        store.begin(settings)
        is_touched = force
        try:
            with closing(simulation):
                is_touched |= rechecks.recheck(simulation, vouchers)
                vouchers.vouch()
                taken = merging.take(simulation, vouchers, settings, others)
                is_touched |= bool(taken)
                if merged is not None:
                    for difference in merging.differences(plan, others):
                        monitor.warn(difference)
                    merging.require_all(plan, store, others)
                settings.warnings += _fill(simulation, vouchers, is_ours=source.built_in)
                is_touched = True
                settings.sources = dict(vouchers.sources)
                described = _reach_precision(simulation, settings)
            monitor.close()
            is_new = simulation.computed or taken or unfinished
            if is_new := is_new or not publishing.is_published(described, store):
                publishing.publish(study, store, described, time.perf_counter() - began, threads)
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
            for sentence in simulation.stragglers.at_the_end():
                monitor.say(f"{sentence} --timeout SECONDS would make that an error.")
            raise
        store.end()
        merging.clear_away(plan, store)
        results = load(study.name, out)
        results.code = describing.code(study)
        rows = sum(cell.reps for cell in described.cells.values())
        done = f"{min(simulation.computed, rows):,} computed" if is_new else "up to date"
        done = f"{min(taken, rows):,} merged, {done}" if taken else done
        seconds = time.perf_counter() - began
        monitor.say(f"{rows:,} rows in {store.folder} ({done}, {seconds:.1f} s)")
        for problem in problems(results, out):
            monitor.say(problem)
        for doubt in results.record.warnings:
            monitor.warn(doubt)
    return results


def _fill(simulation: Simulation, vouchers: Vouchers, is_ours: bool) -> list[str]:
    """Compute what is missing, and see whether the user's new methods repeat. Gives warnings."""
    plan = simulation.plan
    new = [] if is_ours else repeats.newcomers(plan, simulation.store)
    with closing(repeats.Witness(plan, new)) as witness:
        simulation.extend([int(plan.study.reps)] * len(plan.scenarios))
        return vouchers.note_unsteady(new, witness.testify(simulation))


def _reach_precision(simulation: Simulation, settings: Manifest) -> Description:
    """Add replicates in rounds, if a precision was asked for, and describe what is then stored."""
    plan, store = simulation.plan, simulation.store
    reps, goal = [settings.reps] * len(plan.scenarios), settings.precision
    while True:
        described = describing.describe(plan.study, store, settings, reps)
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


def problems(results: Results, out: Path) -> Iterator[str]:
    """What a run ends by saying, before its warnings."""

    def levels(row: Mapping[Any, Any]) -> dict[str, Any]:
        return {name: row[name] for name in results.factors}

    failures = results.failures[results.failures.status.isin(["error", "warning"])]
    for (method, status), cells in failures.groupby(["method", "status"]):
        first = cells.to_dict("records")[0]
        replay = request.replay_command(results.record, out, levels(first), first["rep"])
        yield (
            f"{method}: {cells.n_reps.sum():,} replicates with status {status}, in {len(cells)} of "
            f"{len(results.record.scenarios)} scenarios. The first: {first['message']}\n"
            f"  To see it again: {replay}"
        )
    if "warning" in set(failures.status) and not results.record.exclusions:
        yield (
            "replicates with a warning are kept. `study summary --exclude warning` leaves them out."
        )
    for remark in (remarks.on_exclusions, remarks.on_wild_values, remarks.on_controls):
        yield from filter(None, [remark(results)])
    summary, (outcome, measure) = results.summary, results.record.main
    main = summary[(summary.outcome == outcome) & (summary.measure == measure)]
    if len(rough := main[main.note == DOMINATED]):
        first = rough.to_dict("records")[0]
        yield (
            f"for the {measure} of {outcome} in {len(rough)} of {len(main)} cells, such as "
            f"{first['method']} at {label(levels(first))}, {DOMINATED}. Go by its interval."
        )

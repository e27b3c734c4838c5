"""Before a run: clear what cannot be used, say why, and choose where the work is done."""

import math
import os
from functools import partial
from pathlib import Path

from montereport.io import system
from montereport.io.manifest import Manifest
from montestudy.declare.design import identity
from montestudy.declare.study import whole
from montestudy.engine import beacon, threads
from montestudy.engine.cluster import Cluster
from montestudy.engine.monitor import Monitor
from montestudy.engine.parts import Part
from montestudy.engine.plan import Plan
from montestudy.engine.simulate import Simulation
from montestudy.engine.store import Store
from montestudy.engine.stragglers import describe
from montestudy.engine.workers import InProcess, Local, Pool
from montestudy.errors import InputError
from montestudy.runs import request
from montestudy.runs.vouching import Vouchers


def count_jobs(jobs: int | None) -> int:
    return system.available_cores() if jobs in (None, -1) else whole("jobs", jobs, 1)


def simulation(
    plan: Plan,
    store: Store,
    monitor: Monitor,
    settings: Manifest,
    out: Path,
    jobs: int,
    scheduler: str | None = None,
    is_risky: bool = False,
    vouchers: Vouchers | None = None,
) -> Simulation:
    """Its workers start only when there is work for them."""
    pool = partial(connect, plan, store, monitor, jobs, scheduler, is_risky)
    replay = partial(request.replay_command, settings, out)
    note_imports = vouchers.note_imports if vouchers else lambda _: None
    return Simulation(plan, store, monitor, pool, replay, note_imports)


def connect(
    plan: Plan, store: Store, monitor: Monitor, jobs: int, scheduler: str | None, is_risky: bool
) -> Pool:
    """One job runs in this process, if there is no time limit and that is safe."""
    limit = plan.study.timeout
    if os.name != "posix":
        if jobs > 1 or limit or scheduler:
            monitor.warn("Workers and time limits need Linux or macOS, so this process does all.")
    elif scheduler:
        return Cluster(plan, scheduler, limit, monitor.say)
    elif jobs > 1 or limit:
        return Local(plan, jobs, limit)
    elif is_risky or not threads.can_limit():
        try:
            return Local(plan, 1, None)
        except InputError:
            monitor.say("The study cannot be sent to a worker, so it runs in this process.")
    return InProcess(plan, store.beacon)


def may_crash(plan: Plan, store: Store, monitor: Monitor, unfinished: Manifest | None) -> bool:
    """Whether a call has ended a process before. Names one that the last run ended in."""
    call = None
    if unfinished and store.beacon.exists():
        call = beacon.decode(store.beacon.read_bytes(), sorted(unfinished.methods))
    if unfinished and call and call.scenario < len(unfinished.scenarios):
        monitor.say(
            f"the last run ended in the middle of a call, of "
            f"{describe(call, unfinished.scenarios[call.scenario].levels)}. In case that crashed "
            "it, this run uses a worker process, in which a crash is one more error."
        )
    store.beacon.unlink(missing_ok=True)
    stored = (part for key in plan.all_keys() for part in store.parts(key))
    return call is not None or any(part.retry_above is not None for part in stored)


def clear(plan: Plan, store: Store, vouchers: Vouchers, monitor: Monitor, force: bool) -> int:
    """Remove what is stale, damaged or worth another try. Returns the number of stale cells."""
    limit = plan.study.timeout or math.inf

    def is_worth_retrying(part: Part) -> bool:
        return part.retry_above is not None and part.retry_above < limit

    stale = [key for key in plan.all_keys() if vouchers.is_stale(key) and store.parts(key)]
    for key in plan.all_keys() if force else stale:
        store.discard(key)
    retried = [p for key in plan.all_keys() for p in store.parts(key) if is_worth_retrying(p)]
    if retried:
        monitor.say(
            f"trying {sum(p.stop - p.start for p in retried):,} rows again that were cut short"
        )
        for key in plan.all_keys():
            store.discard(key, is_worth_retrying)
    while store.damaged:
        path = store.damaged.pop()
        monitor.say(f"the stored part {path.name} is damaged, and will be recomputed")
        path.unlink()
    return len(stale)


def tell_changes(plan: Plan, store: Store, monitor: Monitor, stale: int) -> None:
    """Say why work is computed again, given the number of cells that were cleared as `stale`."""
    earlier = store.request() or store.manifest()
    if earlier:
        _tell_reasons(plan, store, monitor, earlier)
    if stale and not (earlier and plan.changes(earlier)):
        monitor.say(f"recomputing {stale:,} cells, because of a change to code that they name")
    for fingerprint in plan.reached:
        for kind in fingerprint.unreadable:
            monitor.warn(f"a {kind} cannot be checked for changes, so its results are never reused")
        if fingerprint.has_generator:
            monitor.warn(
                "the study holds a random generator of its own, whose numbers will depend on the "
                "workers. Take them from rng: a method gets one by naming it."
            )


def _tell_reasons(plan: Plan, store: Store, monitor: Monitor, earlier: Manifest) -> None:
    reasons: dict[str, list[str]] = {}
    for method, names in plan.changes(earlier).items():
        if any(store.missing(key, plan.study.reps) for key in plan.keys_of(method).values()):
            reasons.setdefault(", ".join(names), []).append(method)
    for cause, methods in reasons.items():
        monitor.say(f"recomputing {', '.join(methods)}, because of a change to {cause}")
    blocks = {identity(each.levels): each.block for each in earlier.scenarios}
    now = zip(map(identity, plan.scenarios), plan.blocks, strict=True)
    if not reasons and any(blocks.get(scenario, block) != block for scenario, block in now):
        monitor.say("other replicates are needed, because of a change to the block size")

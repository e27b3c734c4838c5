"""Take the work of shards, and of other results folders, into a study's store."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from montereport.io.manifest import Request
from montestudy.declare.design import label
from montestudy.engine.parts import Part
from montestudy.engine.plan import Plan
from montestudy.engine.simulate import Simulation
from montestudy.engine.store import SHARDS, Store, shards_in
from montestudy.errors import InputError, RunError
from montestudy.runs import rechecks, sharding
from montestudy.runs.source import near
from montestudy.runs.vouching import Vouchers

LISTED = 5  # cells, of those that lack replicates


def stores_in(folders: Sequence[Path], main: Store) -> list[Store]:
    """The study's own shards, and all its work in some results folders."""
    found = shards_in(main.folder)
    for folder in folders:
        name = main.folder.name
        home = folder / name if (folder / name).is_dir() or folder.name != name else folder
        own = shards_in(home) + ([home] if (home / "store").is_dir() else [])
        if not own:
            raise InputError(f"{folder} holds no stored work of '{name}'.")
        found += own
    places = dict.fromkeys(path.resolve() for path in found)
    return [Store(path) for path in places if path != main.folder.resolve()]


def take(simulation: Simulation, vouchers: Vouchers, asked: Request, others: list[Store]) -> int:
    """Copy the parts that the store lacks, and that today's code would give. Counts their rows.

    A key holds the code, the seed and the versions, so other work is not even found. Where the
    user's files have changed in some other way, a sample decides, as it does for the store's own.
    """
    plan, store, taken = simulation.plan, simulation.store, 0
    for other in others:
        other.check_format()
        theirs = Vouchers(plan, other, asked)
        wanted: dict[str, dict[int, list[Part]]] = defaultdict(dict)
        doubtful: dict[str, dict[int, list[Part]]] = defaultdict(dict)
        for index, keys in enumerate(plan.keys):
            for method, key in keys.items():
                if other.has_files(key) and not theirs.is_stale(key):
                    if parts := [part for part in other.parts(key) if _is_new(part, key, store)]:
                        wanted[method][index] = parts
                    if parts and theirs.is_doubtful(key):
                        doubtful[method][index] = parts
        for method, cause in rechecks.causes(simulation, doubtful).items():
            simulation.monitor.warn(f"{method} in {near(other.folder)} is left out: {cause}")
            del wanted[method]
        for method, cells in wanted.items():
            for index, parts in cells.items():
                for part in parts:
                    assert isinstance(part.source, Path)
                    store.add(plan.keys[index][method], part.source.read_bytes())
                    taken += part.stop - part.start
        for path in other.damaged:
            simulation.monitor.warn(f"{near(path)} is damaged, and was left out")
        if wanted:
            vouchers.adopt(theirs)
    return taken


def differences(plan: Plan, others: list[Store]) -> list[str]:
    """How the runs that made the other stores differ from this one."""
    folders = defaultdict(list)
    for other in others:
        if difference := _difference(plan, other):
            folders[difference].append(near(other.folder))
    return [
        f"the work in {first}{f' and {len(rest)} more' * bool(rest)} {difference}"
        for difference, (first, *rest) in folders.items()
    ]


def require_all(plan: Plan, store: Store, others: list[Store]) -> None:
    """Name what is missing, and the shards that would supply it."""
    reps, lacking = int(plan.study.reps), {}
    for index, keys in enumerate(plan.keys):
        for method, key in keys.items():
            if gaps := store.missing(key, reps):
                lacking[index, method] = gaps
    if not lacking:
        return
    rows = sum(stop - start for gaps in lacking.values() for start, stop in gaps)
    lines = [
        f"{rows:,} of {reps * len(plan.all_keys()):,} rows are missing, so nothing is published."
    ]
    for (index, method), gaps in list(lacking.items())[:LISTED]:
        listed = ", ".join(f"{start} to {stop - 1}" for start, stop in gaps[:4])
        lines.append(
            f"  {method} at {label(plan.scenarios[index])}: {listed}{', …' * (len(gaps) > 4)}"
        )
    if len(lacking) > LISTED:
        lines.append(f"  and {len(lacking) - LISTED:,} more cells")
    names = (other.folder.name for other in others if other.folder.parent.name == SHARDS)
    for count, _ in Counter(int(name.rpartition("-")[2]) for name in names).most_common(1):
        due = []
        for number in range(1, count + 1):
            own = sharding.stripes(plan, number, count)
            if any(sharding.common(own[index], gaps) for (index, _), gaps in lacking.items()):
                due.append(str(number))
        lines.append(f"Of {count} shards, run these again: {','.join(due)}.")
    lines.append("What was merged is kept, and `study run` would compute the rest here.")
    raise InputError("\n".join(lines))


def clear_away(plan: Plan, main: Store) -> None:
    """Delete the study's own shards of this very run, whose tables are now published."""
    for shard in map(Store, shards_in(main.folder)):
        if shard.request() and not _difference(plan, shard):
            with suppress(RunError), shard.locked():  # one that is still running is left alone
                shutil.rmtree(shard.folder, ignore_errors=True)


def _is_new(part: Part, key: str, store: Store) -> bool:
    return any(stop > part.start for _, stop in store.missing(key, part.stop))


def _difference(plan: Plan, other: Store) -> str:
    if not (record := other.request() or other.manifest()):
        return ""
    keys = {key for scenario in record.scenarios for key in scenario.keys.values()}
    names = dict.fromkeys(name for names in plan.changes(record).values() for name in names)
    if keys != set(plan.all_keys()):
        cause = ", ".join(names) or "the scenarios or methods"
    elif record.reps != plan.study.reps:
        cause = "the number of replicates"
    else:
        return ""
    return f"differs in {cause}" + (f". It came from: {record.command}" if record.command else "")

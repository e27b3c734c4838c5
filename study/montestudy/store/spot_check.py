"""Compute a few stored replicates again, to see whether the study still gives them.

This catches what the keys cannot see by reading the code, such as a change in a database.
A sample cannot prove that a change is harmless, so it never overrules a key.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from montestudy.engine import parts
from montestudy.engine.outcomes import ERROR, TEXT
from montestudy.engine.parts import Part
from montestudy.engine.tasks import Result, Task
from montestudy.store.keys import Plan

TOLERANCE = 1e-7  # of a value, or of its outcome's usual size. Processors round differently
MOST_BLOCKS, MOST_IF_DISCRETE = 8, 100  # of one cell. Whole numbers often agree by chance
SHARE = 0.02  # of the time that a method's stored work took, which its sample may take
SECONDS = 1.0  # which the samples of all methods together may take in any case
MOST_STORES = 10  # of shards, that each get those seconds
OVERHEAD = 0.002  # seconds of a task, beyond its calls
MIXED_SHARE = 0.02  # of a block, that may change by halving it, as values at a threshold do
FIRST_ROWS = 4096  # of a part, that are searched for unusual replicates

StoredWork = Mapping[str, Mapping[int, Sequence[Part]]]  # by method and scenario
Perform = Callable[[Iterable[Task]], Iterator[Result]]
Columns = dict[str, np.ndarray]


@dataclass
class Finding:
    """What became of one method's sample."""

    differing: set[str] = field(default_factory=set)  # outcomes, or "status"
    new_failure: str = ""  # the message of a replicate that worked before, and fails now
    is_discrete: bool = True  # so that it may have agreed by chance
    reads: dict[str, str] = field(default_factory=dict)


class _Sample(NamedTuple):
    task: Task
    stored: Columns
    again: Columns


def compare(
    plan: Plan, work: StoredWork, perform: Perform, tolerance: float = TOLERANCE
) -> dict[str, Finding]:
    """Compute a sample of each method's stored work again."""
    findings, _ = _compare(plan, work, perform, tolerance)
    return findings


def find_changes(
    plan: Plan,
    work: StoredWork,
    perform: Perform,
    unrepeatable: Mapping[str, Collection[str]],
    stores: int = 1,
) -> dict[str, Finding]:
    """As `compare`, less the outcomes that never repeat, such as a timing.

    Those would otherwise be computed again in every run. They are the ones known to be
    `unrepeatable`, and those that differ between two new computations. If this is one of many
    `stores`, they share the time.
    """
    findings, suspects = _compare(plan, work, perform, TOLERANCE, min(1, MOST_STORES / stores))
    by_task = {(sample.task.work, sample.task.start): sample for sample in suspects}
    for result in perform([sample.task for sample in suspects]) if suspects else ():
        if not result.exit:
            again = by_task[result.task.work, result.task.start].again
            findings[result.task.methods[0]].differing -= _differing(again, _computed(result), 0)
    for method, finding in findings.items():
        finding.differing -= set(unrepeatable.get(method, ()))
    return findings


def mixed_outcomes(plan: Plan, work: StoredWork, perform: Perform) -> dict[str, set[str]]:
    """Of each batched method, the outcomes that change when it gets a block in two halves.

    An iteration that runs until a whole block has converged changes them too, but only slightly. A
    count that is the same throughout a block, as of such iterations, is let pass as well.
    """
    tasks = (next(_candidates(plan, method, cells), None) for method, cells in work.items())
    mixed = defaultdict(set)
    for result in perform(replace(x, halves_blocks=True) for x in tasks if x and x.block > 1):
        task, (method,) = result.task, result.task.methods
        part = next(x for x in work[method][task.index] if x.start <= task.start < x.stop)
        whole, halved = _columns(part, task.start, task.stop), _computed(result)
        for name in (name for name in whole if name in halved and whole[name].dtype == float):
            both = np.isfinite(whole[name]) & np.isfinite(halved[name])
            then, now = whole[name][both], halved[name][both]
            if len(then) and (np.ptp(then) or then[0] % 1):
                differs = (abs(then - now) > 1e-3 * then.std()) & (gaps(then, now) > TOLERANCE)
                if differs.mean() > MIXED_SHARE:
                    mixed[method].add(name)
    return mixed


def gaps(then: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Relative differences. They are infinite where a text differs, or a value is missing."""
    if object in (then.dtype, now.dtype):
        pairs = zip(then.tolist(), now.tolist(), strict=True)
        is_same = [a == b or not (isinstance(a, str) or isinstance(b, str)) for a, b in pairs]
        return np.where(is_same, 0, np.inf)
    usual = np.median(abs(then[np.isfinite(then)])) if np.isfinite(then).any() else 0
    with np.errstate(all="ignore"):
        relative = np.nan_to_num(abs(then - now) / np.maximum(abs(then), usual), nan=np.inf)
    return np.where((then == now) | (np.isnan(then) & np.isnan(now)), 0, relative)


def _compare(
    plan: Plan, work: StoredWork, perform: Perform, tolerance: float, share: float = 1
) -> tuple[dict[str, Finding], list[_Sample]]:
    findings: dict[str, Finding] = defaultdict(Finding)
    seconds: dict[str, list[float]] = defaultdict(list)
    suspects = []
    for result in perform(_tasks(plan, work, seconds, share * SECONDS)):
        task, (method,) = result.task, result.task.methods
        if result.exit and not result.exit.is_crash:  # that says nothing about its values
            continue
        seconds[method].append(result.seconds)
        part = next(x for x in work[method][task.index] if x.start <= task.start < x.stop)
        sample = _Sample(task, _columns(part, task.start, task.stop), _computed(result))
        finding = findings[method]
        finding.is_discrete = finding.is_discrete and _is_discrete(part)
        for content in result.parts.values():
            finding.reads |= parts.decode(content).reads
        if differing := _differing(sample.stored, sample.again, tolerance):
            finding.differing |= differing
            finding.new_failure = finding.new_failure or _new_failure(sample)
            suspects.append(sample)
    return dict(findings), suspects


def _computed(result: Result) -> Columns:
    """The block of a task. If its worker crashed or `draw` is broken, each replicate failed."""
    task = result.task
    for content in result.parts.values():
        return _columns(parts.decode(content), task.start, task.stop)
    cause = result.broken_draw.text if result.broken_draw else "It crashed its process."
    return {"status": np.full(task.reps, ERROR), "message": np.full(task.reps, cause, object)}


def _differing(then: Columns, now: Columns, tolerance: float) -> set[str]:
    """A column that is absent is as good as one that is empty."""
    size = len(next(iter(then.values())))
    differing = set()
    for name in {*then, *now} - {"message"}:  # a message may hold an address or a path
        empty = np.zeros(size) if name == "status" else np.full(size, np.nan)
        if (gaps(then.get(name, empty), now.get(name, empty)) > tolerance).any():
            differing.add(name.removeprefix(TEXT))
    return differing


def _new_failure(sample: _Sample) -> str:
    is_new = (sample.again.get("status", 0) == ERROR) & (sample.stored.get("status", 0) != ERROR)
    return str(sample.again["message"][np.argmax(is_new)]) if np.any(is_new) else ""


def _tasks(
    plan: Plan, work: StoredWork, seconds: Mapping[str, list[float]], least: float
) -> Iterator[Task]:
    """For each method at least one block, and more while its time lasts."""
    for method, cells in work.items():
        took = sum(part.seconds for stored in cells.values() for part in stored)
        allowed = max(least / max(len(work), 2), SHARE * took)
        for count, task in enumerate(_candidates(plan, method, cells)):
            times = seconds[method] or [_seconds(cells[task.index], task.block)]
            typical = np.median(times) if len(times) > 2 else min(times)  # a first may compile
            if count and (count + 1) * (typical + OVERHEAD) > allowed:
                break
            yield task


def _candidates(plan: Plan, method: str, cells: Mapping[int, Sequence[Part]]) -> Iterator[Task]:
    """A block of each cell in turn. Parts in which a call was cut short are left alone."""

    def of_cell(index: int) -> Iterator[Task]:
        block, sound = plan.blocks[index], [p for p in cells[index] if p.retry_above is None]
        for start in _blocks_to_check(sound, block) if sound else ():
            yield plan.task(index, [method], start, start + block)

    waiting = [of_cell(index) for index in _levels_first(plan, list(cells))]
    while waiting:
        turn, waiting = waiting, []
        for tasks in turn:
            if task := next(tasks, None):
                waiting.append(tasks)
                yield task


def _is_discrete(part: Part) -> bool:
    columns = _columns(part, part.start, part.start + FIRST_ROWS).values()
    return not any(np.any(x[np.isfinite(x)] % 1) for x in columns if x.dtype == float)


def _levels_first(plan: Plan, indices: list[int]) -> list[int]:
    """The scenarios that bring a new level come first, as code tends to branch on levels."""
    seen: set[tuple[str, object]] = set()
    first: list[int] = []
    rest: list[int] = []
    for index in indices:
        levels = plan.scenarios[index].items()
        (rest if seen.issuperset(levels) else first).append(index)
        seen.update(levels)
    return first + rest


def _blocks_to_check(stored: Sequence[Part], block: int) -> list[int]:
    """The last, where state would have built up, then the first of each kind, then the first few.

    Replicates are of one kind if the same outcomes are missing or 0, and their status is the same.
    """
    kinds: dict[tuple[tuple[str, int], ...], int] = {}
    for part in stored[:MOST_BLOCKS]:
        columns = _columns(part, part.start, part.start + FIRST_ROWS)
        marks = {name: _marks(name, x) for name, x in columns.items() if x.dtype != object}
        if marks:
            table = np.column_stack([*marks.values()])
            changes = np.flatnonzero(np.append(True, (table[1:] != table[:-1]).any(axis=1)))
            first_rows = changes[np.unique(table[changes], axis=0, return_index=True)[1]]
            for row in sorted(first_rows.tolist())[:MOST_BLOCKS]:
                kind = tuple(pair for pair in zip(marks, table[row], strict=True) if pair[1])
                kinds.setdefault(kind, part.start + row)
    blocks = stored[-1].stop // block
    count = min(MOST_BLOCKS, max(len(kinds) + 1, blocks // 20))
    if _is_discrete(stored[-1]):
        count = max(count, min(MOST_IF_DISCRETE, blocks // 4))
    early = (rep for part in stored for rep in range(part.start, part.stop, block))
    reps = [stored[-1].stop - 1, *kinds.values(), *itertools.islice(early, count)]
    return list(dict.fromkeys(rep - rep % block for rep in reps))[:count]


def _marks(name: str, values: np.ndarray) -> np.ndarray:
    return values if name == "status" else (np.isnan(values) + 2 * (values == 0)).astype(np.int8)


def _seconds(stored: Sequence[Part], block: int) -> float:
    return block * min(part.seconds / (part.stop - part.start) for part in stored)


def _columns(part: Part, start: int, stop: int) -> dict[str, np.ndarray]:
    batch = part.read().slice(start - part.start, stop - start)
    return {name: batch[name].to_numpy(zero_copy_only=False) for name in batch.schema.names}

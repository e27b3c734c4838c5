"""Choose a few of the stored replicates, compute them again, and say what differs."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from montestudy.engine import parts
from montestudy.engine.parts import Part
from montestudy.engine.plan import Plan
from montestudy.engine.tasks import Result, Task

MOST_BLOCKS, MOST_IF_DISCRETE = 8, 100  # of one cell. Whole numbers often agree by chance
SHARE = 0.02  # of the time that a method's stored work took, which its sample may take
SECONDS = 0.5  # which it may take in any case
OVERHEAD = 0.002  # seconds of a task, beyond its calls
FIRST_ROWS = 4096  # of a part, that are searched for unusual replicates

Cells = Mapping[int, Sequence[Part]]  # one method's stored work, by scenario
Perform = Callable[[Iterable[Task]], Iterator[Result]]


class Sample(NamedTuple):
    task: Task
    stored: Part  # that holds the block
    again: Part | None  # None if it now crashes, or `draw` fails


def take(plan: Plan, work: Mapping[str, Cells], perform: Perform) -> list[Sample]:
    """For each method at least one block, and more while its time lasts."""
    spent: dict[str, list[float]] = {method: [] for method in work}

    def tasks() -> Iterator[Task]:
        for method, cells in work.items():
            took = sum(part.seconds for stored in cells.values() for part in stored)
            for count, task in enumerate(_candidates(plan, method, cells)):
                times = spent[method] or [_seconds(cells[task.index], task.block)]
                typical = np.median(times) if len(times) > 2 else min(times)  # a first may compile
                if count and (count + 1) * (typical + OVERHEAD) > max(SECONDS, SHARE * took):
                    break
                yield task

    found = []
    for result in perform(tasks()):
        task, (method,) = result.task, result.task.methods
        if result.death and not result.death.is_crash:  # that says nothing about its values
            continue
        spent[method].append(result.seconds)
        stored = next(p for p in work[method][task.index] if p.start <= task.start < p.stop)
        found.append(Sample(task, stored, part_of(result)))
    return found


def part_of(result: Result) -> Part | None:
    return next(map(parts.decode, result.parts.values()), None)


def differing(
    task: Task, old: Part | None, new: Part | None, renamed: Mapping[str, str]
) -> set[str]:
    """The columns in which a block differs. One that is absent is as good as one that is empty."""
    if old is None or new is None:
        return set() if old is new else {"status"}
    before, after = (_columns(part, task.start, task.stop) for part in (old, new))
    after = {renamed.get(name, name): values for name, values in after.items()}
    names = {*before, *after} - {"message"}  # it may hold an address or a path
    return {name for name in names if _present(before, name) != _present(after, name)}


def is_discrete(part: Part) -> bool:
    columns = _columns(part, part.start, part.start + FIRST_ROWS).values()
    return not any(np.any(x[np.isfinite(x)] % 1) for x in columns if x.dtype == float)


def _candidates(plan: Plan, method: str, cells: Cells) -> Iterator[Task]:
    """A block of each cell in turn. Those in which a call was halted are left alone."""

    def of_cell(index: int) -> Iterator[Task]:
        block, sound = plan.blocks[index], [p for p in cells[index] if p.retry_above is None]
        for start in _telling_blocks(sound, block) if sound else ():
            yield Task(index, plan.scenarios[index], block, (method,), start, start + block)

    waiting = [of_cell(index) for index in _levels_first(plan, list(cells))]
    while waiting:
        turn, waiting = waiting, []
        for tasks in turn:
            if task := next(tasks, None):
                waiting.append(tasks)
                yield task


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


def _telling_blocks(stored: Sequence[Part], block: int) -> list[int]:
    """The last, where state would have built up, then the first of each kind, then the first few.

    Replicates are of one kind if the same outcomes are missing or 0, and their status is the same.
    """
    kinds: dict[tuple[tuple[str, int], ...], int] = {}
    for part in stored[:MOST_BLOCKS]:
        columns = _columns(part, part.start, part.start + FIRST_ROWS)
        marks = {name: _marks(name, x) for name, x in columns.items() if x.dtype != object}
        if marks:
            table = np.column_stack([*marks.values()])
            for row in sorted(np.unique(table, axis=0, return_index=True)[1].tolist())[
                :MOST_BLOCKS
            ]:
                kind = tuple(pair for pair in zip(marks, table[row], strict=True) if pair[1])
                kinds.setdefault(kind, part.start + row)
    blocks = stored[-1].stop // block
    count = min(MOST_BLOCKS, max(len(kinds) + 1, blocks // 20))
    if is_discrete(stored[-1]):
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


def _present(columns: dict[str, np.ndarray], name: str) -> list[tuple[int, object]]:
    """The values that a column has, with their places. A status of 0 counts as none."""
    values = columns[name].tolist() if name in columns else []
    nothing = 0 if name == "status" else None
    return [(k, x) for k, x in enumerate(values) if x == x and x != nothing]

"""Check stored work by experiment: compute a few replicates again, and compare.

This is the net under the fingerprints. It is cast only over work that was stored in other
circumstances than today's, such as by an earlier version of montestudy.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from montereport.tables.outcomes import by_label, by_position
from montestudy.engine import orders
from montestudy.engine.parts import Part
from montestudy.engine.plan import Plan
from montestudy.engine.sheets import merged
from montestudy.engine.simulate import Simulation
from montestudy.engine.store import Store
from montestudy.engine.tasks import Task

MOST_BLOCKS = 8  # of one cell
SHARE = 0.02  # of the time that a method's stored work took, which its sample may take
SECONDS = 0.5  # which it may take in any case


@dataclass
class Finding:
    """What became of one method's sample."""

    changed: set[str] = field(default_factory=set)  # columns that differ from the store
    unsteady: set[str] = field(default_factory=set)  # those that differ between two new runs too
    # The labels of each vector that is stored without them, by its name and scenario
    labels: dict[tuple[str, int], set[tuple[str, ...]]] = field(default_factory=dict)

    @property
    def stale(self) -> list[str]:
        """The outcomes whose stored values are wrong."""
        mixed = {vector for (vector, _), seen in self.labels.items() if len(seen) > 1}
        return sorted(self.changed - self.unsteady | mixed)


def recheck(
    plan: Plan, store: Store, simulation: Simulation, circumstances: str
) -> dict[str, Finding]:
    """A finding for each method that has stored work from other circumstances."""
    vouched, tasks = store.vouched(), []
    for method in plan.methods:
        doubtful = {
            index: store.parts(key)
            for index, key in plan.keys_of(method).items()
            if vouched.get(key) != circumstances and store.parts(key)
        }
        tasks += _sample(plan, method, doubtful)
    findings = {task.methods[0]: Finding() for task in tasks}
    suspects = []
    for task, again in simulation.sample(tasks):
        finding = findings[task.methods[0]]
        stored = store.parts(plan.keys[task.index][task.methods[0]])
        renamed = _by_position(task, again, stored, finding)
        if differing := _differing(task, stored, again, renamed):
            finding.changed |= differing
            suspects.append((task, again))
    first = {(task.index, task.methods, task.start): again for task, again in suspects}
    for task, third in simulation.sample([task for task, _ in suspects]):
        again = first[task.index, task.methods, task.start]
        findings[task.methods[0]].unsteady |= _differing(task, [again], third, {})
    return findings


def _sample(plan: Plan, method: str, cells: dict[int, list[Part]]) -> list[Task]:
    """Blocks of each cell in turn, while the time lasts. At least one is taken."""
    left = max(SECONDS, SHARE * sum(part.seconds for some in cells.values() for part in some))
    turns = [
        [(index, start) for start in _telling_blocks(cells[index], plan.blocks[index])]
        for index in _levels_first(plan, list(cells))
    ]
    tasks = []
    for index, start in filter(None, itertools.chain(*itertools.zip_longest(*turns))):
        block = plan.blocks[index]
        tasks.append(Task(index, plan.scenarios[index], block, (method,), start, start + block))
        left -= block * min(part.seconds / (part.stop - part.start) for part in cells[index])
        if left < 0:
            break
    return tasks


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
    """Where the first replicate of each kind is, and then the first few.

    Replicates are of one kind if the same outcomes are missing or 0, and their status is the same.
    """
    kinds: dict[bytes, int] = {}
    for part in stored[:MOST_BLOCKS]:
        marks = [np.zeros(min(part.stop - part.start, 4096), np.int8)]
        for name, values in _columns(part, part.start, part.start + len(marks[0])).items():
            if values.dtype != object:
                marks.append(values if name == "status" else np.isnan(values) + 2 * (values == 0))
        table = np.column_stack(marks).astype(np.int8)
        rows, places = np.unique(table.view(f"V{table.shape[1]}"), return_index=True)
        for row, place in sorted(zip(rows, places.tolist(), strict=True), key=lambda pair: pair[1]):
            kinds.setdefault(row.tobytes().rstrip(b"\0"), part.start + place)
    early = (rep for part in stored for rep in range(part.start, part.stop, block))
    reps = itertools.chain(kinds.values(), itertools.islice(early, MOST_BLOCKS))
    count = min(MOST_BLOCKS, max(len(kinds), stored[-1].stop // block // 20))
    return list(dict.fromkeys(rep - rep % block for rep in reps))[:count]


def _by_position(
    task: Task, again: Part, stored: Sequence[Part], finding: Finding
) -> dict[str, str]:
    """Format 1 stored labelled vectors by position. That work stands if the labels seem steady."""
    renamed: dict[str, str] = {}
    was = merged(part.returned for part in stored)
    for vector, found in again.returned.orders.items():
        if by_position(vector, 0) in was.elements and any(part.format == 1 for part in stored):
            labels = tuple(orders.common(found).labels)
            finding.labels.setdefault((vector, task.index), set()).add(labels)
            renamed |= {by_label(vector, x): by_position(vector, k) for k, x in enumerate(labels)}
    return renamed


def _differing(
    task: Task, stored: Sequence[Part], again: Part, renamed: dict[str, str]
) -> set[str]:
    """The columns in which a block differs. One that is absent is as good as one that is empty."""
    part = next(part for part in stored if part.start <= task.start < part.stop)
    old, new = (_columns(each, task.start, task.stop) for each in (part, again))
    if part.format == 1:
        new = {renamed.get(name, name): values for name, values in new.items()}
    return {
        name for name in {*old, *new} - {"message"} if _present(old, name) != _present(new, name)
    }


def _columns(part: Part, start: int, stop: int) -> dict[str, np.ndarray]:
    batch = part.read().slice(start - part.start, stop - start)
    return {name: batch[name].to_numpy(zero_copy_only=False) for name in batch.schema.names}


def _present(columns: dict[str, np.ndarray], name: str) -> list[tuple[int, object]]:
    """The values that a column has, with their places. A status of 0 counts as none."""
    values = columns[name].tolist() if name in columns else []
    nothing = 0 if name == "status" else None
    return [(k, x) for k, x in enumerate(values) if x == x and x != nothing]

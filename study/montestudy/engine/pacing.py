"""Learn what replicates cost, cut work into tasks of about a second, and tell the time left."""

import math
import statistics
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from montestudy.engine.tasks import Task, Work

PROBE_SECONDS = 0.1  # for a task whose cost is not known yet
TASK_SECONDS = 1.0
MAX_VALUES = 2**18  # of one method in a task, which bounds memory
MAX_TASKS = 2000  # of one range in a round


@dataclass
class Cost:
    """The least time that a replicate has taken. A first call may import or compile, too."""

    seconds: float
    is_settled: bool  # it rests on more than a first call


@dataclass
class Overruns:
    """The seconds that tasks have taken, and that they would have at their least costs."""

    taken: float = 0.0
    least: float = 0.0

    @property
    def factor(self) -> float:
        return self.taken / self.least if self.least else 1.0


class Pace:
    def __init__(self) -> None:
        self.width = 1  # the most outcomes of any method
        self._costs: dict[Work, Cost] = {}
        self._overruns = Overruns()

    def record(self, task: Task, reps: int, seconds: float) -> None:
        earlier = self._costs.get(task.work)
        least = min(seconds / reps, earlier.seconds if earlier else math.inf)
        self._costs[task.work] = Cost(least, is_settled=earlier is not None or reps > task.block)
        if earlier and earlier.is_settled:
            self._overruns.taken += seconds
            self._overruns.least += reps * least

    def cost(self, work: Work) -> float:
        """Seconds for a replicate, or 0 while that is not known."""
        cost = self._costs.get(work)
        return cost.seconds if cost and cost.is_settled else 0.0

    def usual(self, index: int) -> float:
        """Seconds for a replicate of a scenario, or of the slowest one if that is not known."""
        costs = list(self._costs.items())  # another thread may be adding to them
        own = [cost.seconds for work, cost in costs if work[0] == index]
        return max(own or [cost.seconds for _, cost in costs] or [0.0])

    def seconds_for(self, reps: Mapping[Work, int]) -> float:
        """The workers' time that some replicates need, taking unknown costs to be typical."""
        typical = statistics.median_low([*filter(None, map(self.cost, self._costs))] or [0])
        least = sum(count * (self.cost(work) or typical) for work, count in reps.items())
        return least * self._overruns.factor

    def tasks(self, missing: list[Task], workers: int) -> Iterator[Task]:
        """One round of tasks: probes first, then the longest, so that workers finish together."""
        costs = {gap.work: self.cost(gap.work) for gap in missing}
        total = sum(costs[gap.work] * gap.reps for gap in missing)
        aim = min(TASK_SECONDS, max(total / (4 * workers), PROBE_SECONDS))
        probes_each = math.ceil(workers / len(missing))
        probes, timed = [], []
        for gap in missing:
            if cost := costs[gap.work]:
                timed += self._cut(gap, aim / cost, MAX_TASKS, seconds=3 * TASK_SECONDS)
            else:
                probes += self._cut(gap, gap.reps / probes_each, probes_each, PROBE_SECONDS)
        yield from probes
        for task in sorted(timed, key=lambda task: -min(costs[task.work] * task.reps, aim)):
            is_far_too_short = self.cost(task.work) < costs[task.work] / 3  # as it turned out since
            if not is_far_too_short:  # otherwise it is cut anew in the next round
                yield task

    def _cut(self, gap: Task, reps: float, most: int, seconds: float) -> list[Task]:
        """At `most` so many tasks of about `reps` replicates, in whole blocks."""
        blocks = math.ceil(min(reps, MAX_VALUES / self.width) / gap.block)
        size = blocks * gap.block
        return [
            replace(gap, start=start, stop=min(start + size, gap.stop), seconds=seconds)
            for start in range(gap.start, gap.stop, size)[:most]
        ]

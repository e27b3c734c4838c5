"""Compute the replicates that the store lacks, in tasks of about a second."""

import dataclasses
import itertools
import math
import statistics
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from functools import cached_property, partial

from montestudy.engine import capacity
from montestudy.engine.design import Scenario, label
from montestudy.engine.execute import TRIAL
from montestudy.engine.monitor import Monitor
from montestudy.engine.plan import Plan
from montestudy.engine.store import Store
from montestudy.engine.tasks import Failure, Result, Task
from montestudy.engine.workers import Cluster, Local, WorkerDied
from montestudy.errors import InputError, RunError

PROBE_SECONDS = 0.1  # for a task whose cost is not known yet
TASK_SECONDS = 1.0
MAX_VALUES = 2**18  # of one method in a task, which bounds memory
MAX_DEATHS = 3


class Simulation:
    """Fills the store. How work is cut into tasks depends on timing, but no result does."""

    def __init__(
        self,
        plan: Plan,
        store: Store,
        monitor: Monitor,
        connect: Callable[[], Local | Cluster],
        replay: Callable[[Scenario, int], str],
    ):
        self.plan, self.store, self.monitor = plan, store, monitor
        self.computed = 0  # rows
        self._connect = connect
        self._replay = replay  # the command for a scenario and a replicate
        self._cost: dict[tuple[int, tuple[str, ...]], float] = {}  # seconds for a replicate
        self._failures: dict[tuple[int, str], tuple[int, Failure]] = {}  # the first of a cell
        self._cold: dict[tuple[int, tuple[str, ...]], float] = {}  # the same, from a first call
        self._spent = self._expected = 1e-9  # seconds that tasks took, and would at those costs
        self._width = 1  # the most outcomes of any method
        self._deaths = 0
        self._seeds_globals = False

    @cached_property
    def workers(self) -> Local | Cluster:
        return self._connect()

    def close(self) -> None:
        if "workers" in vars(self):
            self.workers.close()

    def extend(self, reps: Sequence[int]) -> None:
        """Make sure that each scenario has its number of replicates, for each of its methods."""
        missing = self._missing(reps)
        if missing:
            capacity.check_disk(self.plan, self.store, reps, missing)
        if missing and self.workers.is_local:
            capacity.check_memory(self.plan, missing, self.workers.count)
        self._try_methods(reps)
        if missing := self._missing(reps):  # now that the outcomes are known
            capacity.check_disk(self.plan, self.store, reps, missing)
        self._fill(reps)

    def _try_methods(self, reps: Sequence[int]) -> None:
        """Stop early for a method that fails in the first replicates of every scenario."""
        first = [0] * len(reps)
        for method in self._unproven():  # a block for each worker, so that they start up together
            index = min(self.plan.keys_of(method))
            first[index] = min(
                min(self.workers.count, TRIAL) * self.plan.blocks[index], reps[index]
            )
        for trial in (first, [min(TRIAL, count) for count in reps]):
            self._fill(trial, self._unproven())
        for method in self._unproven():
            self._abandon(method, reps)

    def _unproven(self) -> list[str]:
        def succeeded(key: str) -> bool:
            return any(part.errors < part.stop - part.start for part in self.store.parts(key))

        plan = self.plan
        return [m for m in plan.methods if not any(map(succeeded, plan.keys_of(m).values()))]

    def _abandon(self, method: str, reps: Sequence[int]) -> None:
        keys = self.plan.keys_of(method)
        for key in keys.values():  # the cause may lie outside the code, so try afresh next time
            self.store.discard(key)
        index = min(keys)
        if (index, method) not in self._failures:  # an interrupted run had stored these failures
            return self._try_methods(reps)
        rep, failure = self._failures[index, method]
        raise self._stop(f"Method '{method}'", "every time", failure, index, rep)

    def _stop(self, who: str, when: str, failure: Failure, index: int, rep: int) -> Exception:
        if failure.is_shape:
            return InputError(f"{who} returns the wrong thing. {failure.text}")
        return RunError(
            f"{who} fails {when}, so the run was stopped.\n\n{failure.text}\n\n"
            f"To see it again: {self._replay(self.plan.scenarios[index], rep)}"
        )

    def _fill(self, reps: Sequence[int], methods: Collection[str] | None = None) -> None:
        """Run rounds of tasks. A task stops when its time is up, and the next round goes on."""
        while missing := self._missing(reps, methods):
            workers = self.workers.count
            left = {(t.index, t.methods): 0 for t in missing}
            for task in missing:
                left[task.index, task.methods] += task.stop - task.start
            try:
                with closing(self.workers.map(self._split(missing))) as results:
                    for result in results:
                        self._keep(result)
                        task = result.task
                        left[task.index, task.methods] -= result.stop - task.start
                        if methods is None:  # a trial says nothing about the time left
                            remaining = partial(self._seconds, left)
                            self.monitor.advance(result.seconds, remaining, workers)
            except MemoryError as error:
                raise RunError(
                    f"The study ran out of memory: {str(error) or 'no more is free'}. Use smaller "
                    "data sets, a smaller block or fewer --jobs."
                ) from None
            except WorkerDied:
                self._deaths += 1
                if self._deaths >= MAX_DEATHS:
                    raise RunError(
                        f"Workers died {MAX_DEATHS} times: they were killed, ran out of memory, or "
                        "a method crashed Python. Finished work is kept, and the same command "
                        "goes on from there."
                    ) from None
                self.monitor.say("A worker died. Its unfinished work is being redone.")

    def _missing(self, reps: Sequence[int], methods: Collection[str] | None = None) -> list[Task]:
        """Whole blocks that are not stored. Methods that lack the same ones share the draws."""
        plan, missing = self.plan, []
        for index, (count, block) in enumerate(zip(reps, plan.blocks, strict=True)):
            wanted = [name for name in plan.keys[index] if methods is None or name in methods]
            stop = math.ceil(count / block) * block
            gaps = {name: self.store.missing(plan.keys[index][name], stop) for name in wanted}
            edges = sorted({edge for ranges in gaps.values() for gap in ranges for edge in gap})
            for low, high in itertools.pairwise(edges):
                lacking = tuple(m for m in wanted if any(a <= low < b for a, b in gaps[m]))
                if lacking:
                    missing.append(Task(index, plan.scenarios[index], block, lacking, low, high))
        return missing

    def _split(self, missing: list[Task]) -> Iterator[Task]:
        """Cut ranges into tasks, the longest first so that workers finish together.

        Tasks that prove far too short, once their cost is better known, wait for the next round.
        """
        workers = self.workers.count
        known = sum(self._cost.get((t.index, t.methods), 0) * (t.stop - t.start) for t in missing)
        aim = min(TASK_SECONDS, max(known / (4 * workers), PROBE_SECONDS))
        timed, costs = [], dict(self._cost)
        for task in missing:
            cost = self._cost.get((task.index, task.methods))
            length = task.stop - task.start
            size = aim / cost if cost else length / math.ceil(workers / len(missing))
            blocks = math.ceil(min(size, MAX_VALUES / self._width) / task.block)
            starts = range(task.start, task.stop, blocks * task.block)
            seconds = 3 * TASK_SECONDS if cost else PROBE_SECONDS
            for start in starts[: 2000 if cost else math.ceil(workers / len(missing))]:
                stop = min(start + starts.step, task.stop)
                piece = dataclasses.replace(
                    task, start=start, stop=stop, seconds=seconds, seeds_globals=self._seeds_globals
                )
                timed.append((min(cost * (stop - start), aim) if cost else math.inf, piece))
        for _, piece in sorted(timed, key=lambda pair: -pair[0]):
            key = piece.index, piece.methods
            if costs.get(key, 0) <= 3 * self._cost.get(key, 0):
                yield piece

    def _keep(self, result: Result) -> None:
        task = result.task
        if result.broken_draw:
            when = f"every time at {label(task.scenario)}"
            raise self._stop("draw", when, result.broken_draw, task.index, 0)
        if result.draw_ignores_rng:
            self.monitor.warn(
                "draw does not use its rng. Take every random number from it, or replicates may "
                "repeat each other and results may not be reproducible."
            )
        for method, content in result.parts.items():
            part = self.store.add(self.plan.keys[task.index][method], content)
            self._width = max(self._width, len(part.first))
            self.computed += part.stop - part.start
        for method, failure in result.failures.items():
            self._failures.setdefault((task.index, method), (task.start, failure))
        self._seeds_globals |= result.seeds_globals
        self._time(task, result.stop - task.start, result.seconds)

    def _time(self, task: Task, reps: int, seconds: float) -> None:
        """Keep the least cost seen, and wait for a second call: the first may import or compile."""
        key, cost = (task.index, task.methods), seconds / reps
        if key in self._cost:
            self._spent += seconds
            self._expected += reps * min(cost, self._cost[key])
        if reps > task.block or key in self._cold:
            self._cost[key] = min(cost, self._cost.get(key, cost), self._cold.get(key, cost))
        self._cold.setdefault(key, cost)

    def _seconds(self, left: dict[tuple[int, tuple[str, ...]], int]) -> float:
        """The workers' time that is still needed, taking unknown costs to be typical."""
        usual = statistics.median_low(self._cost.values() or [0])
        least = sum(count * self._cost.get(key, usual) for key, count in left.items())
        return least * self._spent / self._expected

"""Compute the replicates that the store lacks, in tasks of about a second."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial

from montestudy.engine import capacity, parts
from montestudy.engine.design import Scenario, label
from montestudy.engine.execute import TRIAL
from montestudy.engine.monitor import Monitor
from montestudy.engine.pacing import Pace, Work
from montestudy.engine.parts import Part
from montestudy.engine.plan import Plan
from montestudy.engine.store import Store
from montestudy.engine.tasks import Failure, Result, Task
from montestudy.engine.workers import Cluster, Local, WorkerDied
from montestudy.errors import InputError, RunError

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
        self._failures: dict[tuple[int, str], tuple[int, Failure]] = {}  # the first of a cell
        self._pace = Pace()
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

    def sample(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, Part]]:
        """Run tasks of one method and one block each, and store nothing."""
        if tasks:
            for result in self.workers.map(tasks):
                for content in result.parts.values():
                    yield result.task, parts.decode(content)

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
            left: Counter[Work] = Counter()
            for gap in missing:
                left[gap.work] += gap.reps
            tasks = self._pace.tasks(missing, workers)
            tasks = (replace(task, seeds_globals=self._seeds_globals) for task in tasks)
            try:
                with closing(self.workers.map(tasks)) as results:
                    for result in results:
                        self._keep(result)
                        left[result.task.work] -= result.stop - result.task.start
                        if methods is None:  # a trial says nothing about the time left
                            remaining = partial(self._pace.seconds_for, left)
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
            self._pace.width = max(self._pace.width, part.width)
            self.computed += part.stop - part.start
        for method, failure in result.failures.items():
            self._failures.setdefault((task.index, method), (task.start, failure))
        self._seeds_globals |= result.seeds_globals
        self._pace.record(task, result.stop - task.start, result.seconds)

"""Compute the replicates that the store lacks, in tasks of about a second."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial

from montestudy.declare.design import Scenario, label
from montestudy.engine import capacity
from montestudy.engine.beacon import Call
from montestudy.engine.execute import TRIAL
from montestudy.engine.halts import Death, Halts
from montestudy.engine.monitor import Monitor
from montestudy.engine.pacing import Pace
from montestudy.engine.parts import Part
from montestudy.engine.plan import Plan
from montestudy.engine.sheets import one_line
from montestudy.engine.store import Store
from montestudy.engine.stragglers import Stragglers, describe
from montestudy.engine.tasks import Result, Task, Work
from montestudy.engine.tracebacks import Failure
from montestudy.engine.twins import Twins
from montestudy.engine.workers import Pool
from montestudy.errors import InputError, RunError


class Simulation:
    """Fills the store. How work is cut into tasks depends on timing, but no result does."""

    def __init__(
        self,
        plan: Plan,
        store: Store,
        monitor: Monitor,
        connect: Callable[[], Pool],
        replay: Callable[[Scenario, int], str],
        note_imports: Callable[[Iterable[str]], None],
    ):
        self.plan, self.store, self.monitor = plan, store, monitor
        self.computed = 0  # rows
        self._connect, self._note_imports = connect, note_imports
        self._replay = replay  # the command for a scenario and a replicate
        self._failures: dict[tuple[int, str], tuple[int, Failure]] = {}  # the first of a cell
        self._pace, self._halts = Pace(), Halts(plan.study.timeout)
        say = monitor.say if plan.study.timeout is None else lambda _: None
        self.stragglers = Stragglers(plan.scenarios, self._pace, say)
        self._seeds_globals = False
        self._twins = Twins(plan)

    @cached_property
    def workers(self) -> Pool:
        return self._connect()

    def close(self) -> None:
        if "workers" in vars(self):
            self.workers.close()

    def extend(self, reps: Sequence[int], has_trial: bool = True) -> None:
        """Make sure that each scenario has its number of replicates, for each of its methods."""
        missing = self._missing(reps)
        if missing:
            capacity.check_disk(self.plan, self.store, reps, missing)
        if missing and self.workers.is_local:
            capacity.check_memory(self.plan, missing, self.workers.count)
        if has_trial:
            self._try_methods(reps)
        if missing := self._missing(reps):  # now that the outcomes are known
            capacity.check_disk(self.plan, self.store, reps, missing)
        self._fill(reps)

    def perform(self, tasks: Iterable[Task], pool: Pool | None = None) -> Generator[Result]:
        """Run tasks, and store nothing."""
        informed = (self._informed(task) for task in tasks)
        try:
            with closing((pool or self.workers).map(informed, self.stragglers.observe)) as results:
                for result in results:
                    self._seeds_globals |= result.seeds_globals
                    if result.imported:
                        self._note_imports(result.imported.values())
                    yield result
        except MemoryError as error:
            raise RunError(
                f"The study ran out of memory: {str(error) or 'no more is free'}. Use smaller "
                "data sets, a smaller block or fewer --jobs."
            ) from None

    def _informed(self, task: Task) -> Task:
        halts = dict(self._halts.known.get(task.index, {}))
        is_retry = self.plan.study.timeout and task.reps == task.block
        grace = self._first_seconds(task.methods[0]) if is_retry else None
        return replace(task, seeds_globals=self._seeds_globals, halts=halts, grace=grace)

    def _first_seconds(self, method: str) -> float | None:
        """Ample for a method's imports and compilation, to judge by its very first stored task."""
        keys = self.plan.keys_of(method)
        first = self.store.parts(keys[min(keys)])[:1]
        if first and first[0].start == 0 and not first[0].errors:
            return 1 + 2 * len(self.plan.methods) * first[0].seconds
        return None

    def _try_methods(self, reps: Sequence[int]) -> None:
        """Stop early for a method that fails in the first replicates of every scenario."""
        first = [0] * len(reps)
        for method in self._unproven():  # a block for each worker, so that they start up together
            index = min(self.plan.keys_of(method))
            blocks = min(self.workers.count, TRIAL)
            first[index] = min(blocks * self.plan.blocks[index], reps[index])
        for trial in (first, [min(TRIAL, count) for count in reps]):
            self._fill(trial, self._unproven())
        for method in self._unproven():
            self._abandon(method, reps)

    def _unproven(self) -> list[str]:
        return [method for method in self.plan.methods if not self._has_worked(method)]

    def _has_worked(self, method: str) -> bool:
        parts = (p for key in self.plan.keys_of(method).values() for p in self.store.parts(key))
        return any(part.errors < part.stop - part.start for part in parts)

    def _abandon(self, method: str, reps: Sequence[int]) -> None:
        index = self._forget(method)
        if (index, method) not in self._failures:  # an interrupted run had stored these failures
            return self._try_methods(reps)
        rep, failure = self._failures[index, method]
        sequel = self.plan.program.sequels.get(method)
        after = f", or {' or '.join(sequel.roots())} after it," if sequel else ""
        raise self._stop(f"Method '{method}'{after}", "every time", failure, index, rep)

    def _forget(self, method: str) -> int:
        """The cause may lie outside the code, so try afresh next time. Gives its first scenario."""
        keys = self.plan.keys_of(method)
        for key in keys.values():
            self.store.discard(key)
        return min(keys)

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
            if not self._halts.suspects:  # a halted call is one scenario's own
                missing = self._twins.joined(missing)
            missing = [replace(gap, shows_data=self._twins.is_unseen(gap)) for gap in missing]
            left: Counter[Work] = Counter()
            for gap in missing:
                left[gap.work] += gap.reps
            with closing(self.perform(self._pace.tasks(missing, workers))) as results:
                for result in results:
                    self._mourn(result.death) if result.death else self._keep(result)
                    left[result.task.work] -= result.stop - result.task.start
                    if methods is None and result.seconds:  # a trial says nothing of the time left
                        remaining = partial(self._pace.seconds_for, left)
                        self.monitor.advance(result.seconds, remaining, workers)

    def _missing(self, reps: Sequence[int], methods: Collection[str] | None = None) -> list[Task]:
        """Whole blocks that are not stored. Methods that lack the same ones share the draws.

        A block in which a worker died stands alone: it can take no other work with it again, and
        can be retried by itself.
        """
        plan, missing = self.plan, []
        deadly: dict[int, list[int]] = {}
        for call in self._halts.suspects:
            deadly.setdefault(call.scenario, []).append(call.rep // plan.blocks[call.scenario])
        for index, (count, block) in enumerate(zip(reps, plan.blocks, strict=True)):
            wanted = [name for name in plan.keys[index] if methods is None or name in methods]
            stop = math.ceil(count / block) * block
            gaps = {name: self.store.missing(plan.keys[index][name], stop) for name in wanted}
            edges = {edge for ranges in gaps.values() for gap in ranges for edge in gap}
            edges |= {(k + side) * block for k in deadly.get(index, ()) for side in (0, 1)}
            for low, high in itertools.pairwise(sorted(edges)):
                lacking = tuple(m for m in wanted if any(a <= low < b for a, b in gaps[m]))
                if lacking:
                    missing.append(Task(index, plan.scenarios[index], block, lacking, low, high))
        return missing

    def _mourn(self, death: Death) -> None:
        call, halt = death.call, self._halts.record(death)
        if call is None or halt is None:
            if not death.is_crash:
                self.monitor.say(f"A worker died ({death.cause}). Its work is being redone.")
            return
        where = describe(call, self.plan.scenarios[call.scenario])
        fate = "is an error" if call.size == 1 else "is tried again in halves"
        self.monitor.say_once(f"{where} {fate}: {halt}.", about=(call.method, str(halt), fate))
        if call.method and self._never_returns(call.method) and not self._has_worked(call.method):
            self._forget(call.method)
            who, failure = f"Method '{call.method}'", Failure(one_line(halt))
            raise self._stop(who, "every time", failure, call.scenario, call.rep)

    def _never_returns(self, method: str) -> bool:
        """Each such failure costs a new process, so the trial is spread over all scenarios."""
        scenarios = self.plan.keys_of(method)
        reps = range(math.ceil(TRIAL / len(scenarios)))
        calls = (Call(index, method, rep, 1) for index in scenarios for rep in reps)
        return all(call in self._halts.known.get(call.scenario, ()) for call in calls)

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
        own = {name: self._add(task.index, name, result) for name in result.parts}
        for index, name in itertools.product(task.twins, own):
            gaps = self.store.missing(self.plan.keys[index][name], result.stop)
            if index not in result.parted and any(stop > task.start for _, stop in gaps):
                self._add(index, name, result)
        self._twins.note(result, own)
        parts = own.values()
        self._halts.note_progress()
        for method, failure in result.failures.items():
            self._failures.setdefault((task.index, method), (task.start, failure))
        self._pace.width = max(self._pace.width, *(part.width for part in parts))
        if all(part.retry_above is None for part in parts):  # a halted call takes no time
            self._pace.record(task, result.stop - task.start, result.seconds)

    def _add(self, index: int, method: str, result: Result) -> Part:
        key = self.plan.keys[index][method]
        gaps = self.store.missing(key, result.stop)
        self.computed += sum(max(stop - max(start, result.task.start), 0) for start, stop in gaps)
        return self.store.add(key, result.parts[method])

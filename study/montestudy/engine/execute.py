"""Draw data and apply methods, for a range of replicates of one scenario."""

import hashlib
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import joblib
import numpy as np

from montestudy.declare.design import Scenario, identity
from montestudy.engine import evaluation, streams, tuning
from montestudy.engine.authors import no_bytecode
from montestudy.engine.beacon import DRAW, FIRST_METHOD, Beacon, Call
from montestudy.engine.blocks import FAILURES, Block
from montestudy.engine.calls import Function, requested
from montestudy.engine.clock import Clock
from montestudy.engine.data import check_batch, check_room, fresh, likeness
from montestudy.engine.evaluation import Sequel
from montestudy.engine.halts import Halt
from montestudy.engine.returns import ShapeError
from montestudy.engine.sheets import Sheet
from montestudy.engine.streams import Streams

TRIAL = 20  # a function that fails this often in a row, from the start, is taken to be broken
_FLOAT_ERRORS: Any = {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"}


@dataclass(frozen=True)
class Program:
    """The part of a study that a worker needs."""

    name: str
    seed: int
    shared: Sequence[str]
    batched: bool
    draw: Function
    methods: Mapping[str, Function]
    values: Mapping[tuple[str, str], Any]  # of named levels, by factor and name
    sequels: Mapping[str, Sequel]  # of the methods that have one
    called: set[str] = field(default_factory=set)  # the methods that this process has run


@dataclass(frozen=True)
class Watch:
    """Where to show each call of a scenario, and which calls to fail without making them."""

    beacon: Beacon
    index: int
    halts: Mapping[Call, Halt]


class BrokenDraw(Exception):
    """`draw` fails every time in this scenario. The cause is the user's exception."""


class Runner:
    """Runs some methods in one scenario. `block` is 1 for a plain study.

    A batched method always gets a whole block, also when the run ends inside it, so that its
    results cannot depend on the number of replicates.
    """

    def __init__(
        self,
        program: Program,
        scenario: Scenario,
        methods: Sequence[str],
        block: int,
        watch: Watch | None = None,
    ):
        self._watch = watch
        self.program, self.scenario, self.block = program, scenario, block
        self.draw_ignores_rng = False
        key = program.seed, program.name, identity(scenario, without=program.shared)
        self._stream = Streams(*key, "draw")
        self._global_stream = Streams(*key, "draw, global")
        self._draw = self._bind(program.draw, "draw", 2 if program.batched else 1)[0]
        self.clocks: dict[str, Clock] = {}
        self._calls = {name: self._method(name, key) for name in methods}
        self.seeds_globals = False
        self.shows_data, self.first_data = False, ""  # see `Task` and `Result` for these four
        self.twins: dict[int, Runner] = {}
        self.parted: dict[int, str] = {}
        self._log: list[warnings.WarningMessage] = []
        self._filters: list[Any] = []

    def run(
        self, start: int, stop: int, seconds: float, keep_error: int | None = None
    ) -> tuple[int, dict[str, Sheet]]:
        """Run from `start` to `stop`, or for about `seconds`. Returns where it stopped.

        Resetting the global generators and `np.seterr` at every call would double the cost of a
        cheap study. So we watch them instead, and start over with that care if anything uses them.
        """
        with self._isolated():
            untouched = streams.global_state(), np.geterr()
            sheets = {name: Sheet(start, self.scenario, keep_error) for name in self._calls}
            self.clocks = {name: Clock() for name in self._calls}
            self.parted, deadline = {}, time.monotonic() + seconds
            for rep in range(start, stop, self.block):
                self._step(rep, sheets, first=rep == start)
                end = rep + self.block
                last = end >= stop or time.monotonic() > deadline
                look = (last or rep == start) and not self.seeds_globals
                if look and (streams.global_state(), np.geterr()) != untouched:
                    self.seeds_globals = True
                    return self.run(start, stop, seconds, keep_error)
                if last:
                    break
        return end, sheets

    def data(self, rep: int, size: int | None = None) -> Any:
        """What `draw` returns for the block that starts at `rep`, or for a smaller `size`."""
        self.seeds_globals = True
        with self._isolated():
            return self._data(rep, size or self.block)

    def _step(self, rep: int, sheets: dict[str, Sheet], first: bool) -> None:
        reps = range(rep, rep + self.block)
        try:
            data = self._data(rep, self.block, first)
        except MemoryError:
            raise
        except FAILURES as error:
            self._check_draw()
            self._warning()
            for sheet in sheets.values():
                for each in reps:
                    sheet.fail(each, error, "draw: ")
            self._compare(rep, None)
            return
        if first:
            check_room(data)
        drawn, shows = self._warning(), first and self.shows_data
        look = likeness((data, drawn)) if shows or self.twins else None
        if shows and look:
            self.first_data = hashlib.sha256(look).hexdigest()
        for name, sheet in sheets.items():
            if self.program.batched:
                Block(self._calls[name], self._warning, sheet, data, rep, self.block).apply()
            else:
                self._apply(self._calls[name], sheet, data, rep)
            if drawn:
                for each in reps:
                    sheet.warn(each, f"draw: {drawn}")
        if self.twins:
            self._compare(rep, look)

    def _compare(self, rep: int, own: bytes | None) -> None:
        """Draw each twin's block, and note the twins that differ from this scenario in it."""
        for index in [index for index in self.twins if index not in self.parted]:
            twin, theirs = self.twins[index], None
            twin.seeds_globals = self.seeds_globals
            with suppress(*FAILURES):  # which its own task will meet
                theirs = likeness((twin._data(rep, self.block), self._warning()))
            self._warning()
            if theirs is None or theirs != own:
                how = hashlib.sha256(theirs).hexdigest() if theirs and own else index
                self.parted[index] = f"{rep} {how}"

    def _data(self, rep: int, size: int, watch_rng: bool = False) -> Any:
        self._announce(DRAW, None, rep, size)
        if self.seeds_globals:
            streams.seed_globals(self._global_stream(rep))
        rng = self._stream(rep)
        before = _progress(rng) if watch_rng else None
        data = self._draw(rng, size) if self.program.batched else self._draw(rng)
        if watch_rng:
            self.draw_ignores_rng = _progress(rng) == before
        if data is None:
            raise ShapeError("it returned None")
        if self.program.batched:
            check_batch(data, size)
        return data

    def _check_draw(self) -> None:
        """Raise BrokenDraw unless one of the scenario's first draws succeeds."""
        errors = []
        for trial in range(TRIAL):
            try:
                self._data(trial * self.block, self.block)
                return
            except FAILURES as error:
                errors.append(error)
        raise BrokenDraw from errors[0]

    def _apply(self, call: Function, sheet: Sheet, data: Any, rep: int) -> None:
        try:
            sheet.add(rep, call(data, rep, 1))
        except MemoryError:
            raise
        except FAILURES as error:
            sheet.fail(rep, error)
        if warned := self._warning():
            sheet.warn(rep, warned)

    def _method(self, name: str, key: tuple[object, ...]) -> Callable[[Any, int, int], Any]:
        method, called = self.program.methods[name], self.program.called
        function, wants_rng = self._bind(method, f"method '{name}'", 1)
        family = tuning.family_of(name, method)
        own, for_globals = Streams(*key, "method", family), Streams(*key, "method, global", family)
        who = FIRST_METHOD + list(self.program.methods).index(name)
        sequel = self._sequel(name, key) if name in self.program.sequels else None

        def call(data: Any, rep: int, size: int) -> Any:
            copy = fresh(data)
            self._announce(who, name, rep, size)
            number = rep if size == self.block else rep + (size << 40)  # part of a batch
            if self.seeds_globals:
                streams.seed_globals(for_globals(number))
            rng = own(number) if wants_rng else None
            began = time.perf_counter()
            output = function(copy, rng=rng) if wants_rng else function(copy)
            seconds, clock = time.perf_counter() - began, self.clocks[name]
            if size == self.block and name in called:
                clock.calls += 1
                clock.seconds += seconds
                clock.squares += seconds * seconds
            elif size == self.block:
                clock.first = seconds
                called.add(name)
            return sequel(output, data, number, size) if sequel else output

        return call

    def _sequel(self, name: str, key: tuple[object, ...]) -> Callable[[Any, Any, int, int], Any]:
        """Its random numbers are the same after every method, so all meet the same test set."""
        sequel = self.program.sequels[name]
        own, for_globals = Streams(*key, "evaluate"), Streams(*key, "evaluate, global")
        evaluate, wants_rng = None, False
        if sequel.evaluate:
            evaluate, wants_rng = self._bind(sequel.evaluate, "evaluate", 2, sequel.about)
        truths = {
            column: self._bind(function, "truth", 0, {**sequel.about, "data": None})[0]
            for column, function in sequel.truths.items()
        }

        def follow(output: Any, data: Any, number: int, size: int) -> Any:
            if self.seeds_globals:
                streams.seed_globals(for_globals(number))
            if evaluate:
                rng = {"rng": own(number)} if wants_rng else {}
                output = evaluation.evaluated(evaluate, output, data, **rng)
            shape = (size,) if self.program.batched else ()
            return evaluation.with_truths(output, truths, data, shape) if truths else output

        return follow

    def _announce(self, who: int, method: str | None, rep: int, size: int) -> None:
        if (watch := self._watch) is not None:
            if watch.halts and (halt := watch.halts.get(Call(watch.index, method, rep, size))):
                raise halt.with_traceback(None)
            watch.beacon.show(who, watch.index, rep, size)

    def _bind(
        self, function: Function, role: str, skip: int, more: Mapping[str, Any] | None = None
    ) -> tuple[Function, bool]:
        values = self.program.values
        known = {name: values.get((name, level), level) for name, level in self.scenario.items()}
        known |= more or {}
        names = requested(function, [*known, "rng"], role, skip)
        given = {name: known[name] for name in names if name != "rng"}
        return partial(function, **given), "rng" in names

    def _warning(self) -> str:
        """The first warning since the last look. Undoes a method's change to what warns."""
        if self.seeds_globals and np.geterr() != _FLOAT_ERRORS:
            np.seterr(**_FLOAT_ERRORS)
        if warnings.filters != self._filters:
            warnings.filters[:] = self._filters  # type: ignore[index]
            warnings.simplefilter("always", append=True)  # makes Python forget what it has shown
        if not self._log:
            return ""
        first = self._log[0]
        self._log.clear()
        return f"{first.category.__name__}: {first.message}"

    @contextmanager
    def _isolated(self) -> Iterator[None]:
        """The same warning filters and global generators, in a worker or a notebook."""
        with (
            streams.borrowed_globals(),
            warnings.catch_warnings(record=True) as self._log,
            np.errstate(**_FLOAT_ERRORS),
            joblib.parallel_config("sequential"),  # a method's own n_jobs: the run has the cores
            no_bytecode(),
        ):
            warnings.resetwarnings()
            warnings.simplefilter("always")
            for quiet in (DeprecationWarning, PendingDeprecationWarning, ImportWarning):
                warnings.simplefilter("ignore", quiet)
            warnings.simplefilter("ignore", ResourceWarning)
            self._filters = list(warnings.filters)
            yield


def _progress(rng: np.random.Generator) -> object:
    generator: Any = rng.bit_generator
    return generator.state, generator.seed_seq.n_children_spawned

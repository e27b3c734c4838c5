"""A task, what a worker does with it, and what comes back."""

import sys
import threading
import time
import traceback
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from montestudy.engine import parts
from montestudy.engine.calls import Function, where
from montestudy.engine.design import Scenario
from montestudy.engine.execute import BrokenDraw, Program, Runner
from montestudy.engine.packing import require_versions, unpack
from montestudy.engine.returns import ShapeError
from montestudy.engine.sheets import TOO_MANY_LABELS, TooManyLabels
from montestudy.errors import InputError

_ONE_AT_A_TIME = threading.Lock()  # warning filters and global generators belong to the process


@dataclass(frozen=True)
class Task:
    index: int  # of the scenario, in the plan
    scenario: Scenario
    block: int
    methods: tuple[str, ...]
    start: int
    stop: int
    seconds: float = 0.0  # after which the worker hands back what it has
    seeds_globals: bool = False  # an earlier task found that the study uses them

    @property
    def work(self) -> tuple[int, tuple[str, ...]]:
        return self.index, self.methods

    @property
    def reps(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True)
class Failure:
    """An exception of the user's, as text."""

    text: str
    is_shape: bool  # a mistake in the declaration, rather than an exception


@dataclass
class Result:
    task: Task
    stop: int
    seconds: float = 0.0
    parts: dict[str, bytes] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    broken_draw: Failure | None = None
    draw_ignores_rng: bool = False
    seeds_globals: bool = False


def perform(program: Program | bytes, task: Task, versions: dict[str, str] | None = None) -> Result:
    """Run a task, on one thread. A remote worker first checks that it has the same `versions`."""
    if versions is not None:
        require_versions(versions)
    with _ONE_AT_A_TIME:
        if isinstance(program, bytes):
            program = unpack(program)
        _hold_freed_memory()
        began = time.perf_counter()
        runner = Runner(program, task.scenario, task.methods, task.block)
        runner.seeds_globals = task.seeds_globals
        try:
            with one_thread():
                stop, sheets = runner.run(task.start, task.stop, task.seconds)
        except TooManyLabels:
            raise InputError(TOO_MANY_LABELS) from None
        except BrokenDraw as broken:
            assert broken.__cause__ is not None
            return Result(task, task.start, broken_draw=explain(broken.__cause__, program.draw))
    result = Result(task, stop, time.perf_counter() - began)
    result.draw_ignores_rng, result.seeds_globals = runner.draw_ignores_rng, runner.seeds_globals
    for name, sheet in sheets.items():
        result.parts[name] = parts.encode(sheet, stop, result.seconds / len(sheets))
        if sheet.exception is not None:
            result.failures[name] = explain(sheet.exception, program.methods[name])
    return result


def one_thread() -> AbstractContextManager[Any]:
    """Keep BLAS and OpenMP to one thread. Their rounding depends on how many they have."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


def explain(error: BaseException, function: Function) -> Failure:
    """The user's own traceback, without the engine's frames."""
    if isinstance(error, ShapeError):
        return Failure(f"{where(function)}{error}.", is_shape=True)
    trace = traceback.TracebackException.from_exception(error)
    here = Path(__file__).parent
    trace.stack[:] = [frame for frame in trace.stack if Path(frame.filename).parent != here]
    return Failure("".join(trace.format()).rstrip(), is_shape=False)


@cache
def _hold_freed_memory() -> None:
    """Keep glibc from handing each block's memory back to the system, only to fault it in again.

    That can take a quarter of a run. Once it has freed a large array, it holds twice as much.
    """
    np.empty(30_000_000, np.uint8)


@lru_cache(maxsize=1)
def _thread_pools(imports: int) -> ThreadpoolController:
    """Finding the BLAS libraries is slow, so it is redone only after new imports."""
    return ThreadpoolController()

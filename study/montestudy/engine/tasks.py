"""A task, what a worker does with it, and what comes back."""

import sys
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from montestudy.declare.design import Scenario
from montestudy.engine import parts
from montestudy.engine.authors import source_of
from montestudy.engine.beacon import Beacon, Call
from montestudy.engine.execute import BrokenDraw, Program, Runner, Watch
from montestudy.engine.halts import Death, Halt
from montestudy.engine.sheets import TOO_MANY_LABELS, TooManyLabels
from montestudy.engine.threads import one_thread
from montestudy.engine.tracebacks import Failure, explain
from montestudy.errors import InputError

Work = tuple[int, tuple[str, ...], int]  # a scenario's index, its methods, and how many twins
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
    halts: Mapping[Call, Halt] = field(default_factory=dict)  # calls that must not be made again
    grace: float | None = None  # what a first call takes for imports, if an earlier run shows that
    twins: Mapping[int, Scenario] = field(default_factory=dict)  # expected to have the same data
    shows_data: bool = False  # asks for `first_data`

    @property
    def work(self) -> Work:
        return self.index, self.methods, len(self.twins)

    @property
    def reps(self) -> int:
        return self.stop - self.start


@dataclass
class Result:
    task: Task
    stop: int
    seconds: float = 0.0
    parts: dict[str, bytes] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    broken_draw: Failure | None = None
    death: Death | None = None
    draw_ignores_rng: bool = False
    seeds_globals: bool = False
    first_data: str = ""  # a digest of the first block, if it was asked for and can be had
    parted: dict[int, str] = field(default_factory=dict)  # twins that differed, and a digest of how
    imported: dict[str, str] = field(default_factory=dict)  # the user's modules, with their files


def perform(program: Program, task: Task, beacon: Beacon) -> Result:
    """Run a task in this process, on one thread."""
    with _ONE_AT_A_TIME:
        _hold_freed_memory()
        began, loaded = time.perf_counter(), set(sys.modules)
        watch = Watch(beacon, task.index, task.halts)
        runner = Runner(program, task.scenario, task.methods, task.block, watch)
        runner.seeds_globals, runner.shows_data = task.seeds_globals, task.shows_data
        for index, scenario in task.twins.items():
            runner.twins[index] = Runner(
                program, scenario, (), task.block, Watch(beacon, index, {})
            )
        try:
            with one_thread():
                stop, sheets = runner.run(task.start, task.stop, task.seconds)
        except TooManyLabels:
            raise InputError(TOO_MANY_LABELS) from None
        except BrokenDraw as broken:
            assert broken.__cause__ is not None
            return Result(task, task.start, broken_draw=explain(broken.__cause__, program.draw))
        finally:
            beacon.clear()
    result = Result(task, stop, time.perf_counter() - began)
    result.draw_ignores_rng, result.seeds_globals = runner.draw_ignores_rng, runner.seeds_globals
    result.first_data, result.parted = runner.first_data, runner.parted
    if len(sys.modules) != len(loaded):
        new = sys.modules.keys() - loaded
        result.imported = {name: file for name in new if (file := source_of(name))}
    for name, sheet in sheets.items():
        share = result.seconds / len(sheets)
        result.parts[name] = parts.encode(sheet, stop, share, runner.clocks[name])
        if sheet.exception is not None:
            evaluate = program.sequels[name].evaluate if name in program.sequels else None
            result.failures[name] = explain(sheet.exception, evaluate or program.methods[name])
    return result


@cache
def _hold_freed_memory() -> None:
    """Keep glibc from handing each block's memory back to the system, only to fault it in again.

    That can take a quarter of a run. Once it has freed a large array, it holds twice as much.
    """
    np.empty(30_000_000, np.uint8)

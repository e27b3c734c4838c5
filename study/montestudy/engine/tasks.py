"""What travels to a worker, what the worker does with it, and what comes back.

Pickles only ever travel between a run and its own workers. None is stored.
"""

import io
import pickle
import random
import sys
import threading
import time
import traceback
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np
from threadpoolctl import ThreadpoolController

import montestudy
from montestudy.engine import parts
from montestudy.engine.calls import Function, where
from montestudy.engine.design import Scenario
from montestudy.engine.execute import BrokenDraw, Program, Runner
from montestudy.engine.fingerprint import GLOBAL_GENERATORS, Fingerprint, digest, is_users, version
from montestudy.engine.outcomes import ShapeError
from montestudy.engine.plan import Plan
from montestudy.errors import InputError, RunError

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
            program = _unpack(program)
        began = time.perf_counter()
        runner = Runner(program, task.scenario, task.methods, task.block)
        runner.seeds_globals = task.seeds_globals
        try:
            with one_thread():
                stop, sheets = runner.run(task.start, task.stop, task.seconds)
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


def pack(plan: Plan) -> bytes:
    """The program with the user's code by value, so that a worker needs none of their files."""
    modules = {n: m for f in plan.fingerprints.values() for n, m in f.modules.items()}
    imported = {name for f in plan.fingerprints.values() for name in f.imported}
    parents = {name.partition(".")[0] for name in imported}
    installed = {name: modules[name] for name in sorted(imported | parents)}
    scopes = [  # cloudpickle sends only the globals that a function names
        (function, {k: v for k, v in function.__globals__.items() if not k.startswith("__")})
        for found in plan.fingerprints.values()
        for function in found.open_ended
    ]
    registered = cloudpickle.list_registry_pickle_by_value()
    loaded = [sys.modules[name] for name in list(sys.modules) if "." not in name and is_users(name)]
    by_value = {module for module in loaded if module.__name__ in sys.modules.keys() - registered}
    for module in by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        file = io.BytesIO()
        _Pickler(file, list(plan.fingerprints.values())).dump((plan.program, installed, scopes))
    except Exception as error:
        raise InputError(
            f"The study cannot be sent to workers: {error}. Create that object inside the "
            "function that uses it, or run with --jobs 1."
        ) from error
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue()


def required_versions(plan: Plan) -> dict[str, str]:
    return {**plan.libraries, "montestudy": _own_version()}


def require_versions(versions: dict[str, str]) -> None:
    for name, wanted in versions.items():
        try:
            found = _own_version() if name == "montestudy" else version(name)
        except ImportError:
            found = "none"
        if found != wanted:
            raise RunError(
                f"A worker has {name} {found}, and this machine has {wanted}. Their results "
                "could differ, so install the same versions on both."
            )


@cache
def _own_version() -> str:
    """Our release and a digest of our source, which workers import rather than receive."""
    files = sorted(Path(montestudy.__file__).parent.rglob("*.py"))
    return f"{montestudy.__version__} (source {digest([f.read_bytes() for f in files])[:8]})"


@lru_cache(maxsize=1)
def _unpack(packed: bytes) -> Program:
    program, modules, scopes = pickle.loads(packed)
    sys.modules.update(modules)
    for function, scope in scopes:
        function.__globals__.update(scope)
    return program


@lru_cache(maxsize=1)
def _thread_pools(imports: int) -> ThreadpoolController:
    """Finding the BLAS libraries is slow, so it is redone only after new imports."""
    return ThreadpoolController()


class _Pickler(cloudpickle.Pickler):
    """Sends of a user's module only what the study reaches.

    A global generator goes as a reference, since a copy would repeat its numbers in each worker.
    """

    def __init__(self, file: io.BytesIO, fingerprints: list[Fingerprint]):
        super().__init__(file)
        self._fingerprints = fingerprints

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, np.random.RandomState | random.Random):
            for index, generator in enumerate(GLOBAL_GENERATORS):
                if item is generator:
                    return _global_generator, (index,)
        if isinstance(item, ModuleType) and is_users(item.__name__):
            names = {"__file__", "__package__"}.union(
                *(found.names[id(vars(item))] for found in self._fingerprints)
            )
            state = {name: getattr(item, name) for name in sorted(names) if hasattr(item, name)}
            return _module, (item.__name__,), state
        if isinstance(item, type(_unpack)) and is_users(item.__module__):
            return _cached, (item.__wrapped__, item.cache_parameters())  # else sent by name
        return super().reducer_override(item)


def _module(name: str) -> ModuleType:
    return ModuleType(name)


def _cached(function: Function, parameters: dict[str, Any]) -> Function:
    return lru_cache(**parameters)(function)


def _global_generator(index: int) -> Any:
    return GLOBAL_GENERATORS[index]

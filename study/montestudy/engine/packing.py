"""Send a study's code to workers, and check that they have the same libraries.

Pickles only ever travel between a run and its own workers. None is stored.
"""

import io
import pickle
import random
import sys
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np

import montestudy
from montestudy.engine.calls import Function
from montestudy.engine.execute import Program
from montestudy.engine.fingerprint import GLOBAL_GENERATORS, Fingerprint, digest, is_users, version
from montestudy.engine.plan import Plan
from montestudy.errors import InputError, RunError


def pack(plan: Plan) -> bytes:
    """The program with the user's code by value, so that a worker needs none of their files."""
    modules = {n: m for f in plan.reached for n, m in f.modules.items()}
    imported = {name for f in plan.reached for name in f.imported}
    parents = {name.partition(".")[0] for name in imported}
    installed = {name: modules[name] for name in sorted(imported | parents)}
    scopes = [  # cloudpickle sends only the globals that a function names
        (function, {k: v for k, v in function.__globals__.items() if not k.startswith("__")})
        for found in plan.reached
        for function in found.open_ended
    ]
    registered = cloudpickle.list_registry_pickle_by_value()
    loaded = [sys.modules[name] for name in list(sys.modules) if "." not in name and is_users(name)]
    by_value = {module for module in loaded if module.__name__ in sys.modules.keys() - registered}
    for module in by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        file = io.BytesIO()
        _Pickler(file, plan.reached).dump((plan.program, installed, scopes))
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
def unpack(packed: bytes) -> Program:
    program, modules, scopes = pickle.loads(packed)
    sys.modules.update(modules)
    for function, scope in scopes:
        function.__globals__.update(scope)
    return program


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
        if isinstance(item, type(unpack)) and is_users(item.__module__):
            return _cached, (item.__wrapped__, item.cache_parameters())  # else sent by name
        return super().reducer_override(item)


def _module(name: str) -> ModuleType:
    return ModuleType(name)


def _cached(function: Function, parameters: dict[str, Any]) -> Function:
    return lru_cache(**parameters)(function)


def _global_generator(index: int) -> Any:
    return GLOBAL_GENERATORS[index]

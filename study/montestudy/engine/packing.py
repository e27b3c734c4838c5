"""Decide what a worker receives, so that the user's code runs there as it does here.

The user's modules go by value, so a worker needs none of their files. Of each it gets the globals
that the code mentions anywhere: as a name, or as a word in a text such as a formula. That is more
than it needs, on purpose, and an extra that cannot be pickled is left out.

Pickles only ever travel between a run and its own workers. None is stored.
"""

import io
import random
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import _lru_cache_wrapper
from pathlib import Path
from types import FunctionType, ModuleType
from typing import IO, Any

import cloudpickle
import numpy as np

from montestudy.declare.study import Study
from montestudy.engine import bytecode, unpacking
from montestudy.engine.authors import is_installed, is_users
from montestudy.engine.plan import Plan
from montestudy.engine.streams import GLOBAL_GENERATORS
from montestudy.errors import InputError

LONGEST_TEXT = 5000  # that is searched for names
_BY_NAME = {"getattr", "vars", "__dict__"}
_WORD = re.compile(r"[^\W\d]\w*")


def pack(plan: Plan, file: IO[bytes]) -> None:
    """Write the surroundings, and then the program with the user's modules."""
    settings = sys.modules["sklearn"].get_config() if "sklearn" in plan.libraries else None
    folders = [str(Path(entry).absolute()) for entry in sys.path if not is_installed(entry)]
    surroundings = unpacking.Surroundings(
        str(Path.cwd()), folders, sys.argv, sys.getrecursionlimit(), settings
    )
    cloudpickle.dump(surroundings, file)
    try:
        with _by_value():
            _Pickler(file).dump((plan.program, _globals_for(plan)))
    except Exception as error:
        raise InputError(
            f"The study cannot be sent to workers: {error}. Create that object inside the "
            "function that uses it, or run with --jobs 1 and no time limit."
        ) from error
    file.flush()


def _globals_for(plan: Plan) -> list[tuple[ModuleType, dict[str, Any]]]:
    """Take in what is mentioned, and then what that mentions, until nothing is new."""
    found = _Survey()
    found.visit((plan.program, [*plan.scenarios]))
    chosen: dict[ModuleType, dict[str, Any]] = {}
    tried: set[tuple[ModuleType, str]] = set()
    while True:
        wanted = {
            (module, name)
            for module in found.modules()
            for name in list(vars(module))
            if name in found.words or (module in found.opened and not name.startswith("_"))
        }
        if not wanted - tried:
            return [(module, chosen.get(module, {})) for module in found.modules()]
        for module, name in wanted - tried:
            tried.add((module, name))
            value = vars(module)[name]
            if not isinstance(value, Study) and not name.startswith("__") and found.tries(value):
                chosen.setdefault(module, {})[name] = value


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: Any):
        super().__init__(file)
        self.globals_ref |= {id(vars(module)): _Scope(module) for module in _users_modules()}

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, np.random.RandomState | random.Random):
            for index, generator in enumerate(GLOBAL_GENERATORS):
                if item is generator:  # a copy would repeat its numbers in each worker
                    return unpacking.global_generator, (index,)
        if isinstance(item, _Scope):
            return vars, (item.module,)
        if isinstance(item, ModuleType) and _goes_by_value(item):
            own = {k: vars(item)[k] for k in ("__file__", "__package__") if k in vars(item)}
            if "__path__" in vars(item):
                own["__path__"] = list(item.__path__)
            return unpacking.module, (item.__name__, own, item.__spec__ is not None)
        if isinstance(item, _lru_cache_wrapper) and is_users(item.__module__):
            return unpacking.cached, (item.__wrapped__, item.cache_parameters())  # else by name
        if type(item) is np.ndarray and not (item.flags.forc or item.dtype.hasobject):
            return unpacking.strided, (item.copy(), item.strides)
        return super().reducer_override(item)


class _Scope(dict[str, Any]):
    """Stands for a module's own dict, so that its functions have that for their globals again."""

    def __init__(self, module: ModuleType):
        self.module = module


class _Survey:
    """What some objects mention, found by pickling them into nothing."""

    def __init__(self) -> None:
        self.words: set[str] = set()
        self.opened: set[ModuleType] = set()  # whose globals may be looked up by any name
        self._met: set[ModuleType] = set()
        self._looks_up_names = False
        self._candidates = _users_modules()

    def visit(self, value: Any) -> None:
        pickler = type("Scout", (_Pickler,), {"persistent_id": staticmethod(self._notice)})
        pickler(_Nowhere()).dump(value)

    def tries(self, value: Any) -> bool:
        try:
            self.visit(value)
        except Exception:
            return False
        return True

    def modules(self) -> list[ModuleType]:
        """Those that were met, or whose names were: a function may import one as it runs."""
        named = {each for each in self._candidates if self.words >= set(each.__name__.split("."))}
        found = self._met | named
        inside = [f"{each.__name__}." for each in found]
        packages = (each for each in self._candidates if "__path__" in vars(each))
        found |= {
            each for each in packages if any(x.startswith(f"{each.__name__}.") for x in inside)
        }
        if self._looks_up_names:
            self.opened |= {each for each in found if each.__name__ != "__main__"}
        return sorted(found, key=lambda module: module.__name__)

    def _notice(self, item: Any) -> None:
        if isinstance(item, str):
            if len(item) < LONGEST_TEXT:
                self.words.update(_WORD.findall(item))
        elif isinstance(item, ModuleType) and _goes_by_value(item):
            self._met.add(item)
        elif isinstance(item, FunctionType) and is_users(item.__globals__.get("__name__")):
            reading = bytecode.read(item.__code__)
            sees_all = any(chain[0] in bytecode.SEES_ALL_GLOBALS for chain in reading.chains)
            self._looks_up_names |= any(_BY_NAME.intersection(chain) for chain in reading.chains)
            home = [each for each in self._candidates if vars(each) is item.__globals__]
            self.opened.update(home if sees_all or bytecode.finds_its_module(reading) else ())


class _Nowhere(io.RawIOBase):
    def write(self, data: Any) -> int:
        return memoryview(data).nbytes


def _users_modules() -> list[ModuleType]:
    loaded = [module for name, module in list(sys.modules.items()) if is_users(name)]
    return [each for each in loaded if isinstance(each, ModuleType) and _goes_by_value(each)]


def _goes_by_value(module: ModuleType) -> bool:
    """A compiled extension of the user's cannot, and must be found by its name."""
    return is_users(module.__name__) and (vars(module).get("__file__") or ".py")[-3:] != ".so"


@contextmanager
def _by_value() -> Iterator[None]:
    registered = cloudpickle.list_registry_pickle_by_value()
    tops = {each for each in _users_modules() if "." not in each.__name__}
    new = [each for each in tops if each.__name__ in sys.modules.keys() - registered]
    for module in new:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in new:
            cloudpickle.unregister_pickle_by_value(module)

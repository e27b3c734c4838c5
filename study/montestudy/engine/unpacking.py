"""Rebuild a study's code and surroundings in a worker, whose process serves that one run."""

import os
import pickle
import runpy
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType
from typing import IO, Any, NamedTuple

import numpy as np

from montestudy.engine.execute import Program
from montestudy.engine.streams import GLOBAL_GENERATORS


class Surroundings(NamedTuple):
    folder: str
    import_path: list[str]  # less the libraries
    arguments: list[str]
    recursion_limit: int
    sklearn: dict[str, Any] | None


def unpack(file: IO[bytes]) -> Program:
    around = pickle.load(file)
    with suppress(OSError):  # another machine may have no such folder
        os.chdir(around.folder)
    sys.path += [folder for folder in around.import_path if folder not in sys.path]
    sys.argv = around.arguments
    sys.setrecursionlimit(around.recursion_limit)
    if around.sklearn:
        __import__("sklearn").set_config(**around.sklearn)
    program, modules = pickle.load(file)
    for each, names in modules:
        vars(each).update(names)
    return program


def module(name: str, attributes: dict[str, Any], is_importable: bool) -> ModuleType:
    """Code that is first imported here may want a name that was not sent. Its file has that."""
    made = sys.modules[name] = ModuleType(name)
    vars(made).update(attributes)

    @cache
    def from_file() -> dict[str, Any]:
        file = attributes.get("__file__")
        return runpy.run_path(file, run_name=name) if file and Path(file).exists() else {}

    def missing(attribute: str) -> Any:
        if attribute.startswith("__") or attribute not in from_file():
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        return from_file()[attribute]

    if is_importable and name != "__main__" and "__path__" not in attributes:
        vars(made)["__getattr__"] = missing
    return made


def cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Callable[..., Any]:
    return lru_cache(**parameters)(function)


def global_generator(index: int) -> Any:
    return GLOBAL_GENERATORS[index]


def strided(values: np.ndarray, strides: tuple[int, ...]) -> np.ndarray:
    """An array laid out as a view was, since the rounding of a sum depends on its layout."""
    spans = [stride * (length - 1) for stride, length in zip(strides, values.shape, strict=True)]
    memory = np.zeros(sum(map(abs, spans)) + values.itemsize, np.uint8)
    start = -sum(span for span in spans if span < 0)
    view = np.ndarray(values.shape, values.dtype, memory, start, strides)
    view[...] = values
    return view

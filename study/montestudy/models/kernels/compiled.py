"""Compile a kernel with numba, and keep the result in the user's cache folder.

numba notices edits only to a kernel's own file. So whatever kernels share lives in inner.py, and
the cache folder is named after the content of that file and this one.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.compiler import Compiler
from platformdirs import user_cache_dir

# Sums may be reordered, so that they vectorise. Infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
_OPTIONS["no_cfunc_wrapper"] = True  # nothing is called from C, and that saves compiling
_FILES = Path(__file__), Path(__file__).with_name("inner.py")
_SHARED = f"{zlib.crc32(b''.join(file.read_bytes() for file in _FILES)):08x}"


class _SelfContained(Compiler):
    """Makes a kernel call its own copies of the helpers, as it does when loaded from the cache.

    The process that compiles it would otherwise call the first copies that it made. Those are
    optimised apart from the kernel, and so their sums may round differently.
    """

    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any):
        library = target.codegen().create_library("kernel")
        library.enable_object_caching()
        optimise = library._optimize_final_module

        def optimise_and_seal() -> None:
            optimise()
            for function in library._final_module.functions:
                if not function.is_declaration and function.linkage.name == "linkonce_odr":
                    function.linkage = "internal"

        library._optimize_final_module = optimise_and_seal
        super().__init__(typing, target, library, *rest)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    config: Any = numba.config
    chosen = config.CACHE_DIR
    config.CACHE_DIR = str(Path(chosen or user_cache_dir("montestudy"), _SHARED))
    try:
        return numba.njit(cache=True, pipeline_class=_SelfContained, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable, so compile in each process
        return numba.njit(pipeline_class=_SelfContained, **_OPTIONS)(function)
    finally:
        config.CACHE_DIR = chosen


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that only kernels call. It is compiled and cached as part of them."""
    return numba.njit(**_OPTIONS)(function)

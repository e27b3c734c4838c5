"""Compile a kernel with numba, and keep the result in the user's cache folder.

numba notices edits only to a kernel's own file. So whatever kernels share lives in inner.py, and
the cache folder is named after the content of that file and this one.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from platformdirs import user_cache_dir

# Sums may be reordered, so that they vectorise. Infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
_OPTIONS["no_cfunc_wrapper"] = True  # nothing is called from C, and that saves compiling
_FILES = Path(__file__), Path(__file__).with_name("inner.py")
_SHARED = f"{zlib.crc32(b''.join(file.read_bytes() for file in _FILES)):08x}"


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    config: Any = numba.config
    chosen = config.CACHE_DIR
    config.CACHE_DIR = str(Path(chosen or user_cache_dir("montestudy"), _SHARED))
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable, so compile in each process
        return numba.njit(**_OPTIONS)(function)
    finally:
        config.CACHE_DIR = chosen


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that only kernels call. It is compiled and cached as part of them."""
    return numba.njit(**_OPTIONS)(function)

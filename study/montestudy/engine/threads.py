"""Keep BLAS and OpenMP to one thread. Their rounding depends on how many they have."""

import os
import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController


def one_thread() -> AbstractContextManager[Any]:
    return _thread_pools(len(sys.modules)).limit(limits=1)


def can_limit() -> bool:
    """Apple's Accelerate obeys only a variable that is set before the process starts."""
    blas = np.show_config("dicts").get("Build Dependencies", {}).get("blas", {})
    return blas.get("name") != "accelerate" or os.environ.get("VECLIB_MAXIMUM_THREADS") == "1"


@lru_cache(maxsize=1)
def _thread_pools(imports: int) -> ThreadpoolController:
    """Finding the BLAS libraries is slow, so it is redone only after new imports."""
    return ThreadpoolController()

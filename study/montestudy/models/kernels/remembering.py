"""Spare a learner the fit that another has just made as its own, or as its start."""

from collections.abc import Callable
from typing import Any

import numpy as np


def remembering(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """For a kernel that takes arrays, leaves them as they are, and returns a tuple of arrays."""
    last: tuple[object, tuple[np.ndarray, ...]] = None, ()

    def call(*arrays: np.ndarray) -> tuple[np.ndarray, ...]:
        nonlocal last
        given, known = [(array.shape, array.dtype, array.tobytes()) for array in arrays], last
        if given != known[0]:
            last = known = given, kernel(*arrays)
        return tuple(array.copy() for array in known[1])

    call.keyed_as = kernel  # type: ignore[attr-defined]
    return call

"""Collect what one method returns over a range of replicates."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

STATUSES = ("ok", "warning", "error")
WARNING, ERROR = 1, 2
MAX_COLUMNS = 1000
MAX_MESSAGE = 500
_SCALARS = frozenset({float, np.float64, int, np.int64, bool, np.bool_})


class ShapeError(Exception):
    """A function returned something that a table cannot hold. The text says what."""


class Sheet:
    """The outcomes, statuses and messages of one method for replicates from `start` on."""

    def __init__(self, start: int, factors: Collection[str], watch: int | None = None):
        self.start, self._watch = start, watch
        self.notes: dict[int, tuple[int, str]] = {}
        self.exception: BaseException | None = None  # the first, or that of replicate `watch`
        self.vectors: set[str] = set()
        self._taken = {"method", "rep", "status", "message", *factors}
        self._reps: dict[str, list[Any]] = defaultdict(list)
        self._values: dict[str, list[Any]] = defaultdict(list)

    def add(self, rep: int, result: Any) -> None:
        """Record what a plain method returned."""
        known = type(result) is dict and result and result.keys() <= self._values.keys()
        if not (known and _SCALARS.issuperset(map(type, result.values()))):
            result = {name: float(value) for name, value in self.columns(result, ()).items()}
        for name, value in result.items():
            self._reps[name].append(rep)
            self._values[name].append(value)

    def add_batch(self, rep: int, columns: dict[str, np.ndarray]) -> None:
        for name, values in columns.items():
            self._reps[name].append(np.arange(rep, rep + len(values)))
            self._values[name].append(values)

    def warn(self, rep: int, message: str) -> None:
        self.notes.setdefault(rep, (WARNING, message[:MAX_MESSAGE]))

    def fail(self, rep: int, error: BaseException, source: str = "") -> None:
        message = f"{source}{type(error).__name__}"
        with suppress(Exception):  # the user's own class may fail to print
            message += f": {error}"
        self.notes[rep] = (ERROR, message[:MAX_MESSAGE])
        if self.exception is None and self._watch in (None, rep):
            self.exception = error

    def columns(self, result: Any, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
        """Split a result into named arrays of `shape`. A vector `v` becomes v_1, v_2 and so on."""
        if hasattr(result, "_asdict"):
            result = result._asdict()
        if result is None or isinstance(result, tuple):
            found = "None" if result is None else "a tuple"
            raise ShapeError(f'it returned {found}, not a dict such as {{"estimate": ...}}')
        if not hasattr(result, "items") or (shape and getattr(result, "ndim", 0) == 1):
            result = {"estimate": result}
        columns: dict[str, np.ndarray] = {}
        for name, value in result.items():
            array = _numbers(name, value, shape)
            if array.shape == shape:
                new = {name: array}
            else:
                self.vectors.add(name)
                new = {f"{name}_{j + 1}": array[..., j] for j in range(array.shape[-1])}
            for clash in new.keys() & (self._taken | columns.keys()):
                raise ShapeError(f"its outcome '{clash}' has the name of another column")
            columns |= new
        if not 0 < len(columns) <= MAX_COLUMNS:
            raise ShapeError(f"it returned {len(columns):,} outcomes, not 1 to {MAX_COLUMNS:,}")
        return columns

    def finish(self, stop: int) -> tuple[dict[str, np.ndarray], dict[str, int]]:
        """Whole columns, NaN where nothing was returned, and the replicate where each begins."""
        columns, first = {}, {}
        for name, values in self._values.items():
            join: Any = np.concatenate if isinstance(values[0], np.ndarray) else np.array
            reps, returned = join(self._reps[name]), join(values).astype(float, copy=False)
            for rep in reps[~np.isfinite(returned)].tolist():
                self.warn(rep, f"{name} is not finite")
            if len(reps) == stop - self.start:
                columns[name] = returned
            else:
                columns[name] = np.full(stop - self.start, np.nan)
                columns[name][reps - self.start] = returned
            first[name] = int(reps[0])
        return columns, first


def _numbers(name: Any, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """One outcome as floats, with one number or one vector for each replicate."""
    if not isinstance(name, str):
        raise ShapeError(f"the name of an outcome must be text, not {name!r}")
    try:
        array = np.asarray(
            float(value) if isinstance(value, Real) else np.nan if value is None else value
        )
        array = array.astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise ShapeError(f"its outcome '{name}' is {value!r:.60}, not a number") from None
    if shape == (1,) and array.ndim == 0:
        array = array.reshape(1)
    if array.shape[: len(shape)] != shape or array.ndim > len(shape) + 1:
        wanted = f"{shape[0]} values, one for each data set" if shape else "a number or a vector"
        raise ShapeError(f"its outcome '{name}' has shape {array.shape}, but must be {wanted}")
    return array

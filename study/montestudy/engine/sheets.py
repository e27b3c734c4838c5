"""Collect what one method returns over a range of replicates."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from montereport.io.outcomes import by_label, by_position, role_of
from montestudy.engine import returns
from montestudy.engine.halts import Halt
from montestudy.engine.returns import Shape, ShapeError, Value

STATUSES = ("ok", "warning", "error")
WARNING, ERROR = 1, 2
MAX_COLUMNS = 10_000  # of one replicate
MAX_LABELS = 10_000  # of all replicates together
MAX_MESSAGE = 500
TOO_MANY_LABELS = (
    f"A method returns vectors with over {MAX_LABELS:,} different labels. If the labels do not "
    "say which element is which, leave them out with .to_numpy()."
)
TEXT = "text:"  # starts the name of a stored column of text
_SCALARS = frozenset({float, np.float64, int, np.int64, bool, np.bool_})
_BOOLEANS = frozenset({bool, np.bool_})
_OPEN_ENDS = {"lower": -np.inf, "upper": np.inf, "df": np.inf}


class TooManyLabels(BaseException):
    """A fault of the whole cell. It passes the handlers that record one replicate's failure."""


@dataclass
class Returned:
    """What a method returned, each thing with the first replicate at which it did.

    So the records of several ranges merge into the same, however the replicates were divided.
    """

    first: dict[str, int] = field(default_factory=dict)  # of each column of numbers
    valued: dict[str, int] = field(default_factory=dict)  # the same, not counting NaN
    texts: dict[str, int] = field(default_factory=dict)
    elements: dict[str, list[Any]] = field(default_factory=dict)  # a column's vector and label
    orders: dict[str, list[Any]] = field(default_factory=dict)  # a vector's [replicate, labels]
    booleans: dict[str, int] = field(default_factory=dict)  # as `first`, for True or False


def merged(records: Iterable[Returned], reps: float = np.inf) -> Returned:
    """What was returned within the first `reps` replicates."""
    total = Returned()
    for record in records:
        for kind in ("first", "valued", "texts", "booleans"):
            firsts = getattr(total, kind)
            for name, rep in getattr(record, kind).items():
                if rep < min(reps, firsts.get(name, reps)):
                    firsts[name] = rep
        total.elements |= {name: at for name, at in record.elements.items() if name in total.first}
        for vector, orders in record.orders.items():
            if early := [order for order in orders if order[0] < reps]:
                total.orders.setdefault(vector, []).extend(early)
    return total


def neighbours(labels: Iterable[str]) -> Iterable[tuple[str | None, str | None]]:
    """Each label with the next, with None before the first and after the last."""
    return itertools.pairwise([None, *labels, None])


def is_usable(name: str, values: np.ndarray) -> np.ndarray:
    """Finite, or the open end of a one-sided interval, or the df of a normal one."""
    _, role = role_of(name) or (name, "")
    return np.isfinite(values) | (values == _OPEN_ENDS.get(role, np.nan))


def one_line(error: BaseException) -> str:
    with suppress(Exception):  # the user's own class may fail to print
        return f"{type(error).__name__}: {error}"
    return type(error).__name__


class Sheet:
    """The outcomes, statuses and messages of one method for replicates from `start` on."""

    def __init__(self, start: int, factors: Collection[str], watch: int | None = None):
        self.start, self._watch = start, watch
        self.notes: dict[int, tuple[int, str]] = {}
        self.exception: BaseException | None = None  # the first, or that of replicate `watch`
        self.retry_above: float | None = None  # see `Halt`
        self._returned = Returned()
        self._unusable: dict[int, str] = {}  # the first such outcome of a replicate
        self._taken = {"method", "rep", "status", "message", *factors}
        self._reps: dict[str, list[Any]] = defaultdict(list)
        self._values: dict[str, list[Any]] = defaultdict(list)
        self._texts: dict[str, dict[int, str | None]] = defaultdict(dict)
        self._neighbours: dict[str, set[Any]] = defaultdict(set)

    def add(self, rep: int, result: Any) -> None:
        """Record what a plain method returned."""
        known = type(result) is dict and result and result.keys() <= self._values.keys()
        if not (known and _SCALARS.issuperset(map(type, result.values()))):
            columns = self._columns(rep, self.check(result, ()), ())
            result = {name: float(value) for name, value in columns.items()}
        for name, value in result.items():
            self._reps[name].append(rep)
            self._values[name].append(value)
            if type(value) in _BOOLEANS:
                self._returned.booleans.setdefault(name, rep)
            elif not math.isfinite(value):
                self._inspect(name, rep, np.array([value]))

    def add_batch(self, rep: int, values: dict[str, Value], size: int) -> None:
        """Record what a batched method returned, once it has been through `check`."""
        for name, column in self._columns(rep, values, (size,)).items():
            self._reps[name].append(np.arange(rep, rep + size))
            self._values[name].append(column)
            if not np.isfinite(column).all():
                self._inspect(name, rep, column)

    def check(self, result: Any, shape: Shape) -> dict[str, Value]:
        """Read a result, and raise ShapeError unless a table can hold it. Records nothing."""
        values, taken = returns.read(result, shape), set(self._taken)
        for name, value in values.items():
            for column in _names(name, value, shape):
                if column in taken:
                    raise ShapeError(f"its outcome '{column}' has the name of another column")
                taken.add(column)
        if (count := len(taken) - len(self._taken)) > MAX_COLUMNS:
            raise ShapeError(f"it returned {count:,} outcomes, not 1 to {MAX_COLUMNS:,}")
        return values

    def warn(self, rep: int, message: str) -> None:
        self.notes.setdefault(rep, (WARNING, message[:MAX_MESSAGE]))

    def fail(self, rep: int, error: BaseException, source: str = "") -> None:
        self.notes[rep] = (ERROR, f"{source}{one_line(error)}"[:MAX_MESSAGE])
        self.notice(error)
        if self.exception is None and self._watch in (None, rep):
            self.exception = error

    def notice(self, error: BaseException) -> None:
        """A halted call marks the work, even if its halves succeed: they draw other numbers."""
        if isinstance(error, Halt):
            so_far = math.inf if self.retry_above is None else self.retry_above
            self.retry_above = min(so_far, error.retry_above)

    def finish(self, stop: int) -> tuple[dict[str, np.ndarray], Returned]:
        """Whole columns, NaN or None where nothing was returned, and what they are."""
        columns, record = {}, self._returned
        for rep, name in self._unusable.items():
            self.warn(rep, f"{name} is not finite")
        for name, values in self._values.items():
            join: Any = np.concatenate if isinstance(values[0], np.ndarray) else np.array
            reps, numbers = join(self._reps[name]), join(values).astype(float, copy=False)
            if len(reps) == stop - self.start:
                columns[name] = numbers
            else:
                columns[name] = np.full(stop - self.start, np.nan)
                columns[name][reps - self.start] = numbers
            record.first[name] = int(reps[0])
            if len(valued := reps[~np.isnan(numbers)]):
                record.valued[name] = int(valued[0])
        for name, texts in self._texts.items():
            columns[TEXT + name] = np.array([*map(texts.get, range(self.start, stop))], object)
            record.texts[name] = min(texts)
        return columns, record

    def _columns(self, rep: int, values: dict[str, Value], shape: Shape) -> dict[str, np.ndarray]:
        """Keep the texts and the labels, and return the columns of numbers."""
        columns = {}
        for name, value in values.items():
            for column in _names(name, value, shape) if value.is_boolean else ():
                self._returned.booleans.setdefault(column, rep)
            if value.array.dtype == object:
                self._texts[name].update(enumerate(value.array.flat, rep))
            elif value.array.shape == shape:
                columns[name] = value.array
            else:
                for k, column in enumerate(_names(name, value, shape)):
                    columns[column] = value.array[..., k]
                    self._returned.elements[column] = [name, value.labels and value.labels[k]]
                if value.labels is not None:
                    self._note_order(name, rep, value.labels)
        return columns

    def _inspect(self, name: str, rep: int, values: np.ndarray) -> None:
        whole = self._returned.elements.get(name, [name])[0]
        for row in np.flatnonzero(~is_usable(whole, values)).tolist():
            self._unusable.setdefault(rep + row, name)

    def _note_order(self, vector: str, rep: int, labels: tuple[str, ...]) -> None:
        """Keep an order only if it puts two labels side by side for the first time."""
        if not self._neighbours[vector].issuperset(neighbours(labels)):
            self._neighbours[vector].update(neighbours(labels))
            self._returned.orders.setdefault(vector, []).append([rep, list(labels)])
        if len(self._returned.elements) > MAX_LABELS:
            raise TooManyLabels


def _names(name: str, value: Value, shape: Shape) -> list[str]:
    """The columns of one outcome."""
    if value.array.shape == shape:
        return [name]
    if value.labels is not None:
        return [by_label(name, label) for label in value.labels]
    return [by_position(name, k) for k in range(value.array.shape[-1])]

"""Columns of replicates that are read in chunks, so that memory does not grow with their length."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

CHUNK = 2**16


class Origin(NamedTuple):
    """Where a column comes from. Those of one `stream` line up replicate by replicate."""

    stream: str = ""
    levels: Mapping[str, Any] | None = None  # with the method


class Column:
    """One value for each replicate, NaN where there is none. `read(start, stop)` fetches some.

    It remembers its last chunk, so columns that are read in step share their work.
    """

    def __init__(self, length: int, read: Callable[[int, int], np.ndarray], origin: Origin):
        self.length, self.origin = length, origin
        self._read = read
        self._last = -1, np.empty(0)
        self.remembers = True

    @classmethod
    def of(cls, values: np.ndarray, origin: Origin = Origin()) -> "Column":  # noqa: B008
        return cls(len(values), lambda start, stop: values[start:stop], origin)

    def __reduce__(self) -> tuple[Any, ...]:
        return Column.of, (self.read(0, self.length), self.origin)

    def chunks(self, length: int | None = None) -> Iterator[np.ndarray]:
        stop = self.length if length is None else length
        for start in range(0, stop, CHUNK):
            yield self.read(start, min(start + CHUNK, stop))

    def read(self, start: int, stop: int) -> np.ndarray:
        if start % CHUNK or stop - start > CHUNK or not self.remembers:
            return self._read(start, stop)
        if self._last[0] != start:
            self._last = start, self._read(start, min(start + CHUNK, self.length))
        return self._last[1][: stop - start]

    def head(self, stop: int) -> np.ndarray:
        """The first values in one piece, even if that is less than a chunk."""
        return self._read(0, stop)

    @cached_property
    def whole(self) -> np.ndarray:
        return self.read(0, self.length)

    @cached_property
    def count(self) -> int:
        """Of the finite values."""
        return sum(int(np.count_nonzero(np.isfinite(chunk))) for chunk in self.chunks())

    @cached_property
    def centre(self) -> float:
        """A value near the mean. Powers taken about it lose no precision."""
        for chunk in self.chunks():
            if len(finite := chunk[np.isfinite(chunk)]):
                return float(finite[0] if finite.min() == finite.max() else finite.mean())
        return 0.0


def is_missing(values: np.ndarray) -> np.ndarray:
    """Where numbers are NaN, or texts are None."""
    return np.equal(values, np.array(None)) if values.dtype == object else np.isnan(values)


def joined(function: Callable[..., np.ndarray], *columns: Column) -> Column:
    """A function of columns, joined on replicate."""

    def read(start: int, stop: int) -> np.ndarray:
        with np.errstate(all="ignore"):
            return function(*(column.read(start, stop) for column in columns))

    return Column(min(column.length for column in columns), read, columns[0].origin)


def summed(term: Callable[[int, np.ndarray], np.ndarray], columns: Sequence[Column]) -> Column:
    """The sum of `term(k, column k)`. However many they are, it holds one chunk at a time."""

    def read(start: int, stop: int) -> np.ndarray:
        total = np.zeros(stop - start)
        with np.errstate(all="ignore"):
            for k, column in enumerate(columns):
                total += term(k, column.read(start, stop))
        return total

    return Column(min(column.length for column in columns), read, columns[0].origin)


def derive(function: Callable[..., np.ndarray], *columns: Column) -> Column:
    """The same, as numbers that are NaN wherever one of the columns has no value."""

    def apply(*chunks: np.ndarray) -> np.ndarray:
        values = np.array(function(*chunks), dtype=float)
        for chunk in chunks:
            values[is_missing(chunk)] = np.nan
        return values

    return joined(apply, *columns)


@dataclass
class Moments:
    """The count, means and sums of cross-products about the means of some features."""

    n: int
    mean: np.ndarray
    scatter: np.ndarray

    @property
    def covariance(self) -> np.ndarray:
        return self.scatter / (self.n - 1) if self.n > 1 else self.scatter * np.nan

    def mcse(self, *gradient: float) -> float:
        """The delta-method standard error of a function of the means, given its gradient."""
        g = np.array(gradient)
        return float(np.sqrt(np.maximum(g @ self.covariance @ g, 0) / max(self.n, 1)))


def moments(features: Callable[..., list[np.ndarray]], *columns: Column) -> Moments:
    """Moments of `features(*chunks)` over the replicates in which every column is finite.

    Chunks are merged by the update of Chan, Golub and LeVeque. No sum goes through BLAS, whose
    rounding depends on its number of threads.
    """
    length = min(column.length for column in columns)
    k = len(features(*(np.empty(0) for _ in columns)))
    total = Moments(0, np.full(k, np.nan), np.zeros((k, k)))
    for chunks in zip(*(column.chunks(length) for column in columns), strict=True):
        finite = np.isfinite(chunks[0])
        for chunk in chunks[1:]:
            finite &= np.isfinite(chunk)
        if not (n := int(np.count_nonzero(finite))):
            continue
        values = np.array(features(*(c if n == len(c) else c[finite] for c in chunks)), dtype=float)
        mean = values.mean(axis=1)
        values -= mean[:, None]
        total.scatter += np.einsum("in,jn->ij", values, values)
        if total.n:
            gap = mean - total.mean
            total.scatter += np.outer(gap, gap) * total.n * n / (total.n + n)
            mean = total.mean + gap * n / (total.n + n)
        total.n, total.mean = total.n + n, mean
    return total

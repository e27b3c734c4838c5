"""Columns of replicates, with their moments and order statistics.

Columns are read in chunks, so that memory does not grow with the number of replicates.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

CHUNK = 2**16  # the replicates that are read at a time


class Origin(NamedTuple):
    """Where a column comes from. Columns of one `stream` line up replicate by replicate."""

    stream: str = ""
    levels: Mapping[str, Any] | None = None  # the factors' levels and the method


class Column:
    """One value for each replicate, or NaN where there is none. `read(start, stop)` reads a range.

    A column caches its last chunk, so that statistics that read it in step read it only once.
    """

    def __init__(self, length: int, read: Callable[[int, int], np.ndarray], origin: Origin):
        self.length, self.origin = length, origin
        self._read = read
        self._cached_start, self._cached = -1, np.empty(0)
        self._count: int | None = None
        self.is_caching = True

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
        if start % CHUNK or stop - start > CHUNK or not self.is_caching:
            return self._read(start, stop)
        if self._cached_start != start:
            self._cached = self._read(start, min(start + CHUNK, self.length))
            self._cached_start = start
        return self._cached[: stop - start]

    def read_once(self, start: int, stop: int) -> np.ndarray:
        """As `read`, for values that are not worth a place in the cache."""
        return self._read(start, stop)

    def head(self, stop: int) -> np.ndarray:
        """The first `stop` values in one piece, read without the cache."""
        return self._read(0, stop)

    @cached_property
    def whole(self) -> np.ndarray:
        return self.read(0, self.length)

    def finite_chunks(self) -> Iterator[np.ndarray]:
        """The finite values of each chunk. Reading them all also finds the `count`."""
        count, is_complete = 0, self._count == self.length
        for chunk in self.chunks():
            values = chunk if is_complete else _finite(chunk)
            count += len(values)
            yield values
        self._count = count

    @property
    def count(self) -> int:
        """The number of finite values."""
        if self._count is None:
            self._count = sum(int(np.count_nonzero(np.isfinite(x))) for x in self.chunks())
        return self._count


def _finite(values: np.ndarray) -> np.ndarray:
    is_finite = np.isfinite(values)
    return values if np.count_nonzero(is_finite) == len(values) else values[is_finite]


def where_finite(test: np.ndarray, values: np.ndarray, other: float = np.nan) -> np.ndarray:
    """`values` where `test` is finite, and `other` elsewhere. It may return `values` itself."""
    is_finite = np.isfinite(test)
    return (
        values if np.count_nonzero(is_finite) == test.size else np.where(is_finite, values, other)
    )


def dot(x: np.ndarray, y: np.ndarray) -> float:
    """An inner product that avoids BLAS, whose rounding depends on its number of threads."""
    return np.einsum("i,i", x, y)


def is_missing(values: np.ndarray) -> np.ndarray:
    """True where a number is NaN, or a text is None."""
    return np.equal(values, np.array(None)) if values.dtype == object else np.isnan(values)


def joined(function: Callable[..., np.ndarray], *columns: Column) -> Column:
    """A function of several columns, applied to them replicate by replicate."""

    def read(start: int, stop: int) -> np.ndarray:
        with np.errstate(all="ignore"):
            return function(*(column.read(start, stop) for column in columns))

    return Column(min(column.length for column in columns), read, columns[0].origin)


def summed(term: Callable[[int, np.ndarray], np.ndarray], columns: Sequence[Column]) -> Column:
    """The sum of `term(k, column k)`. It holds one chunk at a time, however many columns."""

    def read(start: int, stop: int) -> np.ndarray:
        total = np.zeros(stop - start)
        with np.errstate(all="ignore"):
            for k, column in enumerate(columns):
                total += term(k, column.read(start, stop))
        return total

    return Column(min(column.length for column in columns), read, columns[0].origin)


def derive(function: Callable[..., np.ndarray], *columns: Column) -> Column:
    """Like `joined`, but the result is a number, and NaN wherever a column has no value."""

    def apply(*chunks: np.ndarray) -> np.ndarray:
        values = np.array(function(*chunks), dtype=float)
        for chunk in chunks:
            if np.count_nonzero(gaps := is_missing(chunk)):
                values[gaps] = np.nan
        return values

    return joined(apply, *columns)


class Spread:
    """The count, mean and central moments of finite values that come a chunk at a time.

    Powers are summed about the first chunk's mean, where they lose no precision. `m4` and
    `largest_square` are known only with `fourth`.
    """

    def __init__(self, fourth: bool = False):
        self.n, self.least = 0, math.inf
        self.is_binary = True  # all values are 0 or 1
        self.largest_square = 0.0  # of a distance from the centre
        self._fourth, self._centre = fourth, math.nan
        self._s1 = self._s2 = self._s3 = self._s4 = np.float64(0)

    def add(self, values: np.ndarray) -> None:
        if not len(values):
            return
        least = values.min()
        is_level = least == values[0] == values[-1] and least == values.max()
        if not self.n:
            self._centre = float(least if is_level else values.sum() / len(values))
        self.n, self.least = self.n + len(values), min(self.least, least)
        self.is_binary = self.is_binary and _are_binary(values[:1] if is_level else values)
        if is_level and least == self._centre:
            return
        d = values - self._centre
        self._s1 += d.sum()
        if not self._fourth:
            self._s2 += dot(d, d)
            return
        square = d * d
        self._s2 += square.sum()
        self._s3 += dot(square, d)
        self._s4 += dot(square, square)
        self.largest_square = max(self.largest_square, square.max())

    @property
    def mean(self) -> float:
        return self._centre + self._s1 / self.n

    @property
    def m2(self) -> float:
        """The second central moment, with divisor n."""
        return max(self._s2 / self.n - (self._s1 / self.n) ** 2, 0.0)

    @property
    def m4(self) -> float:
        """The fourth central moment, with divisor n."""
        if math.isinf(self._s4):
            return math.inf
        shift = self._s1 / self.n
        lower_powers = 4 * self._s3 - shift * (6 * self._s2 - 3 * shift * self._s1)
        return (self._s4 - shift * lower_powers) / self.n

    @property
    def mcse(self) -> float:
        """The standard error of the mean."""
        return math.sqrt(self.m2 / (self.n - 1)) if self.n > 1 else math.nan


def spreads(columns: Sequence[Column], fourth: bool = False) -> list[Spread]:
    """The spread of each of several columns of one length, which are read in step."""
    totals = [Spread(fourth) for _ in columns]
    for chunks in zip(*(column.finite_chunks() for column in columns), strict=True):
        for total, values in zip(totals, chunks, strict=True):
            total.add(values)
    return totals


def _are_binary(values: np.ndarray) -> bool:
    return values[0] in (0, 1) and np.count_nonzero((values == 0) | (values == 1)) == len(values)


@dataclass
class Moments:
    """The count, means and sums of cross-products about the means of some features."""

    n: int
    mean: np.ndarray
    scatter: np.ndarray

    @classmethod
    def empty(cls, features: int) -> "Moments":
        return cls(0, np.full(features, np.nan), np.zeros((features, features)))

    def add(self, values: np.ndarray) -> None:
        """Take in a row of values for each feature, and overwrite them.

        This is the update of Chan, Golub and LeVeque. No sum goes through BLAS, whose rounding
        depends on its number of threads.
        """
        n, mean = values.shape[1], values.mean(axis=1)
        values -= mean[:, None]
        self.scatter += np.einsum("in,jn->ij", values, values)
        if self.n:
            gap = mean - self.mean
            self.scatter += np.outer(gap, gap) * self.n * n / (self.n + n)
            mean = self.mean + gap * n / (self.n + n)
        self.n, self.mean = self.n + n, mean

    @property
    def covariance(self) -> np.ndarray:
        return self.scatter / (self.n - 1) if self.n > 1 else self.scatter * np.nan


def moments(features: Callable[..., list[np.ndarray]], *columns: Column) -> Moments:
    """Moments of `features(*chunks)` over the replicates in which every column is finite."""
    length = min(column.length for column in columns)
    total = Moments.empty(len(features(*(np.empty(0) for _ in columns))))
    for chunks in zip(*(column.chunks(length) for column in columns), strict=True):
        finite = np.isfinite(chunks[0])
        for chunk in chunks[1:]:
            finite &= np.isfinite(chunk)
        if not (n := int(np.count_nonzero(finite))):
            continue
        total.add(np.array(features(*(c if n == len(c) else c[finite] for c in chunks)), float))
    return total


# Exact order statistics of a column of any length, in bounded memory

MOST_KEPT = 2**19  # the values that one pass over a column may hold
FEWEST_IN_PILOT = 2048  # the values from which the first window is chosen
Window = tuple[float, float]  # a range of values
_ALL: Window = (-np.inf, np.inf)


def order_statistics(x: Column, ranks: Sequence[int]) -> dict[int, float]:
    """The finite values with these ranks, counted from 0.

    A pilot sample gives a window that probably holds them, and only that window is sorted.
    """
    window = _ALL
    if x.count > 8 * FEWEST_IN_PILOT:
        pilot = next(x.chunks())[: max(x.count // 32, FEWEST_IN_PILOT)]
        window = _window_around(np.sort(_finite(pilot)), np.array(ranks) / x.count)
    return _search(x, np.unique(ranks), window, _ALL)


def _search(x: Column, ranks: np.ndarray, window: Window, limits: Window) -> dict[int, float]:
    """The values are known to lie within the `limits`, and are expected within the `window`."""
    if not len(ranks):
        return {}
    low, high = window
    counts, kept = _scan(x, low, high)
    side = np.searchsorted(counts, ranks, side="right")
    below, at_low, inside, at_high, above = (ranks[side == k] for k in range(5))
    by_rank = dict.fromkeys(at_low.tolist(), low) | dict.fromkeys(at_high.tolist(), high)
    by_rank |= _search(x, below, (limits[0], low), (limits[0], low))
    by_rank |= _search(x, above, (high, limits[1]), (high, limits[1]))
    positions, count = inside - counts[1], counts[2] - counts[1]
    if len(kept) == count or not len(inside):
        return by_rank | dict(zip(inside.tolist(), kept[positions].tolist(), strict=True))
    return by_rank | _search(x, inside, _window_around(kept, positions / count), window)


def _scan(x: Column, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """How many values are < low, ≤ low, < high and ≤ high, and the sorted values between.

    If there are too many values between `low` and `high`, they are thinned evenly.
    """
    counts, kept, step = np.zeros(4, int), [np.empty(0)], 1
    for finite in x.finite_chunks():
        sides = finite < low, finite <= low, finite < high, finite <= high
        counts += [np.count_nonzero(side) for side in sides]
        kept.append(finite[sides[2] & ~sides[1]][::step].copy())
        if sum(map(len, kept)) > MOST_KEPT:
            kept, step = [np.concatenate(kept)[::2].copy()], 2 * step
    return np.maximum.accumulate(counts), np.sort(np.concatenate(kept))


def _window_around(sample: np.ndarray, shares: np.ndarray) -> Window:
    """Values of a sorted sample that almost surely enclose these quantiles of its population."""
    if not len(sample):
        return _ALL
    margin = 3 / np.sqrt(len(sample))  # six standard errors, or more
    ends = np.clip([shares.min() - margin, shares.max() + margin], 0, 1)
    low, high = sample[(ends * (len(sample) - 1)).astype(int)]
    return float(low), float(high)

"""The Monte Carlo error of a statistic, and of any weighted sum of statistics.

To first order, a statistic's error is a sum of independent contributions, one from each replicate.
Statistics from the same stream of data are paired by adding their contributions before squaring.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from montereport.stats import resampling
from montereport.stats.columns import Column

Form = Literal["each", "folded", "resampled"]


@dataclass(frozen=True, eq=False)
class Influence:
    """One statistic's MCSE, and where it comes from.

    The `column` holds, by `form`:
    each: the contribution of each replicate, which is not finite for one that is left out.
    folded: the same, with all chunks added up into one. Sums of powers stay unbiased.
    resampled: the deviation of the statistic in each resample.
    """

    column: Column
    value: float
    mcse: float
    form: Form = "each"
    note: str | None = None
    scale: float = 0.0  # of the numbers that went into it, which sets its rounding error
    least: float = -math.inf  # that it can be
    step: float | None = None  # the most that one replicate can contribute, if that is known
    exact: Callable[[float], tuple[float, float]] | None = None  # its interval for a critical z
    share: Literal[None, "of values", "of events"] = None  # of 0s and 1s, or of True and False
    has_ties: bool = False  # a quantile among equal values, which moves by jumps
    swell: float = 0.0  # how fast its squared MCSE grows with its true value, as a square's does


Terms = Sequence[tuple[float, Influence]]  # each with its weight
Group = dict[int, np.ndarray]  # the contributions of some terms, by place, which line up


class Shape(NamedTuple):
    """Of the error of a weighted sum."""

    mcse: float
    below: float = 0.0  # the cubes of its negative contributions, added up and over mcse³
    above: float = 0.0  # the same of the positive ones
    follow: Sequence[float] = ()  # how far each statistic is expected to move, if the sum does by 1
    parts: Sequence[Any] = ()  # the Shape of each statistic by itself


def shapes(sums: Sequence[Terms]) -> list[Shape]:
    """They go through the replicates in step, to read them once. A lone weight is taken as 1."""
    alone = {each: _Sums([(1.0, each)]) for terms in sums for _, each in terms}
    together = {k: _Sums(terms) for k, terms in enumerate(sums) if len(terms) != 1}
    with np.errstate(all="ignore"):
        for _ in itertools.zip_longest(*(x.steps() for x in (*alone.values(), *together.values()))):
            pass
        own = {each: running.shape() for each, running in alone.items()}
        return [
            together[k].shape()._replace(parts=[own[each] for _, each in terms])
            if k in together
            else own[terms[0][1]]
            for k, terms in enumerate(sums)
        ]


def folded(terms: Terms) -> dict[str | None, np.ndarray]:
    """The contributions of each stream in one chunk, and under None the resampled deviations."""
    found: dict[str | None, list[np.ndarray]] = {}
    for weight, each in terms:
        found.setdefault(_stream(each), []).append(weight * _folded(each))
    return {stream: _added(arrays) for stream, arrays in found.items()}


class _Sums:
    """Adds up the powers of a weighted sum's contributions, a chunk at each step."""

    def __init__(self, terms: Terms):
        self._terms = terms
        self._is_resampled = any(each.form == "resampled" for weight, each in terms if weight)
        self._squares = self._below = self._above = 0.0
        self._products = np.zeros(len(terms))

    def steps(self) -> Iterator[None]:
        terms = self._terms
        is_known = len(terms) == 1 and terms[0][1].exact is not None
        if is_known or not any(weight * each.mcse for weight, each in terms):
            return
        for groups in self._groups():
            for group in groups:
                total = _added(terms[k][0] * values for k, values in group.items())
                squares = total * total
                cubes = squares * total
                self._squares += squares.sum()
                above = np.maximum(cubes, 0).sum()
                self._above += above
                self._below += above - cubes.sum()
                for k, values in group.items():
                    self._products[k] += np.einsum("i,i", values, total[: len(values)])
            yield

    def shape(self) -> Shape:
        terms = [(weight, each) for weight, each in self._terms if weight]
        if not all(math.isfinite(weight * each.mcse) for weight, each in self._terms):
            return Shape(math.nan)
        mcse = math.sqrt(self._squares)
        is_independent = len({_stream(each) for _, each in terms}) == len(terms)
        if len(terms) == 1 or (is_independent and not self._is_resampled):
            mcse = math.sqrt(sum((weight * each.mcse) ** 2 for weight, each in terms))
        if not self._squares:
            return Shape(mcse, follow=[0.0] * len(self._terms))
        below, above = (cubes / self._squares**1.5 for cubes in (self._below, self._above))
        if self._is_resampled:  # there the skewness of the resamples is the statistic's own
            skewness = (above - below) * math.sqrt(resampling.RESAMPLES)
            below, above = below + max(-skewness, 0), above + max(skewness, 0)
        return Shape(mcse, below, above, (self._products / self._squares).tolist())

    def _groups(self) -> Iterator[list[Group]]:
        """For each chunk, a group for each stream."""
        terms = {k: each for k, (weight, each) in enumerate(self._terms) if weight}
        if self._is_resampled:
            yield [{k: _deviations(each) for k, each in terms.items()}]
        elif any(each.form == "folded" for each in terms.values()):
            yield _by_stream(terms, {k: _folded(each) for k, each in terms.items()})
        else:
            streams = (_chunks(each.column) for each in terms.values())
            for chunks in itertools.zip_longest(*streams):
                left = {k: x for k, x in zip(terms, chunks, strict=True) if x is not None}
                yield _by_stream(terms, left)


def _stream(each: Influence) -> str | None:
    return None if each.form == "resampled" else each.column.origin.stream


def _by_stream(terms: dict[int, Influence], arrays: Group) -> list[Group]:
    groups: dict[str | None, Group] = {}
    for k, values in arrays.items():
        groups.setdefault(_stream(terms[k]), {})[k] = values
    return list(groups.values())


def _chunks(column: Column) -> Iterator[np.ndarray]:
    """A replicate that is left out adds 0."""
    for chunk in column.chunks():
        finite = np.isfinite(chunk)
        yield chunk if finite.all() else np.where(finite, chunk, 0)


def _folded(each: Influence) -> np.ndarray:
    return _added(chunk.copy() for chunk in _chunks(each.column))


def _deviations(each: Influence) -> np.ndarray:
    """Over the resamples, scaled so that their squares add up to the variance."""
    moved = _folded(each)
    if each.form != "resampled":
        moved = resampling.deviations(each.column.origin.stream, moved)
    return (moved - moved.mean()) / math.sqrt(len(moved) - 1)


def _added(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """The sum of new arrays that may differ in length. It overwrites them."""
    total = np.zeros(0)
    for array in arrays:
        shorter, total = sorted((total, array), key=len)
        total[: len(shorter)] += shorter
    return total

"""Estimates that carry their Monte Carlo error through arithmetic."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from montereport.rounding import with_mcse

Z = 1.96  # MCSEs on each side of a 95% Monte Carlo interval


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A value, and what each replicate contributes to its error (the delta method).

    `errors` has one array for each stream of data. Estimates from the same stream line up
    replicate by replicate, so their difference or ratio is paired without further ado.
    """

    value: float
    errors: Mapping[Hashable, np.ndarray] = field(default_factory=dict)
    n: float = math.inf  # the fewest replicates behind any part of it
    sources: tuple[Mapping[str, Any], ...] = ()  # the levels and method of each cell used
    is_spread: bool = False  # a variance or the like, whose MCSE is in proportion to its value

    @property
    def mcse(self) -> float:
        return math.sqrt(sum(float(np.sum(np.square(e))) for e in self.errors.values()))

    def __add__(self, other: "Estimate | float") -> "Estimate":
        other = _lift(other)
        return _combine(self.value + other.value, (1, self), (1, other))

    def __sub__(self, other: "Estimate | float") -> "Estimate":
        return self + -1 * _lift(other)

    def __rsub__(self, other: float) -> "Estimate":
        return -self + other

    def __mul__(self, other: "Estimate | float") -> "Estimate":
        other = _lift(other)
        return _combine(self.value * other.value, (other.value, self), (self.value, other))

    def __truediv__(self, other: "Estimate | float") -> "Estimate":
        return self * _lift(other) ** -1

    def __rtruediv__(self, other: float) -> "Estimate":
        return other * self**-1

    def __pow__(self, power: float) -> "Estimate":
        with np.errstate(all="ignore"):
            base = np.float64(self.value)
            return _combine(base**power, (power * base ** (power - 1), self))

    def __neg__(self) -> "Estimate":
        return -1 * self

    def __abs__(self) -> "Estimate":
        return -self if self.value < 0 else self

    __radd__ = __add__
    __rmul__ = __mul__
    __array_ufunc__ = None  # so that a NumPy number on the left defers to these methods

    def log(self) -> "Estimate":
        with np.errstate(all="ignore"):
            return _combine(np.log(self.value), (1 / np.float64(self.value), self))

    def __repr__(self) -> str:
        return with_mcse(self.value, self.mcse)

    def _repr_markdown_(self) -> str:
        return repr(self).replace(" ", "\N{NO-BREAK SPACE}")


def slope(x: Sequence[float], y: Sequence[Estimate]) -> Estimate:
    """The least-squares slope of estimates `y` on known values `x`."""
    centred = np.array(x, dtype=float) - np.mean(x)
    weights = centred / np.sum(centred**2)
    terms = list(zip(weights, y, strict=True))
    return _combine(sum(weight * term.value for weight, term in terms), *terms)


def _lift(value: Estimate | float) -> Estimate:
    return value if isinstance(value, Estimate) else Estimate(float(value))


def _combine(value: float, *terms: tuple[float, Estimate]) -> Estimate:
    """An estimate from its value, and its derivative with respect to each argument."""
    errors: dict[Hashable, np.ndarray] = {}
    for weight, term in terms:
        for stream, error in term.errors.items():
            with np.errstate(all="ignore"):
                pair = errors.get(stream, np.zeros(0)), weight * error
                shorter, longer = sorted(pair, key=len)
                longer[: len(shorter)] += shorter
            errors[stream] = longer
    sources = tuple(source for _, term in terms for source in term.sources)
    return Estimate(float(value), errors, min(term.n for _, term in terms), sources)

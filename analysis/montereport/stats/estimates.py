"""Estimates that carry their Monte Carlo error through arithmetic."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from montereport.stats import influence
from montereport.stats.columns import Column
from montereport.stats.influence import Influence
from montereport.stats.rounding import with_mcse

Z = 1.96  # MCSEs on each side of a 95% Monte Carlo interval
_FORMAT = re.compile(r"(?P<align>.?[<>^])?(?P<sign>[-+ ]?z?)(?P<width>\d*)(?P<digits>.*)")


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A value, and its derivative with respect to each statistic behind it (the delta method).

    Estimates from the same data line up replicate by replicate, so their difference or ratio is
    paired without further ado.
    """

    value: float
    terms: tuple[tuple[float, Influence], ...] = ()
    n: float = math.inf  # the fewest replicates behind any part of it
    is_spread: bool = False  # a variance or the like, whose MCSE is in proportion to its value

    @cached_property
    def mcse(self) -> float:
        return influence.mcses([self.terms])[0]

    @property
    def sources(self) -> list[Mapping[str, Any]]:
        """The levels and method of each cell that it rests on."""
        origins = (each.column.origin for _, each in self.terms)
        return [origin.levels for origin in origins if origin.levels is not None]

    @property
    def note(self) -> str | None:
        """Why the MCSE should not be trusted. A share's remark holds only for that share."""
        alone = len(self.terms) == 1
        notes = (each.note for _, each in self.terms if alone or each.share is None)
        return next(filter(None, notes), None)

    def settled(self) -> "Estimate":
        """The same value and MCSE, without the replicates that pair it with others."""
        alone = Influence(Column.of(np.array([self.mcse])), self.mcse)
        return replace(self, terms=((1.0, alone),))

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
        other = _lift(other)
        with np.errstate(all="ignore"):
            divisor = np.float64(other.value)
            ratio = self.value / divisor
            return _combine(ratio, (1 / divisor, self), (-ratio / divisor, other))

    def __rtruediv__(self, other: float) -> "Estimate":
        return _lift(other) / self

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

    def exp(self) -> "Estimate":
        with np.errstate(all="ignore"):
            return _combine(np.exp(self.value), (np.exp(self.value), self))

    def __repr__(self) -> str:
        return with_mcse(self.value, self.mcse)

    def __format__(self, spec: str) -> str:
        """`.3f` or `.1%` applies to the value and to the MCSE, and a width to the two together."""
        parts: Any = _FORMAT.fullmatch(spec)
        digits, text = parts["digits"], repr(self)
        if digits:
            text = f"{self.value:{parts['sign']}{digits}} ± {self.mcse:{digits}}"
        return format(text, f"{parts['align'] or '>'}{parts['width']}")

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


def _combine(value: float, *arguments: tuple[float, Estimate]) -> Estimate:
    """An estimate from its value, and its derivative with respect to each argument."""
    weights: dict[Influence, float] = {}
    for derivative, argument in arguments:
        for weight, each in argument.terms:
            weights[each] = weights.get(each, 0.0) + float(derivative) * weight
    terms = tuple((weight, each) for each, weight in weights.items())
    return Estimate(float(value), terms, min(argument.n for _, argument in arguments))

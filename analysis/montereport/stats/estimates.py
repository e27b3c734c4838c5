"""Estimates that carry their Monte Carlo error through arithmetic."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from montereport.stats import influence, intervals
from montereport.stats.columns import Column
from montereport.stats.influence import Influence, Shape
from montereport.stats.rounding import with_mcse

Z = 1.959963984540054  # the critical value of a 95% interval
ROUNDING = 64 * np.finfo(float).eps  # of a long sum, in proportion to its terms
_PATH = np.linspace(0, 1, 5)[1:]
_FORMAT = re.compile(r"(?P<align>.?[<>^])?(?P<sign>[-+ ]?z?)(?P<width>\d*)(?P<digits>.*)")

Shifts = Mapping[Influence, np.ndarray]


class Bend(NamedTuple):
    """A step of arithmetic that is not linear, such as a ratio."""

    function: Callable[..., Any]
    arguments: tuple[tuple[float, "Estimate"], ...]  # each with the derivative

    def beyond_tangent(self, shifts: Shifts) -> np.ndarray:
        there = self.function(*(each.value + each.moved(shifts) for _, each in self.arguments))
        here = self.function(*(np.float64(each.value) for _, each in self.arguments))
        return there - here - sum(d * each.linear(shifts) for d, each in self.arguments)


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A value, and its derivative with respect to each statistic behind it (the delta method).

    Estimates from the same data line up replicate by replicate, so their difference or ratio is
    paired without further ado. The interval follows the arithmetic itself, and not its tangent.
    """

    value: float
    terms: tuple[tuple[float, Influence], ...] = ()
    n: float = math.inf  # the fewest replicates behind any part of it
    bends: tuple[tuple[float, Bend], ...] = ()
    pole: float = math.inf  # the critical value at which a divisor may have either sign

    @cached_property
    def shape(self) -> Shape:
        """Of the error of the weighted sum or, if there is one statistic, of its own."""
        return influence.shapes([self.terms])[0]

    @property
    def mcse(self) -> float:
        if len(self.terms) == 1:  # known without another look at the replicates
            return abs(self.terms[0][0]) * self.terms[0][1].mcse
        return self.shape.mcse

    @property
    def lower(self) -> float:
        return self.interval(Z)[0]

    @property
    def upper(self) -> float:
        return self.interval(Z)[1]

    @property
    def rounding(self) -> float:
        """How far floating-point arithmetic alone may have moved the value."""
        sizes = (abs(weight) * max(each.scale, abs(each.value)) for weight, each in self.terms)
        return float(ROUNDING * (abs(self.value) + sum(sizes)))

    @property
    def sources(self) -> list[Mapping[str, Any]]:
        """The levels and method of each cell that it rests on."""
        origins = (each.column.origin for _, each in self.terms)
        return [origin.levels for origin in origins if origin.levels is not None]

    @property
    def note(self) -> str | None:
        """Why the MCSE should not be trusted. A share's remark holds only for that share."""
        alone = len(self.terms) == 1
        notes = (each.note for _, each in self.terms if alone or not each.share)
        return next(filter(None, notes), None)

    @np.errstate(all="ignore")
    def interval(self, z: float) -> tuple[float, float]:
        """The arithmetic is redone with the statistics moved to the bounds of its tangent."""
        if not math.isfinite(self.value + self.mcse) and not self.is_exact:
            return math.nan, math.nan
        if z >= self.pole:  # Fieller's condition
            return -math.inf, math.inf
        if len(self.terms) == 1:
            (_, each), *_ = self.terms
            down, up = intervals.reach([(1.0, each)], self.shape, self.n, z, self._curve)
            down = min(down, each.value - each.least)
            moves = self.moved({each: np.concatenate([-down * _PATH, up * _PATH])})
        else:
            down, up = intervals.reach(self.terms, self.shape, self.n, z, self._curve)
            moves = np.array([-down, up])
            if self.bends and self.mcse and math.isfinite(down + up):
                # A long tail takes one statistic away by itself, so only z MCSEs move them all.
                path = z * self.mcse * np.concatenate([-_PATH, _PATH])
                follow = zip(self.terms, self.shape.follow, strict=True)
                moves = self.moved({each: share * path for (_, each), share in follow})
                moves *= np.repeat([down, up], len(_PATH)) / (z * self.mcse)
        if np.isnan(moves).any():
            return -math.inf, math.inf
        return self.value + min(moves.min(), 0.0), self.value + max(moves.max(), 0.0)

    @property
    def is_exact(self) -> bool:
        return len(self.terms) == 1 and self.n > 0 and self.terms[0][1].exact is not None

    def _curve(self, statistic: Influence, near: float, far: float) -> float:
        if not self.bends:
            return 1.0
        shifts = {each: np.zeros(2) for _, each in self.terms} | {statistic: np.array([near, far])}
        ratio = np.diff(self.moved(shifts))[0] / np.diff(self.linear(shifts) + np.zeros(2))[0]
        return float(abs(ratio)) if np.isfinite(ratio) else 1.0

    def _crossing(self) -> float:
        """How many MCSEs away a change of sign is. A sum of variances or shares has none."""
        if all(weight >= 0 and (each.least >= 0 or each.share) for weight, each in self.terms):
            at_zero = self.moved({each: np.array(-each.value) for _, each in self.terms})
            if self.value + at_zero >= -self.rounding:
                return math.inf
        return abs(self.value) / self.mcse if self.mcse > 0 else math.inf

    def linear(self, shifts: Shifts) -> Any:
        return sum(weight * shifts[each] for weight, each in self.terms if weight)

    def moved(self, shifts: Shifts) -> Any:
        """The change in the value when the statistics are shifted."""
        curved = sum(weight * bend.beyond_tangent(shifts) for weight, bend in self.bends if weight)
        return np.asarray(self.linear(shifts) + curved)

    def with_influences(self, change: Callable[[Influence], Influence]) -> "Estimate":
        """The same arithmetic, on a changed copy of each statistic."""
        return self._rebuilt({each: change(each) for _, each in self.terms})

    def settled(self) -> "Estimate":
        """The same value, MCSE and intervals, without the replicates that pair it with others."""
        found = self.with_influences(lambda each: replace(each, column=Column.of(np.empty(0))))
        vars(found)["shape"] = self.shape
        return found

    def _rebuilt(self, new: Mapping[Influence, Influence]) -> "Estimate":
        bends = []
        for weight, (function, arguments) in self.bends:
            rebuilt = tuple((derivative, each._rebuilt(new)) for derivative, each in arguments)
            bends.append((weight, Bend(function, rebuilt)))
        terms = tuple((weight, new[each]) for weight, each in self.terms)
        return replace(self, terms=terms, bends=tuple(bends))

    def __add__(self, other: "Estimate | float") -> "Estimate":
        other = _lift(other)
        return _linear(self.value + other.value, (1, self), (1, other))

    def __sub__(self, other: "Estimate | float") -> "Estimate":
        other = _lift(other)
        return _linear(self.value - other.value, (1, self), (-1, other))

    def __rsub__(self, other: float) -> "Estimate":
        return _lift(other) - self

    def __mul__(self, other: "Estimate | float") -> "Estimate":
        other = _lift(other)
        arguments = (other.value, self), (self.value, other)
        if self.terms and other.terms:
            return _curved(np.multiply, *arguments)
        return _linear(self.value * other.value, *arguments)

    @np.errstate(all="ignore")
    def __truediv__(self, other: "Estimate | float") -> "Estimate":
        other = _lift(other)
        divisor = np.float64(other.value)
        arguments = (1 / divisor, self), (-self.value / divisor / divisor, other)
        if other.terms:
            ratio = _curved(partial(_divide, divisor), *arguments)
            return replace(ratio, pole=min(ratio.pole, other._crossing()))
        return _linear(self.value / divisor, *arguments)

    def __rtruediv__(self, other: float) -> "Estimate":
        return _lift(other) / self

    @np.errstate(all="ignore")
    def __pow__(self, power: float) -> "Estimate":
        base = np.float64(self.value)
        found = _curved(partial(_power, base, power), (power * base ** (power - 1), self))
        return replace(found, pole=min(found.pole, self._crossing())) if power < 0 else found

    def __neg__(self) -> "Estimate":
        return -1 * self

    def __abs__(self) -> "Estimate":
        return _curved(partial(_size, self.value), (-1 if self.value < 0 else 1, self))

    __radd__ = __add__
    __rmul__ = __mul__
    __array_ufunc__ = None  # so that a NumPy number on the left defers to these methods

    @np.errstate(all="ignore")
    def log(self) -> "Estimate":
        return _curved(partial(_log, self.value), (1 / np.float64(self.value), self))

    @np.errstate(all="ignore")
    def exp(self) -> "Estimate":
        return _curved(np.exp, (np.exp(self.value), self))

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
    return _linear(sum(weight * term.value for weight, term in terms), *terms)


def prepare(estimates: Sequence[Estimate]) -> None:
    """Work out the errors of many estimates in one pass over the replicates."""
    for estimate, shape in zip(
        estimates, influence.shapes([e.terms for e in estimates]), strict=True
    ):
        vars(estimate)["shape"] = shape


def _lift(value: Estimate | float) -> Estimate:
    return value if isinstance(value, Estimate) else Estimate(float(value))


def _linear(value: float, *arguments: tuple[float, Estimate]) -> Estimate:
    """An estimate from its value, and its derivative with respect to each argument."""
    weights: dict[Influence, float] = {}
    bends = []
    for derivative, argument in arguments:
        for weight, each in argument.terms:
            weights[each] = weights.get(each, 0.0) + float(derivative) * weight
        bends += [(float(derivative) * weight, bend) for weight, bend in argument.bends]
    terms = tuple((weight, each) for each, weight in weights.items())
    n, pole = min(each.n for _, each in arguments), min(each.pole for _, each in arguments)
    return Estimate(float(value), terms, n, tuple(bends), pole)


@np.errstate(all="ignore")
def _curved(function: Callable[..., Any], *arguments: tuple[float, Estimate]) -> Estimate:
    value = function(*(np.float64(each.value) for _, each in arguments))
    return replace(_linear(value, *arguments), bends=((1.0, Bend(function, arguments)),))


# A moved argument stops at 0 rather than cross it, where each of these has its pole or its least.


def _on_side(side: float, x: Any) -> Any:
    return np.where(np.sign(x) == -np.sign(side), math.copysign(0, side), x)


def _divide(side: float, top: Any, bottom: Any) -> Any:
    return top / _on_side(side, bottom)


def _power(side: float, power: float, x: Any) -> Any:
    return (x if power > 0 and power % 2 == 1 else _on_side(side, x)) ** power


def _size(side: float, x: Any) -> Any:
    return np.abs(_on_side(side, x))


def _log(side: float, x: Any) -> Any:
    return np.log(_on_side(side, x))

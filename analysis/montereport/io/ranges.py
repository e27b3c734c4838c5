"""The range of a factor that a design fills evenly, and the scale on which it does so."""

import math
from collections.abc import Collection, Iterable
from numbers import Real
from typing import Any

import numpy as np
from msgspec import Struct, structs
from numpy.typing import ArrayLike

EMPTY_GAPS = 3  # a stretch with no level is empty if it is this many mean gaps between levels long
EMPTY_SHARE = 0.1  # or if it is this share of the range


class Interval(Struct, frozen=True):
    """Both ends belong to it. A *position* says how far along it a level is, from 0 to 1."""

    low: float
    high: float
    log: bool = False
    whole: bool = False

    def __contains__(self, level: Any) -> bool:
        return isinstance(level, Real) and self.low <= float(level) <= self.high

    def __repr__(self) -> str:
        flags = "".join(f", {name}=True" for name in ("log", "whole") if getattr(self, name))
        return f"interval({self.low:.12g}, {self.high:.12g}{flags})"

    def levels(self, positions: ArrayLike, digits: int = 5) -> list[Any]:
        """The levels at some positions, rounded to tell about 10^(digits − 1) of them apart.

        A rounded level can be typed, and does not depend on the last bit of a machine's `exp`.
        """
        start, stop = self._ends()
        exact = start + np.asarray(positions, float) * (stop - start)
        levels = []
        for level in (np.exp(exact) if self.log else exact).tolist():
            width = min(stop - start, 1) * level if self.log else stop - start
            places = None if self.whole else digits - 1 - math.floor(math.log10(width))
            levels.append(min(max(round(level, places), self.low), self.high))
        return [*map(int if self.whole else float, levels)]

    def positions(self, levels: ArrayLike) -> np.ndarray:
        start, stop = self._ends()
        numbers = np.asarray(levels, float)
        return ((np.log(numbers) if self.log else numbers) - start) / (stop - start)

    def between(self, low: float, high: float) -> "Interval":
        """The same scale, with other ends."""
        return structs.replace(self, low=float(low), high=float(high), log=self.log and low > 0)

    def holding(self, levels: Iterable[Any]) -> "Interval":
        """Widened to hold some levels."""
        every = [self.low, self.high, *levels]
        is_whole = self.whole and all(float(level).is_integer() for level in every)
        return structs.replace(self.between(min(every), max(every)), whole=is_whole)

    def filled_by(self, levels: Collection[Any]) -> "Interval":
        """Without a stretch at either end that the levels leave empty, as after a filter."""
        ends = min(levels), max(levels)
        first, last = self.positions(ends)
        gap = min(EMPTY_GAPS * (last - first) / len(levels), EMPTY_SHARE)
        return self.between(
            ends[0] if first > gap else self.low, ends[1] if last < 1 - gap else self.high
        )

    def _ends(self) -> tuple[float, float]:
        """A whole number stands for the stretch that rounds to it, so the ends get their share."""
        low, high = self.low - self.whole / 2, self.high + self.whole / 2
        return (math.log(low), math.log(high)) if self.log else (low, high)

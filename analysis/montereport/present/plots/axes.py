"""The scales and ticks of axes, both for the values of a measure and for the levels of a factor.

The `rows` here have a `value`, and the lengths of its error bar in `down` and `up`.
"""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullLocator

from montereport.errors import ResultsError
from montereport.present.frames import Dimension
from montereport.present.plots import palette
from montereport.present.plots.canvas import chars, em, fit, fit_distinct, text_length

SCALES = ("linear", "log", "symlog")
MOST_POINTS = 20  # on one curve; more are drawn as a line in a band
USUAL_TICKS = 7


def choose_scale(rows: pd.DataFrame, may_be_log: bool) -> str:
    """Linear, unless a few large values would flatten the rest."""
    values, extents = rows.value.dropna(), _extents(rows)
    if may_be_log and values.min() > 0 and values.max() > 30 * values.min():
        return "log"
    return "symlog" if extents.max() > 50 * extents[extents > 0].median() else "linear"


def set_scale(
    ax: Axes, rows: pd.DataFrame, scale: str, side: str = "y", ticks: int = USUAL_TICKS
) -> None:
    """Give the x or y axis a scale that suits the rows, with about as many `ticks` as asked."""
    values, extents, axis = rows.value.dropna(), _extents(rows), getattr(ax, f"{side}axis")
    if scale == "linear":
        if side == "x" or ticks < USUAL_TICKS:
            axis.set_major_locator(round_ticks(ticks))
        return
    if scale == "log":
        if not values.min() > 0:
            raise ResultsError('A log scale cannot show values of 0 or less. Use scale="symlog".')
        getattr(ax, f"set_{side}scale")("log")
        decades = math.log10(values.max() / values.min())
        if decades < 0.7:
            axis.set_major_locator(round_ticks(ticks))
        else:
            subs = (1,) if decades > ticks / 2.8 else (1, 3) if decades > 1.2 else (1, 2, 5)
            axis.set_major_locator(LogLocator(subs=subs, numticks=ticks))
        margin = 10 ** (0.08 * max(decades, 0.1))
        lowest = max((rows.value - rows.down).min(), values.min() / 2)
        getattr(ax, f"set_{side}lim")(lowest / margin, extents.max() * margin)
    else:
        threshold = 10 ** np.round(np.log10(np.nan_to_num(extents[extents > 0].median(), nan=1)))
        getattr(ax, f"set_{side}scale")("symlog", linthresh=threshold)
        ax.autoscale_view()
        decades = np.log10(extents.max() / threshold)
        step = 0.5 if decades < 1.5 and ticks > 3 else math.ceil(2 * max(decades, 0.1) / ticks)
        powers = np.arange(0, decades + 1, step)
        positive = [float(f"{threshold * 10**power:.0e}") for power in powers]
        axis.set_major_locator(FixedLocator(sorted([0, *positive, *(-x for x in positive)])))
    palette.plain_ticks(axis)


def round_ticks(intervals: int) -> MaxNLocator:
    """Ticks in steps of 1, 2 or 5 times a power of ten."""
    return MaxNLocator(intervals, steps=[1, 2, 5, 10])


def ticks_across(inches: float) -> int:
    """How many intervals between numbers fit along an x axis."""
    return max(2, min(chars(inches, "xtick.labelsize") // 7, 8))


class LevelAxis:
    """An x axis that shows the levels of a dimension.

    Without a `scale`, it takes whichever spaces the levels most evenly, and `note` is what to add
    to its label. `positions` are logarithms on a log scale.
    """

    def __init__(self, dimension: Dimension, scale: str | None):
        self.dimension, self.note = dimension, ""
        x = np.array(dimension.levels if dimension.is_numeric else [np.nan], float)
        is_finite = bool(np.isfinite(x).all())
        if scale == "log" and not (is_finite and x[0] > 0):
            raise ResultsError(
                f'xscale="log" needs every level of {dimension.name} to be a number above 0.'
            )
        if scale is None and is_finite and len(x) > 1:
            if x[0] > 0 and _evenness(np.log10(x)) > 1.5 * _evenness(x):
                scale, self.note = "log", " (log scale)"
            elif _evenness(x) > 0.2 or len(x) > MOST_POINTS:
                scale = "linear"
            else:
                self.note = " (levels equally spaced)"
        self.is_log = scale == "log"
        if is_finite and scale is not None:
            self.positions = np.log10(x) if self.is_log else x
        else:
            self.positions = np.arange(len(dimension.levels), dtype=float)

    def at(self, codes: np.ndarray, shift: float = 0.0) -> np.ndarray:
        """The x coordinates of some levels."""
        positions = self.positions[codes] + shift
        return 10**positions if self.is_log else positions

    def shifts(self, count: int) -> np.ndarray:
        """Small moves sideways, so that the intervals of `count` curves do not hide each other."""
        span = 0.6
        if self.dimension.is_numeric and len(self.positions) > 1:
            span = min(np.diff(self.positions).min() * 0.5, np.ptp(self.positions) * 0.02 * count)
        return (np.arange(count) - (count - 1) / 2) * span / count

    def set_ticks(self, ax: Axes, inches: float) -> None:
        """Label the levels on an axis of this width. Numbers are thinned until none touch."""
        texts = self.dimension.texts
        if self.is_log:
            ax.set_xscale("log")
        ax.xaxis.set_minor_locator(NullLocator())
        if self.dimension.is_numeric:
            room = 0.85 * chars(inches, "xtick.labelsize")
            kept = _thinned(self.positions, [text_length(text) for text in texts], room)
            ax.set_xticks(self.at(np.array(kept)), [fit(texts[k], 12) for k in kept])
        else:
            ax.set_xlim(-0.5, len(texts) - 0.5)
            set_name_ticks(ax, self.positions, texts, inches)


def set_name_ticks(ax: Axes, positions: np.ndarray, texts: list[str], inches: float) -> None:
    """Put names along an x axis. They are wrapped if that makes them fit, and else turned."""
    room = chars(inches, "xtick.labelsize") // len(texts) - 1
    longest_word = max(text_length(word) for text in texts for word in text.split(" "))
    if longest_word <= room and max(map(text_length, texts)) <= 2 * room:
        ax.set_xticks(positions, fit_distinct(texts, room, 3))
    else:
        step = math.ceil(len(texts) * 1.3 * em("xtick.labelsize") / inches)
        ax.set_xticks(positions[::step], fit_distinct(texts, 24)[::step], rotation=90)


def _extents(rows: pd.DataFrame) -> pd.Series:
    """How far from zero each error bar reaches."""
    return np.maximum((rows.value - rows.down).abs(), (rows.value + rows.up).abs()).dropna()


def _evenness(positions: np.ndarray) -> float:
    """The smallest gap over the mean gap, which is 1 for equal spacing."""
    return float(np.diff(positions).min() / np.diff(positions).mean())


def _thinned(positions: np.ndarray, lengths: list[int], width: float) -> list[int]:
    """The ticks whose labels do not touch, on an axis that is `width` characters long."""
    at, kept = (positions - positions[0]) / (np.ptp(positions) or 1) * width, [0]
    for k in range(1, len(at)):
        if at[k] - at[kept[-1]] > (lengths[k] + lengths[kept[-1]]) / 2 + 1:
            kept.append(k)
    return kept

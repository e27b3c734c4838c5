"""The scales and ticks of axes."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullLocator

from montereport.errors import ResultsError
from montereport.present.frames import Dimension
from montereport.present.plots import lettering, palette
from montereport.present.plots.canvas import chars, em

SCALES = ("linear", "log", "symlog")
MOST_POINTS = 20  # on one curve; more become a line in a band


def choose_scale(rows: pd.DataFrame, may_be_log: bool) -> str:
    """Leave the linear scale where a few large values would flatten the rest."""
    values, sizes = rows.value.dropna(), _sizes(rows)
    if may_be_log and values.min() > 0 and values.max() > 30 * values.min():
        return "log"
    return "symlog" if sizes.max() > 50 * sizes[sizes > 0].median() else "linear"


def set_scale(ax: Axes, rows: pd.DataFrame, scale: str, axis: str = "y", ticks: int = 7) -> None:
    values, sizes, ruler = rows.value.dropna(), _sizes(rows), getattr(ax, f"{axis}axis")
    if scale == "linear":
        if axis == "x" or ticks < 7:
            ruler.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
        return
    if scale == "log":
        if not values.min() > 0:
            raise ResultsError('A log scale cannot show values of 0 or less. Use scale="symlog".')
        getattr(ax, f"set_{axis}scale")("log")
        decades = math.log10(values.max() / values.min())
        if decades < 0.7:
            ruler.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
        else:
            subs = (1,) if decades > ticks / 2.8 else (1, 3) if decades > 1.2 else (1, 2, 5)
            ruler.set_major_locator(LogLocator(subs=subs, numticks=ticks))
        room = 10 ** (0.08 * max(decades, 0.1))
        getattr(ax, f"set_{axis}lim")(
            max((rows.value - rows.down).min(), values.min() / 2) / room, sizes.max() * room
        )
    else:
        linear = 10 ** np.round(np.log10(np.nan_to_num(sizes[sizes > 0].median(), nan=1)))
        getattr(ax, f"set_{axis}scale")("symlog", linthresh=linear)
        ax.autoscale_view()
        decades = np.log10(sizes.max() / linear)
        step = 0.5 if decades < 1.5 and ticks > 3 else math.ceil(2 * max(decades, 0.1) / ticks)
        marks = [float(f"{linear * 10**power:.0e}") for power in np.arange(0, decades + 1, step)]
        ruler.set_major_locator(FixedLocator(sorted([0, *marks, *(-mark for mark in marks)])))
    palette.plain_ticks(ruler)


def ticks_across(inches: float) -> int:
    """How many intervals between numbers fit along an x axis."""
    return max(2, min(chars(inches, "xtick.labelsize") // 7, 8))


class Ruler:
    """Where the levels of a dimension go on an x axis. `places` are logarithms on a log scale."""

    def __init__(self, dimension: Dimension, scale: str | None):
        self.dimension, self.note = dimension, ""
        x = np.array(dimension.levels if dimension.is_numeric else [np.nan], float)
        is_finite = bool(np.isfinite(x).all())
        if scale == "log" and not (is_finite and x[0] > 0):
            raise ResultsError(
                f"A log scale needs numbers above 0, unlike the levels of {dimension.name}."
            )
        if scale is None and is_finite and len(x) > 1:
            if x[0] > 0 and _evenness(np.log10(x)) > 1.5 * _evenness(x):
                scale, self.note = "log", " (log scale)"
            elif _evenness(x) > 0.2 or len(x) > MOST_POINTS:
                scale = "linear"
            else:
                self.note = " (levels equally spaced)"
        self.is_log, self.is_true = scale == "log", is_finite and scale is not None
        self.places = np.log10(x) if self.is_log else x
        if not self.is_true:
            self.places = np.arange(len(dimension.levels), dtype=float)

    def at(self, codes: np.ndarray, shift: float = 0.0) -> np.ndarray:
        places = self.places[codes] + shift
        return 10**places if self.is_log else places

    def shifts(self, count: int) -> np.ndarray:
        """Small moves sideways, so that the intervals of `count` curves do not hide each other."""
        step = 0.6
        if self.dimension.is_numeric and len(self.places) > 1:
            step = min(np.diff(self.places).min() * 0.5, np.ptp(self.places) * 0.02 * count)
        return (np.arange(count) - (count - 1) / 2) * step / count

    def mark(self, ax: Axes, inches: float) -> None:
        """Numbers are thinned until they do not touch. Names are wrapped, or else turned."""
        texts, room = self.dimension.texts, chars(inches, "xtick.labelsize")
        if self.is_log:
            ax.set_xscale("log")
        ax.xaxis.set_minor_locator(NullLocator())
        if self.dimension.is_numeric:
            kept = _thinned(self.places, [lettering.length(text) for text in texts], 0.85 * room)
            ax.set_xticks(self.at(np.array(kept)), [lettering.fit(texts[k], 12) for k in kept])
            return
        ax.set_xlim(-0.5, len(texts) - 0.5)
        name_ticks(ax, self.places, texts, inches)


def name_ticks(ax: Axes, places: np.ndarray, texts: list[str], inches: float) -> None:
    each = chars(inches, "xtick.labelsize") // len(texts) - 1
    longest = max(lettering.length(word) for text in texts for word in text.split(" "))
    if longest <= each and max(map(lettering.length, texts)) <= 2 * each:
        ax.set_xticks(places, lettering.distinct(texts, each, 3))
    else:
        step = math.ceil(len(texts) * 1.3 * em("xtick.labelsize") / inches)
        ax.set_xticks(places[::step], lettering.distinct(texts, 24)[::step], rotation=90)


def _sizes(rows: pd.DataFrame) -> pd.Series:
    return np.maximum((rows.value - rows.down).abs(), (rows.value + rows.up).abs()).dropna()


def _evenness(places: np.ndarray) -> float:
    return float(np.diff(places).min() / np.diff(places).mean())


def _thinned(places: np.ndarray, lengths: list[int], width: float) -> list[int]:
    """The ticks whose labels do not touch, on an axis that is `width` characters long."""
    at, kept = (places - places[0]) / (np.ptp(places) or 1) * width, [0]
    for k in range(1, len(at)):
        if at[k] - at[kept[-1]] > (lengths[k] + lengths[kept[-1]]) / 2 + 1:
            kept.append(k)
    return kept

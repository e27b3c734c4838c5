"""The bars of a histogram, chosen so that its shape is that of the data.

Equal bins suit continuous values. Ranks, counts and shares lie on a lattice, and a bin that held
two of its points between bins that held one would show a spike that is not in the data.
"""

from typing import NamedTuple

import numpy as np

MOST_BINS = 40
MOST_SINGLE_BARS = 100  # up to this many distinct values may each have a bar
SAME = 1e-6  # values that differ by less than this share of the range count as one


class Bars(NamedTuple):
    heights: np.ndarray  # counts for each unit of width
    edges: np.ndarray


def central_range(values: np.ndarray) -> tuple[float, float]:
    """That of the central 99% of the values. It is never empty."""
    low, high = np.quantile(values, [0.005, 0.995], method="nearest") if len(values) else (0, 0)
    if high - low <= 1e-9 * abs(high):
        return low - max(abs(low), 1) / 2, high + max(abs(high), 1) / 2
    return low, high


def bars(values: np.ndarray, low: float, high: float) -> Bars:
    """A histogram of the values from `low` to `high`."""
    span, count = high - low, min(4 + int(1.4 * len(values) ** 0.5), MOST_BINS)
    values = np.sort(values[(low - SAME * span <= values) & (values <= high + SAME * span)])
    distinct = values[np.diff(values, prepend=-np.inf) > SAME * span]
    least_gap = np.diff(distinct).min(initial=np.inf)
    are_few = 0 < len(distinct) <= min(MOST_SINGLE_BARS, len(values) / 3)
    has_single_bars = are_few and least_gap >= span / (2 * MOST_SINGLE_BARS)
    step = _lattice_step(distinct)
    if has_single_bars and not (step and step <= span / 10):  # then the bars stand apart
        half = 0.45 * min(least_gap, span / 25)
        edges = np.column_stack([distinct - half, distinct + half]).ravel()
    elif step:
        width = step if has_single_bars else span / count
        edges = _lattice_edges(distinct[0], distinct[-1], step, width)
    else:
        edges = np.linspace(low, high, count + 1)
    return Bars(np.histogram(values, edges)[0] / np.diff(edges), edges)


def _lattice_step(distinct: np.ndarray) -> float | None:
    """The distance of which every gap is a multiple, allowing for values that were rounded."""
    if len(gaps := np.diff(distinct)) < 2:
        return None
    step = gaps[gaps < 1.5 * gaps.min()].mean()
    multiples = np.round(gaps / step)
    step = gaps.sum() / multiples.sum()
    return float(step) if np.abs(gaps / step - multiples).max() < 0.25 else None


def _lattice_edges(first: float, last: float, step: float, width: float) -> np.ndarray:
    """Edges halfway between points, about `width` apart. The last bin takes any points left over.

    A bin has one point or an even number, since the halves among tied ranks are rarer than the
    whole numbers.
    """
    points, per_bin = round((last - first) / step) + 1, max(2 * round(width / step / 2), 1)
    starts = np.arange(max(points // per_bin, 1)) * per_bin
    return first + step * (np.append(starts, points) - 0.5)

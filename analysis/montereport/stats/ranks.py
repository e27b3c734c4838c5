"""Exact order statistics of a column of any length, in bounded memory."""

from collections.abc import Sequence

import numpy as np

from montereport.stats.columns import Column

MOST_KEPT = 2**19
FEWEST_IN_PILOT = 2048
Window = tuple[float, float]
_ALL: Window = (-np.inf, np.inf)


def order_statistics(x: Column, ranks: Sequence[int]) -> dict[int, float]:
    """The finite values with these ranks, from 0. The first few say where to look."""
    window = _ALL
    if x.count > 8 * FEWEST_IN_PILOT:
        pilot = next(x.chunks())[: max(x.count // 32, FEWEST_IN_PILOT)]
        window = _around(np.sort(pilot[np.isfinite(pilot)]), np.array(ranks) / x.count)
    return _search(x, np.unique(ranks), window, _ALL)


def _search(x: Column, ranks: np.ndarray, window: Window, limits: Window) -> dict[int, float]:
    """The values are known to lie within the `limits`, and are expected within the `window`."""
    if not len(ranks):
        return {}
    low, high = window
    edges, kept = _scan(x, low, high)
    side = np.searchsorted(edges, ranks, side="right")
    below, at_low, inside, at_high, above = (ranks[side == k] for k in range(5))
    found = dict.fromkeys(at_low.tolist(), low) | dict.fromkeys(at_high.tolist(), high)
    found |= _search(x, below, (limits[0], low), (limits[0], low))
    found |= _search(x, above, (high, limits[1]), (high, limits[1]))
    places, count = inside - edges[1], edges[2] - edges[1]
    if len(kept) == count or not len(inside):
        return found | dict(zip(inside.tolist(), kept[places].tolist(), strict=True))
    return found | _search(x, inside, _around(kept, places / count), window)


def _scan(x: Column, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """How many values are < low, ≤ low, < high and ≤ high, and those between, sorted.

    If there are too many of those, they are thinned evenly.
    """
    edges, kept, step = np.zeros(4, int), [np.empty(0)], 1
    for chunk in x.chunks():
        finite = chunk[np.isfinite(chunk)]
        sides = finite < low, finite <= low, finite < high, finite <= high
        edges += [np.count_nonzero(side) for side in sides]
        kept.append(finite[sides[2] & ~sides[1]][::step].copy())
        if sum(map(len, kept)) > MOST_KEPT:
            kept, step = [np.concatenate(kept)[::2].copy()], 2 * step
    return np.maximum.accumulate(edges), np.sort(np.concatenate(kept))


def _around(sample: np.ndarray, shares: np.ndarray) -> Window:
    """Values of a sorted sample that all but surely enclose these quantiles of its population."""
    if not len(sample):
        return _ALL
    reach = 3 / np.sqrt(len(sample))  # six standard errors, or more
    ends = np.clip([shares.min() - reach, shares.max() + reach], 0, 1)
    low, high = sample[(ends * (len(sample) - 1)).astype(int)]
    return float(low), float(high)

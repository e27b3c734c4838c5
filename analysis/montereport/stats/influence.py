"""The Monte Carlo error of a statistic, and of any weighted sum of statistics.

To first order, a statistic's error is a sum of independent contributions, one from each replicate.
Statistics from the same stream of data are paired by adding their contributions before squaring.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from montereport.stats import columns, resampling
from montereport.stats.columns import Column

Form = Literal["each", "folded", "resampled"]


@dataclass(frozen=True, eq=False)
class Influence:
    """One statistic's MCSE, and where it comes from.

    The `column` holds, by `form`:
    each: the contribution of each replicate, which is not finite for one that is left out.
    folded: the same, with all chunks added up into one. Sums of squares stay unbiased.
    resampled: the deviation of the statistic in each resample.
    """

    column: Column
    mcse: float
    form: Form = "each"
    note: str | None = None
    share: float | None = None  # the statistic itself, if it is a share of the replicates


Terms = Sequence[tuple[float, Influence]]  # each with its weight


def mcses(sums: Sequence[Terms]) -> list[float]:
    """The MCSE of each weighted sum. They go through the replicates in step, to read them once."""
    totals = np.zeros(len(sums))
    with np.errstate(all="ignore"):
        for squares in itertools.zip_longest(*map(_squares, sums), fillvalue=0.0):
            totals += squares
    return np.sqrt(totals).tolist()


def folded(terms: Terms) -> dict[str | None, np.ndarray]:
    """The contributions of each stream in one chunk, and under None the resampled deviations."""
    return {stream: _added(_chunks(own)) for stream, own in _by_stream(terms).items()}


def _squares(terms: Terms) -> Iterator[float]:
    """Pieces that add up to the squared MCSE."""
    if not all(math.isfinite(weight * each.mcse) for weight, each in terms):
        yield math.nan
        return
    terms = [(weight, each) for weight, each in terms if weight]
    forms = {each.form for _, each in terms}
    if len(_by_stream(terms)) == len(terms) and (len(terms) == 1 or "resampled" not in forms):
        yield sum((weight * each.mcse) ** 2 for weight, each in terms)  # they are independent
    elif not any(each.mcse for _, each in terms):
        yield 0.0
    elif "resampled" in forms:
        sums = folded(terms)
        moved = sums.pop(None) + sum(resampling.deviations(str(s), sums[s]) for s in sums)
        yield float(np.var(moved, ddof=1))
    elif "folded" in forms:
        yield sum(np.square(each).sum() for each in folded(terms).values())
    else:
        for chunks in itertools.zip_longest(*map(_chunks, _by_stream(terms).values())):
            yield sum(np.square(chunk).sum() for chunk in chunks if chunk is not None)


def _by_stream(terms: Terms) -> dict[str | None, list[tuple[float, Column]]]:
    found: dict[str | None, list[tuple[float, Column]]] = {}
    for weight, each in terms:
        stream = None if each.form == "resampled" else each.column.origin.stream
        found.setdefault(stream, []).append((weight, each.column))
    return found


def _chunks(terms: Sequence[tuple[float, Column]]) -> Iterator[np.ndarray]:
    """The weighted sum of some columns, chunk by chunk. A replicate that is left out adds 0."""
    for start in range(0, max(column.length for _, column in terms), columns.CHUNK):
        pieces = []
        for weight, column in terms:
            if start < column.length:
                chunk = column.read(start, min(start + columns.CHUNK, column.length))
                pieces.append(weight * np.where(np.isfinite(chunk), chunk, 0))
        yield _added(pieces)


def _added(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """The sum of new arrays that may differ in length. It overwrites them."""
    total = np.zeros(0)
    for array in arrays:
        shorter, total = sorted((total, array), key=len)
        total[: len(shorter)] += shorter
    return total

"""Find estimates and standard errors so far from the rest that a fit has probably gone wrong."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from montereport.io.manifest import Wild
from montereport.stats.cells import Cell
from montereport.stats.columns import Column, joined

NOTE = "some estimates or SEs are wild, and are kept"
FEWEST = 20  # values, from which to tell what is usual
# Of the median distance from the centre. For normal estimates, 15 of those are 10 deviations.
FAR_ESTIMATE, FAR_SE = 15, 10
# Those that one wild value can decide
SENSITIVE = frozenset(
    {"mean", "variance", "bias", "relative_bias", "empirical_se", "mse", "rmse", "model_se"}
    | {"relative_precision", "relative_se_error", "interval_width"}
)


class Finding(NamedTuple):
    outcome: str
    column: str  # the outcome, or its standard error
    is_wild: Column
    distance: float  # of the wildest, in usual distances
    rep: int


def describe(cell: Cell) -> Wild | None:
    if not (found := list(_findings(cell))):
        return None
    worst, in_any = max(found, key=lambda each: each.distance), _in_any(found)
    values = cell.numbers(worst.column)
    return Wild(
        outcomes=list(dict.fromkeys(each.outcome for each in found)),
        count=sum(int(chunk.sum()) for chunk in in_any.chunks()),
        column=worst.column,
        rep=worst.rep,
        value=float(values.read(worst.rep, worst.rep + 1)[0]),
        usual=float(np.nanmedian(next(values.chunks()))),
    )


def replicates(cell: Cell) -> np.ndarray:
    found = list(_findings(cell))
    return _in_any(found).whole if found else np.zeros(cell.reps, bool)


def _in_any(found: list[Finding]) -> Column:
    return joined(lambda *marks: np.any(marks, axis=0), *(each.is_wild for each in found))


def _findings(cell: Cell) -> Iterator[Finding]:
    centred = cell.centred()
    for outcome in (each for each in cell.outcomes.values() if not each.same_as):
        name, se = outcome.name, outcome.companions.get("se")
        if se or name in centred.truths:
            yield from _far(name, name, centred.numbers(name), FAR_ESTIMATE)
        if se:
            yield from _far(name, se, cell.numbers(se), FAR_SE)


def _far(outcome: str, name: str, x: Column, limit: float) -> Iterator[Finding]:
    """Far values count only if they hold over half of the sum of squares.

    Values at the very centre, such as the zeros of a lasso, say nothing of the usual distance.
    """
    first = next(x.chunks())
    if len(first := first[np.isfinite(first)]) < FEWEST:
        return
    centre = np.median(first) if name == outcome else 0.0
    if not len(gaps := np.abs(first[first != centre] - centre)):
        return
    usual = max(np.median(gaps), 1e-9 * abs(centre))
    distances = joined(lambda x: np.where(np.isfinite(x), np.abs(x - centre) / usual, 0), x)
    beyond = within = 0.0
    greatest, rep, start = 0.0, 0, 0
    for chunk in distances.chunks():
        squares = np.minimum(chunk, 1e100) ** 2
        beyond, within = (
            beyond + squares[chunk > limit].sum(),
            within + squares[chunk <= limit].sum(),
        )
        if chunk.max() > greatest:
            greatest, rep = chunk.max(), start + int(chunk.argmax())
        start += len(chunk)
    if beyond > within:
        yield Finding(outcome, name, joined(lambda far: far > limit, distances), greatest, rep)

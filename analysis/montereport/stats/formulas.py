"""Statistics of columns of replicates, each with the formula for its Monte Carlo standard error.

They follow Morris, White and Crowther (2019, Statistics in Medicine 38:2074). Where their MCSE
assumes normal estimates, ours uses the sample's fourth moments instead.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from montereport.stats import intervals
from montereport.stats.columns import Column, joined, moments
from montereport.stats.estimates import Estimate, Z
from montereport.stats.influence import Influence
from montereport.stats.ranks import order_statistics

DOMINATED = "a few replicates dominate the variance, so this MCSE is unreliable"
NO_EVENTS = "all replicates agree, so the MCSE is 0; the true share may differ by 3/n_reps"

quietly = np.errstate(all="ignore")  # a statistic that does not exist is NaN


def statistic(value: float, n: int, influence: Column, mcse: float, **more: Any) -> Estimate:
    own = Influence(influence, float(value), float(mcse), **more)
    return Estimate(float(value), ((1.0, own),), n)


def amended(estimate: Estimate, **changes: Any) -> Estimate:
    """With other fields in each of its influences, such as a note."""
    return estimate.with_influences(lambda each: replace(each, **changes))


@quietly
def mean(x: Column) -> Estimate:
    centre = x.centre
    m = moments(lambda x: [x - centre], x)
    return _mean(x, centre + m.mean[0], m.n, m.mcse(1), _is_binary(x))


@quietly
def mean_and_variance(x: Column) -> tuple[Estimate, Estimate]:
    """The variance has divisor n − 1, and Var s² = (μ₄ − σ⁴(n − 3)/(n − 1))/n under any law."""
    centre, largest = x.centre, [0.0]

    def features(x: np.ndarray) -> list[np.ndarray]:
        d = x - centre
        square = d * d
        largest[0] = square.max(initial=largest[0])
        return [d, square]

    m, is_binary = moments(features, x), _is_binary(x)
    n, average, variance = np.float64(m.n), centre + m.mean[0], m.covariance[0, 0]
    m2 = variance * (n - 1) / n
    m4 = m.mcse(-2 * m.mean[0], 1) ** 2 * (n - 1) + m2**2
    mcse = np.sqrt(np.maximum(m4 - variance**2 * (n - 3) / (n - 1), 0) / n)
    is_heavy = m4 > 10 * m2**2 and not is_binary
    spread = statistic(
        variance,
        m.n,
        joined(lambda x: (np.square(x - average) - m2) / (n - 1), x),
        mcse,
        note=DOMINATED if is_heavy and largest[0] ** 2 > 0.2 * n * m4 else None,
        scale=abs(average) * np.sqrt(variance),
        least=0.0,
        step=1 / n if is_binary else None,
    )
    note = DOMINATED if is_heavy and largest[0] > 0.5 * n * m2 else None
    return _mean(x, average, m.n, m.mcse(1, 0), is_binary, note), spread


def mean_square(squares: Column) -> Estimate:
    return amended(mean(squares), least=0.0)


def square_root(squared: Estimate) -> Estimate:
    return squared**0.5 if squared.value else squared


@quietly
def share(hits: Column) -> Estimate:
    """The mean of zeros and ones, with the binomial MCSE."""
    m = moments(lambda hit: [hit], hits)
    p, note = m.mean[0], NO_EVENTS if m.mean[0] in (0, 1) else None
    return of_events(_mean(hits, p, m.n, np.sqrt(p * (1 - p) / m.n), True, note))


def of_events(share: Estimate) -> Estimate:
    """Mark a share as one of events, of which a run may have seen none by chance."""
    return amended(share, share="of events") if share.terms[0][1].share else share


def of_unseen_events(mean: Estimate) -> Estimate:
    """The mean of a function of events that never varied, and so may jump by any amount."""
    return amended(mean, share="of events", step=math.inf, exact=lambda z: (-math.inf, math.inf))


def share_least(own: Column, every: Sequence[Column]) -> Estimate:
    """`every` includes `own`. A replicate counts if any has a value, and one without never wins."""

    def credit(own: np.ndarray, *every: np.ndarray) -> np.ndarray:
        least = np.fmin.reduce(every)
        is_least = [np.isclose(x, least, rtol=1e-12, atol=0) for x in (own, *every)]
        return is_least[0] / np.sum(is_least[1:], axis=0)

    return of_events(mean(joined(credit, own, *every)))


def relative_precision(x: Column, reference: Column) -> Estimate:
    """100 (Var reference / Var x − 1), over the replicates that both have."""
    x, reference = _in_both(x, reference)
    return 100 * (_second_moment(reference) / _second_moment(x) - 1)


@quietly
def relative_se_error(x: Column, se: Column) -> Estimate:
    """100 (model SE / empirical SE − 1). The two are correlated, and the MCSE allows for it."""
    x, se = _in_both(x, se)
    moment = _second_moment(x)
    variance = moment + moment.value / np.float64(moment.n - 1)
    return 100 * ((mean_square(joined(np.square, se)) / variance) ** 0.5 - 1)


@quietly
def quantile(x: Column, p: float) -> Estimate:
    """The MCSE is a quarter of the distribution-free interval between two order statistics."""
    if (n := x.count) == 0:
        return statistic(np.nan, 0, x, np.nan)
    spread = 2 * np.sqrt(p * (1 - p) / n)
    places = (n - 1) * np.clip([p - spread, p, p + spread], 0, 1)
    ranks = sorted({*map(math.floor, places), *map(math.ceil, places)})
    usual = [rank for rank in intervals.ranks_around(p, n, Z) if 0 <= rank < n]
    found = order_statistics(x, ranks + usual)
    low, value, high = np.interp(places, ranks, [found[rank] for rank in ranks])
    mcse = (high - low) / 4 if p - spread > 0 and p + spread < 1 else np.nan
    scale = np.nan_to_num(mcse / np.sqrt(n * p * (1 - p)))
    influence = joined(lambda x: np.where(np.isfinite(x), (p - (x <= value)) * scale, np.nan), x)
    exact = partial(_between_ranks, x, p, found)
    step, has_ties = scale * max(p, 1 - p), len(set(found.values())) < len(found)
    return statistic(value, n, influence, mcse, step=step, exact=exact, has_ties=has_ties)


def minimum(x: Column) -> Estimate:
    """A fact about this run, so it has no MCSE."""
    least = min(chunk[np.isfinite(chunk)].min(initial=np.inf) for chunk in x.chunks())
    return statistic(least if x.count else np.nan, x.count, joined(lambda x: 0 * x, x), 0.0)


def _mean(
    x: Column, value: float, n: int, mcse: float, is_binary: bool, note: str | None = None
) -> Estimate:
    weight = 1 / math.sqrt(max(n * (n - 1), 1))
    influence = joined(lambda x: (x - value) * weight, x)
    if not (is_binary and n):
        return statistic(value, n, influence, mcse, note=note, scale=mcse * math.sqrt(n))
    exact = partial(intervals.clopper_pearson, round(value * n), n)
    return statistic(
        value, n, influence, mcse, note=note, step=1 / n, exact=exact, share="of values"
    )


def _is_binary(x: Column) -> bool:
    chunks = itertools.chain([x.read(0, min(x.length, 16))], x.chunks())  # most fail at once
    return all(np.all((chunk == 0) | (chunk == 1) | ~np.isfinite(chunk)) for chunk in chunks)


def _second_moment(x: Column) -> Estimate:
    """About the mean, whose own error does not count to first order."""
    centre = mean(x).value
    return mean_square(joined(lambda x: np.square(x - centre), x))


def _in_both(x: Column, y: Column) -> tuple[Column, Column]:
    if x.count == y.count == x.length == y.length:
        return x, y

    def first_if_both(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.where(np.isfinite(second), first, np.nan)

    return joined(first_if_both, x, y), joined(first_if_both, y, x)


def _between_ranks(x: Column, p: float, known: dict[int, float], z: float) -> tuple[float, float]:
    low, high = intervals.ranks_around(p, x.count, z)
    if wanted := [rank for rank in (low, high) if 0 <= rank < x.count and rank not in known]:
        known |= order_statistics(x, wanted)
    return known.get(low, -math.inf), known.get(high, math.inf)

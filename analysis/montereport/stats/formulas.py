"""Statistics of columns of replicates, each with the formula for its Monte Carlo standard error.

They follow Morris, White and Crowther (2019, Statistics in Medicine 38:2074). Where their MCSE
assumes normal estimates, ours uses the sample's fourth moments instead. The statistics of a number
come first, then those of a vector, Wald intervals and tests, and control variates.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from montereport.stats.columns import (
    Column,
    Spread,
    joined,
    moments,
    order_statistics,
    spreads,
    summed,
    where_finite,
)
from montereport.stats.estimates import Estimate, Z, simulated
from montereport.stats.influence import Influence, clopper_pearson, ranks_around

# Notes for the summary
DOMINATED = "a few replicates dominate the variance, so this MCSE is unreliable"
NO_EVENTS = "all replicates agree, so the MCSE is 0; the true share may differ by 3/n_reps"

_ignore_float_errors = np.errstate(all="ignore")  # a statistic that does not exist is NaN


def statistic(value: float, n: int, influence: Column, mcse: float, **more: Any) -> Estimate:
    """The estimate that is one statistic. `more` holds other fields of its `Influence`."""
    if "form" not in more:  # the column has a place for each replicate
        more["n_failed"] = influence.length - n
    term = Influence(influence, float(value), float(mcse), **more)
    return Estimate(float(value), ((1.0, term),), n)


def with_fields(estimate: Estimate, **changes: Any) -> Estimate:
    """The same estimate, with some fields of its statistics changed, such as the note."""
    return estimate.with_influences(lambda term: replace(term, **changes))


@_ignore_float_errors
def mean(x: Column, spread: Spread | None = None, **more: Any) -> Estimate:
    """`more` holds fields of its `Influence`. Give the `spread` if it is known."""
    s = spread or spreads([x])[0]
    return _mean(x, s.mean, s.n, s.mcse, s.is_binary, **more)


@_ignore_float_errors
def mean_and_variance(x: Column) -> tuple[Estimate, Estimate]:
    """The variance has divisor n − 1, and Var s² = (μ₄ − σ⁴(n − 3)/(n − 1))/n under any law."""
    (s,) = spreads([x], fourth=True)
    n, average, m2, m4 = np.float64(s.n), s.mean, np.float64(s.m2), s.m4
    variance = m2 * n / (n - 1)
    mcse = np.sqrt(np.maximum(m4 - variance**2 * (n - 3) / (n - 1), 0) / n)
    is_heavy = m4 / m2 > 10 * m2 and not s.is_binary  # the square of m2 may overflow
    weight = 1 / (n - 1)
    of_variance = statistic(
        variance,
        s.n,
        joined(lambda x: _scaled(squared_distance(average, x), m2, weight), x),
        mcse,
        note=DOMINATED if is_heavy and s.largest_square**2 > 0.2 * n * m4 else None,
        scale=abs(average) * np.sqrt(variance),
        least=0.0,
        step=1 / n if s.is_binary else None,
    )
    note = DOMINATED if is_heavy and s.largest_square > 0.5 * n * m2 else None
    return mean(x, s, note=note), of_variance


def mean_square(squares: Column) -> Estimate:
    return mean(squares, least=0.0)


def second_moment(x: Column, centre: float) -> Estimate:
    """The second moment about the mean, whose own error does not count to first order."""
    return mean_square(joined(partial(squared_distance, centre), x))


def squared_distance(centre: float, x: np.ndarray) -> np.ndarray:
    distance = x - centre
    return np.square(distance, out=distance)


def square_root(squared: Estimate) -> Estimate:
    return squared**0.5 if squared.value else squared


def share(hits: Column) -> Estimate:
    """The mean of zeros and ones, with the binomial MCSE."""
    events = sum(float(chunk.sum()) for chunk in hits.finite_chunks())
    return counted_share(hits, events, hits.count)


def counted_share(hits: Column, events: float, n: int) -> Estimate:
    """As `share`, where the `events` among its `n` values are already counted."""
    if not n:
        return _mean(hits, math.nan, 0, math.nan, True)
    p, note = events / n, NO_EVENTS if events in (0, n) else None
    return _mean(hits, p, n, math.sqrt(p * (1 - p) / n), True, "of events", note=note)


def of_events(share: Estimate) -> Estimate:
    """Mark a share as one of events, of which a run may have seen none by chance."""
    return with_fields(share, share="of events") if share.terms[0][1].share else share


def of_unseen_events(mean: Estimate) -> Estimate:
    """The mean of a function of events that never varied, and so may jump by any amount."""
    return with_fields(
        mean, share="of events", step=math.inf, exact=lambda z: (-math.inf, math.inf)
    )


@_ignore_float_errors
def shares_least(all_losses: Sequence[Column]) -> list[Estimate]:
    """For each column, the share of replicates in which it is the least of all.

    Those that tie share the win. A replicate counts if any has a value, and a missing value loses.
    What is won or lost in that way is recorded, so that no verdict rests on it.
    """

    def most_that_wins(*losses: np.ndarray) -> np.ndarray:
        least = reduce(np.fmin, losses)
        return least + where_finite(least, 1e-12 * np.abs(least), 0)  # allowing for rounding

    def prize(bound: np.ndarray, *losses: np.ndarray) -> np.ndarray:
        winners = np.zeros(len(bound), np.min_scalar_type(len(losses)))
        for loss in losses:
            winners += loss <= bound
        return 1 / winners  # infinite if none has a value, which makes every credit NaN

    bounds = joined(most_that_wins, *all_losses)
    prizes = joined(prize, bounds, *all_losses)
    credits = [
        joined(lambda loss, bound, prize: (loss <= bound) * prize, losses, bounds, prizes)
        for losses in all_losses
    ]
    gaps = joined(lambda *losses: 1.0 * reduce(np.logical_or, map(np.isnan, losses)), *all_losses)
    *of_credits, of_gaps = spreads([*credits, gaps])
    won, lost = np.zeros((2, len(credits)))
    columns = (gaps, *credits, *all_losses) if of_gaps.mean else ()
    for has_gap, *chunks in zip(*(column.chunks() for column in columns), strict=True):
        for k, (earned, loss) in enumerate(zip(chunks, chunks[len(credits) :], strict=False)):
            won[k] += np.nansum(earned[has_gap == 1])
            lost[k] += np.count_nonzero(np.isnan(loss) & np.isfinite(earned))
    return [
        mean(x, s, share="of events", by_default=(float(a / max(s.n, 1)), float(b / max(s.n, 1))))
        for x, s, a, b in zip(credits, of_credits, won, lost, strict=True)
    ]


def relative_precision(moment: Estimate, reference: Estimate) -> Estimate:
    """100 (Var reference / Var x − 1), from second moments over the replicates that both have."""
    return with_fields(100 * (reference / moment - 1), n_failed=0)  # both lack the same ones


@_ignore_float_errors
def relative_se_error(moment: Estimate, mean_square_of_se: Estimate) -> Estimate:
    """100 (model SE / empirical SE − 1). The two are correlated, and the MCSE allows for it."""
    variance = moment + moment.value / np.float64(moment.n - 1)
    return 100 * ((mean_square_of_se / variance) ** 0.5 - 1)


@_ignore_float_errors
def quantile(x: Column, p: float) -> Estimate:
    """The MCSE is a quarter of the distribution-free interval between two order statistics."""
    if (n := x.count) == 0:
        return statistic(np.nan, 0, x, np.nan)
    margin = 2 * np.sqrt(p * (1 - p) / n)
    positions = (n - 1) * np.clip([p - margin, p, p + margin], 0, 1)
    ranks = sorted({*map(math.floor, positions), *map(math.ceil, positions)})
    ranks_of_interval = [rank for rank in ranks_around(p, n, Z) if 0 <= rank < n]
    by_rank = order_statistics(x, ranks + ranks_of_interval)
    low, value, high = np.interp(positions, ranks, [by_rank[rank] for rank in ranks])
    mcse = (high - low) / 4 if p - margin > 0 and p + margin < 1 else np.nan
    scale = np.nan_to_num(mcse / np.sqrt(n * p * (1 - p)))
    influence = joined(lambda x: where_finite(x, _scaled((x <= value).astype(float), p, -scale)), x)
    exact = partial(_between_ranks, x, p, by_rank)
    step, has_ties = scale * max(p, 1 - p), len(set(by_rank.values())) < len(by_rank)
    return statistic(value, n, influence, mcse, step=step, exact=exact, has_ties=has_ties)


def error_from_truth(truth: Estimate, measure: Callable[[float], float]) -> Estimate:
    """The error that a simulated truth gives a measure, which is a function of the truth's value.

    It has a linear part and a square, by Gauss-Hermite quadrature at three points. The square
    counts where the slope is 0, as for the MSE of an unbiased method.
    """
    if not truth.mcse:
        return Estimate(0.0)
    low, middle, high = (measure(truth.value + z * truth.mcse) for z in (-(3**0.5), 0, 3**0.5))
    slope, square = (high - low) / (12**0.5 * truth.mcse), (high + low - 2 * middle) / 6
    errors = truth.errors_by_source()
    terms = {x: slope * size for x, size in errors.items()} | {f"{errors}²": 3**0.5 * square}
    return simulated(0.0, {source: x for source, x in terms.items() if math.isfinite(x)})


def minimum(x: Column) -> Estimate:
    """The least value. It is a fact about this run, so its MCSE is 0."""
    least = min(chunk.min(initial=np.inf) for chunk in x.finite_chunks())
    return statistic(least if x.count else np.nan, x.count, joined(lambda x: 0 * x, x), 0.0)


def _mean(
    x: Column,
    value: float,
    n: int,
    mcse: float,
    is_binary: bool,
    share: str = "of values",
    **more: Any,
) -> Estimate:
    weight = 1 / math.sqrt(max(n * (n - 1), 1))
    influence = joined(lambda x: _scaled(x - value, 0, weight), x)
    if not (is_binary and n):
        return statistic(value, n, influence, mcse, scale=mcse * math.sqrt(n), **more)
    exact = partial(clopper_pearson, round(value * n), n)
    return statistic(value, n, influence, mcse, step=1 / n, exact=exact, share=share, **more)


def _scaled(values: np.ndarray, centre: float, weight: float) -> np.ndarray:
    """(values − centre) × weight, in the place of the values."""
    if centre:
        values -= centre
    values *= weight
    return values


def in_both(x: Column, y: Column) -> tuple[Column, Column]:
    """Two columns, with values only in the replicates where both have one."""
    if x.count == y.count == x.length == y.length:
        return x, y

    def first_if_both(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return where_finite(second, first)

    return joined(first_if_both, x, y), joined(first_if_both, y, x)


def _between_ranks(x: Column, p: float, known: dict[int, float], z: float) -> tuple[float, float]:
    """The exact interval of a quantile. `known` caches order statistics by rank."""
    low, high = ranks_around(p, x.count, z)
    if wanted := [rank for rank in (low, high) if 0 <= rank < x.count and rank not in known]:
        known |= order_statistics(x, wanted)
    return known.get(low, -math.inf), known.get(high, math.inf)


# Vectors

MOST_ELEMENTS = 200  # up to this many, the whole covariance matrix is formed
LAGS = 8  # beyond that, each replicate is paired with this many neighbours


@_ignore_float_errors
def vector_decomposition(
    elements: Sequence[Column], truth: np.ndarray | None
) -> dict[str, Estimate]:
    """The variance and, given a truth, the squared bias and MSE, averaged over k elements.

    The square of an estimated bias b is too large by Var b, which is taken off. With covariance S
    between the elements, the result has variance (4 b'Sb/n + 2 tr(S²)/n²)/k².
    """
    gaps = summed(lambda _, x: 0 * x, elements)  # NaN unless a replicate has every element
    k, n = len(elements), np.float64(gaps.count)
    is_complete = n == gaps.length
    means = np.array([_average(x if is_complete else joined(np.add, x, gaps)) for x in elements])

    def distance(centre: np.ndarray) -> Estimate:
        return mean_square(summed(lambda j, x: (x - centre[j]) ** 2 / k, elements))

    variance = distance(means) * (n / (n - 1))
    if truth is None:
        return {"variance": variance}
    mse, bias = distance(truth), means - truth
    along_bias = moments(lambda x: [x], summed(lambda j, x: bias[j] * (x - means[j]), elements))
    noise = 2 * _trace_of_square(elements, means) / n**2
    signal = 4 * along_bias.covariance[0, 0] / n - 2 * noise
    mcse = np.sqrt(np.maximum(signal, 0) + noise) / k
    (_, of_mse), (weight, of_variance) = *mse.terms, *variance.terms
    influence = joined(lambda x, y: x - weight * y, of_mse.column, of_variance.column)
    slope = np.nan_to_num((signal + 2 * noise) / np.sum(bias**2) / k)
    value = np.mean(bias**2) - variance.value / n
    squared_bias = statistic(value, int(n), influence, mcse, variance_slope=slope)
    return {"variance": variance, "squared_bias": squared_bias, "mse": mse}


def _average(x: Column) -> float:
    return float(moments(lambda x: [x], x).mean[0])


def _trace_of_square(elements: Sequence[Column], means: np.ndarray) -> float:
    """tr(S²), which is the expected square of the centred inner product of two replicates."""
    if len(elements) <= MOST_ELEMENTS:
        return float(np.sum(moments(lambda *x: list(x), *elements).covariance ** 2))
    products = np.zeros(())
    for element, mean in zip(elements, means, strict=True):
        x = next(element.chunks()) - mean
        lags = range(1, min(LAGS + 1, len(x)))
        products = products + np.array([x * np.roll(x, lag) for lag in lags])
    usable = products[np.isfinite(products)]
    return float(np.mean(usable**2)) if usable.size else np.nan


# The interval and the two-sided test that a standard error gives, from Student's t if there is a df


def wald_interval(x: Column, se: Column, df: Column | None, level: float) -> tuple[Column, Column]:
    p = (1 + level) / 2
    if df is None:
        half = joined(lambda se: special.ndtri(p) * se, se)
    else:
        half = joined(partial(_t_half_width, p), se, df)
    half = joined(lambda x, half: where_finite(x + half, half), x, half)
    return joined(np.subtract, x, half), joined(np.add, x, half)


def wald_p_values(x: Column, se: Column, df: Column | None, null: float) -> Column:
    t = joined(lambda x, se: where_finite(x + se, -abs((x - null) / se)), x, se)
    if df is None:
        return joined(lambda z: 2 * special.ndtr(z), t)
    return joined(lambda t, df: 2 * special.stdtr(df, t), t, df)


def _t_half_width(p: float, se: np.ndarray, df: np.ndarray) -> np.ndarray:
    """The critical value is slow to find, so it is found once for each distinct df."""
    if len(df) and (df == df[0]).all():
        return special.stdtrit(df[0], p) * se
    distinct, positions = np.unique(df, return_inverse=True)
    return special.stdtrit(distinct, p)[positions] * se


# Control variates take from an average the part of its error that outcomes with known means reveal.
#
# Each replicate's value loses b'(c − μ), where c are its controls and μ their means. The slope b is
# fitted to the other replicates. So the result is unbiased at any n, and the spread of the adjusted
# values includes the error in b.

REPS_PER_CONTROL = 20  # the fewest replicates for each control variate
CONTROL_FALSE_ALARM = 0.001  # the chance of finding any correctly declared mean contradicted
CONTROLS_WITH_GAPS = (
    "it is not adjusted by the control variates, since some replicates lack a value"
)
CONTROLS_TOO_MANY = (
    f"it is not adjusted, since that takes {REPS_PER_CONTROL} replicates for each control variate"
)
CONTROL_CONTRADICTED = (
    "it is not adjusted, since the replicates contradict a control variate's mean"
)


class Control(NamedTuple):
    values: Column
    known: float  # its declared mean
    is_contradicted: bool


def control(values: Column, known: float, z: float, is_refuted: bool) -> Control:
    """Test a control's declared mean. One that `is_refuted` in another cell is not trusted here."""
    average = mean(values)
    lower, upper = average.interval(z)
    is_outside = known < lower - average.rounding or known > upper + average.rounding
    can_tell = values.count == values.length >= REPS_PER_CONTROL
    return Control(values, known, is_refuted or (can_tell and is_outside))


def adjusted_by_controls(
    plain: Estimate, controls: Mapping[str, Control], has_exclusions: bool
) -> Estimate:
    """Adjust `plain`, the mean of a column.

    A known mean is that of all replicates, so nothing is adjusted if some are missing.
    """
    term = plain.terms[0][1]
    n, variates = term.column.length, list(controls.values())
    if not plain.mcse > 0:
        return plain
    if has_exclusions or plain.n < n or any(variate.values.count < n for variate in variates):
        return with_fields(plain, note=plain.note or CONTROLS_WITH_GAPS)
    if any(variate.is_contradicted for variate in variates):
        return with_fields(plain, note=CONTROL_CONTRADICTED)
    if n < REPS_PER_CONTROL * len(controls):
        return with_fields(plain, note=plain.note or CONTROLS_TOO_MANY)
    deviations = joined(lambda part: part * math.sqrt(n * (n - 1)), term.column)
    shift = mean_and_variance(_less_controls(deviations, variates))[0]
    value, new = plain.value + shift.value, shift.terms[0][1]
    if value < term.least or (term.share and not 0 <= value <= 1):
        return plain
    # A control that has matched a share in every replicate may yet miss in the next.
    mcse = math.hypot(shift.mcse, term.step or 0)
    scale = max(term.scale, abs(plain.value))
    return statistic(
        value, n, new.column, mcse, note=new.note, scale=scale, least=term.least, step=term.step
    )


def _less_controls(x: Column, controls: list[Control]) -> Column:
    """x − b'(c − μ). Each leave-one-out slope follows from the full one, as in regression."""
    columns = [control.values for control in controls]
    m = moments(lambda *chunks: list(chunks), x, *columns)
    centre, scatter = m.mean[1:], m.scatter[1:, 1:]
    offset = centre - [control.known for control in controls]
    size = np.sqrt(np.diag(scatter))
    size[size <= 1e-12 * math.sqrt(m.n) * abs(centre)] = np.inf  # a constant controls nothing
    sizes = np.outer(size, size)
    inverse = np.linalg.pinv(scatter / sizes, rcond=1e-10, hermitian=True) / sizes
    slope = np.einsum("ij,j", inverse, m.scatter[0, 1:])

    def apply(x: np.ndarray, *chunks: np.ndarray) -> np.ndarray:
        centred = np.array(chunks) - centre[:, None]
        direction = np.einsum("ij,jn->in", inverse, centred)
        one_less_leverage = 1 - 1 / m.n - np.einsum("in,in->n", direction, centred)
        residual = x - m.mean[0] - np.einsum("i,in", slope, centred)
        slopes = slope[:, None] - direction * residual / one_less_leverage
        correction = np.einsum("in,in->n", slopes, centred + offset[:, None])
        # Where the leverage is 1, the other replicates say nothing about the slope.
        return x - np.where(one_less_leverage > 1e-8, correction, 0)

    return joined(apply, x, *columns)

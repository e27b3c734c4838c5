"""The Monte Carlo error of a statistic, and the MCSE and interval of any weighted sum of them.

To first order, a statistic's error is a sum of independent contributions, one from each replicate.
Statistics from the same stream of data are paired by adding their contributions before squaring.
"""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special

from montereport.stats import columns
from montereport.stats.columns import Column, Origin, dot, where_finite

Form = Literal["each", "folded", "resampled", "outside"]


@dataclass(frozen=True, eq=False)
class Influence:
    """One statistic, its MCSE, and what the replicates contribute to its error.

    What the `column` holds depends on the `form`:

    - "each": the contribution of each replicate, which is not finite for one that is left out.
    - "folded": the same, with all chunks added up into one. Sums of powers stay unbiased.
    - "resampled": the deviation of the statistic in each bootstrap resample.
    - "outside": a normal error that no replicate has a part in, such as that of a simulated truth.
    """

    column: Column
    value: float
    mcse: float
    form: Form = "each"
    note: str | None = None  # why the MCSE should not be trusted
    scale: float = 0.0  # the size of the numbers that went into it, which sets its rounding error
    least: float = -math.inf  # the least value that it can have
    step: float | None = None  # the most that one replicate can contribute, if that is known
    exact: Callable[[float], tuple[float, float]] | None = None  # its interval for a critical z
    share: Literal[None, "of values", "of events"] = None  # of 0s and 1s, or of True and False
    has_ties: bool = False  # it is a quantile among equal values, which moves by jumps
    variance_slope: float = 0.0  # how fast its squared MCSE grows with its true value
    n_failed: int = 0  # the replicates that it lacks because they failed, which may bias it
    by_default: tuple[float, float] = (0.0, 0.0)  # how much failures may have added, and taken away
    resampled_from: Column | None = None  # marks its replicates, if it leaves the others out


Terms = Sequence[tuple[float, Influence]]  # a weighted sum: each statistic with its weight


class ErrorShape(NamedTuple):
    """The size and the skewness of the error of a weighted sum."""

    mcse: float
    skew_below: float = 0.0  # the sum of the cubes of its negative contributions, over mcse³
    skew_above: float = 0.0  # the same of the positive ones
    slopes: Sequence[float] = ()  # the regression of each statistic's error on that of the sum
    parts: Sequence[Any] = ()  # the ErrorShape of each statistic by itself


def error_shapes(sums: Sequence[Terms]) -> list[ErrorShape]:
    """The shape of each sum, from one pass over the replicates.

    A sum of a single term gets the shape of its statistic, whatever the weight.
    """
    keys = [_in_proportion(terms) for terms in sums]
    alone = {statistic: ((1.0, statistic),) for terms in sums for _, statistic in terms}
    distinct: dict[frozenset[tuple[Column, float]], _PowerSums] = {}
    powers = {}
    for terms in dict.fromkeys([*alone.values(), *(key for key, _ in keys if len(key) != 1)]):
        # Copies of a statistic that differ only in a note or the like share their column.
        new = _PowerSums(terms)
        powers[terms] = distinct.setdefault(frozenset(new.weights.items()), new)
    with np.errstate(all="ignore"):
        _add_up([power_sums for power_sums in distinct.values() if power_sums.weights])
        shape_of = {statistic: powers[terms].shape(terms) for statistic, terms in alone.items()}
        shapes = []
        for key, scale in keys:
            parts = [shape_of[statistic] for _, statistic in key]
            if len(key) == 1:
                shapes.append(parts[0])
                continue
            mcse, below, above, slopes, _ = powers[key].shape(key)
            shapes.append(
                ErrorShape(scale * mcse, below, above, [x / scale for x in slopes], parts)
            )
    return shapes


def _in_proportion(terms: Terms) -> tuple[tuple[tuple[float, Influence], ...], float]:
    """A sum as a multiple of another, so that a bias and a relative bias share their work."""
    sizes = {abs(weight) for weight, _ in terms}
    scale = sizes.pop() if len(sizes) == 1 else 1.0
    scale = scale if 0 < scale < math.inf else 1.0
    return tuple((weight / scale, term) for weight, term in terms), scale


def folded(terms: Terms) -> dict[str | None, np.ndarray]:
    """The contributions of each stream in one chunk, and under None the resampled deviations."""
    by_stream: dict[str | None, list[np.ndarray]] = {}
    for weight, statistic in terms:
        by_stream.setdefault(_stream(statistic), []).append(weight * _folded(statistic))
    return {stream: _added(arrays) for stream, arrays in by_stream.items()}


def simulated_errors(sums: Sequence[Terms], count: int, rng: np.random.Generator) -> np.ndarray:
    """Normal errors that are correlated as those of the sums are: `count` columns, a row a sum."""
    by_stream: dict[str | None, dict[int, np.ndarray]] = {}
    for k, terms in enumerate(sums):
        for stream, values in folded(terms).items():
            groups = np.bincount(np.arange(len(values)) % GROUPS, values)
            scale = 1 if stream is not None else 1 / math.sqrt(RESAMPLES)
            by_stream.setdefault(stream, {})[k] = scale * groups
    errors = np.zeros((len(sums), count))
    for own in by_stream.values():
        contributions = np.zeros((max(map(len, own.values())), len(own)))
        for column, values in enumerate(own.values()):
            contributions[: len(values), column] = values
        root = np.linalg.qr(contributions, mode="r")
        errors[list(own)] += root.T @ rng.standard_normal((len(root), count))
    return errors


class _PowerSums:
    """Adds up the squares and cubes of the contributions to a weighted sum."""

    def __init__(self, terms: Terms):
        self.weights: dict[Column, float] = {}  # empty if no replicate needs to be read
        self.statistics: dict[Column, Influence] = {}
        self._squares = self._cubes_below = self._cubes_above = np.float64(0)
        self._products: dict[Column, float] = {}  # of each column and the sum
        sizes = [weight * term.mcse for weight, term in terms]
        is_exact = len(terms) == 1 and terms[0][1].exact is not None
        if is_exact or not any(sizes) or not all(map(math.isfinite, sizes)):
            return
        for weight, term in terms:
            if weight:
                self.weights[term.column] = self.weights.get(term.column, 0.0) + weight
                self.statistics[term.column] = term
        self._products = dict.fromkeys(self.weights, 0.0)
        # The weighted slopes add up to 1, so in a short sum that of the larger term follows.
        self._implied = max(self.weights, key=self._size) if len(self.weights) <= 2 else None
        forms = {term.form for term in self.statistics.values()}
        self._is_resampled = "resampled" in forms
        self.is_chunked = not (self._is_resampled or "folded" in forms)
        self._streams: dict[str | None, list[Column]] = {}  # each lines up replicate by replicate
        for column, term in self.statistics.items():
            self._streams.setdefault(None if self._is_resampled else _stream(term), []).append(
                column
            )

    def _size(self, column: Column) -> tuple[float, float]:
        return abs(self.weights[column]) * self.statistics[column].mcse, abs(self.weights[column])

    def add_whole(self) -> None:
        """Add all contributions at once, if some are not those of single replicates."""
        read = _scaled_deviations if self._is_resampled else _folded
        self.add({column: read(term) for column, term in self.statistics.items()})

    def add(self, chunks: Mapping[Column, np.ndarray]) -> None:
        """Add a chunk of each column. One that has ended is empty."""
        for stream in self._streams.values():
            total = _weighted_sum([(self.weights[column], chunks[column]) for column in stream])
            squares = total * total
            cubes, absolute_cubes = dot(squares, total), dot(squares, np.abs(total))
            self._squares += squares.sum()
            self._cubes_above += max(absolute_cubes + cubes, 0) / 2
            self._cubes_below += max(absolute_cubes - cubes, 0) / 2
            for column in stream:
                if column is not self._implied:
                    self._products[column] += dot(chunks[column], total[: len(chunks[column])])

    def shape(self, terms: Terms) -> ErrorShape:
        """That of a sum with these weights on these columns."""
        if not all(math.isfinite(weight * term.mcse) for weight, term in terms):
            return ErrorShape(math.nan)
        active = [(weight, term) for weight, term in terms if weight]
        mcse = math.sqrt(self._squares)
        is_resampled = any(term.form == "resampled" for _, term in active)
        is_independent = len({_stream(term) for _, term in active}) == len(active)
        if len(active) == 1 or (is_independent and not is_resampled):
            mcse = math.sqrt(sum((weight * term.mcse) ** 2 for weight, term in active))
        if not self._squares:
            return ErrorShape(mcse, slopes=[0.0] * len(terms))
        below = self._cubes_below / self._squares**1.5
        above = self._cubes_above / self._squares**1.5
        if is_resampled:  # the skewness of the resamples is that of the statistic itself
            skewness = (above - below) * math.sqrt(RESAMPLES)
            below, above = below + max(-skewness, 0), above + max(skewness, 0)
        slopes = {column: float(x / self._squares) for column, x in self._products.items()}
        if self._implied is not None:
            rest = sum(weight * slopes[column] for column, weight in self.weights.items())
            slopes[self._implied] = (1 - rest) / self.weights[self._implied]
        return ErrorShape(mcse, below, above, [slopes[x.column] if w else 0.0 for w, x in terms])


def _add_up(sums: Sequence[_PowerSums]) -> None:
    """All sums take a chunk of replicates before any takes the next."""
    for power_sums in sums:
        if not power_sums.is_chunked:
            power_sums.add_whole()
    sums = [power_sums for power_sums in sums if power_sums.is_chunked]
    read = dict.fromkeys(column for power_sums in sums for column in power_sums.weights)
    for start in range(0, max((column.length for column in read), default=0), columns.CHUNK):
        chunks = {column: _chunk(column, start) for column in read}
        for power_sums in sums:
            power_sums.add(chunks)
        chunks.clear()


def _weighted_sum(terms: list[tuple[float, np.ndarray]]) -> np.ndarray:
    """Of arrays that may differ in length. It may return one of them, and changes none."""
    (weight, total), *others = sorted(terms, key=lambda term: -len(term[1]))
    if weight == 1 and not others:
        return total
    if weight == 1 and others[0][0] == -1 and len(others[0][1]) == len(total):
        total = total - others.pop(0)[1]
    else:
        total = weight * total
    for weight, values in others:
        total[: len(values)] += weight * values
    return total


def _stream(statistic: Influence) -> str | None:
    return None if statistic.form == "resampled" else statistic.column.origin.stream


def _chunk(column: Column, start: int) -> np.ndarray:
    """A chunk of contributions, with 0 for a replicate that is left out."""
    if start >= column.length:
        return np.empty(0)
    values = column.read_once(start, min(start + columns.CHUNK, column.length))
    return where_finite(values, values, 0)


def _chunks(column: Column) -> Iterator[np.ndarray]:
    return (_chunk(column, start) for start in range(0, column.length, columns.CHUNK))


def _folded(statistic: Influence) -> np.ndarray:
    return _added(chunk.copy() for chunk in _chunks(statistic.column))


def _scaled_deviations(statistic: Influence) -> np.ndarray:
    """The deviation in each resample, scaled so that the squares add up to the variance."""
    deviations = _folded(statistic)
    if statistic.form != "resampled":
        deviations = _resampled_deviations(statistic.column.origin.stream, deviations)
    return (deviations - deviations.mean()) / math.sqrt(len(deviations) - 1)


def _added(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """The sum of arrays that may differ in length. It overwrites them."""
    total = np.zeros(0)
    for array in arrays:
        shorter, total = (array, total) if len(array) < len(total) else (total, array)
        total[: len(shorter)] += shorter
    return total


# Failed replicates. A method may fail on just the hard data sets, so what the failed replicates
# would have given is unknown. docs/verdicts.md states these rules.

MOST_FAILED = 0.05  # beyond this share of failures, only a share has bounds
BEYOND_EXTREME = 2  # a failed replicate may lie this many times as far out as the most extreme one
USUAL_EXTREME = 4  # standard deviations, where the single replicates are not known


def reach_of_failures(statistic: Influence, n: float) -> tuple[float, float]:
    """How far the failed replicates could have moved a statistic of about n others, down and up."""
    if not statistic.n_failed:
        return statistic.by_default
    n = statistic.column.count if statistic.form == "each" else n
    failed = statistic.n_failed / (statistic.n_failed + n)
    if statistic.share and math.isfinite(statistic.step or 0):
        down, up = statistic.by_default
        return down + failed * statistic.value, up + failed * (1 - statistic.value)
    if failed > MOST_FAILED:
        return math.inf, math.inf
    if statistic.form == "each":
        extremes = n * np.max([[-x.min(), x.max()] for x in _chunks(statistic.column)], axis=0)
    else:
        extremes = np.full(2, USUAL_EXTREME * statistic.mcse * math.sqrt(n))
    down, up = failed * BEYOND_EXTREME * extremes + statistic.by_default
    return float(down), float(up)


# The bootstrap, for a statistic whose MCSE has no formula.
#
# A resample depends only on the stream and its own number. So it is the same for every method and
# every statistic, which pairs them, and the same in every run. Replicates are drawn in groups, by
# their number modulo GROUPS, which keeps the table of resamples small at any length.

RESAMPLES = 200
GROUPS = 2048  # it must divide the length of a chunk


def resampled_rows(stream: str, length: int, number: int) -> np.ndarray:
    """The replicates that make up the resample with this number."""
    groups = _drawn_groups(stream, min(length, GROUPS))[number]
    rows = (groups + np.arange(0, length, GROUPS)[:, None]).ravel()
    return rows[rows < length]


def _resampled_deviations(stream: str, contributions: np.ndarray) -> np.ndarray:
    """How far each resample moves a statistic that is the sum of these contributions."""
    sums = np.bincount(np.arange(len(contributions)) % GROUPS, contributions)
    return sums[_drawn_groups(stream, len(sums))].sum(axis=1) - sums.sum()


@lru_cache(maxsize=8)
def _drawn_groups(stream: str, count: int) -> np.ndarray:
    """`count` draws for each resample, from the first `count` groups.

    They are taken as far as possible from one list, so runs of unequal length stay paired too.
    """
    seed = np.frombuffer(hashlib.sha256(stream.encode()).digest(), "<u4")
    rng = np.random.Generator(np.random.PCG64DXSM(seed))
    common = rng.integers(GROUPS, size=(RESAMPLES, GROUPS))
    spare = rng.integers(count, size=(RESAMPLES, count))
    pairs = zip(common, spare, strict=True)
    return np.array([np.append(first[first < count], rest)[:count] for first, rest in pairs])


def outside_error(source: str, size: float) -> Influence:
    """A normal error, of a signed size. Errors of the same source are the same error.

    It is cut into many small contributions, so that it joins sums and resamples as any other does.
    """
    contributions = size * np.resize([1.0, -1.0], GROUPS) / math.sqrt(GROUPS)
    return Influence(Column.of(contributions, Origin(source)), 0.0, abs(size), "outside")


# Intervals: how far the true value of a weighted sum may lie below and above its estimate.
#
# z is the normal critical value for the error that is allowed on each side: 1.96 for 95%.
# A `side` is 0 for below and 1 for above. docs/verdicts.md gives the rules, and
# benchmarks/verdicts.py measures how often they err.

# The change in a result when one statistic moves from one shift to another, as a multiple of the
# change that the result's tangent predicts.
Curvature = Callable[[Influence, float, float], float]

MOST_SKEW = 0.35  # beyond this, one more large value says no more about the next


def clopper_pearson(events: float, n: int, z: float) -> tuple[float, float]:
    """The exact interval for a share."""
    tail = special.ndtr(-z)
    lower = special.betaincinv(events, n - events + 1, tail) if events > 0 else 0.0
    upper = 1 - special.betaincinv(n - events, events + 1, tail) if events < n else 1.0
    return float(lower), float(upper)


@lru_cache(maxsize=1024)
def ranks_around(p: float, n: int, z: float) -> tuple[int, int]:
    """The order statistics, from 0, that enclose a quantile under any law. −1 or n means none."""
    tail = special.ndtr(-z)

    def most_below(share: float) -> int:
        """The greatest k with P(Binomial(n, share) ≤ k) ≤ tail."""
        k = math.floor(special.bdtrik(tail, n, share)) + 1
        while k >= 0 and special.bdtr(k, n, share) > tail:
            k -= 1
        return k

    return most_below(p), n - 1 - most_below(1 - p)


def distances_to_bounds(
    terms: Terms, shape: ErrorShape, n: float, z: float, curvature: Curvature
) -> tuple[float, float]:
    """How far the interval of a weighted sum extends below and above its estimate."""
    active = [(weight, term) for weight, term in terms if weight]
    if len(active) == 1 and active[0][1].exact:
        return _exact_distances(*active[0], z)
    steps = [abs(weight) * term.step for weight, term in active if term.step is not None]
    skews = shape.skew_below, shape.skew_above
    distances = []
    for side in (0, 1):
        skew, opposite_skew = skews[side], skews[1 - side]
        distance = 0.0
        if steps:
            distance = _bounded_distance(shape.mcse, skew - opposite_skew, max(steps), z)
        if len(steps) < len(active):  # some statistic has unbounded contributions
            distance = max(
                distance,
                _skewed_distance(shape.mcse, skew, n, z),
                _longest_tail_distance(terms, shape, side, z, curvature),
            )
        slope = sum(abs(w) * term.variance_slope for w, term in active if (w > 0) == side)
        if slope:  # a score interval
            distance = z * z * slope / 2 + math.hypot(z * z * slope / 2, distance)
        distances.append(_widened_for_quantiles(distance, active, side, z))
    return distances[0], distances[1]


def _skewed_distance(mcse: float, skew: float, n: float, z: float) -> float:
    """The distance to a bound, on a side where the contributions may have a long tail.

    A sample that has missed its rare large values has too small a mean and too small an MCSE.
    `skew` is about 0.8/√n for a normal outcome, and 1 if one replicate is all. The term in skew is
    the Edgeworth correction for a studentised mean. That in skew² was chosen by simulation, as the
    least that keeps the error rate for the variance of 100 lognormal values.
    """
    skew = min(skew, MOST_SKEW)
    student = -special.stdtrit(n - 1, special.ndtr(-z)) if 1 < n < 1000 else z
    return mcse * max(student, z * math.exp(z * skew / 3 + 2 * z**1.5 * skew**2))


def _longest_tail_distance(
    terms: Terms, shape: ErrorShape, side: int, z: float, curvature: Curvature
) -> float:
    """The distance to a bound that allows for the longest tail of any one statistic in the sum.

    Another statistic may hide that tail from the skewness of the sum. It counts as far as the sum
    moves with that statistic, and so not where pairing cancels it.
    """
    tails: list[tuple[float, Influence | None, float, float]] = [(0.0, None, 0.0, 0.0)]
    for (_, term), part, slope in zip(terms, shape.parts, shape.slopes, strict=False):
        if part.mcse and slope and term.step is None:
            direction = 1 if (slope > 0) == bool(side) else -1
            skew = part.skew_above if direction > 0 else part.skew_below
            near, far = z * part.mcse, _skewed_distance(part.mcse, skew, math.inf, z)
            regression = abs(slope) * (shape.mcse / part.mcse) ** 2
            tails.append((regression * (far - near), term, direction * near, direction * far))
    extra, longest, near, far = max(tails, key=lambda tail: tail[0])
    return z * shape.mcse + (extra * curvature(longest, near, far) if longest else 0.0)


def _bounded_distance(mcse: float, skewness: float, step: float, z: float) -> float:
    """The distance to a bound, as if one more replicate had made the largest possible contribution.

    With no events this is close to the exact bound for a share.
    """
    squares, cubes = mcse**2 + step**2, skewness * mcse**3 + step**3
    if not squares:
        return 0.0
    return step + z * math.sqrt(squares) + (z * z - 1) / 3 * max(cubes, 0) / squares


def _widened_for_quantiles(distance: float, terms: Terms, side: int, z: float) -> float:
    """Widen a distance by as much as a quantile's exact interval exceeds z of its rough MCSEs."""
    growth, from_ties = 1.0, 0.0
    for weight, term in terms:
        if term.exact and not term.share:
            exact = _exact_distances(weight, term, z)[side]
            if term.mcse and not term.has_ties:
                growth = max(growth, exact / (z * abs(weight) * term.mcse))
            else:
                from_ties += exact
    return (distance * growth if distance else 0.0) + from_ties


def _exact_distances(weight: float, term: Influence, z: float) -> tuple[float, float]:
    assert term.exact is not None
    lower, upper = term.exact(z)
    down, up = abs(weight) * (term.value - lower), abs(weight) * (upper - term.value)
    return (down, up) if weight > 0 else (up, down)

"""Search ranges of factors for the scenario that scores best, where a measure has to be simulated.

A search asks for estimates, a round at a time, and knows nothing of how they are made.

1. It spreads some replicates evenly over the ranges and their corners.
2. In each round it fits a Gaussian process to all estimates so far, draws possible surfaces from
   it, and simulates where each of those scores best. This is Thompson sampling.
3. It chooses a scenario, and estimates the measure there from replicates that it has not seen.
"""

import itertools
import math
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from montereport.io.ranges import Interval
from montereport.stats.estimates import Estimate, Z
from montestudy.declare.space import even_positions
from montestudy.engine.tasks import one_thread
from montestudy.errors import InputError
from montestudy.runs.search.readings import Reading

Point = tuple[Any, ...]  # a level of each factor
Steps = Generator[dict[Point, range], dict[Point, Reading], Point | None]

MOST_FACTORS = 4
FIRST_POINTS = (32, 48, 64, 96)  # by the number of factors
FIRST_SHARE, FRESH_SHARE = 0.25, 0.2  # of the replicates
ROUNDS, DRAWS = 5, 12  # the surfaces that are drawn in a round
MOST_LISTED, SPREAD, MOST_DRAWN = 5000, 1024, 300  # candidates
DIGITS = 4  # which give a range about a thousand levels
DOUBT = 3.0  # standard deviations within which a candidate may still be the best


class Goal(Protocol):
    @property
    def caution(self) -> float:
        """The standard deviations by which the final choice allows for the surface's error."""

    def scores(self, points: Sequence[Point], values: np.ndarray) -> np.ndarray:
        """Higher is better. `values` has a row for each point, and any number of columns."""


@dataclass
class Search:
    """A block is the least that is worth asking. If `is_shared`, all points see the same data."""

    ranges: Sequence[Interval]
    goal: Goal
    budget: int
    rng: np.random.Generator
    block: Callable[[Point], int]
    allows: Callable[[Point], bool]
    is_shared: bool = False

    def __post_init__(self) -> None:
        self.readings: dict[Point, Reading] = {}
        self.reps: Counter[Point] = Counter()
        self.fresh = Reading(None, 0.0)  # at the chosen point
        self.n_fresh = 0
        self._refused: set[Point] = set()
        self._kernel: Any = None

    def steps(self) -> Steps:
        """Returns the chosen point, or None if no point has an estimate."""
        size, limit = len(self.ranges), (1 - FRESH_SHARE) * self.budget
        even = even_positions(FIRST_POINTS[size - 1], size)
        corners = list(itertools.product((0, 1), repeat=size))
        first = self._allowed(self._points(np.vstack([even[:8], corners, even[8:]])))
        if not first:
            raise InputError("The study leaves out every scenario that was tried in these ranges.")
        asked = self._affordable(Counter(first), FIRST_SHARE * self.budget, limit * 0.75)
        if len(asked) < min(len(first), 4 + 4 * size):
            raise InputError(
                f"{self.budget:,} replicates are too few to search in blocks of "
                f"{self.block(first[0]):,}. Allow more, or declare a smaller block."
            )
        yield from self._ask(asked)
        if not self._estimates():
            return None
        for left in range(ROUNDS, 0, -1):
            with one_thread():
                picks = self._draw_best(self._fit())
            spare = (limit - self.reps.total()) / left
            if not (asked := self._affordable(picks, spare, limit)):
                break
            yield from self._ask(asked)
        with one_thread():
            best = self._choose(self._fit())
        start = max(self.reps.values()) if self.is_shared else self.reps[best]
        spare = self.budget - self.reps.total() - (start - self.reps[best])
        stop = start + spare - spare % self.block(best)
        self.reps[best], self.n_fresh = stop, stop - start
        self.fresh = (yield {best: range(start, stop)})[best]
        return best

    def _ask(self, more: Counter[Point]) -> Generator[dict[Point, range], dict[Point, Reading]]:
        self.reps += more
        self.readings |= yield {point: range(self.reps[point]) for point in more}

    def _affordable(self, picks: Counter[Point], spare: float, limit: float) -> Counter[Point]:
        """About `spare` more replicates in whole blocks, as far as the total stays in `limit`."""
        more, room = Counter[Point](), limit - self.reps.total()
        for point, count in picks.items():
            block = self.block(point)
            reps = max(round(spare * count / picks.total() / block), 1) * block
            if self.is_shared:  # the fresh replicates must start beyond the longest run
                reps = min(reps, (self.budget // 10 - self.reps[point]) // block * block)
            if (reps := min(reps, int(room - more.total()) // block * block)) > 0:
                more[point] = reps
        return more

    def _points(self, positions: np.ndarray) -> list[Point]:
        columns = (x.levels(at, DIGITS) for x, at in zip(self.ranges, positions.T, strict=True))
        return list(dict.fromkeys(zip(*columns, strict=True)))

    def _positions(self, points: Iterable[Point]) -> np.ndarray:
        columns = zip(self.ranges, zip(*points, strict=True), strict=True)
        return np.column_stack([interval.positions(levels) for interval, levels in columns])

    def _allowed(self, points: Iterable[Point]) -> list[Point]:
        points = list(points)
        self._refused |= {x for x in points if x not in self.readings and not self.allows(x)}
        return [point for point in points if point not in self._refused]

    def _estimates(self) -> dict[Point, Estimate]:
        return {x: at.estimate for x, at in self.readings.items() if at.estimate is not None}

    def _fit(self) -> "_Surface":
        estimates = self._estimates()
        surface = _Surface(self._positions(estimates), list(estimates.values()), self._kernel)
        self._kernel = surface.process.kernel_
        return surface

    def _candidates(self, surface: "_Surface") -> list[Point]:
        """All whole points if they are few. Otherwise some all over, and many near the best."""
        sizes = [int(x.high - x.low) + 1 if x.whole else math.inf for x in self.ranges]
        if math.prod(sizes) <= MOST_LISTED:
            levels = (range(int(x.low), int(x.high) + 1) for x in self.ranges)
            return self._promising(list(itertools.product(*levels)))
        spread = self.rng.uniform(-0.1, 1.1, (SPREAD, len(self.ranges)))  # so some are at the ends
        points = self._promising([*self._estimates(), *self._points(spread.clip(0, 1))])
        for step in (0.1, 0.03, 0.01, 0.003):
            scores = self.goal.scores(points, surface.at(self._positions(points), [0]))[:, 0]
            best = self._positions(points[k] for k in np.argsort(-scores, kind="stable")[:4])
            near = self.rng.normal(np.repeat(best, 50, axis=0), step).clip(0, 1)
            points = list(dict.fromkeys([*points, *self._promising(self._points(near))]))
        return points

    def _promising(self, points: list[Point]) -> list[Point]:
        """Without those whose nearest tried point gave no estimate, or was left out."""
        tried, estimates = [*self.readings, *sorted(self._refused)], self._estimates()
        if len(tried) == len(estimates):
            return points
        gaps = self._positions(points)[:, None] - self._positions(tried)
        nearest = np.square(gaps).sum(axis=2).argmin(axis=1)
        return [point for point, k in zip(points, nearest, strict=True) if tried[k] in estimates]

    def _draw_best(self, surface: "_Surface") -> Counter[Point]:
        """How often each point is best on a drawn surface. It is empty if there is no doubt."""
        points = self._candidates(surface)
        scores = self.goal.scores(points, surface.at(self._positions(points), [-DOUBT, DOUBT]))
        (rivals,) = np.nonzero(scores.max(axis=1) >= scores.min(axis=1).max())
        if len(rivals) == 1:
            return Counter()
        points = [points[k] for k in self.rng.permutation(rivals)[:MOST_DRAWN]]
        scores = self.goal.scores(points, surface.draws(self._positions(points), self.rng))
        return Counter(
            self._allowed(points[k] for k in scores.argmax(axis=0)) or self._estimates().keys()
        )

    def _choose(self, surface: "_Surface") -> Point:
        points, caution = self._candidates(surface), self.goal.caution
        values = surface.at(self._positions(points), [-caution, caution])
        ranked = np.argsort(-self.goal.scores(points, values).min(axis=1), kind="stable")
        has_gaps = len(self._estimates()) < len(self.readings)  # then an untried point may fail
        choices = (points[k] for k in ranked if not has_gaps or points[k] in self.readings)
        return next(point for point in choices if self._allowed([point]))


class _Scale(NamedTuple):
    to: Callable[[np.ndarray], np.ndarray]
    back: Callable[[np.ndarray], np.ndarray]


# On these scales, the size of an estimate's error depends little on its value.
_SHARES = _Scale(lambda p: np.arcsin(np.sqrt(p)), lambda x: np.sin(x.clip(0, np.pi / 2)) ** 2)
_POSITIVE, _PLAIN = _Scale(np.log, np.exp), _Scale(np.asarray, np.asarray)


class _Surface:
    """A Gaussian process through some estimates. `kernel` is an earlier one's, to start from."""

    def __init__(self, positions: np.ndarray, estimates: list[Estimate], kernel: Any):
        from sklearn.gaussian_process import GaussianProcessRegressor, kernels

        rows = np.array([(x.value, *x.interval(Z), x.mcse) for x in estimates])
        values, bounds = rows[:, 0], rows[:, 1:3]
        bounds = np.where(
            np.isfinite(bounds), bounds, values[:, None] + np.outer(rows[:, 3], [-Z, Z])
        )
        are_shares = all(term.share for x in estimates for _, term in x.terms)
        if are_shares and 0 <= values.min() <= values.max() <= 1:
            self._scale, bounds = _SHARES, bounds.clip(0, 1)
        else:
            self._scale = _POSITIVE if bounds.min() > 0 else _PLAIN
        y, (lower, upper) = self._scale.to(values), self._scale.to(bounds).T
        errors = (upper - lower) / (2 * Z)
        self._centre, self._spread = y.mean(), max(y.std(), np.median(errors)) or 1.0
        if kernel is None:
            smooth = kernels.Matern(np.full(positions.shape[1], 0.3), (0.02, 20), nu=2.5)
            own = kernels.RBF(1e-7, "fixed")  # what each point has to itself, in a jagged measure
            kernel = kernels.ConstantKernel(1, (1e-4, 1e3)) * smooth
            kernel += kernels.ConstantKernel(1e-3, (1e-8, 10)) * own
        alpha, y = (errors / self._spread) ** 2 + 1e-8, (y - self._centre) / self._spread
        with warnings.catch_warnings(action="ignore"):  # that a parameter is at its bound
            kernel = GaussianProcessRegressor(kernel, alpha=alpha).fit(positions, y).kernel_
        # Rounded, so that the search seldom depends on the last digits of a machine's arithmetic.
        kernel = kernel.clone_with_theta(np.clip(np.round(4 * kernel.theta) / 4, *kernel.bounds.T))
        self.process = GaussianProcessRegressor(kernel, alpha=alpha, optimizer=None).fit(
            positions, y
        )

    def at(self, positions: np.ndarray, deviations: Sequence[float]) -> np.ndarray:
        """A column for each number of standard deviations above the fitted value."""
        with warnings.catch_warnings(action="ignore"):  # that a variance rounds to below 0
            mean, sd = self.process.predict(positions, return_std=True)
        return self._values(mean[:, None] + np.outer(sd, deviations))

    def draws(self, positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        mean, covariance = self.process.predict(positions, return_cov=True)
        root = np.linalg.cholesky(covariance + 1e-7 * np.eye(len(mean)))
        return self._values(mean[:, None] + root @ rng.standard_normal((len(mean), DRAWS)))

    def _values(self, standardised: np.ndarray) -> np.ndarray:
        return self._scale.back(self._centre + self._spread * standardised)

"""Find where a monotone measure, known only by simulation, meets a target.

A search asks for estimates, a round at a time, and knows nothing of how they are made.

1. It halves the range with few replicates, until two close levels lie clearly on either side.
2. It lays a parabola through the estimates at a guess and at a level on each side of it, first with
   some replicates to improve the guess, and then with all the rest.
3. The interval holds the levels at which that parabola's own interval holds the target.

Some levels may give no estimate, as when no fit works there. The search finds the edges of such a
stretch. If the solution lies at one, the measure is not smooth there, and the search compares each
level with the target in place of steps 2 and 3.
"""

import itertools
import math
from collections.abc import Callable, Collection, Generator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from montereport.stats.estimates import Estimate, Z
from montestudy.runs.search.readings import Reading

Asked = dict[float, int]  # replicates, by level
Readings = dict[float, Reading]
Steps = Generator[Asked, Readings, "Solution"]

CLEAR = 3.0  # the critical value at which a level is taken to lie on one side
CONTRARY = 4.0  # the same for a sign that the measure is not monotone
PILOTS = 100  # a step of the first stage has this part of the replicates
FEWEST_REPS = 50 * PILOTS
MOST_HALVINGS = 16
SCAN = 8  # where fits fail, a range is tried in about this many pieces
EDGE = 1e-3  # the part of the range to within which the last real level that works is found
JUMP = 0.15  # a step in the share that fails, between two levels, that no parabola follows
SMALL_STEP = 0.01  # one that does no harm
FEW_LEVELS = 10
DIGITS = 4  # that a real level has, beyond those that tell it from its neighbours


class Solution(NamedTuple):
    level: float
    lower: float
    upper: float
    note: str | None = None


def no_solution(note: str) -> Solution:
    return Solution(math.nan, math.nan, math.nan, note)


@dataclass
class Search:
    """`factor` and `measure` are only for the notes. A block is the least that is worth asking.

    A measure that `counts_failures` is 0 for a fit that fails.
    """

    low: float
    high: float
    is_whole: bool
    target: float
    budget: int
    factor: str
    measure: str
    counts_failures: bool = False
    block: Callable[[float], int] = lambda level: 1

    def __post_init__(self) -> None:
        self.readings: Readings = {}
        self.seen: dict[float, Estimate] = {}  # the readings that have an estimate
        self.reps: Asked = {}
        self._sign = 1.0  # of the measure's slope
        self._is_log = self.low > 0
        self._is_short = self.is_whole and self.high - self.low < FEW_LEVELS
        self._pilot = self.budget // PILOTS

    def steps(self) -> Steps:
        ends = self.low, self.high
        yield from self._ask(dict.fromkeys([*ends, self._middle(*ends)], self._pilot))
        if unclear := [x for x in ends if x in self.seen and not self._side(self.seen[x])]:
            yield from self._ask(dict.fromkeys(unclear, 5 * self._pilot))
        has_failures = any(x.failed or x.estimate is None for x in self.readings.values())
        while has_failures and not self._first_crossing():
            levels = self._splits(self.low, self.high, scans=True)
            if not (levels := self._affordable(levels, self.budget / 2)):
                break
            yield from self._ask(dict.fromkeys(levels, self._pilot))
        if not self.seen:
            return no_solution(self._without_value(self.readings))
        self._orient(has_failures)
        if refusal := self._outside():
            return refusal
        for _ in range(MOST_HALVINGS):
            levels = self._affordable(self._halves(), self.budget / 2)
            if self._spent() > self.budget / 3 or not levels:
                break
            yield from self._ask(dict.fromkeys(levels, self._pilot))
        is_smooth = self._is_smooth(self._tried(*self._bracket()))
        solution = (yield from self._by_parabola()) if is_smooth else None
        return solution or (yield from self._by_levels())

    def share_failed(self, level: float) -> tuple[float, float]:
        """The share of fits that fail at a level, and its MCSE. NaN stands for all levels tried."""
        weights = {x: reps / self._spent() for x, reps in self.reps.items()}
        if level in self.readings:
            weights = {level: 1.0}
        elif not math.isnan(level):
            left = max(x for x in self.readings if x < level)
            right = min(x for x in self.readings if x > level)
            weights = {
                left: (right - level) / (right - left),
                right: (level - left) / (right - left),
            }
        shares = {x: self.readings[x].failed for x in weights}
        variance = sum(
            w**2 * shares[x] * (1 - shares[x]) / self.reps[x] for x, w in weights.items()
        )
        return sum(w * shares[x] for x, w in weights.items()), math.sqrt(variance)

    def _by_parabola(self) -> Generator[Asked, Readings, Solution | None]:
        """None if it meets a level at which the measure is not smooth."""
        left, right = self._bracket()
        gaps = self.readings.keys() - self.seen.keys()
        below = max((x for x in gaps if x < left), default=-math.inf)
        above = min((x for x in gaps if x > right), default=math.inf)
        usable = [x for x in self._tried(self.low, self.high) if below < x < above]
        self.low, self.high = usable[0], usable[-1]
        left, right = self._place(left), self._place(right)
        guess = (left + right) / 2
        for share in (0.2, 1.0):
            nodes = self._nodes(guess, (right - left) / 2)
            weights = [0.15, 0.7, 0.15] if len(nodes) == 3 else [0.5, 0.5]
            spare = share * max(self.budget - self._spent(), 0)
            more = zip(nodes, weights, strict=True)
            yield from self._ask({x: self.reps.get(x, 0) + int(spare * w) for x, w in more})
            if not self._is_smooth(self._tried(nodes[0], nodes[-1])) or self._has_step(nodes):
                return None
            guess = self._crossing(nodes, lambda gap: gap.value >= 0)
        return self._solution(nodes, guess)

    def _by_levels(self) -> Steps:
        """Narrow the bracket, and double the replicates of the levels that stay unclear."""
        while True:
            unclear = [
                x
                for x in self._tried(*self._bracket())
                if x in self.seen and not self._side(self.seen[x])
            ]
            if levels := self._affordable(self._halves(), self.budget * 2 / 3):
                yield from self._ask(dict.fromkeys(levels, self._pilot))
            elif 0 < sum(self.reps[x] for x in unclear) <= self.budget - self._spent():
                yield from self._ask({x: 2 * self.reps[x] for x in unclear})
            else:
                return self._first_level_past()

    def _ask(self, wanted: Asked) -> Generator[Asked, Readings]:
        whole = {x: self._in_blocks(x, reps) for x, reps in wanted.items()}
        self.reps |= whole
        self.readings |= yield whole
        self.seen = {x: at.estimate for x, at in self.readings.items() if at.estimate is not None}

    def _in_blocks(self, level: float, reps: int) -> int:
        return max(reps - reps % self.block(level), self.block(level), 2)

    def _affordable(self, levels: list[float], limit: float) -> list[float]:
        """As many of these new levels as can be tried before `limit` replicates are spent."""
        costs = itertools.accumulate(self._in_blocks(x, self._pilot) for x in levels)
        return [x for x, cost in zip(levels, costs, strict=True) if self._spent() + cost <= limit]

    def _tried(self, left: float, right: float) -> list[float]:
        return sorted(level for level in self.readings if left <= level <= right)

    def _spent(self) -> int:
        return sum(self.reps.values())

    def _place(self, level: float) -> float:
        """Sizes act in proportion, so a positive factor is searched on the log scale."""
        return math.log(level) if self._is_log else level

    def _exact(self, place: float) -> float:
        return min(max(math.exp(place) if self._is_log else place, self.low), self.high)

    def _level(self, place: float, width: float) -> float:
        """The nearest that can be run, and that reads well beside one `width` away."""
        level = self._exact(place)
        scale = width * (level if self._is_log else 1)
        digits = 0 if self.is_whole else DIGITS - 2 - math.floor(math.log10(scale))
        return min(max(round(level, digits), self.low), self.high)

    def _middle(self, left: float, right: float) -> float:
        a, b = self._place(left), self._place(right)
        return self._level((a + b) / 2, b - a)

    def _side(self, estimate: Estimate, z: float = CLEAR) -> float:
        """1 if it is clearly past the target, −1 if clearly short of it, and otherwise 0."""
        lower, upper = estimate.interval(z)
        return self._sign * (int(lower > self.target) - int(upper < self.target))

    def _sides(self) -> dict[float, float]:
        """The side of each level in the range that has an estimate, in order."""
        levels = (x for x in self._tried(self.low, self.high) if x in self.seen)
        return {level: self._side(self.seen[level]) for level in levels}

    def _first_crossing(self) -> tuple[float, float] | None:
        """The first two levels that lie clearly on either side of the target."""
        clear = [(level, side) for level, side in self._sides().items() if side]
        pairs = itertools.pairwise(clear)
        return next(((a, b) for (a, one), (b, other) in pairs if one != other), None)

    def _orient(self, has_failures: bool) -> None:
        """Find the slope's sign. Failures may turn the measure back, and the range ends before."""
        crossing = self._first_crossing() if has_failures else None
        left, right = crossing or (min(self.seen), max(self.seen))
        self._sign = 1.0 if self.seen[right].value >= self.seen[left].value else -1.0
        if crossing:
            sides = self._sides()
            if back := [x for x in sides if x > right and sides[x] < 0]:
                self.high = max(x for x in sides if x < back[0] and sides[x] > 0)
        elif self.counts_failures and self.low not in self.seen and not self._is_sloped():
            self._sign = 1.0  # from 0

    def _is_sloped(self) -> bool:
        first, last = (self.seen[end(self.seen)].interval(CLEAR) for end in (min, max))
        return first[1] < last[0] or last[1] < first[0]

    def _bracket(self) -> tuple[float, float]:
        """Two levels that enclose the solution. Failing a clear one, an end or an edge serves."""
        sides = self._sides()
        tried = [] if self._is_patchy() else self._tried(self.low, self.high)
        first = max((x for x in tried if x < min(sides, default=self.low)), default=self.low)
        last = min((x for x in tried if x > max(sides, default=self.high)), default=self.high)
        left = max((x for x in sides if sides[x] < 0 and x < self.high), default=first)
        return left, min((x for x in sides if sides[x] > 0 and x > left), default=last)

    def _is_smooth(self, levels: list[float]) -> bool:
        steps = np.diff([self.readings[level].failed for level in levels])
        has_gaps = self._is_patchy() or any(level not in self.seen for level in levels)
        return not has_gaps and all(abs(steps) <= JUMP)

    def _has_step(self, nodes: list[float]) -> bool:
        """Whether the share that fails changes clearly on just one side of the centre."""
        shares, mcses = np.transpose([self.share_failed(node) for node in nodes])
        steps = abs(np.diff(shares))
        is_clear = any(steps > SMALL_STEP + CLEAR * np.hypot(mcses[1:], mcses[:-1]))
        return is_clear and steps.min() < steps.max() / 4

    def _is_patchy(self) -> bool:
        """Whether whole levels work and fail by turns, as when only even sizes work."""
        fails = [self.readings[level].failed == 1 for level in sorted(self.readings)]
        return self.is_whole and sum(a != b for a, b in itertools.pairwise(fails)) > 2

    def _halves(self) -> list[float]:
        """The gaps at the ends of the bracket are halved while they are most of it."""
        left, right = self._bracket()
        inside = self._tried(left, right)
        width = self._place(right) - self._place(left)
        gaps = {(inside[0], inside[1]), (inside[-2], inside[-1])}
        wide = [(a, b) for a, b in gaps if self._place(b) - self._place(a) > 0.3 * width]
        levels = {self._middle(a, b) for a, b in wide if not self._is_edge(a, b)}
        return sorted((levels - self.readings.keys()).union(self._splits(left, right)))

    def _splits(self, left: float, right: float, scans: bool = False) -> list[float]:
        """New levels that show where the estimates end. A scan also looks between good levels."""
        finest = 0 if self.is_whole else EDGE * (self._place(self.high) - self._place(self.low))
        coarsest = 1.5 * (self._place(right) - self._place(left)) / SCAN / (1 if self.seen else 2)
        is_patchy, levels = self._is_patchy(), set()
        for a, b in itertools.pairwise(self._tried(left, right)):
            jumps = abs(self.readings[a].failed - self.readings[b].failed) > JUMP
            gap = self._place(b) - self._place(a)
            is_close_look = is_patchy or self._is_edge(a, b) or (scans and jumps)
            is_scanned = scans or a not in self.seen
            if (is_close_look and gap > finest) or (is_scanned and gap > coarsest):
                levels.add(self._middle(a, b))
            if self.is_whole and a + 1 == b < self.high and b in self.seen and a not in self.seen:
                levels.add(b + 1)  # which shows whether b works alone
        return sorted(levels - self.readings.keys())

    def _is_edge(self, a: float, b: float) -> bool:
        return (a in self.seen) != (b in self.seen)

    def _nodes(self, guess: float, reach: float) -> list[float]:
        """A level near the guess, and one on each side. A range of two has only those."""
        low, high = self._place(self.low), self._place(self.high)
        centre = self._level(min(max(guess, low + reach / 3), high - reach / 3), reach)
        left, right = (self._level(self._place(centre) + side * reach, reach) for side in (-1, 1))
        if self.is_whole:
            left, right = (
                max(min(left, centre - 1), self.low),
                min(max(right, centre + 1), self.high),
            )
        return sorted({left, centre, right})

    def _gap(self, nodes: list[float], place: float) -> Estimate:
        """How far the parabola is past the target."""
        places, total = [self._place(node) for node in nodes], Estimate(-self.target)
        for node, own in zip(nodes, places, strict=True):
            weight = math.prod((place - other) / (own - other) for other in places if other != own)
            total += weight * self.seen[node]
        return self._sign * total

    def _crossing(self, nodes: list[float], is_past: Callable[[Estimate], bool]) -> float:
        """The place from which the parabola is past, or the outer node if there is none."""
        left, right = self._place(nodes[0]), self._place(nodes[-1])
        for _ in range(24):
            middle = (left + right) / 2
            left, right = (left, middle) if is_past(self._gap(nodes, middle)) else (middle, right)
        return (left + right) / 2

    def _solution(self, nodes: list[float], root: float) -> Solution:
        first, last = self.seen[nodes[0]], self.seen[nodes[-1]]
        if self._side(first, Z) > 0 or self._side(last, Z) < 0:
            return self._outside(Z) or Solution(math.nan, *self._clear_bounds(), self._too_flat())
        lower, upper = self._clear_bounds()
        if self._side(first, Z):
            lower = self._exact(self._crossing(nodes, lambda gap: gap.upper >= 0))
        if self._side(last, Z):
            upper = self._exact(self._crossing(nodes, lambda gap: gap.lower > 0))
        is_inside = (
            self._sign * (first.value - self.target) <= 0 <= self._sign * (last.value - self.target)
        )
        levels = np.array([self._exact(root) if is_inside else math.nan, lower, upper])
        note = None if np.isfinite(levels).all() else self._too_flat()
        if self._is_short:
            note = (
                note or "Only whole levels were tried. For others, write `between` with decimals."
            )
        level, lower, upper = np.ceil(levels - 1e-5) if self.is_whole else levels
        return Solution(level, lower, upper, self._not_monotone() or note)

    def _first_level_past(self) -> Solution:
        """The solution among the levels that were tried, with no curve laid through them."""
        left, right = self._bracket()
        levels = self._tried(left, right)
        gaps = [level for level in levels if level not in self.seen]
        usable = [level for level in levels if level in self.seen]
        if not usable or any(self.readings[level].failed < 1 for level in gaps):
            return no_solution(f"The solution is undecided. {self._without_value(gaps)}")
        short = [x for x in usable if self._sign * (self.seen[x].value - self.target) < 0]
        past = [level for level in usable if level > max(short, default=-math.inf)]
        starts_short = self._sign > 0 if self.counts_failures else self._is_sloped()
        if not past or (left in gaps and not short and not starts_short):
            text = f"No solution was found: the {self.measure} is {self._at_ends()}."
            return no_solution(f"{text} {self._without_value(gaps)}" if gaps else text)
        possible = next(x for x in usable if self._side(self.seen[x]) >= 0)
        before = max((level for level in levels if level < possible), default=-math.inf)
        lower, upper = before + self.is_whole, self._clear_bounds()[1]
        if self._is_patchy():  # any level that was not tried may work
            lower = min(lower, next(x for x in itertools.count(left + 1) if x not in gaps))
        note = None if math.isfinite(upper - lower) else self._too_flat()
        if passed := [level for level in gaps if level < past[0]]:
            note = "The solution is the first level that works and meets the target."
            note += f" {self._without_value(passed)}"
        return Solution(past[0], lower, upper, self._not_monotone() or note)

    def _clear_bounds(self) -> tuple[float, float]:
        sides = self._sides()
        lower = max((level for level in sides if sides[level] < 0), default=-math.inf)
        return lower, min((x for x in sides if sides[x] > 0 and x > lower), default=math.inf)

    def _too_flat(self) -> str:
        return (
            f"The {self.measure} is too near {self.target:g} to bound the solution closely: it is "
            f"{self._at_ends()}. Widen the range, or allow more replicates."
        )

    def _outside(self, z: float = CLEAR) -> Solution | None:
        low, high = (
            self._side(self.seen[x], z) if x in self.seen else 0 for x in (self.low, self.high)
        )
        if not (low > 0 or high < 0):
            return None
        note = f"The target lies outside the range: the {self.measure} is {self._at_ends()}."
        return no_solution(self._not_monotone() or note)

    def _without_value(self, levels: Collection[float]) -> str:
        """Why some levels have no estimate."""
        partly = [level for level in levels if self.readings[level].failed < 1]
        level = max(partly or levels)
        _, failed, cause = self.readings[level]
        where = f"{self.factor}={level:g}"
        if not partly and len(levels) > 1:
            span = f"from {self.factor}={min(levels):g} to {level:g}"
            text = f"No fit works at the {len(levels)} levels that were tried {span}."
        elif not partly:
            text = f"No fit works at {where}."
        elif failed and not self.counts_failures:
            text = (
                f"At {where}, {100 * failed:.2g}% of the fits fail, and the {self.measure} of the "
                "others may not hold for them. A fallback would give them a value."
            )
        else:
            text = f"The {self.measure} has no value, or no MCSE, at {where}."
        return f"{text} The cause: {cause}" if cause else text

    def _not_monotone(self) -> str | None:
        bounds = {x: self.seen[x].interval(CONTRARY / math.sqrt(2)) for x in sorted(self.seen)}
        moves = {
            (bounds[b][0] > bounds[a][1]) - 1.0 * (bounds[b][1] < bounds[a][0])
            for a, b in itertools.combinations(bounds, 2)
        }
        if {1, -1} <= moves:
            return (
                f"The {self.measure} both rises and falls with {self.factor}, so it may meet the "
                "target more than once, or unseen. Narrow the range."
            )
        return None

    def _at_ends(self) -> str:
        """The measure at the outermost levels that have it."""
        texts = {}
        for level in (min(self.seen), max(self.seen)):
            failed = self.readings[level].failed
            share = f" (where {100 * failed:.2g}% fail)" if failed else ""
            texts[level] = f"{self.seen[level]} at {self.factor}={level:g}{share}"
        return " and ".join(texts.values())

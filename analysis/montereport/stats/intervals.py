"""How far the true value of a weighted sum of statistics may lie below and above its estimate.

z is the normal critical value for the error that is allowed on each side: 1.96 for 95%.
docs/verdicts.md gives the rules, and benchmarks/verdicts.py measures how often they err.
"""

import math
from collections.abc import Callable

from scipy import special

from montereport.stats.influence import Influence, Shape, Terms

# How the result changes as one statistic is shifted from here to there, over what its tangent says
Curve = Callable[[Influence, float, float], float]

MOST_SKEW = 0.35  # beyond this, one more large value says no more about the next


def clopper_pearson(events: float, n: int, z: float) -> tuple[float, float]:
    """The exact interval for a share."""
    tail = special.ndtr(-z)
    lower = special.betaincinv(events, n - events + 1, tail) if events > 0 else 0.0
    upper = 1 - special.betaincinv(n - events, events + 1, tail) if events < n else 1.0
    return float(lower), float(upper)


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


def reach(terms: Terms, shape: Shape, n: float, z: float, curve: Curve) -> tuple[float, float]:
    """Down and up."""
    every, terms = terms, [(weight, each) for weight, each in terms if weight]
    if len(terms) == 1 and terms[0][1].exact:
        return _exact(*terms[0], z)
    steps = [abs(weight) * each.step for weight, each in terms if each.step is not None]
    sides = []
    for side, (skew, other) in enumerate([(shape.below, shape.above), (shape.above, shape.below)]):
        found = _bounded(shape.mcse, skew - other, max(steps), z) if steps else 0.0
        if len(steps) < len(terms):
            found = max(
                found, _skewed(shape.mcse, skew, n, z), _inherited(every, shape, side, z, curve)
            )
        if swell := sum(abs(weight) * each.swell for weight, each in terms if (weight > 0) == side):
            found = z * z * swell / 2 + math.hypot(z * z * swell / 2, found)  # a score interval
        sides.append(_for_quantiles(found, terms, side, z))
    return sides[0], sides[1]


def _skewed(mcse: float, skew: float, n: float, z: float) -> float:
    """A sample that has missed its rare large values has too small a mean and too small an MCSE.

    `skew` is about 0.8/√n for a normal outcome, and 1 if one replicate is all. The term in skew is
    the Edgeworth correction for a studentised mean. That in skew² was chosen by simulation, as the
    least that keeps the error rate for the variance of 100 lognormal values.
    """
    skew = min(skew, MOST_SKEW)
    student = -special.stdtrit(n - 1, special.ndtr(-z)) if 1 < n < 1000 else z
    return mcse * max(student, z * math.exp(z * skew / 3 + 2 * z**1.5 * skew**2))


def _inherited(terms: Terms, shape: Shape, side: int, z: float, curve: Curve) -> float:
    """One statistic's long tail counts in a sum, even where another's hides it from the cubes.

    It counts as far as the sum follows that statistic, so not where pairing cancels it.
    """
    tails: list[tuple[float, Influence | None, float, float]] = [(0.0, None, 0.0, 0.0)]
    for (_, each), part, follow in zip(terms, shape.parts, shape.follow, strict=False):
        if part.mcse and follow and each.step is None:
            direction = 1 if (follow > 0) == bool(side) else -1
            skew = part.above if direction > 0 else part.below
            near, far = z * part.mcse, _skewed(part.mcse, skew, math.inf, z)
            regression = abs(follow) * (shape.mcse / part.mcse) ** 2
            tails.append((regression * (far - near), each, direction * near, direction * far))
    extra, longest, near, far = max(tails, key=lambda tail: tail[0])
    return z * shape.mcse + (extra * curve(longest, near, far) if longest else 0.0)


def _bounded(mcse: float, skewness: float, step: float, z: float) -> float:
    """As if one more replicate had made the largest contribution that any can.

    With no events this is close to the exact bound for a share.
    """
    squares, cubes = mcse**2 + step**2, skewness * mcse**3 + step**3
    if not squares:
        return 0.0
    return step + z * math.sqrt(squares) + (z * z - 1) / 3 * max(cubes, 0) / squares


def _for_quantiles(found: float, terms: Terms, side: int, z: float) -> float:
    """A quantile's MCSE is rough, so the reach grows as much as its own exact one exceeds it."""
    growth, tied = 1.0, 0.0
    for weight, each in terms:
        if each.exact and not each.share:
            own = _exact(weight, each, z)[side]
            if each.mcse and not each.has_ties:
                growth = max(growth, own / (z * abs(weight) * each.mcse))
            else:
                tied += own
    return (found * growth if found else 0.0) + tied


def _exact(weight: float, each: Influence, z: float) -> tuple[float, float]:
    assert each.exact is not None
    lower, upper = each.exact(z)
    down, up = abs(weight) * (each.value - lower), abs(weight) * (upper - each.value)
    return (down, up) if weight > 0 else (up, down)

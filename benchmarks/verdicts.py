"""How often verdicts err, and how often they decide. docs/verdicts.md sums up its table.

python benchmarks/verdicts.py [--studies 10000]

Each study is judged as if it made one check, which has the least critical value. Where a claim is
true it is only just so, and so is each false one but those that measure power.
"""

import argparse
import math
import sys
from collections import Counter

import joblib
import numpy as np
from scipy import stats

from montereport import above, below, equals
from montereport.stats import claims, formulas
from montereport.stats.claims import CONTRADICTED, SUPPORTED
from montereport.stats.columns import Column, joined
from montereport.stats.estimates import Z

CRITICAL = claims.critical_z(1)
LIMIT, MARGIN = 0.001, 9  # the error rate allowed, and the margin in true MCSEs
SIZES = 100, 1000, 10_000
LAWS = {
    "normal": stats.norm(1),
    "exponential": stats.expon(),
    "t5": stats.t(5, 1),
    "lognormal": stats.lognorm(1),
}
SHARES = 0.5, 0.05, 0.002


def of_law(rng, law, n):
    """Statistics of x, and of a y that is x in half of the replicates and else independent."""
    first, second = law.rvs((2, n), random_state=rng)
    x, y = Column.of(first), Column.of(np.where(rng.random(n) < 0.5, first, second))
    (mean, variance), (other_mean, other_variance) = map(formulas.mean_and_variance, (x, y))
    return {
        "mean": mean,
        "variance": variance,
        "MSE": formulas.mean_square(joined(lambda x: (x - 0.5) ** 2, x)),
        "median": (median := formulas.quantile(x, 0.5)),
        "90% quantile": formulas.quantile(x, 0.9),
        "ratio of means": mean / other_mean,
        "ratio of variances": variance / other_variance,
        "difference of means": mean - 0.5 * other_mean,
        "difference of variances": variance - 0.5 * other_variance,
        "difference of medians": median - formulas.quantile(y, 0.5),
    }


def truths_of_law(law):
    return {
        "mean": law.mean(),
        "variance": law.var(),
        "MSE": law.var() + (law.mean() - 0.5) ** 2,
        "median": law.median(),
        "90% quantile": law.ppf(0.9),
        "ratio of means": 1,
        "ratio of variances": 1,
        "difference of means": law.mean() / 2,
        "difference of variances": law.var() / 2,
        "difference of medians": 0,
    }


def of_share(rng, p, n):
    u = rng.random(n)
    v = np.where(rng.random(n) < 0.5, u, rng.random(n))
    share, other = (formulas.share(Column.of(1.0 * hits)) for hits in (u < p, v < p / 2))
    return {"share": share, "difference of shares": share - other}


class Fixed:
    """An estimate whose interval is worked out once, for the several checks that use it."""

    def __init__(self, estimate):
        self._estimate, self._interval = estimate, estimate.interval(CRITICAL)

    def __getattr__(self, name):
        return getattr(self._estimate, name)

    def interval(self, z):
        return self._interval


def judged(estimate, truth, margin):
    """Which of the errors and successes this study has."""
    fixed = Fixed(estimate)

    def verdict(check):
        return check.verdict(CRITICAL)

    at_truth = verdict(equals(fixed, truth, margin=margin))
    off = [verdict(equals(fixed, truth + side * margin, margin=margin)) for side in (-1, 1)]
    over, under = verdict(above(fixed, truth)), verdict(below(fixed, truth))
    lower, upper = estimate.interval(Z)
    return {
        "equals: true, contradicted": at_truth == CONTRADICTED,
        "equals: false, supported": SUPPORTED in off,
        "above: true, contradicted": over == CONTRADICTED,
        "above: false, supported": over == SUPPORTED,
        "below: true, contradicted": under == CONTRADICTED,
        "below: false, supported": under == SUPPORTED,
        "equals": at_truth == SUPPORTED,
        "above": verdict(above(fixed, truth - margin)) == SUPPORTED,
        "below": verdict(below(fixed, truth + margin)) == SUPPORTED,
        "95%": lower <= truth <= upper,
        "1.96": abs(estimate.value - truth) <= Z * estimate.mcse,
    }


def rates(source, n, studies):
    """For each statistic of a law or a share, the rate of each error and success."""
    if source in LAWS:
        study, given, truths = of_law, LAWS[source], truths_of_law(LAWS[source])
    else:
        study, given, truths = (
            of_share,
            source,
            {"share": source, "difference of shares": source / 2},
        )
    rng = np.random.default_rng([n, [*LAWS, *SHARES].index(source)])
    pilot = [study(rng, given, n) for _ in range(min(studies, 500))]
    margins = {name: MARGIN * np.std([each[name].value for each in pilot]) for name in truths}
    counts = {name: Counter() for name in truths}
    for _ in range(studies):
        for name, estimate in study(rng, given, n).items():
            found = judged(estimate, truths[name], margins[name])
            counts[name].update({key: int(held) for key, held in found.items()})
    return {name: {k: v / studies for k, v in found.items()} for name, found in counts.items()}


def worst(found, ending):
    return max(rate for name, rate in found.items() if name.endswith(ending))


def line(name, source, n, found):
    errors = (f"{100 * worst(found, ending):.2f}" for ending in ("contradicted", "supported"))
    others = (f"{100 * found[key]:.0f}" for key in ("equals", "above", "below"))
    covers = (f"{100 * found[key]:.1f}" for key in ("95%", "1.96"))
    return f"| {' | '.join([name, str(source), f'{n:,}', *errors, *others, *covers])} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=10_000)
    studies = parser.parse_args().studies
    designs = [(source, n) for n in SIZES[::-1] for source in (*LAWS, *SHARES)]
    results = joblib.Parallel(-1)(joblib.delayed(rates)(*design, studies) for design in designs)
    rows = [
        (name, *at, found)
        for at, some in zip(designs, results, strict=True)
        for name, found in some.items()
    ]
    rows.sort(key=lambda row: (row[0], str(row[1]), row[2]))
    print("| Statistic | Law | n | Contradicted | Supported | = | > | < | Covers | ±1.96 |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    print(*(line(*row) for row in rows), sep="\n")
    most = max(
        worst(found, ending) for *_, found in rows for ending in ("contradicted", "supported")
    )
    error = math.sqrt(LIMIT / studies)
    print(f"\nThe highest rate of error is {most:.2%}. One of {LIMIT:.1%} has ± {error:.2%}.")
    if most > LIMIT:
        sys.exit("That is above the limit.")


if __name__ == "__main__":
    main()

"""Sentences about replicates that were left out or may deserve to be, and about adjustments."""

from collections.abc import Callable

from montereport.present.wording import literal
from montereport.stats.published import Published
from montereport.stats.rounding import plain

_FATES = {
    "excluded": "left out",
    "dropped": "left out because of another method",
    "replaced": "taken from another method",
}
MOST_METHODS = 6
_ADVICE = 'To see the results without them, use --exclude wild, or results.exclude("wild").'


def on_exclusions(results: Published, name: Callable[[str], str] = str) -> str:
    """The rules, and their counts for each method, which is called by its `name`."""
    if not results.record.exclusions:
        return ""
    rows, counts = results.failures, []
    for status, fate in _FATES.items():
        by_method = rows[rows.status == status].groupby("method").n_reps.sum()
        named = [
            f"{count:,} of {_reps(results, str(method)):,} for {name(str(method))}"
            for method, count in by_method.sort_values(ascending=False, kind="stable").items()
        ]
        if len(named) > MOST_METHODS:
            named[MOST_METHODS - 1 :] = [f"{by_method.sum():,} for all methods together"]
        if named:
            counts.append(f"{fate.capitalize()}: {', '.join(named)}.")
    return " ".join([*map(literal, results.record.exclusions), *(counts or ["There were none."])])


def on_wild_values(
    results: Published, name: Callable[[str], str] = str, advice: str = _ADVICE
) -> str:
    cells = [(s, method, wild) for s in results.record.scenarios for method, wild in s.wild.items()]
    if not cells:
        return ""
    counts: dict[str, int] = {}
    for _, method, wild in cells:
        counts[method] = counts.get(method, 0) + wild.count
    named = [f"{count:,} of {_reps(results, m):,} for {name(m)}" for m, count in counts.items()]
    more = f", and more for {len(named) - MOST_METHODS} others" if len(named) > MOST_METHODS else ""
    scenario, method, wild = max(cells, key=lambda cell: abs(cell[2].value - cell[2].usual))
    at = "".join(f", {factor}={literal(level)}" for factor, level in scenario.levels.items())
    return (
        f"Some replicates have a wild estimate or SE, which can decide a bias, an MSE or a model "
        f"SE: {', '.join(named[:MOST_METHODS])}{more}. One has {literal(wild.column)} = "
        f"{plain(wild.value, 3)} where the median is {plain(wild.usual, 3)} ({name(method)}{at}, "
        f"rep {wild.rep}). They are kept. {advice}"
    )


def on_controls(results: Published) -> str:
    """That averages are adjusted, and what that gains for the main measure."""
    if not (names := results.record.controls):
        return ""
    rows, (outcome, measure) = results.summary, results.record.main
    named = ", ".join(map(literal, names[:MOST_METHODS])) + ", …" * (len(names) > MOST_METHODS)
    words = f"Averages are adjusted by the control variate{'s' * (len(names) > 1)} {named}"
    gains = rows.precision_gain[(rows.outcome == outcome) & (rows.measure == measure)]
    if gains.isna().all():
        return f"{words} where possible, but the {literal(measure)} of {literal(outcome)} is not."
    extent = " to ".join(dict.fromkeys(f"{gain:,.3g}" for gain in (gains.min(), gains.max())))
    where = f", in {gains.count()} of {len(gains)} cases" * bool(gains.isna().any())
    return (
        f"{words}. For the {literal(measure)} of {literal(outcome)} that is worth {extent} times "
        f"the replicates{where}."
    )


def _reps(results: Published, method: str) -> int:
    return sum(each.reps for each in results.record.scenarios if method not in each.skips)

"""Sentences that are computed from the tables, so that a rerun cannot make them false."""

from collections import Counter
from statistics import NormalDist
from typing import Any

import pandas as pd

from montereport.automatic.outline import Outline, Quantity
from montereport.automatic.words import count, sentences
from montereport.present.markdown import text
from montereport.stats.estimates import ROUNDING
from montereport.stats.measures import Measure
from montereport.stats.rounding import plain, with_mcse

FALSE_WIN = 0.05  # the chance that a report names any winner among methods that are all alike


def about(outline: Outline, quantity: Quantity) -> str:
    """What a reader should notice in one quantity."""
    rows = outline.quantities[quantity].dropna(subset="value")
    subject, measure = f"The {text(outline.title(quantity))}", outline.measures[quantity[1]]
    low, high = (rows.iloc[k] for k in (rows.value.argmin(), rows.value.argmax()))
    if len(rows) == 1:
        found = f"{subject} is {_value(outline, low)}."
    elif low.value == high.value:
        found = f"{subject} is {plain(low.value)} throughout."
    elif measure.target is None or rows.mcse.isna().all():
        found = f"{subject} runs from {_value(outline, low)} to {_value(outline, high)}."
    else:
        farthest = rows.iloc[(rows.value - measure.target).abs().argmax()]
        found = (
            f"{subject} has {plain(measure.target)} within its 95% Monte Carlo interval in "
            f"{_holding(rows, measure.target)}, and is farthest from it at "
            f"{_value(outline, farthest)}."
        )
    has_direction = measure.better is not None or quantity[1] == "mean"
    leader = _leader(outline, quantity, rows) if has_direction and low.value < high.value else ""
    return sentences(found, leader, _theory(rows))


def _value(outline: Outline, row: Any) -> str:
    value = text(with_mcse(row.value, row.mcse))
    method = row.method if len(outline.methods) > 1 else ""
    where = "; ".join(filter(None, [method, outline.label(row.scenario)]))
    return f"{value} ({text(where)})" if where else value


def _holding(rows: pd.DataFrame, wanted: Any) -> str:
    slack = ROUNDING * (1 + abs(wanted))
    holds = (rows.lower - slack <= wanted) & (wanted <= rows.upper + slack)
    return f"{int(holds.sum()):,} of {count(len(rows), 'case')}"


def _leader(outline: Outline, quantity: Quantity, rows: pd.DataFrame) -> str:
    """Who wins, among the scenarios that have several methods, and where nobody does."""
    contests = [some for _, some in rows.groupby("scenario") if len(some) > 1]
    if not contests:
        return ""
    pairs = sum(len(some) * (len(some) - 1) // 2 for some in contests)
    z = -NormalDist().inv_cdf(FALSE_WIN / 2 / pairs / max(len(outline.featured), 1))
    wins = Counter(_winner(outline, quantity, some, z) for some in contests)
    measure, ties = outline.measures[quantity[1]], wins.pop(None, 0)
    lead = "highest" if measure.better == "higher" else "lowest"
    lead = lead if measure.target is None else "closest"
    if not wins:
        return f"No method is clearly the {lead}: every scenario is a tie."
    found = " and ".join(
        f"for {text(method)} in {times:,}" for method, times in wins.most_common(3)
    )
    found = f"It is clearly {lead} {found} of {count(len(contests), 'scenario')}"
    return f"{found}, with a tie in {ties:,}." if ties else f"{found}."


def _winner(outline: Outline, quantity: Quantity, rows: pd.DataFrame, z: float) -> str | None:
    """The method whose paired lead over each of the others is beyond `z`."""
    outcome, measure = quantity[0], outline.measures[quantity[1]]
    best, *others = sorted(rows.itertuples(), key=lambda row: _loss(row.value, measure))

    def loss(row: Any) -> Any:
        return _loss(outline.cell(row.scenario, row.method).measure(quantity[1], outcome), measure)

    for other in others:
        lead = _loss(other.value, measure) - _loss(best.value, measure)
        is_plain = lead > z * (best.upper - best.lower + other.upper - other.lower)
        if not (is_plain or (loss(other) - loss(best)).interval(z)[0] > 0):
            return None
    return str(best.method)


def _loss(value: Any, measure: Measure) -> Any:
    """Of a number or an Estimate, such that less is better."""
    if measure.target is not None:
        return abs(value - measure.target)
    return -value if measure.better == "higher" else value


def _theory(rows: pd.DataFrame) -> str:
    known = rows.dropna(subset=["theory", "mcse"])
    return (
        f"Its interval holds the theory in {_holding(known, known.theory)}." if len(known) else ""
    )

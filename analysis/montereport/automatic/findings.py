"""Sentences that are computed from the tables, so that a rerun cannot make them false."""

from typing import Any

import numpy as np
import pandas as pd

from montereport.automatic.outline import Outline, Quantity
from montereport.automatic.words import count, sentences
from montereport.present.markdown import text
from montereport.stats.estimates import Z
from montereport.stats.measures import Measure
from montereport.stats.rounding import plain, with_mcse

COVERAGES = ("coverage", "bias_eliminated_coverage")


def about(outline: Outline, quantity: Quantity) -> str:
    """What a reader should notice in one quantity."""
    rows = outline.quantities[quantity].dropna(subset="value")
    subject = f"The {text(outline.title(quantity))}"
    measure = outline.measures[quantity[1]]
    target = measure.target
    low, high = (rows.iloc[k] for k in (rows.value.argmin(), rows.value.argmax()))
    if len(rows) == 1:
        found = f"{subject} is {_value(outline, low)}."
    elif low.value == high.value:
        found = f"{subject} is {plain(low.value)} throughout."
    elif target is None or rows.mcse.isna().all():
        found = f"{subject} runs from {_value(outline, low)} to {_value(outline, high)}."
    else:
        mcse = rows.mcse
        if quantity[1] in COVERAGES:  # its own MCSE is 0 if every interval covers
            mcse = np.sqrt(target * (1 - target) / rows.n_reps)
        farthest = rows.iloc[(rows.value - target).abs().argmax()]
        found = (
            f"{subject} is within Monte Carlo error of {plain(target)} in "
            f"{_share(rows.value - target, mcse)}, and farthest from it at "
            f"{_value(outline, farthest)}."
        )
    has_direction = measure.better is not None or quantity[1] == "mean"
    return sentences(found, _leader(rows, measure) if has_direction else "", _theory(rows))


def _value(outline: Outline, row: Any) -> str:
    value = text(with_mcse(row.value, row.mcse))
    method = row.method if len(outline.methods) > 1 else ""
    where = "; ".join(filter(None, [method, outline.label(row.scenario)]))
    return f"{value} ({text(where)})" if where else value


def _share(gap: pd.Series, mcse: pd.Series) -> str:
    return f"{int((gap.abs() <= Z * mcse + 1e-12).sum()):,} of {count(len(gap), 'case')}"


def _leader(rows: pd.DataFrame, measure: Measure) -> str:
    """The method that most often leads outright, among the scenarios that have several."""
    if measure.target is not None:
        score, lead = (rows.value - measure.target).abs(), "closest"
        if not (score > Z * rows.mcse).any():  # a ranking would be noise
            return ""
    elif measure.better == "higher":
        score, lead = -rows.value, "highest"
    else:
        score, lead = rows.value, "lowest"
    by_scenario = score.groupby(rows.scenario)
    contested = by_scenario.transform("size") > 1
    wins = rows.method[contested & (by_scenario.rank(method="max") == 1)].value_counts()
    if wins.empty or (total := rows.scenario[contested].nunique()) == 1:
        return ""
    leaders = [text(method) for method in wins.index[wins == wins.max()]]
    share = f"{wins.max():,} of {total:,} scenarios{' each' if len(leaders) > 1 else ''}"
    return f"It comes out {lead} for {' and for '.join(leaders)} in {share}."


def _theory(rows: pd.DataFrame) -> str:
    known = rows.dropna(subset=["theory", "mcse"])
    if known.empty:
        return ""
    agreeing = _share(known.value - known.theory, known.mcse)
    return f"It is within Monte Carlo error of theory in {agreeing}."

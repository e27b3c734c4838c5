"""Sentences that are computed from the tables, so that a rerun cannot make them false."""

from typing import Any

import numpy as np
import pandas as pd

from montereport.automatic import glossary
from montereport.automatic.outline import Outline, Quantity
from montereport.estimates import Z
from montereport.pages.markdown import text
from montereport.rounding import plain, with_mcse


def about(outline: Outline, quantity: Quantity) -> str:
    """What a reader should notice in one quantity."""
    rows = outline.quantities[quantity].dropna(subset="value")
    subject = f"The {text(outline.title(quantity))}"
    target = glossary.target(quantity[1], outline.manifest)
    low, high = (rows.iloc[k] for k in (rows.value.argmin(), rows.value.argmax()))
    if len(rows) == 1:
        found = f"{subject} is {_value(outline, low)}."
    elif low.value == high.value:
        found = f"{subject} is {plain(low.value)} throughout."
    elif target is None or rows.mcse.isna().all():
        found = f"{subject} runs from {_value(outline, low)} to {_value(outline, high)}."
    else:
        mcse = rows.mcse
        if quantity[1].endswith("coverage"):  # its own MCSE is 0 if every interval covers
            mcse = np.sqrt(target * (1 - target) / rows.n_reps)
        farthest = rows.iloc[(rows.value - target).abs().argmax()]
        found = (
            f"{subject} is within Monte Carlo error of {plain(target)} in "
            f"{_share(rows.value - target, mcse)}, and farthest from it at "
            f"{_value(outline, farthest)}."
        )
    return " ".join(filter(None, [found, _leader(rows, quantity[1], target), _theory(rows)]))


def _value(outline: Outline, row: Any) -> str:
    where = [row.method] * (len(outline.methods) > 1) + [outline.label(row.scenario)]
    described = "; ".join(filter(None, where))
    return text(with_mcse(row.value, row.mcse)) + f" ({text(described)})" * bool(described)


def _share(gap: pd.Series, mcse: pd.Series) -> str:
    return f"{int((gap.abs() <= Z * mcse + 1e-12).sum()):,} of {glossary.count(len(gap), 'case')}"


def _leader(rows: pd.DataFrame, measure: str, target: float | None) -> str:
    """The method that most often leads outright, among the scenarios that have several."""
    if measure.startswith("q"):  # for a quantile, no direction is the better one
        return ""
    if target is not None:
        score, lead = (rows.value - target).abs(), "closest"
        if not (score > Z * rows.mcse).any():  # a ranking would be noise
            return ""
    else:
        score, lead = (-rows.value, "highest") if measure == "power" else (rows.value, "lowest")
    by_scenario = score.groupby(rows.scenario)
    contested = by_scenario.transform("size") > 1
    wins = rows.method[contested & (by_scenario.rank(method="max") == 1)].value_counts()
    if wins.empty or (total := rows.scenario[contested].nunique()) == 1:
        return ""
    leaders = [text(method) for method in wins.index[wins == wins.max()]]
    share = f"{wins.max():,} of {total:,} scenarios{' each' * (len(leaders) > 1)}"
    return f"It comes out {lead} for {' and for '.join(leaders)} in {share}."


def _theory(rows: pd.DataFrame) -> str:
    known = rows.dropna(subset=["theory", "mcse"])
    if known.empty:
        return ""
    agreeing = _share(known.value - known.theory, known.mcse)
    return f"It is within Monte Carlo error of theory in {agreeing}."

"""Sentences that are computed from the tables, so that a rerun cannot make them false."""

from typing import Any

import numpy as np
import pandas as pd

from montereport.automatic import glossary
from montereport.automatic.drawing import Z
from montereport.automatic.outline import Outline, Quantity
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
    lowest = _lowest(rows) if target is None and quantity[1] != "power" else ""
    return " ".join(filter(None, [found, lowest, _theory(rows)]))


def _value(outline: Outline, row: Any) -> str:
    where = [row.method] * (len(outline.methods) > 1) + [outline.label(row.scenario)]
    described = "; ".join(filter(None, where))
    return text(with_mcse(row.value, row.mcse)) + f" ({text(described)})" * bool(described)


def _share(gap: pd.Series, mcse: pd.Series) -> str:
    return f"{int((gap.abs() <= Z * mcse + 1e-12).sum()):,} of {glossary.count(len(gap), 'case')}"


def _lowest(rows: pd.DataFrame) -> str:
    """The method that most often has the least value outright, among scenarios with several."""
    rivals = rows[rows.groupby("scenario").value.transform("size") > 1]
    least = rivals[rivals.groupby("scenario").value.rank(method="max") == 1]
    if least.empty or (total := rivals.scenario.nunique()) == 1:
        return ""
    wins = least.method.value_counts()
    leaders = " and for ".join(map(text, wins.index[wins == wins.max()][:3]))
    each = " each" * bool((wins == wins.max()).sum() > 1)
    return f"Its estimate is lowest for {leaders} in {wins.max():,} of {total:,} scenarios{each}."


def _theory(rows: pd.DataFrame) -> str:
    known = rows.dropna(subset=["theory", "mcse"])
    if known.empty:
        return ""
    agreeing = _share(known.value - known.theory, known.mcse)
    return f"It is within Monte Carlo error of theory in {agreeing}."

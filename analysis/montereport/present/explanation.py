"""How much of a measure's variation between scenarios is due to each factor, with words for it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from montereport.errors import Missing, ResultsError
from montereport.present.frames import Frame
from montereport.present.wording import as_plain, count, joined, sentences
from montereport.stats.variation import UNEXPLAINED, Share, Term, split_variation


class Explanation(NamedTuple):
    shares: list[Share]
    remarks: list[str]  # words, on what limits the shares

    @property
    def has_shares(self) -> bool:
        return bool(self.shares) and not np.isnan(self.shares[0].share)


def explain(frame: Frame, rows: pd.DataFrame, is_log: bool = False) -> Explanation:
    """`rows` are those of one quantity and method."""
    names, total = frame.names, len(rows := rows[~rows.is_null])
    rows = rows[np.isfinite(rows.value + rows.mcse)]
    if len(rows) < 2:
        return Explanation([], ["Fewer than two scenarios have a value with an MCSE."])
    numbers = np.array(names.record.numbers())[rows.scenario]
    rows = rows.iloc[np.argsort(numbers)]  # so that any first part of a space is even
    levels = pd.DataFrame([names.record.scenarios[k].levels for k in rows.scenario])
    values, errors = rows.value.to_numpy(float), frame.simulated_errors(rows)
    if is_log:
        if values.min() <= 0:
            raise ResultsError("log=True needs values above 0, and some of these are not.")
        values, errors = np.log(values), errors / values[:, None]
    variation = split_variation(levels, names.record.ranges, values, errors)
    explanation = Explanation(variation.shares, [])
    if not variation.shares:
        factors = count(int((levels.nunique() > 1).sum()), "factor")
        return Explanation([], [f"{len(rows)} scenarios are too few for {factors}."])
    if not explanation.has_shares:
        return Explanation(variation.shares, ["It varies no more than Monte Carlo error explains."])
    for group in variation.inseparable:
        explanation.remarks.append(
            "The scenarios do not have every combination of the factors' levels, so this design "
            f"cannot separate the effects of {joined([names.of(name) for name in group])}."
        )
    for missed in (x for x in variation.shares if x.term == UNEXPLAINED):
        explanation.remarks.append(
            f"The fitted surface does not fit: it misses {missed.share:.0%} of the variation, and "
            "any share may be too low by that much. The measure may jump or oscillate, or need "
            "more scenarios."
        )
    if lacking := total - len(rows):
        explanation.remarks.append(f"It has no value in {lacking:,} of the {total:,} scenarios.")
    return explanation


def table_of_shares(frame: Frame, is_log: bool) -> pd.DataFrame:
    """As `Results.explain` describes it."""
    if len(frame.quantities) > 1:
        outcomes = ", ".join(dict.fromkeys(outcome for outcome, _ in frame.quantities))
        raise ResultsError(f"explain takes one measure of one outcome, such as one of: {outcomes}.")
    if not frame.names.varying_factors:
        raise Missing("There is only one scenario, so there is no variation to explain.")
    lines = []
    for method in (name for name in frame.names.record.methods if name in set(frame.rows.method)):
        shares, remarks = explain(frame, frame.rows[frame.rows.method == method], is_log)
        note = as_plain(sentences(*remarks)) or None
        for term, share, mcse in shares or [Share(UNEXPLAINED, np.nan, np.nan)]:
            lines.append((method, _name(term), share, mcse, note))
    return pd.DataFrame(lines, columns=["method", "term", "share", "mcse", "note"])


def _name(term: Term) -> str:
    return ":".join("+".join(group) for group in term)

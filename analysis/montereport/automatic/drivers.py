"""What drives the results: the shares of `Results.explain`, in words as `wording` defines them."""

from collections.abc import Iterator

import pandas as pd

from montereport.automatic.outline import Outline
from montereport.present import frames
from montereport.present.explanation import explain
from montereport.present.frames import Frame
from montereport.present.naming import Quantity
from montereport.present.wording import joined, percent, sentences
from montereport.stats.variation import HIGHER, UNEXPLAINED, Share

MOST_METHODS, MOST_DIFFERENCES, MOST_TERMS = 3, 2, 3
LEAST_SHARE = 0.05  # for a term to be named


def describe_factors(outline: Outline, quantity: Quantity, first: list[str]) -> Iterator[str]:
    """A paragraph on the methods, starting with the `first`, and one on their differences."""
    names, frame = outline.names, outline.frame(quantity)
    if len(names.varying_factors) < 2:
        return
    rows = frame.rows.dropna(subset=["value", "mcse"])
    is_positive = bool((rows.value > 4 * rows.mcse).all())  # the log of noise about 0 is wild
    is_log = (
        is_positive and 10 * rows.value.min() < rows.value.max() and not names.is_share(quantity)
    )
    methods = list(dict.fromkeys([*first, *outline.methods]))
    subjects = {
        outline.method(x) if outline.methods[1:] else "": frame.rows[frame.rows.method == x]
        for x in methods[:MOST_METHODS]
    }
    name, scale = names.quantity(quantity), ", on a log scale" if is_log else ""
    yield _paragraph(f"The {name} varies between scenarios{scale}.", frame, subjects, is_log)

    rows, reference = outline.contrasts, outline.manifest.reference_method
    rows = rows[(rows.outcome == quantity[0]) & (rows.measure == quantity[1])]
    rows = rows[
        rows.versus_scenario.isna() & (rows[["method", "versus_method"]] == reference).any(axis=1)
    ]
    frame, subjects = Frame(names, rows, frames.subtracted(names, reference)), {}
    for method in (x for x in methods if x != reference):
        pair = frame.rows[(frame.rows[["method", "versus_method"]] == method).any(axis=1)]
        if len(pair) and len(subjects) < MOST_DIFFERENCES:
            subjects[f"{outline.method(method)} against {outline.method(reference)}"] = pair
    opening = f"The differences in {name} between the methods depend on the scenario."
    yield _paragraph(opening, frame, subjects)


def _paragraph(
    opening: str, frame: Frame, subjects: dict[str, pd.DataFrame], is_log: bool = False
) -> str:
    """It is empty if all the variation may be noise."""
    parts, remarks = [], []
    for subject, rows in subjects.items():
        explanation = explain(frame, rows, is_log)
        if not explanation.has_shares:
            continue
        shares = [x for x in explanation.shares if x.term not in (HIGHER, UNEXPLAINED)]
        clear = [x for x in shares if x.share > max(LEAST_SHARE, 2 * x.mcse)][:MOST_TERMS]
        is_all_in_one = len(explanation.shares) == 1
        if clear and not is_all_in_one:
            clauses = [_clause(frame, share, k == 0) for k, share in enumerate(clear)]
            parts.append(f"{f'For {subject}' if subject else 'Here'}, {joined(clauses)}.")
        remarks += explanation.remarks
    return sentences(opening, *parts, *dict.fromkeys(remarks)) if parts or remarks else ""


def _clause(frame: Frame, share: Share, is_first: bool) -> str:
    groups = [joined([frame.names.of(name) for name in group]) for group in share.term]
    if len(groups) > 1:
        subject = f"the interaction of {groups[0]} with {groups[1]}"
    else:
        subject = f"the combination of {groups[0]}" if len(share.term[0]) > 1 else groups[0]
    amount = percent(share.share, max(share.mcse, 0.001))
    return (
        f"{subject} accounts for {amount} of the variation"
        if is_first
        else f"{subject} for {amount}"
    )

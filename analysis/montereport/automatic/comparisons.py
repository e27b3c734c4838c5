"""Which paired differences a report shows."""

from dataclasses import dataclass

import pandas as pd

from montereport.automatic.outline import Outline, Quantity

ALL_PAIRS = 4  # with more methods, each is compared with one only


@dataclass(frozen=True)
class Comparison:
    """`rows` has every measure of one outcome. `drawn` has one measure, against one opponent."""

    key: str
    quantity: Quantity
    versus: str
    rows: pd.DataFrame
    drawn: pd.DataFrame


def of(outline: Outline) -> list[Comparison]:
    """The differences between methods, and from the baseline scenario, unless all are 0."""
    found = []
    known = outline.contrasts.dropna(subset="value")
    kinds = [known.outcome, known.measure, known.versus_scenario.notna()]
    known = known[(known.value != 0).groupby(kinds).transform("any").astype(bool)]
    for key, rows in known.groupby(known.versus_scenario.notna()):
        if not (outcomes := [name for name in outline.outcomes if name in set(rows.outcome)]):
            continue
        rows = rows[rows.outcome == outcomes[0]]
        wanted = outline.manifest["main"][1], "mse", "mean"
        measure = next((m for m in wanted if m in set(rows.measure)), rows.measure.iloc[0])
        drawn = rows[rows.measure == measure]
        if key:
            versus = drawn.versus_scenario.iloc[0]
        else:
            versus = drawn.versus_method.value_counts(sort=False).idxmax()
            drawn = drawn[drawn.versus_method == versus]
            if len(outline.methods) > ALL_PAIRS:
                rows = rows[rows.versus_method == versus]
        name = "baseline" if key else "differences"
        found.append(Comparison(name, (outcomes[0], measure), versus, rows, drawn))
    return found

"""Which rows of the summary are worth a reader's time."""

import pandas as pd

from montereport.stats.results import Results


def worth_showing(results: Results) -> pd.DataFrame:
    """All but the failure rates where nothing failed, and what only repeats a labelled element."""
    rows, every = results.summary, [each for found in results.record.structures for each in found]
    repeats = {each.name for each in every} - {each.name for each in every if not each.same_as}
    is_rate = rows.measure == "failure_rate"
    failing = set(rows.outcome[is_rate & (rows.value > 0)])
    outcome, measure = results.record.main
    if measure == "failure_rate":
        failing.add(outcome)
    is_repeat = rows.outcome.isin(repeats - {outcome})
    return rows[~is_repeat & (~is_rate | rows.outcome.isin(failing))]

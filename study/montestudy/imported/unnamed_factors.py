"""Find a factor that the user did not name, whose levels would be pooled into one wrong answer.

A table also has columns of outcomes with few values, such as `converged`. Those fall at random. A
factor's levels are equally common, or come in blocks of rows, or are far apart and change the
estimates.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import scipy  # it loads scipy.stats, which is slow, only on first use

from montestudy.errors import InputError
from montestudy.imported.table import Table

MOST_CELLS = 20  # so many pairs of a scenario and a method are looked at
SIGNIFICANT = 1e-4
# Columns that say how the work was divided. They are pooled, unless the estimates differ by them.
_BOOKKEEPING = re.compile(
    r"(\b|_)(file|job|task|array|batch|chunk|shard|seed|run|worker|core|pid|node|host|date|day"
    r"|time|timestamp|seconds|elapsed|i|rep|replicate|replication|sim|iter|iteration|dataset)"
    r"[_. ]?(name|id|no|num|number)?$",
    re.I,
)


def check_no_factor_is_forgotten(table: Table, rows: pd.DataFrame, names: Iterable[str]) -> None:
    """Refuse to pool the levels of any of these columns that behaves as a factor does."""
    outcomes = [name for name in ("estimate", "se", "p_value") if name in rows] or ["lower"]
    cells = list(rows.groupby(["scenario", "method"], observed=True).indices.values())
    cells = cells[:: -(-len(cells) // MOST_CELLS)]
    values = rows[outcomes].to_numpy()
    suspects = {}
    for name in names:
        if not table.holds_lists(name) and _is_factor(table, name, cells, values):
            suspects[name] = table.cells[table.find(name)].nunique()
    if suspects:
        name, *others = sorted(suspects, key=suspects.__getitem__)
        levels = [f"{level:.40}" for level in table.labels(name).unique()[:5] if level]
        more = f" The same may hold for {', '.join(others)}." if others else ""
        raise InputError(
            f"The column '{name}' looks like a factor ({', '.join(levels[:4])}"
            f"{', …' if len(levels) > 4 else ''}), and its levels would be pooled. Name it with "
            f"--by {name}, or with --method if it tells methods apart. To pool its levels on "
            f"purpose, use --pool {name}.{more}"
        )


def _is_factor(table: Table, name: str, cells: Sequence[np.ndarray], values: np.ndarray) -> bool:
    column = table.cells[table.find(name)]
    if all(2 * column.iloc[cell[:5000]].nunique() > len(cell[:5000]) for cell in cells):
        return False  # it has a value for each row
    codes, labels = pd.factorize(table.labels(name).mask(table.is_missing(name), ""))
    says_nothing = (labels == "")[codes] & np.isnan(values[:, 0])  # a row that failed as a whole
    cells = [cell[~says_nothing[cell]] for cell in cells]
    if not (cells := [cell for cell in cells if len(set(codes[cell].tolist())) > 1]):
        return False

    def changes_estimates() -> bool:
        return any(_differs(values[cell], codes[cell], len(cells)) for cell in cells)

    if all(_is_balanced(codes[cell]) or _is_in_blocks(codes[cell]) for cell in cells):
        return not _BOOKKEEPING.search(name) or changes_estimates()
    return _has_spaced_levels(table, name) and changes_estimates()


def _is_balanced(codes: np.ndarray) -> bool:
    """Whether the levels are equally common, or more nearly so than chance would make them."""
    counts = np.unique(codes, return_counts=True)[1]
    return bool(counts.min() >= 2 and scipy.stats.chisquare(counts).pvalue > 0.95)


def _is_in_blocks(codes: np.ndarray) -> bool:
    """Whether the level changes from row to row far less often than it would at random."""
    counts = np.unique(codes, return_counts=True)[1]
    at_random = len(codes) * (1 - np.sum((counts / len(codes)) ** 2))
    return bool(counts.min() >= 2 and np.count_nonzero(np.diff(codes)) < at_random / 3)


def _has_spaced_levels(table: Table, name: str) -> bool:
    """Whether a column holds a few numbers, such as 10 and 1000, that are no flag or count."""
    if not table.is_numeric(name):
        return False
    numbers = table.numbers(name)
    levels, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    are_few = len(levels) <= 20 and counts.min(initial=10) >= 10
    return bool(are_few and np.all(np.diff(levels) != 1))


def _differs(values: np.ndarray, codes: np.ndarray, cells: int) -> bool:
    """Whether the location or the spread of an outcome clearly depends on the level."""
    for column in values.T:
        is_known = np.isfinite(column)
        known, levels = pd.Series(column[is_known]), codes[is_known]
        for measured in (known, (known - known.groupby(levels).transform("median")).abs()):
            groups = [group for _, group in measured.groupby(levels)]
            can_differ = len(groups) > 1 and measured.nunique() > 1
            if can_differ and scipy.stats.kruskal(*groups).pvalue < SIGNIFICANT / cells:
                return True
    return False

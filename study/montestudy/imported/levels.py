"""The levels of the columns that say which scenario, method and replicate a row belongs to."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from montestudy.errors import InputError
from montestudy.imported import numerals
from montestudy.imported.table import Table, alike

_THOUSANDS = r"[1-9][0-9]{0,2}([., ][0-9]{3})+"  # as text, these would sort wrongly


def factor(table: Table, name: str) -> pd.Categorical:
    """A factor's levels. A missing value of R or Stata is the level NA, as in R's CSV files."""
    if not (is_missing := table.cells[table.find(name)].isna()).any():
        return typed_levels(table, name)
    table.notes.append(f"Where '{name}' is missing, its level is NA.")
    labels = _filled(table, name, table.labels(name).mask(is_missing, "NA"))
    return pd.Categorical(labels, _in_order(table, name, labels.unique()))


def typed_levels(table: Table, name: str) -> pd.Categorical:
    """A column in one type: booleans, whole numbers, numbers or text. Its levels are in order."""
    labels = _filled(table, name, table.labels(name))
    codes, texts = pd.factorize(labels)
    if {text.lower() for text in texts} <= {"true", "false"}:
        values = np.array([text.lower() == "true" for text in texts])
    elif (numbers := _numbers(table, name, codes, texts)) is not None:
        values = numbers
    else:
        return pd.Categorical(labels, _in_order(table, name, texts))
    declared = table.declared_order(name)
    if declared == sorted(declared):  # R puts "100" before "20", unless it is told otherwise
        return pd.Categorical(values[codes])
    return pd.Categorical(values[codes], pd.unique(values[texts.get_indexer(pd.Index(declared))]))


def method_names(table: Table, names: Sequence[str]) -> pd.Categorical:
    """Several columns name a method together, as in `lasso, 0.1`. Some of them may be empty."""
    first = _filled(table, names[0], table.labels(names[0]))
    parts = pd.concat([first, *map(table.labels, names[1:])], axis=1, ignore_index=True)
    distinct = list(parts.drop_duplicates().itertuples(index=False))
    joined = [", ".join(filter(None, row)) for row in distinct]
    if len(set(joined)) < len(joined):
        raise InputError(
            f"Two different methods would get the same name if {' and '.join(names)} were joined."
        )
    orders = [{x: k for k, x in enumerate(table.declared_order(name))} for name in names]
    ranks = {
        method: [(order.get(part, -1), part) for part, order in zip(row, orders, strict=True)]
        for method, row in zip(joined, distinct, strict=True)
    }
    in_order = sorted(joined, key=ranks.__getitem__) if any(orders) else sorted(joined)
    codes = parts.groupby(list(parts), sort=False).ngroup()
    return pd.Categorical.from_codes(codes, pd.Index(joined)).reorder_categories(in_order)


def _filled(table: Table, name: str, labels: pd.Series) -> pd.Series:
    """These labels, of which none may be empty, or seem to be a slip for another."""
    if (empty := labels == "").any():
        raise InputError(
            f"{table.locate(empty.idxmax(), name)} is empty. Fill it in, or remove the row."
        )
    if len(distinct := labels.unique()) <= numerals.MOST_LEVELS:
        table.note_spellings(name, distinct)
        for spellings in alike(x for x in distinct if numerals.as_number(x) is None):
            usual, *_, rare = (counts := labels[labels.isin(spellings)].value_counts()).index
            if 2 * counts[rare] < counts[usual]:
                raise InputError(
                    f"{table.locate((labels == rare).idxmax(), name)} holds '{rare}', and most "
                    f"such rows hold '{usual}'. Spell them alike or, if they differ, rename one."
                )
    return labels


def _numbers(table: Table, name: str, codes: np.ndarray, texts: pd.Index) -> np.ndarray | None:
    """The number that each of a column's texts is, unless numbers would not tell them apart."""
    if not table.is_numeric(name) and not texts.str.fullmatch(_THOUSANDS).any():
        if table.looks_numeric(name):
            table.notes.append(f"Some values of '{name}' are not numbers, so all are read as text.")
        return None
    numbers = np.empty(len(texts))
    numbers[codes] = numerals.without_noise(table.numbers(name))
    if np.isnan(numbers).any() or np.abs(numbers).max() >= 2**53:  # such as seeds
        return None
    if len(np.unique(numbers)) < len(texts):  # such as 1.1 and 1.10
        return None
    return numbers if np.any(numbers % 1) else numbers.astype(int)


def _in_order(table: Table, name: str, labels: Any) -> list[str]:
    """As the table declares, or else numbers by size, then words, and NA last."""
    declared = {label: k for k, label in enumerate(table.declared_order(name))}

    def rank(label: str) -> tuple[Any, ...]:
        number = numerals.as_number(label)
        size = np.inf if number is None else number
        return declared.get(label, len(declared)), label == "NA", size, label

    return sorted(labels, key=rank)

"""Turn a user's table into classes and numeric features, and record what became of each column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from montestudy.errors import InputError
from montestudy.imported.table import MISSING, Table

FEWEST_ROWS, FEWEST_IN_CLASS = 20, 5
MAX_CLASSES, MAX_CATEGORIES, MAX_FEATURES = 20, 20, 200
MAX_VALUES = 5_000_000  # rows × features
MOST_SLIPS = 5  # different words among numbers. More are not mistakes, but codes
LARGEST = 1e100  # squares of larger numbers may overflow
_ID = re.compile(r"(^|[_. -])(?i:id)$|[a-z]I[dD]$")  # id, patient_id and PassengerId, but not acid


@dataclass(frozen=True)
class Data:
    x: np.ndarray  # (rows, features), NaN where a number is missing
    y: np.ndarray  # the class of each row, from 0
    numeric: np.ndarray  # which features are measurements, and not indicators
    category: np.ndarray  # for each feature, which column of categories it is from, or −1
    groups: np.ndarray | None = None  # of related rows, from 0


def prepare(
    table: Table,
    target: str,
    features: Sequence[str],
    categorical: Sequence[str],
    exclude: Sequence[str] = (),
    group: str | None = None,
) -> tuple[Data, dict[str, pd.DataFrame]]:
    """The data, in an order of their own, with a table of the classes and one of the columns."""
    labels, classes = _classes(table, target)
    kept = labels.isin(classes.label[classes.used]).to_numpy()
    as_categories = {table.find(name) for name in categorical}
    chosen = {table.find(name) for name in features or table.names} | as_categories
    if table.find(target) in {table.find(name) for name in (*features, *categorical)}:
        raise InputError(f"The target '{target}' cannot also be a feature.")
    barred = {table.find(name): "it was excluded" for name in exclude}
    barred |= {table.find(group): "it says which rows are related"} if group else {}
    if table.find(target) in barred:
        raise InputError(f"The target '{target}' cannot be excluded, or be the group.")
    blocks, numeric, category = [], [], []
    columns: list[tuple[str, str, int, int, str]] = []
    for k in sorted(chosen - {table.find(target)}, key=lambda k: table.names[k].casefold()):
        name = table.names[k]
        is_numeric = k not in barred and k not in as_categories and table.looks_numeric(name)
        if is_numeric and not features and table.count_words(name) > MOST_SLIPS:
            barred[k] = "it holds codes that mix numbers and words"
        if k in barred:
            block, missing, use = list[np.ndarray](), 0, barred[k]
        elif is_numeric:
            block, missing, use = _measurement(table, name, kept, asked=bool(features))
        else:
            block, missing, use = _indicators(table, name, kept, asked=k in as_categories)
        blocks += block
        numeric += [is_numeric] * len(block)
        is_measured = is_numeric and all(len(np.unique(x[~np.isnan(x)])) > 2 for x in block)
        category += [-1 if is_measured else len(columns)] * len(block)
        kind = ("numeric" if is_numeric else "categorical") if block else "left out"
        columns.append((name, kind, len(block), missing, use))
        _check_size(len(blocks), int(kept.sum()))
    if not blocks:
        reasons = "".join(f"\n  {name}: {use}" for name, *_, use in columns)
        raise InputError(f"No column of {table.title} can serve as a feature.{reasons}")
    x, y = np.column_stack(blocks), pd.factorize(labels[kept], sort=True)[0]
    groups = _groups(table, group, kept) if group else np.zeros(len(y), int)
    order = np.lexsort([groups, *x.T, y])
    described = pd.DataFrame(columns, columns=["column", "kind", "features", "missing", "use"])
    kinds = np.array(numeric), np.array(category)
    data = Data(x[order], y[order].astype(np.int8), *kinds, groups[order] if group else None)
    return data, {"classes": classes, "columns": described}


def _groups(table: Table, name: str, kept: np.ndarray) -> np.ndarray:
    labels = table.labels(name)[kept]
    if (absent := labels.str.lower().isin(MISSING)).any():
        raise InputError(f"{table.at(absent.idxmax(), name)} is empty, and each row needs a group.")
    codes, groups = pd.factorize(labels, sort=True)
    table.note_spellings(name, groups)
    table.notes.append(
        f"The rows fall into {len(groups):,} groups by '{name}'. No group is both trained and "
        "tested on, and so training sets are not stratified by class."
    )
    return codes


def _classes(table: Table, target: str) -> tuple[pd.Series, pd.DataFrame]:
    labels = table.labels(target)
    absent = labels.str.lower().isin(MISSING)
    if table.is_numeric(target):  # so that 1 and 1.0 are one class
        labels = pd.Series([f"{value:.15g}" for value in table.numbers(target)], labels.index)
    counts = labels[~absent].value_counts().sort_index()
    if len(counts) > MAX_CLASSES:
        raise InputError(
            f"The target '{target}' has {len(counts):,} different values, and the limit is "
            f"{MAX_CLASSES} classes. It must hold class labels, not measurements."
        )
    used = counts >= FEWEST_IN_CLASS
    if used.sum() < 2 or counts[used].sum() < FEWEST_ROWS:
        found = ", ".join(f"'{label}' in {count:,}" for label, count in counts.items())
        raise InputError(
            f"A comparison needs {FEWEST_ROWS} rows, and two classes of {FEWEST_IN_CLASS} rows or "
            f"more. The target '{target}' holds {f'{found} rows' if found else 'no label'}."
        )
    table.note_spellings(target, counts.index)
    if absent.any():
        table.notes.append(f"Rows without a label were left out: {absent.sum():,}.")
    for label, count in counts[~used].items():
        table.notes.append(f"The class '{label}' was left out: it has too few rows ({count}).")
    classes = pd.DataFrame({"label": counts.index, "rows": counts.values, "used": used.values})
    return labels, classes


def _measurement(
    table: Table, name: str, kept: np.ndarray, asked: bool
) -> tuple[list[np.ndarray], int, str]:
    advice = "If the column holds categories, name it with --categorical."
    values = table.numbers(name, advice)
    if (huge := np.abs(values) > LARGEST).any():
        where = table.at(table.cells.index[huge.argmax()], name)
        raise InputError(f"{where} holds {values[huge][0]:g}. Correct it, or write NA.")
    distinct = np.unique(values[kept & ~np.isnan(values)])
    missing = int(np.isnan(values[kept]).sum())
    if len(distinct) < 2:
        return [], missing, "it has one value" if len(distinct) else "it is empty"
    # Tables are often sorted by class, and then a row's number gives its class away.
    counts_up = np.all(np.diff(values) > 0) or np.all(np.diff(np.sort(values)) == 1)
    if not asked and (_ID.search(name) or (counts_up and not np.any(values % 1))):
        return [], missing, "it identifies rows (name it with --features to keep it)"
    use = "missing cells get the training set's median" if missing else "used as it is"
    return [values[kept]], missing, use


def _indicators(
    table: Table, name: str, kept: np.ndarray, asked: bool
) -> tuple[list[np.ndarray], int, str]:
    labels = table.labels(name)[kept]
    absent = labels.str.lower().isin(MISSING)
    codes, categories = pd.factorize(labels.mask(absent, ""), sort=True)
    missing, count = int(absent.sum()), len(categories)
    if count < 2:
        return [], missing, "it has one value"
    if count > MAX_CATEGORIES and not asked:
        return [], missing, f"it has {count:,} categories (name it with --categorical to keep it)"
    _check_size(count - 1, len(labels))
    table.note_spellings(name, categories)
    commonest = np.bincount(codes).argmax()
    use = f"{count} categories{', one of them for missing cells' if missing else ''}, as indicators"
    return [(codes == k).astype(float) for k in range(count) if k != commonest], missing, use


def _check_size(features: int, rows: int) -> None:
    if features > MAX_FEATURES or features * rows > MAX_VALUES:
        raise InputError(
            f"The table gives more than {MAX_FEATURES} features or {MAX_VALUES:,} values, which "
            "are the limits. Choose columns with --features, or use a sample of the rows."
        )

"""Turn a user's table into classes and numeric features, and record what became of each column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from montestudy.errors import InputError
from montestudy.imported.table import MISSING, Table

MIN_ROWS, MIN_CLASS_ROWS = 20, 5
MAX_CLASSES, MAX_CATEGORIES, MAX_FEATURES = 20, 20, 200
MAX_VALUES = 5_000_000  # rows × features
MAX_WORDS = 5  # a column of numbers with more different words than this holds codes
MAX_MAGNITUDE = 1e100  # squares of larger numbers may overflow
_ID = re.compile(r"(^|[_. -])(?i:id)$|[a-z]I[dD]$")  # id, patient_id and PassengerId, but not acid


@dataclass(frozen=True)
class Data:
    """The rows that the classifiers are trained and tested on."""

    x: np.ndarray  # (rows, features), NaN where a number is missing
    y: np.ndarray  # the class of each row, from 0
    numeric: np.ndarray  # which features are measurements, and not indicators
    category: np.ndarray  # for each feature, which column of categories it is from, or −1
    groups: np.ndarray | None = None  # the group of each row, from 0, if some rows are related


class _Encoding(NamedTuple):
    """What became of one column of the table."""

    features: list[np.ndarray]  # none, if the column is left out
    missing: int  # the number of missing cells
    use: str  # how it is used, or why it is not


def prepare(
    table: Table,
    target: str,
    features: Sequence[str],
    categorical: Sequence[str],
    exclude: Sequence[str] = (),
    group: str | None = None,
) -> tuple[Data, dict[str, pd.DataFrame]]:
    """The data, and the exhibits `classes` and `columns`, which say what was done with the table.

    Rows and columns are sorted, so that their order in the table has no effect on the results.
    """
    labels, classes = _classes(table, target)
    kept = labels.isin(classes.label[classes.used]).to_numpy()
    as_categories = {table.find(name) for name in categorical}
    candidates = {table.find(name) for name in features or table.names} | as_categories
    if table.find(target) in {table.find(name) for name in (*features, *categorical)}:
        raise InputError(f"The target '{target}' cannot also be a feature.")
    left_out = {table.find(name): "it was excluded" for name in exclude}
    if group:
        left_out[table.find(group)] = "it says which rows are related"
    if table.find(target) in left_out:
        raise InputError(f"The target '{target}' cannot be excluded, or be the group.")

    all_features, numeric, category = [], [], []
    columns: list[tuple[str, str, int, int, str]] = []
    for k in sorted(candidates - {table.find(target)}, key=lambda k: table.names[k].casefold()):
        name = table.names[k]
        if not features and k not in left_out and table.holds_lists(name):
            left_out[k] = "it holds lists"
        is_numeric = k not in left_out and k not in as_categories and table.looks_numeric(name)
        if is_numeric and not features and table.count_words(name) > MAX_WORDS:
            left_out[k] = "it holds codes that mix numbers and words"
        if not group and not features and k not in left_out and k not in as_categories:
            _check_no_case_repeats(table, name, kept)
        if k in left_out:
            encoded, missing, use = _Encoding([], 0, left_out[k])
        elif is_numeric:
            encoded, missing, use = _numeric_feature(table, name, kept, was_named=bool(features))
        else:
            encoded, missing, use = _indicators(table, name, kept, was_named=k in as_categories)
        if encoded and _gives_class(encoded, labels[kept]):
            table.notes.append(
                f"'{name}' alone gives the class of every row. If it was derived from the target, "
                "leave it out with --exclude."
            )
        all_features += encoded
        numeric += [is_numeric] * len(encoded)
        is_measured = is_numeric and all(len(np.unique(x[~np.isnan(x)])) > 2 for x in encoded)
        category += [-1 if is_measured else len(columns)] * len(encoded)
        kind = ("numeric" if is_numeric else "categorical") if encoded else "left out"
        columns.append((name, kind, len(encoded), missing, use))
        _check_size(len(all_features), int(kept.sum()))
    if not all_features:
        reasons = "".join(f"\n  {name}: {use}" for name, *_, use in columns)
        raise InputError(f"No column of {table.title} can serve as a feature.{reasons}")

    x, y = np.column_stack(all_features), pd.factorize(labels[kept], sort=True)[0]
    groups = _groups(table, group, kept) if group else np.zeros(len(y), int)
    order = np.lexsort([groups, *x.T, y])
    described = pd.DataFrame(columns, columns=["column", "kind", "features", "missing", "use"])
    data = Data(
        x=x[order],
        y=y[order].astype(np.int8),
        numeric=np.array(numeric),
        category=np.array(category),
        groups=groups[order] if group else None,
    )
    return data, {"classes": classes, "columns": described}


def _gives_class(encoded: list[np.ndarray], labels: pd.Series) -> bool:
    """Whether a column has few values, and the rows of each are all of one class."""
    classes = labels.groupby(encoded, dropna=False)
    return classes.ngroups <= min(MAX_CATEGORIES, len(labels) / 4) and classes.nunique().max() == 1


def _groups(table: Table, name: str, kept: np.ndarray) -> np.ndarray:
    """The group of each row that is kept, from 0."""
    labels = table.labels(name)[kept]
    if (is_missing := labels.str.lower().isin(MISSING)).any():
        raise InputError(
            f"{table.locate(is_missing.idxmax(), name)} is empty, and each row needs a group."
        )
    codes, groups = pd.factorize(labels, sort=True)
    table.note_spellings(name, groups)
    table.notes.append(
        f"The rows fall into {len(groups):,} groups by '{name}'. No group is both trained and "
        "tested on, and so training sets are not stratified by class."
    )
    return codes


def _classes(table: Table, target: str) -> tuple[pd.Series, pd.DataFrame]:
    """The label of each row, and a table of the classes that says which are large enough."""
    labels = table.labels(target)
    is_missing = labels.str.lower().isin(MISSING)
    counts = labels[~is_missing].value_counts().sort_index()
    if len(counts) > MAX_CLASSES:
        raise InputError(
            f"The target '{target}' has {len(counts):,} different values, and the limit is "
            f"{MAX_CLASSES} classes. It must hold class labels, not measurements."
        )
    used = counts >= MIN_CLASS_ROWS
    if used.sum() < 2 or counts[used].sum() < MIN_ROWS:
        listed = ", ".join(f"'{label}' in {count:,}" for label, count in counts.items())
        raise InputError(
            f"A comparison needs {MIN_ROWS} rows, and two classes of {MIN_CLASS_ROWS} rows or "
            f"more. The target '{target}' holds {f'{listed} rows' if listed else 'no label'}."
        )
    table.note_spellings(target, counts.index)
    if is_missing.any():
        table.notes.append(f"Rows without a label were left out: {is_missing.sum():,}.")
    for label, count in counts[~used].items():
        table.notes.append(f"The class '{label}' was left out: it has too few rows ({count}).")
    classes = pd.DataFrame({"label": counts.index, "rows": counts.values, "used": used.values})
    return labels, classes


def _check_no_case_repeats(table: Table, name: str, kept: np.ndarray) -> None:
    """One patient's rows on both sides of a split would make the error rates too low."""
    if _ID.search(name):
        labels = table.labels(name)[kept]
        labels = labels[~labels.str.lower().isin(MISSING)]
        if MAX_CATEGORIES < labels.nunique() < len(labels):
            raise InputError(
                f"'{name}' looks like an identifier, and some rows share a value. If those rows "
                "are related, as one patient's are, name the column with --group, so that they "
                "stay on one side of each split. If they are not, name it with --exclude."
            )


def _numeric_feature(table: Table, name: str, kept: np.ndarray, was_named: bool) -> _Encoding:
    """A column of numbers as one feature, unless it is constant or only identifies rows."""
    advice = "If the column holds categories, name it with --categorical."
    values = table.numbers(name, advice)
    if (huge := np.abs(values) > MAX_MAGNITUDE).any():
        where = table.locate(table.cells.index[huge.argmax()], name)
        raise InputError(f"{where} holds {values[huge][0]:g}. Correct it, or write NA.")
    distinct = np.unique(values[kept & ~np.isnan(values)])
    missing = int(np.isnan(values[kept]).sum())
    if len(distinct) < 2:
        return _Encoding([], missing, "it has one value" if len(distinct) else "it is empty")
    # Tables are often sorted by class, and then a row's number gives its class away.
    counts_up = np.all(np.diff(values) > 0) or np.all(np.diff(np.sort(values)) == 1)
    if not was_named and (_ID.search(name) or (counts_up and not np.any(values % 1))):
        return _Encoding([], missing, "it identifies rows (name it with --features to keep it)")
    use = "missing cells get the training set's median" if missing else "used as it is"
    return _Encoding([values[kept]], missing, use)


def _indicators(table: Table, name: str, kept: np.ndarray, was_named: bool) -> _Encoding:
    """A column of categories as an indicator for each category but the commonest."""
    labels = table.labels(name)[kept]
    is_missing = labels.str.lower().isin(MISSING)
    codes, categories = pd.factorize(labels.mask(is_missing, ""), sort=True)
    missing, count = int(is_missing.sum()), len(categories)
    if count < 2:
        return _Encoding([], missing, "it has one value")
    if count > MAX_CATEGORIES and not was_named:
        return _Encoding(
            [], missing, f"it has {count:,} categories (name it with --categorical to keep it)"
        )
    _check_size(count - 1, len(labels))
    table.note_spellings(name, categories)
    commonest = np.bincount(codes).argmax()
    use = f"{count} categories{', one of them for missing cells' if missing else ''}, as indicators"
    return _Encoding(
        [(codes == k).astype(float) for k in range(count) if k != commonest], missing, use
    )


def _check_size(features: int, rows: int) -> None:
    if features > MAX_FEATURES or features * rows > MAX_VALUES:
        raise InputError(
            f"The table gives more than {MAX_FEATURES} features or {MAX_VALUES:,} values, which "
            "are the limits. Choose columns with --features, or use a sample of the rows."
        )

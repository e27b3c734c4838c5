"""A user's table, whose columns are read as numbers or labels on request and never by a guess."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from montestudy.errors import InputError, unknown
from montestudy.imported import numerals
from montestudy.imported.labelled import Codes

TEXT = "string[pyarrow]"
MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", ".", "?")
UNCALCULATED = "#UNCALCULATED!"  # stands in a workbook's cell for a formula that has no value yet
# In this pattern {0} stands for the decimal mark.
_NUMBER = r"[+-]?(([0-9]+\{0}?[0-9]*|\{0}[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)"
# What a person might mean as a number, with separators, units or an accountant's brackets.
_MARKS = ".,'’ \xa0\u2009\u202f$€£%"
_NUMBER_LIKE = f"[(+-]?[0-9{_MARKS}]*[0-9][{_MARKS}]*(e[+-]?[0-9]+)?[)-]?"
_DATE = r"[0-9]{1,4}\.[0-9]{1,2}\.[0-9]{1,4}"
_GROUPED = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"  # 1,234 and 1.234 each have two readings


def tidy_text(text: object) -> str:
    """Text on one line, with one spelling for each accent and no control characters."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", unicodedata.normalize("NFC", str(text))).strip()


def positions_of(name: str, names: Sequence[str]) -> list[int]:
    """Where a name stands among names: exactly or, failing that, in another letter case."""
    exact = [k for k, known in enumerate(names) if known == name]
    return exact or [k for k, known in enumerate(names) if known.casefold() == name.casefold()]


def alike(labels: Iterable[str]) -> list[list[str]]:
    """Groups of labels that differ only in case, width or a final full stop, or are one number."""
    groups: dict[str, list[str]] = {}
    for label in sorted(labels):
        key = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
        if len(label) < 16 and (number := numerals.as_number(label)) is not None:
            key = str(number)
        groups.setdefault(key, []).append(label)
    return [group for group in groups.values() if len(group) > 1]


@dataclass
class Table:
    """The cells of a table as they were read, and the names of its columns.

    Attributes
    ----------
    names : list of str
        The name of each column. Two columns may have the same name.
    cells : DataFrame
        Its columns are numbered from 0, and its index holds the row numbers that the user sees.
    path : Path or None
        The file, if the table came from just one.
    separator, decimal : str or None
        The separator of a text file, and the decimal mark if the user named one.
    notes : list of str
        What was decided for the user, who is to be told of it.
    files : list of Path
        The files, if the table was joined from several. The index of `cells` then names them.
    codes : dict
        The numbers behind the labels of each column that has value labels, by its name.
    """

    names: Sequence[str]
    cells: pd.DataFrame
    path: Path | None = None
    separator: str | None = None
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)
    files: Sequence[Path] = ()
    codes: Mapping[str, Codes] = field(default_factory=dict)

    @property
    def title(self) -> str:
        """What messages call the table."""
        if self.files:
            return f"{len(self.files):,} files"
        return tidy_text(self.path.name) if self.path else "the DataFrame"

    def has(self, name: str) -> bool:
        """Whether a column has this name, in any letter case."""
        return tidy_text(name).casefold() in (known.casefold() for known in self.names)

    def find(self, name: str) -> int:
        """The position of a column. Letter case counts only where it tells two columns apart."""
        name = tidy_text(name)
        matches = positions_of(name, self.names)
        if len(matches) > 1:
            raise InputError(
                f"{self.title} has {len(matches)} columns called '{name}'. Rename one."
            )
        if not matches:
            raise unknown("column", name, self.names)
        return matches[0]

    def labels(self, name: str) -> pd.Series:
        """A column as text, with "" for an empty cell and one spelling for each number."""
        codes, values = pd.factorize(self._column(name))
        labels = np.array([*self._spelt(values), ""], object)
        return pd.Series(labels[codes], self.cells.index, object)

    def declared_order(self, name: str) -> list[str]:
        """The labels of an R factor, a Stata variable or a categorical. Others have no order."""
        column = self._column(name)
        if not isinstance(column.dtype, pd.CategoricalDtype):
            return []
        return self._spelt(column.cat.remove_unused_categories().cat.categories)

    def holds_lists(self, name: str) -> bool:
        """Whether the cells of a column are lists or tables."""
        column = self.cells[self.find(name)]
        if isinstance(column.dtype, pd.ArrowDtype):
            return bool(pa.types.is_nested(column.dtype.pyarrow_dtype))
        return column.dtype == object and not all(map(pd.api.types.is_scalar, column))

    def is_missing(self, name: str) -> np.ndarray:
        """Which cells of a column are empty, or hold a mark such as NA."""
        return ~self.cells.index.isin(self._text_of(self.find(name)).index)

    def coded_numbers(self, name: str) -> np.ndarray:
        """A column as floats. Where it has value labels, these are the numbers behind them."""
        if not (codes := self.codes.get(self.names[self.find(name)].casefold())):
            return self.numbers(name)
        by_label = {tidy_text(label): number for label, number in codes}
        for label, number in sorted(codes):
            other = numerals.as_number(label)
            if (other := by_label[tidy_text(label)] if other is None else other) != number:
                raise InputError(
                    f"In '{name}', the value label '{label}' may mean {number:g} or {other:g}. "
                    "Save the column as plain numbers."
                )
        texts = self._column(name).astype(object).map(tidy_text)
        return texts.map(lambda x: by_label.get(x, numerals.as_number(x))).to_numpy(float)

    def numbers(self, name: str, advice: str = "") -> np.ndarray:
        """A column as floats, with NaN for a missing value. `advice` ends any error message."""
        column = self._column(name)
        if column.dtype.kind in "biuf":
            return column.to_numpy(float, na_value=np.nan, copy=True)
        text = self._text_of(self.find(name))
        if not (valid := self._is_number(text)).all():
            row = valid.idxmin()
            fix = "Correct it, or write NA for a missing value."
            if re.fullmatch(_NUMBER_LIKE, text[row]):
                fix = (
                    "Write numbers with a leading minus, and no unit or thousands separator. "
                    "--decimal names the decimal mark."
                )
            raise InputError(
                f"{self.locate(row, name)} holds '{tidy_text(column[row]):.60}', which cannot be "
                f"read as a number. {fix} {advice}".rstrip()
            )
        values = pa.array(text.str.replace(",", ".", regex=False)).cast(pa.float64())
        numbers = pd.Series(np.asarray(values), text.index)
        return numbers.reindex(column.index).to_numpy(float, copy=True)

    def number_or_name(self, role: str, value: Any) -> float | str:
        """Tell whether --truth or --df is a number or a column's name. A column comes first."""
        if role == "truth" and value == "NA" and not self.has(value):  # one of several estimands
            return math.nan
        try:
            number = float(value)
        except (TypeError, ValueError):
            return str(value)
        if isinstance(value, str) and self.has(value):
            return value
        if not math.isfinite(number) or (role == "df" and number <= 0):
            kind = "positive" if role == "df" else "finite"
            raise InputError(f"--{role} must be a {kind} number or a column, not {value}.")
        return number

    def is_numeric(self, name: str) -> bool:
        """Whether every value that is not missing is a number."""
        k = self.find(name)
        return self.cells[k].dtype.kind in "biuf" or bool(self._is_number(self._text_of(k)).all())

    def looks_numeric(self, name: str) -> bool:
        """Whether most values are made of digits, so that the others are likely mistakes."""
        return self.is_numeric(name) or _is_mostly_digits(self._text_of(self.find(name)))

    def count_words(self, name: str) -> int:
        """How many different values are not made of digits."""
        if self.is_numeric(name):
            return 0
        text = self._text_of(self.find(name))
        return text[~text.str.fullmatch(_NUMBER_LIKE)].nunique()

    def note_spellings(self, name: str, labels: Iterable[str]) -> None:
        """Note labels that may be spellings of one. They stay apart, as aa and Aa may differ."""
        for spellings in alike(labels):
            listed = " and ".join(f"'{label}'" for label in spellings)
            self.notes.append(f"In '{name}', {listed} were kept apart.")

    def locate(self, row: object, name: str) -> str:
        """The start of a message about one cell."""
        return f"Row {row}{'' if self.files else f' of {self.title}'}, column '{name}',"

    def _column(self, name: str) -> pd.Series:
        """A column that is about to be used, and so must have one value in each cell."""
        column = self.cells[self.find(name)]
        if self.holds_lists(name):
            raise InputError(
                f"The column '{name}' holds lists, not single values. Give each value a row or a "
                "column of its own, as tidyr::unnest() does in R."
            )
        if column.dtype.kind == "O" and (is_formula := column.isin([UNCALCULATED])).any():
            raise InputError(
                f"{self.locate(is_formula.idxmax(), name)} holds a formula that has never been "
                "calculated. Recalculate the workbook in a spreadsheet program, and save it."
            )
        return column

    def _spelt(self, values: Iterable[Any]) -> list[str]:
        whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in values)
        labels = [*map(tidy_text, whole)]
        has_commas = any("," in label for label in labels) and self._decimal_mark == ","
        return numerals.with_one_spelling(labels, "," if has_commas else ".")

    def _text_of(self, k: int) -> pd.Series:
        """The cells of column k that are not missing, as text in lower case."""
        text = self.cells[k].dropna().astype(str).astype(TEXT).str.strip().str.lower()
        return text[~text.isin(MISSING)].str.replace("\N{MINUS SIGN}", "-", regex=False)

    def _is_number(self, text: pd.Series) -> pd.Series:
        """Which cells are numbers that can be read in only one way."""
        valid = text.str.fullmatch(_NUMBER.format(self._decimal_mark or "."))
        if self._decimal_mark is None:
            valid &= ~text.str.fullmatch(_GROUPED)
        return valid.astype(bool)

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The decimal mark that the table shows beyond doubt, or None if it may be either."""
        if self.decimal:
            return self.decimal
        marks: set[str] = set()
        for k in (k for k in self.cells if self.cells[k].dtype.kind == "O"):
            text = self._text_of(k)
            for mark in {".", ","} - marks:
                marked = text[text.str.contains(mark, regex=False)]
                is_decimal = marked.str.fullmatch(rf"[+-]?[0-9]*\{mark}[0-9]+(e[+-]?[0-9]+)?")
                if (is_decimal & ~marked.str.fullmatch(_GROUPED)).any() and _is_mostly_digits(text):
                    marks.add(mark)
        if marks == {","}:
            self.notes.append("Numbers were read with a decimal comma.")
            return ","
        return None if self.separator == ";" and not marks else "."


def _is_mostly_digits(text: pd.Series) -> bool:
    """Whether most values look like numbers, perhaps with units or separators, and not dates."""
    is_number_like = text.str.fullmatch(_NUMBER_LIKE) & ~text.str.fullmatch(_DATE)
    return 2 * int(is_number_like.sum()) > len(text)

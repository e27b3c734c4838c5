"""A user's table, whose columns are read as numbers or labels on request and never by a guess."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from montestudy.errors import InputError, unknown

TEXT = "string[pyarrow]"
MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", ".", "?")
_NUMBER = r"[+-]?(([0-9]+\{0}?[0-9]*|\{0}[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)"
_MARKS = ".,'’ \xa0\u2009\u202f$€£%"
_NUMBER_LIKE = f"[(+-]?[0-9{_MARKS}]*[0-9][{_MARKS}]*(e[+-]?[0-9]+)?[)-]?"
_DATE = r"[0-9]{1,4}\.[0-9]{1,2}\.[0-9]{1,4}"
_GROUPED = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"  # 1,234 and 1.234 each have two readings


def tidy(text: object) -> str:
    """Text on one line, with one spelling for each accent and no control characters."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", unicodedata.normalize("NFC", str(text))).strip()


@dataclass
class Table:
    """`cells` has numbered columns, and is indexed by the row numbers that the user sees."""

    names: Sequence[str]
    cells: pd.DataFrame
    path: Path | None = None
    separator: str | None = None
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)  # what was done that the user did not ask for
    files: Sequence[Path] = ()  # if it was joined from several. Its index then names them

    @property
    def title(self) -> str:
        if self.files:
            return f"{len(self.files):,} files"
        return tidy(self.path.name) if self.path else "the DataFrame"

    def has(self, name: str) -> bool:
        return tidy(name).casefold() in (known.casefold() for known in self.names)

    def find(self, name: str) -> int:
        """The position of a column. Letter case counts only where it tells two columns apart."""
        name = tidy(name)
        found = [k for k, known in enumerate(self.names) if known == name]
        found = found or [k for k, n in enumerate(self.names) if n.casefold() == name.casefold()]
        if len(found) > 1:
            raise InputError(f"{self.title} has {len(found)} columns called '{name}'. Rename one.")
        if not found:
            raise unknown("column", name, self.names)
        return found[0]

    def labels(self, name: str) -> pd.Series:
        """A column as text, with "" for an empty cell."""
        column = self.cells[self.find(name)]
        try:
            codes, values = pd.factorize(column)
        except (TypeError, NotImplementedError):
            raise InputError(f"The column '{name}' holds lists, not single values.") from None
        whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in values)
        return pd.Series(np.array([*map(tidy, whole), ""], object)[codes], column.index, object)

    def numbers(self, name: str, advice: str = "") -> np.ndarray:
        """A column as floats, with NaN where a value is missing."""
        column = self.cells[self.find(name)]
        if column.dtype.kind in "biuf":
            return column.to_numpy(float, na_value=np.nan, copy=True)
        text = self._present(self.find(name))
        if not (valid := self._is_number(text)).all():
            row = valid.idxmin()
            fix = "Correct it, or write NA for a missing value."
            if re.fullmatch(_NUMBER_LIKE, text[row]):
                fix = (
                    "Write numbers with a leading minus, and no unit or thousands separator. "
                    "--decimal names the decimal mark."
                )
            raise InputError(
                f"{self.at(row, name)} holds '{tidy(column[row]):.60}', which cannot be read as a "
                f"number. {fix} {advice}".rstrip()
            )
        values = text.str.replace(",", ".", regex=False).astype(object).astype(float)
        return values.reindex(column.index).to_numpy(float, copy=True)

    def number_or_name(self, role: str, value: Any) -> float | str:
        """Of a truth or of degrees of freedom. A column comes first, if one has that name."""
        try:
            number = float(value)
        except (TypeError, ValueError):
            return str(value)
        if isinstance(value, str) and self.has(value):
            return value
        if not math.isfinite(number) or (role == "df" and number <= 0):
            kind = "positive" if role == "df" else "finite"
            raise InputError(f"--{role} is a {kind} number or a column, not {value}.")
        return number

    def is_numeric(self, name: str) -> bool:
        """Whether every value that is not missing is a number."""
        k = self.find(name)
        return self.cells[k].dtype.kind in "biuf" or bool(self._is_number(self._present(k)).all())

    def looks_numeric(self, name: str) -> bool:
        """Whether most values are made of digits, so that the others are likely mistakes."""
        return self.is_numeric(name) or _mostly_digits(self._present(self.find(name)))

    def count_words(self, name: str) -> int:
        """How many different values are not made of digits."""
        if self.is_numeric(name):
            return 0
        text = self._present(self.find(name))
        return text[~text.str.fullmatch(_NUMBER_LIKE)].nunique()

    def note_spellings(self, name: str, labels: Iterable[str]) -> None:
        """Point out labels that may be one. They are kept apart, since aa and Aa may be two."""
        alike: dict[str, list[str]] = {}
        for label in sorted(labels):
            key = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
            alike.setdefault(key, []).append(f"'{label}'")
        for spellings in (found for found in alike.values() if len(found) > 1):
            self.notes.append(f"In '{name}', {' and '.join(spellings)} were kept apart.")

    def at(self, row: object, name: str) -> str:
        return f"Row {row}{'' if self.files else f' of {self.title}'}, column '{name}',"

    def _present(self, k: int) -> pd.Series:
        text = self.cells[k].dropna().astype(str).astype(TEXT).str.strip().str.lower()
        return text[~text.isin(MISSING)].str.replace("\N{MINUS SIGN}", "-", regex=False)

    def _is_number(self, text: pd.Series) -> pd.Series:
        valid = text.str.fullmatch(_NUMBER.format(self._mark or "."))
        if self._mark is None:
            valid &= ~text.str.fullmatch(_GROUPED)
        return valid.astype(bool)

    @cached_property
    def _mark(self) -> str | None:
        """The decimal mark that the table shows beyond doubt, or None if it may be either."""
        if self.decimal:
            return self.decimal
        seen = set()
        for k in (k for k in self.cells if self.cells[k].dtype.kind == "O"):
            if _mostly_digits(text := self._present(k)):
                sure = text[~text.str.fullmatch(_GROUPED)]
                for mark in ".,":
                    if sure.str.fullmatch(rf"[+-]?[0-9]*\{mark}[0-9]+(e[+-]?[0-9]+)?").any():
                        seen.add(mark)
        if seen == {","}:
            self.notes.append("Numbers were read with a decimal comma.")
            return ","
        return None if self.separator == ";" and not seen else "."


def _mostly_digits(text: pd.Series) -> bool:
    return 2 * int((text.str.fullmatch(_NUMBER_LIKE) & ~text.str.fullmatch(_DATE)).sum()) > len(
        text
    )

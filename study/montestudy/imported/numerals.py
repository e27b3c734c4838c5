"""Undo what floating point and other programs' printing do to the numbers that a person meant."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

DIGITS = 13  # numbers that agree to so many significant digits differ only by rounding
MOST_LEVELS = 10_000  # a column with more different values holds measurements
_NUMERAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?", re.I)
# Digits that a number does not keep: those of 01, of 1.10, and of a long seed
_HAS_IDLE_DIGITS = re.compile(r"[+-]?(0[0-9][0-9.]*|[0-9]*\.[0-9]*[1-9]0+|[0-9]{16,})")


def from_single(values: np.ndarray) -> np.ndarray:
    """Single-precision numbers as they print, so that Stata's 0.05 is not 0.0500000007."""
    printed = pa.array(values, pa.float32()).cast(pa.string()).cast(pa.float64()).to_numpy()
    return np.where(np.abs(values) >= 2**23, values, printed)  # these are whole, and exact


def were_single(values: np.ndarray) -> bool:
    """Whether these double-precision numbers once had single precision."""
    with np.errstate(over="ignore"):
        return np.array_equal(values, values.astype(np.float32), equal_nan=True)


def without_noise(values: np.ndarray) -> np.ndarray:
    """The levels that were meant: R's `seq` gives 0.30000000000000004 for 0.3, and 5e-17 for 0."""
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) > MOST_LEVELS:
        return values
    sizes = np.abs(distinct[np.isfinite(distinct)])
    tiny = 1e-14 * sizes.max(initial=0)
    has_gap = not np.any((tiny < sizes) & (sizes < 1e8 * tiny))  # unlike a logarithmic grid
    meant: dict[float, float] = {}
    cleaned = distinct.copy()
    for k, value in enumerate(distinct.tolist()):
        if not np.isfinite(value) or value.is_integer():
            continue
        rounded = float(f"{value:.{DIGITS}g}")
        if rounded == float(f"{value:.9g}"):
            cleaned[k] = rounded
        elif abs(value) < tiny and has_gap:
            cleaned[k] = 0.0
        elif abs(value) < 2**23 and float(np.float32(f"{value:.5g}")) == value:
            cleaned[k] = float(f"{value:.5g}")
        else:  # such as a third, with 15 digits from R and 16 from Python
            cleaned[k] = meant.setdefault(rounded, value)
    return cleaned[places]


def as_number(label: str, mark: str = ".") -> float | None:
    """The number that a label spells with this decimal mark, if it spells one."""
    text = label.replace("\N{MINUS SIGN}", "-").translate({ord("."): "?", ord(mark): "."})
    return float(text) if _NUMERAL.fullmatch(text) else None


def with_one_spelling(labels: Sequence[str], mark: str) -> list[str]:
    """Give one spelling to labels that are the same number, such as 1 and 1.0, or 1e+05 and 100000.

    1.1 and 1.10 stay apart, and so do 01 and 1, since no program writes a number in both ways.
    """
    numbers = {
        label: number
        for label in (labels if len(labels) <= MOST_LEVELS else ())
        if (number := as_number(label, mark)) is not None
        and not _HAS_IDLE_DIGITS.fullmatch(label.replace(mark, "."))
    }
    meant = dict(zip(numbers, without_noise(np.array([*numbers.values()])).tolist(), strict=True))
    spellings = {number: f"{number:.15g}".replace(".", mark) for number in meant.values()}
    for label in sorted(numbers, key=lambda label: ("e" in label, len(label), label), reverse=True):
        if numbers[label] == meant[label]:
            spellings[meant[label]] = label
    return [spellings[meant[label]] if label in meant else label for label in labels]

"""Columns of numbers with value labels, as Stata and SPSS have them."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from montestudy.imported.numerals import from_single

Codes = set[tuple[str, float]]  # each label of a column, with the number that it stands for


class Frame(NamedTuple):
    """A table from a format that has types, with the codes of its labelled columns by name."""

    cells: pd.DataFrame
    codes: Mapping[str, Codes] = {}
    notes: tuple[str, ...] = ()


def with_labels(values: np.ndarray, labels: Mapping[float, str]) -> tuple[pd.Categorical, Codes]:
    """The labels, in the order of their numbers. A number without a label stands for itself."""
    values = from_single(values) if values.dtype == np.float32 else values.astype(float)
    numbers = np.union1d(values, [*labels])
    numbers, counts = numbers[~np.isnan(numbers)], Counter(labels.values())
    texts = []
    for number in numbers.tolist():
        text = labels.get(number, "") or f"{number:.15g}"
        texts.append(f"{text} ({number:.15g})" if counts[text] > 1 else text)
    column = pd.Series(values).map(dict(zip(numbers, texts, strict=True)))
    is_used = np.isin(numbers, values)
    codes = set(zip(np.array(texts)[is_used].tolist(), numbers[is_used].tolist(), strict=True))
    return pd.Categorical(column, list(dict.fromkeys(texts))), codes

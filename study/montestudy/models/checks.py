"""Checks on the values that a model or a built-in study is given. Each raises InputError."""

import math
from collections.abc import Collection

from montestudy.errors import InputError, unknown

MAX_VALUES = 20_000_000  # in one data set


def one_of(factor: str, level: str, known: Collection[str]) -> None:
    """Check that a level is among the known ones."""
    if level not in known:
        raise unknown(factor, level, known)


def count(name: str, value: float, least: int = 1, most: int = MAX_VALUES) -> None:
    """Check that a value is a whole number within these bounds."""
    if not (least <= value <= most and value == int(value)):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value}.")


def between(name: str, value: float, low: float, high: float = math.inf) -> None:
    """Check that a value is a number within these bounds."""
    if not low <= value <= high:
        raise InputError(f"{name} must be between {low:g} and {high:g}, not {value:g}.")


def sample_size(n: int, d: int) -> None:
    """Check the size of a sample of n points with d features."""
    count("n", n, 2)
    count("d", d, 1, 200)
    count("n × d", n * d)


def block_for(values: int) -> int:
    """How many data sets, of `values` numbers each, fit in the processor's cache together."""
    return next((b for b in (1000, 500, 250, 100, 50, 25, 10, 5, 2) if b * values <= 2**18), 1)

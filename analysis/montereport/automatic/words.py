"""Small turns of phrase."""

from collections.abc import Sequence
from typing import Any

from montereport.stats.rounding import shown


def capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(levels: Sequence[Any], most: int = 12) -> str:
    """`1, 2, 3, …, 500`."""
    words = [shown(level) for level in levels]
    return ", ".join(words if len(words) <= most else [*words[:3], "…", words[-1]])


def sentences(*parts: str) -> str:
    """Those that are not empty, with spaces between."""
    return " ".join(filter(None, parts))

"""Fonts for the characters that the usual one lacks, such as Chinese, Japanese and Korean.

The package holds a font for those three, so that they look the same on every machine. Any
other script takes an installed font.
"""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).with_name("font")


def width(text: str) -> int:
    """In Latin letters. A Chinese character is as wide as two."""
    return len(text) + sum(map(is_wide, text))


def is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in ("W", "F")


def lacking(text: str, font: Any = None) -> set[str]:
    """The characters that matplotlib cannot draw in a font, or in the one that is in force."""
    from matplotlib.font_manager import FontProperties, findfont  # slow to import

    if text.isascii():
        return set()
    own = _characters(findfont(font or FontProperties()))
    return {sign for sign in text if sign.isprintable() and ord(sign) not in own}


def add_fallbacks(artist: Any) -> None:
    """Give each text in a figure or legend the further fonts that its characters need."""
    from matplotlib.text import Text

    for text in artist.findobj(Text):
        needed = map(_family_with, sorted(lacking(text.get_text(), text.get_fontproperties())))
        if families := list(filter(None, needed)):
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))


@cache
def _family_with(character: str) -> str | None:
    """The name of the first font that has a character, which matplotlib then knows by that name."""
    for path in _font_files():
        with suppress(OSError, RuntimeError):  # matplotlib cannot read it, or cannot scale it
            if ord(character) in _characters(path):
                return _register(path)
    return None


def _font_files() -> Iterator[str]:
    """Ours, and then the system's. matplotlib's own list misses those that were installed later."""
    yield from map(str, FOLDER.glob("*.ttf"))
    yield from _system_fonts()


@cache
def _system_fonts() -> list[str]:
    from matplotlib.font_manager import findSystemFonts

    usable = (path for path in findSystemFonts() if "lastresort" not in path.lower())
    return sorted(usable, key=lambda path: ("sans" not in path.lower(), path))


@cache
def _register(path: str) -> str:
    from matplotlib.font_manager import fontManager, get_font

    fontManager.addfont(path)
    return get_font(path).family_name


@cache
def _characters(path: str) -> frozenset[int]:
    from matplotlib.font_manager import get_font

    return frozenset(get_font(path).get_charmap())

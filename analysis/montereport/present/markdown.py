"""Write Markdown for Quarto: escaped text, blocks of code and pipe tables.

Text that comes from a study or a data file is always escaped, so it is never read as markup or run.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from montereport.present import fonts
from montereport.stats.estimates import Estimate
from montereport.stats.rounding import shown

WIDTH = 100  # characters of a table that fit across a page
LONGEST_WORD = 30  # a longer word may be broken across lines
_JOINER = "\N{WORD JOINER}"
_BREAK = "`\\u{200b}`{=typst}"
# What Quarto acts on even inside a block of code: the start of a cell or of inline code, a
# shortcode, the fence of a div, and a code annotation.
_SYNTAX = r"(?<=`)(?=\s*\{)", r"(?<=\{)(?=\{<)", r"(?<=^:)(?=::)", r"(?<=<)(?=\d+>)"
# What is markup even when it is escaped. Pandoc makes a checkbox of `[x]`. It lets Typst read the
# start of a cell or of bold text as a list or a heading, and `--`, `-?` and `...` as other signs.
_UNESCAPABLE = r"^(?=([-+]|=+|\d+\.)( |$)|/|\[[ xX]\])", r"(?<=-)(?=[-?])", r"(?<=\.)(?=\.)"


class Markdown(str):
    """Text that is already Markdown. A cell or an inline expression shows it as such."""

    def _repr_markdown_(self) -> str:
        return str(self)


def text(value: Any) -> Markdown:
    """Any value as one line of Markdown that reads as itself."""
    if isinstance(value, Markdown):
        return value
    if isinstance(value, Estimate):
        return Markdown(value._repr_markdown_())
    line = " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", shown(value)).split())
    line = re.sub("|".join(_UNESCAPABLE), _JOINER, line)
    escaped = re.sub(r"[!-$&'*+\-:<-@\[-`{-~]|\.(?=\.| |$)|^\(", r"\\\g<0>", line)
    escaped = re.sub(r"^(\w+)\)", r"\1\\)", escaped)  # `iv)` would start a list
    return Markdown(escaped.replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}"))


def breakable(words: str) -> Markdown:
    """Text with places to break inside very long words, which would overflow a table in a PDF."""
    marked = re.sub(
        rf"\S{{{LONGEST_WORD + 1},}}",
        lambda word: "\0".join(re.findall(".{1,10}", word[0])),
        words.replace("\0", " "),
    )
    return Markdown(_BREAK.join(map(text, marked.split("\0"))))


def code(source: str, language: str = "") -> Markdown:
    """A block of code. An invisible joiner breaks up whatever Quarto would take as its syntax."""
    source = re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "", "\n".join(source.splitlines()))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", source))])
    safe = re.sub("|".join(_SYNTAX), _JOINER, source, flags=re.MULTILINE)
    return Markdown(f"{fence}{language}\n{safe.rstrip()}\n{fence}")


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]], align: str = "") -> Markdown:
    """A pipe table. `align` has an `l` or `r` for each column, and the rest are right-aligned.

    Pandoc takes the widths of a wide table's columns from its dashes.
    """
    cells = [[text(cell) for cell in row] for row in (header, *rows)]
    sides = zip(align.ljust(len(header), "r"), _widths(cells), strict=True)
    rule = [f":{'-' * width}" if side == "l" else f"{'-' * width}:" for side, width in sides]
    lines = [" | ".join(row) for row in cells]
    return Markdown("\n".join(f"| {line} |" for line in [lines[0], " | ".join(rule), *lines[1:]]))


def join(*blocks: str) -> Markdown:
    """The blocks that are not empty, with blank lines between."""
    return Markdown("\n\n".join(filter(None, blocks)))


def _widths(cells: Sequence[Sequence[str]]) -> list[int]:
    """Each column gets room for its longest word, and then a share of what is left."""
    needs, extras = [], []
    for column in zip(*cells, strict=True):
        markup = r"\]\(.*?\)|\]\{.*?\}|\\[a-z]+(?=.)|[\\$*`\[]"
        visible = [re.sub(markup, "", cell.replace(_BREAK, " ")) for cell in column]
        longest_word = max(fonts.width(word) for cell in visible for word in cell.split(" "))
        needs.append(longest_word + 2)
        extras.append(max(min(max(map(fonts.width, visible[1:] or visible)), 44) - longest_word, 0))
    share = min(max(WIDTH - sum(needs), 0) / max(sum(extras), 1), 1)
    return [need + round(share * extra) for need, extra in zip(needs, extras, strict=True)]

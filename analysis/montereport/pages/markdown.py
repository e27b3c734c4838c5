"""Markdown for Quarto. Text from a study or a table stays text: it is never markup or code."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from montereport.estimates import Estimate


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
    words = f"{value:z.10g}".replace("-", "−") if isinstance(value, float) else str(value)
    line = " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", words).split())
    escaped = re.sub(r"[!-$&'*+\-:<-@\[-`{-~]|\.(?=\.| |$)|^\(", r"\\\g<0>", line)
    escaped = re.sub(r"^(\w+)\)", r"\1\\)", escaped)  # `iv)` would start a list
    return Markdown(escaped.replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}"))


def code(source: str, language: str = "") -> Markdown:
    """A block of code. An invisible joiner breaks up whatever Quarto would take as its syntax."""
    source = re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "", "\n".join(source.splitlines()))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", source))])
    safe = re.sub(r"(?<=`)(?=\s*\{)|(?<=\{)(?=\{<)|(?<=^:)(?=::)", "\u2060", source, flags=re.M)
    return Markdown(f"{fence}{language}\n{safe.rstrip()}\n{fence}")


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]], align: str = "") -> Markdown:
    """A pipe table. `align` has an `l` or `r` for each column, and the rest are right-aligned.

    Pandoc takes the widths of a wide table's columns from its dashes.
    """
    cells = [[text(cell) for cell in row] for row in (header, *rows)]
    rule = []
    for side, column in zip(align.ljust(len(header), "r"), zip(*cells, strict=True), strict=True):
        shown = [re.sub(r"\]\(.*?\)|\]\{.*?\}|\\[a-z]+(?=.)|[\\$*`\[]", "", c) for c in column]
        longest_word = max(len(word) for cell in shown for word in cell.split(" "))
        dashes = "-" * (max(longest_word, min(max(map(len, shown[1:] or shown)), 44)) + 2)
        rule.append(f":{dashes}" if side == "l" else f"{dashes}:")
    lines = [" | ".join(row) for row in cells]
    return Markdown("\n".join(f"| {line} |" for line in [lines[0], " | ".join(rule), *lines[1:]]))


def join(*blocks: str) -> Markdown:
    return Markdown("\n\n".join(filter(None, blocks)))

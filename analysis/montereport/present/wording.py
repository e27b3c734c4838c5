"""Build text for a reader, and write it as plain text, HTML, Markdown or LaTeX.

Throughout `present` and `automatic`, *words* means a string that is in no format yet, and in which
any TeX maths stands between two `MARK` characters. `literal` and `label` turn a user's text into
words, and the functions `as_plain`, `as_html`, `as_markdown` and `as_latex` escape words for one
format. Only a label can hold maths, so no other text of a user's is ever read as markup.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from montereport.present import markdown
from montereport.stats.rounding import shown, with_mcse

MARK = "\x02"
_APART = "\x01"  # around a name that `set_apart` has marked
_DOLLARS = re.compile(r"(?<!\\)\$(?=\S)([^$]*?[^\s$\\])\$(?!\d)")  # as Pandoc finds maths
_RAISED = str.maketrans("0123456789+-n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ")
_LOWERED = str.maketrans("0123456789+-n", "₀₁₂₃₄₅₆₇₈₉₊₋ₙ")
_ACCENTS = {"\u0302": "hat", "\u0304": "bar", "\u0303": "tilde"}
_LATEX = {sign: f"\\{sign}" for sign in "#$%&_{}"}
_LATEX |= {sign: f"{{{sign}}}" for sign in "[]*"}  # after \\ they would start an argument
_LATEX |= {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "−": "$-$",
}


def literal(value: Any) -> str:
    """Any value, as one line of words with no maths."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", shown(value)).split())


def label(text: str) -> str:
    """A user's label as words, with maths wherever it stands between dollar signs."""
    return _DOLLARS.sub(lambda match: MARK + match[1] + MARK, literal(text)).replace(r"\$", "$")


def set_apart(name: str) -> str:
    """A method's name for a sentence in Markdown, where `mean` must not read as a plain word."""
    return f"{_APART}{name}{_APART}" if name else ""


def capital(words: str) -> str:
    """With a capital first letter, unless that is not Latin, since σ and Σ mean other things."""
    return words[:1].upper() + words[1:] if words[:1].isascii() else words


def count(number: int, noun: str) -> str:
    """`1 method` or `1,200 methods`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(words: Sequence[str], most: int = 12) -> str:
    """With commas between. A list of more than `most` is shortened to `1, 2, 3, …, 500`."""
    return ", ".join(words if len(words) <= most else [*words[:3], "…", words[-1]])


def joined(words: Sequence[str], conjunction: str = "and", most: int = 12) -> str:
    """`a, b and c`. It is shortened as by `listed`."""
    if len(words) < 2:
        return "".join(words)
    return f"{listed(words[:-1], most)} {conjunction} {words[-1]}"


def percent(value: float, mcse: float) -> str:
    return with_mcse(100 * value, 100 * mcse).replace(" ±", "% ±") + "%"


def sentences(*parts: str) -> str:
    """The parts that are not empty, with spaces between."""
    return " ".join(filter(None, parts))


def convert(words: str, of_text: Callable[[str], str], of_maths: Callable[[str], str]) -> str:
    """Apply one function to each run of text, and the other to each formula."""
    pieces = enumerate(words.split(MARK))
    return "".join(of_maths(piece) if k % 2 else of_text(piece) for k, piece in pieces)


def as_plain(words: str) -> str:
    """With Unicode for maths, as in σ²."""
    return convert(words.replace(_APART, ""), str, _unicode)


def as_html(words: str) -> str:
    return html.escape(as_plain(words))


def as_markdown(words: str) -> markdown.Markdown:
    def of_text(piece: str) -> str:
        """Escaping strips the spaces that stand next to a formula, so they are put back."""
        before = " " if piece.startswith(" ") else ""
        after = " " if piece.endswith(" ") and piece.strip() else ""
        return before + markdown.breakable(piece) + after

    pieces = [convert(piece, of_text, lambda maths: f"${maths}$") for piece in words.split(_APART)]
    return markdown.Markdown("**".join(pieces))


def as_latex(words: str) -> str:
    return convert(words, _latex, lambda maths: f"${maths}$")


def _latex(text: str) -> str:
    """Escape text for LaTeX. A combining accent, as in θ̂, becomes an accent in maths."""
    signs = re.findall(f"(.)([{''.join(_ACCENTS)}]?)", unicodedata.normalize("NFC", text))
    escaped = (
        rf"\ensuremath{{\{_ACCENTS[accent]}{{{_sign(sign)}}}}}" if accent else _sign(sign)
        for sign, accent in signs
    )
    return re.sub(r"([-',])(?=\1)", r"\1{}", "".join(escaped))  # TeX would join each of these pairs


@cache
def _sign(sign: str) -> str:
    """Greek and maths become commands. LaTeX reads letters of other alphabets, as far as it can."""
    if sign in _LATEX or sign.isascii():
        return _LATEX.get(sign, sign)
    from pylatexenc.latexencode import unicode_to_latex

    if (kind := unicodedata.decomposition(sign).partition(" ")[0]) in ("<sub>", "<super>"):
        return rf"\text{kind[1:-1]}script{{{_latex(unicodedata.normalize('NFKC', sign))}}}"
    is_maths = unicodedata.category(sign) == "Sm" or "GREEK" in unicodedata.name(sign, "")
    return f"{{{unicode_to_latex(sign, unknown_char_warning=False)}}}" if is_maths else sign


@cache
def _unicode(maths: str) -> str:
    """A TeX formula in Unicode, with raised and lowered digits."""
    from pylatexenc.latex2text import LatexNodes2Text

    def shifted(match: re.Match[str]) -> str:
        return (match[2] or match[3]).translate(_RAISED if match[1] == "^" else _LOWERED)

    maths = re.sub(r"([_^])(?:\{([\dn+-]+)\}|([\dn]))", lambda match: "{}" + shifted(match), maths)
    return str(LatexNodes2Text().latex_to_text(f"${maths}$"))

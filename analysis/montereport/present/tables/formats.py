"""The table that `Results.table` returns, as LaTeX, HTML, Markdown, Word or CSV."""

import os
import re
import textwrap
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from montereport.errors import ResultsError
from montereport.present import markdown
from montereport.present.tables.layout import Entry, TableLayout
from montereport.present.wording import MARK, as_html, as_latex, as_markdown, as_plain, sentences

# Write a sheet as LaTeX, HTML, Markdown, Word or CSV.

LATEX_INCHES, WORD_INCHES = 4.8, 6.5  # across the text, in an article and in Word
LATEX_SIZES = {"small": 16, "footnotesize": 17.7, "scriptsize": 20}  # characters an inch
WORD_SIZE = 14.5
PAGE_ROWS = 36
_CSS = {
    "": "border-collapse: collapse; border-block: 1.5px solid; font-variant-numeric: tabular-nums",
    "th, td": "padding: 2px 10px; text-align: right; white-space: nowrap",
    "th[colspan]": "text-align: center",
    "thead": "border-bottom: 1px solid",
    "caption": "caption-side: top; text-align: left; color: inherit",
}


def latex(
    sheet: TableLayout, label: str = "", inches: float | None = None, uses_packages: bool = True
) -> str:
    """With booktabs, and longtable beyond a page. Without packages, each page is a tabular."""
    splits = {size: sheet.parts(x * (inches or LATEX_INCHES)) for size, x in LATEX_SIZES.items()}
    size, parts = min(splits.items(), key=lambda split: len(split[1]))
    is_long = sum(len(part.stubs) + part.depth + 2 for part in parts) > PAGE_ROWS
    caption = rf"\caption{{{as_latex(sheet.caption)}}}" if sheet.caption else ""
    label = re.sub(r"[^\w:.-]", "-", label, flags=re.ASCII)
    caption += rf"\label{{{label}}}" if label and caption else ""
    if is_long and uses_packages:
        bodies = [_longtable(part, caption * (part is parts[0])) for part in parts]
        bodies[1:] = [rf"\addtocounter{{table}}{{-1}}{body}" for body in bodies[1:]]
        bodies += [r"\addtocounter{table}{-1}"] * (not caption)
    else:
        pages = (
            part.of(range(len(part.stubs))[start : start + PAGE_ROWS], [*range(len(part.headings))])
            for part in parts
            for start in range(0, len(part.stubs), PAGE_ROWS)
        )
        bodies = [f"\\begin{{center}}\n{_tabular(page)}\\end{{center}}" for page in pages]
    notes = rf"\noindent{{\footnotesize {as_latex(sentences(*sheet.notes))}\par}}"
    lines = [rf"\begingroup\{size}\setlength{{\tabcolsep}}{{4pt}}", *bodies, notes, r"\endgroup"]
    if caption and not is_long:
        lines = [r"\begin{table}[htbp]", caption, *lines, r"\end{table}"]
    text = "\n".join([*lines, ""])
    if uses_packages:
        return f"% Needs \\usepackage{{booktabs{', longtable' * is_long}}}\n{text}"
    return re.sub(r"\\(top|mid|bottom)rule", r"\\hline", text.replace(r"\cmidrule(lr)", r"\cline"))


def _tabular(sheet: TableLayout) -> str:
    stubs, widths = len(sheet.stub_titles), sheet.widths()

    def heading(words: str, column: int, count: int) -> str:
        width = sum(widths[column : column + count]) + 2 * (count - 1)
        lines = [words] if MARK in words else textwrap.wrap(words, width, break_long_words=False)
        if len(lines) < 2:
            return as_latex(words)
        stacked = r"\\".join(map(as_latex, lines))
        return rf"\shortstack[{'l' if column < stubs else 'r'}]{{{stacked}}}"

    def entry(found: Entry) -> str:
        text = as_latex(found.text)
        text = rf"\textbf{{\boldmath {text}}}" if found.is_best else text
        return text + (
            rf"\rlap{{\textsuperscript{{{as_latex(found.marks)}}}}}" if found.marks else ""
        )

    align = "l" * stubs + "r" * len(sheet.headings)
    styler = _styler(sheet, as_latex, heading, entry)
    lines = styler.to_latex(column_format=align, hrules=True, multicol_align="c").splitlines(True)
    for depth in range(sheet.depth - 1):
        spans = ((stubs + start, count) for words, start, count in sheet.spans(depth) if words)
        rules = (rf"\cmidrule(lr){{{start + 1}-{start + count}}}" for start, count in spans)
        lines[2 + depth] += "".join(rules) + "\n"
    return "".join(lines)


def _longtable(sheet: TableLayout, caption: str) -> str:
    """Each page has the headings, and each row all its levels."""
    tabular = _tabular(replace(sheet, is_sparse=False))
    start, rest = tabular.replace("{tabular}", "{longtable}").split("\n", 1)
    head, body = rest.split("\\midrule\n", 1)
    first = f"{caption}\\\\\n" * bool(caption)
    return f"{start}\n{first}{head}\\midrule\n\\endfirsthead\n{head}\\midrule\n\\endhead\n{body}"


def html(sheet: TableLayout) -> str:
    def entry(found: Entry) -> str:
        text = f"<b>{as_html(found.text)}</b>" if found.is_best else as_html(found.text)
        return text + (f"<sup>{found.marks}</sup>" if found.marks else "")

    styler = _styler(sheet, as_html, lambda words, *_: as_html(words), entry)
    left = {f".col{k}": "text-align: left" for k in range(len(sheet.stub_titles))}
    rules = [{"selector": key, "props": value} for key, value in (_CSS | left).items()]
    styler = styler.set_table_styles(rules).set_uuid(f"montestudy{len(left)}")
    table = styler.to_html(caption=as_html(sheet.caption) or None)
    notes = f'<p style="font-size: 85%">{as_html(sentences(*sheet.notes))}</p>'
    return f'<div class="tex2jax_ignore" style="overflow-x: auto">\n{table}{notes}\n</div>\n'


def _styler(
    sheet: TableLayout,
    stub: Callable[[str], str],
    heading: Callable[[str, int, int], str],
    entry: Callable[[Entry], str],
) -> Any:
    """pandas joins the headings that span columns. The stubs are columns like any other."""
    from pandas.io.formats.style import Styler

    first = len(sheet.stub_titles)
    lines = [[""] * first for _ in range(sheet.depth)]
    lines[-1] = [heading(title, k, 1) for k, title in enumerate(sheet.stub_titles)]
    for depth, line in enumerate(lines):
        for words, start, count in sheet.spans(depth):
            line += [heading(words, first + start, count)] * count
    rows = zip(sheet.sparse_stubs(), sheet.entries, strict=True)
    body = [[*map(stub, stubs), *map(entry, entries)] for stubs, entries in rows]
    table = pd.DataFrame(body, columns=pd.MultiIndex.from_arrays(lines) if lines[1:] else lines[0])
    return Styler(table, cell_ids=False).hide(axis="index")


def pipes(sheet: TableLayout) -> markdown.Markdown:
    """The table alone. Markdown has one line of headings."""

    def entry(found: Entry) -> markdown.Markdown:
        text = f"**{markdown.text(found.text)}**" if found.is_best else markdown.text(found.text)
        aside = f" [({markdown.text(found.aside)})]{{.where}}" if found.aside else ""
        return markdown.Markdown(text + markdown.text(found.marks) + aside)

    header = [*sheet.stub_titles, *(", ".join(filter(None, each)) for each in sheet.headings)]
    rows = zip(sheet.stubs, sheet.entries, strict=True)
    body = [[*map(as_markdown, stubs), *map(entry, entries)] for stubs, entries in rows]
    return markdown.table([*map(as_markdown, header)], body, "l" * len(sheet.stub_titles))


def word(sheet: TableLayout, path: Path, inches: float | None = None) -> None:
    import docx
    from docx.shared import Inches, Pt

    document = docx.Document()
    page, inches = document.sections[0], min(inches or WORD_INCHES, 20)
    page.left_margin = page.right_margin = Inches(1)
    page.page_width = Inches(max(inches, WORD_INCHES) + 2)
    document.styles["Normal"].font.size = Pt(9)
    document.styles["Normal"].paragraph_format.space_after = Pt(2)
    if sheet.caption:
        document.add_paragraph(as_plain(sheet.caption), "Caption")
    for part in sheet.parts(WORD_SIZE * inches):
        _fill(document.add_table(part.depth + len(part.stubs), len(part.widths())), part, inches)
        closing = document.add_paragraph()
    closing.add_run(as_plain(sentences(*sheet.notes))).font.size = Pt(8)
    document.save(str(path))


def _fill(table: Any, sheet: TableLayout, inches: float) -> None:
    """Three rules, as booktabs has, and headings that repeat on each page."""
    from docx.enum.text import WD_ALIGN_PARAGRAPH as Align
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls
    from docx.shared import Inches

    rows, first, w = [row.cells for row in table.rows], len(sheet.stub_titles), nsdecls("w")
    for k, width in enumerate(widths := [each + 3 for each in sheet.widths()]):
        table.columns[k].width = Inches(width * min(0.085, inches / sum(widths)))
        for cells in rows:
            cells[k].width = table.columns[k].width

    def put(cell: Any, words: str, align: Any = Align.LEFT, is_bold: bool = False) -> Any:
        cell.paragraphs[0].alignment = align
        cell.paragraphs[0].add_run(as_plain(words)).bold = is_bold
        return cell.paragraphs[0]

    for cell, title in zip(rows[sheet.depth - 1], sheet.stub_titles, strict=False):
        put(cell, title)
    for depth in range(sheet.depth):
        table.rows[depth]._tr.get_or_add_trPr().append(parse_xml(f"<w:tblHeader {w}/>"))
        for words, start, count in sheet.spans(depth):
            cell = rows[depth][first + start].merge(rows[depth][first + start + count - 1])
            put(cell, words, Align.CENTER if count > 1 else Align.RIGHT)
    for cells, stubs, entries in zip(
        rows[sheet.depth :], sheet.sparse_stubs(), sheet.entries, strict=True
    ):
        for cell, words in zip(cells, stubs, strict=False):
            put(cell, words)
        for cell, entry in zip(cells[first:], entries, strict=True):
            put(cell, entry.text, Align.RIGHT, entry.is_best).add_run(
                entry.marks
            ).font.superscript = True
    for index, row in enumerate(table.rows):
        sides = ["top"] * (index == 0) + ["bottom"] * (index in (sheet.depth - 1, len(rows) - 1))
        lines = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in sides)
        for cell in row._tr.tc_lst if sides else ():
            cell.get_or_add_tcPr().append(parse_xml(f"<w:tcBorders {w}>{lines}</w:tcBorders>"))


def data_frame(sheet: TableLayout) -> pd.DataFrame:
    """Every digit, with a column for each MCSE and, if any are marked, for being best."""
    columns = [
        (title, [as_plain(row[k]) for row in sheet.stubs])
        for k, title in enumerate(sheet.stub_titles)
    ]
    is_marked = any(entry.is_best for row in sheet.entries for entry in row)
    for heading, entries in zip(sheet.headings, zip(*sheet.entries, strict=True), strict=True):
        name = ", ".join(filter(None, heading))
        fields = {name: "value", f"{name} MCSE": "mcse"} | (
            {f"{name} best": "is_best"} if is_marked else {}
        )
        columns += [
            (title, [getattr(each, field) for each in entries]) for title, field in fields.items()
        ]
    table = pd.DataFrame(dict(enumerate(values for _, values in columns)))
    return table.set_axis([as_plain(title) for title, _ in columns], axis="columns")


def csv(table: pd.DataFrame) -> str:
    safe = table.astype(object).map(_inert).rename(columns=_inert)
    return safe.to_csv(index=False, lineterminator="\r\n")


def _inert(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str) or re.fullmatch(r"[+-][0-9]*\.?[0-9]+", value):
        return value
    return f"'{value}" if re.match(r"[\t\r\n]|\s*[=+\-@]", value) else value


# The table that `Results.table` returns.

SUFFIXES = (".tex", ".docx", ".md", ".html", ".csv")


class Table:
    """It shows itself in a notebook, in Quarto and when printed."""

    def __init__(self, sheet: TableLayout):
        self.sheet = sheet

    def save(self, to: str | Path, *, width: float | None = None) -> Path:
        """The suffix sets the format. `width` is the inches across a LaTeX or Word page's text."""
        path = Path(to)
        if not (width is None or (isinstance(width, int | float) and width >= 1)):
            raise ResultsError(f"width is in inches, such as 6.5, not {width!r}.")
        if (suffix := path.suffix.lower()) not in SUFFIXES:
            raise ResultsError(f"Cannot save {path}: the name must end in {', '.join(SUFFIXES)}.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if suffix == ".docx":
                word(self.sheet, path, width)
            else:
                path.write_text(self._text(suffix, path.stem, width), encoding="utf-8", newline="")
        except OSError as error:
            raise ResultsError(f"Cannot write {path}: {error.strerror}.") from None
        return path

    def to_frame(self) -> pd.DataFrame:
        return data_frame(self.sheet)

    def _text(self, suffix: str, stem: str, width: float | None) -> str:
        if suffix == ".tex":
            return latex(self.sheet, f"tab:{stem}", width)
        if suffix == ".csv":
            return csv(self.to_frame())
        if suffix == ".md":
            return f"{self._repr_markdown_()}\n"
        head = f'<meta charset="utf-8">\n<title>{as_html(self.sheet.caption or stem)}</title>'
        return f"<!doctype html>\n{head}\n{html(self.sheet)}"

    def __repr__(self) -> str:
        sheet = self.sheet
        lines = [
            [""] * len(sheet.stub_titles) + list(line) for line in zip(*sheet.headings, strict=True)
        ]
        lines[-1][: len(sheet.stub_titles)] = sheet.stub_titles
        for stubs, entries in zip(sheet.sparse_stubs(), sheet.entries, strict=True):
            lines.append([*stubs, *("*" * entry.is_best + str(entry) for entry in entries)])
        body = pd.DataFrame(lines).map(as_plain).to_string(header=False, index=False)
        notes = as_plain(sentences(*sheet.notes)).replace("Bold:", "*:")
        return "\n".join(filter(None, [as_plain(sheet.caption), body, notes]))

    def _repr_markdown_(self) -> str:
        caption = f": {as_markdown(self.sheet.caption)}" if self.sheet.caption else ""
        notes = as_markdown(sentences(*self.sheet.notes))
        return markdown.join(pipes(self.sheet), caption, notes)

    def _repr_html_(self) -> str | None:
        """Quarto does better with Markdown, which serves every format."""
        return None if "QUARTO_FIG_FORMAT" in os.environ else html(self.sheet)

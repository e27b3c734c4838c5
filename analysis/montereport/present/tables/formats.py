"""The `Table` that `Results.table` returns, and one writer for each format.

Each writer takes a `TableLayout`. `export` and the automatic report use the same writers.
"""

import os
import re
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from montereport.errors import ResultsError
from montereport.present import markdown
from montereport.present.tables.layout import BOLD_NOTE, PADDING, Entry, TableLayout
from montereport.present.wording import MARK, as_html, as_latex, as_markdown, as_plain, sentences

SUFFIXES = (".tex", ".docx", ".md", ".html", ".csv")
LATEX_INCHES, WORD_INCHES = 4.8, 6.5  # the width of the text in the article class, and in Word
LATEX_CHARS_PER_INCH = {"small": 16, "footnotesize": 17.7, "scriptsize": 20}  # by size of type
WORD_CHARS_PER_INCH = 14.5
PAGE_ROWS = 36  # that fit on a LaTeX page
_CSS = {
    "": "border-collapse: collapse; border-block: 1.5px solid; font-variant-numeric: tabular-nums",
    "th, td": "padding: 2px 10px; text-align: right; white-space: nowrap",
    "th[colspan]": "text-align: center",
    "thead": "border-bottom: 1px solid",
    "caption": "caption-side: top; text-align: left; color: inherit",
}


class Table:
    """A table for a paper, as `results.table` returns it.

    A table shows itself in a notebook, in Quarto and when printed. The notes under it give the
    number of replicates, any exclusions, and the meaning of each mark. Use `save` to write it to a
    file, and `to_frame` to get its numbers.

    Examples
    --------
    >>> import pandas as pd
    >>> import montestudy
    >>> estimates = pd.DataFrame({"method": ["a"] * 3 + ["b"] * 3, "b": [1, 2, 3, 2, 4, 6]})
    >>> results = montestudy.summarise(estimates, estimate="b", truth=2)
    >>> print(results.table("bias", digits=1))
            a         b
    0.0 (0.6) 2.0 (1.2)
    The table shows the bias. Each scenario has 3 replicates. ...
    """

    def __init__(self, layout: TableLayout):
        self.layout = layout

    def save(self, to: str | Path, *, width: float | None = None) -> Path:
        r"""Write the table to a file.

        Parameters
        ----------
        to : str or Path
            The file to write. Its folder is made if need be, and its suffix sets the format:

            - `.tex` is a booktabs table to `\input`, or a longtable if it needs more than a page.
              Its first line names the packages that it needs. If it has a caption, its label is
              `tab:` and the file's stem. Greek letters and mathematical signs work in pdflatex, but
              other alphabets need XeLaTeX or LuaLaTeX.
            - `.docx` is a Word table whose headings repeat on each page.
            - `.md` is a pipe table for Pandoc or Quarto, and `.html` is a web page.
            - `.csv` has the numbers of `to_frame`, with every digit.
        width : float, optional
            The inches that a LaTeX or Word table may fill. The default is 4.8 in LaTeX, as in the
            `article` class, and 6.5 in Word. A wider table is split by columns, in LaTeX after
            smaller type has been tried.

        Returns
        -------
        Path
            The file that was written.

        Examples
        --------
        >>> import pandas as pd
        >>> import montestudy
        >>> results = montestudy.summarise(pd.DataFrame({"b": [1, 2, 3]}), estimate="b", truth=2)
        >>> path = results.table(["bias", "mse"]).save("bias.tex")
        >>> print(path.read_text(encoding="utf-8"))
        % Needs \usepackage{booktabs}
        ...
        """
        path = Path(to)
        if not (width is None or (isinstance(width, int | float) and width >= 1)):
            raise ResultsError(f"width must be a number of inches, such as 6.5, not {width!r}.")
        if (suffix := path.suffix.lower()) not in SUFFIXES:
            raise ResultsError(f"Cannot save {path}: the name must end in {', '.join(SUFFIXES)}.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if suffix == ".docx":
                write_word(self.layout, path, width)
            else:
                path.write_text(self._text(suffix, path.stem, width), encoding="utf-8", newline="")
        except OSError as error:
            raise ResultsError(f"Cannot write {path}: {error.strerror}.") from None
        return path

    def to_frame(self) -> pd.DataFrame:
        """Return the table's numbers, with every digit.

        Returns
        -------
        DataFrame
            The labels of the rows, as text. Then each column of the table gives a column of values
            under its heading, and one of Monte Carlo standard errors, whose name ends in `MCSE`.
            If any value is marked as best, each also gives a column whose name ends in `best`.

        Examples
        --------
        >>> import pandas as pd
        >>> import montestudy
        >>> results = montestudy.summarise(pd.DataFrame({"b": [1, 2, 3]}), estimate="b", truth=1)
        >>> results.table("bias", columns="measure").to_frame()
           Bias  Bias MCSE
        0   1.0    0.57735
        """
        layout = self.layout
        columns: list[tuple[str, list[Any]]] = [
            (title, [as_plain(row[k]) for row in layout.row_labels])
            for k, title in enumerate(layout.label_titles)
        ]
        has_best = any(entry.is_best for row in layout.entries for entry in row)
        for k, heading in enumerate(layout.headings):
            name, entries = _one_line(heading), [row[k] for row in layout.entries]
            columns.append((name, [entry.value for entry in entries]))
            columns.append((f"{name} MCSE", [entry.mcse for entry in entries]))
            if has_best:
                columns.append((f"{name} best", [entry.is_best for entry in entries]))
        frame = pd.DataFrame(dict(enumerate(values for _, values in columns)))  # names may repeat
        return frame.set_axis([as_plain(name) for name, _ in columns], axis="columns")

    def _text(self, suffix: str, stem: str, width: float | None) -> str:
        if suffix == ".tex":
            return latex(self.layout, f"tab:{stem}", width)
        if suffix == ".csv":
            return csv(self.to_frame())
        if suffix == ".md":
            return f"{self._repr_markdown_()}\n"
        head = f'<meta charset="utf-8">\n<title>{as_html(self.layout.caption or stem)}</title>'
        return f"<!doctype html>\n{head}\n{html(self.layout)}"

    def __repr__(self) -> str:
        return plain_text(self.layout)

    def _repr_markdown_(self) -> str:
        caption = f": {as_markdown(self.layout.caption)}" if self.layout.caption else ""
        notes = as_markdown(sentences(*self.layout.notes))
        return markdown.join(pipe_table(self.layout), caption, notes)

    def _repr_html_(self) -> str | None:
        """Under Quarto there is none, so that it takes the Markdown, which serves every format."""
        return None if "QUARTO_FIG_FORMAT" in os.environ else html(self.layout)


def plain_text(layout: TableLayout) -> str:
    """For a terminal, with an asterisk in place of bold type."""
    lines = _heading_lines(layout)
    for labels, entries in zip(layout.sparse_labels(), layout.entries, strict=True):
        lines.append(
            [*labels, *(f"*{entry}" if entry.is_best else str(entry) for entry in entries)]
        )
    body = pd.DataFrame(lines).map(as_plain).to_string(header=False, index=False)
    notes = (x.replace("Bold", "An asterisk") if x == BOLD_NOTE else x for x in layout.notes)
    return "\n".join(filter(None, [as_plain(layout.caption), body, as_plain(sentences(*notes))]))


def pipe_table(layout: TableLayout) -> markdown.Markdown:
    """A Markdown table, without its caption and notes. It has a single line of headings."""

    def cell(entry: Entry) -> markdown.Markdown:
        text = f"**{markdown.text(entry.text)}**" if entry.is_best else markdown.text(entry.text)
        detail = f" [({markdown.text(entry.detail)})]{{.where}}" if entry.detail else ""
        return markdown.Markdown(text + markdown.text(entry.marks) + detail)

    header = [*layout.label_titles, *map(_one_line, layout.headings)]
    rows = zip(layout.row_labels, layout.entries, strict=True)
    body = [[*map(as_markdown, labels), *map(cell, entries)] for labels, entries in rows]
    return markdown.table([*map(as_markdown, header)], body, layout.alignment)


def html(layout: TableLayout) -> str:
    """A table with its style, caption and notes. pandas joins the headings that span columns."""
    from pandas.io.formats.style import Styler

    def cell(entry: Entry) -> str:
        text = f"<b>{as_html(entry.text)}</b>" if entry.is_best else as_html(entry.text)
        return text + (f"<sup>{entry.marks}</sup>" if entry.marks else "")

    lines = [[*map(as_html, line)] for line in _heading_lines(layout)]
    rows = zip(layout.sparse_labels(), layout.entries, strict=True)
    body = [[*map(as_html, labels), *map(cell, entries)] for labels, entries in rows]
    frame = pd.DataFrame(body, columns=pd.MultiIndex.from_arrays(lines) if lines[1:] else lines[0])
    left = {f".col{k}": "text-align: left" for k in range(len(layout.label_titles))}
    rules: Any = [{"selector": key, "props": value} for key, value in (_CSS | left).items()]
    styler = Styler(frame, cell_ids=False).hide(axis="index")
    styler = styler.set_table_styles(rules).set_uuid(f"montestudy{len(left)}")
    table = styler.to_html(caption=as_html(layout.caption) or None)
    notes = f'<p style="font-size: 85%">{as_html(sentences(*layout.notes))}</p>'
    return f'<div class="tex2jax_ignore" style="overflow-x: auto">\n{table}{notes}\n</div>\n'


def csv(frame: pd.DataFrame) -> str:
    """Every digit, and no text that a spreadsheet would run."""
    safe = frame.astype(object).map(_escape_formula).rename(columns=_escape_formula)
    return safe.to_csv(index=False, lineterminator="\r\n")


def _escape_formula(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str) or re.fullmatch(r"[+-][0-9]*\.?[0-9]+", value):
        return value
    return f"'{value}" if re.match(r"[\t\r\n]|\s*[=+\-@]", value) else value


def _heading_lines(layout: TableLayout) -> list[list[str]]:
    """Each line of headings, with a cell for every column. The labels' titles are on the last."""
    blanks = [""] * len(layout.label_titles)
    lines = [[*blanks, *line] for line in zip(*layout.headings, strict=True)]
    lines[-1][: len(blanks)] = layout.label_titles
    return lines


def _one_line(heading: tuple[str, ...]) -> str:
    return ", ".join(filter(None, heading))


class _Rules(NamedTuple):
    """The LaTeX commands for the horizontal lines of a table."""

    top: str
    middle: str
    bottom: str
    partial: str


_BOOKTABS_RULES = _Rules(r"\toprule", r"\midrule", r"\bottomrule", r"\cmidrule(lr)")
_PLAIN_RULES = _Rules(r"\hline", r"\hline", r"\hline", r"\cline")


def latex(
    layout: TableLayout, label: str = "", inches: float | None = None, uses_packages: bool = True
) -> str:
    """A table with its caption and notes, in the largest type that needs the fewest parts.

    It uses booktabs, and longtable if it is longer than a page. Without packages, each page is a
    `tabular` of its own.
    """
    splits = {
        size: layout.split(chars * (inches or LATEX_INCHES))
        for size, chars in LATEX_CHARS_PER_INCH.items()
    }
    size, parts = min(splits.items(), key=lambda split: len(split[1]))
    is_long = sum(len(part.entries) + part.depth + 2 for part in parts) > PAGE_ROWS
    caption = rf"\caption{{{as_latex(layout.caption)}}}" if layout.caption else ""
    if label and caption:
        safe_label = re.sub(r"[^\w:.-]", "-", label, flags=re.ASCII)
        caption += rf"\label{{{safe_label}}}"
    if is_long and uses_packages:
        take_back = r"\addtocounter{table}{-1}"  # every longtable takes a number, even uncaptioned
        bodies = [_longtable(parts[0], caption)]
        bodies += [take_back + _longtable(part, "") for part in parts[1:]]
        if not caption:
            bodies.append(take_back)
    else:
        pages = [page for part in parts for page in _pages(part)]
        bodies = [f"\\begin{{center}}\n{tabular(x, uses_packages)}\\end{{center}}" for x in pages]
    notes = rf"\noindent{{\footnotesize {as_latex(sentences(*layout.notes))}\par}}"
    lines = [rf"\begingroup\{size}\setlength{{\tabcolsep}}{{4pt}}", *bodies, notes, r"\endgroup"]
    if caption and not is_long:
        lines = [r"\begin{table}[htbp]", caption, *lines, r"\end{table}"]
    if uses_packages:
        packages = "booktabs, longtable" if is_long else "booktabs"
        lines.insert(0, rf"% Needs \usepackage{{{packages}}}")
    return "\n".join([*lines, ""])


def tabular(layout: TableLayout, uses_packages: bool = True) -> str:
    """One LaTeX `tabular`, without the caption and notes."""
    rules = _BOOKTABS_RULES if uses_packages else _PLAIN_RULES
    start, end = rf"\begin{{tabular}}{{{layout.alignment}}}", r"\end{tabular}"
    body = map(_latex_row, layout.sparse_labels(), layout.entries)
    return "\n".join([start, *_latex_head(layout, rules), *body, rules.bottom, end, ""])


def _longtable(layout: TableLayout, caption: str) -> str:
    """Each page has the headings, and each row has all its labels."""
    head = _latex_head(layout, _BOOKTABS_RULES)
    lines = [rf"\begin{{longtable}}{{{layout.alignment}}}"]
    if caption:
        lines.append(rf"{caption}\\")
    lines += [*head, r"\endfirsthead", *head, r"\endhead"]
    lines += map(_latex_row, layout.row_labels, layout.entries)
    return "\n".join([*lines, _BOOKTABS_RULES.bottom, r"\end{longtable}", ""])


def _pages(layout: TableLayout) -> list[TableLayout]:
    rows, columns = range(len(layout.entries)), range(len(layout.headings))
    return [layout.subset(rows[start : start + PAGE_ROWS], columns) for start in rows[::PAGE_ROWS]]


def _latex_head(layout: TableLayout, rules: _Rules) -> list[str]:
    """The lines of headings, with the rules above, between and below them."""
    first, widths = len(layout.label_titles), layout.widths()

    def heading(words: str, column: int, count: int = 1) -> str:
        width = sum(widths[column : column + count]) + PADDING * (count - 1)
        wrapped = [words] if MARK in words else textwrap.wrap(words, width, break_long_words=False)
        text = as_latex(words)
        if len(wrapped) > 1:
            stacked = r"\\".join(map(as_latex, wrapped))
            text = rf"\shortstack[{layout.alignment[column]}]{{{stacked}}}"
        return rf"\multicolumn{{{count}}}{{c}}{{{text}}}" if count > 1 else text

    lines = [rules.top]
    for line in range(layout.depth):
        is_last = line == layout.depth - 1
        spans = [(words, first + start, count) for words, start, count in layout.spans(line)]
        cells = [heading(x, k) if is_last else "" for k, x in enumerate(layout.label_titles)]
        lines.append(" & ".join(cells + [heading(*span) for span in spans]) + r" \\")
        if not is_last:
            ranges = (f"{start + 1}-{start + count}" for words, start, count in spans if words)
            lines.append("".join(f"{rules.partial}{{{columns}}}" for columns in ranges))
    return [*filter(None, lines), rules.middle]


def _latex_row(labels: tuple[str, ...], entries: list[Entry]) -> str:
    cells = [as_latex(label) for label in labels]
    for entry in entries:
        text = as_latex(entry.text)
        if entry.is_best:
            text = rf"\textbf{{\boldmath {text}}}"
        if entry.marks:
            text += rf"\rlap{{\textsuperscript{{{as_latex(entry.marks)}}}}}"
        cells.append(text)
    return " & ".join(cells) + r" \\"


def write_word(layout: TableLayout, path: Path, inches: float | None = None) -> None:
    """Write a Word document that holds the table, with its caption and notes."""
    import docx
    from docx.shared import Inches, Pt

    document, inches = docx.Document(), min(inches or WORD_INCHES, 20)
    page = document.sections[0]
    page.left_margin = page.right_margin = Inches(1)
    page.page_width = Inches(max(inches, WORD_INCHES) + 2)
    document.styles["Normal"].font.size = Pt(9)
    document.styles["Normal"].paragraph_format.space_after = Pt(2)
    if layout.caption:
        document.add_paragraph(as_plain(layout.caption), "Caption")
    for part in layout.split(WORD_CHARS_PER_INCH * inches):
        table = document.add_table(part.depth + len(part.entries), len(part.alignment))
        _fill_word_table(table, part, inches)
        _rule_word_table(table, part.depth)
        paragraph_below = document.add_paragraph()
    paragraph_below.add_run(as_plain(sentences(*layout.notes))).font.size = Pt(8)
    document.save(str(path))


def _fill_word_table(table: Any, layout: TableLayout, inches: float) -> None:
    from docx.enum.text import WD_ALIGN_PARAGRAPH as Align
    from docx.shared import Inches

    rows, first = [row.cells for row in table.rows], len(layout.label_titles)
    widths = [width + 3 for width in layout.widths()]
    for k, width in enumerate(widths):
        table.columns[k].width = Inches(width * min(0.085, inches / sum(widths)))
        for cells in rows:
            cells[k].width = table.columns[k].width

    def put(cell: Any, words: str, align: Any = Align.LEFT, is_bold: bool = False) -> Any:
        cell.paragraphs[0].alignment = align
        cell.paragraphs[0].add_run(as_plain(words)).bold = is_bold
        return cell.paragraphs[0]

    for cell, title in zip(rows[layout.depth - 1], layout.label_titles, strict=False):
        put(cell, title)
    for line in range(layout.depth):
        for words, start, count in layout.spans(line):
            cell = rows[line][first + start].merge(rows[line][first + start + count - 1])
            put(cell, words, Align.CENTER if count > 1 else Align.RIGHT)
    body = zip(rows[layout.depth :], layout.sparse_labels(), layout.entries, strict=True)
    for cells, labels, entries in body:
        for cell, words in zip(cells, labels, strict=False):
            put(cell, words)
        for cell, entry in zip(cells[first:], entries, strict=True):
            paragraph = put(cell, entry.text, Align.RIGHT, entry.is_best)
            paragraph.add_run(entry.marks).font.superscript = True


def _rule_word_table(table: Any, depth: int) -> None:
    """Draw the three rules of booktabs, and repeat the `depth` rows of headings on each page."""
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    namespace, last = nsdecls("w"), len(table.rows) - 1
    for index, row in enumerate(table.rows):
        if index < depth:
            row._tr.get_or_add_trPr().append(parse_xml(f"<w:tblHeader {namespace}/>"))
        sides = ["top"] if index == 0 else []
        if index in (depth - 1, last):
            sides.append("bottom")
        lines = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in sides)
        for cell in row._tr.tc_lst if sides else ():
            borders = parse_xml(f"<w:tcBorders {namespace}>{lines}</w:tcBorders>")
            cell.get_or_add_tcPr().append(borders)

"""Export a DataFrame, or the summary of some results, as Markdown, LaTeX or CSV.

This module only lays a DataFrame out. The writers are those of `Results.table`.
"""

from pathlib import Path
from typing import Any

import pandas as pd

from montereport.errors import ResultsError
from montereport.present.frames import Frame, worth_showing
from montereport.present.naming import Names
from montereport.present.tables import formats
from montereport.present.tables.layout import Entry, TableLayout, TableOptions, lay_out
from montereport.present.wording import literal
from montereport.stats.published import Published
from montereport.stats.rounding import plain, with_mcse

SUFFIXES = (".md", ".tex", ".csv")


def export(table: Published | pd.DataFrame, to: str | Path) -> Path:
    r"""Write a DataFrame, or the summary of some results, as Markdown, LaTeX or CSV.

    For a table that is arranged for a paper, use `results.table` instead.

    Parameters
    ----------
    table : DataFrame or Results
        Any DataFrame, whose index is written if it has a name. For `Results`, it is their summary.
    to : str or Path
        The file to write. Its folder is made if need be, and its suffix sets the format:

        - `.csv` keeps every digit. Text that a spreadsheet would run as a formula gets a
          leading `'`.
        - `.md` is a pipe table. The columns `value` (or `estimate`) and `mcse` become one, in which
          each value is rounded to its Monte Carlo standard error. Empty columns are left out, and
          all text is escaped.
        - `.tex` has the same contents, in a `tabular` that needs no LaTeX package. So that it fits
          on the page, the summary of some results gets a column for each method and a `tabular` for
          each page.

    Returns
    -------
    Path
        The file that was written.

    Examples
    --------
    >>> import pandas as pd
    >>> from montestudy import export
    >>> table = pd.DataFrame({"method": ["mean"], "value": [0.12345], "mcse": [0.004]})
    >>> print(export(table, "mse.tex").read_text(encoding="utf-8"))
    \begin{tabular}{lr}
    \hline
    method & value $\pm$ MCSE \\
    \hline
    mean & 0.123 $\pm$ 0.004 \\
    \hline
    \end{tabular}
    """
    path = Path(to)
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise ResultsError(f"Cannot export to {path}: the name must end in {', '.join(SUFFIXES)}.")
    frame = table.summary if isinstance(table, Published) else table
    if not isinstance(frame, pd.DataFrame):
        raise ResultsError(f"export takes results or a DataFrame, not {type(table).__name__}.")
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index()
    if suffix == ".csv":
        content = formats.csv(frame)
    elif suffix == ".md":
        content = f"{formats.pipe_table(_lay_out_frame(frame))}\n"
    elif isinstance(table, Published):
        content = formats.latex(_lay_out_summary(table), uses_packages=False)
    else:
        content = formats.tabular(_lay_out_frame(frame), uses_packages=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding="utf-8", newline="")
    return path


def _lay_out_summary(results: Published) -> TableLayout:
    """With a column for each method, since the summary's own columns would run off a page."""
    names = Names(results)
    rows = ["measure", *names.varying_factors]
    options = TableOptions(rows=rows, columns="method", mcse="pm", digits="each")
    return lay_out(Frame(names, results.with_scenario_index(worth_showing(results))), options)


def _lay_out_frame(frame: pd.DataFrame) -> TableLayout:
    """Column for column, but with a value and its MCSE in one, and without the empty ones."""
    estimate = next((name for name in ("value", "estimate") if name in frame), None)
    has_mcse = estimate is not None and "mcse" in frame
    headings: list[tuple[str, ...]] = []
    columns, alignment = [], ""
    for name, column in frame.items():
        if has_mcse and name == estimate:
            heading = f"{name} ± MCSE"
            texts = list(map(with_mcse, column.astype(float), frame["mcse"].astype(float)))
        elif (has_mcse and name == "mcse") or (len(column) and column.isna().all()):
            continue
        else:
            heading = " ".join(map(str, name)) if isinstance(name, tuple) else str(name)
            texts = [_text(value) for value in column]
        headings.append((literal(heading),))
        columns.append([Entry(literal(text)) for text in texts])
        alignment += "r" if column.dtype.kind in "iuf" else "l"
    if not columns:
        raise ResultsError("There is nothing to export, because every column is empty.")
    entries = [list(row) for row in zip(*columns, strict=True)]
    return TableLayout([], [()] * len(entries), headings, entries, entry_alignment=alignment)


def _text(value: Any) -> str:
    if pd.isna(value) is True:  # for a list, it is an array
        return ""
    return plain(value, 6) if isinstance(value, float) else str(value)

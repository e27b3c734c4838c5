"""Write a table as Markdown, LaTeX or CSV. Its text stays text in each."""

from pathlib import Path
from typing import Any

import pandas as pd

from montereport.errors import ResultsError
from montereport.present import markdown
from montereport.present.frames import Frame, worth_showing
from montereport.present.naming import Names
from montereport.present.tables import formats
from montereport.present.tables.layout import TableOptions, lay_out
from montereport.present.wording import as_latex, literal
from montereport.stats.published import Published
from montereport.stats.rounding import plain, with_mcse


def export(table: Published | pd.DataFrame, to: str | Path) -> Path:
    """Write a table, or the summary of some results, to a file that ends in .md, .tex or .csv.

    CSV keeps every digit. The other two round each value to its MCSE, and show both in one column.
    """
    path, writers = Path(to), {".md": _markdown, ".tex": _latex, ".csv": formats.csv}
    if path.suffix.lower() not in writers:
        raise ResultsError(f"Cannot export to {path}: the name must end in {', '.join(writers)}.")
    frame = table.summary if isinstance(table, Published) else table
    if not isinstance(frame, pd.DataFrame):
        raise ResultsError(f"export takes results or a DataFrame, not {type(table).__name__}.")
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index()
    if isinstance(table, Published) and path.suffix.lower() == ".tex":
        content = _summary_in_latex(table)
    else:
        content = writers[path.suffix.lower()](frame)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding="utf-8", newline="")
    return path


def _markdown(frame: pd.DataFrame) -> str:
    return f"{markdown.table(*_shown(frame))}\n"


def _latex(frame: pd.DataFrame) -> str:
    header, rows, align = _shown(frame)
    head, *body = (" & ".join(map(_escape, row)) + r" \\" for row in (header, *rows))
    lines = [rf"\begin{{tabular}}{{{align}}}", r"\hline", head, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _escape(cell: str) -> str:
    return as_latex(literal(cell))


def _summary_in_latex(results: Published) -> str:
    """The summary's own columns would run off the page, so each method gets one."""
    frame = Frame(Names(results), results.numbered(worth_showing(results)))
    varying = [name for name, levels in results.factors.items() if len(levels) > 1]
    plan = TableOptions(rows=["measure", *varying], columns="method", mcse="pm", digits="each")
    return formats.latex(lay_out(frame, plan), uses_packages=False)


def _shown(frame: pd.DataFrame) -> tuple[list[str], list[list[str]], str]:
    """The header, rows and alignment for a reader. Columns with nothing in them are left out."""
    estimate = next((name for name in ("value", "estimate") if name in frame), None)
    has_mcse = estimate is not None and "mcse" in frame
    header, columns, align = [], [], ""
    for name, column in frame.items():
        if has_mcse and name == estimate:
            pairs = zip(column.astype(float), frame["mcse"].astype(float), strict=True)
            header.append(f"{name} ± MCSE")
            columns.append([with_mcse(*pair) for pair in pairs])
        elif (has_mcse and name == "mcse") or (len(column) and column.isna().all()):
            continue
        else:
            header.append(" ".join(map(str, name)) if isinstance(name, tuple) else str(name))
            columns.append([_cell(value) for value in column])
        align += "r" if column.dtype.kind in "iuf" else "l"
    return header, [list(row) for row in zip(*columns, strict=True)], align


def _cell(value: Any) -> str:
    if pd.isna(value) is True:
        return ""
    return plain(value, 6) if isinstance(value, float) else str(value)

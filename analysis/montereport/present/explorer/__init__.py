"""One page on which a reader explores the summary. It works offline, and computes no statistics."""

import html
import json
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from montereport.errors import ResultsError
from montereport.present import remarks
from montereport.present.frames import UNDER_NULL, Frame, is_type_i_error, worth_showing
from montereport.present.naming import Names, Quantity
from montereport.present.wording import as_plain, capital, literal, sentences
from montereport.stats.published import Published
from montereport.stats.rounding import with_mcse

HERE = Path(__file__).parent
MOST_ROWS = 1_000_000  # of the summary


def library() -> Path:
    """plotly.js, from the installed package, which is slow to import."""
    found: Any = find_spec("plotly")
    return Path(found.origin).parent / "package_data" / "plotly.min.js"


def write(results: Published, to: Path, script: str | None = None) -> Path:
    """`script` is the relative address of a copy of the `library`, for pages that share one."""
    names, rows = Names(results), worth_showing(results, keeps_null_power=True)
    if len(rows) > MOST_ROWS:
        raise ResultsError(
            f"The summary has over {MOST_ROWS:,} rows to explore. Narrow it with where."
        )
    rows = results.numbered(
        rows.assign(note=rows.note.mask(is_type_i_error(results, rows), UNDER_NULL))
    )
    cells = rows[["scenario", "method"]].drop_duplicates().reset_index(drop=True)
    rows = rows.merge(cells.reset_index(names="cell"))
    groups: Any = rows.groupby(["outcome", "measure"], sort=False)
    having = {quantity: some for quantity, some in groups if some.value.notna().any()}
    if not having:
        raise ResultsError(f"The results of {results.name} have no value to explore.")
    design = {
        "name": results.name,
        "underNull": UNDER_NULL,
        "dimensions": _dimensions(names, cells),
        "quantities": [_quantity(names, quantity) for quantity in having],
        "main": list(having).index(names.record.main) if names.record.main in having else 0,
    }
    blocks = {"design": design} | {
        f"values-{k}": _values(some) for k, some in enumerate(having.values())
    }
    said = [
        *results.record.warnings,
        remarks.on_exclusions(results),
        remarks.on_wild_values(results),
        remarks.on_controls(results),
    ]
    parts = {
        "NAME": html.escape(results.name),
        "AIM": html.escape(literal(results.record.aim)),
        "REMARKS": html.escape(literal(sentences(*said))),
        "DATA": "\n".join(_block(name, content) for name, content in blocks.items()),
        "LIBRARY": f'<script src="{script}"></script>'
        if script
        else f"<script>{_read(library())}</script>",
        "SCRIPT": _read(HERE / "explorer.js"),
    }
    page = re.sub(r"@@(\w+)@@", lambda found: parts[found[1]], _read(HERE / "explorer.html"))
    to.parent.mkdir(parents=True, exist_ok=True)
    to.write_text(page, encoding="utf-8")
    return to


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _block(name: str, content: Any) -> str:
    """No text in it can end the script, since `<` is written as an escape."""
    text = json.dumps(content, separators=(",", ":"), ensure_ascii=False).replace("<", r"\u003c")
    return f'<script type="application/json" id="{name}">{text}</script>'


def _dimensions(names: Names, cells: pd.DataFrame) -> list[dict[str, Any]]:
    """Each with its levels, and each cell's code. The last is the method."""
    record = names.record
    frame = Frame(names, cells.assign(outcome="", measure="mean"))
    every = frame.dimensions()
    found = [(every[name], "factor") for name in record.factors if every[name].varies]
    for name in record.parameters:
        found.append((frame.dimensions([name])[name], "parameter"))
    described = [
        {
            "name": each.name,
            "role": role,
            "title": as_plain(each.title),
            "texts": [as_plain(text) for text in each.texts],
            "numbers": each.levels if each.is_numeric and np.isfinite(each.levels).all() else None,
            "codes": each.codes.tolist(),
        }
        for each, role in [*found, (every["method"], "method")]
    ]
    for each in (each for each in described if each["role"] == "parameter"):
        rest = (names.method(method, [each["name"]]) for method in every["method"].levels)
        each["methods"] = [as_plain(text) for text in rest]
    return described


def _quantity(names: Names, quantity: Quantity) -> dict[str, Any]:
    outcome, measure = quantity
    return {
        "outcome": outcome,
        "measure": measure,
        "outcomeText": as_plain(names.outcome(outcome)),
        "measureText": as_plain(names.measure(measure)),
        "title": as_plain(capital(names.quantity(quantity))),
        "meaning": literal(names.results.measures[measure].meaning),
        "target": names.target(quantity),
    }


def _values(rows: pd.DataFrame) -> dict[str, Any]:
    numbers = rows[["value", "mcse", "lower", "upper"]].astype(float)
    found = numbers.astype(object).where(np.isfinite(numbers), None).to_dict("list")
    notes = zip(rows.note, rows.n_failed, strict=True)
    return {str(name): column for name, column in found.items()} | {
        "cell": rows.cell.tolist(),
        "reps": rows.n_reps.tolist(),
        "text": [*map(with_mcse, numbers.value, numbers.mcse)],
        "notes": {k: text for k, note in enumerate(notes) if (text := _note(*note))},
    }


def _note(note: Any, left_out: int) -> str:
    return "; ".join([f"{left_out:,} left out"] * bool(left_out) + [note] * isinstance(note, str))

"""The explorer: one web page on which a reader can plot and filter the summary.

This module puts the summary into `explorer.html` as JSON. `view.js` reads from the page's address
what to show, `figure.js` and `space.js` draw it, and `explorer.js` has the controls and the
downloads. The page works offline, and computes no statistics.
"""

import html
import json
import keyword
import re
import unicodedata
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from montereport.errors import ResultsError
from montereport.present import averages, remarks
from montereport.present.frames import (
    FAILED_KEY,
    NULL_NOTE,
    Dimension,
    Frame,
    with_null_points,
    worth_showing,
)
from montereport.present.naming import Names, Quantity
from montereport.present.wording import as_plain, capital, literal, sentences
from montereport.stats.measures import reference_of
from montereport.stats.published import Published
from montereport.stats.rounding import with_mcse

HERE = Path(__file__).parent
MOST_ROWS = 1_000_000  # of the summary


def library() -> Path:
    """The path of plotly.js in the installed plotly, found without its slow import."""
    spec: Any = find_spec("plotly")
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


def write(results: Published, to: Path, script: str | None = None) -> Path:
    """Write the page. It holds the `library`, unless `script` is the address of a shared copy."""
    plotly = (
        f'<script src="{script}"></script>' if script else f"<script>{_read(library())}</script>"
    )
    notices = sentences(
        *results.record.warnings,
        remarks.on_exclusions(results),
        remarks.on_wild_values(results),
        remarks.on_controls(results),
    )
    parts = {
        "NAME": html.escape(results.name),
        "AIM": html.escape(literal(results.record.aim)),
        "REMARKS": html.escape(literal(notices)),
        "DATA": "\n".join(_json_block(name, content) for name, content in _data(results).items()),
        "LIBRARY": plotly,
        "SCRIPT": "\n".join(
            _read(HERE / f"{name}.js") for name in ("view", "figure", "space", "explorer")
        ),
    }
    page = re.sub(r"@@(\w+)@@", lambda match: parts[match[1]], _read(HERE / "explorer.html"))
    to.parent.mkdir(parents=True, exist_ok=True)
    to.write_text(page, encoding="utf-8")
    return to


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _json_block(name: str, content: Any) -> str:
    """No text in it can end the script, since `<` is written as an escape."""
    text = json.dumps(content, separators=(",", ":"), ensure_ascii=False).replace("<", r"\u003c")
    return f'<script type="application/json" id="{name}">{text}</script>'


def _data(results: Published) -> dict[str, Any]:
    """The design, and the values of each quantity in a block that is parsed only when chosen."""
    names, rows = Names(results), worth_showing(results)
    if len(rows) > MOST_ROWS:
        raise ResultsError(
            f"The summary has over {MOST_ROWS:,} rows, which is too many to explore. "
            "Choose fewer scenarios or methods with results.where(...)."
        )
    rows = with_null_points(results, results.with_scenario_index(rows))
    cells = rows[["scenario", "method"]].drop_duplicates().reset_index(drop=True)
    rows = rows.merge(cells.reset_index(names="cell"))
    groups: Any = rows.groupby(["outcome", "measure"], sort=False)
    rows_of = {key: group for key, group in groups if group.value[~group.is_null].notna().any()}
    if not rows_of:
        raise ResultsError(f"The results of {results.name} have no value to explore.")
    quantities, main = list(rows_of), names.record.main
    if main not in quantities:
        main = names.under_null(main)
    design = {
        "name": results.name,
        "nullNote": NULL_NOTE,
        "failedKey": FAILED_KEY,
        "dimensions": _dimensions(names, cells),
        "quantities": [_quantity(names, quantity) for quantity in quantities],
        "numbers": [names.record.scenarios[k].number for k in cells.scenario]
        if averages.is_space(names)
        else None,
        "main": quantities.index(main) if main in quantities else 0,
    }
    values = {f"values-{k}": _values(group) for k, group in enumerate(rows_of.values())}
    if averages.is_space(names):
        for k, group in enumerate(rows_of.values()):
            values[f"values-{k}"]["curves"] = list(_curves(Frame(names, group)))
    return {"design": design} | values


def _curves(frame: Frame) -> Iterator[dict[str, Any]]:
    """Each method's along each range: of all its scenarios, and of those at each other level."""
    ranges, rows, dimensions = frame.names.record.ranges, frame.rows, frame.dimensions()
    parts: list[tuple[Any, pd.DataFrame]] = [(None, rows)]
    for name in (name for name in frame.names.varying_factors if name not in ranges):
        x = dimensions[name]
        parts += [([name, str(level)], rows[x.codes == k]) for k, level in enumerate(x.levels)]
    for only, part in parts:
        for method, own in part.groupby("method", sort=False):
            along = averages.Along(frame, own)
            for name in ranges:
                if len(curve := along.at(dimensions[name], averages.CURVE_LEVELS)):
                    curve = curve.iloc[[*range(0, len(curve) - 1, 2), -1]]
                    columns = {
                        column: [
                            float(f"{x:.5g}") for x in np.nan_to_num(curve[column].to_numpy(float))
                        ]
                        for column in ("level", "value", "lower", "upper")
                    }
                    yield {"method": method, "x": name, "only": only, "count": len(own)} | columns


def _dimensions(names: Names, cells: pd.DataFrame) -> list[dict[str, Any]]:
    """The factors that vary, the parameters, and last the method."""
    from montereport.present.plots import palette  # it imports matplotlib, which is slow

    frame = Frame(names, cells.assign(outcome="", measure="mean"))
    dimensions = frame.dimensions()
    factors, method = [dimensions[name] for name in names.record.factors], dimensions["method"]
    ranges = names.record.ranges if averages.is_space(names) else {}
    described = [
        _dimension(x, "range") | msgspec.to_builtins(ranges[x.name])
        if x.name in ranges
        else _dimension(x, "factor")
        for x in factors
        if x.varies
    ]
    for name in () if ranges else names.record.parameters:
        without_it = [as_plain(names.method(level, [name])) for level in method.levels]
        parameter = frame.dimensions([name])[name]
        described.append(_dimension(parameter, "parameter") | {"methods": without_it})
    by_method = palette.looks(names.results.data.manifest.methods)
    looks = [
        {"colour": by_method[level]["color"], "marker": by_method[level]["marker"]}
        for level in method.levels
    ]
    return [*described, _dimension(method, "method") | {"looks": looks}]


def _dimension(dimension: Dimension, role: str) -> dict[str, Any]:
    has_numbers = dimension.is_numeric and np.isfinite(dimension.levels).all()
    return {
        "name": dimension.name,
        "python": _python(dimension.name),
        "isKeyword": _can_be_keyword(dimension.name),
        "role": role,
        "keys": [str(level) for level in dimension.levels],  # which name them in the address
        "pythons": [_python(level) for level in dimension.levels],
        "title": as_plain(dimension.title),
        "texts": [as_plain(text) for text in dimension.texts],
        "numbers": dimension.levels if has_numbers else None,
        "codes": dimension.codes.tolist(),  # for each cell
    }


def _python(value: Any) -> str:
    if isinstance(value, float) and not np.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, str) and '"' not in value and "'" not in value:
        return f'"{repr(value)[1:-1]}"'
    return repr(value)


def _can_be_keyword(name: str) -> bool:
    """Python would change some letters of a keyword argument, as it does ϕ to φ."""
    is_kept = unicodedata.is_normalized("NFKC", name)
    return name.isidentifier() and is_kept and not keyword.iskeyword(name)


def _quantity(names: Names, quantity: Quantity) -> dict[str, Any]:
    outcome, measure = quantity
    return {
        "outcome": outcome,
        "measure": measure,
        "python": f"{_python(measure)}, outcome={_python(outcome)}",
        "outcomeText": as_plain(names.outcome(outcome)),
        "measureText": as_plain(names.measure(measure)),
        "title": as_plain(capital(names.quantity(quantity))),
        "definition": as_plain(names.definition(measure)),
        "target": names.target(quantity),
        "nullMeasure": names.under_null(quantity)[1],
        "nullTarget": names.target(names.under_null(quantity)),
        "reference": reference_of(measure, names.record),
    }


def _values(rows: pd.DataFrame) -> dict[str, Any]:
    """The rows of one quantity, as columns."""
    numbers = rows[["value", "mcse", "lower", "upper"]].astype(float)
    columns = numbers.astype(object).where(np.isfinite(numbers), None).to_dict("list")
    notes = map(_note, rows.note, rows.is_null)
    return {str(name): column for name, column in columns.items()} | {
        "cell": rows.cell.tolist(),
        "reps": rows.n_reps.tolist(),
        "failed": rows.n_failed.tolist(),
        "text": [*map(with_mcse, numbers.value, numbers.mcse)],
        "notes": {k: note for k, note in enumerate(notes) if note},
    }


def _note(note: Any, is_null: bool) -> str:
    parts = [note] if isinstance(note, str) else []
    return "; ".join([*parts, NULL_NOTE] if is_null else parts)

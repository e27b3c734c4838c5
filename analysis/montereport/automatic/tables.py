"""Tables that fit a page's width, and that turn into ranges when they would be too long."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from montereport.automatic import glossary
from montereport.automatic.comparisons import Comparison
from montereport.automatic.outline import Outline
from montereport.estimates import Z
from montereport.measures import DOMINATED, NO_EVENTS
from montereport.pages.markdown import LONGEST_WORD, WIDTH, Markdown, breakable, table, text
from montereport.rounding import plain, shown, with_mcse

MOST_ROWS = 240  # of one table
ROW_BUDGET = 720  # of all the full tables of measures
MOST_FAILURES = 20
_MARKS = {DOMINATED: "†", NO_EVENTS: "‡"}


class Table(NamedTuple):
    body: str
    caption: str


def measures(outline: Outline) -> Iterator[Table]:
    """Every quantity in every cell as far as the budget goes, and the range of the others."""
    columns = {glossary.capital(outline.title(q)): rows for q, rows in outline.quantities.items()}
    keys, budget = dict(zip(columns, outline.quantities, strict=True)), ROW_BUDGET
    cells = outline.summary[["scenario", "method"]].drop_duplicates()
    while columns and len(cells) <= min(MOST_ROWS, budget):
        body, used = _wide(outline, columns, ["method"])
        notes = _notes(pd.concat([columns.pop(heading) for heading in used]))
        names = ", ".join(outline.title(keys[heading]) for heading in used)
        yield Table(body, f"{text(glossary.capital(names))}, each ± MCSE.{notes}")
        budget -= max(len(cells), 24)
    if columns:
        yield _ranges(outline, columns)


def tally(outline: Outline, comparison: Comparison) -> Table:
    """How often each difference is clearly below or above zero, and its largest size."""
    between, lines = comparison.key == "differences", []
    groups: Any = comparison.rows.groupby(["measure", "place", "versus_method"])
    for (measure, _, versus), rows in sorted(groups, key=lambda group: glossary.rank(group[0][0])):
        clear = rows.value[rows.value.abs() > Z * rows.mcse]
        largest = rows.iloc[rows.value.abs().argmax()]
        name = f"{largest.method} − {versus}" if between else largest.method
        counts = (clear < 0).sum(), len(rows) - len(clear), (clear > 0).sum()
        where = _small(outline.label(largest.scenario))
        value = Markdown(f"{text(with_mcse(largest.value, largest.mcse))} {where}")
        lines.append([glossary.heading(measure), breakable(name), *map(int, counts), value])
    header = ["Measure", "Method", "Lower", "Unclear", "Higher", "Largest difference ± MCSE"]
    caption = (
        f"{_differences(comparison)}: the number of scenarios in which the 95% Monte Carlo "
        "interval lies below zero, holds zero, or lies above it."
    )
    return Table(table(header, lines, "ll"), caption)


def differences(outline: Outline, comparison: Comparison) -> Iterator[Table]:
    keys = ["method", "versus_method"] if comparison.key == "differences" else ["method"]
    groups: Any = comparison.rows.groupby("measure", sort=False)
    columns = {glossary.heading(measure): rows for measure, rows in groups}
    while columns and max(map(len, columns.values())) <= MOST_ROWS:
        body, used = _wide(outline, columns, keys)
        columns = {heading: rows for heading, rows in columns.items() if heading not in used}
        yield Table(body, f"{_differences(comparison)}, each ± MCSE.")


def failures(outline: Outline) -> Table:
    """Errors before warnings, and the largest counts first, taking the methods in turn."""
    rows = outline.failures.sort_values("n_reps", ascending=False, kind="stable")
    turn = rows.groupby(["method", "status"]).cumcount()
    worst = rows.loc[turn.sort_values(kind="stable").index[:MOST_FAILURES]]
    lines = [
        [
            Markdown(f"{breakable(row.method)} {_small(outline.label(row.scenario))}"),
            row.status,
            f"{row.n_reps:,}/{outline.cell(row.scenario, row.method).reps:,}",
            row.rep,
            breakable(f"{row.message:.200}" + "…" * (len(row.message) > 200)),
        ]
        for row in worst.sort_values(["status", "place", "scenario"]).itertuples()
    ]
    header = ["Method", "Status", "Replicates", "First", "Its message"]
    rest = f" These are {len(worst)} of the {len(rows):,} rows of `failures.parquet`."
    caption = "Errors and warnings, with the number of the first replicate that had each."
    return Table(table(header, lines, "llrrl"), caption + rest * (len(worst) < len(rows)))


def _wide(
    outline: Outline, columns: Mapping[str, pd.DataFrame], keys: Sequence[str]
) -> tuple[Markdown, list[str]]:
    """A table of as many columns as fit, and their headings."""
    stubs = {name: [name] for name in outline.varying}
    if len(stubs) > 4 or sum(_width([f, *outline.factors[f]]) for f in stubs) > WIDTH / 3:
        stubs = {"Scenario": outline.varying}
    room = WIDTH - _width(outline.methods) * len(keys)
    room -= sum(
        28 if f != [name] else _width([name, *outline.factors[name]]) for name, f in stubs.items()
    )
    cells: dict[str, dict[Any, str]] = {}
    for heading, rows in columns.items():
        values = (with_mcse(*pair) for pair in zip(rows.value, rows.mcse, strict=True))
        room -= max(_width([heading]), max(map(len, values)) + 2)
        if cells and room < 0:
            break
        places = rows[["scenario", "place", *keys]].itertuples(index=False, name=None)
        cells[heading] = dict(zip(places, map(_entry, rows.itertuples()), strict=True))
    lines = []
    for place in sorted({place for column in cells.values() for place in column}):
        levels = outline.scenarios[place[0]]
        stub = [shown(levels[s]) if f == [s] else outline.label(place[0]) for s, f in stubs.items()]
        entries = (column.get(place, "") for column in cells.values())
        lines.append([*map(breakable, [*stub, *place[2:]]), *entries])
    header = [*stubs, *["Method", "Minus"][: len(keys)], *cells]
    return table([*map(breakable, header)], lines, "l" * (len(stubs) + len(keys))), list(cells)


def _ranges(outline: Outline, columns: Mapping[str, pd.DataFrame]) -> Table:
    lines: list[list[str]] = []
    for done, (heading, rows) in enumerate(columns.items()):
        if len(lines) >= MOST_ROWS:
            rest = f" It leaves out {glossary.count(len(columns) - done, 'further measure')}."
            break
        for _, own in rows.dropna(subset="value").groupby("place"):
            ranked = own.sort_values("value").iloc[[0, (len(own) - 1) // 2, -1]]
            lines.append([breakable(heading), breakable(own.method.iloc[0])])
            lines[-1] += map(_entry, ranked.itertuples())
    else:
        rest = ""
    caption = (
        "Each measure ± MCSE, in the scenarios where it is least, middling and greatest. "
        f"`summary.parquet` has every scenario.{rest}{_notes(pd.concat(columns.values()))}"
    )
    return Table(table(["Measure", "Method", "Least", "Median", "Greatest"], lines, "ll"), caption)


def _differences(comparison: Comparison) -> str:
    kind = "between methods" if comparison.key == "differences" else f"from {comparison.versus}"
    return text(f"Differences in {comparison.quantity[0]} {kind}")


def _entry(row: Any) -> Markdown:
    entry: str = text(with_mcse(row.value, row.mcse))
    if isinstance(note := getattr(row, "note", None), str):
        entry += _MARKS.get(note, "§")
    if pd.notna(theory := getattr(row, "theory", math.nan)):
        entry += " " + _small(f"theory {plain(theory)}")
    return Markdown(entry)


def _notes(rows: pd.DataFrame) -> str:
    notes = rows.note.dropna().unique()
    return "".join(f" {_MARKS.get(note, '§')} {text(glossary.capital(note))}." for note in notes)


def _small(words: str) -> str:
    return f"[({breakable(words)})]{{.where}}" * bool(words)


def _width(values: Sequence[Any]) -> int:
    """Of a column that wraps at spaces."""
    longest = max((len(word) for value in values for word in shown(value).split()), default=0)
    return min(longest, LONGEST_WORD) + 3

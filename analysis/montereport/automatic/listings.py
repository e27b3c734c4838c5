"""Tables that fit a page's width, and that turn into ranges when they would be too long."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from montereport.automatic.comparisons import Comparison
from montereport.automatic.outline import Outline, Quantity
from montereport.automatic.words import capital, count
from montereport.present.markdown import LONGEST_WORD, WIDTH, Markdown, breakable, table, text
from montereport.stats.formulas import DOMINATED, NO_EVENTS
from montereport.stats.rounding import plain, shown, with_mcse

MOST_ROWS = 240  # of one table
ROW_BUDGET = 720  # of all the full tables of measures
MOST_FAILURES = 20
_MARKS = {DOMINATED: "†", NO_EVENTS: "‡"}

Column = tuple[str, pd.DataFrame]  # a heading, and the rows of the summary under it


class Table(NamedTuple):
    body: str
    caption: str


class Stub(NamedTuple):
    """A column on the left of a table, which says what scenario a row is of."""

    heading: str
    width: int
    of_scenario: Callable[[int], str]


def measures(outline: Outline) -> Iterator[Table]:
    """Every quantity in every cell as far as the budget goes, and the range of the others."""
    waiting, budget = list(outline.quantities), ROW_BUDGET
    cells = outline.summary[["scenario", "method"]].drop_duplicates()
    while waiting and len(cells) <= min(MOST_ROWS, budget):
        body, fitted = _wide(outline, _columns(outline, waiting), ["method"])
        used, waiting = waiting[:fitted], waiting[fitted:]
        notes = _notes(pd.concat([outline.quantities[quantity] for quantity in used]))
        names = ", ".join(map(outline.title, used))
        yield Table(body, f"{text(capital(names))}, each ± MCSE.{notes}")
        budget -= max(len(cells), 24)
    if waiting:
        yield _ranges(outline, _columns(outline, waiting))


def tally(outline: Outline, comparison: Comparison) -> Table:
    """How often each difference is clearly below or above zero, and its largest size."""
    between, lines = comparison.key == "differences", []
    groups: Any = comparison.rows.groupby(["measure", "place", "versus_method"])
    for (measure, _, versus), rows in sorted(groups, key=lambda group: outline.rank(group[0][0])):
        clear = rows.value[(rows.lower > 0) | (rows.upper < 0)]
        largest = rows.iloc[rows.value.abs().argmax()]
        name = f"{largest.method} − {versus}" if between else largest.method
        counts = (clear < 0).sum(), len(rows) - len(clear), (clear > 0).sum()
        where = _small(outline.label(largest.scenario))
        value = Markdown(f"{text(with_mcse(largest.value, largest.mcse))} {where}")
        lines.append([outline.heading(measure), breakable(name), *map(int, counts), value])
    header = ["Measure", "Method", "Lower", "Unclear", "Higher", "Largest difference ± MCSE"]
    caption = (
        f"{_differences(comparison)}: the number of scenarios in which the 95% Monte Carlo "
        "interval lies below zero, holds zero, or lies above it."
    )
    return Table(table(header, lines, "ll"), caption)


def differences(outline: Outline, comparison: Comparison) -> Iterator[Table]:
    keys = ["method", "versus_method"] if comparison.key == "differences" else ["method"]
    groups: Any = comparison.rows.groupby("measure", sort=False)
    columns = [(outline.heading(measure), rows) for measure, rows in groups]
    while columns and max(len(rows) for _, rows in columns) <= MOST_ROWS:
        body, fitted = _wide(outline, columns, keys)
        columns = columns[fitted:]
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
            breakable(f"{row.message:.200}…" if len(row.message) > 200 else row.message),
        ]
        for row in worst.sort_values(["status", "place", "scenario"]).itertuples()
    ]
    header = ["Method", "Status", "Replicates", "First", "Its message"]
    caption = "Errors and warnings, with the number of the first replicate that had each."
    if len(worst) < len(rows):
        caption += f" These are {len(worst)} of the {len(rows):,} rows of `failures.parquet`."
    return Table(table(header, lines, "llrrl"), caption)


def _columns(outline: Outline, quantities: Sequence[Quantity]) -> list[Column]:
    return [(capital(outline.title(each)), outline.quantities[each]) for each in quantities]


def _stubs(outline: Outline) -> list[Stub]:
    """A column for each factor that varies or, if those would crowd the page, one for all."""

    def level(factor: str, scenario: int) -> str:
        return shown(outline.scenarios[scenario][factor])

    apart = [
        Stub(factor, _width([factor, *outline.factors[factor]]), partial(level, factor))
        for factor in outline.varying
    ]
    if len(apart) <= 4 and sum(stub.width for stub in apart) <= WIDTH / 3:
        return apart
    return [Stub("Scenario", 28, outline.label)]


def _wide(outline: Outline, columns: Sequence[Column], keys: Sequence[str]) -> tuple[Markdown, int]:
    """A table of as many columns as fit, and their number. `keys` name the methods of a row."""
    stubs = _stubs(outline)
    room = WIDTH - sum(stub.width for stub in stubs) - len(keys) * _width(outline.methods)
    headings: list[str] = []
    entries = []
    for heading, rows in columns:
        values = (with_mcse(*pair) for pair in zip(rows.value, rows.mcse, strict=True))
        room -= max(_width([heading]), max(map(len, values)) + 2)
        if headings and room < 0:
            break
        places = rows[["scenario", "place", *keys]].itertuples(index=False, name=None)
        headings.append(heading)
        entries.append(dict(zip(places, map(_entry, rows.itertuples()), strict=True)))
    lines = []
    for place in sorted({place for column in entries for place in column}):
        scenario, _, *methods = place
        names = [stub.of_scenario(scenario) for stub in stubs] + methods
        lines.append([*map(breakable, names), *(column.get(place, "") for column in entries)])
    left = [stub.heading for stub in stubs] + ["Method", "Minus"][: len(keys)]
    return table([*map(breakable, left + headings)], lines, "l" * len(left)), len(headings)


def _ranges(outline: Outline, columns: Sequence[Column]) -> Table:
    lines: list[list[str]] = []
    rest = ""
    for done, (heading, rows) in enumerate(columns):
        if len(lines) >= MOST_ROWS:
            rest = f" It leaves out {count(len(columns) - done, 'further measure')}."
            break
        for _, own in rows.dropna(subset="value").groupby("place"):
            ranked = own.sort_values("value").iloc[[0, (len(own) - 1) // 2, -1]]
            names = breakable(heading), breakable(own.method.iloc[0])
            lines.append([*names, *map(_entry, ranked.itertuples())])
    notes = _notes(pd.concat([rows for _, rows in columns]))
    caption = (
        "Each measure ± MCSE, in the scenarios where it is least, middling and greatest. "
        f"`summary.parquet` has every scenario.{rest}{notes}"
    )
    return Table(table(["Measure", "Method", "Least", "Median", "Greatest"], lines, "ll"), caption)


def _differences(comparison: Comparison) -> str:
    kind = "between methods" if comparison.key == "differences" else f"from {comparison.versus}"
    others = " and in the study's own measures" if comparison.rows.outcome.nunique() > 1 else ""
    return text(f"Differences in {comparison.quantity[0]}{others} {kind}")


def _entry(row: Any) -> Markdown:
    entry: str = text(with_mcse(row.value, row.mcse))
    if isinstance(note := getattr(row, "note", None), str):
        entry += _MARKS.get(note, "§")
    if row.n_failed and pd.notna(row.value):
        entry += " " + _small(f"from {row.n_reps:,}")
    if pd.notna(theory := getattr(row, "theory", math.nan)):
        entry += " " + _small(f"theory {plain(theory)}")
    return Markdown(entry)


def _notes(rows: pd.DataFrame) -> str:
    notes = rows.note.dropna().unique()
    fewer = (
        " Where replicates were left out, the number used is given." if rows.n_failed.any() else ""
    )
    return fewer + "".join(f" {_MARKS.get(note, '§')} {text(capital(note))}." for note in notes)


def _small(words: str) -> str:
    return f"[({breakable(words)})]{{.where}}" if words else ""


def _width(values: Sequence[Any]) -> int:
    """Of a column that wraps at spaces."""
    longest = max((len(word) for value in values for word in shown(value).split()), default=0)
    return min(longest, LONGEST_WORD) + 3

"""The report's tables. They fit a page's width, and turn into ranges if they are too long."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from montereport.automatic.comparisons import Comparison
from montereport.automatic.outline import Outline
from montereport.present import frames
from montereport.present.frames import Frame
from montereport.present.markdown import WIDTH, Markdown, breakable, table, text
from montereport.present.naming import SECONDS, Quantity
from montereport.present.tables import formats
from montereport.present.tables.layout import TableLayout, TableOptions, lay_out
from montereport.present.wording import as_markdown, capital, count, sentences
from montereport.stats import comparisons
from montereport.stats.estimates import Z
from montereport.stats.rounding import with_mcse

MOST_KEY_ROWS, MOST_KEY_MEASURES = 48, 4
MOST_ROWS = 240  # of one table
ROW_BUDGET = 720  # of all the full tables of measures
MOST_FAILURES = 20
_FULL = TableOptions(columns="measure", mcse="pm", digits="each", has_asides=True)


class Listing(NamedTuple):
    body: str
    caption: str  # in words


def key(outline: Outline) -> Iterator[Listing]:
    """The first few measures, with the best methods marked, if the design is small enough."""
    quantities = [each for each in outline.featured if not outline.is_constant(each)]
    frame = outline.frame(*quantities[:MOST_KEY_MEASURES]) if quantities else None
    if frame and len(frame.rows[["scenario", "method"]].drop_duplicates()) <= MOST_KEY_ROWS:
        has_sense = any(outline.names.better(each) is not None for each in frame.quantities)
        best = has_sense and len(outline.methods) > 1
        sheet = lay_out(
            frame, TableOptions(columns="measure", mcse="pm", best=best, z=outline.judge.z)
        )
        yield from (_listing(part, "The main measures.") for part in _parts(sheet))


def gains(outline: Outline) -> Iterator[Listing]:
    """The first quantity that control variates adjust, beside its plain value."""
    for quantity in outline.featured if outline.manifest.controls else ():
        if len(rows := outline.quantities[quantity].dropna(subset="precision_gain")):
            names, scenarios, lines = outline.names, outline.manifest.scenarios, []
            factors = [name for name, levels in outline.manifest.factors.items() if len(levels) > 1]
            for row in rows[:MOST_KEY_ROWS].to_dict("records"):
                levels = [names.level(scenarios[row["scenario"]].levels[name]) for name in factors]
                values = [with_mcse(row[f"{x}value"], row[f"{x}mcse"]) for x in ("", "plain_")]
                words = map(as_markdown, [*levels, names.method(row["method"])])
                lines.append([*map(Markdown, words), *values, f"{row['precision_gain']:,.3g}"])
            header: list[str] = [Markdown(as_markdown(names.of(name))) for name in factors]
            header += ["Method", "Adjusted", "Plain", "Gain"]
            caption = (
                f"The {names.quantity(quantity)} with and without the control variates. The gain "
                "is the ratio of the squared MCSEs."
            )
            first = f" These are the first {MOST_KEY_ROWS} cases." * (len(rows) > MOST_KEY_ROWS)
            yield Listing(table(header, lines, "l" * (len(factors) + 1)), caption + first)
            return


def measures(outline: Outline) -> Iterator[Listing]:
    """Every quantity in every cell as far as the budget goes, and the range of the others."""
    waiting, cells = list(outline.quantities), len(outline.results.cells())
    for _ in range(ROW_BUDGET // max(cells, 24) if cells <= MOST_ROWS else 0):
        if not waiting:
            break
        first = _parts(lay_out(outline.frame(*waiting[:8]), _FULL))[0]
        used, waiting = waiting[: len(first.headings)], waiting[len(first.headings) :]
        names = capital(", ".join(map(outline.names.quantity, used)))
        yield _listing(
            _parts(lay_out(outline.frame(*used), _FULL))[0], f"{names}." * (len(used) > 1)
        )
    if waiting:
        yield _ranges(outline, waiting)


def times(outline: Outline) -> Iterator[Listing]:
    timing = outline.results.timing
    if timing.seconds.notna().any() and len(timing) <= MOST_ROWS:
        sheet = lay_out(frames.select(outline.names, SECONDS), TableOptions(mcse="pm"))
        caption = "Each method's own time, which differs between runs and machines."
        yield from (_listing(part, caption) for part in _parts(sheet))


def tally(outline: Outline, comparison: Comparison) -> Listing:
    """How often each difference is clearly below or above zero, and its largest size."""
    names, lines = outline.names, []
    stretch = max(comparisons.critical(2 * len(comparison.rows)), outline.judge.z) / Z
    groups: Any = comparison.rows.groupby(["measure", "method", "versus_method"], sort=False)
    for (measure, method, versus), rows in sorted(
        groups, key=lambda group: outline.rank(group[0][0])
    ):
        lower = int((rows.value + stretch * (rows.upper - rows.value) < 0).sum())
        higher = int((rows.value - stretch * (rows.value - rows.lower) > 0).sum())
        largest = rows.iloc[rows.value.abs().argmax()]
        name = names.method(method) + f" − {names.method(versus)}" * (
            comparison.key == "differences"
        )
        where = _small(names.scenario(largest.scenario))
        value = Markdown(f"{text(with_mcse(largest.value, largest.mcse))} {where}")
        heading = as_markdown(capital(names.measure(measure)))
        lines.append([heading, as_markdown(name), lower, len(rows) - lower - higher, higher, value])
    header = ["Measure", "Method", "Lower", "Tied", "Higher", "Largest difference ± MCSE"]
    caption = (
        f"{_subject(outline, comparison)}: the number of scenarios in which each is clearly below "
        "zero, tied, or clearly above, allowing for the number of comparisons."
    )
    return Listing(table(header, lines, "ll"), caption)


def differences(outline: Outline, comparison: Comparison) -> Iterator[Listing]:
    is_between = comparison.key == "differences"
    groups: Any = (
        comparison.rows.groupby("versus_method") if is_between else [("", comparison.rows)]
    )
    for versus, rows in groups:
        if len(rows[["scenario", "method"]].drop_duplicates()) <= MOST_ROWS:
            frame = Frame(
                outline.names,
                rows,
                outline.names.method(versus) if is_between else comparison.versus,
            )
            yield from (_listing(part, "") for part in _parts(lay_out(frame, _FULL)))


def failures(outline: Outline) -> Listing:
    """By status, and the largest counts first, taking the methods in turn."""
    names, rows = (
        outline.names,
        outline.failures.sort_values("n_reps", ascending=False, kind="stable"),
    )
    turn = rows.groupby(["method", "status"]).cumcount()
    worst = rows.loc[turn.sort_values(kind="stable").index[:MOST_FAILURES]]
    lines = [
        [
            Markdown(
                f"{as_markdown(names.method(row.method))} {_small(names.scenario(row.scenario))}"
            ),
            row.status,
            f"{row.n_reps:,}/{outline.manifest.scenarios[row.scenario].reps:,}",
            row.rep,
            breakable(f"{row.message:.200}…" if len(row.message) > 200 else row.message),
        ]
        for row in worst.sort_values(["status", "method", "scenario"]).itertuples()
    ]
    header = ["Method", "Status", "Replicates", "First", "Its message"]
    caption = "Replicates that were not sound, with the number of the first of each kind."
    if len(worst) < len(rows):
        caption += f" These are {len(worst)} of the {len(rows):,} rows of the table of failures."
    return Listing(table(header, lines, "llrrl"), caption)


def _parts(sheet: TableLayout) -> list[TableLayout]:
    """Factors that would crowd the page share one column, which wraps."""
    count = len(sheet.stub_titles)
    if count > 2 and (count > 5 or sum(sheet.widths()[:count]) > WIDTH / 2):
        *titles, last = sheet.stub_titles
        stubs: Any = [
            (", ".join(map("{} = {}".format, titles, row)), row[-1]) for row in sheet.stubs
        ]
        sheet = replace(sheet, stub_titles=["Scenario", last], stubs=stubs)
    beyond = sum(max(width - 26, 0) for width in sheet.widths()[: len(sheet.stub_titles)])
    return sheet.parts(WIDTH + beyond)


def _listing(sheet: TableLayout, caption: str) -> Listing:
    return Listing(formats.pipes(sheet), sentences(caption, *sheet.notes))


def _ranges(outline: Outline, quantities: Sequence[Quantity]) -> Listing:
    lines: list[list[str]] = []
    rest = ""
    for done, quantity in enumerate(quantities):
        if len(lines) >= MOST_ROWS:
            rest = f" It leaves out {count(len(quantities) - done, 'further measure')}."
            break
        rows = outline.quantities[quantity].dropna(subset="value")
        for method in (method for method in outline.methods if method in set(rows.method)):
            own = rows[rows.method == method].sort_values("value")
            ranked = own.iloc[[0, (len(own) - 1) // 2, -1]]
            names = capital(outline.names.quantity(quantity)), outline.names.method(method)
            lines.append([*map(as_markdown, names), *map(with_mcse, ranked.value, ranked.mcse)])
    caption = (
        "Each measure ± MCSE, in the scenarios where it is least, middling and greatest. "
        f"The explorer and the summary have every scenario.{rest}"
    )
    return Listing(
        table(["Measure", "Method", "Least", "Median", "Greatest"], lines, "ll"), caption
    )


def _subject(outline: Outline, comparison: Comparison) -> str:
    kind = "between methods" if comparison.key == "differences" else f"from {comparison.versus}"
    others = " and in the study's own measures" if comparison.rows.outcome.nunique() > 1 else ""
    return f"Differences in {outline.names.outcome(comparison.quantity[0])}{others} {kind}"


def _small(words: str) -> str:
    return f"[({as_markdown(words)})]{{.where}}" if words else ""

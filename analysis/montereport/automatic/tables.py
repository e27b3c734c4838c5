"""The tables of the automatic report, with their captions.

Each fits the width of a page. Measures whose tables would be too long are given as ranges.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from montereport.automatic.outline import Comparison, Outline
from montereport.errors import Missing
from montereport.present import averages, frames
from montereport.present.frames import Frame
from montereport.present.markdown import WIDTH, Markdown, breakable, table, text
from montereport.present.naming import SECONDS, Quantity
from montereport.present.tables import formats
from montereport.present.tables.layout import TableLayout, TableOptions, lay_out
from montereport.present.wording import as_markdown, capital, count, joined, sentences
from montereport.stats import comparisons
from montereport.stats.rounding import with_mcse

MOST_MAIN_ROWS, MOST_MAIN_MEASURES = 48, 4  # in the table of the main measures
MOST_ROWS = 240  # of any other table
ROW_BUDGET = 720  # for all the full tables of measures together
MOST_SPACE_MEASURES = 12  # whose averages the appendix gives
MOST_FAILURES = 20
LONGEST_MESSAGE = 200
LABEL_WIDTH = 26  # characters, beyond which the labels of rows wrap
_FULL = TableOptions(columns="measure", mcse="pm", digits="each", has_details=True)


class ReportTable(NamedTuple):
    body: str  # Markdown
    caption: str  # words, as `wording` defines them


def main_measures(outline: Outline) -> Iterator[ReportTable]:
    """The first few measures, with the best methods marked, if the design is small enough."""
    quantities = [quantity for quantity in outline.featured if not outline.is_constant(quantity)]
    if not quantities:
        return
    frame = outline.frame(*quantities[:MOST_MAIN_MEASURES])
    if outline.is_space:
        yield from _of_space(frame, MOST_MAIN_ROWS, "The main measures.")
    if outline.is_space or _count_cells(frame) > MOST_MAIN_ROWS:
        return
    can_rank = any(outline.names.better(quantity) is not None for quantity in frame.quantities)
    best = can_rank and len(outline.methods) > 1
    options = TableOptions(columns="measure", mcse="pm", best=best, z=outline.judge.z)
    yield from _fitted(lay_out(frame, options), "The main measures.")


def control_gains(outline: Outline) -> Iterator[ReportTable]:
    """The first quantity that control variates adjust, beside its plain value."""
    if not outline.manifest.controls:
        return
    names, scenarios = outline.names, outline.manifest.scenarios
    for quantity in outline.featured:
        rows = outline.quantities[quantity].dropna(subset="precision_gain")
        if rows.empty:
            continue
        lines = []
        for row in rows[:MOST_MAIN_ROWS].to_dict("records"):
            levels = scenarios[row["scenario"]].levels
            labels = [names.level(levels[name]) for name in names.varying_factors]
            labels.append(names.method(row["method"]))
            adjusted = with_mcse(row["value"], row["mcse"])
            unadjusted = with_mcse(row["plain_value"], row["plain_mcse"])
            gain = f"{row['precision_gain']:,.3g}"
            lines.append([*map(as_markdown, labels), adjusted, unadjusted, gain])
        titles = [*(as_markdown(names.of(name)) for name in names.varying_factors), "Method"]
        caption = (
            f"The {names.quantity(quantity)} with and without the control variates. A control "
            "variate is an outcome with a known mean, which is used to remove some Monte Carlo "
            "error. The gain is how many times as many replicates the unadjusted value would need "
            "to be as precise."
        )
        if len(rows) > MOST_MAIN_ROWS:
            caption += f" The table has the first {MOST_MAIN_ROWS} of {len(rows):,} values."
        header = [*titles, "Adjusted", "Unadjusted", "Gain"]
        yield ReportTable(table(header, lines, "l" * len(titles)), caption)
        return


def definitions(outline: Outline) -> Markdown:
    """What each measure means. This table has no caption."""
    rows = [
        [
            as_markdown(capital(outline.names.measure(name))),
            as_markdown(outline.names.meaning(name) or "The study defines it in its code."),
        ]
        for name in outline.measures_shown
    ]
    return table(["Measure", "Meaning"], rows, "ll")


def all_measures(outline: Outline) -> Iterator[ReportTable]:
    """Every quantity in every cell as far as the budget goes, and the range of the others."""
    remaining, cells = list(outline.quantities), len(outline.results.cells())
    most_tables = ROW_BUDGET // max(cells, 24) if cells <= MOST_ROWS else 0
    if outline.is_space and outline.featured:
        most_tables = 0
        yield from _of_space(outline.frame(*outline.featured[:MOST_SPACE_MEASURES]), MOST_ROWS, "")
    for _ in range(most_tables):
        if not remaining:
            break
        fitting = len(_split(lay_out(outline.frame(*remaining[:8]), _FULL))[0].headings)
        shown, remaining = remaining[:fitting], remaining[fitting:]
        names = joined([outline.names.quantity(quantity) for quantity in shown])
        caption = f"The {names}." if len(shown) > 1 else ""  # a single one is named in the heading
        yield _report_table(_split(lay_out(outline.frame(*shown), _FULL))[0], caption)
    if remaining:
        yield _ranges(outline, remaining)


def times(outline: Outline) -> Iterator[ReportTable]:
    timing = outline.results.timing
    if timing.seconds.notna().any() and len(timing) <= MOST_ROWS and not outline.is_space:
        layout = lay_out(frames.select(outline.names, SECONDS), TableOptions(mcse="pm"))
        caption = "The running time of each method, which differs between runs and machines."
        yield from _fitted(layout, caption)


def difference_counts(outline: Outline, comparison: Comparison) -> ReportTable:
    """How often each difference is clearly below or above zero, and its largest size."""
    names, lines = outline.names, []
    z = max(comparisons.critical(2 * len(comparison.rows)), outline.judge.z)
    judge = comparisons.Judge(outline.results, z)
    groups: Any = comparison.rows.groupby(["measure", "method", "versus_method"], sort=False)
    for (measure, method, versus), rows in sorted(groups, key=lambda x: outline.rank(x[0][0])):
        signs = [judge.sign_of_contrast(row) for row in rows.itertuples()]
        lower, higher = signs.count(-1), signs.count(1)
        largest = rows.iloc[rows.value.abs().argmax()]
        where = _small_print(names.scenario(largest.scenario))
        value = Markdown(f"{text(with_mcse(largest.value, largest.mcse))} {where}")
        compared = outline.method(method)
        if not comparison.is_baseline:
            compared += f" minus {outline.method(versus)}"
        labels = map(as_markdown, [capital(names.measure(measure)), compared])
        lines.append([*labels, lower, len(rows) - lower - higher, higher, value])
    what = "Method" if comparison.is_baseline else "Difference"
    header = ["Measure", what, "Below 0", "Unclear", "Above 0", "Largest difference ± MCSE"]
    against = "The first method's value minus that of the second"
    if comparison.is_baseline:
        against = f"Each method's value minus its value {comparison.versus}"
    outcome = f"the outcome {names.outcome(comparison.quantity[0])}"
    if comparison.rows.outcome.nunique() > 1:
        outcome += " and the study's own measures"
    caption = (
        f"{against}, for {outcome}. The middle columns count the scenarios in which a "
        "difference is clearly below zero, not clearly different from zero, and clearly above "
        "zero. They allow for the number of comparisons."
    )
    return ReportTable(table(header, lines, "ll"), caption)


def differences(outline: Outline, comparison: Comparison) -> Iterator[ReportTable]:
    """Every difference in every cell, with a table for each method that is subtracted."""
    names = outline.names
    if comparison.is_baseline:
        subtracted = [Frame(names, comparison.rows, comparison.versus)]
    else:
        groups: Any = comparison.rows.groupby("versus_method")
        subtracted = [Frame(names, rows, frames.subtracted(names, x)) for x, rows in groups]
    for frame in subtracted:
        if outline.is_space:
            yield from _of_space(frame, MOST_ROWS, "")
        elif _count_cells(frame) <= MOST_ROWS:
            yield from _fitted(lay_out(frame, _FULL), "")


def failures(outline: Outline) -> ReportTable:
    """The cells with the most failures of each status. The methods take turns to fill the rows."""
    names, results = outline.names, outline.results
    rows = results.with_scenario_index(results.failures_by_message())
    rows = rows.sort_values("n_reps", ascending=False, kind="stable")
    # A cell that repeats a message waits until each of the method's other messages has a row.
    repeats = rows.groupby(["method", "status", "message"], dropna=False).cumcount()
    rows = rows.loc[repeats.sort_values(kind="stable").index]
    turn = rows.groupby(["method", "status"]).cumcount()
    worst = rows.loc[turn.sort_values(kind="stable").index[:MOST_FAILURES]]
    lines = []
    for row in worst.sort_values(["status", "method", "scenario"]).to_dict("records"):
        scenario, message = row["scenario"], row["message"]
        if len(message) > LONGEST_MESSAGE:
            message = f"{message[:LONGEST_MESSAGE]}…"
        cell = (
            f"{as_markdown(names.method(row['method']))} {_small_print(names.scenario(scenario))}"
        )
        share = f"{row['n_reps']:,}/{outline.manifest.scenarios[scenario].reps:,}"
        lines.append([Markdown(cell), row["status"], share, row["rep"], breakable(message)])
    header = ["Method", "Status", "Replicates", "First", "Its message"]
    caption = (
        "Replicates with an error, a warning or an exclusion, by method and scenario. The last two "
        "columns give the number of the first such replicate, counting from 0, and its message. "
        "Each distinct warning has its own row, so a replicate may count in several."
    )
    if len(worst) < len(rows):
        caption += f" These are {len(worst)} of the {len(rows):,} rows that there are."
    return ReportTable(table(header, lines, "llrrl"), caption)


def _ranges(outline: Outline, quantities: Sequence[Quantity]) -> ReportTable:
    """For each quantity and method, the least, median and greatest value over the scenarios."""
    caption = (
        "The least, median and greatest value of each measure over the scenarios, each ± its MCSE. "
        "The explorer and results.summary have the value in every scenario."
    )
    lines: list[list[str]] = []
    for done, quantity in enumerate(quantities):
        if len(lines) >= MOST_ROWS:
            caption += f" This table leaves out {count(len(quantities) - done, 'further measure')}."
            break
        rows = outline.quantities[quantity].dropna(subset="value")
        for method in outline.methods:
            if len(ranked := rows[rows.method == method].sort_values("value")):
                three = ranked.iloc[[0, (len(ranked) - 1) // 2, -1]]
                labels = capital(outline.names.quantity(quantity)), outline.names.method(method)
                lines.append([*map(as_markdown, labels), *map(with_mcse, three.value, three.mcse)])
    header = ["Measure", "Method", "Least", "Median", "Greatest"]
    return ReportTable(table(header, lines, "ll"), caption)


def _of_space(frame: Frame, most_rows: int, caption: str) -> Iterator[ReportTable]:
    """The averages along each factor, if there are any and they are few enough."""
    with suppress(Missing):
        layout = lay_out(averages.AveragedFrame(frame), TableOptions(columns="measure", mcse="pm"))
        if len(layout.entries) <= most_rows:
            yield from _fitted(layout, caption)


def _fitted(layout: TableLayout, caption: str) -> list[ReportTable]:
    return [_report_table(part, caption) for part in _split(layout)]


def _report_table(layout: TableLayout, caption: str) -> ReportTable:
    has_blanks = not all(entry.text for row in layout.entries for entry in row)
    blanks = "A blank means that the measure does not apply." if has_blanks else ""
    return ReportTable(formats.pipe_table(layout), sentences(caption, *layout.notes, blanks))


def _split(layout: TableLayout) -> list[TableLayout]:
    """Parts that each fit the page. Factors that would crowd it share one column, which wraps."""
    labels = len(layout.label_titles)
    if labels > 2 and (labels > 5 or sum(layout.widths()[:labels]) > WIDTH / 2):
        *titles, last = layout.label_titles
        row_labels: list[tuple[str, ...]] = [
            (", ".join(map("{} = {}".format, titles, row)), row[-1]) for row in layout.row_labels
        ]
        layout = replace(layout, label_titles=["Scenario", last], row_labels=row_labels)
    label_widths = layout.widths()[: len(layout.label_titles)]
    return layout.split(WIDTH + sum(max(width - LABEL_WIDTH, 0) for width in label_widths))


def _count_cells(frame: Frame) -> int:
    return len(frame.rows[["scenario", "method"]].drop_duplicates())


def _small_print(words: str) -> str:
    return f"[({as_markdown(words)})]{{.where}}" if words else ""

"""Arrange the rows of a frame as a table that is in no format yet.

`lay_out` gives each dimension a place in the rows or the columns, rounds the values, marks the best
ones and writes the notes. The result is a `TableLayout`, which `formats` can write.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from montereport.errors import ResultsError
from montereport.io.manifest import Better
from montereport.present import fonts, frames, remarks, wording
from montereport.present.frames import ABSENT, NULL_NOTE, Dimension, Frame
from montereport.present.naming import SECONDS, Quantity
from montereport.present.wording import as_plain, capital, joined, literal
from montereport.stats import comparisons
from montereport.stats.rounding import places_for, plain, with_mcse

MCSE_STYLES = {"parens": "parens", "pm": "pm", "±": "pm", "footnote": "footnote"}
MOST_ENTRIES = 100_000
MOST_METHOD_COLUMNS = 6  # by default, more methods than this go down the rows
PADDING = 2  # characters between columns
LONGEST_HEADING = 14  # a longer heading is wrapped if its column is narrower
MOST_EXTRA_PLACES = 2  # decimals beyond those that the median MCSE needs, so that a small one shows

BOLD_NOTE = (
    "Bold marks the best method in each scenario, and any that tie with it. Two methods tie unless "
    "their paired difference is clear after allowing for the number of comparisons. A method that "
    "clearly misses a target which the best one meets is not marked."
)
_NOTE_MARKS = "†‡§¶#"
_BEST = "best"
_NOISY_NOTE = "this value is too uncertain to be called worse than the best"
_LIBERAL_NOTE = "this test rejects too often where the null hypothesis holds, so it is not ranked"
_FRAGILE_NOTE = (
    "this method often failed, and is not clearly better on the data sets that it could fit, so it "
    "is not ranked"
)
_FAILED_NOTE = "some replicates have no value or were left out"


@dataclass(frozen=True)
class TableOptions:
    """The arguments of `Results.table`, and two more that the automatic report sets."""

    rows: str | Sequence[str] | None = None
    columns: str | Sequence[str] | None = None
    mcse: str = "parens"
    digits: int | str | None = None
    percent: bool | Collection[str] = False
    best: bool | str = False
    caption: str = ""
    z: float | None = None  # the critical value for ties, in place of the table's own
    has_details: bool = False  # entries show theory, and their replicates if some are missing

    def __post_init__(self) -> None:
        if self.mcse not in MCSE_STYLES:
            raise ResultsError(f'mcse must be "parens", "pm" or "footnote", not {self.mcse!r}.')
        if self.best not in (True, False, "lower", "higher"):
            raise ResultsError(f'best must be True, False, "lower" or "higher", not {self.best!r}.')
        if self.digits not in (None, "each", *range(16)):
            raise ResultsError(
                f'digits must be a number of decimals from 0 to 15, or "each", not {self.digits!r}.'
            )

    @property
    def sides(self) -> list[list[str]]:
        """The dimensions that are named for the rows, and those for the columns."""
        return [[x] if isinstance(x, str) else list(x or ()) for x in (self.rows, self.columns)]


class Entry(NamedTuple):
    """One cell in the body of a table."""

    text: str = ""
    marks: str = ""  # such as †, which refer to notes
    is_best: bool = False
    detail: str = ""  # in small print after the value
    value: float = np.nan
    mcse: float = np.nan

    def __str__(self) -> str:
        return self.text + self.marks + (f" ({self.detail})" if self.detail else "")


@dataclass(frozen=True)
class TableLayout:
    """A table whose strings are all words, as `wording` defines them.

    Each row starts with its labels, such as the levels of factors, and goes on with its entries.
    """

    label_titles: list[str]  # the headings over the labels
    row_labels: list[tuple[str, ...]]
    headings: list[tuple[str, ...]]  # for each column of entries, from the top line down
    entries: list[list[Entry]]
    caption: str = ""
    notes: tuple[str, ...] = ()
    entry_alignment: str = ""  # "l" or "r" for each column of entries, and "r" by default

    @property
    def depth(self) -> int:
        """The number of lines of headings."""
        return len(self.headings[0])

    @property
    def alignment(self) -> str:
        """An "l" or an "r" for each column, starting with the labels."""
        return "l" * len(self.label_titles) + self.entry_alignment.ljust(len(self.headings), "r")

    def sparse_labels(self) -> list[tuple[str, ...]]:
        """The row labels, with blanks where a level is the same as in the row above."""
        return [
            tuple("" if row[: k + 1] == above[: k + 1] else text for k, text in enumerate(row))
            for above, row in itertools.pairwise([(), *self.row_labels])
        ]

    def spans(self, line: int) -> Iterator[tuple[str, int, int]]:
        """Each heading of one line, with the first column under it and the number of columns."""
        start = 0
        for key, columns in itertools.groupby(self.headings, lambda heading: heading[: line + 1]):
            count = len(list(columns))
            yield key[-1], start, count
            start += count

    def widths(self) -> list[int]:
        """The characters that each column needs if long headings wrap, starting with the labels."""
        columns = [
            (title, [row[k] for row in self.row_labels])
            for k, title in enumerate(self.label_titles)
        ]
        for k, heading in enumerate(self.headings):
            entries = (row[k] for row in self.entries)
            # Bold type is about two digits wider.
            columns.append((heading[-1], [x.text + "00" if x.is_best else x.text for x in entries]))
        widths = []
        for title, texts in columns:
            words = [fonts.width(word) for word in as_plain(title).split()]
            least = max([min(fonts.width(as_plain(title)), LONGEST_HEADING), *words])
            widths.append(max([least, *(fonts.width(as_plain(text)) for text in texts)]))
        return widths

    def split(self, width: float) -> list["TableLayout"]:
        """Tables that each fit in `width` characters. Columns under one heading stay together."""
        widths = [needed + PADDING for needed in self.widths()]
        labels = len(self.label_titles)
        room = width - sum(widths[:labels])

        def fits(columns: list[int]) -> bool:
            return sum(widths[labels + k] for k in columns) <= room

        parts: list[list[int]] = [[]]
        for _, start, count in self.spans(0):
            group = list(range(start, start + count))
            if not fits(parts[-1] + group):
                parts.append([])
            for column in group:
                if not fits([*parts[-1], column]):
                    parts.append([])
                parts[-1].append(column)
            if not fits(group):  # the rest of a group that was split stands alone
                parts.append([])
        return [self.subset(range(len(self.entries)), columns) for columns in parts if columns]

    def subset(self, rows: Sequence[int], columns: Sequence[int]) -> "TableLayout":
        """Some columns, and those of the given rows that have an entry in them."""
        kept = [row for row in rows if any(self.entries[row][k].text for k in columns)]
        return replace(
            self,
            row_labels=[self.row_labels[row] for row in kept],
            headings=[self.headings[k] for k in columns],
            entries=[[self.entries[row][k] for k in columns] for row in kept],
        )


def lay_out(frame: Frame, options: TableOptions) -> TableLayout:
    """A table with one entry for each row of the frame."""
    down, across, fixed = _place_dimensions(frame, options)
    row_keys, column_keys = (frames.keys(side, len(frame.rows)) for side in (down, across))
    rows, columns = _in_order(row_keys), _in_order(column_keys)
    if len(rows) * len(columns) > MOST_ENTRIES:
        raise ResultsError(
            f"The table would have over {MOST_ENTRIES:,} entries. "
            "Choose fewer scenarios or methods with results.where(...)."
        )
    formatter = _EntryFormatter(frame, options)
    entries = dict(zip(zip(row_keys, column_keys, strict=True), formatter.entries(), strict=True))

    def row_label(dimension: Dimension, code: int) -> str:
        return "" if code == ABSENT else dimension.texts[code] + formatter.unit(dimension, code)

    def heading(dimension: Dimension, code: int) -> str:
        return dimension.setting(code) + formatter.unit(dimension, code)

    return TableLayout(
        [dimension.title for dimension in down],
        [tuple(map(row_label, down, key)) for key in rows],
        [tuple(map(heading, across, key)) for key in columns],
        [[entries.get((row, column), Entry()) for column in columns] for row in rows],
        wording.label(options.caption),
        tuple(filter(None, [*_subject_notes(frame, fixed, formatter), *formatter.notes()])),
    )


def _place_dimensions(
    frame: Frame, options: TableOptions
) -> tuple[list[Dimension], list[Dimension], list[Dimension]]:
    """The dimensions of the rows, those of the columns, and those that have a single level.

    Every dimension that varies gets a place, so no values are ever pooled.
    """
    rows, columns = options.sides
    named = rows + columns
    for name in named:
        if named.count(name) > 1:
            raise ResultsError(f"'{name}' is named twice among the rows and columns.")
    dimensions = frame.dimensions(named)
    unplaced = [name for name in dimensions if dimensions[name].varies and name not in named]
    unplaced.sort(key=lambda name: name != "measure")
    if options.columns is None and options.rows is not None:
        columns = unplaced
    elif options.columns is None:
        has_many_methods = len(dimensions["method"].levels) > MOST_METHOD_COLUMNS
        columns = ["measure" if dimensions["measure"].varies or has_many_methods else "method"]
    if not columns:
        columns = [name for name in ("measure", "method") if name not in rows][:1] or [rows.pop()]
    unplaced = [name for name in unplaced if name not in columns]
    rows = [name for name in unplaced if name != "method"] + rows
    if "method" in unplaced:  # it goes innermost, so that methods stand next to each other
        rows.append("method")
    fixed = [dimensions[name] for name in dimensions if name not in rows + columns]
    return [dimensions[name] for name in rows], [dimensions[name] for name in columns], fixed


def _in_order(keys: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """The distinct keys. A method that lacks a parameter comes after those that have it."""
    return sorted(set(keys), key=lambda key: [math.inf if k == ABSENT else k for k in key])


def _subject_notes(
    frame: Frame, fixed: list[Dimension], formatter: "_EntryFormatter"
) -> Iterator[str]:
    """Sentences that say what the table shows, as far as its headings do not."""
    names, whole_run = frame.names, frame.names.results.data.manifest
    all_levels = whole_run.factors | {"method": whole_run.methods}
    settings = []
    for dimension in fixed:
        if dimension.name == "measure":
            level = dimension.levels[0]
            measure = names.measure(level) if isinstance(level, str) else names.quantity(level)
            yield f"The table shows the {measure}{formatter.unit(dimension, 0)}."
        elif len(all_levels.get(dimension.name, ())) > 1:
            setting = dimension.setting(0)
            settings.append(f"the method {setting}" if dimension.name == "method" else setting)
    if frame.versus:
        yield f"Each entry is a paired difference: the method's value minus that {frame.versus}."
    if settings:
        yield f"All values are for {joined(settings)}."
    yield frame.remark


class _EntryFormatter:
    """Turns the rows of a frame into entries, and collects the notes that they refer to."""

    def __init__(self, frame: Frame, options: TableOptions):
        self._frame, self._options, self._style = frame, options, MCSE_STYLES[options.mcse]
        self._marks: dict[str, str] = {}  # by note
        self._scales = {x: 100 if self._wants_percent(x) else 1 for x in frame.quantities}
        self._roundings, self._largest_mcse = {}, {}
        groups: Any = frame.rows.groupby(["outcome", "measure"], sort=False)
        for quantity, rows in groups:
            values, mcses = (self._scales[quantity] * rows[name] for name in ("value", "mcse"))
            if isinstance(options.digits, int):
                self._roundings[quantity] = Rounding(int(options.digits))
            else:
                self._roundings[quantity] = Rounding.following(values, mcses)
            self._largest_mcse[quantity] = mcses.max()

    def entries(self) -> list[Entry]:
        """One for each row of the frame."""
        options = self._options
        ranks = _ranks(self._frame, options.best, options.z) if options.best else {}
        return [self._entry(row, ranks.get(row.Index)) for row in self._frame.rows.itertuples()]

    def unit(self, dimension: Dimension, code: int) -> str:
        """What follows the name of a level: ` (%)` for a measure that is in percent."""
        if dimension.name != "measure":
            return ""
        in_percent = [quantity for quantity, scale in self._scales.items() if scale == 100]
        level = dimension.levels[code]  # a quantity or, if outcomes have their own place, a measure
        return " (%)" if any(level in (quantity, quantity[1]) for quantity in in_percent) else ""

    def notes(self) -> Iterator[str]:
        """The notes under the table. Call `entries` first, which decides what needs a note."""
        frame, results = self._frame, self._frame.names.results
        indices = range(len(results.record.scenarios)) if frame.remark else frame.rows.scenario
        reps = sorted({results.record.scenarios[index].reps for index in indices})
        least = f"{reps[0]:,} to " if len(reps) > 1 else ""
        yield f"Each scenario has {least}{wording.count(reps[-1], 'replicate')}."
        yield self._mcse_note()
        if self._options.best:
            yield BOLD_NOTE
            if frame.rows.n_failed.any() and results.record.is_paired:
                yield remarks.ON_SHARED_DATA
        for note, mark in self._marks.items():
            sentence = capital(literal(note)).replace("3/n_reps", "3 ÷ the number of replicates")
            yield f"{mark} {sentence}."
        if "precision_gain" in frame.rows and frame.rows.precision_gain.notna().any():
            yield "Averages are adjusted by control variates."
        yield remarks.on_exclusions(results, frame.names.method)

    def _mcse_note(self) -> str:
        if self._style == "parens":
            return "Monte Carlo standard errors are in parentheses."
        if self._style == "pm":
            return "Monte Carlo standard errors follow the ± sign."
        quantities, bounds = self._frame.quantities, []
        for quantity in quantities:
            bound = self._roundings[quantity].bound(self._largest_mcse[quantity])
            name = self._frame.names.quantity(quantity)
            bounds.append(f"{bound} for {name}" if len(quantities) > 1 else bound)
        return f"Monte Carlo standard errors are at most {', '.join(bounds)}."

    def _wants_percent(self, quantity: Quantity) -> bool:
        percent = self._options.percent
        if isinstance(percent, bool):
            return percent and self._frame.names.is_share(quantity)
        return not {*quantity}.isdisjoint([percent] if isinstance(percent, str) else percent)

    def _entry(self, row: Any, rank: str | None) -> Entry:
        scale = self._scales[row.outcome, row.measure]
        value, mcse = scale * row.value, scale * row.mcse
        notes, details = [], []
        if isinstance(row.note, str):
            notes.append(row.note)
        if row.is_null:
            notes.append(NULL_NOTE)
        if rank and rank != _BEST:
            notes.append(rank)
        if self._options.has_details:
            if row.n_failed and np.isfinite(value):
                details.append(f"from {row.n_reps:,}")
            if np.isfinite(row.theory):
                details.append(f"theory {plain(scale * row.theory)}")
        elif row.n_failed:
            notes.append(_FAILED_NOTE)
        text = self._text(value, mcse, self._roundings[row.outcome, row.measure])
        marks = "".join(map(self._mark, notes))
        return Entry(text, marks, rank == _BEST, ", ".join(details), value, mcse)

    def _text(self, value: float, mcse: float, rounding: "Rounding") -> str:
        if self._options.digits == "each":
            value_text, _, mcse_text = with_mcse(value, mcse).partition(" ± ")
            if value_text.startswith("("):  # as in (1.2 ± 0.3)e-7, so each needs the power of ten
                value_text = value_text[1:] + mcse_text.partition(")")[2]
                mcse_text = mcse_text.replace(")", "")
        else:
            if self._options.digits is None:
                rounding = rounding.for_one(mcse)
            value_text, mcse_text = rounding.value(value), rounding.error(mcse)
        if self._style == "footnote" or not mcse_text or not np.isfinite(value):
            return value_text
        return value_text + (f" ({mcse_text})" if self._style == "parens" else f" ± {mcse_text}")

    def _mark(self, note: str) -> str:
        """The mark of a note. When the marks run out they are doubled, as in ††."""
        repeats, position = divmod(len(self._marks), len(_NOTE_MARKS))
        return self._marks.setdefault(note, _NOTE_MARKS[position] * (repeats + 1))


class Rounding(NamedTuple):
    """How all the values of one quantity are rounded, so that they line up."""

    places: int  # decimals
    power: int = 0  # the power of ten that is taken out of very small or very large numbers

    @classmethod
    def following(cls, values: ArrayLike, mcses: ArrayLike) -> "Rounding":
        """The rounding that suits the median MCSE. Exact values get up to four digits."""
        sizes, errors = (np.abs(np.asarray(x, float)) for x in (values, mcses))
        negligible = 1e-14 * np.nan_to_num(sizes, posinf=0).max()
        sizes, errors = (x[(x > negligible) & (x < np.inf)] for x in (sizes, errors))
        if not len(sizes) + len(errors):
            return cls(0)
        magnitude = math.floor(math.log10(max(np.median(x) for x in (sizes, errors) if len(x))))
        if len(errors):
            usual = places_for(np.median(errors))
            finest = -math.floor(math.log10(errors.min() / 0.95))
            places = min(max(usual, finest), usual + MOST_EXTRA_PLACES)
        else:
            most = 3 - magnitude
            enough = (k for k in range(most) if np.allclose(sizes, sizes.round(k), atol=0))
            places = next(enough, most)
        power = magnitude if magnitude < -5 or magnitude > 6 else 0
        return cls(max(places + power, 0), power)

    def for_one(self, mcse: float) -> "Rounding":
        """The same, but with fewer decimals for an MCSE of a thousand times the last decimal."""
        needed = places_for(mcse) + self.power if 0 < mcse < math.inf else self.places
        if needed < self.places - MOST_EXTRA_PLACES:
            return self._replace(places=max(needed, 0))
        return self

    def value(self, value: float) -> str:
        if not math.isfinite(value):
            return "n/a"
        text = f"{value / 10.0**self.power:z.{self.places}f}"
        if self.power:
            text += f"e{self.power}"
        return (text if len(text) < 14 else f"{value:.2e}").replace("-", "−")

    def error(self, mcse: float) -> str:
        """An MCSE. One that would round to zero is written as a bound, such as `<0.1`."""
        step = 10.0 ** (self.power - self.places)
        return f"<{self.value(step)}" if 1e-9 * step < mcse < step / 2 else self.value(mcse)

    def bound(self, mcse: float) -> str:
        """An MCSE rounded up, for a note that says that none is larger."""
        step = 10.0 ** (self.power - self.places)
        return self.value(math.ceil(mcse / step - 1e-9) * step if math.isfinite(mcse) else mcse)


def _ranks(frame: Frame, best: bool | str, z: float | None) -> dict[int, str]:
    """By the index of a row, `_BEST` or a note that says why it is not marked as best.

    `best` may give the direction for quantities that have none of their own.
    """
    if frame.remark:
        raise ResultsError(
            "best marks the winner of each scenario, and this table has averages. To compare the "
            "methods, use versus."
        )
    if frame.versus:
        raise ResultsError("best cannot be used with versus, because it marks values only.")
    better: dict[Quantity, Any] = {x: frame.names.better(x) for x in frame.quantities}
    if isinstance(best, str):
        better = {x: best if direction is None else direction for x, direction in better.items()}
    if all(direction is None for direction in better.values()):
        raise ResultsError(
            'The study does not say which way is better. Use best="lower" or best="higher".'
        )
    rows = frame.rows[~frame.rows.is_null & (frame.rows.measure != SECONDS)].dropna(subset="value")
    z = z or comparisons.critical(comparisons.pairs_in(rows))
    judge = comparisons.Judge(frame.names.results, z)
    groups = defaultdict(list)
    for row in rows.itertuples():
        groups[(row.outcome, row.measure), row.scenario].append(row)
    ranks: dict[int, str] = {}
    for (quantity, _), group in groups.items():
        if len(group) > 1 and better[quantity] is not None:
            ranks |= _ranks_in_scenario(judge, group, better[quantity])
    return ranks


def _ranks_in_scenario(judge: comparisons.Judge, rows: list[Any], better: Better) -> dict[int, str]:
    """Going from the best value to the worst, rows are best until one is clearly worse.

    A row is clearly worse if the best one beats it, or if it misses a target that the best one
    meets. A later row that is not clearly worse is only too noisy to tell, and gets a note. So does
    one that ties with another but fails far more often, since its value may be of the easy data.
    """
    ranks = {row.Index: _LIBERAL_NOTE for row in rows if judge.is_liberal(row)}
    rows = [row for row in rows if row.Index not in ranks]
    if not rows:
        return ranks
    leaders = list(judge.leaders(rows, better))
    for row in leaders:
        if any(judge.fails_more(row, other) for other in leaders):
            ranks[row.Index] = _FRAGILE_NOTE
    rows = [row for row in judge.ranked(rows, better) if row.Index not in ranks]
    tied = {row.Index for row in leaders}
    best = next(row for row in rows if row.Index in tied)
    rows = rows[[row.Index for row in rows].index(best.Index) :]
    if isinstance(better, float) and not (judge.failed_share(best) or judge.departs(best, better)):
        tied -= {row.Index for row in rows if judge.departs(row, better)}
    rank = _BEST
    for row in rows:
        if row.Index in tied:
            ranks[row.Index] = rank
        else:
            rank = _NOISY_NOTE
    return ranks

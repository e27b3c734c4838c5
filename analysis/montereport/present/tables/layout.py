"""Lay out the rows of a frame as a table, in no format yet."""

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
from montereport.present import frames, remarks, wording
from montereport.present.frames import ABSENT, UNDER_NULL, Dimension, Frame
from montereport.present.naming import SECONDS, Quantity
from montereport.present.wording import as_plain, capital, literal
from montereport.stats import comparisons
from montereport.stats.rounding import places_for, plain, with_mcse

# A table that is laid out, in no format yet.

PADDING = 2  # characters between columns
LONGEST_HEADING = 14  # beyond which one is wrapped, if its column is narrower


class Entry(NamedTuple):
    text: str = ""
    marks: str = ""  # of notes
    is_best: bool = False
    aside: str = ""  # in small print
    value: float = np.nan
    mcse: float = np.nan

    def __str__(self) -> str:
        return self.text + self.marks + (f" ({self.aside})" if self.aside else "")


@dataclass(frozen=True)
class TableLayout:
    """All its strings are words, as `wording` defines them."""

    stub_titles: list[str]
    stubs: list[tuple[str, ...]]  # for each row
    headings: list[tuple[str, ...]]  # for each column, from the top down
    entries: list[list[Entry]]
    caption: str = ""
    notes: tuple[str, ...] = ()
    is_sparse: bool = True

    @property
    def depth(self) -> int:
        return len(self.headings[0])

    def sparse_stubs(self) -> list[list[str]]:
        """A level is given once for its run of rows."""
        pairs = itertools.pairwise([(), *self.stubs])
        return [
            [
                "" if self.is_sparse and row[: k + 1] == last[: k + 1] else text
                for k, text in enumerate(row)
            ]
            for last, row in pairs
        ]

    def spans(self, depth: int) -> Iterator[tuple[str, int, int]]:
        """Each heading of one line, with the first column under it and their number."""
        start = 0
        for key, columns in itertools.groupby(self.headings, lambda each: each[: depth + 1]):
            yield key[-1], start, (count := len(list(columns)))
            start += count

    def widths(self) -> list[int]:
        """Of each column in characters, stubs first, if headings wrap."""
        columns = [
            (title, [row[k] for row in self.stubs]) for k, title in enumerate(self.stub_titles)
        ]
        for k, heading in enumerate(self.headings):
            columns.append(
                (heading[-1], [row[k].text + "00" * row[k].is_best for row in self.entries])
            )
        found = []
        for title, texts in columns:
            words = as_plain(title)
            least = max([min(len(words), LONGEST_HEADING), *map(len, words.split())])
            found.append(max([least, *(len(as_plain(text)) for text in texts)]))
        return found

    def parts(self, width: float) -> list["TableLayout"]:
        """Tables with the same rows, each of as many columns, or groups of them, as fit."""
        widths = [each + PADDING for each in self.widths()]
        room, widths = width - sum(widths[: len(self.stub_titles)]), widths[len(self.stub_titles) :]
        chosen: list[list[int]] = [[]]

        def fits(columns: list[int]) -> bool:
            return sum(widths[k] for k in columns) <= room

        for _, start, count in self.spans(0):
            group = list(range(start, start + count))
            if not fits(chosen[-1] + group):
                chosen.append([])
            for column in group:
                chosen += [[]] * (not fits([*chosen[-1], column]))
                chosen[-1].append(column)
            chosen += [[]] * (not fits(group))  # what is left of a group stands alone
        return [self.of(range(len(self.stubs)), columns) for columns in chosen if columns]

    def of(self, rows: range, columns: list[int]) -> "TableLayout":
        """Some columns, and those of the rows that have anything in them."""
        kept = [row for row in rows if any(self.entries[row][k].text for k in columns)]
        return replace(
            self,
            stubs=[self.stubs[row] for row in kept],
            headings=[self.headings[k] for k in columns],
            entries=[[self.entries[row][k] for k in columns] for row in kept],
        )


# The numbers of one quantity, rounded alike.

MOST_EXTRA = 2  # decimals beyond those of the usual MCSE, so that a smaller one shows


class Rounding(NamedTuple):
    places: int
    power: int = 0  # of ten, that is taken out of very small or large numbers

    @classmethod
    def following(cls, values: ArrayLike, mcses: ArrayLike) -> "Rounding":
        """By the median MCSE. With none, exact values get up to four digits."""
        sizes, errors = (np.abs(np.asarray(x, float)) for x in (values, mcses))
        sizes, errors = (
            x[(x > 1e-14 * np.nan_to_num(sizes, posinf=0).max()) & (x < np.inf)]
            for x in (sizes, errors)
        )
        if not len(sizes) + len(errors):
            return cls(0)
        size = math.floor(math.log10(max(np.median(x) for x in (sizes, errors) if len(x))))
        if len(errors):
            usual, finest = (
                places_for(np.median(errors)),
                -math.floor(math.log10(errors.min() / 0.95)),
            )
            places = min(max(usual, finest), usual + MOST_EXTRA)
        else:
            exact = (k for k in range(3 - size) if np.allclose(sizes, sizes.round(k), atol=0))
            places = next(exact, 3 - size)
        power = size if size < -5 or size > 6 else 0
        return cls(max(places + power, 0), power)

    def for_one(self, mcse: float) -> "Rounding":
        """A value that is a thousand times rougher than the last decimal is rounded by itself."""
        own = places_for(mcse) + self.power if 0 < mcse < math.inf else self.places
        return self._replace(places=max(own, 0)) if own < self.places - MOST_EXTRA else self

    def value(self, value: float) -> str:
        if not math.isfinite(value):
            return "n/a"
        text = f"{value / 10.0**self.power:z.{self.places}f}" + (
            f"e{self.power}" if self.power else ""
        )
        return (text if len(text) < 14 else f"{value:.2e}").replace("-", "−")

    def error(self, mcse: float) -> str:
        least = 10.0 ** (self.power - self.places)
        return f"<{self.value(least)}" if 1e-9 * least < mcse < least / 2 else self.value(mcse)

    def bound(self, mcse: float) -> str:
        """Rounded up, so that no MCSE is above it."""
        least = 10.0 ** (self.power - self.places)
        return self.value(math.ceil(mcse / least - 1e-9) * least if math.isfinite(mcse) else mcse)


# Which values of a table are marked as best, and which could be mistaken for that.

BEST = "best"
NOISY = "too uncertain to be called worse than the best"
LIBERAL = "this test rejects too often where the null hypothesis holds, so it is not ranked"


def rank(frame: Frame, best: bool | str, z: float | None) -> dict[int, str]:
    """BEST or a note, by the index of the row. `best` may give the direction of a plain mean."""
    if frame.versus:
        raise ResultsError("best marks values, and not their differences.")
    senses: dict[Quantity, Any] = {each: frame.names.better(each) for each in frame.quantities}
    if isinstance(best, str):
        senses = {each: best if sense is None else sense for each, sense in senses.items()}
    if all(sense is None for sense in senses.values()):
        raise ResultsError('Say which way is better: best="lower" or best="higher".')
    rows = frame.rows[~frame.rows.is_null & (frame.rows.measure != SECONDS)].dropna(subset="value")
    judge = comparisons.Judge(
        frame.names.results, z or comparisons.critical(comparisons.pairs_in(rows))
    )
    rivals, found = defaultdict(list), dict[int, str]()
    for row in rows.itertuples():
        rivals[(row.outcome, row.measure), row.scenario].append(row)
    for (quantity, _), some in rivals.items():
        if len(some) > 1 and senses[quantity] is not None:
            found |= _in_scenario(judge, some, senses[quantity])
    return found


def _in_scenario(judge: comparisons.Judge, rows: list[Any], better: Better) -> dict[int, str]:
    """A tie ends at the first that is clearly beaten, or off a target that the best meets."""
    found = {row.Index: LIBERAL for row in rows if judge.is_liberal(row)}
    rows = sorted(
        (x for x in rows if x.Index not in found), key=lambda x: comparisons.loss(x.value, better)
    )
    tied = {row.Index for row in judge.leaders(rows, better)} if rows else set()
    if isinstance(better, float) and rows and not judge.departs(rows[0], better):
        tied -= {row.Index for row in rows if judge.departs(row, better)}
    mark = BEST
    for row in rows:
        if row.Index in tied:
            found[row.Index] = mark
        else:
            mark = NOISY
    return found


# Lay the rows of a frame out as a sheet.

STYLES = {"parens": "parens", "pm": "pm", "±": "pm", "footnote": "footnote"}
MOST_ENTRIES = 100_000
_MARKS = "†‡§¶#"
_FEWER = "some replicates have no value or were left out"


@dataclass(frozen=True)
class TableOptions:
    """What `Results.table` was asked for. A report also sets the last two."""

    rows: str | Sequence[str] | None = None
    columns: str | Sequence[str] | None = None
    mcse: str = "parens"
    digits: int | str | None = None
    percent: bool | Collection[str] = False
    best: bool | str = False
    caption: str = ""
    z: float | None = None  # for ties, in place of the table's own
    has_asides: bool = False  # theory, and the number of replicates where some are missing

    def __post_init__(self) -> None:
        if self.mcse not in STYLES:
            raise ResultsError(f'mcse is "parens", "pm" or "footnote", not {self.mcse!r}.')
        if self.best not in (True, False, "lower", "higher"):
            raise ResultsError(f'best is True, False, "lower" or "higher", not {self.best!r}.')
        if self.digits not in (None, "each", *range(16)):
            raise ResultsError(f'digits is a number of decimals, or "each", not {self.digits!r}.')


def lay_out(frame: Frame, plan: TableOptions) -> TableLayout:
    down, across, fixed = _sides(frame, plan)
    count = len(frame.rows)
    row_keys, column_keys = frames.keys(down, count), frames.keys(across, count)
    rows, columns = (
        sorted(set(keys), key=_order(side))
        for keys, side in ((row_keys, down), (column_keys, across))
    )
    if len(rows) * len(columns) > MOST_ENTRIES:
        raise ResultsError(
            f"The table would have over {MOST_ENTRIES:,} entries. Narrow it with where."
        )
    writer = _Writer(frame, plan)
    entries = dict(zip(zip(row_keys, column_keys, strict=True), writer.entries(), strict=True))

    def text(dimension: Dimension, code: int, is_heading: bool) -> str:
        if code == ABSENT:
            return ""
        words = dimension.setting(code) if is_heading else dimension.texts[code]
        return words + " (%)" * (dimension.name == "measure" and writer.is_percent(dimension, code))

    return TableLayout(
        [each.title for each in down],
        [tuple(text(*pair, False) for pair in zip(down, key, strict=True)) for key in rows],
        [tuple(text(*pair, True) for pair in zip(across, key, strict=True)) for key in columns],
        [[entries.get((row, column), Entry()) for column in columns] for row in rows],
        wording.label(plan.caption),
        tuple(filter(None, [_subject(frame, fixed, writer), *writer.notes()])),
    )


def _order(side: list[Dimension]) -> Any:
    """A method that lacks a parameter comes after those that have it."""
    return lambda key: [
        len(d.levels) if code == ABSENT else code for d, code in zip(side, key, strict=True)
    ]


def _sides(
    frame: Frame, plan: TableOptions
) -> tuple[list[Dimension], list[Dimension], list[Dimension]]:
    """The dimensions of the rows, those of the columns, and those with a single level.

    Whatever varies gets a place, so no values are ever pooled.
    """
    rows, columns = (
        [x] if isinstance(x, str) else list(x or ()) for x in (plan.rows, plan.columns)
    )
    for name in (name for name in rows + columns if (rows + columns).count(name) > 1):
        raise ResultsError(f"'{name}' is named twice among the rows and columns.")
    every = frame.dimensions(rows + columns)
    rest = [name for name, each in every.items() if each.varies and name not in rows + columns]
    if plan.columns is None and plan.rows is not None:
        columns, rest = sorted(rest, key=lambda name: name != "measure"), []
    elif plan.columns is None:
        columns = [
            "measure" if every["measure"].varies or len(every["method"].levels) > 6 else "method"
        ]
    if not columns:
        columns = [name for name in ("measure", "method") if name not in rows][:1] or [rows.pop()]
    rest = [name for name in rest if name not in columns]
    last = [name for name in rest if name == "method"]
    rows = (
        sorted((name for name in rest if name not in last), key=lambda name: name != "measure")
        + rows
        + last
    )
    fixed = [each for name, each in every.items() if name not in rows + columns]
    return [every[name] for name in rows], [every[name] for name in columns], fixed


def _subject(frame: Frame, fixed: list[Dimension], writer: "_Writer") -> str:
    """What the table is of, as far as its headings do not say."""
    what = [
        each.texts[0] + " (%)" * writer.is_percent(each, 0)
        for each in fixed
        if each.name == "measure"
    ]
    what += [f"{'d' if what else 'D'}ifferences from {frame.versus}"] * bool(frame.versus)
    whole = frame.names.results.data.manifest
    chosen = [
        x for x in fixed if len((whole.factors | {"method": whole.methods}).get(x.name, ())) > 1
    ]
    what += [each.setting(0) for each in chosen]
    return f"{', '.join(what)}." if what else ""


class _Writer:
    def __init__(self, frame: Frame, plan: TableOptions):
        self._frame, self._plan, self._style = frame, plan, STYLES[plan.mcse]
        self._marks: dict[str, str] = {}
        self._scales = {each: 100 if self._wants_percent(each) else 1 for each in frame.quantities}
        self._roundings, self._largest = {}, {}
        groups: Any = frame.rows.groupby(["outcome", "measure"], sort=False)
        for quantity, rows in groups:
            values, mcses = (self._scales[quantity] * rows[name] for name in ("value", "mcse"))
            is_given = isinstance(plan.digits, int)
            self._roundings[quantity] = (
                Rounding(int(plan.digits or 0)) if is_given else Rounding.following(values, mcses)
            )
            self._largest[quantity] = mcses.max()

    def entries(self) -> list[Entry]:
        ranks = rank(self._frame, self._plan.best, self._plan.z) if self._plan.best else {}
        return [self._entry(row, ranks.get(row.Index)) for row in self._frame.rows.itertuples()]

    def is_percent(self, dimension: Dimension, code: int) -> bool:
        level = dimension.levels[code]
        return any(
            scale == 100 and level in (each, each[1]) for each, scale in self._scales.items()
        )

    def notes(self) -> list[str]:
        """To be asked for after the entries."""
        frame, results = self._frame, self._frame.names.results
        reps = sorted({results.record.scenarios[index].reps for index in frame.rows.scenario})
        basis = f"{reps[0]:,}{f' to {reps[-1]:,}' * (len(reps) > 1)} replicates"
        if self._style == "footnote":
            bounds = [
                self._roundings[each].bound(self._largest[each])
                + (f" for {frame.names.quantity(each)}" if len(frame.quantities) > 1 else "")
                for each in frame.quantities
            ]
            notes = [f"From {basis}. Monte Carlo standard errors are at most {', '.join(bounds)}."]
        else:
            place = "are in parentheses" if self._style == "parens" else "follow ±"
            notes = [f"From {basis}. Monte Carlo standard errors {place}."]
        if self._plan.best:
            notes.append(
                "Bold: the best method of a scenario and any that tie with it, by paired "
                "differences that allow for the number of comparisons. One that clearly misses a "
                "target which the best meets does not tie."
            )
        notes += [
            f"{mark} {capital(literal(note)).replace('3/n_reps', '3 ÷ the number of replicates')}."
            for note, mark in self._marks.items()
        ]
        if "precision_gain" in frame.rows and frame.rows.precision_gain.notna().any():
            notes.append("Averages are adjusted by control variates.")
        return [*notes, remarks.on_exclusions(results, frame.names.method)]

    def _wants_percent(self, quantity: Quantity) -> bool:
        percent = self._plan.percent
        if isinstance(percent, bool):
            return percent and self._frame.names.is_share(quantity)
        return not {*quantity}.isdisjoint([percent] if isinstance(percent, str) else percent)

    def _entry(self, row: Any, rank: str | None) -> Entry:
        scale, rounding = (
            self._scales[row.outcome, row.measure],
            self._roundings[row.outcome, row.measure],
        )
        value, mcse = scale * row.value, scale * row.mcse
        if self._plan.digits is None:
            rounding = rounding.for_one(mcse)
        first, second = rounding.value(value), rounding.error(mcse)
        if self._plan.digits == "each":
            first, _, second = with_mcse(value, mcse).partition(" ± ")
            if first.startswith("("):  # they share a power of ten
                first, second = first[1:] + second.partition(")")[2], second.replace(")", "")
        if self._style != "footnote" and second and np.isfinite(value):
            first += f" ({second})" if self._style == "parens" else f" ± {second}"
        notes = [row.note] * isinstance(row.note, str) + [UNDER_NULL] * row.is_null
        notes += [rank] if rank not in (None, BEST) else []
        asides = []
        if self._plan.has_asides:
            asides += [f"from {row.n_reps:,}"] * bool(row.n_failed and np.isfinite(value))
            asides += [f"theory {plain(scale * row.theory)}"] * bool(np.isfinite(row.theory))
        elif row.n_failed:
            notes.append(_FEWER)
        return Entry(
            first,
            "".join(map(self._mark, notes)),
            rank == BEST,
            ", ".join(asides),
            value,
            mcse,
        )

    def _mark(self, note: str) -> str:
        turn, place = divmod(len(self._marks), len(_MARKS))
        return self._marks.setdefault(note, _MARKS[place] * (turn + 1))

"""Lay the rows of a frame out as a sheet."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from montereport.present import frames, remarks, wording
from montereport.present.frames import ABSENT, Dimension, Frame
from montereport.present.naming import Quantity
from montereport.present.selection import UNDER_NULL
from montereport.present.tabular import ranking
from montereport.present.tabular.numbers import Rounding
from montereport.present.tabular.sheet import Entry, Sheet
from montereport.present.wording import capital, literal
from montereport.stats.rounding import plain, with_mcse
from montereport.tables.exceptions import ResultsError

STYLES = {"parens": "parens", "pm": "pm", "±": "pm", "footnote": "footnote"}
MOST_ENTRIES = 100_000
_MARKS = "†‡§¶#"
_FEWER = "some replicates have no value or were left out"


@dataclass(frozen=True)
class Plan:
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


def lay_out(frame: Frame, plan: Plan) -> Sheet:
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

    return Sheet(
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


def _sides(frame: Frame, plan: Plan) -> tuple[list[Dimension], list[Dimension], list[Dimension]]:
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
    def __init__(self, frame: Frame, plan: Plan):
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
        ranks = ranking.rank(self._frame, self._plan.best, self._plan.z) if self._plan.best else {}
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
        notes += [rank] if rank not in (None, ranking.BEST) else []
        asides = []
        if self._plan.has_asides:
            asides += [f"from {row.n_reps:,}"] * bool(row.n_failed and np.isfinite(value))
            asides += [f"theory {plain(scale * row.theory)}"] * bool(np.isfinite(row.theory))
        elif row.n_failed:
            notes.append(_FEWER)
        return Entry(
            first,
            "".join(map(self._mark, notes)),
            rank == ranking.BEST,
            ", ".join(asides),
            value,
            mcse,
        )

    def _mark(self, note: str) -> str:
        turn, place = divmod(len(self._marks), len(_MARKS))
        return self._marks.setdefault(note, _MARKS[place] * (turn + 1))

"""What tables and plots show for a space, whose scenarios are too many to list.

They show a measure along one factor, averaged over the others.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from montereport.errors import Missing
from montereport.io.ranges import Interval
from montereport.present.frames import ABSENT, Dimension, Frame
from montereport.present.naming import Names, Quantity
from montereport.stats import smoothing
from montereport.stats.bases import covariates
from montereport.stats.estimates import Z
from montereport.stats.smoothing import Averages, Smoother, Values

MOST_LISTED = 24  # scenarios of a space that are shown one by one
TABLE_LEVELS, CURVE_LEVELS, BANDS = 5, 81, 3  # of a range
FACTOR, LEVEL = "(factor)", "(level)"  # the dimensions of a table along each factor in turn
MEANING = (
    "Each value is an average over any other factors, and along a range it is read from a smooth "
    "curve."
)
MOST_SMOOTHERS = 100  # that are kept for the other methods and measures of a report or a page
_SMOOTHERS: WeakKeyDictionary[Names, dict[Any, Smoother]] = WeakKeyDictionary()


def is_space(names: Names, rows: pd.DataFrame | None = None) -> bool:
    count = len(names.record.scenarios) if rows is None else rows.scenario.nunique()
    return bool(names.record.ranges) and count > MOST_LISTED


def in_bands(frame: Frame, dimension: Dimension) -> Dimension:
    """A range as three stretches of equal length. Any other dimension is returned as it is."""
    interval = frame.names.record.ranges.get(dimension.name)
    if interval is None or len(dimension.levels) <= BANDS:
        return dimension
    cuts = _round_levels(interval, BANDS + 1)
    texts = [frame.names.level(cut) for cut in cuts]
    words = {k: f"{texts[k]} to under {texts[k + 1]}" for k in range(len(cuts) - 2)}
    words[len(cuts) - 2] = f"{texts[-2]} to {texts[-1]}"
    bands = np.searchsorted(cuts[1:-1], np.array(dimension.levels)[dimension.codes], "right")
    return Dimension.of(dimension.name, dimension.title, words, bands.tolist())


def _round_levels(interval: Interval, count: int) -> list[Any]:
    first, last = interval.positions([interval.low, interval.high])
    is_short = not interval.log and math.log10(interval.high - interval.low) % 1 < 0.5  # 0.25 of 1
    low, *inner, high = interval.levels(np.linspace(first, last, count), digits=2 + is_short)
    if interval.whole and interval.log:
        inner = [int(float(f"{level:.2g}")) for level in inner]
    return sorted({low, *(level for level in inner if low < level < high), high})


class Along:
    """The rows of one quantity and method, to be averaged along any dimension of their frame."""

    def __init__(self, frame: Frame, rows: pd.DataFrame):
        self.rows = rows = rows[np.isfinite(rows.value) & ~rows.is_null]
        self._frame, mcse = frame, rows.mcse.fillna(0).to_numpy(float)
        errors = frame.simulated_errors(rows) if len(rows) and frame.has_related_errors else None
        self._values = Values(rows.value.to_numpy(float), mcse, errors)

    def at(self, x: Dimension, count: int, z: float = Z) -> pd.DataFrame:
        """A row for each level of `x`, or for `count` levels of a range. There may be none."""
        codes, values = x.codes[self.rows.index], self._values
        interval = self._frame.names.record.ranges.get(x.name)
        theory = Values(self.rows.theory.to_numpy(float), np.zeros(len(codes)))
        both = [values, theory] if np.isfinite(theory.value).all() else [values]
        if not len(codes) or ABSENT in codes:
            return pd.DataFrame()
        if interval is None:
            distinct, nearest = np.unique(codes, return_inverse=True)
            levels = [x.levels[code] for code in distinct]
            averages = [self._smoother(x.name, codes).averages(y, distinct) for y in both]
        elif len(codes) >= smoothing.FEWEST and codes.min() < codes.max():
            own = np.array(x.levels)[codes]
            interval = interval.filled_by(set(own.tolist()))
            if count == CURVE_LEVELS:
                levels = sorted(set(interval.levels(np.linspace(0, 1, count))))
            else:
                levels = _round_levels(interval, count)
            places, at = interval.positions(own), interval.positions(levels)
            nearest = np.searchsorted((at[1:] + at[:-1]) / 2, places)
            averages = [
                self._smoother(x.name, places).averages(y, at, self._may_be_log) for y in both
            ]
        else:
            return pd.DataFrame()
        counts = {  # of the scenarios that are nearest to each level
            name: np.bincount(nearest, self.rows[name], len(levels)).astype(int)
            for name in ("n_reps", "n_failed")
        }
        return self._table(averages, z).assign(level=pd.Series(levels, dtype=object), **counts)

    def varies(self, x: Dimension) -> bool:
        return len(np.unique(x.codes[self.rows.index])) > 1

    def overall(self, z: float = Z) -> Any:
        """The average over all the scenarios, as a row."""
        codes = np.zeros(len(self.rows), int)
        return self._table([self._smoother("", codes).averages(self._values, codes[:1])], z).iloc[0]

    def _smoother(self, name: str, places: np.ndarray) -> Smoother:
        names, scenarios = self._frame.names, self.rows.scenario.to_numpy()
        known, key = _SMOOTHERS.setdefault(names, {}), (name, scenarios.tobytes(), places.tobytes())
        if key not in known:
            if len(known) >= MOST_SMOOTHERS:
                known.clear()
            levels, ranges = (
                [names.record.scenarios[k].levels for k in scenarios],
                names.record.ranges,
            )
            known[key] = Smoother(
                places, covariates(pd.DataFrame(levels), ranges, name), name in ranges
            )
        return known[key]

    def _table(self, averages: list[Averages], z: float) -> pd.DataFrame:
        own, is_share = averages[0], self._frame.names.is_share(self._quantity)
        bounds = (0, 1) if is_share and not self._frame.versus else (-np.inf, np.inf)
        value, lower, upper = (np.clip(x, *bounds) for x in (own.value, *own.interval(z)))
        theory = np.clip(averages[1].value, *bounds) if averages[1:] else np.nan
        columns = {"value": value, "mcse": own.mcse, "lower": lower, "upper": upper}
        return pd.DataFrame(columns | {"theory": theory})

    @property
    def _quantity(self) -> Quantity:
        return self.rows.outcome.iloc[0], self.rows.measure.iloc[0]

    @property
    def _may_be_log(self) -> bool:
        has_target = self._frame.target(self._quantity) is not None
        return not (has_target or self._frame.names.is_share(self._quantity))


class AveragedFrame(Frame):
    """A frame of averages, along each factor in turn or along the factors that are `named`.

    The first range that is named gets a curve, and any other is cut into bands. Each row has the
    `factor` and `level` that it is at, and its interval is at the critical value `z`.
    """

    remark = MEANING

    def __init__(self, frame: Frame, named: Collection[str] = (), z: float = Z):
        names, dimensions = frame.names, frame.dimensions(named)
        chosen = [name for name in named if name in names.record.factors]
        chosen.sort(key=lambda name: name not in names.record.ranges)
        self._splits = [in_bands(frame, dimensions[name]) for name in chosen[1:]]
        self._is_one = bool(chosen)
        along = [dimensions[name] for name in chosen[:1] or names.varying_factors]
        if not (tables := [x for x in self._tables(frame, along, z) if "value" in x]):
            raise Missing("Too few scenarios have a value for a curve. Split them less finely.")
        super().__init__(names, pd.concat(tables), frame.versus)

    def _tables(self, frame: Frame, along: Sequence[Dimension], z: float) -> Iterator[pd.DataFrame]:
        columns = ["outcome", "measure", "method", *(f"({x.name})" for x in self._splits)]
        rows = frame.rows.assign(**{f"({x.name})": x.codes for x in self._splits})
        for _, group in rows.groupby(columns, sort=False):
            own = Along(frame, group)
            common = group.iloc[0][["scenario", *columns]].to_dict()
            for x in along if self._is_one else (x for x in along if own.varies(x)):
                yield own.at(x, TABLE_LEVELS, z).assign(factor=x.name, **common)

    def dimensions(self, named: Collection[str] = ()) -> dict[str, Dimension]:
        names, rows, factors = self.names, self.rows, self.names.record.factors
        others = super().dimensions(named).items()
        kept = {name: x for name, x in others if len(factors.get(name, ())) < 2}
        places = [*zip(rows.factor, rows.level, strict=True)]

        def position(place: tuple[str, Any]) -> tuple[int, Any]:
            name, level = place
            return [*factors].index(name), factors[name].index(level) if type(
                level
            ) is str else level

        texts = {place: names.level(place[1]) for place in sorted(set(places), key=position)}
        if self._is_one:
            name = places[0][0]
            own = [Dimension.of(name, names.of(name), texts, places)]
        else:
            titles = {name: names.of(name) for name in factors}
            own = [Dimension.of(FACTOR, "Factor", titles, rows.factor)]
            own.append(Dimension.of(LEVEL, "Level", texts, places))
        for x in self._splits:
            own.append(Dimension.of(x.name, x.title, dict(enumerate(x.texts)), rows[f"({x.name})"]))
        return {x.name: x for x in own} | kept


def for_table(frame: Frame, named: Collection[str] = ()) -> Frame:
    return AveragedFrame(frame, named) if is_space(frame.names, frame.rows) else frame

"""Turn a request for a plot into one, and choose whatever it leaves open."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from montereport.errors import Missing, ResultsError, hint
from montereport.present import frames
from montereport.present.frames import Dimension, Frame, Versus
from montereport.present.naming import Names
from montereport.present.plots import axes, palette
from montereport.present.plots.canvas import Canvas, Drawn
from montereport.present.plots.charts import Chart
from montereport.present.plots.singles import Singles
from montereport.present.wording import sentences
from montereport.stats.estimates import Z

CHARTS = ("line", "lollipop", "nested_loop", "heat")
# Each plot of single replicates, with the measure that a cell must have to be in it
SINGLES = {
    "distribution": "mean",
    "zip": "coverage",
    "se": "model_se",
    "pairs": "mean",
    "ecdf": "power",
}
MOST_PANELS = 12  # of a layout that was not asked for
MOST_CURVES = 72  # in all those panels together
MOST_LOLLIPOPS = 60
MOST_HUES = 6  # methods, beyond which a parameter goes on the axis


@dataclass(frozen=True)
class PlotOptions:
    """What `Results.plot` was asked for."""

    kind: str | None = None
    x: str | None = None
    hue: str | None = None
    col: str | None = None
    row: str | None = None
    scale: str | None = None
    xscale: str | None = None
    style: str = "colour"
    width: float = palette.WIDTH
    height: float | None = None
    ax: Any = None

    def __post_init__(self) -> None:
        choices: dict[str, tuple[Any, ...]] = {
            "kind": (None, *CHARTS, *SINGLES),
            "scale": (None, *axes.SCALES),
            "xscale": (None, "linear", "log"),
            "style": ("colour", "color", "grey", "gray"),
        }
        for name, known in choices.items():
            if (given := getattr(self, name)) not in known:
                listed = ", ".join(filter(None, known))
                raise ResultsError(
                    f"There is no {name} {given!r}.{hint(given, known[1:])} Choose from: {listed}."
                )
        for size in (self.width, self.height or 1):
            if not (isinstance(size, int | float) and 1 <= size <= 100):
                raise ResultsError(
                    f"width and height are in inches, from 1 to 100, unlike {size!r}."
                )
        if len(set(self.named)) < len(self.named):
            raise ResultsError("x, hue, col and row must all differ.")

    @property
    def named(self) -> list[str]:
        return [name for name in (self.x, self.hue, self.col, self.row) if name is not None]

    def canvas(self) -> Canvas:
        return Canvas(self.width, self.height, self.style in ("grey", "gray"), self.ax)


def draw(names: Names, what: Any, outcome: Any, versus: Versus, order: PlotOptions) -> Drawn:
    """`what` is a measure, several, or the kind of a plot of single replicates."""
    if (
        isinstance(what, str)
        and what in SINGLES
        and what not in names.results.measures
        and order.kind is None
    ):
        what, order = None, replace(order, kind=what)
    if order.kind in SINGLES:
        is_outcome = isinstance(what, str) and what not in names.results.measures
        return of_replicates(names, what if is_outcome else outcome, versus, order)
    return of_frame(frames.select(names, what, outcome, versus), order)


def of_frame(frame: Frame, order: PlotOptions) -> Drawn:
    if not frame.rows.value.notna().any():
        raise Missing("There is no value to draw.")
    if order.kind in (None, "line") and order.x is None:
        order = _chosen(frame, order)
    every = frame.dimensions(order.named)
    hue = order.hue or ("method" if "method" not in order.named else None)
    rest = [each for name, each in every.items() if each.varies and name not in (*order.named, hue)]
    if hue is None and rest and order.kind != "heat":
        hue = min(
            (each.name for each in rest if each.name != "measure"),
            key=lambda name: len(every[name].levels),
            default=None,
        )
    down, across = ([every[name]] if name else [] for name in (order.row, order.col))
    if len({measure for _, measure in frame.quantities}) > 1:
        if order.kind in ("nested_loop", "heat") or "measure" in (order.x, order.hue):
            raise ResultsError("Several measures need a panel each, in a line or lollipop plot.")
        down = [every["measure"]] * ("measure" not in order.named) + down
    rest = [each for each in rest if each.name != hue and each not in down]
    roles = (every[name] if name else None for name in (order.x, hue))
    chart = Chart(
        frame,
        order.canvas(),
        next(roles),
        next(roles),
        down,
        across,
        rest,
        order.scale,
        order.xscale,
    )
    return getattr(chart, order.kind or "line")()


def _chosen(frame: Frame, order: PlotOptions) -> PlotOptions:
    """Curves along the numeric dimension with most levels, if that leaves few and full panels."""
    record, options = frame.names.record, []
    for name in (name for name in (*record.parameters, *record.factors) if name not in order.named):
        every = frame.dimensions([*order.named, name])
        hue = every[order.hue or "method"]
        others = [
            each for each in every.values() if each.varies and each.name not in (name, hue.name)
        ]
        panels, levels = len(set(frames.keys(others, len(frame.rows)))), len(every[name].levels)
        fits = panels <= MOST_PANELS and panels * len(hue.levels) <= MOST_CURVES
        is_full = (
            levels > 2 and (len(record.methods) > MOST_HUES or not record.factors)
            if name in record.parameters
            else 2 * panels <= frame.rows.scenario.nunique() * len(frame.quantities)
        )
        if every[name].varies and (
            order.kind == "line" or (every[name].is_numeric and fits and is_full)
        ):
            options.append(((every[name].is_numeric, levels), name))
    if options:
        return replace(order, kind="line", x=max(options, key=lambda option: option[0])[1])
    is_few = len(frame.rows) <= MOST_LOLLIPOPS or frame.rows.scenario.nunique() == 1
    return replace(order, kind="lollipop" if is_few or len(frame.quantities) > 1 else "nested_loop")


def of_replicates(names: Names, outcome: Any, versus: Versus, order: PlotOptions) -> Drawn:
    kind, record = str(order.kind), names.record
    if order.named or order.scale or order.xscale:
        raise ResultsError(f"A {kind} plot lays itself out by scenario. Narrow it with where.")
    try:
        every = frames.select(names, SINGLES[kind], outcome)
    except Missing as error:
        raise Missing(f"A {kind} plot needs an outcome with a {SINGLES[kind]}. {error}") from None
    rows = every.rows[every.rows.outcome == every.quantities[0][0]].dropna(subset="value")
    if kind == "pairs":
        versus = versus or record.reference_method
        if not record.is_paired or not isinstance(versus, str):
            raise ResultsError("A pairs plot needs matched replicates, and a method for versus.")
        rows = rows[rows.method != versus]
    if kind == "ecdf" and rows.is_null.any():
        rows = rows[rows.is_null]
    if rows.empty:
        raise Missing("There is no value to draw.")
    methods, total = rows.method.nunique(), rows.scenario.nunique()
    most = (
        max(1, min(4, 12 // methods))
        if kind in ("zip", "se", "pairs")
        else 6
        if methods <= 6
        else 3
    )
    chosen = _telling(names, rows, most)
    frame = Frame(names, rows[rows.scenario.isin(chosen)])
    dimensions: dict[str, Dimension] = frame.dimensions()
    scenario = [dimensions[name] for name, levels in record.factors.items() if len(levels) > 1]
    singles = Singles(frame, order.canvas(), dimensions["method"], scenario)
    drawn = singles.pairs(str(versus)) if kind == "pairs" else getattr(singles, kind)()
    extent = (
        f"It shows {len(chosen)} of the {total:,} scenarios, first those in which the methods miss "
        "their targets or differ most."
    )
    return drawn._replace(reading=sentences(drawn.reading, extent * (len(chosen) < total)))


def _telling(names: Names, rows: pd.DataFrame, most: int) -> list[int]:
    """In turn the worst by each measure that has a target, and where the methods differ most."""
    summary, outcome = names.results.numbered(names.results.summary), rows.outcome.iloc[0]
    summary = summary[(summary.outcome == outcome) & summary.scenario.isin(rows.scenario)]
    rankings = []
    for measure in ("coverage", "bias", "type_i_error", "relative_se_error", "mse", "mean"):
        own, target = summary[summary.measure == measure], names.target((outcome, measure))
        centre = own.groupby("scenario").value.transform("median") if target is None else target
        reach = np.where(own.value > centre, own.value - own.lower, own.upper - own.value)
        scores = (Z * (own.value - centre).abs() / reach).groupby(own.scenario).max().dropna()
        if len(scores):
            rankings.append(scores.sort_values(ascending=False, kind="stable"))
    clear = [[k for k, score in scores.items() if score > 3] for scores in rankings]
    in_turn = [each[rank] for rank in range(most) for each in clear if rank < len(each)]
    every = sorted(set(rows.scenario))
    spread = [every[math.floor(k)] for k in np.linspace(0, len(every) - 1, most)]
    return sorted(list(dict.fromkeys([*in_turn, *spread]))[:most])

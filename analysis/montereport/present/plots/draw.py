"""Turn a request for a plot into a figure, and choose whatever the request leaves open."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from montereport.errors import Missing, ResultsError, hint
from montereport.present import averages, frames
from montereport.present.frames import Frame, Versus
from montereport.present.naming import Names
from montereport.present.plots import axes, palette
from montereport.present.plots.canvas import Canvas, Plot
from montereport.present.plots.charts import Chart
from montereport.present.plots.replicates import ReplicateChart
from montereport.present.plots.space import SpaceChart
from montereport.present.wording import sentences
from montereport.stats.estimates import Z

MEASURE_KINDS = ("line", "lollipop", "nested_loop", "heat")  # each is a method of `Chart`
# Each is a method of `ReplicateChart`, with the measure that a cell must have to be drawn.
REPLICATE_KINDS = {
    "distribution": "mean",
    "zip": "coverage",
    "se": "model_se",
    "pairs": "mean",
    "ecdf": "power",
    "ranks": "rank_non_uniformity",
}
# The limits of a layout that is chosen here, and not by the user.
MOST_PANELS = 12
MOST_CURVES = 72  # in all panels together
MOST_LOLLIPOPS = 60
MOST_HUES = 6  # with more methods than this, one of their parameters may go on the x axis

_NO_VALUES = "There is nothing to draw, because the chosen measure has no value in these results."


@dataclass(frozen=True)
class PlotOptions:
    """The arguments of `Results.plot` that say how to draw."""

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
            "kind": (None, *MEASURE_KINDS, *REPLICATE_KINDS),
            "scale": (None, *axes.SCALES),
            "xscale": (None, "linear", "log"),
            "style": ("colour", "color", "grey", "gray"),
        }
        for name, allowed in choices.items():
            if (given := getattr(self, name)) not in allowed:
                known = list(filter(None, allowed))
                raise ResultsError(
                    f"There is no {name} {given!r}.{hint(given, known)} "
                    f"Choose from: {', '.join(known)}."
                )
        for size in (self.width, self.height or 1):
            if not (isinstance(size, int | float) and 1 <= size <= 100):
                raise ResultsError(
                    f"width and height must be numbers of inches from 1 to 100, not {size!r}."
                )
        if len(set(self.named)) < len(self.named):
            raise ResultsError("x, hue, col and row must all differ.")

    @property
    def named(self) -> list[str]:
        """The dimensions that were given a place."""
        return [name for name in (self.x, self.hue, self.col, self.row) if name is not None]

    def canvas(self) -> Canvas:
        return Canvas(self.width, self.height, self.style in ("grey", "gray"), self.ax)


def draw(names: Names, what: Any, outcome: Any, versus: Versus, options: PlotOptions) -> Plot:
    """`what` is one or more measures, or else an outcome or the kind of a plot of replicates."""
    is_other_name = isinstance(what, str) and what not in names.results.measures
    if is_other_name and what in REPLICATE_KINDS and options.kind is None:
        return draw_replicates(names, outcome, versus, replace(options, kind=what))
    if options.kind in REPLICATE_KINDS:
        return draw_replicates(names, what if is_other_name else outcome, versus, options)
    return draw_measures(frames.select(names, what, outcome, versus), options)


def draw_measures(frame: Frame, options: PlotOptions) -> Plot:
    if not frame.rows.value.notna().any():
        raise Missing(_NO_VALUES)
    is_space = averages.is_space(frame.names, frame.rows)
    if is_space and frame.rows.is_null.any():  # a type I error is no part of an average power
        frame = Frame(frame.names, frame.rows[~frame.rows.is_null], frame.versus)
        return draw_measures(frame, options)
    if is_space and options.kind not in (None, "line"):
        raise ResultsError(
            f"The {options.kind} plot needs a few levels of each factor, and these scenarios fill "
            "ranges. To see two factors together, give one as x and the other as hue."
        )
    if options.kind in (None, "line") and options.x is None and not is_space:
        options = _choose_layout(frame, options)
    dimensions, named = frame.dimensions(options.named), options.named
    along = []
    if is_space:  # a factor with no place of its own is averaged over
        free = [dimensions.pop(x) for x in frame.names.varying_factors if x not in named]
        along = [dimensions[options.x]] if options.x else [x for x in free if x.varies]
        dimensions = {name: averages.in_bands(frame, x) for name, x in dimensions.items()}
        if not along:
            raise ResultsError("Every factor has another place, so give one of them as x.")
    hue = options.hue or ("method" if "method" not in named else None)
    unplaced = [d for d in dimensions.values() if d.varies and d.name not in (*named, hue)]
    if hue is None and options.kind != "heat":
        candidates = [d for d in unplaced if d.name != "measure"]
        hue = min(candidates, key=lambda d: len(d.levels)).name if candidates else None
    down, across = ([dimensions[name]] if name else [] for name in (options.row, options.col))
    if frame.rows.measure.nunique() > 1:
        if options.kind in ("nested_loop", "heat") or "measure" in (options.x, options.hue):
            raise ResultsError(
                'Several measures need a panel each. Use kind="line" or kind="lollipop", and do '
                'not give "measure" as x or hue.'
            )
        if "measure" not in named:
            down.insert(0, dimensions["measure"])
    chart = (SpaceChart if is_space else Chart)(
        frame,
        options.canvas(),
        x=dimensions[options.x] if options.x else None,
        hue=dimensions[hue] if hue else None,
        down=down,
        across=across,
        unplaced=[d for d in unplaced if d.name != hue and d not in down],
        scale=options.scale,
        xscale=options.xscale,
    )
    if isinstance(chart, SpaceChart):
        return chart.curves(along)
    return getattr(chart, options.kind or "line")()


def _choose_layout(frame: Frame, options: PlotOptions) -> PlotOptions:
    """Curves along the numeric dimension with the most levels, if that gives few and full panels.

    Otherwise it is a lollipop plot of a few values, or a nested-loop plot of many.
    """
    record, scenarios = frame.names.record, frame.rows.scenario.nunique()
    candidates = []
    for name in (*record.parameters, *record.factors):
        if name in options.named:
            continue
        dimensions = frame.dimensions([*options.named, name])
        x, hue = dimensions[name], dimensions[options.hue or "method"]
        others = [d for d in dimensions.values() if d.varies and d not in (x, hue)]
        panels = len(set(frames.keys(others, len(frame.rows))))
        fits = panels <= MOST_PANELS and panels * len(hue.levels) <= MOST_CURVES
        if name in record.parameters:
            is_useful = len(x.levels) > 2 and (
                len(record.methods) > MOST_HUES or not record.factors
            )
        else:  # the average curve has at least two points
            is_useful = 2 * panels <= scenarios * len(frame.quantities)
        if x.varies and (options.kind == "line" or (x.is_numeric and fits and is_useful)):
            candidates.append(x)
    if candidates:
        x = max(candidates, key=lambda d: (d.is_numeric, len(d.levels)))
        return replace(options, kind="line", x=x.name)
    if len(frame.rows) <= MOST_LOLLIPOPS or scenarios == 1 or len(frame.quantities) > 1:
        return replace(options, kind="lollipop")
    return replace(options, kind="nested_loop")


def draw_replicates(names: Names, outcome: Any, versus: Versus, options: PlotOptions) -> Plot:
    kind, record = str(options.kind), names.record
    if options.named or options.scale or options.xscale:
        raise ResultsError(
            f"The {kind} plot lays itself out by scenario, so it takes no x, hue, col, row, scale "
            "or xscale. Choose its scenarios with results.where(...)."
        )
    choice = ""
    if kind == "ranks":
        outcome, choice = _least_uniform(names, outcome)
    try:
        frame = frames.select(names, REPLICATE_KINDS[kind], outcome)
    except Missing as error:
        raise Missing(
            f"The {kind} plot needs an outcome with the measure '{REPLICATE_KINDS[kind]}'. {error}"
        ) from None
    rows = frame.rows[frame.rows.outcome == frame.quantities[0][0]].dropna(subset="value")
    if kind == "pairs":
        versus = versus or record.reference_method
        if not record.is_paired or not isinstance(versus, str):
            raise ResultsError(
                "The pairs plot needs methods that saw the same data sets, and versus must be the "
                "name of one of them."
            )
        rows = rows[rows.method != versus]
    if kind == "ecdf" and rows.is_null.any():
        rows = rows[rows.is_null]
    if rows.empty:
        raise Missing(_NO_VALUES)

    methods, total = rows.method.nunique(), rows.scenario.nunique()
    if kind in ("zip", "se", "pairs", "ranks"):  # these have a panel for each method
        most = max(1, min(4, MOST_PANELS // methods))
    else:
        most = 6 if methods <= MOST_HUES else 3
    chosen = _most_informative(names, rows, most)
    frame = Frame(names, rows[rows.scenario.isin(chosen)])
    dimensions = frame.dimensions()
    factors = [dimensions[name] for name in names.varying_factors]
    chart = ReplicateChart(frame, options.canvas(), dimensions["method"], factors)
    plot = chart.pairs(str(versus)) if kind == "pairs" else getattr(chart, kind)()
    selection = (
        f"The figure shows {len(chosen)} of {total:,} scenarios, with priority for those in which "
        "the methods miss their targets or differ most."
    )
    return Plot(plot.figure, sentences(plot.explanation, choice, selection * (len(chosen) < total)))


def _least_uniform(names: Names, outcome: Any) -> tuple[Any, str]:
    """Of a vector's parameters, or of all, the one to draw, and a sentence that says so."""
    tests = names.results.rank_tests.dropna(subset="p_value")
    if outcome is not None:
        tests = tests[tests.outcome.str.startswith(f"{outcome}[")]
    if (total := tests.outcome.nunique()) < 2:
        return outcome, ""
    worst = tests.outcome[tests.p_value.idxmin()]
    return worst, f"Of {total} parameters, this is the one whose ranks are least uniform."


def _most_informative(names: Names, rows: pd.DataFrame, most: int) -> list[int]:
    """At most `most` of the rows' scenarios.

    Each measure ranks the scenarios by how clearly a value lies off its target or, with no target,
    off the median of the methods. The rankings take turns to give their clear cases, and any
    places that are left go to scenarios spread over the design.
    """
    summary, outcome = (
        names.results.with_scenario_index(names.results.summary),
        rows.outcome.iloc[0],
    )
    summary = summary[(summary.outcome == outcome) & summary.scenario.isin(rows.scenario)]
    rankings = []
    measures = ("coverage", "bias", "type_i_error", "relative_se_error", "mse", "mean")
    for measure in ("rank_non_uniformity", *measures):
        group, target = summary[summary.measure == measure], names.target((outcome, measure))
        value = group.value
        centre = group.groupby("scenario").value.transform("median") if target is None else target
        arm = np.where(value > centre, value - group.lower, group.upper - value)
        scores = (Z * (value - centre).abs() / arm).groupby(group.scenario).max()
        rankings.append(list(scores[scores > 3].sort_values(ascending=False, kind="stable").index))
    in_turn = [ranking[k] for k in range(most) for ranking in rankings if k < len(ranking)]
    scenarios = sorted(set(rows.scenario))
    spread = [scenarios[math.floor(k)] for k in np.linspace(0, len(scenarios) - 1, most)]
    return sorted(list(dict.fromkeys([*in_turn, *spread]))[:most])

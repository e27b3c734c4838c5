"""Plots of single replicates."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from montereport.present.frames import Dimension, Frame
from montereport.present.plots import axes as rulers
from montereport.present.plots import lettering, palette
from montereport.present.plots.canvas import MARGIN, Canvas, Drawn, chars, em
from montereport.present.plots.palette import Look
from montereport.stats import hypothesis_tests
from montereport.stats.cells import Cell

MOST_VALUES = 10_000
MOST_POINTS = 2000
MOST_INTERVALS = 2000
MOST_LINES = 400  # that a zip plot draws, evenly spaced in rank
_RULE: Look = {"color": palette.THEORY, "linewidth": 0.8}


@dataclass
class Singles:
    """The frame has one row for each cell, all of one outcome."""

    frame: Frame
    canvas: Canvas
    method: Dimension
    scenario: list[Dimension]

    def __post_init__(self) -> None:
        self.names, self.outcome = self.frame.names, self.frame.quantities[0][0]
        self.looks = self.canvas.looks(self.frame, self.method)
        self.is_centred = "truth" in self.names.structure(self.outcome).companions
        self._what = self.names.outcome(self.outcome) + ", less its truth" * self.is_centred

    def distribution(self) -> Drawn:
        """A histogram for each method, one above the other."""
        canvas, count, has_truth = self.canvas, len(self.method.levels), False
        names = lettering.distinct(
            self.method.texts, chars(min(0.4 * canvas.width, 1.8), "ytick.labelsize"), 2
        )
        for ax, cells in self._panels(False, min(2.7 * em() * count, 7), 1.3, sharey=True):
            samples = [cell.values(self.outcome, MOST_VALUES) for _, cell in cells]
            samples = [x[np.isfinite(x)] for x in samples]
            bins = _bins(np.concatenate(samples), max(map(len, samples)))
            for (k, cell), x in zip(cells, samples, strict=True):
                counts = np.histogram(x, bins)[0]
                top, colour = 0.8 * counts / max(counts.max(), 1) - k, self.looks[k]["color"]
                ax.stairs(top, bins, baseline=-k, fill=True, color=colour, alpha=0.55, linewidth=0)
                if (truth := cell.truths.get(self.outcome)) is not None:
                    ax.plot([truth, truth], [-k, 0.9 - k], **_RULE)
                    has_truth = True
            ax.set_yticks(0.3 - np.arange(count), names)
            ax.set_ylim(0.9 - count, 1)
            ax.tick_params(left=False)
            ax.grid(False, axis="y")
        canvas.label(self._what, "")
        canvas.legend({"Truth": {}} if has_truth else {})
        return self._drawn("Each axis leaves out the most extreme 1% of values.", MOST_VALUES)

    def zip(self) -> Drawn:
        """That of Morris, White and Crowther (2019), for intervals that need not be symmetric."""
        canvas, firsts = self.canvas, dict[int, Axes]()
        ends: dict[int, list[tuple[float, float]]] = defaultdict(list)
        colours = ("#BBBBBB", "#000000") if canvas.is_grey else (palette.SKY, palette.RED)
        for ax, ((_, cell),) in self._panels(True, 1.7, sharey=True):
            if firsts.setdefault(cell.place[0], ax) is not ax:
                ax.sharex(firsts[cell.place[0]])
            ends[cell.place[0]].append(_zip(ax, cell, self.outcome, colours))
            ax.axhline(100 * cell.manifest.level, **_RULE, linestyle="--")
            ax.set_ylim(0, 101)
        for scenario, ax in firsts.items():  # one method's wild intervals must not flatten the rest
            lows, highs = np.transpose(ends[scenario])
            low, high = np.median(lows), np.median(highs)
            if highs.max() - lows.min() > 3 * (high - low) > 0:
                ax.set_xlim(max(lows.min(), 2 * low - high), min(highs.max(), 2 * high - low))
        canvas.label(f"Interval for {self._what}", "Centile of distance from the truth")
        keys = {"Covers": {"color": colours[0]}, "Misses": {"color": colours[1]}}
        canvas.legend(keys | {"Nominal": {"linestyle": "--"}})
        return self._drawn("", MOST_INTERVALS)

    def se(self) -> Drawn:
        def points(cell: Cell) -> tuple[np.ndarray, np.ndarray]:
            se = cell.companion(self.outcome, "se")
            return cell.values(self.outcome, MOST_POINTS), se.read(0, min(cell.reps, MOST_POINTS))

        self._scatter(points)
        self.canvas.label(self._what, "Standard error")
        return self._drawn("", MOST_POINTS)

    def pairs(self, versus: str) -> Drawn:
        def points(cell: Cell) -> tuple[np.ndarray, np.ndarray]:
            x, y = (c.values(self.outcome, MOST_POINTS) for c in (cell.but(method=versus), cell))
            return x, y

        for ax in self._scatter(points):
            ax.axline((ax.get_xlim()[0],) * 2, slope=1, **_RULE, linestyle="--")
        self.canvas.label(
            f"{self._what} from {self.names.method(versus)}", f"{self._what} from each method"
        )
        return self._drawn("On the dashed line the two agree.", MOST_POINTS)

    def ecdf(self) -> Drawn:
        for ax, cells in self._panels(False, 1.8, sharex=True, sharey=True):
            ax.plot([0, 1], [0, 1], color=palette.FAINT, linewidth=0.7)
            for k, cell in cells:
                p = hypothesis_tests.p_values(cell, self.outcome).read(
                    0, min(cell.reps, MOST_VALUES)
                )
                pen = {name: self.looks[k][name] for name in ("color", "linestyle")}
                if len(p := p[np.isfinite(p)]):
                    sns.ecdfplot(x=p, ax=ax, linewidth=1, **pen)
            ax.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], xticklabels=["0", "0.5", "1"])
        self.canvas.label("p-value", "Share of p-values up to that")
        pens = (look | {"marker": ""} for look in self.looks)
        self.canvas.legend(dict(zip(self.method.texts, pens, strict=True)))
        return self._drawn("Uniform p-values follow the diagonal.", MOST_VALUES)

    def _scatter(self, points: Callable[[Cell], tuple[np.ndarray, np.ndarray]]) -> list[Axes]:
        for ax, ((k, cell),) in self._panels(True, 1.5):
            x, y = points(cell)
            colour = "#000000" if self.canvas.is_grey else self.looks[k]["color"]
            sns.scatterplot(
                x=x, y=y, ax=ax, color=colour, s=4, alpha=0.4, linewidth=0, rasterized=True
            )
        return self.canvas.axes

    def _panels(
        self, each_method: bool, height: float, spread: float = 1.0, **shared: Any
    ) -> Iterator[tuple[Axes, list[tuple[int, Cell]]]]:
        """Each panel with its cells and their methods' codes. `spread` widens the panels."""
        canvas, rows = self.canvas, self.frame.rows
        panels, columns = canvas.panels(self.frame, self.scenario, [self.method] * each_method)
        columns = min(columns, max(1, int((canvas.width - MARGIN * em()) / (9 * spread * em()))))
        if each_method:  # a row for each scenario if they fit, and all on one page
            methods = len(self.method.levels)
            if (
                1 < methods <= (canvas.width - MARGIN * em()) / (7.5 * em())
                and len(panels) % methods == 0
            ):
                columns = methods
            height = min(height, max(3.6 * columns / len(panels), 0.9))
        axes = canvas.open(panels, columns, height, **shared)
        for ax, panel in zip(axes, panels, strict=True):
            ax.xaxis.set_major_locator(
                MaxNLocator(rulers.ticks_across(canvas.panel_width / spread), steps=[1, 2, 5, 10])
            )
            own: pd.DataFrame = rows[panel.has]
            cells = [
                self.names.results.cell(at).centred()
                for at in zip(own.scenario, own.method, strict=True)
            ]
            yield ax, list(zip(self.method.codes[panel.has].tolist(), cells, strict=True))

    def _drawn(self, reading: str, most: int) -> Drawn:
        if any(scenario.reps > most for scenario in self.names.record.scenarios):
            reading += f" It uses the first {most:,} replicates."
        return self.canvas.close(reading.strip(), thins_ticks=True)


def _zip(ax: Axes, cell: Cell, outcome: str, colours: tuple[str, str]) -> tuple[float, float]:
    """One cell's intervals, with those farthest from the truth on top. Returns their extent."""
    truth, stop = cell.truths[outcome], min(cell.reps, MOST_INTERVALS)
    bounds = np.column_stack([b.read(0, stop) for b in cell.interval(outcome)])
    bounds = bounds[~np.isnan(bounds).any(axis=1)]
    finite = np.append(bounds[np.isfinite(bounds)], truth)
    low, high = np.quantile(finite, [0.003, 0.997])
    reach = (
        10 * np.median(np.abs(finite - truth)) or np.inf
    )  # or one wild SE would flatten the rest
    low, high = np.clip(low, truth - reach, truth), np.clip(high, truth, truth + reach)
    covers = (bounds[:, 0] <= truth) & (truth <= bounds[:, 1])
    with np.errstate(all="ignore"):
        distance = np.abs(bounds.mean(axis=1) - truth) / np.ptp(bounds, axis=1)
    ranks = np.arange(0, len(bounds), max(1, len(bounds) // MOST_LINES))
    order, centile = (
        np.lexsort([np.nan_to_num(distance), ~covers])[ranks],
        100 * (ranks + 0.5) / max(len(bounds), 1),
    )
    bounds, covers = np.clip(bounds[order], low, high), covers[order]
    width = np.clip(90 / max(len(bounds), 1), 0.4, 1.5)
    for kept, colour in zip((covers, ~covers), colours, strict=True):
        x = np.column_stack([bounds[kept], np.full(kept.sum(), np.nan)])  # one broken line is small
        ax.plot(x.ravel(), np.repeat(centile[kept], 3), color=colour, linewidth=width)
    ax.axvline(truth, **_RULE)
    return low, high


def _bins(values: np.ndarray, reps: int) -> np.ndarray:
    low, high = np.quantile(values, [0.005, 0.995], method="nearest") if len(values) else (0, 0)
    if high - low <= 1e-9 * abs(high):
        low, high = low - max(abs(low), 1) / 2, high + max(abs(high), 1) / 2
    return np.linspace(low, high, min(5 + int(1.4 * reps**0.5), 41))

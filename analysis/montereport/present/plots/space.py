"""The plot of a space: a point for each scenario, and a curve with its band along each factor."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from montereport.present import averages
from montereport.present.averages import Along
from montereport.present.frames import ABSENT, Dimension
from montereport.present.plots import axes, palette
from montereport.present.plots.canvas import PANEL_WIDTH, Plot, chars, em, fit
from montereport.present.plots.charts import Chart
from montereport.present.plots.palette import Look


class SpaceChart(Chart):
    def curves(self, along: list[Dimension]) -> Plot:
        """Each panel of the chart is drawn once for each of the dimensions `along`."""
        canvas = self.canvas
        groups, columns = canvas.panels(self.frame, [*self.unplaced, *self.down], self.across)
        panels = [(panel, x) for panel in groups for x in along]
        if len(along) > 1:
            most = max(1, min(4, int(canvas.inner_width / (PANEL_WIDTH * em()))))
            columns = math.ceil(len(along) / math.ceil(len(along) / most))
        height = min(1.6 if len(panels) > columns else 2.2, 1.1 * canvas.inner_width / columns)
        shares_y = not self._has_several_measures
        canvas.open([panel for panel, _ in panels], columns, height, sharey=shares_y)
        curves = [
            {hue: Along(self.frame, rows) for hue, rows in self.rows[panel.mask].groupby("hue")}
            for panel in groups
        ]
        labels = []
        for k, (ax, (panel, x)) in enumerate(zip(canvas.axes, panels, strict=True)):
            is_range = x.name in self.frame.names.record.ranges
            draw = self._along_range if is_range else self._along_levels
            labels.append(x.title + draw(ax, x, curves[k // len(along)]))
            self._draw_target(ax.axhline, self.rows[panel.mask])
            self._set_scale(ax, panel)
        canvas.label(labels[0] if len(along) == 1 else "", self._value_label())
        for ax, label in zip(canvas.axes, labels if len(along) > 1 else (), strict=False):
            ax.set_xlabel(fit(label, chars(canvas.panel_width), 2))
        self._legend({}, {"linestyle": "-"})
        words = "Each faint point is one scenario. "
        if len(self.frame.names.varying_factors) > 1:
            words += "The curves and large points are averages over the other factors"
        else:
            words += "The smooth curves follow the points"
        return canvas.close(f"{words}, with 95% intervals.", thins_ticks=True)

    def _along_range(self, ax: Axes, x: Dimension, curves: dict[Any, Along]) -> str:
        """Returns what to add to the label of the axis."""
        for hue, own in curves.items():
            self._points(ax, np.array(x.levels)[x.codes[own.rows.index]], own.rows, self.looks[hue])
            if len(curve := own.at(x, averages.CURVE_LEVELS)):
                levels, look = curve.level.to_numpy(float), self.looks[hue]
                ax.fill_between(
                    levels, curve.lower, curve.upper, color=look["color"], alpha=0.25, lw=0
                )
                ax.plot(
                    levels, curve.value, color=look["color"], ls=look["linestyle"], lw=1.3, zorder=3
                )
                ax.plot(levels, curve.theory, **self._theory)
        interval = self.frame.names.record.ranges[x.name]
        if not (self.xscale == "log" if self.xscale else interval.log):
            ax.xaxis.set_major_locator(
                axes.round_ticks(axes.ticks_across(self.canvas.panel_width) + 2)
            )
            return ""
        axes.LevelAxis(x, "log")  # which refuses a level of 0
        ax.set_xscale("log")
        if (decades := math.log10(interval.high / interval.low)) < 0.5:
            ax.xaxis.set_major_locator(axes.round_ticks(5))
        else:
            ax.xaxis.set_major_locator(
                LogLocator(subs=(1,) if decades > 2.5 else (1, 3) if decades > 1.2 else (1, 2, 5))
            )
        palette.plain_ticks(ax.xaxis)
        return " (log scale)"

    def _along_levels(self, ax: Axes, x: Dimension, curves: dict[Any, Along]) -> str:
        """The points of a level are spread sideways, in the order of their scenarios."""
        width = 0.7 / len(curves)
        for k, (hue, own) in enumerate(curves.items()):
            shift, look = (k + 0.5) * width - 0.35, self.looks[hue]
            codes = x.codes[own.rows.index]
            if ABSENT in codes:  # the method lacks the parameter
                self._horizontal_line(ax, _with_bars(own.overall().to_frame().T).iloc[0], look)
            elif len(means := own.at(x, len(x.levels))):
                spread = 0.7 * width * (own.rows.scenario.to_numpy() * 0.618034 % 1 - 0.5)
                self._points(ax, codes + shift + spread, own.rows, look)
                at, means = np.unique(codes) + shift, _with_bars(means)
                mark: Look = {
                    "linestyle": "none",
                    "markersize": 5,
                    "markeredgecolor": palette.THEORY,
                }
                ax.errorbar(
                    at, means.value, [means.down, means.up], **look | mark, mew=0.6, zorder=3
                )
                ax.plot(at, means.theory, **self._theory, marker="_", markersize=9, linestyle="")
        ax.set_xlim(-0.5, len(x.texts) - 0.5)
        ax.grid(False, axis="x")
        axes.set_name_ticks(ax, np.arange(len(x.texts)), x.texts, self.canvas.panel_width)
        return ""

    def _usual_scale(self, rows: pd.DataFrame) -> str:
        """Never symlog, which would magnify the wiggles of a curve near 0."""
        return "log" if super()._usual_scale(rows) == "log" else "linear"

    def _points(self, ax: Axes, x: np.ndarray, rows: pd.DataFrame, look: Look) -> None:
        alpha = min(0.5, 9 / math.sqrt(len(self.rows)))
        ax.plot(
            x,
            rows.value,
            ls="",
            marker=look["marker"],
            color=look["color"],
            ms=2.5,
            mew=0,
            alpha=alpha,
        )
        self._ring_failures(ax, x, rows.value, rows, size=4)


def _with_bars(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(down=rows.value - rows.lower, up=rows.upper - rows.value)

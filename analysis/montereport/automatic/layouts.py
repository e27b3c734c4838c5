"""Three ways to draw one quantity over a design, and the choice between them."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from montereport.automatic import drawing
from montereport.automatic.drawing import fit
from montereport.automatic.outline import Outline
from montereport.automatic.words import listed
from montereport.pages import style
from montereport.stats.rounding import shown

MOST_PANELS = 12
MOST_CURVES = 72  # in all panels together
MOST_LOLLIPOPS = 60
MOST_POINTS = 20  # on one curve; more become a line in a band
MOST_OVERLAID = 3  # methods in one nested-loop panel


@dataclass
class Chart:
    """`rows` has a value and an MCSE for some cells, and perhaps their theory."""

    outline: Outline
    rows: pd.DataFrame
    label: str
    target: float | None = None

    def __post_init__(self) -> None:
        rows = self.rows
        down, up = style.bars(rows.value, rows.mcse, rows.lower, rows.upper)
        self.rows = rows.assign(down=down, up=up)
        if "theory" not in self.rows:
            self.rows["theory"] = np.nan
        present = set(self.rows.method[self.rows.value.notna()])
        self.looks = {m: v for m, v in drawing.looks(self.outline.methods).items() if m in present}
        self.scenarios: list[int] = sorted(set(self.rows.scenario))
        self.varying = [name for name in self.outline.varying if len(self._levels(name)) > 1]

    def draw(self) -> tuple[Figure, str]:
        """The figure, and a sentence or two on how to read it."""
        figure, reading = self._chosen()
        if "symlog" in (figure.axes[0].get_xscale(), figure.axes[0].get_yscale()):
            reading += " The scale is linear near 0 and logarithmic beyond."
        return figure, reading

    def _chosen(self) -> tuple[Figure, str]:
        if self._along:
            return self._curves(self._along), "Bars or bands are 95% Monte Carlo intervals."
        if len(self.scenarios) == 1 or len(self.scenarios) * len(self.looks) <= MOST_LOLLIPOPS:
            return self._lollipop(), "Bars are 95% Monte Carlo intervals."
        return self._nested_loop(), (
            "In this nested-loop plot the scenarios run from left to right, and the grey steps "
            "below show the level of each factor. Bands are 95% Monte Carlo intervals."
        )

    @cached_property
    def _along(self) -> str | None:
        """The numeric factor with the most levels, if the others leave few and full panels."""
        numeric = [f for f in self.varying if type(self._levels(f)[0]) in (int, float)]
        most = min(MOST_PANELS, MOST_CURVES / len(self.looks), len(self.scenarios) / 2)
        for name in sorted(numeric, key=lambda name: -len(self._levels(name))):
            if len(self._panels(name)) <= most:
                return name
        return None

    def _curves(self, factor: str) -> Figure:
        """Each method's values against a numeric factor, with a panel for each of the rest."""
        groups, levels = self._panels(factor), self._levels(factor)
        columns = self._columns(factor, len(groups))
        height = 2.3 if len(groups) < 4 else 1.6
        figure, axes = drawing.panels(len(groups), columns, height, sharex=True, sharey=True)
        places, is_log, spacing = _spacing(levels)
        step = min(np.diff(places).min() * 0.5, np.ptp(places) * 0.025 * len(self.looks))
        shifts = (np.arange(len(self.looks)) - (len(self.looks) - 1) / 2) * step / len(self.looks)
        for ax, (title, scenarios) in zip(axes, groups.items(), strict=True):
            at = places[[levels.index(self.outline.scenarios[k][factor]) for k in scenarios]]
            for (method, look), shift in zip(self.looks.items(), shifts, strict=True):
                rows, x = self._of(method, scenarios), 10 ** (at + shift) if is_log else at + shift
                if len(levels) > MOST_POINTS:
                    self._band(ax, x, rows, look["color"])
                else:
                    ax.plot(x, rows.value, color=look["color"], linewidth=0.7, alpha=0.6)
                    ax.errorbar(x, rows.value, [rows.down, rows.up], **_POINT, **look)
                ax.plot(x, rows.theory, **_THEORY, marker="_", markersize=7)
            ax.set_title(fit(title, 84 // columns, 3), fontsize=8.5)
            self._rule(ax.axhline)
        if is_log:
            axes[0].set_xscale("log")
        ticks = _thinned(places, [shown(level) for level in levels], 78 // columns)
        names = [fit(shown(levels[k]), 12) for k in ticks]
        axes[0].set_xticks(10 ** places[ticks] if is_log else places[ticks], names)
        axes[0].xaxis.set_minor_locator(NullLocator())
        figure.supxlabel(fit(factor, 70) + spacing, fontsize=9)
        figure.supylabel(fit(self.label, 38, 2), fontsize=9, ma="center")
        drawing.scale(axes[0], self.rows, allow_log=self.target is None)
        drawing.legend(figure, self.looks, *self._keys())
        return figure

    def _lollipop(self) -> Figure:
        """A row for each scenario, with each method's value on a stick from the target."""
        alone, count = len(self.scenarios) == 1, len(self.looks)
        if alone:
            names = drawing.names(list(self.looks), 36, 2)
        else:
            names = drawing.names(
                [self.outline.label(k, self.varying) for k in self.scenarios], 44, 2
            )
        for_text = 0.3 if any("\n" in name for name in names) else 0.22
        each = for_text if alone else max(for_text, 0.12 * count)  # inches for a row
        figure, (ax,) = drawing.panels(1, 1, min(0.2 + each * len(names), 7.5))
        drawing.scale(ax, self.rows, allow_log=self.target is None, axis="x")
        for j, (method, look) in enumerate(self.looks.items()):
            rows = self._of(method, self.scenarios)
            y = np.arange(len(rows)) + (j if alone else 0.75 * ((j + 0.5) / count - 0.5))
            if self.target is not None:
                ax.hlines(y, self.target, rows.value, color=look["color"], lw=2.5, alpha=0.25)
            ax.errorbar(rows.value, y, xerr=[rows.down, rows.up], **_POINT, **look)
            ax.plot(rows.theory, y, "|", **_THEORY, markersize=8)
        for k in range(1, len(names), 2):
            ax.axhspan(k - 0.5, k + 0.5, color="#F4F4F4", zorder=0, linewidth=0)
        ax.set_yticks(range(len(names)), names)
        ax.set(ylim=(len(names) - 0.5, -0.5), xlabel=fit(self.label, 56, 2))
        ax.grid(False, axis="y")
        self._rule(ax.axvline)
        drawing.legend(figure, {} if alone else self.looks, *self._keys(marker="|", linestyle=""))
        return figure

    def _nested_loop(self) -> Figure:
        """All scenarios side by side, above steps that show the level of each factor."""
        apart = len(self.looks) > MOST_OVERLAID
        groups = [[method] for method in self.looks] if apart else [list(self.looks)]
        heights = [min(1.1, 5.2 / len(groups)) if apart else 2.6] * len(groups)
        heights.append(min(0.36 * len(self.varying), 2.4))
        figure, (*axes, below) = style.panels(
            len(heights), 1, sum(heights) + 0.7, sharex=True, height_ratios=heights
        )
        x = np.repeat(np.arange(len(self.scenarios) + 1), 2)[1:-1]
        names = drawing.names([methods[0] for methods in groups], 22, 3)
        for ax, methods, name in zip(axes, groups, names, strict=True):
            if ax is not axes[0]:
                ax.sharey(axes[0])
            for method in methods:
                rows = self._of(method, np.repeat(self.scenarios, 2))
                self._band(ax, x, rows, self.looks[method]["color"])
                ax.plot(x, rows.theory, **_THEORY)
            self._rule(ax.axhline)
            ax.tick_params(bottom=False, labelsize=7)
            ax.yaxis.set_major_locator(MaxNLocator(3 if apart else 6, min_n_ticks=2))
            if apart:
                ax.text(1.01, 0.5, name, transform=ax.transAxes, va="center", fontsize=8)
        for depth, name in enumerate(self.varying):
            levels = self._levels(name)
            steps = [levels.index(self.outline.scenarios[k][name]) for k in self.scenarios]
            y = np.repeat(steps, 2) * 0.4 / (len(levels) - 1) - depth
            below.plot(x, y, color="#666666", linewidth=0.6)
            below.text(0, 0.55 - depth, fit(f"{name}: {listed(levels, 8)}", 85), fontsize=7.5)
        below.set(xlim=(0, x[-1]), ylim=(0.9 - len(self.varying), 0.9), xticks=[])
        below.set_axis_off()
        figure.supylabel(fit(self.label, 38, 2), fontsize=9, ma="center")
        drawing.scale(axes[0], self.rows, allow_log=self.target is None, ticks=3 if apart else 7)
        lines = {method: {"color": look["color"]} for method, look in self.looks.items()}
        drawing.legend(figure, {} if apart else lines, *self._keys())
        return figure

    def _levels(self, factor: str) -> list[Any]:
        used = {self.outline.scenarios[k][factor] for k in self.scenarios}
        return [level for level in self.outline.factors[factor] if level in used]

    def _panels(self, factor: str) -> dict[str, list[int]]:
        others, groups = [name for name in self.varying if name != factor], defaultdict(list)
        for k in self.scenarios:
            groups[self.outline.label(k, others)].append(k)
        return groups

    def _columns(self, factor: str, count: int) -> int:
        """If it can, each column of panels has one level of the last factor."""
        last = [len(self._levels(name)) for name in self.varying if name != factor][-1:]
        fitting = [n for n in last if n < 5 and count % n == 0 and n < count <= 4 * n]
        return fitting[0] if fitting else 2 if count == 4 else min(count, 3)

    def _of(self, method: str, scenarios: Any) -> pd.DataFrame:
        return self.rows[self.rows.method == method].set_index("scenario").reindex(scenarios)

    def _band(self, ax: Axes, x: np.ndarray, rows: pd.DataFrame, colour: str) -> None:
        low, high = rows.value - rows.down, rows.value + rows.up
        ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
        ax.plot(x, rows.value, color=colour, linewidth=0.8)

    def _rule(self, draw: Any) -> None:
        if self.target is not None:
            draw(self.target, color=style.FAINT, linewidth=0.9, linestyle="--", zorder=1.5)

    def _keys(self, **look: Any) -> list[Line2D]:
        return [style.key("Theory", **look)] * bool(self.rows.theory.notna().any())


_POINT: dict[str, Any] = {"linestyle": "none", "markersize": 3.5, "elinewidth": 1, "zorder": 3}
_THEORY: dict[str, Any] = {"color": style.THEORY, "linewidth": 0.7, "zorder": 2.5}


def _spacing(levels: list[float]) -> tuple[np.ndarray, bool, str]:
    """Where levels go on an axis, whether those places are logarithms, and a note for its label."""

    def evenness(places: np.ndarray) -> float:
        return float(np.diff(places).min() / np.diff(places).mean())

    x = np.array(levels, dtype=float)
    if np.isfinite(x).all():
        if x[0] > 0 and evenness(np.log10(x)) > 1.5 * evenness(x):
            return np.log10(x), True, " (log scale)"
        if evenness(x) > 0.2 or len(x) > MOST_POINTS:
            return x, False, ""
    return np.arange(len(x), dtype=float), False, " (levels equally spaced)"


def _thinned(places: np.ndarray, names: list[str], width: int) -> list[int]:
    """The ticks whose labels do not touch, on an axis that is `width` characters long."""
    at, kept = (places - places[0]) / np.ptp(places) * width, [0]
    for k in range(1, len(at)):
        if at[k] - at[kept[-1]] > (len(names[k]) + len(names[kept[-1]])) / 2 + width / 25:
            kept.append(k)
    return kept

"""Plots of measures over a design: line, lollipop, nested-loop and heat plots."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from montereport.present import frames
from montereport.present.frames import ABSENT, FAILED_KEY, Dimension, Frame
from montereport.present.plots import axes, palette
from montereport.present.plots.canvas import (
    CHAR_WIDTH,
    Canvas,
    Panel,
    Plot,
    chars,
    em,
    fit,
    fit_distinct,
    text_length,
)
from montereport.present.plots.palette import Look
from montereport.present.tables.layout import Rounding
from montereport.present.wording import capital, listed

MOST_OVERLAID = 3  # curves in one nested-loop panel
MOST_TALL_TILES = 20  # rows of a heat plot whose tiles have room for the MCSE under the value
_POINT: Look = {"linestyle": "none", "markersize": 3.5, "elinewidth": 1, "zorder": 3}
_RING: Look = {  # around a value that lacks some replicates
    "color": palette.BLACK,
    "linestyle": "",
    "marker": "o",
    "markerfacecolor": "none",
    "markeredgewidth": 0.6,
}
_THEORY: Look = {"color": palette.THEORY, "linewidth": 0.7, "zorder": 2.5}
_GREY_THEORY: Look = {"color": palette.PALE, "linewidth": 3, "zorder": 1.8}  # unlike any method


@dataclass
class Chart:
    """One frame, with a method that draws each kind of plot.

    `x` runs along the axis, `hue` sets the colour, and `down` and `across` make the panels.
    `unplaced` are the other dimensions that vary, and each kind of plot finds them a place.
    """

    frame: Frame
    canvas: Canvas
    x: Dimension | None
    hue: Dimension | None
    down: list[Dimension]
    across: list[Dimension]
    unplaced: list[Dimension]
    scale: str | None = None
    xscale: str | None = None

    def __post_init__(self) -> None:
        rows = self.frame.rows
        down, up = palette.bars(rows.value, rows.mcse, rows.lower, rows.upper)
        self.rows = rows.assign(down=down, up=up, hue=self.hue.codes if self.hue else 0)
        self.looks = dict(enumerate(self.canvas.looks(self.frame, self.hue)))
        if (self.rows.hue == ABSENT).any():
            faint = {"color": palette.FAINT, "markerfacecolor": palette.FAINT}
            self.looks[ABSENT] = self.looks[0] | faint
        self._has_several_measures = rows.measure.nunique() > 1
        self._has_rings = False
        self._symlog_threshold: float | None = None  # known once the scale is set
        self._theory = _GREY_THEORY if self.canvas.is_grey else _THEORY

    def line(self) -> Plot:
        """Values against `x`. A method that lacks the parameter on `x` is a horizontal line."""
        assert self.x is not None
        canvas, x_axis = self.canvas, axes.LevelAxis(self.x, self.xscale)
        panels, columns = canvas.panels(self.frame, [*self.unplaced, *self.down], self.across)
        height = min(1.5 if len(panels) > 3 else 2.2, 1.1 * canvas.inner_width / columns)
        canvas.open(panels, columns, height, sharex=True, sharey=not self._has_several_measures)
        rows = self.rows.assign(code=self.x.codes).sort_values("code")
        curves = sorted(set(rows.hue[rows.code != ABSENT]))
        shifts = dict(zip(curves, x_axis.shifts(len(curves)), strict=True))
        for ax, panel in zip(canvas.axes, panels, strict=True):
            shown = rows[panel.mask[rows.index]]
            groups: Any = shown.groupby(["hue", shown.code == ABSENT])
            for (hue, lacks_x), group in groups:
                if lacks_x:
                    self._horizontal_line(ax, group.iloc[0], self.looks[hue])
                else:
                    x = x_axis.at(group.code.to_numpy(), shifts[hue])
                    self._curve(ax, x, group, self.looks[hue])
                    self._ring_failures(ax, x, group.value, group)
            self._draw_target(ax.axhline, shown)
        y_ticks_width = 3 * em() if self._has_several_measures else 0  # each panel has its own
        for ax, panel in zip(canvas.axes, panels, strict=True):
            x_axis.set_ticks(ax, canvas.panel_width - y_ticks_width)
            self._set_scale(ax, panel)
        canvas.label(self.x.title + x_axis.note, self._value_label())
        horizontal = set(rows.hue) - set(curves)
        self._legend({hue: {"marker": ""} for hue in horizontal}, {"marker": "_", "linestyle": "-"})
        if self._has_bands():
            return canvas.close("The bands are 95% Monte Carlo intervals.")
        marks = "bars and bands" if (rows.code == ABSENT).any() else "bars"
        return canvas.close(f"The {marks} are 95% Monte Carlo intervals.")

    def lollipop(self) -> Plot:
        """A row for each scenario, with each method's value on a stick from the target."""
        canvas, sides = self.canvas, [*self.unplaced, *filter(None, [self.x])]
        has_row_per_hue = not sides and self.hue is not None
        if has_row_per_hue and self.hue:
            sides = [self.hue]
        room = chars(0.4 * canvas.width, "ytick.labelsize")
        side = _combine(sides, len(self.rows), 1.5 * room)
        labels = fit_distinct(side.texts, room, 3)
        sticks = 1 if has_row_per_hue else len(self.looks)  # in each row
        row_height = max(_row_height(_most_lines(labels)), 0.11 * sticks)
        panels, columns = canvas.panels(self.frame, self.down, self.across)
        columns = min(columns, max(int(canvas.width / 2.2), 1))
        height = max(row_height * len(labels), 0.6)
        canvas.open(panels, columns, height, sharey=True, sharex=not self._has_several_measures)
        rows = self.rows.assign(y=side.codes)
        for ax, panel in zip(canvas.axes, panels, strict=True):
            groups: Any = rows[panel.mask].groupby("hue")
            for hue, group in groups:
                look, position = self.looks[hue], list(self.looks).index(hue)
                y = group.y + (0 if has_row_per_hue else 0.75 * ((position + 0.5) / sticks - 0.5))
                if (target := self._target(group)) is not None:
                    ax.hlines(y, target, group.value, color=look["color"], lw=2.5, alpha=0.25)
                ax.errorbar(
                    group.value, y, xerr=group[["down", "up"]].to_numpy().T, **look | _POINT
                )
                self._ring_failures(ax, group.value, y, group)
                ax.plot(group.theory, y, "|", **self._theory, markersize=8)
            for k in range(1, len(labels), 2):
                ax.axhspan(k - 0.5, k + 0.5, color=palette.STRIPE, zorder=0, linewidth=0)
            ax.set_yticks(range(len(labels)), labels)
            ax.set_ylim(len(labels) - 0.5, -0.5)
            ax.grid(False, axis="y")
            self._draw_target(ax.axvline, rows[panel.mask])
        for ax, panel in zip(canvas.axes, panels, strict=True):
            self._set_scale(ax, panel, "x", axes.ticks_across(0.55 * canvas.width / columns))
        canvas.label(self._value_label(), side.title)
        points, tick = {hue: {"linestyle": ""} for hue in self.looks}, {"marker": "|"}
        self._legend(points, tick | {"linestyle": ""}, has_hues=not has_row_per_hue)
        return canvas.close("The thin bars are 95% Monte Carlo intervals.", thins_ticks=True)

    def nested_loop(self) -> Plot:
        """All scenarios side by side, above steps that show the level of each factor."""
        canvas = self.canvas
        loops = [*self.down, *self.across, *self.unplaced, *filter(None, [self.x])]
        scenarios = _combine(loops, len(self.rows))
        is_apart = len(self.looks) > MOST_OVERLAID  # then each hue has a panel
        if is_apart:
            hues = [[hue] for hue in self.looks]
            panels = [Panel(self._hue_name(hue)) for hue in self.looks]
            heights = [max(min(1.1, 5.2 / len(hues)), 3 * em())] * len(hues)
        else:
            hues, panels, heights = [list(self.looks)], [Panel("")], [2.4]
        heights.append(2.6 * em() * max(len(loops), 1))
        *above, below = canvas.open(
            [*panels, Panel("")], 1, float(np.mean(heights)), sharex=True, height_ratios=heights
        )
        count = len(scenarios.texts)
        x = np.repeat(np.arange(count + 1), 2)[1:-1]  # both ends of each step
        rows = self.rows.set_index(scenarios.codes)
        for ax, panel_hues in zip(above, hues, strict=True):
            if ax is not above[0]:
                ax.sharey(above[0])
            for hue in panel_hues:
                steps = rows[rows.hue == hue].reindex(np.repeat(range(count), 2))
                self._band(ax, x, steps, self.looks[hue])
                self._ring_failures(ax, np.repeat(np.arange(count), 2) + 0.5, steps.value, steps)
                ax.plot(x, steps.theory, **self._theory)
            self._draw_target(ax.axhline, self.rows)
            ax.tick_params(bottom=False)
        first_rows = np.unique(scenarios.codes, return_index=True)[1]
        room = chars(canvas.panel_width, "xtick.labelsize")
        for depth, loop in enumerate(loops):
            y = np.repeat(loop.codes[first_rows], 2) * 0.35 / max(len(loop.levels) - 1, 1) - depth
            below.plot(x, y, color=palette.GREY, linewidth=0.6)
            text = fit(f"{loop.title}: {listed(loop.texts, 8)}", room)
            below.text(0, 0.48 - depth, text, fontsize=72 * em("xtick.labelsize"))
        below.set(xlim=(0, x[-1]), ylim=(0.9 - max(len(loops), 1), 0.9), xticks=[])
        below.set_axis_off()
        self._set_scale(above[0], panels[0], ticks=3 if is_apart else axes.USUAL_TICKS)
        canvas.label("", self._value_label())
        self._legend({hue: {"marker": ""} for hue in self.looks}, {}, has_hues=not is_apart)
        return canvas.close(
            "In this nested-loop plot the scenarios run from left to right, and the grey steps "
            "below show the level of each factor. The bands are 95% Monte Carlo intervals."
        )

    def heat(self) -> Plot:
        """A tile for each value, with `x` across, and down whatever has no other place."""
        canvas, count = self.canvas, len(self.rows)
        dimensions = [*filter(None, [self.x, self.hue]), *self.unplaced]
        room = chars(0.36 * canvas.width, "ytick.labelsize")
        x, y = _combine(dimensions[:1], count, 0), _combine(dimensions[1:], count, room)
        labels = fit_distinct(y.texts, room, 3)
        lines = max(_most_lines(labels), 2 if len(labels) <= MOST_TALL_TILES else 1)
        panels, columns = canvas.panels(self.frame, self.down, self.across)
        canvas.open(panels, columns, len(labels) * _row_height(lines), sharey=True)
        labels_width = min(room, max(map(text_length, y.texts))) * CHAR_WIDTH
        inches = (canvas.width - labels_width * em("ytick.labelsize") - 3 * em()) / columns
        shades, colours, shading_note = self._shades()
        tile_room = chars(inches, "ytick.labelsize") // len(x.texts)
        texts, mcse_note = self._tile_texts(lines > 1, tile_room)
        for ax, panel in zip(canvas.axes, panels, strict=True):
            tiles = np.full((len(labels), len(x.texts)), np.nan)
            tile_texts = np.full(tiles.shape, "", object)
            at = y.codes[panel.mask], x.codes[panel.mask]
            tiles[at], tile_texts[at] = shades[panel.mask], texts[panel.mask]
            sns.heatmap(
                tiles,
                ax=ax,
                cbar=False,
                xticklabels=False,
                yticklabels=False,
                linewidths=0.5,
                annot=tile_texts,
                fmt="",
                annot_kws={"size": 72 * em("ytick.labelsize")},
                **colours,
            )
            axes.set_name_ticks(ax, np.arange(len(x.texts)) + 0.5, x.texts, inches)
            ax.set_yticks(np.arange(len(labels)) + 0.5, labels, rotation=0)
            ax.tick_params(length=0)
            ax.grid(False)
        canvas.label(x.title, y.title)
        bar = canvas.figure.colorbar(
            canvas.axes[0].collections[0], ax=canvas.axes, location="top", aspect=40, fraction=0.06
        )
        bar.locator = axes.round_ticks(axes.ticks_across(inches))
        label = f"{self._value_label()} ({mcse_note}){shading_note}"
        bar.set_label(fit(label, chars(inches * columns), 4))
        return canvas.close("")

    def _shades(self) -> tuple[pd.Series, dict[str, Any], str]:
        """The number that shades each tile, seaborn's colour options, and words for the label.

        Colours diverge from a target. Grey cannot, so it shows the distance from the target.
        """
        shades, target, note = self.rows.value, self._target(self.rows), ""
        colours: dict[str, Any] = {"cmap": "Greys" if self.canvas.is_grey else "rocket_r"}
        if target is not None and self.canvas.is_grey:
            shades, note = (shades - target).abs(), f", shaded by its distance from {target:g}"
        elif target is not None:
            colours = {"cmap": "vlag", "center": target}
        return shades, colours | {"vmin": shades.min(), "vmax": shades.max()}, note

    def _tile_texts(self, has_two_lines: bool, room: int) -> tuple[np.ndarray, str]:
        """As much of each value and its MCSE as fits, and what the label says of the MCSEs."""
        rounding = Rounding.following(self.rows.value, self.rows.mcse)
        pairs = list(zip(self.rows.value, self.rows.mcse, strict=True))
        values = [rounding.for_one(mcse).value(value) for value, mcse in pairs]
        errors = [f"({rounding.for_one(mcse).error(mcse)})" for _, mcse in pairs]
        if has_two_lines and max(map(len, values + errors)) < room:
            return np.array([*map("{}\n{}".format, values, errors)], object), "MCSE"
        texts = np.array(values if max(map(len, values)) < room else [""] * len(values), object)
        return texts, f"MCSE at most {rounding.bound(self.rows.mcse.max())}"

    def _has_bands(self) -> bool:
        """Whether a curve has too many points for an error bar on each."""
        return self.x is not None and self.x.is_numeric and len(self.x.levels) > axes.MOST_POINTS

    def _curve(self, ax: Axes, x: np.ndarray, rows: pd.DataFrame, look: Look) -> None:
        assert self.x is not None
        if self._has_bands():
            self._band(ax, x, rows, look)
        else:
            if self.x.is_numeric:
                pen = {"color": look["color"], "linestyle": look["linestyle"], "linewidth": 0.8}
                sns.lineplot(x=x, y=rows.value.to_numpy(), ax=ax, estimator=None, sort=False, **pen)
            ax.errorbar(x, rows.value, [rows.down, rows.up], **look | _POINT)
        if rows.theory.notna().any():
            line = "-" if self.x.is_numeric else ""
            ax.plot(x, rows.theory, **self._theory, marker="_", markersize=7, linestyle=line)

    def _ring_failures(self, ax: Axes, x: Any, y: Any, rows: pd.DataFrame, size: int = 8) -> None:
        if (has_failed := ((rows.n_failed > 0) & rows.value.notna()).to_numpy()).any():
            ax.plot(np.asarray(x)[has_failed], np.asarray(y)[has_failed], **_RING, markersize=size)
            self._has_rings = True

    def _horizontal_line(self, ax: Axes, row: Any, look: Look) -> None:
        if math.isfinite(row.value):
            low, high = row.value - row.down, row.value + row.up
            ax.axhspan(low, high, color=look["color"], alpha=0.2, linewidth=0)
            ax.axhline(row.value, color=look["color"], linestyle=look["linestyle"], linewidth=0.9)

    def _band(self, ax: Axes, x: np.ndarray, rows: pd.DataFrame, look: Look) -> None:
        low, high = rows.value - rows.down, rows.value + rows.up
        ax.fill_between(x, low, high, color=look["color"], alpha=0.2, linewidth=0)
        ax.plot(x, rows.value, color=look["color"], linestyle=look["linestyle"], linewidth=0.9)

    def _value_label(self) -> str:
        """The label of the axis that has the values. Several measures are named by their panels."""
        frame, has_null = self.frame, self.rows.is_null.any()
        if self._has_several_measures:
            return "Power is type I error under the null" if has_null else ""
        first, *others = frame.quantities
        label = capital(frame.names.measure(first[1]) if others else frame.title(first))
        if has_null:
            label += " (type I error under the null)"
        if self._symlog_threshold:
            label += f" (log beyond ±{self._symlog_threshold:g})"
        return label

    def _target(self, rows: pd.DataFrame) -> float | None:
        """The ideal value. For a power curve that starts at the null, it is the test's level."""
        quantity = rows.outcome.iloc[0], rows.measure.iloc[0]
        if self.rows.is_null.any():
            quantity = self.frame.names.under_null(quantity)
        return self.frame.target(quantity)

    def _draw_target(self, draw_line: Callable[..., Any], rows: pd.DataFrame) -> None:
        if len(rows) and (target := self._target(rows)) is not None:
            draw_line(target, color=palette.FAINT, linewidth=0.7, linestyle=(0, (2, 2)), zorder=1.5)

    def _set_scale(
        self, ax: Axes, panel: Panel, side: str = "y", ticks: int = axes.USUAL_TICKS
    ) -> None:
        """Panels of one measure share a scale, which suits all of their rows."""
        rows = self.rows[panel.mask] if self._has_several_measures else self.rows
        if self.scale:
            scale = self.scale
        elif self.frame.names.is_share((rows.outcome.iloc[0], rows.measure.iloc[0])):
            scale = "linear"
        else:
            scale = self._usual_scale(rows)
        axes.set_scale(ax, rows, scale, side, ticks)
        if scale == "symlog":
            self._symlog_threshold = getattr(ax, f"{side}axis").get_transform().linthresh

    def _usual_scale(self, rows: pd.DataFrame) -> str:
        return axes.choose_scale(rows, may_be_log=self._target(rows) is None)

    def _hue_name(self, hue: int) -> str:
        return (self.hue.setting(hue) or f"no {self.hue.title}") if self.hue else ""

    def _legend(self, changes: dict[int, Look], theory: Look, has_hues: bool = True) -> None:
        """`changes` alter the look of a hue's entry, and `theory` that of the entry for theory."""
        entries = {}
        if self.hue and has_hues:
            with_values = set(self.rows.hue[self.rows.value.notna()])
            for hue, look in self.looks.items():
                if hue in with_values:
                    entries[self._hue_name(hue)] = look | changes.get(hue, {})
        if self.rows.theory.notna().any():
            entries["Theory"] = self._theory | theory
        if self._has_rings:
            entries[FAILED_KEY] = _RING
        self.canvas.legend(entries)


class _Combined(NamedTuple):
    """Several dimensions on one axis, with a position for each combination of their levels."""

    codes: np.ndarray  # the position of each row
    texts: list[str]  # the words for each position
    title: str


def _combine(dimensions: Sequence[Dimension], count: int, room: float = math.inf) -> _Combined:
    """Texts that are longer than `room` give only the levels, and the title says of what."""
    keys = frames.keys(dimensions, count)
    positions = {key: k for k, key in enumerate(sorted(set(keys)))}
    codes = np.array([positions[key] for key in keys])
    texts = [", ".join(filter(None, map(Dimension.setting, dimensions, key))) for key in positions]
    if max(map(text_length, texts)) <= room:
        return _Combined(codes, texts, "")
    levels = [
        ", ".join(d.texts[code] for d, code in zip(dimensions, key, strict=True) if code != ABSENT)
        for key in positions
    ]
    return _Combined(codes, levels, ", ".join(d.title for d in dimensions if d.name != "method"))


def _most_lines(labels: list[str]) -> int:
    return max(label.count("\n") + 1 for label in labels)


def _row_height(lines: int) -> float:
    """The inches that a tick label of this many lines needs on a y axis."""
    return (0.6 + 1.2 * lines) * em("ytick.labelsize")

"""Four ways to draw measures over a design."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from montereport.present import frames
from montereport.present.frames import ABSENT, Dimension, Frame
from montereport.present.plots import axes as rulers
from montereport.present.plots import lettering, palette
from montereport.present.plots.canvas import LETTER, MARGIN, Canvas, Drawn, Panel, chars, em
from montereport.present.plots.palette import Look
from montereport.present.tables.layout import Rounding
from montereport.present.wording import capital, listed
from montereport.stats import hypothesis_tests

MOST_OVERLAID = 3  # curves in one nested-loop panel
_POINT: Look = {"linestyle": "none", "markersize": 3.5, "elinewidth": 1, "zorder": 3}
_THEORY: Look = {"color": palette.THEORY, "linewidth": 0.7, "zorder": 2.5}
_GREY_THEORY: Look = {"color": "#C8C8C8", "linewidth": 3, "zorder": 1.8}  # unlike any method
_BARS = "Bars or bands are 95% Monte Carlo intervals."


@dataclass
class Chart:
    """`rest` are the dimensions that vary and were given no role. Each kind finds them a place."""

    frame: Frame
    canvas: Canvas
    x: Dimension | None
    hue: Dimension | None
    down: list[Dimension]
    across: list[Dimension]
    rest: list[Dimension]
    scale: str | None = None
    xscale: str | None = None

    def __post_init__(self) -> None:
        rows = self.frame.rows
        down, up = palette.bars(rows.value, rows.mcse, rows.lower, rows.upper)
        self.rows = rows.assign(down=down, up=up, hue=self.hue.codes if self.hue else 0)
        self.looks = dict(enumerate(self.canvas.looks(self.frame, self.hue)))
        if (self.rows.hue == ABSENT).any():
            self.looks[ABSENT] = self.looks[0] | {
                "color": palette.FAINT,
                "markerfacecolor": palette.FAINT,
            }
        self._is_mixed = len({measure for _, measure in self.frame.quantities}) > 1
        self._linear_to: float | None = None  # on a scale that is logarithmic beyond
        self._theory = _GREY_THEORY if self.canvas.is_grey else _THEORY

    def line(self) -> Drawn:
        """A method that lacks the parameter on the x axis is a level line."""
        assert self.x is not None
        canvas, ruler = self.canvas, rulers.Ruler(self.x, self.xscale)
        panels, columns = canvas.panels(self.frame, [*self.rest, *self.down], self.across)
        height = min(
            2.2, 1.1 * (canvas.width - MARGIN * em()) / columns, 1.5 if len(panels) > 3 else 3
        )
        sharey = not self._is_mixed
        axes = canvas.open(panels, columns, height, sharex=True, sharey=sharey)
        every = self.rows.assign(code=self.x.codes).sort_values("code")
        moving = sorted(set(every.hue[every.code != ABSENT]))
        shifts = dict(zip(moving, ruler.shifts(len(moving)), strict=True))
        for ax, panel in zip(axes, panels, strict=True):
            shown = every[panel.has[every.index]]
            groups: Any = shown.groupby(["hue", shown.code == ABSENT])
            for (hue, is_level), rows in groups:
                if is_level:
                    self._level_line(ax, rows.iloc[0], self.looks[hue])
                else:
                    self._curve(
                        ax, ruler.at(rows.code.to_numpy(), shifts[hue]), rows, self.looks[hue]
                    )
            self._rule(ax.axhline, shown)
        for ax, panel in zip(axes, panels, strict=True):
            ruler.mark(ax, canvas.panel_width - 3 * em() * self._is_mixed)
            self._scale(ax, self.rows[panel.has] if self._is_mixed else self.rows)
        canvas.label(self.x.title + ruler.note, self._title())
        level = set(every.hue[every.code == ABSENT]) - set(moving)
        self._legend({hue: {"marker": ""} for hue in level}, {"marker": "_", "linestyle": "-"})
        return canvas.close(_BARS)

    def lollipop(self) -> Drawn:
        """A row for each scenario, with each method's value on a stick from the target."""
        canvas, sides = self.canvas, [*self.rest, *filter(None, [self.x])]
        is_alone = not sides and self.hue is not None  # then each method has a row
        room = chars(0.4 * canvas.width, "ytick.labelsize")
        sides = [self.hue] if is_alone and self.hue else sides
        keys, texts, side_title = _combinations(sides, len(self.rows), 1.5 * room)
        panels, columns = canvas.panels(self.frame, self.down, self.across)
        columns = min(columns, max(int(canvas.width / 2.2), 1))
        names, count = lettering.distinct(texts, room, 3), 1 if is_alone else len(self.looks)
        lines = max(len(name.splitlines()) for name in [*names, "x"])
        each = max((0.6 + 1.2 * lines) * em("ytick.labelsize"), 0.11 * count)
        axes = canvas.open(
            panels, columns, max(each * len(names), 0.6), sharey=True, sharex=not self._is_mixed
        )
        every = self.rows.assign(y=keys)
        for ax, panel in zip(axes, panels, strict=True):
            groups: Any = every[panel.has].groupby("hue")
            for hue, rows in groups:
                look, place = self.looks[hue], list(self.looks).index(hue)
                y = rows.y + (0 if is_alone else 0.75 * ((place + 0.5) / count - 0.5))
                if (target := self._target(rows)) is not None:
                    ax.hlines(y, target, rows.value, color=look["color"], lw=2.5, alpha=0.25)
                ax.errorbar(rows.value, y, xerr=[rows.down, rows.up], **look | _POINT)
                ax.plot(rows.theory, y, "|", **self._theory, markersize=8)
            for k in range(1, len(names), 2):
                ax.axhspan(k - 0.5, k + 0.5, color="#F4F4F4", zorder=0, linewidth=0)
            ax.set_yticks(range(len(names)), names)
            ax.set_ylim(len(names) - 0.5, -0.5)
            ax.grid(False, axis="y")
            self._rule(ax.axvline, every[panel.has])
        for ax, panel in zip(axes, panels, strict=True):
            ticks = rulers.ticks_across(0.55 * canvas.width / columns)
            self._scale(ax, self.rows[panel.has] if self._is_mixed else self.rows, "x", ticks)
        canvas.label(self._title(), side_title)
        tick = {"marker": "|", "linestyle": ""}
        self._legend({hue: {"linestyle": ""} for hue in self.looks}, tick, has_hues=not is_alone)
        return canvas.close("Bars are 95% Monte Carlo intervals.", thins_ticks=True)

    def nested_loop(self) -> Drawn:
        """All scenarios side by side, above steps that show the level of each factor."""
        canvas, loops = self.canvas, [*self.down, *self.across, *self.rest, *filter(None, [self.x])]
        keys, texts, _ = _combinations(loops, len(self.rows))
        is_apart = len(self.looks) > MOST_OVERLAID
        strips = [[hue] for hue in self.looks] if is_apart else [list(self.looks)]
        heights = [max(min(1.1, 5.2 / len(strips)), 3 * em()) if is_apart else 2.4] * len(strips)
        heights.append(2.6 * em() * max(len(loops), 1))
        titles = [Panel(self._name(strip[0]) * is_apart) for strip in strips]
        options = {"sharex": True, "height_ratios": heights}
        *axes, below = canvas.open([*titles, Panel("")], 1, float(np.mean(heights)), **options)
        x = np.repeat(np.arange(len(texts) + 1), 2)[1:-1]
        every = self.rows.set_index(np.array(keys))
        for ax, strip in zip(axes, strips, strict=True):
            if ax is not axes[0]:
                ax.sharey(axes[0])
            for hue in strip:
                rows = every[every.hue == hue].reindex(np.repeat(range(len(texts)), 2))
                self._band(ax, x, rows, self.looks[hue])
                ax.plot(x, rows.theory, **self._theory)
            self._rule(ax.axhline, self.rows)
            ax.tick_params(bottom=False)
        first = np.unique(keys, return_index=True)[1]
        for depth, loop in enumerate(loops):
            y = np.repeat(loop.codes[first], 2) * 0.35 / max(len(loop.levels) - 1, 1) - depth
            below.plot(x, y, color="#666666", linewidth=0.6)
            room = chars(canvas.panel_width, "xtick.labelsize")
            words = lettering.fit(f"{loop.title}: {listed(loop.texts, 8)}", room)
            below.text(0, 0.48 - depth, words, fontsize=72 * em("xtick.labelsize"))
        below.set(xlim=(0, x[-1]), ylim=(0.9 - max(len(loops), 1), 0.9), xticks=[])
        below.set_axis_off()
        self._scale(axes[0], self.rows, ticks=3 if is_apart else 7)
        canvas.label("", self._title())
        self._legend({hue: {"marker": ""} for hue in self.looks}, {}, has_hues=not is_apart)
        return canvas.close(
            "In this nested-loop plot the scenarios run from left to right, and the grey steps "
            "below show the level of each factor. Bands are 95% Monte Carlo intervals."
        )

    def heat(self) -> Drawn:
        """A tile for each value, with x across and whatever has no other place down."""
        canvas, rows = self.canvas, self.rows
        every = [*filter(None, [self.x, self.hue]), *self.rest]
        room = chars(0.36 * canvas.width, "ytick.labelsize")
        xs, x_texts, x_title = _combinations(every[:1], len(rows), 0)
        ys, y_texts, y_title = _combinations(every[1:], len(rows), room)
        panels, columns = canvas.panels(self.frame, self.down, self.across)
        names = lettering.distinct(y_texts, room, 3)
        lines = max(
            len(name.splitlines()) for name in [*names, "value\nMCSE" if len(names) <= 20 else "x"]
        )
        height = len(names) * (0.6 + 1.2 * lines) * em("ytick.labelsize")
        axes = canvas.open(panels, columns, height, sharey=True)
        left = min(room, max(map(lettering.length, y_texts))) * LETTER * em("ytick.labelsize")
        inches = (canvas.width - left - 3 * em()) / columns
        shades, colours, what = self._shades()
        texts, errors = self._tile_texts(
            lines > 1, chars(inches, "ytick.labelsize") // len(x_texts)
        )
        for ax, panel in zip(axes, panels, strict=True):
            values = np.full((len(names), len(x_texts)), np.nan)
            words, at = (
                np.full(values.shape, "", object),
                (np.array(ys)[panel.has], np.array(xs)[panel.has]),
            )
            values[at], words[at] = shades[panel.has], texts[panel.has]
            lettered = {
                "annot": words,
                "fmt": "",
                "annot_kws": {"size": 72 * em("ytick.labelsize")},
            }
            bare = {"cbar": False, "xticklabels": False, "yticklabels": False, "linewidths": 0.5}
            sns.heatmap(values, ax=ax, **bare, **colours, **lettered)
            rulers.name_ticks(ax, np.arange(len(x_texts)) + 0.5, x_texts, inches)
            ax.set_yticks(np.arange(len(names)) + 0.5, names, rotation=0)
            ax.tick_params(length=0)
            ax.grid(False)
        canvas.label(x_title, y_title)
        bar = canvas.figure.colorbar(
            axes[0].collections[0], ax=axes, location="top", aspect=40, fraction=0.06
        )
        bar.locator = MaxNLocator(rulers.ticks_across(inches), steps=[1, 2, 5, 10])
        bar.set_label(
            lettering.fit(f"{self._title()} ({errors}){what}", chars(inches * columns), 4)
        )
        return canvas.close("")

    def _shades(self) -> tuple[pd.Series, dict[str, Any], str]:
        """Colours part at a target. Grey cannot, so it shows the distance from that."""
        shades, target, what = self.rows.value, self._target(self.rows), ""
        colours: dict[str, Any] = {"cmap": "Greys" if self.canvas.is_grey else "rocket_r"}
        if target is not None and self.canvas.is_grey:
            shades, what = (shades - target).abs(), f", shaded by its distance from {target:g}"
        elif target is not None:
            colours = {"cmap": "vlag", "center": target}
        return shades, colours | {"vmin": shades.min(), "vmax": shades.max()}, what

    def _tile_texts(self, has_two_lines: bool, room: int) -> tuple[np.ndarray, str]:
        """As much of each value and its MCSE as fits, and what to say of the MCSEs."""
        rounding = Rounding.following(self.rows.value, self.rows.mcse)
        pairs = list(zip(self.rows.value, self.rows.mcse, strict=True))
        values = [rounding.for_one(mcse).value(value) for value, mcse in pairs]
        errors = [f"({rounding.for_one(mcse).error(mcse)})" for _, mcse in pairs]
        if has_two_lines and max(map(len, values + errors)) < room:
            return np.array([*map("{}\n{}".format, values, errors)], object), "MCSE"
        texts = np.array(values if max(map(len, values)) < room else [""] * len(values), object)
        return texts, f"MCSE at most {rounding.bound(self.rows.mcse.max())}"

    def _curve(self, ax: Axes, x: np.ndarray, rows: pd.DataFrame, look: Look) -> None:
        assert self.x is not None
        if len(self.x.levels) > rulers.MOST_POINTS and self.x.is_numeric:
            self._band(ax, x, rows, look)
        else:
            if self.x.is_numeric:
                pen = {"color": look["color"], "linestyle": look["linestyle"], "linewidth": 0.8}
                sns.lineplot(x=x, y=rows.value.to_numpy(), ax=ax, estimator=None, sort=False, **pen)
            ax.errorbar(x, rows.value, [rows.down, rows.up], **look | _POINT)
        if rows.theory.notna().any():
            ax.plot(
                x,
                rows.theory,
                **self._theory,
                marker="_",
                markersize=7,
                ls="-" if self.x.is_numeric else "",
            )

    def _level_line(self, ax: Axes, row: Any, look: Look) -> None:
        if math.isfinite(row.value):
            ax.axhspan(
                row.value - row.down, row.value + row.up, color=look["color"], alpha=0.2, lw=0
            )
            ax.axhline(row.value, color=look["color"], linestyle=look["linestyle"], linewidth=0.9)

    def _band(self, ax: Axes, x: np.ndarray, rows: pd.DataFrame, look: Look) -> None:
        low, high = rows.value - rows.down, rows.value + rows.up
        ax.fill_between(x, low, high, color=look["color"], alpha=0.2, linewidth=0)
        ax.plot(x, rows.value, color=look["color"], linestyle=look["linestyle"], linewidth=0.9)

    def _title(self) -> str:
        frame, (first, *others) = self.frame, self.frame.quantities
        title = (
            ""
            if self._is_mixed
            else frame.names.measure(first[1])
            if others
            else frame.title(first)
        )
        return capital(title) + (f" (log beyond ±{self._linear_to:g})" if self._linear_to else "")

    def _target(self, rows: pd.DataFrame) -> float | None:
        """For power, the level that it has where the null hypothesis holds."""
        quantity, names = (rows.outcome.iloc[0], rows.measure.iloc[0]), self.frame.names
        if self.rows.is_null.any() and not self.frame.versus:
            quantity = (
                quantity[0],
                hypothesis_tests.names(names.record).get(quantity[1], quantity[1]),
            )
        return self.frame.target(quantity)

    def _rule(self, draw: Any, rows: pd.DataFrame) -> None:
        if len(rows) and (target := self._target(rows)) is not None:
            draw(target, color=palette.FAINT, linewidth=0.7, linestyle=(0, (2, 2)), zorder=1.5)

    def _scale(self, ax: Axes, rows: pd.DataFrame, axis: str = "y", ticks: int = 7) -> None:
        is_share = self.frame.names.is_share((rows.outcome.iloc[0], rows.measure.iloc[0]))
        usual = "linear" if is_share else rulers.choose_scale(rows, self._target(rows) is None)
        rulers.set_scale(ax, rows, self.scale or usual, axis, ticks)
        if (self.scale or usual) == "symlog" and not self._is_mixed:
            self._linear_to = getattr(ax, f"{axis}axis").get_transform().linthresh

    def _name(self, hue: int) -> str:
        return (self.hue.setting(hue) or f"no {self.hue.title}") if self.hue else ""

    def _legend(self, changes: dict[int, Look], theory: Look, has_hues: bool = True) -> None:
        drawn = set(self.rows.hue[self.rows.value.notna()]) if self.hue and has_hues else set()
        entries = {
            self._name(k): look | changes.get(k, {}) for k, look in self.looks.items() if k in drawn
        }
        self.canvas.legend(
            entries | ({"Theory": self._theory | theory} if self.rows.theory.notna().any() else {})
        )


def _combinations(
    dimensions: Sequence[Dimension], count: int, room: float = math.inf
) -> tuple[list[int], list[str], str]:
    """The number of each row's combination of levels, the words for each, and a title.

    Words that would not fit the `room` give only the levels, and the title says of what.
    """
    keys = frames.keys(dimensions, count)
    places = {key: k for k, key in enumerate(sorted(set(keys)))}
    numbers = [places[key] for key in keys]
    texts = [", ".join(filter(None, map(Dimension.setting, dimensions, key))) for key in places]
    if max(map(lettering.length, texts)) <= room:
        return numbers, texts, ""
    bare = [
        ", ".join(d.texts[k] for d, k in zip(dimensions, key, strict=True) if k != ABSENT)
        for key in places
    ]
    return numbers, bare, ", ".join(each.title for each in dimensions if each.name != "method")

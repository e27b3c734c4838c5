"""The figure that a plot is drawn on: its size, panels, labels and legend.

Text keeps the size of the fonts that are in force, and is wrapped or cut to fit. So lengths here
are worked out in ems, where an em is the size of the font.
"""

import itertools
import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import MathTextParser

from montereport.errors import ResultsError
from montereport.present import fonts, frames
from montereport.present.frames import ABSENT, Dimension, Frame
from montereport.present.plots import palette
from montereport.present.plots.palette import Look
from montereport.present.wording import MARK, as_plain, convert

MOST_PANELS = 48
CHAR_WIDTH = 0.58  # ems
MARGIN = 6  # ems beside the panels, for the ticks and label of the y axis
PANEL_WIDTH = 9  # ems that a panel needs at least

# While text is wrapped, a private character stands for each formula, fillers give it and each wide
# character their length, and a placeholder stands for each space at which no line may break.
_FIRST_PRIVATE, _FILLER, _FIXED_SPACE = 0xF0000, "\x03", "\x04"


class Plot(NamedTuple):
    figure: Figure
    explanation: str  # sentences for a caption, on how to read the figure


class Panel(NamedTuple):
    title: str  # such as `n = 10, sd = 3`
    mask: Any = None  # for each row of the frame, whether it belongs to the panel
    short_title: str = ""  # such as `10, 3`
    title_key: str = ""  # what a short title gives the levels of, such as `n, sd`


@dataclass
class Canvas:
    """A plot calls `open` for its axes, draws on them, and calls `label`, `legend` and `close`.

    Sizes are in inches. `ax` holds the user's own axes, one for each panel. Without it, the canvas
    makes a new figure.
    """

    width: float = palette.WIDTH
    height: float | None = None
    is_grey: bool = False
    ax: Any = None
    axes: list[Axes] = field(default_factory=list)
    columns: int = 1

    def __post_init__(self) -> None:
        if self.ax is not None:
            self.axes = list(np.ravel(self.ax))
            if not (self.axes and all(isinstance(ax, Axes) for ax in self.axes)):
                raise ResultsError("ax must be matplotlib Axes, one for each panel.")
            self.width = self.axes[0].bbox.width / self.axes[0].figure.dpi + MARGIN * em()

    @property
    def figure(self) -> Any:
        return self.axes[0].figure.figure  # the axes may be in a subfigure

    @property
    def inner_width(self) -> float:
        """The width of all columns of panels together."""
        return self.width - MARGIN * em()

    @property
    def panel_width(self) -> float:
        gap = em() if self.columns > 1 else 0
        return self.inner_width / self.columns - gap

    def looks(self, frame: Frame, hue: Dimension | None) -> list[Look]:
        """A look for each level of `hue`. A method has one colour in every view of its study."""
        if hue is None:
            return list(palette.looks([0], self.is_grey).values())
        levels = hue.levels
        if hue.name == "method" and not self.is_grey:
            levels = frame.names.results.data.manifest.methods
        looks = palette.looks(levels, self.is_grey)
        return [looks[level] for level in hue.levels]

    def panels(
        self, frame: Frame, down: Sequence[Dimension], across: Sequence[Dimension]
    ) -> tuple[list[Panel], int]:
        """A panel for each combination of levels, and the number of columns to put them in.

        The last dimension runs across. A method that lacks a parameter is in each of its panels.
        """
        dimensions = [*down, *across]
        row_keys = set(frames.keys(dimensions, len(frame.rows)))
        keys = sorted(key for key in row_keys if ABSENT not in key) or sorted(row_keys)
        title_key = ", ".join(dimension.title for dimension in dimensions)
        panels = []
        for key in keys:
            mask, settings, levels = np.ones(len(frame.rows), bool), [], []
            for dimension, code in zip(dimensions, key, strict=True):
                mask &= (dimension.codes == code) | (dimension.codes == ABSENT)
                if code != ABSENT:
                    settings.append(dimension.setting(code))
                    levels.append(dimension.texts[code])
            panels.append(Panel(", ".join(settings), mask, ", ".join(levels), title_key))
        count, last_levels = len(panels), len({key[-1:] for key in keys})
        most = max(1, min(4, int(self.inner_width / (PANEL_WIDTH * em()))))
        is_grid = last_levels <= most and count % last_levels == 0
        if is_grid and (across or count <= 4 * last_levels):
            return panels, last_levels
        preferred = 2 if count == 4 else 3 if count < 10 else 4
        return panels, min(count, most, preferred)

    def open(
        self, panels: Sequence[Panel], columns: int, height: float, **options: Any
    ) -> list[Axes]:
        """Axes for the panels, each `height` tall without its title. `subplots` takes `options`."""
        if len(panels) > MOST_PANELS:
            raise ResultsError(
                f"The plot would have {len(panels)} panels, and the limit is {MOST_PANELS}. Choose "
                'fewer scenarios with results.where(...), or use kind="nested_loop".'
            )
        self._panels = panels
        if self.ax is not None:
            if len(self.axes) != len(panels):
                raise ResultsError(
                    f"The plot has {len(panels)} panels, and ax has {len(self.axes)} axes. "
                    "Give one for each panel."
                )
            return self.axes
        self.columns, rows = columns, math.ceil(len(panels) / columns)
        self._axes_height = rows * height
        generous = self._axes_height + (rows + 3) * 6 * em()  # `close` trims it
        size = self.width, self.height or generous
        figure = palette.Picture(figsize=size, layout="constrained")
        grid = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
        for k in range(len(panels), len(grid)):
            grid[k].remove()
            grid[k - columns].tick_params(labelbottom=True)
        self.axes = grid[: len(panels)]
        return self.axes

    def label(self, x: str, y: str) -> None:
        """Label the axes. The panels of a new figure share one label on each side."""
        if self.ax is None:
            height = (self.height or self._axes_height) + 2 * em()
        else:
            height = self.axes[0].bbox.height / self.figure.dpi
        x, y = fit(x, chars(self.inner_width), 3), fit(y, chars(height), 3)
        is_shared = self.ax is None and len(self.axes) > 1
        for ax in self.axes:
            ax.set(xlabel="" if is_shared else x, ylabel="" if is_shared else y)
        size = matplotlib.rcParams["axes.labelsize"]
        if is_shared and x:
            self.figure.supxlabel(x, fontsize=size)
        if is_shared and y:
            self.figure.supylabel(y, fontsize=size, ma="center")

    def legend(self, entries: Mapping[str, Look]) -> None:
        """Put a legend above the panels, in as many columns as fit."""
        if not entries:
            return
        names = fit_distinct(list(entries), chars(self.width, "legend.fontsize") - 7, 2)
        handles = [
            palette.key(name, markersize=4, **look)
            for name, look in zip(names, entries.values(), strict=True)
        ]
        if self.ax is not None:
            self.axes[0].legend(handles=handles)
            return
        for rows in range(1, len(handles) + 1):
            legend = self.figure.legend(
                handles=handles,
                ncols=math.ceil(len(handles) / rows),
                loc="outside upper center",
                frameon=False,
                columnspacing=1.0,
                handletextpad=0.5,
            )
            fonts.add_fallbacks(legend)
            box = legend.get_window_extent()
            if rows == len(handles) or box.width < 0.97 * self.figure.bbox.width:
                break
            legend.remove()
        if self.height is None:
            self.figure.set_figheight(self.figure.get_figheight() + box.height / self.figure.dpi)

    def close(self, explanation: str, thins_ticks: bool = False) -> Plot:
        """Fit the titles, the height and perhaps the x ticks to the room that the panels have."""
        figure = self.figure
        fonts.add_fallbacks(figure)
        if self.ax is None:
            figure.get_layout_engine().execute(figure)
        titles = self._fitted_titles()
        for ax, title in zip(self.axes, titles, strict=True):
            if title:
                ax.set_title(title, fontsize=matplotlib.rcParams["axes.labelsize"])
            if thins_ticks:
                _thin_ticks(ax)
        if not all(title.isascii() for title in (*titles, figure.get_supxlabel())):
            fonts.add_fallbacks(figure)
        if self.ax is None and self.height is None:
            first_column = self.axes[:: self.columns]
            axes_share = sum(ax.get_position().height for ax in first_column)
            title_lines = max(len(title.splitlines()) for title in titles) * len(first_column)
            outside_axes = figure.get_figheight() * (1 - axes_share)
            figure.set_figheight(outside_axes + self._axes_height + 1.35 * em() * title_lines)
        return Plot(figure, explanation)

    def _fitted_titles(self) -> list[str]:
        """Titles that are far too long give only the levels, with a key under the figure."""
        figure, title_key = self.figure, self._panels[0].title_key
        share = min(ax.get_position().width for ax in self.axes)
        room = chars(share * self.axes[0].figure.bbox.width / figure.dpi + em() / 2)
        titles = [panel.title for panel in self._panels]
        if self.ax is None and title_key and max(map(text_length, titles)) > 2.6 * room:
            titles = [panel.short_title for panel in self._panels]
            key = fit(f"Panels: {title_key}", chars(self.inner_width), 2)
            below = "\n".join(filter(None, [figure.get_supxlabel(), key]))
            figure.supxlabel(below, fontsize=matplotlib.rcParams["axes.labelsize"])
        return fit_distinct(titles, room, 4)


def _thin_ticks(ax: Axes) -> None:
    """Drop every second x tick if any two labels touch."""
    low, high = sorted(ax.get_xlim())
    ticks = [
        (x, label)
        for x, label in zip(ax.get_xticks(), ax.get_xticklabels(), strict=False)
        if low <= x <= high
    ]
    boxes = [label.get_window_extent().padded(3) for _, label in ticks]
    if any(left.overlaps(right) for left, right in itertools.pairwise(boxes)):
        ax.set_xticks([x for x, _ in ticks[::2]])


def em(setting: str = "axes.labelsize") -> float:
    """The size of the font that one of matplotlib's settings gives, in inches."""
    size = matplotlib.rcParams[setting]  # type: ignore[index]
    return FontProperties(size=size).get_size_in_points() / 72


def chars(inches: float, setting: str = "axes.labelsize") -> int:
    """How many characters of that font fit in a width."""
    return int(inches / (CHAR_WIDTH * em(setting)))


def text_length(words: str) -> int:
    """The room that some words take, in Latin letters."""
    return fonts.width(as_plain(words))


def fit(words: str, width: int, lines: int = 1) -> str:
    """Words as text for matplotlib, wrapped to at most `lines` lines of `width` characters.

    What does not fit is cut from the middle, since names tend to differ at their ends. A formula
    stays whole, and a dollar sign in other text does not start one.
    """
    originals: dict[int, str | None] = {ord(_FILLER): None, ord(_FIXED_SPACE): " ", ord("$"): r"\$"}

    def placeholder(maths: str) -> str:
        code = _FIRST_PRIVATE + len(originals)
        originals[code] = _mathtext(maths)
        return chr(code).ljust(text_length(MARK + maths + MARK), _FILLER)

    if fonts.lacking(words):  # matplotlib would set a line that has a formula in one font only
        words = as_plain(words)
    text, width = convert(words, _padded, placeholder), max(width, 5)
    for setting in re.findall(r"\S+ = \S+", text):
        if len(setting) <= width:
            text = text.replace(setting, setting.replace(" ", _FIXED_SPACE))
    wrapped = textwrap.wrap(text, width) or [""]
    if len(wrapped) > lines:
        rest, half = " ".join(wrapped[lines - 1 :]), (width - 1) // 2
        wrapped[lines - 1 :] = [f"{rest[:half]}…{rest[-half:]}"]
    fitted = "\n".join(line.translate(originals) for line in wrapped)
    if fitted.startswith("_"):  # a legend would hide it
        return f"\N{ZERO WIDTH SPACE}{fitted}"
    return fitted


def _padded(text: str) -> str:
    return "".join(sign + _FILLER if fonts.is_wide(sign) else sign for sign in text)


def fit_distinct(labels: Sequence[str], width: int, lines: int = 1) -> list[str]:
    """`fit` each label. If cutting makes two of them alike, all are numbered."""
    fitted = [fit(label, width, lines) for label in labels]
    if len(set(fitted)) == len(set(labels)):
        return fitted
    return [fit(f"{k}. {label}", width, lines) for k, label in enumerate(labels, 1)]


@cache
def _mathtext(maths: str) -> str:
    """matplotlib knows only part of TeX. Any other formula is shown in Unicode."""
    try:
        MathTextParser("path").parse(f"${maths}$")
    except ValueError:
        return as_plain(MARK + maths + MARK).replace("$", r"\$")
    return f"${maths}$"

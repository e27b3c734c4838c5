"""The page of a plot: its size, panels, labels and legend, in whatever fonts are in force."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D

from montereport.errors import ResultsError
from montereport.present import frames
from montereport.present.frames import ABSENT, Dimension, Frame
from montereport.present.plots import lettering, palette
from montereport.present.plots.palette import Look

MOST_PANELS = 48
LETTER = 0.58  # the width of a character, in ems
MARGIN = 6  # ems beside the panels, for the ticks and label of the y axis


class Drawn(NamedTuple):
    figure: Figure
    reading: str  # a sentence or two for a caption


class Panel(NamedTuple):
    title: str
    has: Any = None  # for each row of the frame, whether it is in
    levels: str = ""  # a shorter title
    of: str = ""  # what those are levels of


@dataclass
class Canvas:
    """`ax` holds axes of the user's to draw on, one for each panel."""

    width: float = palette.WIDTH
    height: float | None = None
    is_grey: bool = False
    ax: Any = None
    axes: list[Axes] = field(default_factory=list)
    columns: int = 1

    def __post_init__(self) -> None:
        if self.ax is not None:
            self.axes = list(np.ravel(self.ax))
            if not (self.axes and all(isinstance(each, Axes) for each in self.axes)):
                raise ResultsError("ax takes matplotlib Axes, one for each panel.")
            self.width = self.axes[0].bbox.width / self.axes[0].figure.dpi + MARGIN * em()

    @property
    def figure(self) -> Any:
        return self.axes[0].figure.figure

    @property
    def panel_width(self) -> float:
        return (self.width - MARGIN * em()) / self.columns - em() * (self.columns > 1)

    def most_columns(self) -> int:
        return max(1, min(4, int((self.width - MARGIN * em()) / (9 * em()))))

    def open(
        self, panels: Sequence[Panel], columns: int, height: float, **shared: Any
    ) -> list[Axes]:
        """Axes for the panels, in rows that are `height` inches tall without their titles."""
        if len(panels) > MOST_PANELS:
            raise ResultsError(
                f"The plot would have {len(panels)} panels. Narrow it with where, or use "
                'kind="nested_loop".'
            )
        if self.ax is not None and len(self.axes) != len(panels):
            raise ResultsError(
                f"The plot has {len(panels)} panels, and ax has {len(self.axes)} axes."
            )
        self.columns = columns if self.ax is None else 1
        self._panels, rows = panels, math.ceil(len(panels) / columns)
        if self.ax is None:
            self._height = rows * height
            size = (
                self.width,
                self.height or self._height + (rows + 3) * 6 * em(),
            )  # `close` trims it
            figure = palette.Picture(figsize=size, layout="constrained")
            every = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
            for spare, above in zip(
                every[len(panels) :], every[len(panels) - columns :], strict=False
            ):
                spare.remove()
                above.tick_params(labelbottom=True)
            self.axes = every[: len(panels)]
        return self.axes

    def close(self, reading: str, thins_ticks: bool = False) -> Drawn:
        """Fit the titles, the height and perhaps the x ticks to the room that the panels have."""
        figure, engine = self.figure, self.figure.get_layout_engine() if self.ax is None else None
        if engine:
            engine.execute(figure)
        inches = (
            min(ax.get_position().width for ax in self.axes)
            * self.axes[0].figure.bbox.width
            / figure.dpi
        )
        room, titles = chars(inches + em() / 2), [panel.title for panel in self._panels]
        if engine and self._panels[0].of and max(map(lettering.length, titles)) > 2.6 * room:
            titles = [panel.levels for panel in self._panels]
            key = lettering.fit(
                f"Panels: {self._panels[0].of}", chars(self.width - MARGIN * em()), 2
            )
            below = "\n".join(filter(None, [figure.get_supxlabel(), key]))
            figure.supxlabel(below, fontsize=matplotlib.rcParams["axes.labelsize"])
        titles = lettering.distinct(titles, room, 4)
        for ax, title in zip(self.axes, titles, strict=True):
            if title:
                ax.set_title(title, fontsize=matplotlib.rcParams["axes.labelsize"])
            if thins_ticks:
                _thin_ticks(ax)
        if engine and self.height is None:
            shares = sum(ax.get_position().height for ax in self.axes[:: self.columns])
            lines = max(len(title.splitlines()) for title in titles) * len(
                self.axes[:: self.columns]
            )
            figure.set_figheight(
                figure.get_figheight() * (1 - shares) + self._height + 1.35 * em() * lines
            )
        return Drawn(figure, reading)

    def label(self, x: str, y: str) -> None:
        is_joint = self.ax is None and len(self.axes) > 1
        tall = (
            (self.height or self._height) + 2 * em()
            if self.ax is None
            else self.axes[0].bbox.height / self.figure.dpi
        )
        x = lettering.fit(x, chars(self.width - MARGIN * em()), 3)
        y = lettering.fit(y, chars(tall), 3)
        for ax in self.axes:
            ax.set(xlabel="" if is_joint else x, ylabel="" if is_joint else y)
        size = matplotlib.rcParams["axes.labelsize"]
        if is_joint and x:
            self.figure.supxlabel(x, fontsize=size)
        if is_joint and y:
            self.figure.supylabel(y, fontsize=size, ma="center")

    def legend(self, entries: Mapping[str, Look]) -> None:
        """Above the panels, in as many columns as fit."""
        if not entries:
            return
        names = lettering.distinct(list(entries), chars(self.width, "legend.fontsize") - 7, 2)
        keys: list[Line2D] = [
            palette.key(name, markersize=4, **look)
            for name, look in zip(names, entries.values(), strict=True)
        ]
        if self.ax is not None:
            self.axes[0].legend(handles=keys)
            return
        options: dict[str, Any] = {
            "loc": "outside upper center",
            "frameon": False,
            "columnspacing": 1.0,
            "handletextpad": 0.5,
        }
        for rows in range(1, len(keys) + 1):
            drawn = self.figure.legend(handles=keys, ncols=math.ceil(len(keys) / rows), **options)
            box = drawn.get_window_extent()
            if rows == len(keys) or box.width < 0.97 * self.figure.bbox.width:
                break
            drawn.remove()
        if self.height is None:
            self.figure.set_figheight(self.figure.get_figheight() + box.height / self.figure.dpi)

    def looks(self, frame: Frame, hue: Dimension | None) -> list[Look]:
        """For each level. In colour, a method looks the same in every view of its study."""
        if hue is None:
            return list(palette.looks([0], self.is_grey).values())
        is_fixed = hue.name == "method" and not self.is_grey
        every = frame.names.results.data.manifest.methods if is_fixed else hue.levels
        found = palette.looks(every, self.is_grey)
        return [found[level] for level in hue.levels]

    def panels(
        self, frame: Frame, down: Sequence[Dimension], across: Sequence[Dimension]
    ) -> tuple[list[Panel], int]:
        """One for each combination, and the number of columns. The last dimension runs across."""
        dimensions = [*down, *across]
        keys = frames.keys(dimensions, len(frame.rows))
        whole = sorted({key for key in keys if ABSENT not in key}) or sorted(set(keys))
        found = []
        for key in whole:
            has = np.ones(len(keys), bool)
            for dimension, code in zip(dimensions, key, strict=True):
                has &= (dimension.codes == code) | (dimension.codes == ABSENT)
            settings = (each.setting(code) for each, code in zip(dimensions, key, strict=True))
            levels = (
                x.texts[code] for x, code in zip(dimensions, key, strict=True) if code != ABSENT
            )
            of = ", ".join(each.title for each in dimensions)
            found.append(Panel(", ".join(filter(None, settings)), has, ", ".join(levels), of))
        most, last = self.most_columns(), len({key[-1:] for key in whole})
        if last <= most and len(found) % last == 0 and (across or len(found) <= 4 * last):
            return found, last
        return found, min(len(found), most, 2 if len(found) == 4 else 3 if len(found) < 10 else 4)


def _thin_ticks(ax: Axes) -> None:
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
    """The size of a font, in inches."""
    return FontProperties(size=matplotlib.rcParams[setting]).get_size_in_points() / 72  # type: ignore[index]


def chars(inches: float, setting: str = "axes.labelsize") -> int:
    return int(inches / (LETTER * em(setting)))

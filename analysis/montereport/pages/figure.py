"""A figure of the book, with what its web edition adds: its numbers, and a layout for phones."""

import math
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from montereport.present.plots.palette import Picture

NARROW = 3.7  # inches, at which a phone shows the lettering at its full size

Series = dict[str, Any]  # a `name`, a `kind`, and columns of numbers such as `x` and `y`


class _Canvas(FigureCanvasBase):
    """Measures text with one renderer for all figures, which remembers what it has measured."""

    def get_renderer(self) -> RendererAgg:
        return _renderer(self.figure.dpi)


@cache
def _renderer(dpi: float) -> RendererAgg:
    return RendererAgg(1, 1, dpi)


class BookFigure(Picture):
    """Plain lines and dots are read back from the axes. Other marks must be given to `record`."""

    def __init__(self, **options: Any):
        super().__init__(**options)
        _Canvas(self)
        self.recorded: list[tuple[Axes, Series]] = []
        self.recorded_lines: set[Line2D] = set()  # which are not to be read back as well
        self.legend_entries: dict[str, Any] = {}

    def numbers(self) -> pd.DataFrame:
        """A row for each point that is drawn. A line across a panel has only its x or its y."""
        parts = []
        for panel, ax in enumerate(self.panels(), 1):
            place = {"panel": panel, **self._labels(ax)}
            recorded = [series for owner, series in self.recorded if owner is ax]
            for k, series in enumerate([*recorded, *self._lines(ax), *_dots(ax)], 1):
                name = (series["name"] or "").lstrip("_")  # a `_` keeps a name out of the legend
                parts.append(place | {"series": k} | series | {"name": _without_tex(name)})
        return _stacked(parts).dropna(how="all", subset=["x", "y"])

    def save_extras(self, numbers: Path, narrow: Path) -> None:
        """Save the numbers as CSV and, if the figure is too wide for a phone, a narrow SVG.

        The figure keeps the narrow layout, so this comes after every other use of it.
        """
        self.numbers().to_csv(numbers, index=False, float_format="%.9g", encoding="utf-8")
        if self.get_figwidth() > NARROW:
            self._make_narrow()
            narrow.write_text(self._repr_svg_(), encoding="utf-8")

    def panels(self) -> list[Axes]:
        return [ax for ax in self.axes if ax.get_label() != "<colorbar>"]

    def _labels(self, ax: Axes) -> dict[str, str]:
        """A panel with no label of its own has that of its column, its row or the whole figure."""
        specs: dict[Axes, Any] = {panel: panel.get_subplotspec() for panel in self.panels()}
        column = [ax, *(panel for panel in specs if specs[panel].colspan == specs[ax].colspan)]
        row = [ax, *(panel for panel in specs if specs[panel].rowspan == specs[ax].rowspan)]
        candidates = {
            "title": [panel.get_title() for panel in column],
            "x_label": [*(panel.get_xlabel() for panel in column), self.get_supxlabel()],
            "y_label": [*(panel.get_ylabel() for panel in row), self.get_supylabel()],
        }
        return {
            name: _without_tex(next(filter(None, labels), ""))
            for name, labels in candidates.items()
        }

    def _lines(self, ax: Axes) -> Iterator[Series]:
        of_error_bars = {part for container in ax.containers for part in container.get_children()}
        for line in ax.lines:
            if line in of_error_bars or line in self.recorded_lines:
                continue
            x, y = np.asarray(line.get_xydata()).T
            if line.get_transform() is ax.get_yaxis_transform():
                x, y = np.nan, y[:1]
            elif line.get_transform() is ax.get_xaxis_transform():
                x, y = x[:1], np.nan
            kind = "limit" if line.get_linestyle() == "--" else "line"
            yield {"name": self._name_of(line), "kind": kind, "x": x, "y": y}

    def _name_of(self, line: Line2D) -> str:
        """A line with no label takes that of the legend's entry that looks most like it."""
        if label := _label(line):
            return label
        same_colour = {}
        for name, handle in self.legend_entries.items():
            entry = handle[0] if isinstance(handle, tuple) else handle
            if isinstance(entry, Line2D) and to_hex(entry.get_color()) == to_hex(line.get_color()):
                same_colour[name] = entry.get_linestyle()
        same_dashes = [name for name in same_colour if same_colour[name] == line.get_linestyle()]
        return next(iter([*same_dashes, *same_colour]), "")

    def _make_narrow(self) -> None:
        """Cut the grid of panels into strips of columns, and stack those."""
        specs: dict[Axes, Any] = {ax: ax.get_subplotspec() for ax in self.panels()}
        wide = next(iter(specs.values())).get_gridspec()
        columns = max(wide.ncols // 2, 1)
        strips = math.ceil(wide.ncols / columns)
        self.set_layout_engine("constrained", h_pad=0.08)  # so a title belongs to the panel below
        ratios = list(wide.get_height_ratios()) * strips
        grid = self.add_gridspec(wide.nrows * strips, columns, height_ratios=ratios)
        leftmost = {spec.rowspan.start: ax for ax, spec in specs.items() if spec.is_first_col()}
        lowest = {spec.colspan.start: ax for ax, spec in specs.items() if spec.is_last_row()}
        highest = {spec.colspan.start: ax for ax, spec in specs.items() if spec.is_first_row()}
        for ax, spec in specs.items():
            ax.tick_params(labelbottom=True)  # or a reader would use those of the panel below
            ax.set_xlabel(ax.get_xlabel() or lowest.get(spec.colspan.start, ax).get_xlabel())
            ax.xaxis.label.set_visible(True)
            if not ax.get_title():
                ax.set_title(highest.get(spec.colspan.start, ax).get_title(), y=1)
            row, (strip, column) = spec.rowspan.start, divmod(spec.colspan.start, columns)
            ax.set_subplotspec(grid[strip * wide.nrows + row, column])
            if column == 0:
                ax.tick_params(labelleft=True)
                ax.set_ylabel(ax.get_ylabel() or leftmost[row].get_ylabel(), visible=True)
        self.set_size_inches(NARROW, (self.get_figheight() + 0.6 * wide.nrows - 0.9) * strips + 0.7)
        for words in self.texts:
            words.set_wrap(True)
        for legend in list(self.legends):
            legend.remove()
            add_legend(self, self.legend_entries, 3)


def add_legend(figure: Figure, entries: dict[str, Any], columns: int) -> None:
    """Add a legend above all panels, in as many columns as fit but no more than `columns`."""
    if isinstance(figure, BookFigure):
        figure.legend_entries = entries
    for count in range(min(columns, len(entries)), 0, -1):
        legend = figure.legend(entries.values(), entries, loc="outside upper center", ncols=count)
        if count == 1 or legend.get_window_extent().width < 0.99 * figure.bbox.width:
            return
        legend.remove()


def record(
    ax: Axes, kind: str, name: str | None, line: Line2D | None = None, **columns: Any
) -> None:
    """Keep numbers that cannot be read back from the axes, in place of those of `line` if given."""
    if isinstance(figure := ax.figure, BookFigure):
        arrays = {column: np.ravel(values) for column, values in columns.items()}
        figure.recorded.append((ax, {"name": name, "kind": kind} | arrays))
        if line:
            figure.recorded_lines.add(line)


def _dots(ax: Axes) -> Iterator[Series]:
    for dots in ax.collections:
        if isinstance(dots, PathCollection):
            x, y = np.asarray(dots.get_offsets()).T
            yield {"name": _label(dots), "kind": "point", "x": x, "y": y}


def _label(artist: Any) -> str:
    """Nothing if it has only one that matplotlib made up."""
    return re.sub(r"^_(child\d+|nolegend_)$", "", str(artist.get_label()))


def _stacked(parts: list[Series]) -> pd.DataFrame:
    """One table of all series. A figure has hundreds, too many to make a DataFrame of each."""
    lengths = [np.broadcast(part["x"], part["y"]).size for part in parts]
    columns = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        values = [part.get(name, np.nan) for part in parts]
        columns[name] = np.concatenate(list(map(np.broadcast_to, values, lengths)))
    return pd.DataFrame(columns)


def _without_tex(label: str) -> str:
    return " ".join(re.sub(r"[$\\{}]", "", label).split())

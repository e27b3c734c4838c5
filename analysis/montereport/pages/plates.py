"""A figure of the book, with what its web edition adds: its numbers, and a layout for phones."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from montereport.pages.extras import FOLDER, key
from montereport.present.plots.palette import Picture

NARROW = 3.7  # inches, at which a phone shows the lettering at its full size


class Plate(Picture):
    def __init__(self, **options: Any):
        super().__init__(**options)
        self.recorded: list[tuple[Axes, dict[str, Any]]] = []
        self.entries: dict[str, Any] = {}  # of the legend

    def numbers(self) -> pd.DataFrame:
        """A row for each point that is drawn. A line across a panel has only its x or its y."""
        tables = []
        names: dict[tuple[str, Any], str] = {}
        for name, handle in self.entries.items():
            line = handle[0] if isinstance(handle, tuple) else handle
            if hasattr(line, "get_linestyle") and hasattr(line, "get_xdata"):
                names.setdefault((to_hex(line.get_color()), line.get_linestyle()), name)
                names.setdefault((to_hex(line.get_color()), ""), name)
        for panel, ax in enumerate(self._panels(), 1):
            own = [series for where, series in self.recorded if where is ax]
            for k, series in enumerate([*own, *_lines(ax, names), *_dots(ax)], 1):
                name = (series.pop("name") or "").lstrip("_")  # which keeps it out of a legend
                place = {"panel": panel, **self._labels(ax), "series": k}
                tables.append(pd.DataFrame(place | {"name": _words(name)} | series))
        return pd.concat(tables).dropna(how="all", subset=["x", "y"])

    def _repr_svg_(self) -> str:
        wide = super()._repr_svg_()
        if "MONTESTUDY_RESULTS" in os.environ and Path(FOLDER).is_dir():
            stem = Path(FOLDER) / key(wide)
            self.numbers().to_csv(f"{stem}.csv", index=False, float_format="%.9g")
            if self.get_figwidth() > NARROW:
                self._reflow()
                Path(f"{stem}.svg").write_text(super()._repr_svg_(), encoding="utf-8")
        return wide

    def _panels(self) -> list[Axes]:
        return [ax for ax in self.axes if ax.get_label() != "<colorbar>"]

    def _labels(self, ax: Axes) -> dict[str, str]:
        """A panel with no label of its own has that of its column, its row or the whole figure."""
        specs: dict[Axes, Any] = {each: each.get_subplotspec() for each in self._panels()}
        column = [ax, *(each for each in specs if specs[each].colspan == specs[ax].colspan)]
        row = [ax, *(each for each in specs if specs[each].rowspan == specs[ax].rowspan)]
        found = {
            "title": [each.get_title() for each in column],
            "x_label": [*(each.get_xlabel() for each in column), self.get_supxlabel()],
            "y_label": [*(each.get_ylabel() for each in row), self.get_supylabel()],
        }
        return {name: _words(next(filter(None, labels), "")) for name, labels in found.items()}

    def _reflow(self) -> None:
        """Cut the grid of panels into strips of columns, and stack those."""
        specs: dict[Axes, Any] = {ax: ax.get_subplotspec() for ax in self._panels()}
        old = next(iter(specs.values())).get_gridspec()
        across = max(old.ncols // 2, 1)
        strips = math.ceil(old.ncols / across)
        self.set_layout_engine("constrained")
        ratios = list(old.get_height_ratios()) * strips
        grid = self.add_gridspec(old.nrows * strips, across, height_ratios=ratios)
        firsts = {spec.rowspan.start: ax for ax, spec in specs.items() if spec.is_first_col()}
        for ax, spec in specs.items():
            row, (strip, column) = spec.rowspan.start, divmod(spec.colspan.start, across)
            ax.set_subplotspec(grid[strip * old.nrows + row, column])
            if column == 0:
                ax.tick_params(labelleft=True)
                ax.set_ylabel(ax.get_ylabel() or firsts[row].get_ylabel(), visible=True)
        self.set_size_inches(NARROW, (self.get_figheight() - 0.3) * strips + 0.7)
        for words in self.texts:
            words.set_wrap(True)
        for legend in list(self.legends):
            legend.remove()
            add_legend(self, self.entries, 3)


def add_legend(figure: Figure, entries: dict[str, Any], columns: int) -> None:
    """Above all panels, in as many columns as fit."""
    if isinstance(figure, Plate):
        figure.entries = entries
    for count in range(min(columns, len(entries)), 0, -1):
        drawn = figure.legend(entries.values(), entries, loc="outside upper center", ncols=count)
        if count == 1 or drawn.get_window_extent().width < 0.99 * figure.bbox.width:
            return
        drawn.remove()


def record(ax: Axes, kind: str, name: str | None, **columns: Any) -> None:
    """Keep numbers that cannot be read back from a plain line or dot."""
    if isinstance(figure := ax.figure, Plate):
        arrays = {column: np.ravel(values) for column, values in columns.items()}
        figure.recorded.append((ax, {"name": name, "kind": kind} | arrays))


def _lines(ax: Axes, names: dict[tuple[str, Any], str]) -> Iterator[dict[str, Any]]:
    """A line with no label takes that of the legend's entry that looks like it."""
    of_bars = {part for container in ax.containers for part in container.get_children()}
    for line in (line for line in ax.lines if line not in of_bars):
        x, y = np.asarray(line.get_xydata()).T
        if line.get_transform() is ax.get_yaxis_transform():
            x, y = np.nan, y[:1]
        elif line.get_transform() is ax.get_xaxis_transform():
            x, y = x[:1], np.nan
        name, colour = str(line.get_label()), to_hex(line.get_color())
        if name.startswith("_"):
            name = names.get((colour, line.get_linestyle())) or names.get((colour, ""), "")
        kind = "limit" if line.get_linestyle() == "--" else "line"
        yield {"name": name, "kind": kind, "x": x, "y": y}


def _dots(ax: Axes) -> Iterator[dict[str, Any]]:
    for dots in ax.collections:
        if isinstance(dots, PathCollection):
            (x, y), name = np.asarray(dots.get_offsets()).T, str(dots.get_label())
            yield {"name": "" if name.startswith("_") else name, "kind": "point", "x": x, "y": y}


def _words(label: str) -> str:
    """Without the marks of TeX."""
    return " ".join(re.sub(r"[$\\{}]", "", label).split())

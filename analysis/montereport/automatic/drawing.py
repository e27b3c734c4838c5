"""What the automatic figures share: a look for any method, labels that fit, and scales."""

import itertools
import math
import re
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from montereport.pages import style

_COLOURS = [
    *(style.BLUE, style.RED, style.GREEN, style.PINK, style.ORANGE, style.SKY),
    *(style.INDIGO, style.OLIVE, style.WINE, style.TEAL, style.BROWN, style.PURPLE),
]
_MARKERS = "os^DPvX<h>p*d"  # one more than the colours, so that pairs do not repeat soon


def looks(methods: Sequence[str]) -> dict[str, dict[str, Any]]:
    """A colour and marker for each method. One from the book keeps its own, if that is free."""
    chosen: dict[str, tuple[str, str]] = {}
    for method in (method for method in methods if method in style.METHODS):
        if all(style.colour(method) != colour for colour, _ in chosen.values()):
            chosen[method] = style.colour(method), style.look(method)["marker"]
    taken = {colour for colour, _ in chosen.values()}
    pairs = enumerate(zip(itertools.cycle(_COLOURS), itertools.cycle(_MARKERS)))
    free = (pair for k, pair in pairs if k >= len(_COLOURS) or pair[0] not in taken)
    return {
        method: dict(zip(("color", "marker"), chosen.get(method) or next(free), strict=True))
        for method in methods
    }


def fit(words: str, width: int, lines: int = 1) -> str:
    """A user's text, wrapped. What does not fit is cut from the middle, as ends tend to differ."""
    words = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", words).split())
    for setting in re.findall(r"\S+ = \S+", words):  # NULs keep `n = 10` on one line
        if len(setting) <= width:
            words = words.replace(setting, setting.replace(" ", "\0"))
    wrapped = textwrap.wrap(words, width) or [""]
    if len(wrapped) > lines:
        rest, half = " ".join(wrapped[lines - 1 :]), (width - 1) // 2
        wrapped[lines - 1 :] = [f"{rest[:half]}…{rest[-half:]}"]
    return "\n".join(_literal(line.replace("\0", " ")) for line in wrapped)


def names(labels: Sequence[str], width: int, lines: int = 1) -> list[str]:
    """Labels that fit. If cutting makes two of them alike, all are numbered."""
    short = [fit(label, width, lines) for label in labels]
    if len(set(short)) == len(short):
        return short
    return [fit(f"{k}. {label}", width, lines) for k, label in enumerate(labels, 1)]


def panels(count: int, columns: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    """`count` panels, each `height` inches tall."""
    rows = math.ceil(count / columns)
    figure, grid = style.panels(rows, columns, 0.9 + rows * height, squeeze=False, **shared)
    axes = list(grid.flat)
    for spare, above in zip(axes[count:], axes[count - columns :], strict=False):
        spare.remove()
        above.tick_params(labelbottom=True)
    return figure, axes[:count]


def legend(figure: Figure, methods: dict[str, dict[str, Any]], *extra: Line2D) -> None:
    labelled = zip(names(list(methods), 60), methods.values(), strict=True)
    keys = [style.key(name, markersize=4, **look) for name, look in labelled]
    if keys := [*keys, *extra]:
        most = max(1, 92 // (max(len(str(key.get_label())) for key in keys) + 8))
        columns = math.ceil(len(keys) / math.ceil(len(keys) / most))
        figure.legend(handles=keys, loc="outside upper center", ncols=columns)


def scale(ax: Axes, rows: pd.DataFrame, allow_log: bool, axis: str = "y", ticks: int = 7) -> None:
    """Leave the linear scale where a few large values would flatten the rest."""
    values = rows.value.dropna()
    sizes = np.maximum((rows.value - rows.down).abs(), (rows.value + rows.up).abs()).dropna()
    ruler, typical = getattr(ax, f"{axis}axis"), sizes[sizes > 0].median()
    if allow_log and values.min() > 0 and values.max() > 30 * values.min():
        getattr(ax, f"set_{axis}scale")("log")
        is_short = values.max() < 300 * values.min() and ticks > 4
        ruler.set_major_locator(LogLocator(subs=(1, 3) if is_short else (1,), numticks=ticks))
        getattr(ax, f"set_{axis}lim")(values.min() / 1.6, sizes.max() * 1.3)
    elif sizes.max() > 50 * typical:
        linear = 10 ** np.ceil(np.log10(typical))
        getattr(ax, f"set_{axis}scale")("symlog", linthresh=linear)
        ax.autoscale_view()
        ruler.get_major_locator().set_params(numticks=ticks)
    else:
        return
    style.plain_ticks(ruler)


def _literal(line: str) -> str:
    """In a figure, `$` would start maths and a leading `_` hides a label."""
    line = line.replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{line}" if line.startswith("_") else line

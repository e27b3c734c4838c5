"""One look for every figure of the book.

A colour stands for a method, and a modified method has a lighter shade. A solid line is exact, a
dashed one is a limit as n grows, and a dotted one only joins simulated points.
"""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike

from montereport.pages.plates import Plate, add_legend, record
from montereport.present.plots import palette
from montereport.present.plots.palette import (  # noqa: F401 (chapters reach these through here)
    BLUE,
    BROWN,
    FAINT,
    GREEN,
    INDIGO,
    OLIVE,
    ORANGE,
    PINK,
    PURPLE,
    RED,
    SKY,
    TEAL,
    THEORY,
    WIDTH,
    WINE,
    Picture,
    bars,
    key,
    plain_ticks,
)
from montereport.stats.cells import Cell, Outcome
from montereport.stats.estimates import Estimate, Z

NAVY, ROSE, PINE, OCHRE, STEEL = "#004488", "#BB5566", "#117733", "#997700", "#6699CC"
BIAS, VARIANCE, NOISE = "#EE3377", "#66A61E", "#DDDDDD"
PLUS, MINUS = "#F0D820", "#5A6B7B"  # the two classes

# Navy is the normal model's maximum likelihood, steel shrinks it, and rose takes absolute values.
METHODS = palette.METHODS | {
    "mean": ("Mean", NAVY, "o"),
    "median": ("Median", ROSE, "s"),
    "huber": ("Huber location", PINE, "^"),
    "mle": ("MLE, divisor $n$", NAVY, "o"),
    "unbiased": ("Unbiased, $n-1$", OCHRE, "s"),
    "min_mse": ("Divisor $n+1$", STEEL, "^"),
    "least_squares": ("Least squares", NAVY, "o"),
    "ridge": ("Ridge", STEEL, "^"),
    "lasso": ("Lasso", ROSE, "D"),
    "shrunken_lda": ("Shrunken LDA", SKY, "^"),
    "penalised_logistic": ("Logistic, $C = 1$", ORANGE, "P"),
    "tuned_logistic": ("Logistic, tuned $C$", ORANGE, "v"),
    "bernoulli_bayes": ("Naive Bayes", PINK, "D"),
    "fewest_errors": ("Fewest errors", "#555555", "X"),
    "stump": ("Stump", OLIVE, "X"),
}
EXACT: dict[str, Any] = {"color": THEORY, "linewidth": 1}
LIMIT: dict[str, Any] = EXACT | {"linestyle": "--"}
JOINED: dict[str, Any] = {"linestyle": ":", "linewidth": 1.1}
OPEN: dict[str, Any] = {"markerfacecolor": "white"}

_COLOURS = (BLUE, RED, GREEN, PINK, SKY, ORANGE, INDIGO, TEAL, OLIVE, WINE, PURPLE, BROWN)
_MARKERS = "os^DvPXh*<>"


def use() -> None:
    import seaborn as sns  # slow to import, and the book's front page draws nothing

    sns.set_theme(
        context="paper",
        style="ticks",
        rc={
            "font.family": "DejaVu Sans",
            "font.size": 9,
            "axes.titlesize": 9.5,
            "axes.labelsize": 9,
            "xtick.labelsize": 8,
            "ytick.labelsize": 8,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.linewidth": 0.8,
            "axes.grid": True,
            "grid.color": "#ECECEC",
            "axes.axisbelow": True,
            "legend.fontsize": 8.5,
            "legend.frameon": False,
            "legend.columnspacing": 1.3,
            "savefig.dpi": 200,
            "svg.hashsalt": "montestudy",
        },
    )


def label(method: str) -> str:
    return look(method)["label"]


def colour(method: str) -> str:
    return look(method)["color"]


def look(method: str) -> dict[str, Any]:
    """A method's label, colour and marker. A chapter changes any of them with `|`."""
    name, color, marker = METHODS.get(method) or _default(method)
    return {"label": name, "color": color, "marker": marker}


def _default(method: str) -> tuple[str, str, str]:
    """The look follows from the name alone, so it is the same in every figure."""
    words, number = method.replace("_", " "), zlib.crc32(method.encode())
    color, marker = _COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)]
    return words[:1].upper() + words[1:], color, marker


def panels(
    rows: int = 1, columns: int = 1, height: float = 2.9, width: float = WIDTH, **shared: Any
) -> tuple[Figure, Any]:
    """A page-wide figure and its axes. It is not known to pyplot, so nothing shows it twice."""
    figure = Plate(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **shared)


def points(
    ax: Axes, x: ArrayLike, y: Iterable[Estimate], aside: float = 0, /, **style: Any
) -> None:
    """Simulated values, as points with 95% Monte Carlo intervals, set `aside` by so many points."""
    found = np.array([(each.value, each.mcse, *each.interval(Z)) for each in y]).reshape(-1, 4).T
    size = {"o": 5, "s": 3.2}.get(style.get("marker", ""), 4)  # a square must not hide a circle
    usual: dict[str, Any] = {
        "marker": "o",
        "markersize": size,
        "linestyle": "none",
        "linewidth": 0.8,
        "elinewidth": 1,
        "zorder": 3,
    }
    drawn = ax.errorbar(x, found[0], bars(*found), **usual | style)
    moved = ax.transData + ScaledTranslation(aside / 72, 0, ax.figure.dpi_scale_trans)
    for part in drawn.get_children() if aside else ():  # only now, or the axes would miss them
        part.set_transform(moved)
    colour = style.get("color")
    name = style.get("label") or next((n for n, c, _ in METHODS.values() if c == colour), "")
    record(ax, "simulated", name, x=x, y=found[0], mcse=found[1], lower=found[2], upper=found[3])


def means(ax: Axes, cells: Sequence[Cell], outcome: Outcome, **style: Any) -> None:
    """The mean of an outcome against n."""
    points(ax, [cell["n"] for cell in cells], [cell.mean(outcome) for cell in cells], **style)


def histogram(ax: Axes, values: np.ndarray, bins: np.ndarray, **style: Any) -> None:
    """A density histogram in which values beyond the bins still count towards the total."""
    density = np.histogram(values, bins)[0] / len(values) / np.diff(bins)
    style = {"fill": True, "alpha": 0.45, "linewidth": 0} | style
    ax.stairs(density, bins, **style)
    record(ax, "histogram", style.get("label"), x=(bins[1:] + bins[:-1]) / 2, y=density)


def layers(ax: Axes, x: Any, parts: dict[str, Any], colours: Sequence[str], **style: Any) -> None:
    """Parts of a whole, stacked from the first upwards."""
    ax.stackplot(x, *parts.values(), labels=parts, colors=colours, linewidth=0, **style)
    for name, heights in parts.items():
        record(ax, "layer", name, x=x, y=np.asarray(heights, float))


def headline() -> tuple[Figure, Axes]:
    """A small figure for the front page."""
    return panels(height=2.2, width=3.4)


def name_at(ax: Axes, x: float, y: float, words: str, colour: str = THEORY, **style: Any) -> None:
    """Label a line where it runs, in place of a legend."""
    ax.text(x, y, words, color=colour, fontsize=8.5, **style)


def join_curves(ax: Axes, curves: Sequence[Sequence[Cell]], outcome: Outcome) -> None:
    """Each method's mean against n. They stand side by side, so that none hides another."""
    for k, cells in enumerate(curves):
        aside = 2.2 * (k - (len(curves) - 1) / 2)
        sizes, found = [cell["n"] for cell in cells], [cell.mean(outcome) for cell in cells]
        points(ax, sizes, found, aside, **look(cells[0]["method"]) | JOINED)


def log_axis(ax: Axes, ticks: Sequence[float], axis: str = "x") -> None:
    """A log scale with plain numbers at the given ticks."""
    set_scale, scale = (ax.set_xscale, ax.xaxis) if axis == "x" else (ax.set_yscale, ax.yaxis)
    set_scale("log")
    scale.set_ticks(ticks)
    plain_ticks(scale)


def legend(figure: Figure, *extra: Line2D, columns: int = 5) -> Figure:
    """One legend above all panels, with each label once."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        own = dict(zip(labels, handles, strict=True))
        entries |= {name: handle for name, handle in own.items() if name not in entries}
    add_legend(figure, entries | {str(line.get_label()): line for line in extra}, columns)
    return figure

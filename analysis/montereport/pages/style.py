"""One look for every figure, and one colour and marker for each method throughout."""

import io
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator
from numpy.typing import ArrayLike

from montereport.stats.cells import Cell, Outcome
from montereport.stats.estimates import Estimate, Z

# The palette of Okabe and Ito, and some of Paul Tol's: both are safe for colour-blind readers.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, RED, INDIGO, WINE = "#56B4E9", "#D55E00", "#332288", "#882255"
OLIVE, TEAL, PURPLE, BROWN = "#999933", "#44AA99", "#AA4499", "#8C510A"
THEORY, FAINT = "#222222", "#9A9A9A"
OPEN_BAR = 10  # MCSEs
WIDTH = 7.0  # inches: the text width of a page

# name: label, colour, marker. A method that is not listed here has a default.
METHODS = {
    "mean": ("Mean", BLUE, "o"),
    "median": ("Median", RED, "s"),
    "mle": ("MLE, divisor $n$", BLUE, "o"),
    "unbiased": ("Unbiased, $n-1$", RED, "s"),
    "min_mse": ("Divisor $n+1$", GREEN, "^"),
    "lda": ("LDA", BLUE, "o"),
    "logistic": ("Logistic", RED, "s"),
    "qda": ("QDA", GREEN, "^"),
    "naive_bayes": ("Naive Bayes", PINK, "D"),
    "robust_lda": ("Robust LDA", SKY, "v"),
    "robust_logistic": ("Robust logistic", ORANGE, "P"),
    "knn": ("$k$-NN", INDIGO, "v"),
    "nadaraya_watson": ("Nadaraya–Watson", TEAL, "P"),
    "cart": ("CART", OLIVE, "X"),
    "svm": ("SVM", WINE, "h"),
    "network": ("Neural network", PURPLE, "*"),
    "perceptron": ("Perceptron", BROWN, "<"),
    "least_squares": ("Least squares", BLUE, "o"),
    "ridge": ("Ridge", GREEN, "^"),
    "lasso": ("Lasso", ORANGE, "D"),
    "monotonic": ("Monotonic", BROWN, ">"),
}
_COLOURS = (BLUE, RED, GREEN, PINK, SKY, ORANGE, INDIGO, TEAL, OLIVE, WINE, PURPLE, BROWN)
_MARKERS = "os^DvPXh*<>"


class Picture(Figure):
    """A figure that shows itself as SVG when it ends a cell, with or without pyplot."""

    def _repr_svg_(self) -> str:
        """Lays the figure out once. `bbox_inches="tight"` would go through it twice more."""
        if engine := self.get_layout_engine():
            engine.execute(self)
            self.set_layout_engine(None)
        file, box = io.StringIO(), self.get_tightbbox().padded(0.1)
        self.savefig(file, format="svg", metadata={"Date": None}, bbox_inches=box)
        return file.getvalue()

    def _ipython_display_(self) -> None:
        """Without this, matplotlib's own display of a Figure would come first."""
        from IPython.display import display

        display({"image/svg+xml": self._repr_svg_(), "text/plain": repr(self)}, raw=True)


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
    rows: int = 1, columns: int = 1, height: float = 2.9, **shared: Any
) -> tuple[Figure, Any]:
    """A page-wide figure and its axes. It is not known to pyplot, so nothing shows it twice."""
    figure = Picture(figsize=(WIDTH, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **shared)


def bars(value: Any, mcse: Any, lower: Any, upper: Any) -> np.ndarray:
    """The lengths of error bars below and above. One with no end is cut off."""
    lengths = np.array([value - lower, upper - value], float)
    return np.nan_to_num(np.where(np.isinf(lengths), OPEN_BAR * np.array(mcse), lengths)).clip(0)


def points(ax: Axes, x: ArrayLike, y: Iterable[Estimate], **style: Any) -> None:
    """Simulated values, as points with 95% Monte Carlo intervals."""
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
    ax.errorbar(x, found[0], bars(*found), **usual | style)


def means(ax: Axes, cells: Sequence[Cell], outcome: Outcome, **style: Any) -> None:
    """The mean of an outcome against n."""
    points(ax, [cell["n"] for cell in cells], [cell.mean(outcome) for cell in cells], **style)


def histogram(ax: Axes, values: np.ndarray, bins: np.ndarray, **style: Any) -> None:
    """A density histogram in which values beyond the bins still count towards the total."""
    density = np.histogram(values, bins)[0] / len(values) / np.diff(bins)
    style = {"fill": True, "alpha": 0.45, "linewidth": 0} | style
    ax.stairs(density, bins, **style)


def log_axis(ax: Axes, ticks: Sequence[float], axis: str = "x") -> None:
    """A log scale with plain numbers at the given ticks."""
    set_scale, scale = (ax.set_xscale, ax.xaxis) if axis == "x" else (ax.set_yscale, ax.yaxis)
    set_scale("log")
    scale.set_ticks(ticks)
    plain_ticks(scale)


def plain_ticks(axis: Axis) -> None:
    """0.01 and 100 in place of powers of ten, and no minor ticks."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}".replace("-", "−")))
    axis.set_minor_locator(NullLocator())


def key(label: str, **style: Any) -> Line2D:
    """An entry for `legend` that stands for a kind of line."""
    usual: dict[str, Any] = {"color": THEORY, "linewidth": 1}
    return Line2D([], [], label=label, **usual | style)


def legend(figure: Figure, *extra: Line2D, columns: int = 5) -> Figure:
    """One legend above all panels, with each label once."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        own = dict(zip(labels, handles, strict=True))
        entries |= {name: handle for name, handle in own.items() if name not in entries}
    entries |= {str(line.get_label()): line for line in extra}
    most = min(columns, max(len(entries), 1))
    for count in range(most, 0, -1):  # as many columns as fit
        drawn = figure.legend(entries.values(), entries, loc="outside upper center", ncols=count)
        if count == 1 or drawn.get_window_extent().width < 0.99 * figure.bbox.width:
            break
        drawn.remove()
    return figure

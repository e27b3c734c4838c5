"""The colours, markers and small parts that the plots, the explorer and the book all share."""

import io
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator

# The palette of Okabe and Ito, and some of Paul Tol's: both are safe for colour-blind readers.
# Their vermilion is replaced by a true red, which is further from orange for every reader.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, RED, INDIGO, WINE = "#56B4E9", "#D81B2A", "#332288", "#882255"
OLIVE, TEAL, PURPLE, BROWN = "#999933", "#44AA99", "#AA4499", "#8C510A"
THEORY, FAINT = "#222222", "#9A9A9A"
BLACK, GREY, SILVER, PALE, STRIPE = "#000000", "#666666", "#BBBBBB", "#C8C8C8", "#F4F4F4"
OPEN_BAR = 10  # MCSEs: the length to which an error bar with no end is cut
WIDTH = 7.0  # inches: the text width of a page

# The label, colour and marker of each built-in method. Any other takes the next free colour.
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
_COLOURS = [BLUE, RED, GREEN, PINK, ORANGE, SKY, INDIGO, OLIVE, WINE, TEAL, BROWN, PURPLE]
_MARKERS = "os^DPvX<h>p*d"  # one more than the colours, so that pairs do not repeat soon
_GREYS = [BLACK, GREY, "#333333"]
_DASHES = ["", (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (8, 2)]

Look = dict[str, Any]  # matplotlib's options for a line and its markers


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


def looks(levels: Sequence[Any], is_grey: bool = False) -> dict[Any, Look]:
    """A colour, marker and line style for each level, such as each method of a study.

    A method in `METHODS` keeps its colour and marker, unless an earlier one has that colour.
    """
    if is_grey:
        cycles = map(itertools.cycle, (_GREYS, _MARKERS, _DASHES, (False, True)))
        return {
            level: _look(grey, marker, dashes, is_hollow)
            for level, grey, marker, dashes, is_hollow in zip(levels, *cycles, strict=False)
        }
    chosen: dict[Any, tuple[str, str]] = {}
    for method in (level for level in levels if level in METHODS):
        if all(METHODS[method][1] != colour for colour, _ in chosen.values()):
            chosen[method] = METHODS[method][1:]
    taken = {colour for colour, _ in chosen.values()}
    pairs = enumerate(zip(itertools.cycle(_COLOURS), itertools.cycle(_MARKERS)))
    free = (pair for k, pair in pairs if k >= len(_COLOURS) or pair[0] not in taken)
    return {level: _look(*chosen.get(level) or next(free)) for level in levels}


def _look(colour: str, marker: str, dashes: Any = "", is_hollow: bool = False) -> Look:
    return {
        "color": colour,
        "marker": marker,
        "linestyle": (0, dashes) if dashes else "-",
        "markerfacecolor": "white" if is_hollow else colour,
    }


def bars(value: Any, mcse: Any, lower: Any, upper: Any) -> np.ndarray:
    """The lengths of error bars below and above. One with no end is cut off."""
    lengths = np.array([value - lower, upper - value], float)
    return np.nan_to_num(np.where(np.isinf(lengths), OPEN_BAR * np.array(mcse), lengths)).clip(0)


def plain_ticks(axis: Axis) -> None:
    """0.01 and 100 in place of powers of ten, and no minor ticks."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}".replace("-", "−")))
    axis.set_minor_locator(NullLocator())


def key(label: str, **style: Any) -> Line2D:
    """An entry for `legend` that stands for a kind of line."""
    usual: dict[str, Any] = {"color": THEORY, "linewidth": 1}
    return Line2D([], [], label=label, **usual | style)

"""Choose the figures that suit a study."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure

from montereport.automatic import comparisons
from montereport.automatic.comparisons import Comparison
from montereport.automatic.outline import Outline
from montereport.pages import style
from montereport.present.frames import Frame
from montereport.present.naming import Quantity
from montereport.present.plots import draw as choosing
from montereport.present.plots.canvas import Drawn
from montereport.present.plots.draw import PlotOptions
from montereport.present.wording import capital, literal
from montereport.results import Results

MOST_MEASURES = 8  # of ours, beside the study's own
_ZIP = (
    "If coverage is nominal, the colour changes at the dashed line. Misses that fall mostly on one "
    "side point to bias or skewness, and too many on both sides to intervals that are too short."
)


class Plot(NamedTuple):
    """`caption` and `remark` are words. `alt` is plain, and holds no text of the user's."""

    key: str
    draw: Callable[[], Drawn]
    caption: str
    alt: str
    quantity: Quantity | None = None
    remark: str = ""
    is_constant: bool = False


def figures(results: Results) -> dict[str, Figure]:
    """The figures of the automatic report, by name. docs/reports.md lists the names."""
    outline = Outline(results)
    plots = [*of_results(outline), *(of_comparison(outline, c) for c in comparisons.of(outline))]
    with _styled():
        found = {plot.key: plot.draw().figure for plot in plots}
        for ax in (ax for figure in found.values() for ax in figure.axes):
            ax.get_xticklabels(), ax.get_yticklabels()  # ticks take their style when first used
    if "type_i_error" in found:  # where the null hypothesis always holds, it has both names
        found.setdefault("power", found["type_i_error"])
    return found


def of_results(outline: Outline) -> Iterator[Plot]:
    """From single replicates to the measures that summarise them."""
    if not outline.featured:
        return
    names, main = outline.names, outline.outcomes[0]

    def singles(kind: str) -> Callable[[], Drawn]:
        return partial(choosing.of_replicates, names, main, None, PlotOptions(kind))

    if (main, "mean") in outline.quantities:
        caption = f"The distribution of {names.outcome(main)} over replicates."
        alt, is_constant = (
            "A histogram for each method and scenario.",
            outline.is_constant((main, "mean")),
        )
        yield Plot("distribution", singles("distribution"), caption, alt, is_constant=is_constant)
    ours = [each for each in outline.featured if each[1] not in outline.manifest.measures]
    for quantity in (each for each in outline.featured if each not in ours[MOST_MEASURES:]):
        yield _measure(outline, quantity)
        if quantity == (main, "coverage"):
            caption = (
                "A zip plot. Each line is the interval of one replicate, ranked by its distance "
                "from the truth in units of its own width."
            )
            alt, is_constant = (
                "Stacked intervals, with the misses at the top.",
                outline.is_constant((main, "mean")),
            )
            yield Plot("zip", singles("zip"), caption, alt, remark=_ZIP, is_constant=is_constant)
        if quantity == (main, "type_i_error") and (main, "non_uniformity") in outline.quantities:
            caption = "The distribution function of the p-values, where the null hypothesis holds."
            yield Plot("ecdf", singles("ecdf"), caption, "A curve for each method, and a diagonal.")


def of_comparison(outline: Outline, comparison: Comparison) -> Plot:
    frame = Frame(outline.names, comparison.drawn, comparison.versus)
    whose = f"{'at' if comparison.key == 'baseline' else 'of'} {comparison.versus}"
    caption = (
        f"The {outline.names.quantity(comparison.quantity)} of each method, minus that {whose}."
    )
    alt = "Differences with their intervals, around a line at zero."
    return Plot(comparison.key, partial(choosing.of_frame, frame, PlotOptions()), caption, alt)


def _measure(outline: Outline, quantity: Quantity) -> Plot:
    (outcome, name), frame = quantity, outline.curve(quantity)
    measure, target = outline.measures[name], outline.names.target(quantity)
    meaning = f": {literal(measure.meaning)}" if measure.meaning else ""
    caption = f"{capital(outline.names.quantity(quantity))}{meaning}."
    if target is not None:
        caption += f" The dotted line is the ideal, {target:g}."
    elif frame.rows.is_null.any():
        caption += " Where the null hypothesis holds it is the type I error, whose level is dotted."
    what = "study's own measure" if name in outline.manifest.measures else measure.label
    alt = f"The {what} of each method in each scenario, with intervals."
    key = (
        name
        if outcome == outline.outcomes[0] or not measure.of_each_outcome
        else f"{outcome}:{name}"
    )
    draw = partial(choosing.of_frame, frame, PlotOptions())
    return Plot(key, draw, caption, alt, quantity, is_constant=outline.is_constant(quantity))


@contextmanager
def _styled() -> Iterator[None]:
    """Our style, without changing that of the user's other figures."""
    with matplotlib.rc_context():
        style.use()
        yield

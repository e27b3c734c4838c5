"""The figures of the automatic report, with their captions."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure

from montereport.automatic.outline import Comparison, Outline
from montereport.pages import style
from montereport.present.frames import Frame
from montereport.present.naming import Quantity
from montereport.present.plots.canvas import Plot
from montereport.present.plots.draw import PlotOptions, draw_measures, draw_replicates
from montereport.present.plots.palette import WIDTH
from montereport.present.wording import capital, sentences
from montereport.results import Results

MOST_BUILT_IN = 8  # figures of built-in measures; the study's own measures come on top
MOST_VERTICES = 20_000  # of a figure whose marks are saved as vectors


class ReportFigure(NamedTuple):
    """A figure that is not drawn yet. `caption` and `remark` are words, as in `wording`."""

    key: str
    draw: Callable[[float], Plot]  # at a width in inches
    caption: str
    alt: str  # plain text, which holds nothing that a user wrote
    quantity: Quantity | None = None  # whose findings follow the figure
    remark: str = ""  # what follows a figure that has no quantity
    is_constant: bool = False


def figures(results: Results) -> dict[str, Figure]:
    """Draw the figures of the automatic report, for any study.

    This needs no Quarto, and leaves your matplotlib settings alone. For a figure with a layout of
    your choice, use `results.plot`.

    Parameters
    ----------
    results : Results
        The results of a study, or a view of them.

    Returns
    -------
    dict of str to matplotlib.figure.Figure
        The figures by name. A name is absent if the study lacks what it needs, and a measure that
        is zero throughout is drawn only if it is the main one.

        - `distribution` has histograms of the main outcome.
        - `bias`, `coverage`, `mse`, `empirical_se`, `relative_se_error`, `type_i_error`, `power`
          and `size_adjusted_power` show that measure of the main outcome. `mean` stands in for
          `bias` if there is no truth. There is no `power` if the null hypothesis always holds.
        - `zip` shows the intervals of single replicates, ranked by their distance from the truth.
        - `ecdf` shows the distribution of the p-values where the null hypothesis holds.
        - `ranks` shows whether the truth's rank among a posterior's draws is uniform.
        - A measure that the study defines has a figure under its own name.
        - `OUTCOME:MEASURE`, such as `width:mean` or `beta[age]:coverage`, shows a measure of
          another outcome.
        - `differences` and `baseline` show paired differences between the methods, and from the
          baseline scenario.

    Examples
    --------
    >>> import pandas as pd
    >>> import montestudy
    >>> results = montestudy.summarise(pd.DataFrame({"b": [1, 2, 4]}), estimate="b", truth=2)
    >>> by_name = montestudy.figures(results)
    >>> list(by_name)
    ['distribution', 'bias', 'mse', 'empirical_se']
    >>> by_name["bias"].savefig("bias.pdf")
    """
    outline = Outline(results)
    chosen = [*of_results(outline), *(of_comparison(outline, c) for c in outline.comparisons)]
    with matplotlib.rc_context():
        style.use()
        by_name = {figure.key: figure.draw(WIDTH).figure for figure in chosen}
        for ax in (ax for figure in by_name.values() for ax in figure.axes):
            ax.get_xticklabels(), ax.get_yticklabels()  # ticks take their style when first used
    return by_name


def save(figure: Figure, path: Path) -> None:
    """As SVG. Very many marks become an image in it, which a browser draws far sooner."""
    lines = [line for ax in figure.axes for line in ax.lines]
    groups = [group for ax in figure.axes for group in ax.collections]
    paths = [*(x.get_path() for x in lines), *(x for group in groups for x in group.get_paths())]
    if sum(map(len, paths)) > MOST_VERTICES:
        for mark in (*lines, *groups):
            mark.set_rasterized(True)
    figure.savefig(path, dpi=200, metadata={"Date": None})


def of_results(outline: Outline) -> Iterator[ReportFigure]:
    """The figures of the section "Results": single replicates first, and then the measures."""
    if not outline.featured:
        return
    main = outline.outcomes[0]
    has_mean = (main, "mean") in outline.quantities
    is_constant = has_mean and outline.is_constant((main, "mean"))

    def of_replicates(kind: str, caption: str, alt: str) -> ReportFigure:
        def draw(width: float) -> Plot:
            outcome = None if kind == "ranks" else main  # so that it shows the worst parameter
            return draw_replicates(outline.names, outcome, None, PlotOptions(kind, width=width))

        return ReportFigure(kind, draw, caption, alt)

    if has_mean:
        name = outline.names.outcome(main)
        subject = "the estimates" if name == "estimate" else name
        yield of_replicates(
            "distribution",
            f"The distribution of {subject} over replicates.",
            "A histogram for each method and scenario.",
        )._replace(is_constant=is_constant)
    if (main, "rank_non_uniformity") in outline.quantities:
        remark = (
            "A curve that rises and then falls below zero comes from a posterior that is too "
            "narrow, and the reverse from one that is too wide. One that stays above zero comes "
            "from a posterior that lies too high, and one that stays below from one too low."
        )
        yield of_replicates(
            "ranks",
            "Simulation-based calibration: the distribution function of the true value's rank "
            "among the posterior draws, less that of the uniform distribution.",
            "A curve for each method, and a band around zero.",
        )._replace(remark=remark)
    built_in = [quantity for quantity in outline.featured if not outline.is_declared(quantity)]
    for quantity in outline.featured:
        if quantity in built_in[MOST_BUILT_IN:]:
            continue
        yield _of_measure(outline, quantity)
        if quantity == (main, "coverage"):
            remark = (
                "In a zip plot, the colour changes at the dashed line if the intervals cover the "
                "truth as often as they should. Misses that fall mostly on one side suggest bias "
                "or skewness. Too many misses on both sides suggest that intervals are too short."
            )
            yield of_replicates(
                "zip",
                "A zip plot of the intervals. Each horizontal line is the interval from one "
                "replicate, and the vertical line is the truth. The intervals that lie farthest "
                "from the truth, relative to their own width, are at the top.",
                "Stacked intervals, with the misses at the top.",
            )._replace(remark=remark, is_constant=is_constant)
        if quantity == (main, "type_i_error") and (main, "non_uniformity") in outline.quantities:
            remark = (
                "Where a curve lies above the diagonal, the test rejects too often at that level. "
                "Where it lies below, the test is conservative."
            )
            yield of_replicates(
                "ecdf",
                "The distribution function of the p-values where the null hypothesis holds.",
                "A curve for each method, and a diagonal.",
            )._replace(remark=remark)


def of_comparison(outline: Outline, comparison: Comparison) -> ReportFigure:
    frame = Frame(outline.names, comparison.plotted, comparison.versus)
    name = outline.names.quantity(comparison.quantity)
    key = "baseline" if comparison.is_baseline else "differences"
    caption = f"Each method's {name}, minus that {comparison.versus}. The dotted line marks 0."
    alt = "Differences with their intervals, around a line at zero."
    return ReportFigure(key, partial(_draw, frame), caption, alt)


def _draw(frame: Frame, width: float) -> Plot:
    return draw_measures(frame, PlotOptions(width=width))


def _of_measure(outline: Outline, quantity: Quantity) -> ReportFigure:
    (outcome, name), frame = quantity, outline.curve(quantity)
    measure, title = outline.measures[name], capital(outline.names.quantity(quantity))
    definition = outline.names.definition(name)
    is_named = definition and outline.names.quantity(quantity) == outline.names.measure(name)
    caption = definition if is_named else sentences(f"{title}.", definition)
    if (target := outline.names.target(quantity)) is not None:
        caption = sentences(caption, f"The dotted line marks the target of {target:g}.")
    elif frame.rows.is_null.any() and not outline.is_space:
        caption = sentences(
            caption,
            "Where the null hypothesis holds, the figure shows the type I error instead, and the "
            "dotted line marks its target.",
        )
    what = "study's own measure" if outline.is_declared(quantity) else measure.label
    alt = f"The {what} of each method in each scenario, with intervals."
    is_of_main = outcome == outline.outcomes[0] or not measure.of_each_outcome
    key = name if is_of_main else f"{outcome}:{name}"
    draw = partial(_draw, frame)
    return ReportFigure(
        key, draw, caption, alt, quantity, is_constant=outline.is_constant(quantity)
    )

"""`Results.plot`."""

import itertools

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

import montestudy
from montereport import ResultsError
from montereport.present.frames import FAILED_KEY

KINDS = [
    {"what": "mse"},
    {"what": "coverage", "x": "n", "col": "sd"},
    {"what": "mse", "x": "weight", "row": "n", "col": "sd"},
    {"what": "bias", "x": "method", "hue": "n"},
    {"what": "mse", "versus": "plain"},
    {"what": ["bias", "coverage"], "kind": "lollipop"},
    {"what": "mse", "kind": "nested_loop"},
    {"what": "coverage", "kind": "heat"},
    *({"what": kind} for kind in ("zip", "distribution", "se", "pairs", "ecdf")),
]


def labels(figure):
    """Every text that is drawn, but ticks beyond the ends of an axis."""
    texts = [*figure.texts, *(text for legend in figure.legends for text in legend.texts)]
    for ax in figure.axes:
        texts += [ax.title, *ax.texts]
        for axis in (ax.xaxis, ax.yaxis) if ax.axison else ():
            low, high = sorted(axis.get_view_interval())
            ticks = (
                tick
                for tick in axis.get_major_ticks(len(axis.get_majorticklocs()))
                if low <= tick.get_loc() <= high
            )
            texts += [
                axis.label,
                *(label for tick in ticks for label in (tick.label1, tick.label2)),
            ]
    return [text for text in texts if text.get_visible() and text.get_text().strip()]


@pytest.mark.parametrize("asked", KINDS, ids=lambda asked: "-".join(map(str, asked.values())))
def test_a_narrow_grey_figure_has_no_colour_and_no_collision(shaped, asked):
    figure = shaped("tuned").plot(**asked, style="grey", width=3.4)
    figure.draw_without_rendering()
    assert figure.get_figwidth() == 3.4
    boxes = [(text.get_text(), text.get_window_extent().padded(-0.5)) for text in labels(figure)]
    assert [
        (a, b) for (a, one), (b, other) in itertools.combinations(boxes, 2) if one.overlaps(other)
    ] == []
    assert [
        text for text, box in boxes if figure.bbox.padded(1).count_contains(box.corners()) < 4
    ] == []
    for ax in figure.axes:
        assert all(np.ptp(to_rgb(line.get_color())) == 0 for line in ax.lines)
    keys = [key for legend in figure.legends for key in legend.legend_handles]
    looks = {(key.get_marker(), key.get_linestyle(), key.get_color()) for key in keys}
    assert len(looks) == len(keys)


def test_a_parameter_is_an_axis_and_a_method_without_it_a_level_line(shaped):
    results = shaped("tuned").where(n=5, sd=3)
    (ax,) = results.plot("mse", x="weight", scale="linear").axes
    rows = results.summary.query("measure == 'mse'").set_index("method")
    assert list(ax.containers[0][0].get_ydata()) == list(rows.value.drop("plain"))
    assert [rows.value["plain"]] * 2 in [list(line.get_ydata()) for line in ax.lines]
    assert ax.figure.legends[0].texts[0].get_text() == "shrunk"


def test_a_share_has_a_linear_axis_and_its_target(shaped):
    ax = shaped("curves").plot("type_i_error").axes[0]
    assert ax.get_yscale() == "linear"
    assert [0.05, 0.05] in [list(line.get_ydata()) for line in ax.lines]


def test_a_heat_plot_has_each_value_in_its_tile(shaped):
    results = shaped("curves").where(sd=1)
    tiles = results.plot("mse", kind="heat", x="n").axes[0].collections[0].get_array()
    assert tiles[1, 2] == results.at(method="shrink 1", n=100).mse().value


def test_it_draws_on_the_users_axes_in_their_font(shaped):
    with matplotlib.rc_context({"font.family": "serif", "axes.labelsize": 13}):
        before, figure = dict(matplotlib.rcParams), Figure()
        axes = figure.subplots(1, 2)
        assert shaped("tuned").plot("bias", x="n", col="sd", ax=axes) is figure
        assert dict(matplotlib.rcParams) == before
    label = axes[0].xaxis.label
    assert (label.get_fontfamily(), label.get_fontsize()) == (["serif"], 13)
    assert label.get_text().startswith("Size $n$")
    assert axes[1].get_title() == r"$\sigma^2$ = 3"
    with pytest.raises(ResultsError, match="2 panels, and ax has 1"):
        shaped("tuned").plot("bias", x="n", col="sd", ax=axes[0])


def test_maths_that_matplotlib_lacks_is_shown_as_text(shaped):
    figure = shaped("tuned").plot("bias", x="n", labels={"n": r"$\unknown{n}$"})
    figure.draw_without_rendering()


def test_the_zip_plot_shows_the_scenario_that_matters():
    index = pd.MultiIndex.from_product([range(30), range(200)], names=["s", "rep"])
    table = pd.DataFrame({"b": np.random.default_rng(1).normal(size=len(index)), "se": 1.0}, index)
    table.loc[17, "b"] = table.b[17].to_numpy() * 0.8 + 0.5  # biased, with nominal coverage
    results = montestudy.summarise(table.reset_index(), estimate="b", se="se", truth=0, by=["s"])
    assert any(ax.get_title().startswith("s = 17") for ax in results.plot("zip").axes)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"kind": "heatmap"}, "Did you mean 'heat'"),
        ({"x": "m"}, "'m' is not a factor"),
        ({"x": "n", "col": "n"}, "must all differ"),
        ({"what": "bias", "scale": "log"}, "cannot show values of 0 or less"),
        ({"what": "zip", "x": "n"}, "lays itself out"),
        ({"width": 340}, "inches"),
    ],
)
def test_a_mistake_is_named(shaped, asked, message):
    with pytest.raises(ResultsError, match=message):
        shaped("tuned").plot(**asked)


@pytest.mark.parametrize("kind", ["line", "lollipop", "nested_loop"])
def test_a_value_that_lacks_replicates_has_a_ring_and_a_key(shaped, kind):
    results = shaped("curves").exclude(lambda estimate, n, sd: (n, sd) == (5, 3) and estimate > 1)
    figure = results.plot("mse", kind=kind)
    rings = [x for ax in figure.axes for x in ax.lines if x.get_markersize() == 8]
    ringed = {value for ring in rings for value in ring.get_xydata().ravel()}
    rows = results.summary.query("measure == 'mse'")
    assert ringed & set(rows.value) == set(rows.value[rows.n_failed > 0]) != set()
    assert FAILED_KEY in [" ".join(text.get_text().split()) for text in figure.legends[0].texts]

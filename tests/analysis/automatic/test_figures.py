import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text

from montereport import figures
from montereport.present.plots import canvas, palette

EVERY = "distribution bias coverage zip mse empirical_se relative_se_error type_i_error"


def chart(results, measure="mse"):
    return results.plot(measure)


@pytest.mark.parametrize(
    ("shape", "names"),
    [
        ("single", EVERY),
        ("imported", EVERY),
        ("part-failed", EVERY),
        ("skips", f"{EVERY} differences"),
        ("one-rep", "distribution bias coverage zip mse differences"),
        ("no-truth", "distribution mean relative_se_error power differences"),
        ("constant", "distribution bias coverage zip"),
        ("p-values", "distribution power mean"),
        ("no-values", ""),
    ],
)
def test_figures_follow_what_the_study_returns(shaped, shape, names):
    assert list(figures(shaped(shape))) == names.split()


def test_a_vector_is_drawn_as_a_whole_and_if_it_is_short_by_its_elements(shaped, monkeypatch):
    assert "beta_2:bias" in figures(shaped("vector"))
    monkeypatch.setattr("montereport.automatic.outline.FEW_PARTS", 2)
    names = set(figures(shaped("vector")))
    assert {"beta:squared_bias", "beta:variance", "beta:mse"} <= names
    assert not any(name.startswith("beta_2") for name in names)


def test_curves_show_the_summary_with_intervals_and_theory(shaped):
    results = shaped("curves")
    ax = chart(results).axes[1]
    rows = results.summary.query("sd == 3 and method == 'shrink 0' and measure == 'mse'")
    points, _, (bars,) = ax.containers[0]
    assert (ax.get_title(), ax.get_xscale()) == ("sd = 3", "log")
    assert list(points.get_ydata()) == list(rows.value)
    assert np.allclose([bar[:, 1] for bar in bars.get_segments()], rows[["lower", "upper"]])
    assert any(list(line.get_ydata()) == [9 / 5, 9 / 20, 9 / 100] for line in ax.lines)


def test_text_factors_get_a_lollipop_in_declared_order(shaped):
    (ax,) = chart(shaped("lollipop")).axes
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels[::2] == [f"law = {law}, paired = False" for law in ("normal", "skewed", "heavy")]


def test_many_factors_get_a_nested_loop_plot(shaped):
    above, below = chart(shaped("nested")).axes
    assert len(above.lines[0].get_ydata()) == 2 * 54
    assert [label.get_text() for label in below.texts][-2:] == ["law: a, b, c", "rho: 0, 0.5, inf"]


def test_the_zip_plot_changes_colour_at_the_coverage(shaped):
    results = shaped("single")
    covers, misses, *_ = results.plot("zip").axes[0].lines
    coverage = results.at().measure("coverage").value
    assert max(covers.get_ydata()) < 100 * coverage < min(misses.get_ydata())


@pytest.mark.parametrize("shape", ["twelve", "hostile"])
def test_no_label_is_clipped(shaped, shape):
    by_name = figures(shaped(shape))
    for name in ("distribution", "mse", "zip"):
        figure = by_name[name]
        figure.draw_without_rendering()
        box = figure.get_tightbbox()
        assert figure.bbox_inches.padded(0.02).count_contains(box.corners()) == 4, name
        assert figure.get_figheight() < 9


def test_dollars_start_no_maths(shaped):
    labels = [label.get_text() for label in chart(shaped("hostile")).findobj(Text)]
    assert any(r"\$x^\$" in label for label in labels)
    assert not any(map(matplotlib.cbook.is_math_text, labels))


def test_methods_can_be_told_apart():
    methods = ["mean", "lda", "logistic", *(f"{'x' * 50}{k}{'x' * 50}" for k in range(9))]
    assert len({look["color"] for look in palette.looks(methods).values()}) == 12
    assert len(set(canvas.fit_distinct(methods, 20))) == 12


def test_the_users_style_is_left_alone(shaped):
    with matplotlib.rc_context({"font.size": 21}):
        figures(shaped("p-values"))
        assert matplotlib.rcParams["font.size"] == 21

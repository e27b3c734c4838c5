"""The tables, plots, report and explorer of a space."""

import re

import numpy as np
import pytest
from selenium.webdriver import Keys

import montestudy
from browser_helpers import Page
from montereport import ResultsError
from montereport.automatic import Report
from montestudy import Study, interval, space


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """The MSE of `mean` is s²/n, where s² is 1 or 4. `halved` is better only for a small mu."""

    def draw(rng, size, n, mu, law):
        se = np.full(size, (1 if law == "narrow" else 2) / np.sqrt(n))
        return rng.normal(mu, se), se

    study = Study(
        name="filled",
        scenarios=space(
            128,
            n=interval(10, 1000, log=True, whole=True),
            mu=interval(0, 1.2),
            law=["narrow", "wide"],
        ),
        draw=draw,
        methods={
            "mean": lambda data: {"estimate": data[0], "se": 0.9 * data[1]},
            "halved": lambda data: data[0] / 2,
        },
        truth=lambda mu: mu,
        batched=True,
        reps=100,
        block=100,
    )
    return montestudy.run(study, out=tmp_path_factory.mktemp("space"), jobs=1, quiet=True)


def test_a_table_reads_the_curves_at_a_few_levels(results):
    own = results.where(method="mean")
    table = own.table("mse", rows="n", columns="law").to_frame()
    assert table.n.tolist() == ["10", "32", "100", "320", "1000"]
    for k, variance in ((1, 1), (3, 4)):
        exact, value, mcse = variance / table.n.astype(int), table.iloc[:, k], table.iloc[:, k + 1]
        assert all(abs(value - exact) < 4 * mcse) and all(mcse < 0.15 * exact)
    assert len(results.table(["bias", "mse"]).to_frame()) == 2 * (5 + 5 + 2)
    assert "mu = 0.4 to under 0.8" in str(own.table("mse", rows="n", columns="mu"))
    assert len(own.where(n=interval(10, 15)).table("mse").to_frame()) == len(
        own.where(n=(10, 15)).scenarios
    )
    with pytest.raises(ResultsError, match="use versus"):
        results.table("mse", best=True)


def test_a_plot_has_points_and_a_curve_with_its_band_for_each_factor(results):
    figure = results.where(method="mean").plot("mse")
    assert [ax.get_xlabel() for ax in figure.axes] == ["n (log scale)", "mu", "law"]
    points, curve = figure.axes[0].lines[:2]
    assert sorted(points.get_ydata()) == sorted(
        results.summary.query("method == 'mean' and measure == 'mse'").value
    )
    assert np.allclose(curve.get_ydata(), 2.5 / curve.get_xdata(), rtol=0.3)
    assert len(figure.axes[0].collections) == 1
    assert len(results.plot("mse", x="n", hue="mu", col="law").axes) == 4
    with pytest.raises(ResultsError, match="needs a few levels"):
        results.plot("mse", kind="heat")


def test_the_report_finds_what_no_single_scenario_shows(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = Report(results)
    opening = re.sub(r"[\\*]", "", report.opening())
    assert re.search(r"coverage clearly misses its target of 0.95 for mean \(as with 0\.9", opening)
    assert "On average over all scenarios, mean has the lowest MSE" in opening
    assert re.search(r"halved does clearly better than mean at (n = 10|mu = 0|mu = 0\.3),", opening)
    share = results.explain("mse", method="mean", log=True).share[0]
    assert f"n accounts for {100 * share:.1f}%" in opening.partition("What drives the results")[2]
    assert "runs from 10 to 1000, in whole numbers, on a log scale" in report.design()
    for part in (report.summary(), report.tables(), report.comparisons(), report.figures("mse")):
        assert 1 < len(part.splitlines()) < 200
    assert re.search("limited to n from 10 to 9", Report(results.where(n=(10, 99))).opening())


def test_failures_are_counted_where_they_happen_and_power_leaves_out_the_null(out):
    def test(x, a):
        return {"estimate": np.where((a < 0.1) & (x > 2), np.nan, x), "se": 1 + 0 * x}

    study = Study(
        name="tested",
        scenarios=space(64, a=interval(0, 1), effect=[0, 2]),
        draw=lambda rng, size, a, effect: rng.normal(effect, 1, size),
        methods={"z": test},
        truth=lambda effect: effect,
        batched=True,
        reps=40,
    )
    results = montestudy.run(study, out=out, jobs=1, quiet=True)
    lines = str(results.table("power")).splitlines()
    assert ["†" in line for line in lines[1:6]] == [True, False, False, False, False]
    assert [ax.get_xlabel() for ax in results.plot("power").axes] == ["a"]


@pytest.mark.slow
def test_the_explorer_has_the_points_the_curves_and_ranges_to_narrow(browser, results, tmp_path):
    page = Page(browser, results.explore(tmp_path / "page.html"), 1280, 1400)

    def traces():
        return {x["meta"]: x for x in page.exactly("figure.data.filter((trace) => trace.meta)")}

    page.select("#measure", "MSE")
    drawn = results.where(method="mean").plot("mse", x="n").axes[0].lines
    assert sorted(traces()["mean"]["y"]) == sorted(drawn[0].get_ydata())
    assert traces()["mean, curve"]["y"][0] == pytest.approx(drawn[1].get_ydata()[0], rel=1e-4)
    page.all("fieldset[data-name='law'] input")[1].click()
    assert traces()["mean, curve"]["y"][0] == pytest.approx(0.1, rel=0.25)
    limit = page.all("fieldset[data-name='mu'] input")[0]
    limit.send_keys(Keys.END, Keys.BACKSPACE, "0.6", Keys.ENTER)
    view = eval(page.one("#call").text.split("\n")[-1].partition(".plot")[0], {"results": results})
    assert sorted(traces()) == ["halved", "mean"] and len(traces()["mean"]["y"]) == 32
    assert len(view.scenarios) == 32 and page.one("#numbers td").text == str(
        view.scenarios.index[0]
    )

"""The explorer, opened as a file."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from selenium.webdriver import ActionChains
from typer.testing import CliRunner

import montestudy
from browser_helpers import Page
from engine_helpers import wait_for
from montereport.present.frames import FAILED_KEY
from montereport.stats.rounding import with_mcse
from montestudy import Study, grid
from montestudy.cli import app

pytestmark = pytest.mark.slow


class Explorer(Page):
    def __init__(self, browser, address, width=1280):
        super().__init__(browser, address, width, 1400)

    def choose(self, **texts):
        for name, text in texts.items():
            self.select(f"#{name}", text)

    def toggle(self, name, place):
        self.all(f"fieldset[data-name='{name}'] input")[place].click()

    def listed(self):
        return [cell.text for cell in self.all("td.value")]

    def curves(self):
        return self.exactly("figure.data.filter((trace) => trace.meta)")

    def drawn(self):
        return sorted({y for curve in self.curves() for y in curve["y"] if y is not None})

    def words(self, selector):
        return [x.get_attribute("textContent") for x in self.all(selector)]

    def save(self, kind):
        return self.download(self.one(f"#{kind}").click, kind)

    def saved_rows(self):
        return pd.read_csv(self.save("csv"), float_precision="round_trip")

    def plotted_by_its_call(self, results):
        _, loading, call = self.words("#call")[0].replace("\n\n", "\n").split("\n", 2)
        assert loading == f'results = montestudy.load("{results.name}")'
        figure = eval(call, {"results": results})
        bars = (container[0] for ax in figure.axes for container in ax.containers)
        return sorted({y for line in bars for y in line.get_ydata() if np.isfinite(y)})


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """Not a full grid, with a level of 0 and a method that gives up on half of the data sets."""

    def interval(x):
        return {"estimate": x.mean(), "se": x.std(ddof=1) / len(x) ** 0.5}

    study = Study(
        name="uneven",
        scenarios=grid(law="a", d=5, shift=[0, 1, 4, 16]) + grid(law="b", d=[1, 2], shift=[0, 4]),
        draw=lambda rng, shift: rng.normal(shift, 0.3 * (1 + shift), 9),
        methods={
            "all": interval,
            "picky": lambda x, shift: interval(x) if x[0] > shift else {"estimate": np.nan},
        },
        truth=lambda shift: shift,
        main="mse",
        reps=100,
    )
    with pytest.warns(UserWarning, match="draw does not name"):
        return montestudy.run(study, out=tmp_path_factory.mktemp("uneven"), jobs=1, quiet=True)


def test_the_controls_show_the_values_of_the_parquet(browser, shaped, tmp_path):
    results, path = shaped("tuned"), tmp_path / "page.html"
    command = ["explore", "tuned", "--out", str(results.folder.parent), "--to", str(path)]
    assert CliRunner().invoke(app, command).exit_code == 0
    summary, page = pd.read_parquet(results.folder / "summary.parquet"), Explorer(browser, path)

    def assert_shows(query):
        rows = summary.query(query)
        assert page.drawn() == sorted(set(rows.value)) == page.plotted_by_its_call(results)
        assert sorted(page.listed()) == sorted(map(with_mcse, rows.value, rows.mcse))
        return rows

    assert_shows("measure == 'bias'")
    page.choose(measure="MSE")
    page.toggle("method", 3)
    assert_shows("measure == 'mse' and method != 'plain'")
    page.choose(x="weight", scale="log")  # n has no place now, and keeps one level
    assert_shows("measure == 'mse' and method != 'plain' and n == 5")
    assert page.words(".annotation-text")[-2:] == ["σ² = 1", "σ² = 3"]
    page.choose(outcome="se", panels="Size n", measure="mean")
    rows = assert_shows("outcome == 'se' and measure == 'mean' and method != 'plain' and sd == 1")

    ActionChains(browser).move_to_element(page.one(".scatterlayer .point")).perform()
    wait_for(lambda: page.all(".hovertext"))
    hovered = page.words(".hovertext")[0]
    assert "Size n = 5" in hovered
    assert any(with_mcse(x.value, x.mcse) in hovered for x in rows.query("n == 5").itertuples())

    numbers = ["n", "sd", "value", "mcse", "lower"]
    assert page.saved_rows()[numbers].to_numpy().tolist() == rows[numbers].to_numpy().tolist()
    assert "weight" in page.save("svg").read_text(encoding="utf-8")
    assert page.save("png").read_bytes().startswith(b"\x89PNG")
    assert page.outside_requests() == []


def test_back_forward_a_reload_and_a_link_all_show_what_the_menus_say(browser, shaped, tmp_path):
    results = shaped("curves")
    page = Explorer(browser, results.explore(tmp_path / "page.html"))

    def assert_shows(measure, query="n > 0"):
        wait_for(lambda: page.selected("#measure") == measure)
        rows = results.summary.query(f"measure == '{measure}' and {query}")
        assert page.drawn() == sorted(set(rows.value))
        saved = page.saved_rows()
        assert (set(saved.measure), sorted(saved.value)) == ({measure}, sorted(rows.value))

    page.choose(measure="coverage")
    browser.back()
    assert_shows("bias")
    browser.forward()
    assert_shows("coverage")
    page.toggle("n", 0)
    page.leave_and_come_back()
    assert_shows("coverage", "n > 5")
    browser.refresh()
    assert_shows("coverage", "n > 5")
    page = Explorer(browser, page.address)
    assert_shows("coverage", "n > 5")
    assert [box.is_selected() for box in page.all("[data-name=n] input")] == [False, True, True]
    page = Explorer(browser, page.address.replace("coverage", "gone"))
    assert "no measure “gone”" in page.words("#problems")[0]


def test_an_uneven_design_opens_on_its_main_result_with_its_failures(browser, uneven, tmp_path):
    page = Explorer(browser, uneven.explore(tmp_path / "page.html"))
    assert page.selected("#measure") == "MSE"
    assert page.drawn() == page.plotted_by_its_call(uneven)
    assert set(page.saved_rows().law) == {"a", "b"}
    page.choose(measure="coverage")
    saved = page.saved_rows()
    expected = saved[["law", "d", "shift", "method", "measure"]].merge(uneven.summary)
    assert saved.n_failed.tolist() == expected.n_failed.tolist()
    shares = [int(x) for x in re.findall(r"(\d+)% failed", " ".join(page.words(".textpoint")))]
    assert sorted(shares) == sorted(saved.n_failed[saved.method == "picky"])
    assert page.words(".legendtext") == ["all", "picky", "Ideal value, 0.95", FAILED_KEY]


def test_power_is_drawn_with_the_level_and_saved_alike_from_any_window(browser, tmp_path):
    study = Study(
        name="z",
        scenarios=grid(effect=[0, 1, 2]),
        draw=lambda rng, effect: rng.normal(effect),
        methods={"z": lambda x: {"p_value": ndtr(-x)}},
        null_holds=lambda effect: effect == 0,
        reps=200,
    )
    results = montestudy.run(study, out=tmp_path, jobs=1, quiet=True)
    page = Explorer(browser, results.explore(tmp_path / "page.html"), 390)
    assert page.words(".legendtext") == ["z", "Level of the test, 0.05"]
    saved = page.saved_rows()
    assert saved.measure.tolist() == ["type_i_error", "power", "power"]
    assert len(saved[["effect", "measure", "value"]].merge(results.summary)) == 3
    picture = page.save("svg")
    assert picture.name == "z-power.svg" and 'width="760"' in picture.read_text("utf-8")


def test_a_log_scale_hides_no_value_and_has_whole_numbers_as_ticks(browser, uneven, tmp_path):
    page = Explorer(browser, uneven.explore(tmp_path / "page.html"))
    before = page.drawn()
    page.choose(xscale="log", scale="log")
    assert "cannot show shift = 0" in page.words("#problems")[0]
    assert page.drawn() == before
    assert page.words(".xtick")[0] == "0"
    assert {"0.02", "0.2", "2"} <= set(page.words(".ytick"))
    page.toggle("shift", 0)
    assert (page.selected("#xscale"), page.words("#problems")) == ("log", [""])
    page.choose(measure="bias")
    assert "vertical scale is linear" in page.words("#problems")[0]


def test_each_curve_has_a_whole_key_and_a_place_of_its_own(browser, shaped, tmp_path):
    page = Explorer(browser, shaped("twelve").explore(tmp_path / "twelve.html"), 700)
    keys = ["".join(key.split()) for key in page.words(".legendtext")]
    assert keys[:12] == ["".join(name.split()) for name in shaped("twelve").methods]
    page = Explorer(browser, shaped("nested").explore(tmp_path / "nested.html"))
    page.one("[data-name=law] button").click()
    places = [(curve["xaxis"], x) for curve in page.curves() for x in curve["x"]]
    assert len(set(places)) == len(places) == len(page.listed())
    assert page.drawn() == page.plotted_by_its_call(shaped("nested"))
    assert len(page.all(".layer-above .shapelayer path")) == len({axis for axis, _ in places})


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("shape", ["hostile", "nested", "single", "part-failed"])
def test_nothing_is_hidden_and_text_stays_text(browser, shaped, hostile, shape, width, tmp_path):
    page = Explorer(browser, shaped(shape).explore(tmp_path / "page.html"), width)
    for each in page.all("fieldset button"):
        page.centred(each).click(), each.click()
    page.choose(x="Method")
    for each in page.all("fieldset:not(:has(:checked)) button"):
        page.centred(each).click()
    beyond = page.run(
        "return [...document.querySelectorAll('td, select, legend, button, p, #figure text')]"
        ".filter((x) => x.getBoundingClientRect().right > document.documentElement.clientWidth"
        " || (x.tagName == 'TD' && x.scrollWidth > x.clientWidth)).map((x) => x.outerHTML)"
    )
    assert beyond == []
    assert all(cell.is_displayed() for cell in page.all("tbody tr:first-child td:not(:empty)"))
    assert page.all("body b, body a") == []
    assert page.drawn() == page.plotted_by_its_call(shaped(shape))
    if shape == "hostile":
        assert all(words in page.all("body")[0].text for words in hostile[0])

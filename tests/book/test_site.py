"""The web edition, opened as a file in Chromium with no network."""

import re
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest
from lxml import html
from matplotlib.image import imread
from scipy.special import ndtr
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select

from engine_helpers import wait_for
from montereport.render.assembly import INTRODUCTIONS
from montestudy import catalog
from montestudy.models import lda, logistic, two_classes

pytestmark = pytest.mark.book

PAGES = ["index", "reading", *INTRODUCTIONS, *catalog.TITLES, "ledger", "tables", "works"]
# What sticks out of the window, or hides part of itself behind a scroll bar.
CUT_OFF = """
return [...document.querySelectorAll("main *")]
  .filter((e) => !e.parentElement.closest("svg, math") && e.checkVisibility())
  .filter((e) => e.getBoundingClientRect().right > innerWidth + 1
    || (getComputedStyle(e).overflowX !== "visible" && e.clientWidth > 1
        && e.scrollWidth > e.clientWidth + 2))
  .map((e) => e.outerHTML.slice(0, 80) + e.textContent.slice(0, 80));
"""


class Page:
    def __init__(self, browser, path, width):
        self.browser = browser
        size = {"width": width, "height": 1000, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.get(path.as_uri())
        browser.execute_script("document.documentElement.style.scrollBehavior = 'auto'")

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def one(self, selector):
        return self.centred(self.all(selector)[0])

    def centred(self, element):
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def press(self, words, within="main"):
        """By the keyboard."""
        button = next(button for button in self.all(f"{within} button") if button.text == words)
        self.centred(button).send_keys(Keys.ENTER)

    def swipe(self, element, start, end):
        """With a finger, between places that are shares of the element's width and height."""
        box = self.browser.execute_script("return arguments[0].getBoundingClientRect()", element)
        first, last = (
            {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]}
            for x, y in (start, end)
        )
        for kind, points in (("Start", [first]), ("Move", [last]), ("End", [])):
            event = {"type": f"touch{kind}", "touchPoints": points}
            self.browser.execute_cdp_cmd("Input.dispatchTouchEvent", event)

    def level(self, name):
        words = self.all(f".moving [name={name}]")[0].get_attribute("aria-valuetext")
        return numbers(words)[-1]

    def readout(self):
        return numbers(self.all(".readout")[0].text)


def numbers(words):
    return [float(x.replace("−", "-")) for x in re.findall(r"−?\d+(?:\.\d+)?(?<![₁₂])", words)]


@pytest.fixture
def visit(browser, site):
    yield lambda name, width=1280: Page(browser, site / f"{name}.html", width)
    assert browser.get_log("browser") == []


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("name", PAGES)
def test_nothing_is_cut_off(visit, browser, name, width):
    visit(name, width)
    browser.execute_script("document.querySelectorAll('details').forEach((d) => (d.open = true))")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert browser.execute_script(CUT_OFF) == []
    assert browser.execute_script("return [...document.images].every((i) => i.naturalWidth)")


@pytest.mark.parametrize("name", PAGES)
def test_every_link_leads_somewhere_and_every_figure_has_words_and_numbers(site, name):
    page = html.parse(site / f"{name}.html")
    for link in map(urlsplit, page.xpath("//a/@href")):
        if not link.scheme:
            target = site / (unquote(link.path) or f"{name}.html")
            assert target.is_file(), link
            assert f'id="{link.fragment}"' in target.read_text("utf-8") if link.fragment else True
    for image in page.xpath("//main//img"):
        assert len(image.get("alt")) > 20
        assert image.get("data-kinds") == "png svg csv"


def test_the_contents_and_the_pdf_are_a_click_away(visit, browser, site):
    page = visit("outliers")
    assert not page.one(".book-contents").is_displayed()
    exercises = page.one("#toc-exercises").text
    page.one("#toc-exercises").click()
    assert browser.current_url.endswith("#exercises")
    wait_for(lambda: [link.text for link in page.all("#TOC .active")] == [exercises])
    assert page.one(".book-bar a").get_dom_attribute("href") == "book.pdf"
    assert (site / "book.pdf").read_bytes().startswith(b"%PDF")
    page = visit("outliers", 390)
    page.one(".book-contents summary").click()
    page.one(".book-contents a[href='#summary']").click()
    assert browser.current_url.endswith("#summary")
    page = visit("outliers", 390)
    page.one(".quarto-btn-toggle").click()
    link = page.all("#quarto-sidebar a[href$='losses.html']")[0]
    wait_for(link.is_displayed)


def test_search_finds_a_section_and_shows_no_tex(visit, browser):
    page = visit("index")
    page.one("[type=search]").send_keys("nested cross validation")
    wait_for(lambda: "winner" in "".join(link.text for link in page.all(".book-found a")[:1]))
    page.one("[type=search]").send_keys(Keys.ENTER)
    wait_for(lambda: "model-selection.html#the-winner" in browser.current_url)
    page.one("[type=search]").send_keys("penalized")
    wait_for(lambda: len(page.all(".book-found li")) > 3)
    assert "\\" not in page.one(".book-found").text
    page = visit("index")
    page.one("[type=search]").send_keys("overfitting")
    wait_for(lambda: len(page.all(".book-found li")) > 1)


def test_a_figure_is_enlarged_and_saved_with_the_numbers_of_the_run(visit, browser, load, tmp_path):
    page = visit("outliers")
    saving = {"behavior": "allow", "downloadPath": str(tmp_path)}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
    for kind in ("png", "svg", "csv"):
        page.press(kind.upper(), "#fig-ol-robust")
        wait_for((tmp_path / f"fig-ol-robust.{kind}").exists)
    assert imread(tmp_path / "fig-ol-robust.png").shape[1] > 2000
    assert "<svg" in (tmp_path / "fig-ol-robust.svg").read_text(encoding="utf-8")
    saved = pd.read_csv(tmp_path / "fig-ol-robust.csv")
    row = saved.query("title == 'Wrong side' and name == 'LDA' and x == 50").iloc[0]
    where = {"kind": "wrong_side", "distance": 50, "n": 200, "eps": 0.05}
    risk = load("outliers").at(method="lda", **where).mean("risk")
    assert (row.x_label, row.y_label) == ("Distance r", "Risk at n = 200")
    assert (row.y, row.mcse) == pytest.approx((risk.value, risk.mcse))

    page.press("Enlarge", "#fig-ol-robust")
    assert page.all("dialog img")[0].size["width"] > 1200
    ActionChains(browser).send_keys(Keys.ESCAPE).perform()
    wait_for(lambda: not page.all("dialog"))


def test_a_solution_is_folded_away(visit):
    page = visit("losses")
    answer = page.all("#exercises details p")[0]
    assert not answer.is_displayed()
    page.one("#exercises summary").click()
    assert answer.is_displayed()


def test_drawn_samples_build_up_the_laws_of_the_mean_and_the_variance(visit):
    page = visit("variance-bias", 390)
    page.swipe(page.one(".moving button"), (0.5, 0.5), (0.5, 0.5))
    wait_for(lambda: page.readout()[0] == 2)
    for _ in range(10):
        page.press("Draw 100")
    page.one("[name=n]").send_keys(Keys.HOME)
    for divisor, expected in (("n", 1 / 2), ("n − 1", 1), ("n + 1", 1 / 3)):
        Select(page.one("[name=divisor]")).select_by_visible_text(divisor)
        count, _, _, _, square, its_mcse, _, _, variance, mcse, theory, _ = page.readout()
        assert (count, theory) == (1000, round(expected, 3))
        assert abs(square - 1 / 2) < 4 * its_mcse
        assert abs(variance - expected) < 4 * mcse


def test_a_threshold_has_the_risk_of_the_closed_form(visit):
    page = visit("losses", 390)
    page.one("[name=prior]").send_keys(Keys.LEFT * 3)
    page.one("[name=miss]").send_keys(Keys.RIGHT * 3)
    page.swipe(page.one(".moving svg"), (0.7, 0.5), (0.3, 0.5))
    wait_for(lambda: page.level("cut") < -1)
    prior, miss, cut = map(page.level, ("prior", "miss", "cut"))
    assert (prior, miss) == (0.1, 10)
    exact = miss * prior * ndtr(cut - 1) + (1 - prior) * ndtr(-cut - 1)
    assert page.readout()[0] == pytest.approx(exact, abs=6e-4)
    page.press("Go to the best threshold")
    risk, least, posterior, _ = page.readout()
    assert (risk, posterior) == pytest.approx((least, 1 / 11), abs=0.005)


def test_a_dragged_outlier_gives_the_risks_of_a_fresh_fit(visit, load):
    page = visit("outliers", 390)
    plane = page.one(".moving svg")
    page.swipe(plane, (0.8, 0.4), (0.2, 0.3))
    wait_for(lambda: page.level("x1") < -5)
    before = page.level("x2")
    plane.send_keys(Keys.UP)
    assert page.level("x2") > before
    points = load("outliers").exhibits["toy_points"][["x1", "x2", "y"]]
    points.loc[len(points)] = page.level("x1"), page.level("x2"), 1
    x, y = points[["x1", "x2"]].to_numpy()[None], points.y.to_numpy(int)[None]
    risks = [two_classes().risk(learner(x, y).boundary())[0] for learner in (lda, logistic)]
    assert page.readout()[:2] == pytest.approx(risks, abs=6e-4)


def test_fits_accumulate_beside_the_parts_of_their_risk(visit):
    page = visit("prediction-bias-variance", 390)
    page.press("Fit another sample")
    assert len(page.all(".fit")) == 2
    page.swipe(page.centred(page.all(".moving .plots > div > svg")[1]), (0.4, 0.5), (0.97, 0.5))
    wait_for(lambda: page.level("flexibility") == 1)
    assert page.readout() == [0.5, 0.25, 0, 0.25, 0]  # of one nearest neighbour
    Select(page.one("[name=method]")).select_by_visible_text("Polynomial")
    page.one("[name=n]").send_keys(Keys.END)
    assert page.readout()[3] == pytest.approx(0.25 * 13 / 200, abs=6e-4)

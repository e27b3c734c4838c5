"""Chromium and Firefox with no network, and a page in either as a reader works it."""

import json
import os
import shutil

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.support.ui import Select

from engine_helpers import wait_for

# What sticks out of the window, or hides part of itself behind a scroll bar.
CUT_OFF = """
return [...document.querySelectorAll("main *")]
  .filter((e) => !e.parentElement.closest("svg, math") && e.checkVisibility())
  .filter((e) => e.getBoundingClientRect().right > innerWidth + 1
    || (getComputedStyle(e).overflowX !== "visible" && e.clientWidth > 1
        && e.scrollWidth > e.clientWidth + 2))
  .map((e) => e.outerHTML.slice(0, 80) + e.textContent.slice(0, 80));
"""


def start(name, program, downloads):
    """A driver, with the folder of its `downloads` and a list of its pages' `errors`."""
    if name == "chromium":
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium")
        options.add_argument("--disable-dev-shm-usage")
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        saving = {
            "download.default_directory": str(downloads),
            "profile.default_content_setting_values.automatic_downloads": 1,
        }
        options.add_experimental_option("prefs", saving)
        kind, service = webdriver.Chrome, webdriver.ChromeService(program("chromedriver"))
    else:
        options = webdriver.FirefoxOptions()
        options.binary_location = shutil.which("firefox-esr") or program("firefox")
        options.set_preference("network.dns.disabled", True)
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)  # it takes the keyboard
        options.set_preference("dom.w3c_touch_events.enabled", 1)
        kind, service = webdriver.Firefox, webdriver.FirefoxService(program("geckodriver"))
    options.add_argument("--headless")
    options.enable_bidi = True
    driver = kind(options, service)
    driver.downloads, driver.errors = downloads, []
    driver.script.add_javascript_error_handler(lambda entry: driver.errors.append(entry.text))
    return driver


class Page:
    def __init__(self, browser, address, width=1280, height=1000):
        self.browser = browser
        browser.get("about:blank")
        browser.browsing_context.set_viewport(
            context=browser.current_window_handle, viewport={"width": width, "height": height}
        )
        browser.get(address if isinstance(address, str) else address.as_uri())
        self.run("document.documentElement.style.scrollBehavior = 'auto'")

    @property
    def address(self):
        return self.run("return location.href")

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def exactly(self, expression):
        """The value of an expression. Firefox's driver would change the last bit of a number."""
        return json.loads(self.run(f"return JSON.stringify({expression})"))

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def one(self, selector):
        return self.centred(self.all(selector)[0])

    def centred(self, element):
        self.run("arguments[0].scrollIntoView({block: 'center', behavior: 'instant'})", element)
        return element

    def focused(self):
        return self.browser.switch_to.active_element

    def type(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def press(self, words, within="main"):
        """By the keyboard."""
        button = next(button for button in self.all(f"{within} button") if button.text == words)
        self.centred(button).send_keys(Keys.ENTER)

    def select(self, selector, text):
        Select(self.one(selector)).select_by_visible_text(text)

    def selected(self, selector):
        return Select(self.all(selector)[0]).first_selected_option.text

    def swipe(self, element, start, end):
        """With a finger, between places that are shares of the element's width and height."""
        box = self.run("return arguments[0].getBoundingClientRect().toJSON()", element)
        actions = ActionBuilder(self.browser, mouse=(finger := PointerInput("touch", "finger")))
        for step in range(1 if start == end else 9):
            x, y = (a + (b - a) * step / 8 for a, b in zip(start, end, strict=True))
            x, y = round(box["x"] + x * box["width"]), round(box["y"] + y * box["height"])
            finger.create_pointer_move(20, x, y, "viewport")
            if not step:
                finger.create_pointer_down(button=0)
        finger.create_pointer_up(0)
        actions.perform()

    def tap(self, element):
        self.swipe(element, (0.5, 0.5), (0.5, 0.5))

    def download(self, start, kind):
        """The file that is saved when `start` is called."""
        folder = self.browser.downloads
        for old in folder.iterdir():
            old.unlink()
        start()
        wait_for(lambda: [x.suffix for x in folder.iterdir()] == [f".{kind}"])
        wait_for(lambda: next(folder.iterdir()).stat().st_size)
        return next(folder.iterdir())

    def leave_and_come_back(self):
        address = self.address
        self.browser.get("about:blank")
        self.browser.back()
        wait_for(lambda: self.address == address)

    def cut_off(self):
        self.run("document.querySelectorAll('details').forEach((d) => (d.open = true))")
        self.browser.execute_async_script("setTimeout(arguments[0], 50)")  # they are fitted again
        is_wider = self.run("return document.documentElement.scrollWidth > innerWidth")
        return self.run(CUT_OFF) + (["the page"] if is_wider else [])

    def outside_requests(self):
        script = (
            "return [...document.querySelectorAll('[src], link[href]')].map(x => x.src || x.href)"
        )
        return [x for x in self.run(script) if not x.startswith(("file:", "data:", "blob:"))]

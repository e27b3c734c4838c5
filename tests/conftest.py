import os
import shutil

import pytest

from engine_helpers import Held
from montestudy.runs import repeatability


@pytest.fixture(autouse=True)
def no_repeat_check(request, monkeypatch):
    """A first run starts a process to see that its methods repeat, which most tests can spare."""
    if not request.node.get_closest_marker("repeats"):
        monkeypatch.setattr(repeatability, "untested_methods", lambda plan, tested: [])


@pytest.fixture(scope="session")
def program():
    """The path of an outside program. Without it a test is skipped, except in CI."""

    def find(name):
        if not (path := shutil.which(name)):
            (pytest.fail if os.environ.get("MONTESTUDY_NO_SKIPS") else pytest.skip)(f"no {name}")
        return path

    return find


@pytest.fixture(scope="module")
def browser(program):
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage"):
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")  # so nothing can leave
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, Service(program("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def fresh(tmp_path):
    """A second results folder, for the run that another is compared with."""
    return tmp_path / "fresh"


@pytest.fixture(params=[False, True], ids=["plain", "batched"])
def batched(request):
    return request.param


@pytest.fixture
def held(tmp_path):
    study = Held(tmp_path)
    yield study
    study.release()

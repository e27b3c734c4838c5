import compileall
import os
import shutil
import signal
import sys
from contextlib import ExitStack
from functools import cache

import pytest

from engine_helpers import Held
from montestudy.runs import repeatability

# A shell starts a background job with Ctrl-C ignored, which the runs that tests stop would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    """Where Python keeps no bytecode, each process that a test starts would compile our source."""
    if sys.dont_write_bytecode and not hasattr(config, "workerinput"):
        for folder in ("study", "analysis"):
            compileall.compile_dir(config.rootpath / folder, quiet=2)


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


@pytest.fixture(scope="session")
def drivers(program, tmp_path_factory):
    """Each browser is started once, when it is first asked for."""
    with ExitStack() as stack:

        @cache
        def driver(name):
            from browser_helpers import start

            return stack.enter_context(start(name, program, tmp_path_factory.mktemp(name)))

        yield driver


@pytest.fixture(params=["chromium", "firefox"])
def browser(request, drivers):
    driver = drivers(request.param)
    driver.errors.clear()
    yield driver
    # Firefox complains of a formula that it lays out while the page is only partly read.
    assert [error for error in driver.errors if not error.startswith("Invalid markup")] == []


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

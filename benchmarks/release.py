"""Parts of the benchmark that set today's code against the last release, which git supplies."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from timing import HERE, command, row

RELEASE = "d7d13b3"
LARGE = HERE.absolute() / "studies" / "large.py"


class Side:
    """One version of the code, in a folder of its own. A call gives a command's CPU seconds."""

    def __init__(self, source, folder):
        folder.mkdir()
        self.folder = folder
        self.variables = {"PYTHONPATH": f"{source}/study:{source}/analysis"}
        self.variables["NUMBA_CACHE_DIR"] = str(folder / "compiled")

    def __call__(self, *words):
        return self.run(*words).cpu

    def run(self, *words):
        return command(*words, folder=self.folder, **self.variables)


@contextmanager
def sides():
    """For the release and for today's code, a `Side` that runs commands.

    Each has an empty folder, and no compiled kernels.
    """
    with tempfile.TemporaryDirectory() as scratch:
        old = Path(scratch, "release")
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", HERE.parent, old], check=True)
        subprocess.run(["git", "checkout", "--quiet", RELEASE], cwd=old, check=True)

        yield Side(old, Path(scratch, "then")), Side(HERE.parent.absolute(), Path(scratch, "now"))


def _row(work, then, now, target):
    row(work, "our CPU ÷ the release's", now / then, target, f"{now:,.1f} s against {then:,.1f} s")


def book():
    with sides() as both:
        runs, reports = ([cpu(word) for cpu in both] for word in ("run", "report"))
        _row("`make all`", runs[0] + reports[0], runs[1] + reports[1], "≤ 0.7")
        _row("Its `study run`", *runs, "")
        _row("Its `study report`", *reports, "")
        again = [min(cpu("run") + cpu("report") for _ in range(3)) for cpu in both]
        _row("Both again, with nothing changed", *again, "")


def starter():
    """The least of three, each into a new folder."""
    with sides() as both:
        for cpu in both:
            cpu("new", "first")
            cpu("run", "first.py")
        report = "report", "first.py", "--format", "html", "--to"
        times = [[cpu(*report, f"output-{k}") for cpu in both] for k in range(3)]
        _row("The starter's HTML report", *map(min, zip(*times, strict=True)), "≤ 1")


def _large(scenarios, methods, reps):
    """The words that give the study `large` this size."""
    levels = ",".join(map(str, range(scenarios)))
    names = ",".join(f"m{k:02}" for k in range(methods))
    return LARGE, "--set", f"k={levels}", "--methods", names, "--reps", reps, "--jobs", 1


def methods():
    with sides() as both:
        for name, side in zip(("The release", "Today"), both, strict=True):
            few, many = (side.run("run", *_large(4, k, 20_000), "--out", k) for k in (4, 40))
            detail = f"{many.cpu:.1f} s and {many.megabytes:.0f} MB, against {few.cpu:.1f} s"
            row(f"{name}: methods × 10", "CPU", many.cpu / few.cpu, "≤ 10", detail)


def summary():
    """All the tables are written again from stored work."""
    with sides() as both:
        for side in both:
            side("run", *_large(3, 3, 1_000_000))
            (side.folder / "data" / "large" / "summary.parquet").unlink()
        times = [side("run", *_large(3, 3, 1_000_000)) for side in both]
        _row("The tables of 9 million rows", *times, "≤ 0.5")


def merge():
    """The shards run in one process, since only their merge is measured."""
    shards = (
        "import montestudy, sys\n"
        "for k in range(1, (count := int(sys.argv[2])) + 1):\n"
        "    montestudy.shard(sys.argv[1], k, count, set={'k': list(range(25))}, "
        "methods=['m00', 'm01'], reps=40_000, jobs=1, quiet=True)"
    )
    with sides() as both:
        for name, side in zip(("The release", "Today"), both, strict=True):
            runs = []
            for count in (10, 100):
                shutil.rmtree(side.folder / "data", ignore_errors=True)
                words = [sys.executable, "-c", shards, LARGE, str(count)]
                subprocess.run(words, cwd=side.folder, env=os.environ | side.variables, check=True)
                runs.append(side.run("merge", *_large(25, 2, 40_000)))
            few, many = (run.megabytes for run in runs)
            detail = f"{many:.0f} MB in {runs[1].cpu:.0f} s, against {few:.0f} MB"
            row(f"{name}: from 10 shards to 100", "peak memory", many / few, "≤ 1.2", detail)


def page():
    """From the request until Chromium has painted the first screen of the report."""
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    for argument in ("--headless", "--window-size=1200,900"):
        options.add_argument(argument)
    if os.geteuid() == 0:  # Chromium's sandbox does not start as root
        options.add_argument("--no-sandbox")
    with sides() as both:
        for side in both:
            side("run", *_large(2500, 4, 100))
            side("report", LARGE, "--format", "html")
        times = []
        for side in both:
            service = webdriver.ChromeService(shutil.which("chromedriver"))
            with webdriver.Chrome(options, service) as browser:
                began = time.perf_counter()
                browser.get((side.folder / "output" / "large.html").as_uri())
                browser.get_screenshot_as_png()
                times.append(time.perf_counter() - began)
        detail = f"{times[1]:.1f} s against {times[0]:.1f} s"
        row(
            "Opening a report of 10,000 cells",
            "ours ÷ the release's",
            times[1] / times[0],
            "",
            detail,
        )

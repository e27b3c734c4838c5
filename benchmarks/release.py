"""Parts of the benchmark that set today's code against the last release, which git supplies."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from timing import HERE, command, row

RELEASE = "d7d13b3"


@contextmanager
def sides():
    """For the release and for today's code, a function that gives the CPU seconds of a command.

    Each has an empty folder, and no compiled kernels.
    """
    with tempfile.TemporaryDirectory() as scratch:
        old = Path(scratch, "release")
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", HERE.parent, old], check=True)
        subprocess.run(["git", "checkout", "--quiet", RELEASE], cwd=old, check=True)

        def side(source, folder):
            folder.mkdir()
            paths = {"PYTHONPATH": f"{source}/study:{source}/analysis"}
            paths["NUMBA_CACHE_DIR"] = str(folder / "compiled")
            return lambda *words: command(*words, folder=folder, **paths).cpu

        yield side(old, Path(scratch, "then")), side(HERE.parent.absolute(), Path(scratch, "now"))


def _row(work, then, now, target):
    row(work, "our CPU ÷ the release's", now / then, target, f"{now:,.1f} s against {then:,.1f} s")


def book():
    with sides() as both:
        runs, reports = ([cpu(word) for cpu in both] for word in ("run", "report"))
        _row("`make all`", runs[0] + reports[0], runs[1] + reports[1], "≤ 1")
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

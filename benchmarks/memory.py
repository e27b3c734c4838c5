"""Peak resident memory of each process in a run of ten million rows, summary included.

python benchmarks/memory.py [--rows 10000000]
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

LIMIT = 1e9
STUDY = """
from montestudy import Study, grid

def draw(rng, size):
    return rng.standard_normal((size, 5))

def draw_one(rng):
    return rng.standard_normal()

def mean(x):
    return {{"estimate": x.mean(axis=1), "se": x.std(axis=1, ddof=1) / 5**0.5}}

def first(x):
    return {{"estimate": x[:, 0], "se": 1 + 0 * x[:, 0]}}

study = Study(name="memory", truth=0.0, quantiles=[0.5], block=5000, {})
"""
BATCHED = "draw=draw, batched=True, methods={'mean': mean"
# The number of cells, and the arguments that declare them.
DESIGNS = {
    "batched, 1 cell": (1, BATCHED + "}"),
    "batched, 100 cells": (100, BATCHED + ", 'first': first}, scenarios=grid(k=range(50))"),
    "plain, 4 cells": (
        4,
        "draw=draw_one, methods=dict.fromkeys('abcd', lambda x: {'estimate': x})",
    ),
}


def peaks(*arguments):
    """The bytes of the command at its peak, and the most that was seen of any worker."""
    command = [sys.executable, "-m", "montestudy", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    watched = psutil.Process(process.pid)
    main = worker = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error, OSError):
            main = max(main, high_water(watched))
            worker = max([worker, *map(high_water, watched.children())])
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return main, worker


def high_water(process):
    """Linux keeps a process's peak. Elsewhere the samples must do."""
    status = Path(f"/proc/{process.pid}/status")
    for line in status.read_text().splitlines() if status.exists() else ():
        if line.startswith("VmHWM"):
            return 1024 * int(line.split()[1])
    return process.memory_info().rss


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows, worst = parser.parse_args().rows, 0
    print("| Design | `study run` | A worker | `study summary` |\n|---|---|---|---|")
    for name, (cells, arguments) in DESIGNS.items():
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "memory.py")
            file.write_text(STUDY.format(arguments))
            found = peaks("run", file, "--reps", rows // cells, "--jobs", 2, "--out", folder)
            found += peaks("summary", "memory", "--out", folder)[:1]
        print(f"| {name} |", *(f"{size / 1e6:,.0f} MB |" for size in found), flush=True)
        worst = max(worst, *found)
    if worst >= LIMIT:
        sys.exit("A process took 1 GB or more.")


if __name__ == "__main__":
    main()

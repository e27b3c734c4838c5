"""Run a command, measure what it takes, and print a row of the benchmark's table."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil

HERE = Path(__file__).parent
STUDY = [sys.executable, "-m", "montestudy"]


class Run(NamedTuple):
    seconds: float
    cpu: float  # seconds, with those of its workers
    megabytes: float  # of the main process
    summary: pd.DataFrame | None = None

    @property
    def means(self):
        """The value and MCSE of each method's main outcome."""
        rows = self.summary.query("measure == 'mean' and outcome in ['risk', 'estimate']")
        return rows[["value", "mcse"]].to_numpy()


def command(*words, folder=None, **variables):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began, before = time.perf_counter(), used()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [*STUDY, *map(str, words)],
            cwd=folder,
            env=os.environ | variables,
            stdout=log,
            stderr=log,
        )
        watched, peak = psutil.Process(process.pid), 0
        while process.poll() is None:  # ru_maxrss would count the memory of this process too
            peak = max(peak, watched.memory_info().rss)
            time.sleep(0.05)
        if process.returncode:
            log.seek(0)
            sys.exit(f"This failed: {' '.join(process.args)}\n{log.read().decode()}")
    return Run(time.perf_counter() - began, used() - before, peak / 1e6)


def ours(*arguments, reps, jobs=1, **levels):
    """The whole of `study run`, from an empty folder to parquet and summary."""
    sets = [word for name, value in levels.items() for word in ("--set", f"{name}={value}")]
    with tempfile.TemporaryDirectory() as out:
        run = command("run", *arguments, *sets, "--reps", reps, "--jobs", jobs, "--out", out)
        return run._replace(summary=pd.read_parquet(next(Path(out).glob("*/summary.parquet"))))


def row(work, what, ratio, target, detail):
    at_least = target.startswith("≥")
    bound = float(target[1:]) if target else np.nan
    met = "" if not target else "yes" if (ratio >= bound if at_least else ratio <= bound) else "NO"
    print(f"| {work} | {what} | {ratio:,.3g} | {target} | {met} | {detail} |", flush=True)

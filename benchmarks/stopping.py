"""How often does the 95% interval cover the truth after the --mcse stopping rule?

Each trial is a scenario of a real run, with its own stream and its own stopping point.

    python benchmarks/stopping.py [--trials N] [--cases NAME ...]
"""

import argparse
import math
import sys
import tempfile
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import montestudy
from montestudy import Study, grid

TOGETHER = 50  # the trials in one run, which bounds the disk that it needs
LOGNORMAL_MEAN, LOGNORMAL_VARIANCE = math.exp(0.5), math.e * (math.e - 1)
LOGNORMAL_SD = math.sqrt(LOGNORMAL_VARIANCE)


class Case(NamedTuple):
    law: str
    measure: str
    truth: float
    reps: int
    mcse: float
    block: int = 50_000
    trials: int = 400


def means(law, truth, sd):
    """Targets that 400 and 4,000 replicates would meet."""
    return {
        f"{law}-{reps}": Case(law, "mean", truth, reps, sd / math.sqrt(4 * reps), 8000, 1000)
        for reps in (100, 1000)
    }


CASES = {
    **means("normal", 0, 1),
    **means("exponential", 1, 1),
    **means("lognormal", LOGNORMAL_MEAN, LOGNORMAL_SD),
    "rare-event": Case("True with chance 0.001", "mean", 0.001, 1000, 0.0003, 8000, 1000),
    "rare-loss": Case("1,000 with chance 0.001", "mean", 1, 1000, 0.5),
    "quantile": Case("normal", "q99.9", stats.norm.ppf(0.999), 1000, 0.02),
    "variance": Case("lognormal", "variance", LOGNORMAL_VARIANCE, 1000, 0.5),
}


def draw(rng, size, law, trial):
    if law.endswith("0.001"):
        return (rng.random(size) < 0.001) * (True if law.startswith("True") else 1000.0)
    return getattr(rng, law)(size=size)


def stopped(case, trials):
    """The row of the main measure in each trial, and whether its precision was reached."""
    study = Study(
        name="stopping",
        scenarios=grid(law=case.law, trial=trials),
        draw=draw,
        methods={"value": lambda x: x},
        quantiles=[0.999] if case.measure == "q99.9" else [],
        main=case.measure,
        batched=True,
        block=case.block,
    )
    with tempfile.TemporaryDirectory() as out, warnings.catch_warnings(action="ignore"):
        results = montestudy.run(study, reps=case.reps, mcse=case.mcse, out=out, jobs=1, quiet=True)
        rows = results.summary[results.summary.measure == case.measure]
    short = "".join(f"{text},".replace("\n", ",") for text in results.record.warnings)
    return rows.assign(is_reached=[f"trial={trial}," not in short for trial in rows.trial])


def percent(hits):
    share = np.mean(hits)
    return f"{share:.1%} ± {100 * math.sqrt(share * (1 - share) / len(hits)):.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    is_met = True
    print(
        "| Outcome | Measure | `reps` | `mcse` | Median used | Reached | Interval covers "
        "| ± 1.96 MCSE covers | Bias ÷ `mcse` |\n|---|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    for case in (CASES[name] for name in options.cases):
        trials = range(options.trials or case.trials)
        rows = pd.concat(stopped(case, trials[k : k + TOGETHER]) for k in trials[::TOGETHER])
        errors = rows.value - case.truth
        covers = (rows.lower <= case.truth) & (case.truth <= rows.upper)
        row = [
            *(case.law, case.measure, f"{case.reps:,}", f"{case.mcse:.2g}"),
            *(f"{rows.n_reps.median():,.0f}", f"{rows.is_reached.mean():.0%}"),
            *(percent(covers), percent(errors.abs() <= 1.96 * rows.mcse)),
            f"{errors.mean() / case.mcse:.3f} ± {errors.sem() / case.mcse:.3f}".replace("-", "−"),
        ]
        print("|", " | ".join(row), "|", flush=True)
        is_met &= covers.mean() >= 0.93
    sys.exit(0 if is_met else "A target is missed: 93% of the intervals should cover the truth.")


if __name__ == "__main__":
    main()

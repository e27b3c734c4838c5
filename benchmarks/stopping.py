"""How often does value ± 1.96 MCSE cover the truth after the --mcse stopping rule?

Each trial is a scenario of a real run, with its own stream and its own stopping point. Outcomes
have mean 0 and variance 1, so an MCSE of 1/√n needs about n replicates. A run of exactly n
replicates shows what the interval covers without the rule.

    python benchmarks/stopping.py [--trials 2000]
"""

import argparse
import math
import tempfile

import numpy as np

import montestudy
from montestudy import Study, grid


def draw(rng, size, law):
    if law == "normal":
        return rng.standard_normal(size)
    if law == "exponential":
        return rng.exponential(size=size) - 1
    return (rng.lognormal(size=size) - math.exp(0.5)) / math.sqrt(math.e * (math.e - 1))


def coverage(results):
    means = results.summary.query("measure == 'mean'")
    share = np.mean(means.value.abs() <= 1.96 * means.mcse)
    return f"{share:.1%} ± {100 * math.sqrt(share * (1 - share) / len(means)):.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    print("| Outcome | Minimum | Needed | Median used | Coverage, `--mcse` | Coverage, fixed |")
    print("|---|---|---|---|---|---|")
    for law in ("normal", "exponential", "lognormal"):
        study = Study(
            name="stopping",
            scenarios=grid(law=law, trial=range(trials)),
            draw=draw,
            methods={"value": lambda x: x},
            batched=True,
            block=8000,
        )
        with tempfile.TemporaryDirectory() as out:
            options = {"out": out, "jobs": 1, "quiet": True}
            for minimum, needed in ((100, 400), (1000, 4000)):
                stopped = montestudy.run(study, reps=minimum, mcse=needed**-0.5, **options)
                fixed = montestudy.run(study, reps=needed, **options)
                used = stopped.summary.n_reps.median()
                row = law, f"{minimum:,}", f"{needed:,}", f"{used:,.0f}"
                print("|", " | ".join([*row, coverage(stopped), coverage(fixed)]), "|", flush=True)


if __name__ == "__main__":
    main()

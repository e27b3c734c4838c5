"""Run this with `study run location.py`, and then report it with `study report location.py`."""

import numpy as np

from montestudy import Study, grid


def draw(rng, n, nu):
    """One data set. Name the factors that you need, and take all randomness from rng."""
    return rng.standard_t(nu, n)


def mean(x):
    """A method takes the data. With an se, the summary has coverage and power too."""
    return {"estimate": x.mean(), "se": x.std(ddof=1) / np.sqrt(len(x)), "df": len(x) - 1}


def median(x):
    return {"estimate": np.median(x)}


study = Study(
    name="location",
    aim="Which estimate of the centre holds up under heavy tails?",
    scenarios=grid(n=[10, 30, 100], nu=[5, 30]),
    draw=draw,
    methods={"mean": mean, "median": median},
    truth=0.0,
    reps=1_000,
)

"""An interval whose upper bound is infinite, beside one with two finite bounds."""

import numpy as np

from montestudy import Study, grid

MU = 0.5


def draw(rng, n):
    return rng.normal(MU, size=n)


def one_sided(x, n):
    return {"estimate": x.mean(), "lower": x.mean() - 1.645 / np.sqrt(n), "upper": np.inf}


def two_sided(x, n):
    reach = 1.96 / np.sqrt(n)
    return {"estimate": x.mean(), "lower": x.mean() - reach, "upper": x.mean() + reach}


study = Study(
    name="one-sided",
    scenarios=grid(n=[20]),
    draw=draw,
    methods={"one_sided": one_sided, "two_sided": two_sided},
    truth=MU,
    reps=200,
)

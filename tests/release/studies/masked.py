"""The mean of the values above 1.5, which is masked in a sample that has none."""

import numpy as np

from montestudy import Study


def draw(rng):
    return rng.normal(size=9)


def tail_mean(x):
    return np.ma.masked_less(x, 1.5).mean()


study = Study(name="masked", draw=draw, methods={"tail_mean": tail_mean}, reps=200)

"""An outcome that is a vector, but a lone NaN where the fit gives up."""

import numpy as np

from montestudy import Study


def draw(rng):
    return rng.normal(size=5)


def fit(x):
    return {"coef": np.nan if x[0] > 1.5 else x[:2]}


study = Study(name="ragged", draw=draw, methods={"fit": fit}, truth={"coef": [0, 0]}, reps=200)

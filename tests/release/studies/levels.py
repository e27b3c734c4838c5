"""Named levels, a formula that names a constant, and coefficients with labels."""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

from montestudy import Study, grid, named, vary

POWER = 2


def draw(rng, noise, effect):
    x = rng.uniform(size=20)
    return pd.DataFrame({"x": x, "y": effect * x**2 + noise * rng.normal(size=20)})


def ols(data):
    fit = smf.ols("y ~ I(x**POWER)", data).fit()
    return {"beta": fit.params, "p_value": fit.pvalues.iloc[1]}


def shrunk(data, weight):
    return {"centre": weight * np.mean(data.y)}


study = Study(
    name="levels",
    scenarios=grid(noise=named(low=0.5, high=2.0), effect=[0.0, 1.5]),
    draw=draw,
    methods={"ols": ols, "shrunk": vary(shrunk, weight=[0.5, 1.0])},
    null_holds=lambda effect: effect == 0,
    reps=30,
)

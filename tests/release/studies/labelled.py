"""Coefficients as a pandas Series whose labels vary, since a weak one is often dropped."""

import numpy as np
import pandas as pd

from montestudy import Study, grid


def draw(rng, n):
    x = pd.DataFrame(rng.normal(size=(n, 2)), columns=["x1", "x2"])
    return x, 0.2 * x.x1 + 2.0 * x.x2 + rng.normal(size=n)


def ols(x, y):
    return pd.Series(np.linalg.lstsq(x, y)[0], x.columns)


def series(data):
    x, y = data
    return {"beta": ols(x.loc[:, ols(x, y).abs() > 0.2], y)}


def by_name(data):
    return series(data)["beta"].add_prefix("b_").to_dict()


study = Study(
    name="labelled",
    scenarios=grid(n=[100]),
    draw=draw,
    methods={"series": series, "by_name": by_name},
    truth={"beta": [0.2, 2.0], "b_x1": 0.2, "b_x2": 2.0},
    reps=200,
)

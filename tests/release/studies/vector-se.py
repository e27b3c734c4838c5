"""A vector without labels, its standard errors, and a scalar whose name starts like theirs."""

import numpy as np

from montestudy import Study, grid

BETA = 0.5


def draw(rng, n):
    x = rng.normal(size=(n, 2))
    return x, BETA * x.sum(axis=1) + rng.normal(size=n)


def fit(x, y, penalty):
    inverse = np.linalg.inv(x.T @ x + penalty * np.eye(2))
    beta = inverse @ x.T @ y
    variance = np.sum((y - x @ beta) ** 2) / (len(y) - 2)
    se = np.sqrt(variance * np.diag(inverse @ x.T @ x @ inverse))
    return {"beta": beta, "beta_se": se, "beta_norm": np.linalg.norm(beta)}


def ols(data):
    return fit(*data, penalty=0.0)


def ridge(data):
    return fit(*data, penalty=5.0)


study = Study(
    name="vector-se",
    scenarios=grid(n=[30]),
    draw=draw,
    methods={"ols": ols, "ridge": ridge},
    truth={"beta": BETA},
    reps=150,
)

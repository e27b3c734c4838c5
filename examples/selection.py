"""Lasso, ridge regression and forward selection, for a sparse linear model."""

import numpy as np
from scipy.linalg import toeplitz
from sklearn.linear_model import Lasso, Ridge

from montestudy import Study, grid, named, vary

P = 20  # the number of features
ACTIVE = 4  # how many of them have an effect
COVARIANCES = named(
    independent=np.eye(P),
    autoregressive=toeplitz(0.7 ** np.arange(P)),
    exchangeable=0.5 + 0.5 * np.eye(P),
)


def draw(rng, n, cov):
    """20 normal features, of which 4 at random have the coefficient ±0.5. The noise has SD 1."""
    beta = np.zeros(P)
    beta[rng.choice(P, ACTIVE, replace=False)] = rng.choice([-0.5, 0.5], ACTIVE)
    x = rng.standard_normal((n, P)) @ np.linalg.cholesky(cov).T
    return {"x": x, "y": x @ beta + rng.standard_normal(n), "beta": beta}


def lasso(data, penalty):
    """The lasso, which minimises half the mean squared error plus λ Σ|β|."""
    return Lasso(penalty, fit_intercept=False).fit(data["x"], data["y"]).coef_


def ridge(data, penalty):
    """Ridge regression, which minimises half the mean squared error plus λ Σβ²/2."""
    return Ridge(penalty * len(data["y"]), fit_intercept=False).fit(data["x"], data["y"]).coef_


def forward(data):
    """Forward selection: add the feature that fits best, for as long as the BIC falls."""
    x, y = data["x"], data["y"]

    def bic(columns):
        residual = y - x[:, columns] @ np.linalg.lstsq(x[:, columns], y)[0]
        return len(y) * np.log(np.mean(residual**2)) + len(columns) * np.log(len(y))

    chosen = []
    while len(chosen) < P:
        candidates = [[*chosen, j] for j in range(P) if j not in chosen]
        best = min(candidates, key=bic)
        if bic(best) >= bic(chosen):
            break
        chosen = best
    beta = np.zeros(P)
    beta[chosen] = np.linalg.lstsq(x[:, chosen], y)[0]
    return beta


def evaluate(estimate, data, cov):
    """The test error is exact: the expected squared error at a new point."""
    error = estimate - data["beta"]
    is_active = data["beta"] != 0
    is_chosen = estimate != 0
    return {
        "test_error": 1 + error @ cov @ error,
        "exact_support": np.array_equal(is_chosen, is_active),
        "sensitivity": is_chosen[is_active].mean(),
        "false_positives": is_chosen[~is_active].sum(),
    }


PENALTIES = [0.03, 0.1, 0.3]
study = Study(
    name="selection",
    aim="Which method predicts best, and which finds the features that matter?",
    scenarios=grid(n=[50, 200], cov=COVARIANCES),
    draw=draw,
    methods={
        "lasso": vary(lasso, penalty=PENALTIES),
        "ridge": vary(ridge, penalty=PENALTIES),
        "forward": forward,
    },
    evaluate=evaluate,
    better={"test_error": "lower", "exact_support": "higher", "false_positives": "lower"},
    labels={
        "n": "$n$",
        "penalty": r"$\lambda$",
        "cov": "Features",
        "test_error": "test error",
        "exact_support": "exact support",
        "false_positives": "false positives",
    },
    reps=500,
)

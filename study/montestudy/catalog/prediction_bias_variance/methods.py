"""How a replicate is drawn, and the methods that are applied to it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from sklearn import config_context
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.tree import DecisionTreeRegressor

from montestudy.catalog.prediction_bias_variance.hat_matrices import powers
from montestudy.catalog.prediction_bias_variance.levels import CURVES, CUT, DEGREE, NEW, SETTINGS
from montestudy.models import NadarayaWatson

Outcomes = dict[str, np.ndarray]


class Data(NamedTuple):
    y: np.ndarray  # (size, n)
    new: np.ndarray  # (size, NEW, n)
    seed: np.ndarray  # of each network's starting weights


def design(n: int) -> np.ndarray:
    return (np.arange(n) + 0.5) / n


def probes(n: int) -> np.ndarray:
    """The positions of five design points, whose losses are also kept one by one."""
    return np.linspace(0, n - 1, 5).astype(int)


def truth(curve: str, n: int) -> np.ndarray:
    return CURVES[curve](design(n))


def draw(rng: np.random.Generator, size: int, curve: str, n: int, sigma: float) -> Data:
    responses = truth(curve, n) + sigma * rng.standard_normal((size, 1 + NEW, n))
    return Data(responses[:, 0], responses[:, 1:], rng.integers(2**32, size=size))


def tested(fit: np.ndarray, data: Data) -> Outcomes:
    """The fitted values, and their squared and 0-1 losses on the new responses."""
    squared = np.mean((data.new - fit[:, None]) ** 2, axis=1)
    wrong = (data.new >= CUT) != (fit[:, None] >= CUT)
    return {
        "fit": fit,
        "test_loss": squared.mean(axis=1),
        "point_loss": squared[:, probes(fit.shape[1])],
        "test_error": wrong.mean(axis=(1, 2)),
        "train_loss": np.mean((data.y - fit) ** 2, axis=1),
    }


def together(model: Any, features: np.ndarray, data: Data) -> Outcomes:
    """One call fits a whole batch, for a model that treats each column of y separately."""
    fit = model.fit(features, data.y.T).predict(features)
    return tested(fit.T.reshape(data.y.shape), data)


def smoothed(model: Any, features: np.ndarray, data: Data) -> Outcomes:
    """A linear smoother is cheap, so it is also fitted to each set of new responses.

    `spread` is the variance of those fits, averaged over the design points.
    """
    size, _, n = data.new.shape
    more = model.fit(features, data.new.reshape(-1, n).T).predict(features)
    spread = more.reshape(n, size, NEW).var(axis=2, ddof=1).mean(axis=0)
    return together(model, features, data) | {"spread": spread}


def penalised(fit: Callable[..., Outcomes], model: Any, n: int, data: Data) -> Outcomes:
    outcomes = fit(model, powers(design(n), DEGREE), data)
    beta = model.coef_.reshape(-1, DEGREE)
    return outcomes | {"beta": beta, "zeros": np.sum(beta == 0, axis=1)}


def least_squares(data: Data, complexity: int, n: int) -> Outcomes:
    degree = SETTINGS["least_squares"][complexity - 1]
    return smoothed(LinearRegression(), powers(design(n), degree), data)


def ridge(data: Data, complexity: int, n: int) -> Outcomes:
    return penalised(smoothed, Ridge(SETTINGS["ridge"][complexity - 1]), n, data)


def lasso(data: Data, complexity: int, n: int) -> Outcomes:
    alpha = SETTINGS["lasso"][complexity - 1] / (2 * n)  # scikit-learn divides the squares by 2n
    model = Lasso(alpha, precompute=True, tol=1e-8, max_iter=100_000, random_state=0)
    return penalised(together, model, n, data)


def knn(data: Data, complexity: int, n: int) -> Outcomes:
    return smoothed(KNeighborsRegressor(SETTINGS["knn"][complexity - 1]), design(n)[:, None], data)


def nadaraya_watson(data: Data, complexity: int, n: int) -> Outcomes:
    model = NadarayaWatson(SETTINGS["nadaraya_watson"][complexity - 1])
    return smoothed(model, design(n)[:, None], data)


def cart(data: Data, complexity: int, n: int) -> Outcomes:
    model = DecisionTreeRegressor(max_leaf_nodes=SETTINGS["cart"][complexity - 1], random_state=0)
    x = design(n).astype(np.float32)[:, None]  # as the checks that we skip would make it
    with config_context(skip_parameter_validation=True):
        fits = [model.fit(x, y, check_input=False).predict(x, check_input=False) for y in data.y]
    return tested(np.array(fits), data)


def monotonic(data: Data, complexity: int, n: int) -> Outcomes:
    """The closest fit that is constant on each of some equal bins, and never rises."""
    bins = np.floor(design(n) * SETTINGS["monotonic"][complexity - 1])
    _, starts, counts = np.unique(bins, return_index=True, return_counts=True)
    means = np.add.reduceat(data.y, starts, axis=1) / counts
    fits = [isotonic_regression(each, weights=counts, increasing=False).x for each in means]
    return tested(np.repeat(fits, counts, axis=1), data)


def network(data: Data, complexity: int, n: int) -> Outcomes:
    model = MLPRegressor(
        hidden_layer_sizes=[SETTINGS["network"][complexity - 1]],
        activation="tanh", alpha=0.03, solver="lbfgs", tol=2e-3, max_iter=2000,
    )  # fmt: skip
    x = 6 * design(n)[:, None] - 3
    fits = [
        model.set_params(random_state=seed).fit(x, y).predict(x)
        for y, seed in zip(data.y, data.seed, strict=True)
    ]
    return tested(np.array(fits), data)


METHODS: dict[str, Callable[..., Outcomes]] = {
    method.__name__: method
    for method in (least_squares, ridge, lasso, knn, nadaraya_watson, cart, monotonic, network)
}

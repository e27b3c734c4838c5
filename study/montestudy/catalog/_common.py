"""What several built-in studies share."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from montestudy.models.distributions import LAWS
from montestudy.models.rules import Boundary

Outcomes = dict[str, Any]  # what a method returns
Rows = list[dict[str, Any]]  # an exhibit

# What the claims call the methods, within a sentence.
NAMES = {
    "lda": "LDA",
    "qda": "QDA",
    "naive_bayes": "naive Bayes",
    "logistic": "logistic regression",
    "robust_lda": "robust LDA",
    "robust_logistic": "robust logistic regression",
    "shrunken_lda": "shrunken LDA",
    "penalised_logistic": "logistic regression with C = 1",
    "tuned_logistic": "tuned logistic regression",
    "standardised_logistic": "tuned logistic regression on standardised features",
    "bernoulli_bayes": "naive Bayes",
    "fewest_errors": "the line with the fewest errors",
    "least_squares": "least squares",
    "ridge": "ridge regression",
    "lasso": "the lasso",
    "knn": "k-NN",
    "knn_1": "1-NN",
    "knn_3": "3-NN",
    "knn_15": "15-NN",
    "nadaraya_watson": "Nadaraya–Watson",
    "cart": "CART",
    "full_tree": "a fully grown tree",
    "monotonic": "monotonic regression",
    "network": "the neural network",
    "svm": "the SVM",
    "constant": "the constant rule",
    "fixed_rule": "the fixed rule",
    "best_threshold": "the best threshold",
}


# Samples and rules in the plane, as exhibits that a figure can draw


def point_rows(x: np.ndarray, y: np.ndarray, **labels: Any) -> Rows:
    """A row for each point in the plane, with `x1`, `x2`, `y` and the given labels."""
    return _rows({"x1": x[:, 0], "x2": x[:, 1], "y": y} | labels)


def rule_rows(rule: Boundary, **labels: Any) -> Rows:
    """A row for each rule in the plane, with its coefficients and the given labels.

    The score is intercept + slope_1·x₁ + slope_2·x₂ + q11·x₁² + 2·q12·x₁x₂ + q22·x₂².
    """
    columns = {
        "intercept": rule.intercept,
        "slope_1": rule.slope[:, 0],
        "slope_2": rule.slope[:, 1],
    }
    if (q := rule.quadratic) is not None:
        columns |= {"q11": q[:, 0, 0], "q12": q[:, 0, 1], "q22": q[:, 1, 1]}
    return _rows(columns | labels)


def _rows(columns: dict[str, Any]) -> Rows:
    """Rows from columns, of which any may be a single value."""
    lists = (column.tolist() for column in np.broadcast_arrays(*columns.values()))
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


# For the studies of an estimator of one variable


def draw_values(rng: np.random.Generator, size: int, law: str, n: int, sigma: float) -> np.ndarray:
    """`size` samples of n values, each from a distribution in `LAWS` scaled by sigma."""
    x = LAWS[law].draw(rng, (size, n))
    x *= sigma
    return x


def growing_sample_rows(rng: np.random.Generator, **methods: Callable[..., Any]) -> Rows:
    """For an interactive figure: growing samples `x`, and each method's estimate from them."""
    rows = []
    for law in ("normal", "exponential"):
        x = draw_values(rng, 1000, law, 30, 1) - LAWS[law].mean
        for n in (2, 3, 5, 10, 30):
            by_method = {
                name: method(x[:, :n].copy(), n)["estimate"] for name, method in methods.items()
            }
            for k, values in enumerate(x[:, :n].tolist()):
                estimates = {name: float(column[k]) for name, column in by_method.items()}
                rows.append({"law": law, "n": n, "sample": k, "x": values} | estimates)
    return rows


def moment_theory(mean: float, variance: float, truth: float) -> dict[str, float]:
    """The measures that follow from an estimator's exact mean and variance."""
    bias = mean - truth
    spread = {"variance": variance, "empirical_se": math.sqrt(variance), "mse": bias**2 + variance}
    return {"mean": mean, "bias": bias, "relative_bias": bias / (truth or math.nan), **spread}

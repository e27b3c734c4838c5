"""A neural network with one hidden layer of tanh units, for the book's many small fits.

The start, the objective and the optimiser are those of scikit-learn's `MLPRegressor` and
`MLPClassifier` with `solver="lbfgs"`. Only the objective is compiled, since at our sizes they
spend most of their time between the steps of that.
"""

import math
import warnings
from typing import Self

import numpy as np
from numpy import ndarray
from scipy import optimize
from sklearn.base import BaseEstimator

from montestudy.models.kernels import dot, exp_of_minus, kernel, linear_combination


class Network(BaseEstimator):
    """Least squares or, with `classifies`, log loss for the labels ±1.

    The objective is the mean loss plus `alpha`·|weights|²/(2n), where the squared loss is halved.
    The search stops when no derivative of it exceeds `tol`.
    """

    def __init__(
        self,
        units: int,
        alpha: float,
        tol: float,
        max_iter: int,
        classifies: bool = False,
        random_state: int | None = None,
    ):
        self.units, self.alpha, self.tol, self.max_iter = units, alpha, tol, max_iter
        self.classifies, self.random_state = classifies, random_state

    def fit(self, x: ndarray, y: ndarray) -> Self:
        n, d = x.shape
        features, work = np.array(x.T, float, order="C"), np.empty((self.units + 2, n))
        data = features, y.astype(float), float(self.alpha), self.classifies, work
        options = {"gtol": self.tol, "maxiter": self.max_iter}
        result = optimize.minimize(
            _objective, self._start(d), data, "L-BFGS-B", jac=True, options=options
        )
        if not result.success:
            warnings.warn("The network's fit did not converge", RuntimeWarning, stacklevel=2)
        self.hidden_ = result.x[: self.units * (d + 1)].reshape(self.units, d + 1)
        self.output_ = result.x[self.units * (d + 1) :]
        return self

    def decision_function(self, x: ndarray) -> ndarray:
        """The fitted response, or the log-odds of +1."""
        units = np.tanh(x @ self.hidden_[:, :-1].T + self.hidden_[:, -1])
        return units @ self.output_[:-1] + self.output_[-1]

    def predict(self, x: ndarray) -> ndarray:
        score = self.decision_function(x)
        return np.where(score > 0, 1, -1) if self.classifies else score

    def _start(self, d: int) -> ndarray:
        """Glorot's uniform weights. Each unit's are followed by its bias, and the output's last."""
        rng, layers = np.random.RandomState(self.random_state), []
        for inputs, outputs in ((d, self.units), (self.units, 1)):
            bound = math.sqrt(6 / (inputs + outputs))
            layers.append(rng.uniform(-bound, bound, (inputs + 1, outputs)).T.ravel())
        return np.concatenate(layers)


@kernel
def _objective(
    theta: ndarray, x: ndarray, y: ndarray, alpha: float, classifies: bool, work: ndarray
) -> tuple[float, ndarray]:
    """The objective and its gradient, for x[feature, point]."""
    (d, n), units = x.shape, len(work) - 2
    error, unit_error, gradient = work[units], work[units + 1], np.empty(len(theta))
    output = theta[units * (d + 1) : -1]
    total = alpha / 2 * dot(output, output)
    for k in range(units):
        weights, unit = theta[k * (d + 1) : k * (d + 1) + d], work[k]
        linear_combination(x, weights, theta[k * (d + 1) + d], unit)
        total += alpha / 2 * dot(weights, weights)
        for i in range(n):
            top, bottom = exp_of_minus(2 * abs(unit[i]))
            unit[i] = math.copysign((bottom - top) / (bottom + top), unit[i])
    linear_combination(work, output, theta[-1], error)
    bias_gradient = 0.0
    for i in range(n):  # replace each score by the derivative of its loss
        if classifies:
            margin = y[i] * error[i]
            top, bottom = exp_of_minus(abs(margin))
            total += math.log(1 + top / bottom) + max(-margin, 0.0)
            error[i] = -y[i] * (top if margin > 0 else bottom) / (top + bottom)
        else:
            error[i] -= y[i]
            total += error[i] * error[i] / 2
        bias_gradient += error[i]
    gradient[-1] = bias_gradient / n
    for k in range(units):
        unit, first, weight, bias_gradient = work[k], k * (d + 1), output[k], 0.0
        gradient[units * (d + 1) + k] = (dot(error, unit) + alpha * weight) / n
        for i in range(n):
            unit_error[i] = weight * error[i] * (1 - unit[i] * unit[i])
            bias_gradient += unit_error[i]
        gradient[first + d] = bias_gradient / n
        for j in range(d):
            gradient[first + j] = (dot(unit_error, x[j]) + alpha * theta[first + j]) / n
    return total / n, gradient

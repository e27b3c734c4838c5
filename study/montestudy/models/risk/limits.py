"""What each classifier tends to as n grows, and the best rule of its class."""

from functools import lru_cache

import numpy as np
from scipy import optimize, special

from montestudy.models.learners.rules import Boundary
from montestudy.models.problems.families import contaminated, two_classes
from montestudy.models.problems.gaussian import GaussianClasses


def limit(method: str, training: GaussianClasses) -> Boundary:
    """The rule that `method` fits to the whole law of the training data."""
    if method == "logistic":
        return _logistic(training)
    pooled, diagonal = method == "lda", method == "naive_bayes"
    return training.moment_fit(pooled=pooled, diagonal=diagonal).boundary()


def risk_under_outliers(
    method: str, kind: str, eps: float, distance: float, classes: str = "one"
) -> float:
    """The limit of the risk on clean data, in the plane with delta = 2."""
    return float(two_classes().risk(limit(method, contaminated(kind, eps, distance, classes)))[0])


def best_in_class(method: str, problem: GaussianClasses) -> Boundary:
    """The rule with the least risk among those that `method` can return, in the plane.

    Risk has local minima, so a search starts from the best of many spread-out rules.
    """
    free = {"qda": [(0, 0), (1, 1), (0, 1)], "naive_bayes": [(0, 0), (1, 1)]}.get(method, [])

    def rules(parameters: np.ndarray) -> Boundary:
        quadratic = np.zeros((len(parameters), 2, 2))
        for k, (i, j) in enumerate(free):
            quadratic[:, i, j] = quadratic[:, j, i] = parameters[:, 3 + k]
        return Boundary(parameters[:, :2], parameters[:, 2], quadratic if free else None)

    def risk_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        steps = 1e-4 * np.eye(len(parameters))
        risks = problem.risk(rules(parameters + np.vstack([0 * parameters, steps, -steps])))
        return risks[0], np.subtract(*np.split(risks[1:], 2)) / 2e-4

    starts = np.random.Generator(np.random.PCG64DXSM(0)).standard_normal((500, 3 + len(free)))
    starts *= [1, 1, 3, *[0.3] * len(free)]
    promising = starts[np.argsort(problem.risk(rules(starts)))[:6]]
    found = [optimize.minimize(risk_and_gradient, start, jac=True) for start in promising]
    return rules(min(found, key=lambda result: result.fun).x[None])


def _logistic(training: GaussianClasses) -> Boundary:
    """Minimise the expected logistic loss.

    Within a component the margin is normal, so each expectation is an integral in one variable.
    Stein's lemma gives the gradient: E[g(m)·X] = E[g(m)]·mean + E[g'(m)]·covariance·slope.
    """
    spread = np.einsum("c,cjj->j", training.weights, training.covariances)
    scale = np.append(np.sqrt(spread + training.weights @ training.means**2), 1)

    def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        slope, intercept = (scaled / scale)[:-1], scaled[-1]
        loss, gradient = 0.0, np.zeros(len(scale))
        for k in np.flatnonzero(training.weights):
            label, mean, share = training.labels[k], training.means[k], training.weights[k]
            pull = training.covariances[k] @ slope
            sd = np.sqrt(pull @ slope)
            z, weights = _normal_grid(int(min(37 + 40 * sd, 20_001)))
            margin = label * (mean @ slope + intercept) + sd * z
            miss = special.expit(-margin)
            missed = label * (weights @ miss)
            loss += share * (weights @ np.logaddexp(0, -margin))
            gradient[:-1] += share * (weights @ (miss * (1 - miss)) * pull - missed * mean)
            gradient[-1] -= share * missed
        return loss, gradient / scale

    start = np.zeros(len(scale))
    fit = optimize.minimize(loss_and_gradient, start, jac=True, options={"gtol": 1e-10}).x / scale
    return Boundary(fit[None, :-1], fit[-1:])


@lru_cache(maxsize=256)
def _normal_grid(count: int) -> tuple[np.ndarray, np.ndarray]:
    z = np.linspace(-9, 9, count)
    return z, special.softmax(-(z**2) / 2)

"""What each classifier tends to as n grows."""

from functools import lru_cache

import numpy as np
from scipy import optimize, special

from montestudy.models.learners.rules import Boundary
from montestudy.models.problems.gaussian import GaussianClasses


def limit(method: str, training: GaussianClasses) -> Boundary:
    """The rule that `method` fits to the whole law of the training data."""
    if method == "logistic":
        return _logistic(training)
    pooled, diagonal = method == "lda", method == "naive_bayes"
    return training.moment_fit(pooled=pooled, diagonal=diagonal).boundary()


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

"""The small-sample bias of a logistic slope, made precise by a control variate."""

import numpy as np
import statsmodels.api as sm
from scipy.special import expit

from montestudy import Study, grid

BETA = np.array([-0.5, 1.0])


def draw(rng, n):
    """One normal feature, and a binary response with the intercept −0.5 and the slope 1."""
    x = sm.add_constant(rng.standard_normal(n))
    return x, (rng.random(n) < expit(x @ BETA)).astype(float)


def newton_step(x, y):
    """One Newton step from the true coefficients, which is close to the error of the MLE.

    Given x, the step is linear in y − E y. So its mean is exactly 0, and it can serve as a control.
    """
    p = expit(x @ BETA)
    return np.linalg.solve((x.T * p * (1 - p)) @ x, x.T @ (y - p))


def mle(data):
    """The maximum likelihood estimate of the slope."""
    x, y = data
    fit = sm.Logit(y, x).fit(disp=False)
    return {"estimate": fit.params[1], "step": newton_step(x, y)[1]}


study = Study(
    name="logistic-bias",
    aim="How biased is the maximum likelihood estimate of a logistic slope?",
    scenarios=grid(n=[100, 200, 400]),
    draw=draw,
    methods={"mle": mle},
    truth=BETA[1],
    control_variates={"step": 0.0},
)

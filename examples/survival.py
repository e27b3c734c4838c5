"""The worked example of Morris, White and Crowther (2019, Statistics in Medicine 38:2074)."""

import numpy as np
import statsmodels.api as sm
from scipy.optimize import minimize
from statsmodels.tools.numdiff import approx_hess

from montestudy import Exclude, Study, grid

LOG_HAZARD_RATIO = -0.5


def draw(rng, gamma, n=300, rate=0.1, follow_up=5):
    """A trial of 300 people, each treated with probability 1/2. Survival times are Weibull, with
    hazard 0.1 γ t^(γ − 1) exp(−0.5 treated), and are censored at 5."""
    treated = rng.binomial(1, 0.5, n)
    time = (rng.exponential(size=n) / (rate * np.exp(LOG_HAZARD_RATIO * treated))) ** (1 / gamma)
    return np.minimum(time, follow_up), (time < follow_up).astype(int), treated


def exponential(data):
    """A proportional hazards model with a constant baseline hazard, which is wrong if γ ≠ 1."""
    time, event, treated = data
    fit = sm.GLM(event, sm.add_constant(treated), sm.families.Poisson(), exposure=time).fit()
    return {"estimate": fit.params[1], "se": fit.bse[1], "converged": fit.converged}


def weibull(data):
    """A proportional hazards model with a Weibull baseline hazard, by maximum likelihood."""
    time, event, treated = data

    def minus_log_likelihood(theta):
        effect, log_rate, log_shape = theta
        log_cumulative = log_rate + effect * treated + np.exp(log_shape) * np.log(time)
        log_hazard = log_cumulative + log_shape - np.log(time)
        return np.sum(np.exp(log_cumulative) - event * log_hazard)

    fit = minimize(minus_log_likelihood, [0, np.log(event.sum() / time.sum()), 0], tol=1e-3)
    covariance = np.linalg.inv(approx_hess(fit.x, minus_log_likelihood))
    return {"estimate": fit.x[0], "se": np.sqrt(covariance[0, 0]), "converged": fit.success}


def cox(data):
    """Cox's model, which assumes nothing about the baseline hazard."""
    time, event, treated = data
    fit = sm.PHReg(time, treated[:, None], status=event).fit()
    return {"estimate": fit.params[0], "se": fit.bse[0]}


study = Study(
    name="survival",
    aim="What does a wrong baseline hazard do to the estimate of a treatment effect?",
    scenarios=grid(gamma=[1.0, 1.5]),
    draw=draw,
    methods={"exponential": exponential, "weibull": weibull, "cox": cox},
    truth=LOG_HAZARD_RATIO,
    exclude=Exclude(lambda converged: not converged, fallback="cox"),
    reference="weibull",
    labels={"gamma": r"$\gamma$", "exponential": "Exponential", "weibull": "Weibull", "cox": "Cox"},
    reps=1_600,
)

"""The coverage of four 95% confidence intervals for the mean of a skewed distribution.

docs/examples.md discusses the results.
"""

import numpy as np
from scipy import stats

from montestudy import Study, grid

RESAMPLES = 999


def draw(rng, n, sigma):
    """Lognormal data, which are more skewed the larger sigma is."""
    return rng.lognormal(0, sigma, n)


def true_mean(sigma):
    return np.exp(sigma**2 / 2)


def standard_error(x):
    return x.std(axis=-1, ddof=1) / np.sqrt(x.shape[-1])


def resample(x, rng):
    return rng.choice(x, (RESAMPLES, len(x)))


def interval(x, lower, upper):
    return {"estimate": x.mean(), "lower": lower, "upper": upper, "width": upper - lower}


def student(x):
    """Student's t interval, which assumes normal data."""
    half_width = stats.t.ppf(0.975, len(x) - 1) * standard_error(x)
    return interval(x, x.mean() - half_width, x.mean() + half_width)


# A method that names `rng` gets a random generator of its own.
def percentile(x, rng):
    """The central 95% of the bootstrap means."""
    low, high = np.quantile(resample(x, rng).mean(axis=1), [0.025, 0.975])
    return interval(x, low, high)


def basic(x, rng):
    """The percentile interval, reflected about the sample mean."""
    low, high = np.quantile(resample(x, rng).mean(axis=1), [0.025, 0.975])
    return interval(x, 2 * x.mean() - high, 2 * x.mean() - low)


def bootstrap_t(x, rng):
    """Student's interval, with bootstrap quantiles of the t statistic."""
    samples = resample(x, rng)
    t = (samples.mean(axis=1) - x.mean()) / standard_error(samples)
    low, high = np.quantile(t, [0.025, 0.975])
    return interval(x, x.mean() - high * standard_error(x), x.mean() - low * standard_error(x))


study = Study(
    name="bootstrap-coverage",
    aim="Which 95% interval for the mean of skewed data comes closest to 95% coverage?",
    scenarios=grid(n=[15, 40, 100], sigma=[0.5, 1.0]),
    draw=draw,
    methods={
        "student": student,
        "percentile": percentile,
        "basic": basic,
        "bootstrap-t": bootstrap_t,
    },
    truth=true_mean,
    reference="student",
    main="coverage",
    reps=1_000,
)

"""Four 95% intervals for the mean of a skewed law. docs/examples.md discusses the results."""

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
    half = stats.t.ppf(0.975, len(x) - 1) * standard_error(x)
    return interval(x, x.mean() - half, x.mean() + half)


def percentile(x, rng):
    """A method that names `rng` gets a random stream of its own."""
    return interval(x, *np.quantile(resample(x, rng).mean(axis=1), [0.025, 0.975]))


def basic(x, rng):
    return interval(x, *2 * x.mean() - np.quantile(resample(x, rng).mean(axis=1), [0.975, 0.025]))


def bootstrap_t(x, rng):
    samples = resample(x, rng)
    t = (samples.mean(axis=1) - x.mean()) / standard_error(samples)
    return interval(x, *x.mean() - np.quantile(t, [0.975, 0.025]) * standard_error(x))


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

"""Studies whose worst case, cheapest design or shares are known exactly, each with that answer."""

import numpy as np
from scipy import special, stats

from montestudy import Study, grid, interval, space

pretest = Study(
    name="pretest",
    scenarios=grid(theta=0.0),
    draw=lambda rng, size, theta: rng.normal(theta, 1, size),
    methods={"pretest": lambda x: np.where(abs(x) > 1.96, x, 0)},
    truth=lambda theta: theta,
    batched=True,
)


def pretest_mse(theta):
    """It peaks at 2.464, at theta = 2.164."""
    low, high, pdf = -1.96 - theta, 1.96 - theta, stats.norm.pdf
    kept_at_zero = special.ndtr(high) - special.ndtr(low)
    return 1 + (theta**2 - 1) * kept_at_zero + high * pdf(high) - low * pdf(low)


def dip_coverage(a, b, c, d):
    """A slope towards one corner, and a deeper dip inside: 0.855 at its lowest."""
    distance = (a - 0.3) ** 2 + (b - 0.7) ** 2 + (c - 0.5) ** 2
    return 0.95 - 0.03 * a * d - 0.086 * np.exp(-distance / (2 * 0.2**2))


dip = Study(
    name="dip",
    scenarios=grid(a=0.0, b=0.0, c=0.0, d=0.0),
    draw=lambda rng, size, a, b, c, d: rng.random(size) - dip_coverage(a, b, c, d),
    methods={"interval": lambda x: {"lower": x, "upper": x + 2}},
    truth=0,
    batched=True,
)


def draw_trial(rng, size, clusters, people):
    """The sufficient statistics of the cluster means, at an intraclass correlation of 0.05."""
    variance, df = 0.05 + 0.95 / people, 2 * clusters - 2
    difference = rng.normal(0.3, np.sqrt(2 * variance / clusters), size)
    return difference, variance * rng.chisquare(df, size) / df


def t_test(data, clusters):
    t = data[0] / np.sqrt(2 * data[1] / clusters)
    return {"p_value": 2 * special.stdtr(2 * clusters - 2, -abs(t))}


trial = Study(
    name="trial",
    scenarios=grid(clusters=10, people=10),
    draw=draw_trial,
    methods={"t": t_test},
    batched=True,
)


def trial_cost(clusters, people):
    return 2 * clusters * (200 + 10 * people)


def trial_power(clusters, people):
    """The cheapest design with 80% has 19 clusters of 18, and costs 14,440."""
    df, shift = 2 * clusters - 2, 0.3 / np.sqrt(2 * (0.05 + 0.95 / people) / clusters)
    critical = stats.t.ppf(0.975, df)
    return stats.nct.sf(critical, df, shift) + stats.nct.sf(critical, df, -shift)


def ishigami_mean(x1, x2, x3):
    return np.sin(x1) + 7 * np.sin(x2) ** 2 + 0.1 * x3**4 * np.sin(x1)


ishigami = Study(
    name="ishigami",
    scenarios=space(128, **dict.fromkeys(["x1", "x2", "x3"], interval(-np.pi, np.pi))),
    draw=lambda rng, size, x1, x2, x3: rng.normal(ishigami_mean(x1, x2, x3), 5, size),
    methods={"y": lambda y: y},
    batched=True,
    reps=100,
    block=100,
)
_VARIANCES = {"x1": (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, "x2": 49 / 8, "x1:x3": 0.08 * np.pi**8 / 225}
ISHIGAMI_SHARES = {term: x / sum(_VARIANCES.values()) for term, x in _VARIANCES.items()}

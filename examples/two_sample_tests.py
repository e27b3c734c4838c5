"""The type I error and power of three tests that two groups have the same centre."""

import numpy as np
from scipy import stats

from montestudy import Study, grid, named

# Each design is the first group's standard deviation, and the second group's size divided by n.
DESIGNS = named({"equal": (1, 1), "small group varies more": (2, 2)})


def draw(rng, size, n, effect, design):
    """Two normal samples whose means differ by the effect. Either both have n values and SD 1, or
    the first has n values and SD 2, and the second 2n values and SD 1."""
    sd, ratio = design
    return rng.normal(effect, sd, (size, n)), rng.normal(0, 1, (size, ratio * n))


def student(data):
    """Student's t test, which pools the variances."""
    return {"p_value": stats.ttest_ind(*data, axis=1).pvalue}


def welch(data):
    """Welch's t test, which allows the variances to differ."""
    return {"p_value": stats.ttest_ind(*data, axis=1, equal_var=False).pvalue}


def rank(data):
    """The Wilcoxon–Mann–Whitney test, by its normal approximation."""
    return {"p_value": stats.mannwhitneyu(*data, axis=1, method="asymptotic").pvalue}


def theory(method, n, effect, design):
    """With equal variances, Student's statistic has a noncentral t distribution."""
    if method != "student" or design != (1, 1):
        return {}
    if effect == 0:
        return {"type_i_error": 0.05}
    df, shift = 2 * n - 2, effect * np.sqrt(n / 2)
    critical = stats.t.ppf(0.975, df)
    return {"power": stats.nct.sf(critical, df, shift) + stats.nct.sf(critical, df, -shift)}


study = Study(
    name="two-sample-tests",
    aim="Which two-sample test keeps its level, and what does that cost in power?",
    scenarios=grid(design=DESIGNS, n=[10, 30, 64], effect=[0.0, 0.25, 0.5, 0.75, 1.0]),
    draw=draw,
    methods={"student": student, "welch": welch, "rank": rank},
    truth=lambda effect: effect,
    theory=theory,
    alpha=[0.01],
    labels={"n": "$n$", "effect": r"$\delta$", "student": "Student", "welch": "Welch"},
    batched=True,
    reps=10_000,
)

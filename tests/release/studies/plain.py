"""Scalar outcomes, from code that reaches a helper, a constant and a class of its own."""

import numpy as np

from montestudy import Claims, Study, equals, grid

TRIM = 0.2


class Trimmed:
    def __init__(self, share):
        self.share = share

    def __call__(self, x):
        cut = int(self.share * len(x))
        return with_se(np.sort(x)[cut : len(x) - cut])


def with_se(x):
    return {"estimate": x.mean(), "se": x.std(ddof=1) / np.sqrt(len(x))}


def draw(rng, n):
    return rng.standard_t(5, n)


def mean(x):
    return with_se(x)


def trimmed(x):
    return Trimmed(TRIM)(x)


claims = Claims()


@claims.add("The mean is unbiased.")
def unbiased(results):
    for cell in results.cells(method="mean"):
        yield equals(cell.mean(), 0, margin=0.5)


study = Study(
    name="plain",
    scenarios=grid(n=[10, 20]),
    draw=draw,
    methods={"mean": mean, "trimmed": trimmed, "halved": Trimmed(0.25)},
    truth=0.0,
    claims=claims,
    exhibits={"example": lambda rng: {"x": draw(rng, 5)}},
    reps=100,
)

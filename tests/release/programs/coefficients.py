"""A method returns a Series with the same labels every time, which is read by position."""

import pandas as pd

from montestudy import Claims, Study, equals, grid

KNOWN = {
    "beta": {"variance": 2.5},
    "beta_1": {"bias": 0.0, "variance": 1.0},
    "beta_2": {"bias": 0.0, "variance": 4.0},
}


def draw(rng):
    return rng.standard_normal(2) * [1, 2] + [3, -1]


def labelled(z):
    return {"beta": pd.Series(z, index=["weight", "age"])}  # not in alphabetical order


def bare(z):
    return {"beta": z}


def theory(outcome):
    return KNOWN[outcome]


claims = Claims()


@claims.add("The first coefficient is unbiased.")
def unbiased(results):
    cell = results.at(method="labelled")
    yield equals(cell.mean("beta_1"), 3, margin=1, what="mean")
    yield equals(cell.measure("bias", "beta_1"), cell.theory("bias", "beta_1"), margin=1)


study = Study(
    name="coefficients",
    scenarios=grid(d=2),
    draw=draw,
    methods={"labelled": labelled, "bare": bare},
    truth={"beta": [3, -1]},
    theory=theory,
    main=("beta_1", "bias"),
    claims=claims,
    reps=100,
)

"""The measures of a vector with many elements, and functions of a labelled vector."""

import numpy as np
import pytest

import montestudy
from montestudy import Study


def test_a_wide_vector_has_the_errors_that_its_covariance_implies(tmp_path):
    """Past 200 elements tr(S²) is estimated from pairs. Half of each variance here is common."""
    k, n = 400, 2000

    def draw(rng, size):
        return rng.standard_normal((size, k)) + rng.standard_normal((size, 1))

    study = Study(
        name="wide", draw=draw, methods={"v": lambda x: {"v": x}}, batched=True, reps=n,
        truth={"v": np.zeros(k)},
    )  # fmt: skip
    cell = montestudy.run(study, out=tmp_path, jobs=1, quiet=True).at()
    x, squared_bias = cell.values("v"), cell.measure("squared_bias", "v")
    b, s = x.mean(axis=0), np.cov(x.T)
    assert squared_bias.value == pytest.approx((b @ b - np.trace(s) / n) / k)
    noise = 2 * np.sum(s**2) / n**2
    exact = np.sqrt(max(4 * b @ s @ b / n - 2 * noise, 0) + noise) / k
    assert squared_bias.mcse == pytest.approx(exact, rel=0.1)


def test_a_function_of_a_vector_allows_gaps_only_where_its_labels_vary(tmp_path):
    methods = {
        "fixed": lambda u: {"beta": {"age": u, "dose": 1.0 if u < 0.5 else np.nan}},
        "varying": lambda u: {"beta": {"age": u, "dose": 1.0} if u < 0.5 else {"age": u}},
    }
    study = Study(name="labels", draw=lambda rng: rng.random(), methods=methods, reps=200)
    results = montestudy.run(study, out=tmp_path, jobs=1, quiet=True)
    fixed, varying = results.at(method="fixed"), results.at(method="varying")
    assert fixed.labels("beta") == varying.labels("beta") == ["age", "dose"]
    np.testing.assert_array_equal(fixed.values("beta"), varying.values("beta"))
    age = fixed.values("beta[age]")
    assert varying.mean(lambda beta: beta[:, 0]).value == pytest.approx(age.mean())
    assert fixed.mean(lambda beta: beta[:, 0]).value == pytest.approx(age[age < 0.5].mean())

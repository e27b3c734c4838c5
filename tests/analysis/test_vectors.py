"""The measures of a vector with many elements."""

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
    x, found = cell.values("v"), cell.measure("squared_bias", "v")
    b, s = x.mean(axis=0), np.cov(x.T)
    assert found.value == pytest.approx((b @ b - np.trace(s) / n) / k)
    noise = 2 * np.sum(s**2) / n**2
    exact = np.sqrt(max(4 * b @ s @ b / n - 2 * noise, 0) + noise) / k
    assert found.mcse == pytest.approx(exact, rel=0.1)

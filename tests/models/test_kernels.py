"""The compiled steps against NumPy, and where compiled code is kept."""

import os
import subprocess
import sys

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from montestudy.models import kernels

PROBE = """
import numpy as np
from montestudy.models.kernels import training_errors as kernel
print(kernel(np.ones((1, 1, 4)), np.array([[1, 1, 1, -1]]), np.ones((1, 1)), np.zeros(1))[0])
print(sum(kernel.stats.cache_hits.values()))
"""
QUADRATIC = """
import numpy as np
from montestudy.models.quadratic import _probabilities
lam, b = np.random.default_rng(0).normal(size=(2, 2000, 10))
print(_probabilities(lam, b, lam[:, 0].copy()).tobytes().hex())
"""
LOCATORS = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}  # no other folder is tried


def probe(cache, code=PROBE):
    """The kernel's answer in a new process, and whether it was loaded and not compiled."""
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {"NUMBA_CACHE_DIR": str(cache)} | LOCATORS,
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout.split()


def test_the_exponential_has_double_precision():
    a = np.append(np.linspace(0, 3, 2001), np.geomspace(1e-12, 500, 2000))
    top, bottom = np.array([kernels.exp_of_minus(value) for value in a]).T
    assert np.all(abs(top / bottom / np.exp(-a) - 1) <= 2 * np.finfo(float).eps * (1 + a))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(rows=st.integers(1, 11), n=st.integers(1, 70), seed=st.integers(0, 2**32))
def test_tiled_sums_equal_numpys(rows, n, seed):
    rng = np.random.default_rng(seed)
    z, weight, theta = rng.normal(size=(rows, n)), rng.random(n), rng.normal(size=rows)
    products, combined = np.full((rows, rows), np.nan), np.full(n, np.nan)
    kernels.cross_products(z, weight, products)
    kernels.linear_combination(z, theta, 2.0, combined)
    np.testing.assert_allclose(products, z * weight @ z.T, atol=1e-12)
    np.testing.assert_array_equal(products, products.T)
    np.testing.assert_allclose(combined, 2 + theta @ z, atol=1e-12)


def test_a_kernel_is_compiled_once(tmp_path):
    assert [probe(tmp_path), probe(tmp_path)] == [["0.25", "0"], ["0.25", "1"]]


def test_a_kernel_gives_the_same_bits_when_it_is_compiled_and_when_it_is_loaded(tmp_path):
    assert probe(tmp_path, QUADRATIC) == probe(tmp_path, QUADRATIC)


def test_a_kernel_works_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert probe(tmp_path / "file" / "cache") == ["0.25", "0"]

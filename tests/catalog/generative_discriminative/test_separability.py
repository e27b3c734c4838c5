import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

from montestudy.catalog.generative_discriminative.theory import separable_share
from montestudy.models import logistic, two_classes

COVER = [
    (10, 2, 0.08984375),
    (10, 4, 0.5),
    (20, 5, 0.03178406),
    (20, 10, 0.67619705),
    (30, 10, 0.06802297),
    (50, 20, 0.12643487),
]


@pytest.mark.parametrize(("n", "d", "share"), COVER)
def test_count_and_logistic_fits_match_the_reference(n, d, share):
    assert separable_share(n, d) == pytest.approx(share, abs=1e-8)
    x, y, *_ = two_classes("spherical", d, 0).draw(np.random.default_rng(1), n, 3000)
    found = logistic(x, y).flags["separated"].mean()
    assert abs(found - share) < 4 * np.sqrt(share * (1 - share) / 3000)


def test_count_is_the_number_of_labellings_that_a_line_can_fit():
    points = np.column_stack([np.random.default_rng(1).standard_normal((6, 2)), np.ones(6)])
    fits = [
        linprog(np.zeros(3), -np.array(y)[:, None] * points, -np.ones(6), bounds=(None, None))
        for y in itertools.product([-1, 1], repeat=6)
    ]
    assert np.mean([fit.success for fit in fits]) == separable_share(6, 2)


def test_few_points_are_always_separable():
    assert separable_share(2, 5) == separable_share(6, 5) == 1 > separable_share(7, 5)

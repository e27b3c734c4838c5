"""Each loss against its definition, and Bayes losses against independent values."""

import numpy as np
import pytest
from scipy import integrate, stats

from montestudy import InputError
from montestudy.models import Absolute, Costs, Huber, LogLoss, Squared, ZeroOne, two_classes
from montestudy.models.distributions import Response

NOISES = {
    "normal": stats.norm(),
    "laplace": stats.laplace(scale=0.5**0.5),
    "exponential": stats.expon(-1),
}
FOR_NUMBERS = [Squared(), Absolute(), Huber(0.1), Huber(), Huber(4)]
# (prior, cost of a miss): the Bayes loss for N(±1, 1), when a false alarm costs 1
BAYES_LOSSES = {
    (0.5, 1): 0.15865525,
    (0.7, 1): 0.13874853,
    (0.75, 1): 0.12701683,
    (0.9, 1): 0.07006069,
    (0.99, 1): 0.00951057,
    (0.5, 100): 0.47577039,
    (0.1, 100): 0.66036265,
    (0.01, 100): 0.31571788,
}


@pytest.mark.parametrize(
    ("loss", "values"),
    [(Squared(), [9, 0.25, 0]), (Absolute(), [3, 0.5, 0]), (Huber(2), [8, 0.25, 0])],
)
def test_values(loss, values):
    assert loss(np.array([-2, 1.5, 1]), np.ones(3)).tolist() == values


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("loss", FOR_NUMBERS[:4], ids=repr)
def test_expected_loss_is_the_integral(loss, noise):
    z = np.linspace(max(NOISES[noise].support()[0], -25), 25, 50_001)
    actions = np.array([-4, -0.5, 1, 1.3, 6])
    integrals = integrate.simpson(loss(1 + 2 * z, actions[:, None]) * NOISES[noise].pdf(z), x=z)
    law = Response(np.ones(5), np.full(5, 2.0), noise)
    assert loss.expected(law, actions) == pytest.approx(integrals, rel=1e-5)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("loss", FOR_NUMBERS, ids=repr)
def test_the_bayes_rule_beats_its_neighbours(loss, noise):
    law = Response(np.array([1.0, -3, 0, 2]), np.array([2.0, 0.3, 2, 0]), noise)
    best = loss.best(law)
    for nudge in (-1e-4, 1e-4):
        assert (loss.expected(law, best + nudge) > loss.expected(law, best)).all()


def test_the_huber_location_runs_from_the_median_to_the_mean():
    law = Response(np.ones(1), np.ones(1), "exponential")
    assert Huber(1e-3).best(law) == pytest.approx(np.log(2), abs=1e-5)
    assert Huber(30).best(law) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(("prior", "miss"), BAYES_LOSSES)
def test_bayes_loss_of_two_classes(prior, miss):
    actual = two_classes(d=1, prior=prior).bayes_loss(Costs([[0, 1], [miss, 0]]))
    assert actual == pytest.approx(BAYES_LOSSES[prior, miss], abs=1e-8)


def test_a_costly_miss_moves_the_threshold():
    costs, eta = Costs([[0, 1], [100, 0]]), np.array([0.0098, 0.0100])
    assert costs.best(np.column_stack([1 - eta, eta])).tolist() == [0, 1]
    assert costs.log_odds_threshold() == pytest.approx(np.log(1 / 100))
    problem = two_classes(d=1)
    assert problem.risk(problem.moment_fit().boundary(), costs) == pytest.approx(8.01209032)


def test_rows_are_the_truth_with_any_number_of_classes():
    rng = np.random.default_rng(0)
    matrix, law = rng.random((4, 4)), rng.dirichlet(np.ones(4), 200)
    costs, each = Costs(matrix), np.einsum("my,ya->ma", law, matrix)
    assert costs(np.array([3]), np.array([1])) == matrix[3, 1]
    assert (costs.best(law) == each.argmin(axis=1)).all()
    assert costs.expected(law, costs.best(law)) == pytest.approx(each.min(axis=1))


def test_a_tie_goes_to_the_last_class():
    assert ZeroOne().best(np.array([[0.5, 0.5, 0], [0.4, 0.2, 0.4]])).tolist() == [1, 2]


def test_log_loss_is_entropy_plus_divergence():
    law, other = np.array([0.2, 0.8, 0]), np.array([0.5, 0.3, 0.2])
    assert LogLoss().expected(law, LogLoss().best(law)) == pytest.approx(stats.entropy(law))
    expected = stats.entropy(law) + stats.entropy(law, other)
    assert LogLoss().expected(law, other) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("kind", "argument"),
    [(Huber, 0), (Huber, np.nan), (Costs, [[0, 1, 2], [1, 0, 2]]), (Costs, [[0, np.inf], [1, 0]])],
)
def test_impossible_losses_are_refused(kind, argument):
    with pytest.raises(InputError):
        kind(argument)

"""Regression problems and deterministic labels."""

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression

from montestudy import InputError
from montestudy.models import (
    Absolute,
    DeterministicLabels,
    Huber,
    Regression,
    Squared,
    lda,
    scored,
)


def assert_mean(values, expected):
    assert abs(values.mean() - expected) < 4 * values.std(ddof=1) / len(values) ** 0.5


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_bayes_losses():
    assert Regression(np.sin, 0.5).bayes_loss() == pytest.approx(0.25)
    assert Regression(np.sin, lambda x: 2 * x).bayes_loss() == pytest.approx(4 / 3, rel=1e-4)
    assert Regression(np.sin, 3).bayes_loss(Absolute()) == pytest.approx(3 * (2 / np.pi) ** 0.5)
    assert Regression(np.sin, 1, "exponential").bayes_loss(Absolute()) == pytest.approx(np.log(2))
    assert Regression(np.sin, 0).bayes_loss(Huber()) == 0


@pytest.mark.parametrize("noise", ["normal", "laplace", "exponential"])
@pytest.mark.parametrize("features", ["uniform", "normal"])
def test_draws_incur_the_bayes_loss(rng, noise, features):
    problem = Regression(np.sin, lambda x: 0.5 + x**2 / 2, noise, features=features)
    x, y, *_ = problem.draw(rng, 100_000)
    for loss in (Squared(), Absolute()):
        assert_mean(loss(y, loss.best(problem.conditional(x))), problem.bayes_loss(loss))


def test_a_fit_is_judged_by_the_given_loss(rng):
    sample = Regression(lambda x: 0 * x, noise="exponential").draw(rng, 10)
    actual = scored(DummyRegressor(strategy="constant", constant=0), Absolute())(sample)
    expected = [2 / np.e, 2 / np.e - np.log(2), np.abs(sample.y).mean()]
    assert [actual["risk"], actual["excess_risk"], actual["train_loss"]] == pytest.approx(expected)


@pytest.mark.parametrize("learner", [lda, LogisticRegression()], ids=["ours", "estimator"])
def test_deterministic_labels(rng, learner):
    problem = DeterministicLabels(lambda x: x[:, 0], d=2, features="normal")
    sample = problem.draw(rng, 30, 1)
    assert (sample.y == np.sign(sample.x[..., 0])).all()
    assert problem.bayes_loss() == 0
    x, y, *_ = problem.draw(rng, 200_000)
    rule = lda(sample.x, sample.y) if learner is lda else learner.fit(sample.x[0], sample.y[0])
    assert_mean(np.ravel(rule.predict(x)) != y, scored(learner, points=2**15)(sample)["risk"][0])


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"sd": -1}, "sd"),
        ({"sd": lambda x: -x}, "sd"),
        ({"noise": "cauchy"}, "noise"),
        ({"features": "grid"}, "features"),
        ({"d": 0}, "d must"),
        ({"d": 2}, "one value for each row"),
    ],
)
def test_mistakes_are_named(rng, arguments, named):
    with pytest.raises(InputError, match=named):
        Regression(np.sin, **arguments).draw(rng, 5)

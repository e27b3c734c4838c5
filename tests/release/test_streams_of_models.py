"""The models draw the data, and give the values, that they did in the first release."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import ExtraTreeClassifier

import montestudy
from montestudy import Study, models
from montestudy.models import (
    Absolute,
    Costs,
    DeterministicLabels,
    GaussianClasses,
    Huber,
    LogLoss,
    NadarayaWatson,
    NadarayaWatsonClassifier,
    Regression,
    Sample,
    Squared,
    ZeroOne,
    lda,
    logistic,
    qda,
    scored,
    two_classes,
)
from montestudy.models.rules import Boundary
from release.support import assert_released, released

COSTS = [[0, 1, 3], [2, 0, 2], [30, 10, 0]]
X = np.array([[0.2, 0.7], [0.9, 0.1], [0.5, 0.4]])


def wave(x):
    return np.sin(6 * x[:, 0])


PROBLEMS = {
    "spherical": two_classes(),
    "correlated": two_classes("correlated", 2, 3.0, 0.25),
    "unequal_covariance": two_classes(problem="unequal_covariance", d=2, delta=1.0, prior=0.6),
    "mixture": two_classes("mixture"),
    "three": GaussianClasses(
        components=[(0, 0.6, [-1, 0]), (1, 0.3, [1, -1]), (2, 0.1, [1, 1], [[2, 0.5], [0.5, 1]])]
    ),
    "labels": DeterministicLabels(score=wave, d=2, features="normal"),
    "normal": Regression(wave, d=2),
    "laplace": Regression(wave, 0.5, "laplace", d=2, features="normal"),
    "fan": Regression(mean=wave, sd=lambda x: x[:, 0], noise="exponential", d=2),
}


def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize("name", PROBLEMS)
def test_problems(name):
    problem = PROBLEMS[name]
    sample, batch = problem.draw(rng(), 4), problem.draw(rng=rng(), n=3, size=2)
    x, y, seed, law = sample
    assert isinstance(sample, Sample)
    assert sample._fields == ("x", "y", "seed", "problem")
    assert law is problem
    assert isinstance(problem.loss, Squared if problem.classes is None else ZeroOne)
    points, weights = problem.points(count=64, seed=3)
    found = {
        "sample": [x, y, seed],
        "batch": [batch.x, batch.y, batch.seed],
        "classes": problem.classes,
        "bayes_loss": problem.bayes_loss(),
        "points": [points.shape, weights @ points, weights.sum()],
        "best": problem.loss.best(problem.conditional(x=X)),
    }
    assert_released(f"models/{name}", found)


def test_defaults_and_fixed_class_sizes():
    found = {
        "fixed": PROBLEMS["three"].draw(rng(), 10, fixed=True)[:2],
        "regression": Regression(wave).draw(rng(), 2)[:2],
        "labels": DeterministicLabels(wave).draw(rng(), 2)[:2],
        "one feature": two_classes(d=1).draw(rng(), 2)[:2],
        "noise features": two_classes("mixture", d=4).draw(rng(), 2)[:2],
        "posterior": PROBLEMS["three"].conditional(X),
    }
    assert_released("models/defaults", found)


@pytest.mark.parametrize(
    ("name", "loss", "problem"),
    [
        ("zero_one", ZeroOne(), "three"),
        ("costs", Costs(matrix=COSTS), "three"),
        ("log", LogLoss(), "three"),
        ("squared", Squared(), "fan"),
        ("absolute", Absolute(), "fan"),
        ("huber", Huber(), "fan"),
        ("tight huber", Huber(threshold=0.3), "laplace"),
    ],
)
def test_losses(name, loss, problem):
    law = PROBLEMS[problem].conditional(X)
    action = loss.best(law)
    found = {
        "best": action,
        "loss": loss(np.array([2, 0, 1]), action),
        "expected": loss.expected(law, action),
        "bayes_loss": PROBLEMS[problem].bayes_loss(loss=loss),
    }
    assert_released(f"models/{name} loss", found)


@pytest.mark.parametrize(
    "name", ["lda", "qda", "naive_bayes", "logistic", "robust_lda", "robust_logistic"]
)
def test_batched_classifiers(name):
    sample = two_classes("unequal_covariance").draw(rng(), 60, 2)
    rule = getattr(models, name)(sample.x, sample.y)
    boundary = rule.boundary()
    found = {
        "predict": [rule.predict(X), rule.predict(sample.x[:, :4])],
        "posterior": rule.posterior(X),
        "boundary": [boundary.slope, boundary.intercept, boundary.quadratic],
    }
    assert_released(f"models/{name}", found, rel=1e-7)  # some of the fits are iterative


def test_a_generative_rule_changes_its_decision():
    three = PROBLEMS["three"]
    sample = three.draw(rng(), n=100, size=2)
    rule = lda(x=sample.x, y=sample.y, classes=three.classes)
    found = [rule.predict(X, costs=COSTS), rule.with_priors([0.2, 0.2, 0.6]).posterior(X)]
    assert_released("models/decisions", found)


def test_nadaraya_watson():
    x, y, *_ = two_classes().draw(rng(), 30)
    assert NadarayaWatson().bandwidth == NadarayaWatsonClassifier().bandwidth == 1
    classifier = clone(NadarayaWatsonClassifier(bandwidth=0.5)).fit(x, y)
    smooth = clone(NadarayaWatson(bandwidth=0.5)).fit(x, wave(x)).predict(X)
    assert_released("models/kernels", [smooth, classifier.predict(X), classifier.predict_proba(X)])


def outcomes(draw, methods, out, **arguments):
    study = Study(name="scores", draw=draw, methods=methods, **arguments)
    found = montestudy.replay(study, 1, out=out)
    assert not found.errors
    return found.outcomes


@pytest.mark.parametrize("batched", [False, True])
def test_scored_classifiers(batched, tmp_path):
    def draw(rng, size=None):
        return two_classes().draw(rng, 40, size)._replace(problem=two_classes(delta=3.0))

    methods = {
        "lda": scored(lda, coefficients=True),
        "qda": scored(learner=qda, coefficients=True, train_loss=False),
        "costs": scored(logistic, Costs([[0, 1], [5, 0]])),
        "log": scored(lda, loss=LogLoss(), points=256),
        "linear": scored(LogisticRegression(tol=1e-12)),
        "seeded": scored(ExtraTreeClassifier(max_depth=3)),
    }
    found = outcomes(draw, methods, tmp_path, batched=batched, block=2)
    assert "train_loss" not in found["qda"]
    assert_released(f"models/scored, batched={batched}", found, rel=1e-7)


def test_scored_regression(tmp_path):
    methods = {"line": scored(LinearRegression()), "kernel": scored(NadarayaWatson(0.2), Huber())}
    found = outcomes(lambda rng: PROBLEMS["fan"].draw(rng, 30), methods, tmp_path)
    assert_released("models/scored regression", found)


@pytest.mark.parametrize(
    ("flag", "learner", "x", "y"),
    [
        ("separated", logistic, [[-2, 0], [-1, 1], [1, 0], [2, 2]], [-1, -1, 1, 1]),
        ("singular", lda, [[-2, -2], [1, 1], [-1, -1], [2, 2]], [-1, -1, 1, 1]),
        ("missing_class", lda, [[-2, 0], [-1, 1], [1, 0], [2, 2]], [1, 1, 1, 1]),
    ],
)
def test_an_estimate_that_does_not_exist_is_flagged(flag, learner, x, y, tmp_path):
    def draw(rng):
        return two_classes().draw(rng, 4)._replace(x=np.array(x, float), y=np.array(y))

    found = outcomes(draw, {"rule": scored(learner)}, tmp_path)["rule"]
    assert found[flag] == 1
    if flag == "separated":  # the first release had another rule. This one bisects two points
        widest = Boundary(np.array([[2.0, -1.0]]), np.array([0.5]))
        assert found["risk"] == pytest.approx(two_classes().risk(widest)[0])
        found |= {name: released("models/separated")[name] for name in ("risk", "excess_risk")}
    assert_released(f"models/{flag}", found, rel=1e-6)

import numpy as np
import pytest
from sklearn.linear_model import Perceptron
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from montestudy.catalog.generative_discriminative import halfplanes
from montestudy.models import logistic, two_classes
from montestudy.models.learners import estimators

STUMP = DecisionTreeClassifier(max_depth=1)


@pytest.mark.parametrize("estimator", [Perceptron(), SVC(kernel="linear"), STUMP])
def test_the_line_predicts_as_the_estimator_does(estimator):
    rng = np.random.default_rng(1)
    at = rng.standard_normal((200, 2))
    for _ in range(12):  # with no signal, stumps face both ways and some are constant
        sample = two_classes(delta=0, prior=0.3).draw(rng, 61)
        predicted = estimators.fit(estimator, *sample[:2], int(sample.seed)).predict(at)
        rule, score = halfplanes.fit(estimator, sample, at)
        is_tied = score == 0  # scikit-learn gives a tie to −1
        assert np.all((rule.predict(at)[0] == predicted) | is_tied)


def test_examine_tells_linear_scores_from_bent_ones():
    batch = two_classes("correlated").draw(np.random.default_rng(1), 40, 5, fixed=True)
    svm, own = (halfplanes.examine(each, batch) for each in (SVC(kernel="linear"), logistic))
    assert svm["nonlinearity"].max() < 1e-12 < 0.01 < own["nonlinearity"].min()
    assert svm["disagreement"].sum() > own["disagreement"].sum() == 0


def test_examine_sees_a_score_that_leaves_its_line():
    class Bent(Perceptron):
        def decision_function(self, x):
            return super().decision_function(x) + 10 * x[:, 1] ** 2

    batch = two_classes().draw(np.random.default_rng(1), 40, 3, fixed=True)
    assert halfplanes.examine(Bent(), batch)["off_line"].min() > 0.01

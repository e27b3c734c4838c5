"""The study of model selection, against scikit-learn and plain sums."""

import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import montestudy
from montestudy import InputError
from montestudy.catalog.model_selection import design, numerics
from montestudy.catalog.model_selection.design import study
from montestudy.models import naive_bayes

X = (np.arange(64_000) + 0.5) / 64_000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def run(tmp_path):
    def run(reps, changed=study, **levels):
        changed = changed.replace(exhibits={})
        return montestudy.run(changed, reps=reps, set=levels, out=tmp_path, jobs=1, quiet=True)

    return run


def by_scikit_learn(model, x, y):
    return cross_val_predict(model, x, y, cv=PredefinedSplit(np.arange(len(y)) // 2 % 5))


def test_folds_of_least_squares(rng):
    x, y, _ = design.draw_linear(rng, 2, 47)
    expected = by_scikit_learn(LinearRegression(fit_intercept=False), x[1], y[1])
    np.testing.assert_allclose(
        numerics.cross_validated(numerics.predict_least_squares, x, y)[1], expected
    )


def test_screening_inside_the_folds(rng):
    x, y, _ = design.draw_noise(rng, 2, 50)
    x, model = x.astype(float), make_pipeline(SelectKBest(k=100), KNeighborsClassifier(1))
    actual = numerics.cross_validated(numerics.predict_screened_nearest, x, y)[1]
    np.testing.assert_array_equal(actual, by_scikit_learn(model, x[1], y[1]))


def test_the_risks_of_fitted_curves_are_their_integrals(rng):
    data = design.draw_wave(rng, 1, 40)
    cubic = np.polyval(np.polyfit(data.x[0], data.y[0], 3), X)
    assert design.cubic(data)["excess_risk"] == pytest.approx(
        np.mean((cubic - numerics.wave(X)) ** 2)
    )
    steps = numerics.fit_steps(data.x, data.y, 32)[0, (X * 32).astype(int)]
    excess = np.mean((steps - numerics.wave(X)) ** 2)
    assert design.steps(data, 32)["excess_risk"] == pytest.approx(excess)


def test_the_steps_with_the_least_held_out_loss_are_fitted_to_all_the_cases(rng):
    data = design.draw_wave(rng, 3, 47)
    x, y, losses = data.x[2], data.y[2], []
    for bins in numerics.BINS:
        indicators = np.eye(bins)[(x * bins).astype(int)]  # an empty bin gets the coefficient 0
        predicted = by_scikit_learn(LinearRegression(fit_intercept=False), indicators, y)
        losses.append(np.mean((y - predicted) ** 2))
    actual, best = design.tuned_steps(data), numerics.BINS[np.argmin(losses)]
    np.testing.assert_allclose(actual["candidate_cv"][2], losses)
    assert actual["chosen_bins"][2] == best
    assert actual["risk"][2] == design.steps(data, best)["risk"][2]


@pytest.mark.parametrize("name", ["breast_cancer", "digits"])
@pytest.mark.parametrize("floor", [1e-9, 0.1])
def test_naive_bayes_with_a_floor_is_that_of_scikit_learn(rng, name, floor):
    x, y, (new, _) = design.draw_rows(name, rng, 2, 50)
    y[0] = -1  # a sample that lacks a class
    actual = numerics.predict_naive_bayes(x, y, new, floor, pooled=False)
    for k in range(2):
        expected = GaussianNB(var_smoothing=floor).fit(x[k], y[k]).predict(new[k])
        np.testing.assert_array_equal(actual[k], expected)


def test_naive_bayes_falls_back_on_pooled_variances_for_the_digits(rng):
    x, y, (new, _) = design.draw_rows("digits", rng, 5, 50)
    pooled = numerics.predict_naive_bayes(x, y, new, 1e-9, pooled=True)
    np.testing.assert_array_equal(pooled, naive_bayes(x, y).predict(new))


def test_the_risk_of_the_winning_feature_is_its_error_rate_on_new_cases(rng):
    data = design.draw_candidates(rng, 8, 50)
    new, labels = rng.standard_normal((8, 10_000, 50)), design.alternating_labels(8, 10_000)
    new[np.arange(8), :, data.known] += labels / 2
    errors = np.mean(numerics.predict_best_feature(data.x, data.y, new) != labels, axis=1)
    actual = design.best_feature(data)
    assert 0 < actual["is_informative"].mean() < 1
    assert abs(errors - actual["risk"]).max() < 4 * 0.5 / 10_000**0.5


@pytest.mark.parametrize(
    ("experiment", "n"), [("flexibility", 37), ("cross_validation", 63), ("tuning", 37)]
)
def test_theory_holds_at_other_sizes(run, experiment, n):
    known = run(4000, experiment=experiment, n=n).summary.dropna(subset="theory")
    assert len(known) >= 2
    assert (abs(known.value - known.theory) < 4 * known.mcse).all()


def test_a_leak_into_the_folds_is_caught(run):
    leaky = study.with_methods(screen_in_folds=design.screen_first)
    verdicts = run(100, leaky, experiment="screening", n=50).verdicts.set_index("claim").verdict
    assert verdicts["honest_screening"] == "contradicted"


@pytest.mark.parametrize(
    ("name", "rows", "positive"), [("breast_cancer", 569, 212), ("digits", 357, 174)]
)
def test_a_real_table_is_split_whole_and_scaled_by_its_training_rows(rng, name, rows, positive):
    x, y, (_, held) = design.draw_rows(name, rng, 3, 50)
    assert held.shape == (3, rows - 50)
    assert set(np.sum(np.hstack([y, held]) == 1, axis=1)) == {positive}
    np.testing.assert_allclose(x.mean(axis=1), 0, atol=1e-12)


def test_a_size_beyond_the_table_is_refused(run):
    with pytest.raises(InputError, match="n in 'digits' must be"):
        run(2, experiment="digits", n=400)

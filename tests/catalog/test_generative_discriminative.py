"""The study of generative and discriminative classifiers, run through the engine."""

from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.special import ndtr

import montestudy
from montereport.chapters import generative_discriminative as chapter
from montestudy import InputError, grid
from montestudy.catalog.generative_discriminative import design
from montestudy.catalog.generative_discriminative.design import measure_learner, study
from montestudy.models import lda
from montestudy.models.rules import Generative

COVER = {(10, 2): 0.08984375, (10, 4): 0.5, (20, 5): 0.03178406, (20, 10): 0.67619705}


@pytest.fixture
def run(tmp_path):
    def run(scenarios, reps, changed=study):
        changed = changed.replace(scenarios=scenarios, exhibits={})
        return montestudy.run(changed, reps=reps, out=tmp_path, jobs=1, quiet=True)

    return run


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return montestudy.run(study, reps=100, out=tmp_path_factory.mktemp("gd"), jobs=1, quiet=True)


def verdict(results, claim):
    return results.verdicts.set_index("claim").verdict[claim]


def test_a_small_run_fails_nothing(small):
    assert small.failures.empty
    assert not small.verdicts.fails.any()
    assert not small.claims.check.str.startswith("Not checked").any()


def test_the_chapter_draws_from_the_tables(small):
    for name in ("density", "race", "waste", "lines", "calibration", "shift", "selection", "cover"):
        assert isinstance(getattr(chapter, name)(small), Figure)
    for part in (chapter.finding, chapter.line_table, chapter.race_table, chapter.split_table):
        assert "n/a" not in part(small)


def test_limits_match_their_closed_forms(small):
    misleading = chapter.limit(small, "naive_bayes", "misleading")
    assert (misleading.risk, misleading.bayes_loss) == pytest.approx(ndtr([-1.5, -1.5 / 0.8]))
    harmless = chapter.limit(small, "naive_bayes", "harmless")
    assert harmless.risk == pytest.approx(ndtr(-np.sqrt(2 / 1.6) / 2))
    assert harmless.risk == pytest.approx(harmless.bayes_loss)
    assert harmless.slope_1 == pytest.approx(1.6 * chapter.limit(small, "lda", "harmless").slope_1)


def test_separation_matches_covers_count(run):
    results = run([{"experiment": "no_signal", "n": n, "d": d} for n, d in COVER], 2000)
    for (n, d), share in COVER.items():
        cell = results.at(method="logistic", n=n, d=d)
        assert cell.theory("mean", "separated") == pytest.approx(share, abs=1e-8)
        assert abs(cell.mean("separated").value - share) < 4 * cell.mean("separated").mcse
    assert verdict(results, "cover") == "supported"


@pytest.mark.parametrize(("experiment", "plus"), [("binary_equal", 5), ("binary_lopsided", 8)])
def test_symptoms_with_fixed_class_sizes(experiment, plus):
    x, y, *_ = design.draw(np.random.default_rng(0), 2000, experiment, 10, 12)
    assert np.all(np.sum(y > 0, axis=1) == plus)
    assert (x[y > 0, :9].mean(), x[y < 0, :9].mean()) == pytest.approx((0.7, 0.3), abs=0.01)


def test_a_standardised_fit_does_not_depend_on_units():
    x, y, *_ = design.draw(np.random.default_rng(0), 5, "misleading_equal", 20, 3)
    learner, scaled = design.LEARNERS["standardised_logistic"], x * [1, 100, 0.01]
    np.testing.assert_allclose(learner(scaled, y).score(scaled), learner(x, y).score(x), atol=1e-8)


def test_a_dropped_prior_term_is_caught(run, monkeypatch):
    monkeypatch.setattr(Generative, "with_priors", lambda self, priors: self)
    monkeypatch.setattr(design, "with_prior", lambda rule, y, prior: rule)
    results = run(grid(experiment="prior_shift", n=4000, d=2), 100)
    assert verdict(results, "new_priors") == verdict(results, "new_intercept") == "contradicted"


def test_lda_cannot_pass_for_logistic_regression(run):
    impostor = study.with_methods(logistic=partial(measure_learner, lda))
    results = run(grid(experiment="selection", n=4000, d=2), 200, impostor)
    assert verdict(results, "logistic_ignores_x") == "contradicted"


def test_every_experiment_runs_on_the_smallest_samples(run):
    scenarios = study.with_levels(n=3, d=3).scenarios
    results = run(scenarios, 100, study.with_methods("lda", "qda", "naive_bayes", "logistic"))
    assert results.failures.empty
    assert not results.verdicts.fails.any()


@pytest.mark.parametrize("levels", [{"experiment": "race"}, {"n": 2}, {"d": 1}, {"d": 500}])
def test_impossible_levels_are_refused(levels):
    with pytest.raises(InputError):
        study.with_levels(**levels)

"""The study of bias and variance, held to independent values and shown to catch faults."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import montestudy
from montestudy import InputError
from montestudy.catalog.prediction_bias_variance import (
    LINEAR,
    METHODS,
    SETTINGS,
    Data,
    design_points,
    draw,
    fit_smoother,
    knn,
    lasso,
    powers,
    study,
)

# (method, setting): the average squared bias and variance for the wave
EXACT = {
    ("least_squares", 1): (0.19551434, 0.01),
    ("least_squares", 3): (0.00431312, 0.02),
    ("least_squares", 5): (0.00001758, 0.03),
    ("ridge", 0.1): (0.01070890, 0.02148106),
    ("ridge", 1): (0.05463972, 0.01561999),
    ("knn", 1): (0, 0.25),
    ("knn", 5): (0.00299902, 0.05),
    ("knn", 15): (0.04505186, 0.01666667),
    ("nadaraya_watson", 0.05): (0.00363039, 0.03036139),
    ("nadaraya_watson", 0.1): (0.02511838, 0.01627363),
}


@pytest.fixture
def run(tmp_path):
    def run(methods, reps=500, swap=None, **levels):
        changed = study.replace(exhibits={}, block=250).with_methods(*methods, **swap or {})
        levels = {"curve": "wave"} | levels
        return montestudy.run(changed, reps=reps, set=levels, out=tmp_path, jobs=1, quiet=True)

    return run


def verdict(results, claim):
    return results.verdicts.set_index("claim").verdict[claim]


def test_linear_smoothers_have_their_exact_parts(run):
    results = run(LINEAR)
    for (method, setting), parts in EXACT.items():
        cell = results.at(method=method, complexity=SETTINGS[method].index(setting) + 1)
        for measure, expected in zip(("squared_bias", "variance"), parts, strict=True):
            actual = cell.measure(measure, "fit")
            assert cell.theory(measure, "fit") == pytest.approx(expected, abs=1e-8)
            assert abs(actual.value - expected) < 4 * actual.mcse
    errors = results.summary.query("outcome == 'test_error' and measure == 'mean'")
    assert np.abs((errors.value - errors.theory) / errors.mcse).max() < 4
    for claim in ("adds_up", "adds_up_pointwise", "correction", "domingos"):
        assert verdict(results, claim) == "supported"
    assert set(results.verdicts.query("control").verdict) == {"contradicted"}
    assert not results.verdicts.fails.any()


@pytest.mark.parametrize("method", METHODS)
def test_a_fit_does_not_depend_on_its_batch(method):
    data = draw(np.random.default_rng(0), 3, "wave", 30, 0.5)
    alone = METHODS[method](Data(*(part[1:2] for part in data)), 3, 30)
    for name, values in METHODS[method](data, 3, 30).items():
        assert alone[name][0] == pytest.approx(values[1])


def test_the_lasso_minimises_its_stated_objective():
    data, penalty = draw(np.random.default_rng(0), 10, "wave", 50, 0.5), SETTINGS["lasso"][2]
    actual = lasso(data, 3, 50)
    pull, kept = 2 * (data.y - actual["fit"]) @ powers(design_points(50), 5), actual["beta"] != 0
    assert pull[kept] == pytest.approx(penalty * np.sign(actual["beta"][kept]), abs=1e-3)
    assert np.abs(pull[~kept]).max() <= penalty


def test_an_unnoticed_penalty_is_caught(run):
    def penalised(data, n):
        return fit_smoother(Ridge(), powers(design_points(n), 5), data)

    results = run(["least_squares"], swap={"least_squares": penalised}, complexity=4)
    assert verdict(results, "exact_bias") == verdict(results, "exact_variance") == "contradicted"


def test_testing_on_the_training_sample_is_caught(run):
    def peeking(data, complexity, n):
        return knn(
            data._replace(new=np.broadcast_to(data.y[:, None], data.new.shape)), complexity, n
        )

    assert verdict(run(["knn"], swap={"knn": peeking}, complexity=4), "adds_up") == "contradicted"


@pytest.mark.parametrize("levels", [{"curve": "x"}, {"complexity": 7}, {"n": 10}, {"sigma": 0}])
def test_impossible_levels_are_refused(levels):
    with pytest.raises(InputError):
        study.with_levels(**levels)

"""The four core studies, run through the engine and held to independent values."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import montestudy
from expected import EFFICIENCY, LDA_RISK, OUTLIER_LIMITS
from montestudy import InputError, catalog
from montestudy.models import lda, scored


@pytest.fixture
def run(tmp_path):
    def run(name, reps, methods=(), swap=None, **levels):
        study = catalog.get(name).replace(exhibits={}).with_methods(*methods, **swap or {})
        return montestudy.run(study, reps=reps, set=levels, out=tmp_path, jobs=1, quiet=True)

    return run


def assert_near(estimate, expected, allowance=0):
    assert abs(estimate.value - expected) < 4 * estimate.mcse + allowance


def verdict(results, claim):
    return results.verdicts.set_index("claim").verdict[claim]


SPHERICAL = {"problem": "spherical", "d": 2, "delta": 2, "prior": 0.5}


@pytest.mark.parametrize("name", ["mean-variance", "variance-bias"])
def test_estimator_studies_agree_with_all_their_theory(run, name):
    results = run(name, 40_000, n=[4, 11], sigma=2)
    known = results.summary.dropna(subset="theory")
    assert len(known) >= 90
    assert np.abs((known.value - known.theory) / known.mcse).max() < 4.5
    assert not results.verdicts.fails.any()


def test_estimator_theory_is_the_textbooks(run):
    cell = run("variance-bias", 2, law="normal", n=5, sigma=2).at(method="mle")
    assert (cell.theory("mean"), cell.theory("variance")) == pytest.approx((3.2, 5.12))
    cell = run("mean-variance", 2, law="laplace", n=8, sigma=2).at(method="mean")
    assert cell.theory("variance") == pytest.approx(0.5)


def test_lda_has_its_exact_risk(run):
    levels = SPHERICAL | {"d": [1, 2, 5, 10], "n": [20, 50, 200], "sampling": "fixed"}
    results = run("bayes-convergence", 4000, ["lda"], **levels)
    for (d, m), expected in LDA_RISK.items():
        assert_near(results.at(d=d, n=2 * m).mean("risk"), expected)
    assert verdict(results, "exact") == "supported"


def test_logistic_has_efrons_efficiency(run):
    levels = SPHERICAL | {"delta": [2, 3], "n": 2000, "sampling": "random"}
    results = run("bayes-convergence", 3000, ["lda", "logistic"], **levels)
    for delta in (2, 3):
        first, second = (cell.mean("excess_risk") for cell in results.cells(delta=delta))
        assert_near(first / second, EFFICIENCY[delta])


def test_risks_under_outliers_approach_their_limits(run):
    levels = {"eps": 0.05, "distance": [5, 10], "classes": "one", "n": 20_000}
    results = run("outliers", 50, ["lda", "logistic"], **levels)
    for cell in results.cells():
        distance = 0 if cell["kind"] == "flipped" else cell["distance"]
        expected = OUTLIER_LIMITS[cell["kind"], distance][cell["method"] == "logistic"]
        assert_near(cell.mean("risk"), expected, allowance=5 / 20_000)


def test_harm_is_paired_with_the_clean_sample(run):
    levels = {"kind": "inflated", "eps": [0, 0.05], "distance": 50, "classes": "one", "n": 200}
    results = run("outliers", 2000, ["lda", "logistic"], **levels)
    risks = results.replicates.pivot(index="rep", columns=["method", "eps"], values="risk")
    means = results.contrasts.query("outcome == 'risk' and measure == 'mean'")
    harms = means.query("versus_scenario == 'eps=0.0'")
    for row, expected in zip(harms.itertuples(), (0.36, 0.28), strict=True):
        harm = risks[row.method, 0.05] - risks[row.method, 0]
        assert (row.value, row.mcse) == pytest.approx((harm.mean(), harm.sem()))
        assert_near(results.at(method=row.method, eps=0.05).mean("risk"), expected, allowance=0.005)


def test_a_wrong_divisor_is_caught(run):
    swap = {"mle": lambda x: x.var(axis=1, ddof=1)}
    results = run("variance-bias", 10_000, swap=swap, n=10, sigma=1)
    assert verdict(results, "biased") == "contradicted"


@pytest.mark.parametrize(
    "fault",
    [
        {"lda": scored(lambda *data: lda(*data).with_priors([0.5, 0.5]), coefficients=True)},
        {"logistic": "penalised"},
    ],
    ids=["dropped prior term", "penalised logistic fit"],
)
def test_a_wrong_fit_is_caught(run, fault):
    def penalised(sample):
        fits = [
            LogisticRegression(C=0.1).fit(x, y) for x, y in zip(sample.x, sample.y, strict=True)
        ]
        return {"slope": [f.coef_[0] for f in fits], "intercept": [f.intercept_[0] for f in fits]}

    swap = {name: penalised if method == "penalised" else method for name, method in fault.items()}
    levels = SPHERICAL | {"problem": "correlated", "prior": 0.75, "n": 5000, "sampling": "random"}
    results = run("bayes-convergence", 200, ["lda", "logistic"], swap, **levels)
    assert verdict(results, "coefficients") == "contradicted"


@pytest.mark.parametrize(
    ("name", "levels", "cause"),
    [
        ("mean-variance", {"n": 0}, "n must be a whole number from 1"),
        ("mean-variance", {"n": 2.5}, "n must be a whole number"),
        ("mean-variance", {"law": "nromal"}, "Did you mean 'normal'"),
        ("mean-variance", {"sigma": -1}, "sigma must be"),
        ("variance-bias", {"n": 1}, "n must be a whole number from 2"),
        ("outliers", {"eps": 2}, "eps must be between 0 and 1"),
        ("outliers", {"kind": "orthogonal", "d": 1}, "orthogonal outlier needs d of at least 2"),
        ("outliers", {"distanse": 3}, "Did you mean 'distance'"),
        ("bayes-convergence", {"prior": 1}, "prior must be"),
        ("bayes-convergence", {"sampling": "fix"}, "Did you mean 'fixed'"),
    ],
)
def test_impossible_levels_are_refused_before_anything_is_written(
    run, tmp_path, name, levels, cause
):
    with pytest.raises(InputError, match=cause):
        run(name, 10, **levels)
    assert not list(tmp_path.iterdir())

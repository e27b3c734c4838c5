"""The study of consistency: run through the engine, and its numerical methods."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import optimize, stats
from sklearn.neighbors import KNeighborsClassifier

import montestudy
from montereport.chapters import consistency as chapter
from montestudy import InputError, grid
from montestudy.catalog.consistency import numerics
from montestudy.catalog.consistency.design import study
from montestudy.catalog.consistency.numerics import MLE_SIZES, Gamma, Neighbours, knn_limiting_risk
from montestudy.models import lda, scored, two_classes
from montestudy.models.rules import Boundary

KNN_LIMITS = {1: 0.22479975, 3: 0.19153871, 15: 0.16643901}


@pytest.fixture
def run(tmp_path):
    def run(scenarios, reps, *methods, **swap):
        changed = study.replace(scenarios=scenarios, exhibits={}).with_methods(*methods, **swap)
        return montestudy.run(changed, reps=reps, out=tmp_path, jobs=1, quiet=True)

    return run


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return montestudy.run(study, reps=2, out=tmp_path_factory.mktemp("co"), jobs=1, quiet=True)


def verdicts(results, *claims):
    return set(results.verdicts.set_index("claim").verdict[list(claims)])


def test_two_replicates_reach_every_claim_and_decide_none(tiny):
    assert "error" not in set(tiny.failures.status)
    assert not tiny.claims.check.str.startswith("Not checked").any()
    assert set(tiny.verdicts.verdict) == {"inconclusive"}


def test_the_chapter_draws_from_the_tables(tiny):
    names = "paths rates likelihood optimisms meanings neighbours regions learners bound"
    for name in [*names.split(), "seven_cases"]:
        assert isinstance(getattr(chapter, name)(tiny), Figure)
    for part in (chapter.finding, chapter.meaning_table, chapter.trees, chapter.grid):
        assert "n/a" not in part(tiny)


def test_neighbours_reach_the_reference_limits(run, tiny):
    results = run(grid(problem="spherical", n=500), 60, *(f"knn_{k}" for k in KNN_LIMITS))
    for k, expected in KNN_LIMITS.items():
        assert chapter.limit(tiny, f"knn_{k}", "spherical").risk == pytest.approx(
            expected, abs=1e-6
        )
        risk = results.at(method=f"knn_{k}").mean("risk")
        assert abs(risk.value - expected) < 4 * risk.mcse + 1 / 500


def test_the_mle_agrees_with_all_its_theory(run):
    results = run(grid(problem=["exponential", "gamma"], n=MLE_SIZES), 400, "mle")
    known = results.summary.dropna(subset="theory")
    assert len(known) == 32
    assert ((known.value - known.theory) / known.mcse).abs().max() < 4.5
    claims = "root_n", "paths_converge", "large_numbers", "closest_model"
    assert verdicts(results, *claims) == {"supported"}
    assert verdicts(results, "finds_truth") == {"contradicted"}


def test_the_bound_needs_its_union(run):
    results = run(grid(problem="many_features", n=400), 200, "best_threshold")
    assert verdicts(results, "union_bound") == {"supported"}
    assert verdicts(results, "no_union") == {"contradicted"}


def test_a_fitted_rule_cannot_pass_for_a_fixed_one(run):
    scenario = grid(problem="many_features", n=50)
    assert verdicts(run(scenario, 200, "fixed_rule"), "unbiased") == {"supported"}
    results = run(scenario, 200, "fixed_rule", fixed_rule=scored(lda))
    assert verdicts(results, "unbiased") == {"contradicted"}


@pytest.mark.parametrize("levels", [{"problem": "normal"}, {"n": 14}, {"n": 20.5}])
def test_impossible_levels_are_refused(levels):
    with pytest.raises(InputError):
        study.with_levels(**levels)


@pytest.mark.parametrize("law", [Gamma(1, 1), Gamma(4, 2)])
def test_divergence_and_closest_model_match_numerical_answers(law):
    true, model = stats.gamma(law.shape, scale=1 / law.rate), stats.expon(scale=1 / 0.7)
    integral = true.expect(lambda x: true.logpdf(x) - model.logpdf(x))
    assert law.divergence(0.7) == pytest.approx(integral)
    actual = optimize.minimize_scalar(law.divergence, bounds=(0.01, 10)).x
    assert law.closest == pytest.approx(actual, abs=1e-4)


def test_moments_of_the_mle_match_simulation():
    law, reps = Gamma(4, 2), 100_000
    estimates = 1 / law.draw(np.random.default_rng(1), 5 * reps).reshape(reps, 5).mean(axis=1)
    for measure, values in (("mean", estimates), ("mse", (estimates - 0.5) ** 2)):
        assert abs(values.mean() - law.mle_moments(5)[measure]) < 4 * stats.sem(values)


@pytest.mark.parametrize("n", [5, 30])
def test_the_absolute_error_of_the_mle_is_that_of_an_inverse_gamma_law(n):
    law = stats.invgamma(4 * n, scale=2 * n)
    exact = law.expect(lambda x: x - 0.5, lb=0.5) - law.expect(lambda x: x - 0.5, ub=0.5)
    assert Gamma(4, 2).mle_absolute_error(n) == pytest.approx(exact)


def test_path_holds_the_mle_of_each_prefix():
    x = np.array([0.5, 2.0, 1.0])
    expected = [1 / stats.expon.fit(x[:n], floc=0)[1] for n in (1, 2, 3)]
    assert numerics.mle_path(x) == pytest.approx(expected)


@pytest.mark.parametrize("k", [1, 15, 301])
def test_the_vote_is_scikit_learns(k):
    x, y, *_ = two_classes("mixture", prior=0.7).draw(np.random.default_rng(k), 900)
    ours, theirs = (rule(k).fit(x[:400], y[:400]) for rule in (Neighbours, KNeighborsClassifier))
    assert ours.predict(x).tolist() == theirs.predict(x).tolist()


@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize(
    ("k", "risk"), [(1, 0.22479975), (3, 0.19153871), (5, 0.18018495), (15, 0.16643901)]
)
def test_limits_match_the_reference(k, risk, d):
    assert knn_limiting_risk(two_classes("spherical", d), k) == pytest.approx(risk, abs=1e-6)


@pytest.mark.parametrize("k", [-1, 0, 2])
def test_k_must_be_odd_and_positive(k):
    with pytest.raises(InputError, match="odd k"):
        knn_limiting_risk(two_classes(), k)


def test_losses_are_those_of_the_rules_written_out():
    problem = two_classes("unequal_covariance", 3, prior=0.3)
    x, y, *_ = problem.draw(np.random.default_rng(1), 40)
    rules = [(s * e, -s * cut) for s in (1, -1) for e in np.eye(3) for cut in numerics.CUTS]
    rule = Boundary(*map(np.array, zip(*rules, strict=True)))
    assert len(rules) == numerics.threshold_count(3)
    assert numerics.threshold_risks(problem).ravel() == pytest.approx(problem.risk(rule))
    errors = np.mean(rule.predict(x) != y, axis=1)
    assert numerics.threshold_train_losses(x, y).ravel() == pytest.approx(errors)


def test_the_bound_spends_exactly_its_chance_of_failure():
    gap = numerics.hoeffding_radius(n=400, rules=840, alpha=0.1)
    assert 840 * 2 * np.exp(-2 * 400 * gap**2) == pytest.approx(0.1)


def test_an_honest_tree_cuts_with_one_half_and_votes_with_the_other():
    x = np.repeat([0.0, 1, 2, 3], 2)[:, None]
    y = np.array([-1, 1, -1, 1, 1, 1, 1, -1])  # the voters on the right are tied
    tree = numerics.HonestTree(leaf=2).fit(x, y)
    assert tree.tree_.predict([[0], [3]]).tolist() == [-1, 1]
    assert tree.predict(np.array([[0], [3]])).tolist() == [1, 1]

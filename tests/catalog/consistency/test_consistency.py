"""The study of consistency, run through the engine."""

import pytest
from matplotlib.figure import Figure

import montestudy
from montereport.chapters import consistency as chapter
from montestudy import InputError, grid
from montestudy.catalog.consistency.design import study
from montestudy.catalog.consistency.levels import MLE_SIZES
from montestudy.models import lda, scored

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
    for name in names.split():
        assert isinstance(getattr(chapter, name)(tiny), Figure)
    for part in (chapter.finding, chapter.meaning_table, chapter.grid):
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

"""Levels that stand for other values."""

import numpy as np
import pytest
from scipy import stats

import montestudy
from engine_helpers import computed, run, state, tables, toy
from montestudy import InputError, grid, named


def study(wide=3.0, **changes):
    declared = {
        "scenarios": grid(
            law=named({"N(0, 1)": stats.norm()}, wide=stats.norm(0, wide)),
            link=named(none=None, double=lambda x: 2 * x),
        ),
        "draw": lambda rng, law: law.rvs(2, random_state=rng),
        "methods": {"m": lambda x, link: link(x[0]) if link else x[0]},
        "theory": lambda law, link: {"variance": law.var() * (4 if link else 1)},
        "baseline": {"link": "none"},
        "reps": 200,
    }
    return toy(**declared | changes)


def test_code_gets_the_value_and_tables_the_name(out, fresh):
    results = run(study(), out)
    assert results.factors == {"law": ["N(0, 1)", "wide"], "link": ["none", "double"]}
    cell = results.at(law="wide", link="double")
    assert cell.theory("variance") == 36
    assert cell.variance().value == pytest.approx(36, abs=4 * cell.variance().mcse)
    assert set(results.contrasts.versus_scenario) == {"link=none"}
    run(study(), fresh, jobs=2)
    assert tables(out) == tables(fresh)


def test_a_new_value_recomputes_its_own_level_on_the_same_stream(out, capsys):
    before = run(study(), out).at(law="wide", link="none").values()
    assert computed(study(), out) == 0
    assert "the level law=wide changed" in state(out, study(6.0)).detail
    assert computed(study(6.0), out, quiet=False) == 400
    assert "the level law=wide" in capsys.readouterr().err
    after = montestudy.load("toy", out=out).at(law="wide", link="none").values()
    np.testing.assert_allclose(after, 2 * before)


def test_a_value_that_only_the_truth_uses_remakes_only_the_tables(out):
    def declare(value):
        return toy(scenarios=grid(n=3, aim=named(a=value)), truth=lambda aim: aim)

    first = run(declare(0.0), out).at(method="mean").measure("bias").value
    assert state(out, declare(1.0)).state == "stale"
    assert computed(declare(1.0), out) == 0
    cell = montestudy.load("toy", out=out).at(method="mean")
    assert cell.measure("bias").value == pytest.approx(first - 1)


def test_set_and_replay_take_names(out):
    results = run(study(), out, set={"law": ["N(0", "1)"], "link": "double"}, reps=5)
    assert montestudy.replay(study(), 3, out=out).outcomes["m"] == {
        "estimate": results.at().values()[3]
    }
    with pytest.raises(InputError, match="Did you mean 'wide'"):
        study().with_levels(law="wid")
    new = study().with_levels(law=named(narrow=stats.norm(0, 1e-9)))
    assert abs(run(new, out, reps=5).replicates.estimate).max() < 1e-7


def test_filters_see_values_and_joined_grids_keep_them():
    covs = named(small=np.eye(2), large=np.eye(5))
    scenarios = grid(n=3, cov=covs).where(lambda n, cov: n > len(cov))
    scenarios += [*grid(n=9, cov="small"), {"n": 10, "cov": named(small=np.eye(2))}]
    assert [len(each["cov"].value) for each in toy(scenarios=scenarios).scenarios] == [2, 2, 2]


@pytest.mark.parametrize(
    ("scenarios", "message"),
    [
        (grid(n=3, a=named(x=1)) + grid(n=4, a=named(x=2)), "two different values"),
        (grid(n=3, a=[np.eye(2)]), r"named\("),
    ],
)
def test_wrong_levels_are_refused(scenarios, message):
    with pytest.raises(InputError, match=message):
        toy(scenarios=scenarios)

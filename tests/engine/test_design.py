import numpy as np
import pytest

from engine_helpers import first, run, tables, toy
from montestudy import InputError, grid
from montestudy.declare.design import identity, normalise, override


def test_a_grid_crosses_levels_and_takes_single_values():
    assert grid(n=range(1, 3), law="t") == [{"n": 1, "law": "t"}, {"n": 2, "law": "t"}]


def test_each_factor_gets_one_plain_type_and_repeats_are_dropped():
    rows = normalise(grid(a=[1.0, 1.0, 2.5], b=np.array([4]), c=np.True_))
    assert [tuple(map(type, row.values())) for row in rows] == [(float, int, bool)] * 2


def test_identity_ignores_order_and_the_type_of_a_whole_number():
    assert identity({"a": 5, "b": 0.0}) == identity({"b": -0.0, "a": 5.0})
    assert len({identity({"a": level}) for level in (1, "1", True, 1.5)}) == 4


@pytest.mark.parametrize(
    ("declared", "given", "levels"),
    [
        ([10], ["20", "1e3"], [20, 1000]),
        ([10], ["2.5", "3"], [2.5, 3.0]),
        ([0.5], ["1", "inf"], [1.0, np.inf]),
        ([True], ["False"], [False]),
        (["a"], ["7"], ["7"]),
        (["N(0, 1)", "t"], ["t", "N(0", "1)"], ["t", "N(0, 1)"]),
    ],
)
def test_new_levels_take_the_factors_type(declared, given, levels):
    assert repr([row["f"] for row in override(grid(f=declared), {"f": given})]) == repr(levels)


def test_new_levels_cross_only_the_combinations_that_exist():
    rows = override(grid(n=1, a=1, b=1) + grid(n=2, a=2, b=2), {"n": [9]})
    assert rows == [{"n": 9, "a": 1, "b": 1}, {"n": 9, "a": 2, "b": 2}]


def test_a_filter_applies_to_new_levels():
    rows = normalise(grid(n=[10], d=[1, 5]).where(lambda n, d: n > d))
    assert override(rows, {"n": [3]}) == [{"n": 3, "d": 1}]
    with pytest.raises(InputError, match="leaves no scenario"):
        override(rows, {"n": [1]})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nn": [1]}, "Did you mean 'n'"),
        ({"n": ["ten"]}, "takes numbers"),
        ({"n": ["nan"]}, "has the level nan"),
        ({"n": []}, "has no level"),
        ({"on": ["2"]}, "true or false"),
    ],
)
def test_wrong_levels_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        override(grid(n=[1], on=[True]), changes)


def test_an_enormous_grid_is_refused_before_it_is_built():
    with pytest.raises(InputError, match="1,000,000,000 scenarios"):
        grid(a=range(1000), b=range(1000), c=range(1000))


def test_an_integer_among_decimals_reaches_functions_as_it_was_written(out):
    study = toy(
        scenarios=grid(share=[1, 0.5]),
        draw=lambda rng, share: (rng.random(), share),
        methods={"is_integer": lambda data: isinstance(data[1], int)},
        truth=lambda share: float(isinstance(share, int)),
        reps=2,
    )
    for levels in ({}, {"share": ["1.0", "2", "0.25"]}):
        results = run(study, out, set=levels)
        rows = results.replicates
        assert rows.share.dtype == float
        assert list(rows.estimate) == list(rows.share >= 1)
        assert set(results.summary.query("measure == 'bias'").value) == {0}
    with pytest.raises(InputError, match=r"both 1 and 1\.0"):
        grid(share=[1, 1.0])


def test_a_level_has_the_same_results_beside_any_others(out, fresh):
    def draw(rng, centre):
        x = np.full(2, centre)
        x[0] = rng.uniform()  # an array of integers cuts this to 0
        return x

    study = toy(scenarios=grid(centre=[2, 3]), draw=draw, methods={"first": first})
    run(study, out)
    for folder in (out, fresh):
        run(study, folder, set={"centre": ["2", "2.5"]})
    assert tables(out) == tables(fresh)

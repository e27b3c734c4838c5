import pytest

from engine_helpers import run, toy

METHODS = {"a": lambda x: {"estimate": x[0], "v": x[:2]}, "b": lambda x: x[1]}


@pytest.mark.parametrize(
    ("truth", "expected"),
    [
        (2, {"a": {"estimate": 2}, "b": {"estimate": 2}}),
        (lambda n: n, {"a": {"estimate": 3}, "b": {"estimate": 3}}),
        ({"b": lambda n: -n}, {"b": {"estimate": -3}}),
        ({"v": [1, 2]}, {"a": {"v_1": 1, "v_2": 2}}),
        (lambda outcome: 4 if outcome == "v" else None, {"a": {"v_1": 4, "v_2": 4}}),
        (None, {}),
    ],
)
def test_truth_may_differ_by_factor_method_and_outcome(truth, expected, out):
    results = run(toy(methods=METHODS, truth=truth), out)
    assert results.manifest["scenarios"][0]["truth"] == expected

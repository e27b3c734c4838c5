"""Mistakes in a declaration are named before anything runs."""

import numpy as np
import pytest

from engine_helpers import run, toy
from montestudy import InputError, grid


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "../up"}, "cannot be a name"),
        ({"reps": 0}, "reps must be a whole number"),
        ({"reps": 1e3}, "reps must be a whole number"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"block": 0}, "block must be a whole number"),
        ({"methods": {}}, "methods must be a dict"),
        ({"methods": [len]}, "methods must be a dict"),
        ({"methods": {"m": 3}}, "method 'm' must be a function"),
        ({"methods": {"m": lambda: 0}}, "must take the data first"),
        ({"methods": {"m": lambda x, nn: 0}}, r"test_study.py, line \d+: .*Did you mean 'n'"),
        ({"draw": lambda: 0}, "must take rng first"),
        ({"draw": lambda n, rng: 0}, "must take rng first"),
        ({"draw": lambda n: 0}, "must take rng first"),
        ({"draw": lambda rng, n: 0, "batched": True}, "must take rng and size first"),
        ({"methods": {"m": lambda n, x: 0}}, "must take the data first"),
        ({"methods": {"m": lambda rng, x: 0}}, "must take the data first"),
        ({"reference": "maen"}, "Did you mean 'mean'"),
        ({"shared": ["m"]}, "Unknown factor 'm'"),
        ({"shared": 3}, "shared must be a list"),
        ({"baseline": "n"}, "baseline must be a dict"),
        ({"quantiles": 0.5}, "quantiles must be a list"),
        ({"inputs": [3]}, "inputs must be a list"),
        ({"exhibits": [len]}, "exhibits must be a dict"),
        ({"main": ("a", "b", "c")}, "main must be"),
        ({"level": 95}, "between 0 and 1"),
        ({"scenarios": {"n": [3, 5]}}, "must be a grid"),
        ({"scenarios": [{"n": 3}, {"n": 3, "d": 1}]}, "some lack: d"),
        ({"scenarios": grid(n=[3], method=["a"])}, "cannot be called 'method'"),
        ({"scenarios": grid(n=[3, "a"])}, "mix int and str"),
        ({"scenarios": grid(n=[None])}, "has the level None"),
        ({"scenarios": grid(n=[np.nan])}, "has the level nan"),
        ({"validate": lambda n: 1 / (n - 5)}, "validate failed at n=5"),
    ],
)
def test_a_wrong_declaration_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        toy(**changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": {"m": lambda x: None}}, r"test_study.py, line \d+: it returned None"),
        ({"methods": {"m": lambda x: (1, 2)}}, "returned a tuple"),
        ({"methods": {"m": lambda x: {"a": 1j}}}, "not a number"),
        ({"methods": {"m": lambda x: {"a": ["x1", "x2"]}}}, "several texts"),
        ({"methods": {"m": lambda x: {"n": 1}}}, "the name of another column"),
        ({"methods": {"m": lambda x: np.eye(2)}}, "a number or a vector"),
        ({"methods": {"m": lambda x: x.mean()}, "batched": True}, "8 values"),
        ({"draw": lambda rng: None}, "it returned None"),
        ({"draw": lambda rng, size: rng.random((3, size)), "batched": True}, "on axis 0"),
        ({"truth": {"maen": 0}}, "Did you mean 'mean'"),
        ({"truth": "zero"}, "must be a number"),
        ({"truth": lambda n: 1 / 0}, r"line \d+: truth failed at n=3"),
        ({"theory": lambda: 3}, "theory must return a dict"),
        ({"inputs": ["absent.csv"]}, "Cannot read the study's input absent.csv"),
        ({"exhibits": {"e": lambda: 3}}, "must return a table"),
        ({"claims": [3]}, "claims must be"),
    ],
)
def test_a_mistake_that_shows_in_a_run_publishes_nothing(changes, message, out):
    with pytest.raises(InputError, match=message):
        run(toy(**changes), out)
    assert not list(out.glob("toy/*.parquet"))


def test_a_function_receives_the_factors_that_it_names(out):
    methods = {
        "one": lambda x, b: b,
        "all": lambda x, **factors: sum(factors.values()),
        "default": lambda x, k=7: k,
    }
    rows = run(toy(scenarios=grid(n=3, b=10), methods=methods), out).replicates
    assert rows.groupby("method").estimate.mean().to_dict() == {"one": 10, "all": 13, "default": 7}

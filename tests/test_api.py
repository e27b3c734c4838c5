"""Behaviour that spans the engine, the analysis and the readers."""

import numpy as np
import pandas as pd
import pytest

import montestudy
from montestudy import InputError, Study, grid
from montestudy.declare.fingerprint import Fingerprint

study = Study(
    name="api",
    scenarios=grid(n=[3, 5]),
    draw=lambda rng, n: rng.normal(size=n),
    methods={"a": lambda x: {"centre": x.mean()}, "b": lambda x: {"spread": x.std()}},
    reps=100,
)


def run(study, out, **options):
    return montestudy.run(study, out=out, jobs=1, quiet=True, **options)


def test_the_name_of_a_keyword_argument_counts_as_code():
    first, second = (lambda rng: rng.normal(loc=2)), (lambda rng: rng.normal(scale=2))
    assert Fingerprint(draw=first).parts != Fingerprint(draw=second).parts


def test_work_survives_a_mistake_in_the_analysis_and_a_prune(tmp_path):
    with pytest.raises(InputError, match="centr"):
        run(study.replace(truth={"centr": 0}), tmp_path)
    assert montestudy.prune(out=tmp_path) == 0
    assert montestudy.status("api", out=tmp_path)[0].state == "partial"


def test_some_methods_may_lack_an_outcome_that_has_a_truth(tmp_path):
    results = run(study.replace(truth={"centre": 0, "spread": 1}), tmp_path, methods=["a"])
    assert set(results.summary.query("measure == 'bias'").outcome) == {"centre"}


def test_precision_leaves_a_scenario_without_a_truth_alone(tmp_path):
    partly = study.with_methods("a").replace(truth=lambda n: 0 if n == 3 else None)
    counts = run(partly, tmp_path, mcse=0.03).replicates.groupby("n").size()
    assert counts[3] > counts[5] == 100


def test_a_folder_of_something_else_is_not_a_study(tmp_path):
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw" / "manifest.json").write_text('{"files": 3}')
    assert "raw" not in [found.name for found in montestudy.status(out=tmp_path)]


def test_infinite_values_are_left_out_of_coverage(tmp_path):
    def method(x):
        return {"estimate": 0.0, "se": np.inf if x[0] > 0 else 1.0}

    summary = run(study.replace(methods={"m": method}, truth=5), tmp_path).summary
    coverage = summary.query("measure == 'coverage'")
    assert coverage.value.tolist() == [0, 0]
    assert coverage.n_failed.min() > 0


def test_unnumbered_replicates_are_neither_sorted_nor_paired():
    table = pd.DataFrame({"b": np.random.default_rng(0).normal(size=2000), "m": ["a", "b"] * 1000})
    results = montestudy.summarise(table, estimate="b", truth=0, method="m")
    a, b = (cell.values() for cell in results.cells())
    assert np.abs(np.corrcoef([a, b, np.arange(1000)]) - np.eye(3)).max() < 4 / np.sqrt(1000)
    other = montestudy.summarise(table.assign(b=table.b + 1), estimate="b", truth=0, method="m")
    assert other.manifest != results.manifest  # which is what a report is cached by

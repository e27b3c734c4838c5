"""Results that a release stored must open whole. Those in stored/ are never regenerated."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import montestudy
from montestudy.store import assembly
from montestudy.store.store import Store


@pytest.fixture(params=sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda p: p.name)
def results(request, tmp_path):
    return montestudy.load("toy", out=shutil.copytree(request.param, tmp_path / "data"))


def test_every_table_opens(results):
    rows = results.replicates
    assert len(rows) == 400
    assert results.failures.n_reps.sum() == (rows.message == "ValueError: too large").sum() > 0
    for (n, method), own in rows.groupby(["n", "method"]):
        cell = results.at(n=n, method=method)
        assert cell.measure("bias").value == pytest.approx(own.estimate.mean())
        assert cell.mean().mcse == pytest.approx(own.estimate.sem())
    assert results.at(n=3, method="mean").values("ends").shape == (100, 2)
    assert list(results.verdicts.verdict) == ["supported"]
    assert (
        list(results.contrasts.query("measure in ['mean', 'mse']").measure) == ["mean", "mse"] * 2
    )
    assert len(results.exhibits["example"]) == 3


def test_the_stored_work_holds_the_same_replicates(results):
    store = Store(results.folder)
    assert not store.damaged_tables()
    for scenario in results.manifest["scenarios"]:
        for method, key in scenario["keys"].items():
            batches = assembly.rows(store.parts(key), 0, 100)
            stored = np.concatenate([batch["estimate"] for _, batch in batches])
            cell = results.at(method=method, **scenario["levels"])
            np.testing.assert_array_equal(stored, cell.values())


def test_format_2_keeps_labels_texts_and_own_measures(tmp_path):
    sample = Path(__file__).with_name("stored") / "format-2"
    results = montestudy.load("toy", out=shutil.copytree(sample, tmp_path / "data"))
    cell, rows = results.at(n=5, method="mean"), results.replicates.query("n == 5 and se > 0")
    np.testing.assert_array_equal(cell.values("middle[mean]"), rows.estimate)
    assert list(rows.sign == "plus") == list(rows.is_positive == 1)
    assert cell.measure("spread").value == pytest.approx(rows.estimate.std())
    assert (cell.measure("spread") - cell.variance() ** 0.5).mcse == pytest.approx(0, abs=1e-6)


def test_they_can_be_drawn(results):
    assert {"bias", "coverage", "zip"} <= montestudy.figures(results).keys()

"""Results that release 0.1.0 stored open whole, and the work in them is not done again."""

import importlib
import json
import shutil
import signal
import sys

import numpy as np
import pandas as pd
import pytest

import montereport
import montestudy
from engine_helpers import forked
from release.support import (
    HERE,
    STORED,
    assert_holds,
    assert_same_table,
    is_released_build,
    load_study,
    parts,
    upgrade_until_move,
)

SAMPLES = sorted(file.stem for file in (HERE / "studies").glob("*.py"))
TABLES = ("replicates", "summary", "contrasts", "failures", "claims")


def stored_manifest(name):
    return json.loads((STORED / name / "manifest.json").read_bytes())


def copy_of(name, out):
    return shutil.copytree(STORED / name, out / name)


def rounds_alike():
    """Whether plain NumPy gives a sample's bits here. One build has kernels for many processors."""
    study, rows = load_study("vector-se"), pd.read_parquet(STORED / "vector-se/replicates.parquet")
    stored = rows.query("method == 'ols'").beta_se_2[:20].tolist()
    draws = (montestudy.replay(study, rep, set={"n": 30}, out=HERE).data for rep in range(20))
    found = [study.methods["ols"](data)["beta_se"][1] for data in draws]
    assert found == pytest.approx(stored, abs=1e-14)
    return found == stored


def use_stored_versions(name, monkeypatch):
    """The keys of stored work hold the versions of the libraries, and Python's bytecode."""
    versions = stored_manifest(name)["libraries"]
    if (python := versions.pop("python")) != "{}.{}".format(*sys.version_info):
        pytest.skip(f"The work was stored by Python {python}")
    if (name == "batched-models" and not is_released_build()) or (
        name == "vector-se" and not rounds_alike()
    ):
        pytest.skip("Its last bits depend on the processor, so here it is rightly computed again")
    modules = {library: importlib.import_module(library) for library in versions}
    for library, module in modules.items():  # after all imports, since some check each other
        monkeypatch.setattr(module, "__version__", versions[library])


@pytest.mark.parametrize("package", [montestudy, montereport], ids=lambda p: p.__name__)
@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_opens_whole(name, package, tmp_path):
    copy_of(name, tmp_path)
    results, manifest = package.load(name, out=tmp_path), stored_manifest(name)
    for table in TABLES:
        stored = pd.read_parquet(STORED / name / f"{table}.parquet")
        assert_same_table(getattr(results, table), stored)
    assert list(results.exhibits) == manifest["exhibits"]
    for exhibit, table in results.exhibits.items():
        assert_same_table(table, pd.read_parquet(STORED / name / "exhibits" / f"{exhibit}.parquet"))
    assert manifest.pop("format") == 1
    assert_holds(results.manifest, manifest)

    rows = pd.read_parquet(STORED / name / "replicates.parquet")
    assert sum(cell.reps for cell in results.cells()) == len(rows)
    for cell in results.cells():
        own = rows[(rows[list(cell.levels)] == pd.Series(cell.levels)).all(axis=1)]
        for outcome in manifest["outcomes"][cell["method"]]:
            np.testing.assert_array_equal(cell.values(outcome), own[outcome])


@pytest.mark.parametrize("given", ["object", "file"])
@pytest.mark.parametrize("name", ["plain", "batched-models", "vector-se"])
def test_an_unchanged_study_computes_nothing(name, given, tmp_path, monkeypatch):
    study = load_study(name) if given == "object" else HERE / "studies" / f"{name}.py"
    use_stored_versions(name, monkeypatch)
    before = parts(copy_of(name, tmp_path))
    results = montestudy.run(study, out=tmp_path, jobs=1, quiet=True)
    assert parts(results.folder) == before
    assert_same_table(results.replicates, pd.read_parquet(STORED / name / "replicates.parquet"))


def test_a_changed_method_is_the_only_one_computed(tmp_path, monkeypatch):
    use_stored_versions("plain", monkeypatch)
    before = parts(copy_of("plain", tmp_path))
    study = load_study("plain")
    study.methods["trimmed"].__globals__["TRIM"] = 0.1
    results = montestudy.run(study, out=tmp_path, jobs=1, quiet=True)
    new = {file.partition("-")[0] for file in parts(results.folder).keys() - before.keys()}
    assert new == {scenario["keys"]["trimmed"] for scenario in results.manifest["scenarios"]}


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.filterwarnings("ignore:The labels")
def test_a_run_after_an_upgrade_gives_the_tables_of_a_fresh_one(name, tmp_path, monkeypatch):
    """Also where the release stored masked values as 0, or labelled ones in the wrong place."""
    study = load_study(name)
    use_stored_versions(name, monkeypatch)
    before = parts(copy_of(name, tmp_path / "old"))
    upgraded = montestudy.run(study, out=tmp_path / "old", jobs=1, quiet=True)
    fresh = montestudy.run(study, out=tmp_path / "new", jobs=1, quiet=True)
    for table in TABLES:
        pd.testing.assert_frame_equal(getattr(upgraded, table), getattr(fresh, table), rtol=1e-9)
    assert (parts(upgraded.folder) == before) == (name not in ("masked", "labelled"))
    assert upgraded.manifest["format"] == 2


@pytest.mark.parametrize("move", [1, 2, 5])
def test_an_upgrade_survives_a_kill(move, tmp_path, monkeypatch):
    use_stored_versions("plain", monkeypatch)
    before = parts(copy_of("plain", tmp_path))
    killed = forked(upgrade_until_move, move, tmp_path)
    killed.join()
    assert killed.exitcode == -signal.SIGKILL
    stored = pd.read_parquet(STORED / "plain" / "replicates.parquet")
    assert_same_table(montestudy.load("plain", out=tmp_path).replicates, stored)
    results = montestudy.run(load_study("plain"), out=tmp_path, jobs=1, quiet=True)
    assert_same_table(results.replicates, stored)
    assert parts(results.folder) == before

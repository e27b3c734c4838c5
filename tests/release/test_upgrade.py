"""Results that earlier releases stored open whole, and the work in them is not done again."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

import montereport
import montestudy
from engine_helpers import KILLED, edit, forked, parts, run
from release.support import (
    HERE,
    STORED,
    assert_holds,
    assert_same_table,
    load_study,
    stored_manifest,
    upgrade_until_move,
    use_stored_versions,
)

SAMPLES = sorted(
    f"{folder.parent.name}/{folder.name}" for folder in STORED.glob("*/*") if folder.name != "toy"
)
# Format 1 stored masked values as 0, and labelled ones by position.
WRONG = ("format-1/masked", "format-1/labelled")
# These have `logistic`, whose rule on separated data has changed.
NEW_RULE = ("format-1/batched-models", "format-2/batched-models")
TABLES = ("replicates", "summary", "contrasts", "failures", "claims")


def stored_table(sample, name):
    return pd.read_parquet(STORED / sample / f"{name}.parquet")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A function that copies a sample and its study to a user's folder, and gives the file."""

    def copy(sample):
        name = sample.partition("/")[2]
        shutil.copytree(STORED / sample, tmp_path / "data" / name)
        study = load_study(name)  # which imports its libraries
        use_stored_versions(sample, monkeypatch.setattr)
        return shutil.copy(HERE / "studies" / f"{study.name}.py", tmp_path / f"{name}.py")

    monkeypatch.chdir(tmp_path)
    return copy


@pytest.fixture
def computed(capsys):
    """A function that runs a study, and gives the number of rows that it says it computed."""

    def count(study, **options):
        run(study, "data", quiet=False, **options)
        said = re.search(r"([\d,]+) computed|up to date", capsys.readouterr().err)
        return int((said[1] or "0").replace(",", ""))

    return count


@pytest.mark.parametrize("package", [montestudy, montereport], ids=lambda p: p.__name__)
@pytest.mark.parametrize("sample", SAMPLES)
def test_a_sample_opens_whole(sample, package, tmp_path):
    name = sample.partition("/")[2]
    shutil.copytree(STORED / sample, tmp_path / name)
    results, manifest = package.load(name, out=tmp_path), stored_manifest(sample)
    for table in TABLES:
        assert_same_table(getattr(results, table), stored_table(sample, table))
    assert list(results.exhibits) == manifest["exhibits"]
    for exhibit, table in results.exhibits.items():
        assert_same_table(table, stored_table(sample, f"exhibits/{exhibit}"))
    assert_holds(results.manifest, manifest)

    rows = stored_table(sample, "replicates")
    assert sum(cell.reps for cell in results.cells()) == len(rows)
    for cell in results.cells():
        levels = pd.Series({name: cell[name] for name in [*results.factors, "method"]})
        own = rows[(rows[levels.index] == levels).all(axis=1)]
        for outcome in manifest["outcomes"][cell["method"]]:
            np.testing.assert_array_equal(cell.values(outcome), own[outcome])
    assert montestudy.figures(results)


@pytest.mark.parametrize("given", ["object", "file"])
@pytest.mark.parametrize("name", ["plain", "vector-se"])
def test_an_unchanged_study_of_format_1_computes_nothing(name, given, project, computed):
    file = project(sample := f"format-1/{name}")
    assert computed(load_study(name) if given == "object" else file) == 0
    assert_same_table(montestudy.load(name).replicates, stored_table(sample, "replicates"))


@pytest.mark.parametrize(
    ("sample", "given"), [(NEW_RULE[0], "object"), *((sample, "file") for sample in NEW_RULE)]
)
def test_only_logistic_is_computed_again_and_only_its_separated_fits_change(
    sample, given, project, computed
):
    file, stored = project(sample), stored_table(sample, "replicates")
    rows = computed(load_study("batched-models") if given == "object" else file)
    assert rows == (stored.method == "logistic").sum()
    now, is_same = montestudy.load("batched-models").replicates, stored.separated != 1
    is_kept = stored.method != "logistic"
    assert_same_table(now[is_kept], stored[is_kept])
    assert_same_table(now[is_same], stored[is_same], 1e-12)  # another processor made the sample
    assert (abs(now.risk - stored.risk) > 1e-9)[~is_same].all()


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.filterwarnings("ignore:The (labels|work)")
def test_a_run_after_an_upgrade_gives_the_tables_of_a_fresh_one(sample, project, computed):
    file = project(sample)
    assert (computed(file) > 0) == (sample in WRONG + NEW_RULE)
    upgraded, fresh = montestudy.load(file), run(file, "fresh")
    for table in TABLES:
        pd.testing.assert_frame_equal(getattr(upgraded, table), getattr(fresh, table), rtol=1e-9)
    assert upgraded.manifest["format"] == 3
    assert computed(file) == 0


@pytest.mark.parametrize(
    ("sample", "old", "new", "rows"),
    [
        ("format-1/plain", "TRIM = 0.2", "TRIM = 0.1", 200),
        ("format-2/levels", "high=2.0", "high=2.5", 180),
        ("format-2/levels", "POWER = 2", "POWER = 2.000000001", 120),  # too little for a sample
        ("format-2/levels", "[0.5, 1.0]", "[0.5, 1.0, 2.0]", 120),
    ],
)
def test_only_what_has_changed_is_computed(sample, old, new, rows, project, computed):
    edit(file := project(sample), old, new)
    assert computed(file) == rows


def test_a_trial_and_a_prune_after_an_upgrade_lose_no_work(project, computed):
    file = project("format-2/levels")
    assert montestudy.prune() == 0
    assert computed(file, methods=["ols"], set={"noise": "low"}) == 0
    assert montestudy.prune() == 0
    assert computed(file) == 0
    assert len({path.name[:24] for path in parts("data")}) == 12  # and the old files are gone


def test_results_of_format_2_are_complete_and_can_be_verified(project):
    file = project("format-2/levels")
    assert montestudy.status("levels")[0].state == "complete"
    assert montestudy.verify("levels", jobs=1, quiet=True).verdict != "different"
    assert (
        montestudy.load("levels")
        .at(noise="low", effect=0, method="ols")
        .structure("beta")
        .has_fixed_labels
    )
    edit(file, "POWER = 2", "POWER = 3")
    assert montestudy.status("levels")[0].state == "stale"


@pytest.mark.parametrize("move", [1, 2, 5])
def test_an_upgrade_survives_a_kill(move, project, computed):
    file = project("format-1/plain")
    killed = forked(upgrade_until_move, move, file)
    killed.join()
    assert killed.exitcode == KILLED
    stored = stored_table("format-1/plain", "replicates")
    assert_same_table(montestudy.load("plain").replicates, stored)
    assert computed(file) == 0
    assert_same_table(montestudy.load("plain").replicates, stored)

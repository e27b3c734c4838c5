"""Handing a study over, and verifying it somewhere else."""

import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import montestudy
from engine_helpers import edit, first, jitter, picky, run, toy, write
from montestudy import InputError, grid, named
from montestudy.store import status

STUDY = """
    import numpy as np
    from handed_helper import trim
    from montestudy import Study, grid

    POOL = np.loadtxt("inputs/pool.txt")

    study = Study(
        name="pooled", scenarios=grid(n=[5, 9]), draw=lambda rng, n: rng.choice(POOL, n),
        methods={"trim": trim, "mean": np.mean}, inputs=["inputs/pool.txt"], reps=50, truth=3,
    )
"""


def study(folder, *arguments):
    command = [sys.executable, "-m", "montestudy", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.slow
def test_a_bundle_is_verified_elsewhere_and_names_no_path_of_its_author(tmp_path):
    author, reviewer = tmp_path / "the author", tmp_path / "reviewer"
    write(author / "code" / "pooled.py", STUDY)
    write(author / "code" / "handed_helper.py", "def trim(x):\n    return sorted(x)[1]")
    write(author / "inputs" / "pool.txt", "1 2 3 4 5")
    study(author, "run", "code/pooled.py", "--seed", "7", "--set", "n=4,6", "--jobs", "1")
    made = study(author, "bundle", "pooled", "--to", "a.zip", "--format", "html")
    listed = ["code/pooled.py", "code/handed_helper.py", "inputs/pool.txt"]
    assert (made.returncode, made.stderr.partition(":")[2].split()) == (0, listed)
    with zipfile.ZipFile(author / "a.zip") as archive:
        assert [name for name in archive.namelist() if b"the author" in archive.read(name)] == []
        archive.extractall(reviewer)
    write(author / "inputs" / "pool.txt", "0")
    assert "is stale" in study(author, "bundle", "pooled", "--to", "a.zip").stderr

    folder = reviewer / "pooled"
    assert f"numpy=={np.__version__}" in (folder / "requirements.txt").read_text()
    assert "code/pooled.py --reps 50 --seed 7 --set n=4,6" in (folder / "README.md").read_text()
    assert (folder / "report.html").exists()
    done = study(folder, "verify", "pooled", "--jobs", "1")
    assert (done.returncode, done.stdout) == (0, "Same bits: 12 of 200 rows compared.\n")
    write(folder / "code" / "handed_helper.py", "def trim(x):\n    return sorted(x)[2]")
    done = study(folder, "verify", "code/pooled.py", "--all", "--jobs", "1")
    assert done.returncode == 1
    assert "method=trim, replicate" in done.stdout
    assert "method=mean" not in done.stdout


def test_a_bundle_notices_an_edit_to_a_file_that_was_read_but_not_declared(tmp_path):
    author, reviewer = tmp_path / "author", tmp_path / "reviewer"
    write(author / "pooled.py", STUDY.replace(', inputs=["inputs/pool.txt"]', ""))
    write(author / "handed_helper.py", "def trim(x):\n    return sorted(x)[1]")
    write(author / "inputs" / "pool.txt", "1 2 3 4 5")
    study(author, "run", "pooled.py", "--jobs", "1")
    made = study(author, "bundle", "pooled", "--to", "a.zip", "--format", "none")
    assert made.returncode == 0, made.stderr
    shutil.unpack_archive(author / "a.zip", reviewer)
    write(reviewer / "pooled" / "inputs" / "pool.txt", "6 7 8")
    done = study(reviewer / "pooled", "verify", "pooled", "--jobs", "1")
    assert done.returncode == 1
    assert "pool.txt" in done.stdout + done.stderr


def verify(study, out, **options):
    return montestudy.verify(study, out=out, jobs=1, quiet=True, **options)


def mixed(x):
    return {"ends": {"low": x.min(), "high": x.max()}, "sign": "up" if x[0] > 0 else "down"}


def test_every_kind_of_outcome_comes_back(batched, out):
    methods = {"jitter": jitter, "picky": picky} | ({} if batched else {"mixed": mixed})
    study = toy(batched, methods=methods, scenarios=grid(n=named(few=3, more=5)))
    run(study, out, seed=3)
    checked, rows = verify(study, out, all=True), 60 * len(methods)
    assert (checked.verdict, checked.rows, checked.total) == ("same bits", rows, rows)


@pytest.mark.parametrize(
    ("changed", "verdict"),
    [
        (lambda x: x[0] * (1 + 1e-13), "same within rounding"),
        (lambda x: x[0] * (1 + 1e-5), "different"),
        (lambda x: x[0] if x[0] < 1.5 else np.nan, "different"),
        (lambda x: {"other": x[0]}, "different"),
    ],
)
def test_rounding_is_told_from_a_difference(out, changed, verdict):
    run(toy(methods={"first": first}), out)
    assert verify(toy(methods={"first": changed}), out, all=True).verdict == verdict


def test_a_method_that_fails_now_shows_its_error_and_not_each_lost_outcome(out):
    def broken(x):
        raise OSError("no helper")

    run(toy(methods={"m": first}, scenarios=grid(n=3)), out)
    study = toy(methods={"m": broken}, scenarios=grid(n=3))
    (difference,) = montestudy.verify(study, out=out, jobs=1, quiet=True).differences
    assert difference.endswith("error now (OSError: no helper)")


def test_another_python_is_not_taken_for_an_edit(tmp_path, out, monkeypatch):
    code = """
        from montestudy import Study
        study = Study(name="toy", draw=lambda rng: rng.random(), methods={"m": abs}, reps=3)
    """
    run(write(tmp_path / "toy.py", code), out)
    monkeypatch.setattr(status, "content_digest", lambda path: "parsed otherwise")
    assert "the code in" in montestudy.status("toy", out=out)[0].detail
    monkeypatch.setattr(status.libraries, "version", {"python": "3.99"}.get)
    detail = montestudy.status("toy", out=out)[0].detail
    assert "cannot be checked under another Python" in detail
    assert "the code in" not in detail


def test_an_edited_table_is_different(out):
    summary = run(toy(), out).summary
    summary.assign(value=0.0).to_parquet(out / "toy" / "summary.parquet")
    assert verify(toy(), out).differences == ["summary.parquet has changed since the run"]


def test_a_study_with_no_file_cannot_be_bundled(out, tmp_path):
    run(toy(), out)
    with pytest.raises(InputError, match="needs the study's file"):
        montestudy.bundle("toy", tmp_path / "a.zip", out=out)
    assert not list(tmp_path.glob("*.zip"))


def test_in_a_copy_of_a_project_the_copys_code_is_verified(tmp_path):
    code = """
        from montestudy import Study
        study = Study(name="toy", draw=lambda rng: rng.random(), methods={"m": float}, reps=9)
    """
    run(write(tmp_path / "first" / "toy.py", code), tmp_path / "first" / "data")
    copy = shutil.copytree(tmp_path / "first", tmp_path / "copy")
    assert verify("toy", copy / "data").verdict == "same bits"
    edit(copy / "toy.py", "rng.random()", "2 * rng.random()")
    assert verify("toy", copy / "data").verdict == "different"
    assert verify("toy", tmp_path / "first" / "data").verdict == "same bits"


def unpacked(archive, folder):
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(folder)
    (top,) = folder.iterdir()
    return top


def test_a_bundle_holds_the_helpers_that_only_the_declaration_uses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "bundled_sizes.py", "SIZES = [2, 3]")
    write(tmp_path / "private.txt", "1")
    code = """
        from bundled_sizes import SIZES
        from montestudy import Study, grid
        SCALE = float(open("private.txt").read())
        study = Study(
            name="toy", scenarios=grid(n=SIZES), draw=lambda rng, n: SCALE * rng.random(n),
            methods={"m": max}, reps=3,
        )
    """
    run(write(tmp_path / "toy.py", code), "data")
    with pytest.warns(UserWarning, match="reads private.txt, which the bundle does not hold"):
        top = unpacked(montestudy.bundle("toy", "a.zip", format="none"), tmp_path / "reviewer")
    assert {path.name for path in top.glob("*.py")} == {"toy.py", "bundled_sizes.py"}
    assert not (top / "private.txt").exists()
    assert "private.txt, which you must get" in (top / "README.md").read_text()


def test_an_input_that_is_a_link_goes_in_as_a_file(tmp_path, monkeypatch):
    write(tmp_path / "elsewhere" / "pool.txt", "1 2 3 4 5")
    write(tmp_path / "author" / "pooled.py", STUDY)
    write(tmp_path / "author" / "handed_helper.py", "def trim(x):\n    return sorted(x)[1]")
    (tmp_path / "author" / "inputs").mkdir()
    (tmp_path / "author" / "inputs" / "pool.txt").symlink_to(tmp_path / "elsewhere" / "pool.txt")
    monkeypatch.chdir(tmp_path / "author")
    run("pooled.py", "data")
    top = unpacked(montestudy.bundle("pooled", "a.zip", format="none"), tmp_path / "reviewer")
    shutil.rmtree(tmp_path / "elsewhere")
    monkeypatch.chdir(top)
    assert verify("pooled", "data").verdict == "same bits"

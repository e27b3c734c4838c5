"""`study run` passes over a built-in study only if a run would have nothing to do."""

import pytest
from typer.testing import CliRunner

import montestudy
from engine_helpers import parts, python, tables
from montestudy import cli
from montestudy.runs import seals

NAME = "variance-bias"


@pytest.fixture
def runs(out, monkeypatch):
    """A function that gives the command, and says whether that ran the study."""
    calls, real = [], montestudy.run
    monkeypatch.setattr(montestudy, "run", lambda *a, **k: calls.append(a) or real(*a, **k))

    def command(*more):
        calls.clear()
        words = ["run", NAME, "--reps", "20", "--jobs", "1", "--out", str(out), *more]
        assert CliRunner().invoke(cli.app, words).exit_code == 0
        return bool(calls)

    assert command()
    return command


def test_it_imports_no_numerical_library(runs, out):
    assert not runs()
    words = ["run", NAME, "--reps", 20, "--out", out]
    said = python("-X", "importtime", "-m", "montestudy", *words).communicate()[1]
    assert "up to date" in said
    assert "pandas" not in said


def test_other_options_and_other_code_break_the_seal(runs, monkeypatch):
    assert runs("--force")
    assert runs("--force")
    assert runs("--seed", "2")
    assert runs()
    monkeypatch.setattr(seals, "code", lambda: "edited")
    assert runs()
    assert not runs()


def test_damage_and_a_run_from_python_break_it_too(runs, out):
    before = tables(out)
    for file in (out / NAME / "summary.parquet", min(parts(out))):
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content)
        assert runs()
    montestudy.run(NAME, reps=10, out=out, jobs=1, quiet=True)
    assert runs()
    (out / NAME / "store" / "seal.json").write_text("[")
    assert runs()
    assert tables(out) == before

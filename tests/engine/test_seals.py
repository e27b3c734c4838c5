"""A built-in study, or the book, is passed over only if there would be nothing to do."""

import pytest
from typer.testing import CliRunner

import montestudy
from engine_helpers import parts, python, tables, write
from montestudy import catalog, cli, reporting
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


def test_the_book_is_rendered_again_when_anything_behind_it_changes(
    runs, out, tmp_path, monkeypatch
):
    to, rendered = tmp_path / "output", []

    def render(*_, **__):
        rendered.append(write(to / "_cache" / "book.pdf.digest", "stamp"))
        return [write(to / "book.pdf", "pages")]

    def renders(*more):
        rendered.clear()
        done = CliRunner().invoke(cli.app, ["report", "--out", str(out), "--to", str(to), *more])
        assert (done.exit_code, done.stdout) == (0, f"{to / 'book.pdf'}\n")
        return bool(rendered)

    monkeypatch.setattr(reporting, "render", render)
    monkeypatch.setattr(catalog, "expected_in", lambda _: [NAME])
    monkeypatch.setattr(seals, "SOURCES", tmp_path / "reports")
    changes = [
        lambda: write(tmp_path / "reports" / "assets" / "site.js", "edited"),
        lambda: runs("--seed", "2"),
        (to / "book.pdf").unlink,
        lambda: write(to / "_cache" / "seal.json", "["),
        lambda: renders("--format", "pdf"),
        lambda: monkeypatch.setattr(seals, "code", lambda: "edited"),
    ]
    for change in changes:
        change()
        assert renders()
        assert not renders()

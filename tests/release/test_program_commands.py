"""A script that uses every command, flag, exit status and make target of release 0.1.0."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import montestudy
from montestudy.cli import main
from release.support import (
    HERE,
    assert_released,
    assert_released_rows,
    assert_released_table,
    parts,
)

STUDIES = [
    "mean-variance", "variance-bias", "outliers", "bayes-convergence", "losses",
    "generative-discriminative", "prediction-bias-variance", "consistency",
]  # fmt: skip
ESTIMATES = "--estimate b --method model --rep dataset --by n"
CASES = "--target kind --features u,v,site --categorical site --sizes 30 --reps 5 --seed 2 --jobs 1"
LAYOUTS = {
    "txt": "--separator ; --decimal , --encoding cp1252 --header-row 2",
    "xlsx": "--sheet final",
}


@pytest.fixture
def study(project, monkeypatch, capsys):
    """Run a command, check its exit status, and return what it printed to stdout."""

    def run(command, *more, status=0):
        monkeypatch.setattr(sys, "argv", ["study", *command.split(), *map(str, more)])
        try:
            code = main()
        except SystemExit as stopped:
            code = stopped.code
        printed, errors = capsys.readouterr()
        assert (code or 0) == status, errors
        return printed if status == 0 else printed + errors

    return run


@pytest.fixture(scope="module")
def survey(project):
    return montestudy.run("survey.py", jobs=1, quiet=True)


def test_list():
    printed = subprocess.check_output([sys.executable, "-m", "montestudy", "list"], text=True)
    assert {line.split()[0] for line in printed.splitlines()} >= set(STUDIES)


@pytest.mark.parametrize(
    "command",
    ["list", "new", "run", "summary", "check", "report", "replay", "status", "prune", "compare"],
)
def test_help(study, command):
    assert command in study("--help")
    assert f"study {command}" in study(command, "--help") == study(command, "-h")


def test_new_writes_a_study_that_runs(study):
    study("new fresh")
    study("run fresh.py --reps 3 --jobs 1")
    assert set(montestudy.load("fresh").replicates.rep) == {0, 1, 2}
    assert "fresh.py" in study("new fresh", status=2)


def test_run_status_and_prune(study, tmp_path):
    study("run batch.py coefficients.py --jobs 1 --out", tmp_path)
    for name in ("batch", "coefficients"):
        replicates = pd.read_parquet(tmp_path / name / "replicates.parquet")
        assert_released_table(f"{name}-replicates", replicates, rel=0)

    command = "run batch.py --reps 100 --seed 3 --set n=3 --set scale=4 --methods largest --jobs 1"
    study(command, "--mcse", 0.05, "--max-reps", 900, "--out", tmp_path)
    cell = montestudy.load("batch", out=tmp_path).at()
    assert_released("program/stopped", [cell.reps, cell.measure("bias")])
    before = parts(tmp_path / "batch")
    study("prune coefficients --out", tmp_path)
    assert parts(tmp_path / "batch") == before
    study("prune --out", tmp_path)
    pruned = parts(tmp_path / "batch")
    assert set() < pruned.keys() < before.keys()
    study(command, "--force", "--out", tmp_path)
    assert not parts(tmp_path / "batch").items() & pruned.items()

    assert study("status batch --out", tmp_path).split()[:2] == ["batch", "complete"]
    listed = study("status --out", tmp_path)
    assert all(name in listed for name in (*STUDIES, "batch", "coefficients", "not run"))


def test_a_built_in_study_runs_by_name(study, tmp_path):
    study("run variance-bias --reps 3 --set n=2,3 --methods mle,unbiased --jobs 1 --out", tmp_path)
    manifest = montestudy.load("variance-bias", out=tmp_path).manifest
    fields = "built_in", "as_declared", "file", "command", "factors", "methods"
    assert_released("program/built in", {key: manifest[key] for key in fields})


def test_an_unreachable_scheduler_is_wrong_input(study, tmp_path):
    pytest.importorskip("distributed")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert address in study("run batch.py --scheduler", address, "--out", tmp_path, status=2)


def test_summary(study, survey, tmp_path):
    assert str(survey.at(law="wide", eps=0, method="mean").measure("mse")) in study(
        "summary survey"
    )
    for suffix in ("parquet", "csv", "md", "tex"):
        study("summary survey --out data --to", tmp_path / f"summary.{suffix}")
        assert b"coverage" in (tmp_path / f"summary.{suffix}").read_bytes()
    assert_released_rows("survey-summary", pd.read_parquet(tmp_path / "summary.parquet"))


def test_summary_of_a_table(study, tmp_path):
    flags = "--truth 0.5 --se s --df 9 --reference crude --level 0.9 --null 0.3"
    assert "coverage" in study(f"summary estimates.csv {ESTIMATES} {flags}")
    study(f"summary estimates.csv {ESTIMATES} {flags} --to", tmp_path / "summary.parquet")
    assert_released_rows("summarise-summary", pd.read_parquet(tmp_path / "summary.parquet"))


@pytest.mark.parametrize("suffix", LAYOUTS)
def test_summary_of_intervals_in_any_table(study, suffix, tmp_path):
    flags = f"{ESTIMATES} --truth theta --se s --df dof --lower lo --upper hi --p-value p"
    study(f"summary estimates.{suffix} {flags} {LAYOUTS[suffix]} --to", tmp_path / "s.parquet")
    assert_released_rows("intervals-summary", pd.read_parquet(tmp_path / "s.parquet"))


@pytest.mark.parametrize("suffix", LAYOUTS)
def test_compare(study, suffix, tmp_path):
    flags = f"{CASES} {LAYOUTS[suffix]} --name mine --format none"
    printed = study(f"compare cases.{suffix} {flags} --out", tmp_path, "--to", tmp_path / "pages")
    assert "Test error" in printed
    assert_released_table("compare-replicates", montestudy.load("mine", out=tmp_path).replicates)
    assert not (tmp_path / "pages").exists()


def test_check(study, survey, tmp_path):
    closest, every = study("check survey"), study("check survey --all --out data")
    assert all(word in closest for word in ("The mean is unbiased.", "supported", "inconclusive"))
    assert len(every.splitlines()) > len(closest.splitlines())
    text = Path("survey.py").read_text()
    for right, wrong in [("claims.control", "claims.add"), ("claims.add", "claims.control")]:
        Path("wrong.py").write_text(text.replace(right, wrong))
        study("run wrong.py --set eps=0 --methods mean --jobs 1 --out", tmp_path)
        assert "FAIL" in study("check survey --out", tmp_path, status=1)


def test_replay(study, survey):
    command = "replay survey.py --set law=narrow --set eps=0 --out data --rep"
    value = survey.at(law="narrow", eps=0, method="mean").values()[3]
    assert str(value) in study(command, 3, "--methods", "mean,median")
    assert str(value) not in study(command, 3, "--methods", "mean", "--seed", 8)
    failed = survey.failures.query("law == 'narrow' and eps == 0 and status == 'error'").rep.item()
    assert "too large" in study(command, failed, status=1)


@pytest.mark.parametrize(
    "command",
    [
        "report survey --format html --out data --to pages",
        "report survey.py --format pdf",
        "summary survey --to survey.html",
        "summary survey --to survey.pdf",
        f"compare cases.csv {CASES} --format html",
        f"compare cases.csv {CASES} --format pdf",
    ],
)
def test_a_render_that_fails_has_status_1(study, survey, command, tmp_path, monkeypatch):
    monkeypatch.setenv("QUARTO_PATH", str(tmp_path / "absent"))
    assert "Quarto" in study(command, status=1)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("unheard-of", "unheard-of"),
        ("run --unheard-of", "--unheard-of"),
        ("run absent.py", "absent.py"),
        ("run batch.py --set depth=1", "depth"),
        ("run --set depth=1", "mean-variance"),
        ("replay batch.py", "--rep"),
        ("summary estimates.csv --estimate absent --truth 0", "absent"),
        ("summary --out empty", "mean-variance"),
        ("check --out empty", "mean-variance"),
        ("report --out empty", "mean-variance"),
    ],
)
def test_wrong_input_has_status_2(study, command, named):
    assert named in study(command, status=2)


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
@pytest.mark.parametrize(
    ("target", "commands"),
    [
        ("", ["study run --reps 9", "study report"]),
        ("all", ["study run --reps 9", "study report"]),
        ("run", ["study run --reps 9"]),
        ("html", ["study run --reps 9", "study report --format html"]),
        ("pdf", ["study run --reps 9", "study report --format pdf"]),
        ("check", ["study run --reps 9", "study check"]),
        ("test", ["pytest"]),
        ("lint", ["ruff check", "mypy"]),
        ("bench", ["benchmarks"]),
        ("env", [".venv", "install"]),
        ("clean", ["rm -rf output"]),
        ("help", ["make NAME"]),
        *((name, [f"study run {name} --reps 9", f"study report {name}"]) for name in STUDIES),
    ],
)
def test_make_targets(target, commands):
    arguments = ["make", "-n", "--always-make", *target.split(), "ARGS=--reps 9"]
    environment = {"PATH": os.environ["PATH"]}  # without the flags of a make that runs the tests
    printed = subprocess.check_output(arguments, cwd=HERE.parent.parent, env=environment, text=True)
    assert [command for command in commands if command not in printed] == []

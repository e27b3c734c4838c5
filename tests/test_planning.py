"""Pilots, protocols, and `assert_measure`."""

import re
import subprocess
import tempfile

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

import montestudy
from engine_helpers import edit, picky, run, state, toy, write
from montereport.automatic import Report
from montestudy import Estimate, InputError, RunError, Study, grid
from montestudy.cli import app
from montestudy.testing import assert_measure


def z(x):
    return {"estimate": x.mean(axis=1), "se": x.std(axis=1, ddof=1) / x.shape[1] ** 0.5}


def t(x):
    return z(x) | {"df": x.shape[1] - 1}


def intervals(**changes):
    return toy(True, **{"scenarios": grid(n=5), "methods": {"t": t}, "block": 200} | changes)


def test_a_plan_gives_the_replicates_that_an_mcse_needs(out):
    def plan(study, **options):
        return montestudy.plan(study, out=out, jobs=1, quiet=True, **options)

    table = plan(intervals(main="coverage", reps=1000), mcse=0.005)
    assert (table.reps_needed.item(), table.mcse.item()) == (1900, pytest.approx(0.00689, abs=1e-5))
    (row,) = plan(
        intervals(main="coverage", methods={"z": z, "t": t}), mcse=0.005, pilot_reps=2000
    ).itertuples()
    assert abs(row.reps_needed - 0.8784 * 0.1216 / 0.005**2) < 4 * row.reps_needed_mcse < 1000
    table = plan(intervals(scenarios=grid(n=[5, 50])), mcse=0.01, pilot_reps=2000)
    assert (abs(table.reps_needed - 1e4 / table.n) < 4 * table.reps_needed_mcse).all()
    assert list(table.reps_needed_mcse * table.n / 1e4) == pytest.approx([0.001**0.5] * 2, rel=0.2)
    overhead = table["bytes"] - 48 * table.reps_needed  # three values, each stored twice
    assert (table.seconds > 0).all() and overhead.between(1000, 100_000).all()
    (row,) = plan(intervals(truth=Estimate.of(0, 0.02)), mcse=0.01).itertuples()
    assert np.isnan(row.reps_needed) and "simulated truth" in row.note
    assert not out.exists()


def test_a_pilot_has_other_data_and_names_the_methods_that_fail(out, capsys):
    study = toy(
        methods={"picky": picky, "broken": lambda x: 1 / 0}, setup=lambda rng: {"a": rng.random()}
    )
    table = montestudy.plan(study, pilot_reps=200, out=out, jobs=1)
    assert all(re.fullmatch(r"broken 100%, picky [12]\d%", text) for text in table.failures)
    printed = capsys.readouterr().err
    assert "broken fails every time" in printed and state(out, study).state == "not run"
    call = re.search(r"To see it again: (.*)\)", printed)[1]
    replayed = eval(f"{call}, out=out)")
    assert "picky" in replayed.errors
    real = montestudy.replay(study, replayed.rep, set=replayed.scenario, out=out)
    assert real.setup == replayed.setup and real.data[0] != replayed.data[0]
    with pytest.raises(RunError, match="No protocol was written"):
        montestudy.plan(study, to=out / "protocol.md", out=out, jobs=1)


FILE = '''
    from montestudy import Study, grid

    TRIM = 1


    def draw(rng, n):
        """Normal <b>values</b>."""
        return rng.normal(3, 1, n)


    def trimmed(x):
        return sum(sorted(x)[TRIM:-TRIM]) / (len(x) - 2 * TRIM)


    study = Study(
        name="toy",
        aim="Which is better?",
        scenarios=grid(n=[5, 9]),
        draw=draw,
        methods={"mean": lambda x: x.mean(), "trimmed": trimmed},
        truth=lambda: 3,
        reps=40,
    )
'''


def departures(results):
    design = Report(results).design().replace("\\", "").replace("\N{WORD JOINER}", "")
    return re.findall("^- (.*)", design.partition("Departures from the protocol")[2], re.M)


def test_a_report_lists_each_departure_from_the_protocol(tmp_path, out):
    file, to = write(tmp_path / "toy.py", FILE), tmp_path / "protocol.md"
    command = [
        "plan",
        str(file),
        "--mcse",
        "0.05",
        "--to",
        str(to),
        "--out",
        str(out),
        "--jobs",
        "1",
    ]
    assert "needed for 0.05" in CliRunner().invoke(app, command, catch_exceptions=False).stdout
    text = to.read_text(encoding="utf-8")
    headings = [
        "Aims",
        "Data-generating mechanism",
        "Estimands and targets",
        "Methods",
        "Performance measures",
    ]
    assert re.findall("^## (.*)", text, re.M)[:5] == headings
    assert "±" not in text and r"\<b\>" in text and str(tmp_path) not in text
    assert "Study(" in text
    results = run(file, out)
    (tmp_path / "mine.md").write_text("Notes")
    for name, reason in (("protocol.md", "has been run under it"), ("mine.md", "your own words")):
        with pytest.raises(InputError, match=reason):
            montestudy.plan(file, to=tmp_path / name, out=out, jobs=1)
    assert to.read_text(encoding="utf-8") == text
    assert departures(results) == departures(run(file, out, mcse=0.05)) == []
    assert "follows its protocol" in Report(results).opening()
    assert departures(results.where(method="mean", n=5).exclude("estimate > 3")) == [
        "The rule for excluding replicates is “If a replicate meets the rule 'estimate > 3', it is "
        "left out for that method.”, where the protocol has none.",
        "The study leaves out the method trimmed.",
        "The study leaves out the scenario (n = 9).",
    ]
    edit(file, "TRIM = 1", "TRIM = 2")
    edit(file, "lambda: 3,", "lambda: 3.5, level=0.9,")
    expected = [
        "The seed is 2, where the protocol has 1.",
        "The confidence level is 0.9, where the protocol has 0.95.",
        "The study adds the scenario (n = 7).",
        "The study leaves out the scenario (n = 9).",
        "There are 30 replicates, and not 40, in the scenario (n = 5).",
        "For trimmed, there is a change to TRIM.",
        "There is a change to truth.",
    ]
    options = {"seed": 2, "reps": 30, "set": {"n": [5, 7]}}
    assert departures(run(file, out, **options)) == expected
    to = tmp_path / "later.md"
    montestudy.plan(file, to=to, out=out, jobs=1, **options)  # which cannot undo the first
    assert "had already been run" in to.read_text(encoding="utf-8")
    assert departures(results := run(file, out, **options)) == expected
    assert "later.md (on" in Report(results).design()


@pytest.mark.slow
def test_a_protocol_is_rendered(tmp_path, out, program):
    to = tmp_path / "protocol.pdf"
    montestudy.plan(write(tmp_path / "toy.py", FILE), to=to, out=out, jobs=1)
    text = subprocess.check_output([program("pdftotext"), to, "-"], text=True)
    assert "Normal <b>values</b>." in text and "Number of replicates" in text


def test_a_t_interval_passes_and_a_z_interval_fails(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (row,) = assert_measure(intervals(), "coverage", 0.95, margin=0.01).itertuples()
    assert abs(row.value - 0.95) + 3.3 * row.mcse < 0.01
    study = intervals(methods={"t": t, "z": z})
    with pytest.raises(AssertionError, match=r"false alarm is at most 0\.001") as caught:
        assert_measure(study, "coverage", 0.95, margin=0.01)
    pattern = r"For z at n=5, the coverage is (\S+) ± (\S+) in .* too low.\n +To see one: (.*)"
    value, mcse, call = re.search(pattern, str(caught.value)).groups()
    assert abs(float(value) - (2 * stats.t.cdf(1.96, 4) - 1)) < 4 * float(mcse)
    missed = eval(call).outcomes["z"]
    assert abs(missed["estimate"]) > 1.96 * missed["se"] and "For t" not in str(caught.value)
    assert list(tmp_path.iterdir()) == []


def test_it_may_be_one_sided_and_never_passes_on_doubt():
    def wide(x):
        return t(x) | {"df": 2}

    def gives_up(x):
        return t(x) | {"estimate": np.where(abs(x.mean(axis=1)) > 0.8, np.nan, x.mean(axis=1))}

    assert_measure(intervals(methods={"a": wide}), "coverage", 0.95, margin=0.01, side="below")
    with pytest.raises(AssertionError, match="too high"):
        assert_measure(intervals(methods={"a": wide}), "coverage", 0.95, margin=0.01)
    with pytest.raises(AssertionError, match="fits failed"):
        assert_measure(intervals(methods={"a": gives_up}), "bias", 0, margin=0.05)
    with pytest.raises(AssertionError, match="undecided"):
        assert_measure(intervals(), "coverage", 0.94, margin=0.01, max_reps=800)
    with pytest.raises(InputError, match="cannot be 95"):
        assert_measure(intervals(), "coverage", 95, margin=2)
    with pytest.raises(InputError, match="Did you mean 'coverage'"):
        assert_measure(intervals(), "coverge", 0.95, margin=0.01)
    with pytest.raises(InputError, match="No cell has the coverage"):
        assert_measure(
            Study(name="u", draw=lambda rng: rng.random(), methods={"x": float}),
            "coverage",
            1,
            margin=1,
        )

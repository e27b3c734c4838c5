import re
import shlex

import pytest
from typer.testing import CliRunner

import montestudy
from engine_helpers import cell, first, jitter, picky, run, toy, write
from montestudy import InputError, RunError
from montestudy.cli import app

FILE = """
    from montestudy import Study, grid

    def m(x):
        if x > 0.8:
            raise ValueError(f"cannot fit {x}")
        return x

    study = Study(
        name="toy",
        scenarios=grid(law=["U(0, 1)", "other"], eps=[0.1, 1e-7]),
        draw=lambda rng: rng.random(),
        methods={"m": m},
        reps=30,
    )
"""


def test_replay_rebuilds_the_data_outcomes_and_errors(batched, out):
    study = toy(batched, methods={"first": first, "jitter": jitter, "picky": picky})
    results = run(study, out, seed=7)
    for rep in range(30):
        found = montestudy.replay(study, rep, set={"n": 5}, out=out)
        assert found.data.shape == (5,)
        assert found.data[0] == cell(results, "first", n=5).estimate[rep]
        assert found.outcomes["jitter"]["estimate"] == cell(results, "jitter", n=5).estimate[rep]
        assert ("picky" in found.errors) == (cell(results, "picky", n=5).status[rep] == "error")


def test_the_printed_command_shows_the_failure_again(tmp_path, out, capsys):
    run(write(tmp_path / "my study.py", FILE), out, seed=3, quiet=False)
    message, command = re.search(
        r"The first: (.*)\n.*again: (.*)", capsys.readouterr().err
    ).groups()
    shown = CliRunner().invoke(app, shlex.split(command)[1:])
    assert shown.exit_code == 1
    assert message in shown.output
    assert "raise ValueError" in shown.output


def test_replay_asks_for_one_scenario(out):
    with pytest.raises(InputError, match="--set n=3"):
        montestudy.replay(toy(), 0, out=out)


def test_replay_shows_a_failing_draw(out):
    with pytest.raises(RunError, match=r"(?s)draw fails at n=3, rep 4.*ZeroDivisionError"):
        montestudy.replay(toy(draw=lambda rng: 1 / 0), 4, set={"n": 3}, out=out)

import re
import shlex

import msgspec
import pytest
from typer.testing import CliRunner

import montestudy
from engine_helpers import cell, first, jitter, picky, run, toy, write
from montereport import ResultsError
from montestudy import InputError, RunError, Study, grid
from montestudy.cli import app
from montestudy.runs.request import replay_command

pytestmark = pytest.mark.filterwarnings("ignore:draw does not name")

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


def test_the_replay_of_an_edited_study_says_so(out):
    run(uniform(grid(n=1)), out)
    with pytest.warns(UserWarning, match="as it is now"):
        montestudy.replay(uniform(grid(n=1), lambda x: 2 * x), 0, out=out)


def test_replay_asks_for_one_scenario(out):
    with pytest.raises(InputError, match="--set n=3"):
        montestudy.replay(toy(), 0, out=out)


def test_replay_shows_a_failing_draw(out):
    with pytest.raises(RunError, match=r"(?s)draw fails at n=3, rep 4.*ZeroDivisionError"):
        montestudy.replay(toy(draw=lambda rng: 1 / 0), 4, set={"n": 3}, out=out)


def uniform(scenarios, method=float):
    return Study(
        name="u", scenarios=scenarios, draw=lambda rng: rng.random(), methods={"m": method}, reps=5
    )


@pytest.mark.parametrize("was_run", [True, False])
@pytest.mark.parametrize(
    ("level", "typed"), [(1 / 3, "0.333333"), (0.1 * 3, "0.3"), (1e-7 / 3, "3.33333e-8")]
)
def test_a_level_as_the_tables_print_it_names_that_level(level, typed, was_run, out, fresh):
    study = uniform(grid(p=[level, 0.5]))
    results = run(study, out)
    stored = results.at(p=level).values()
    replayed = montestudy.replay(study, 3, set={"p": typed}, out=out if was_run else fresh)
    assert (replayed.data, replayed.is_in_last_run) == (stored[3], was_run)
    assert results.at(p=float(typed))["p"] == results.at(p=0.5).but(p=float(typed))["p"] == level
    assert results.where(p=[float(typed)]).factors == {"p": [level]}
    shown = CliRunner().invoke(app, ["summary", "u", "--out", str(out), "--where", f"p={typed}"])
    assert f"u (p={level})" in shown.output


@pytest.mark.parametrize("typed", ["0.67", "0.666", "0.6667", "0.6666666667"])
def test_a_level_with_other_digits_is_refused_with_the_level_in_full(typed, out):
    results = run(study := uniform(grid(p=[2 / 3, 0.5])), out)
    with pytest.raises(InputError, match=re.escape(f"--set p={2 / 3}")):
        montestudy.replay(study, 3, set={"p": typed}, out=out)
    with pytest.raises(ResultsError, match=re.escape(f"The nearest is {2 / 3}")):
        results.at(p=float(typed))


def test_levels_that_would_print_alike_are_kept_apart(out):
    study = uniform(grid(p=[1 / 3, 0.5]))
    results = run(study, out, set={"p": ["0.333333", 1 / 3]})
    assert list(results.table("mean").to_frame().p) == ["0.333333", "0.3333333333333333"]
    for level in (0.333333, 1 / 3):
        replayed = montestudy.replay(study, 3, set={"p": str(level)}, out=out)
        assert replayed.data == results.at(p=level).values()[3]


def test_replay_chooses_among_the_scenarios_that_were_run(out):
    study = uniform(grid(n=10, d=[1, 2]) + grid(n=20, d=5))
    results = run(study, out)
    assert montestudy.replay(study, 0, set={"n": 20}, out=out).data == results.at(d=5).values()[0]
    with pytest.raises(InputError, match=r"one of the 2 scenarios, as in: --set n=10 --set d=1\n"):
        montestudy.replay(study, 0, set={"n": 10}, out=out)
    for rep, options in (
        (0, {"set": {"n": 20, "d": 1}}),
        (5, {"set": {"n": 20}}),
        (0, {"set": {"n": 20}, "seed": 99}),
    ):
        assert not montestudy.replay(study, rep, out=out, **options).is_in_last_run


@pytest.mark.parametrize(
    "levels",
    ["[1 / 3, 0.5]", "[-math.inf, 0.0]", "[1, 1.5]", "[' a b', 'c']", "['1,2', '2', '1x']"],
)
@pytest.mark.parametrize("has_file", [True, False])
def test_every_printed_command_gives_the_stored_replicate(levels, has_file, tmp_path, out):
    source = FILE.replace('law=["U(0, 1)", "other"], eps=[0.1, 1e-7]', f"x={levels}")
    source = source.replace("x > 0.8", "x > 0.2")
    file = write(tmp_path / "toy.py", source.replace("from monte", "import math; from monte"))
    results = run(file, out, seed=3)
    record = results.record if has_file else msgspec.structs.replace(results.record, file=None)
    for row in results.failures.to_dict("records"):
        command = replay_command(record, out, {"x": row["x"]}, row["rep"])
        if has_file:
            shown = CliRunner().invoke(app, shlex.split(command)[1:]).output
        else:
            replayed = eval(command, {"montestudy": montestudy, "study": file})
            shown = f"ValueError: {replayed.errors['m']}"
        assert row["message"] in shown
    assert len(results.failures) == len(results.factors["x"])

"""What differs between operating systems. `make test-windows` runs this file too."""

import os
import re
import shlex
import subprocess
import sys
import threading
import venv
from pathlib import Path

import numpy as np
import pytest

import montestudy
from engine_helpers import (
    WINDOWS,
    cell,
    computed,
    edit,
    has_ended,
    python,
    run,
    state,
    tables,
    toy,
    wait_for,
    write,
)
from montereport.io import files
from montestudy import InputError, RunError, grid
from montestudy.declare.source import join_command

only_windows = pytest.mark.skipif(not WINDOWS, reason="only Windows does this")
README = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
EXAMPLE, SHOWN = re.findall(r"```(?:python|output)\n(.*?)```", README, re.DOTALL)[:2]
CP1252 = os.environ | {"PYTHONIOENCODING": "cp1252"}  # as Windows writes redirected output


def printed(*arguments, given=None, **options):
    process = python(*arguments, stdin=subprocess.PIPE, **options)
    shown, said = process.communicate(given)
    assert process.returncode == 0, said
    return shown


@only_windows
@pytest.mark.parametrize("how", ["script", "-c", "stdin"])
def test_the_first_example_needs_no_main_guard(how, tmp_path):
    text = EXAMPLE.replace("run(study)", "run(study, jobs=2)")
    script = write(tmp_path / "première étude" / "example.py", text)
    arguments = {"script": [script], "-c": ["-c", text], "stdin": ["-"]}[how]
    assert printed(*arguments, given=text, cwd=script.parent).split() == SHOWN.split()


STUDY = """
    from montestudy import Study, grid
    from helper import SCALE

    def m(x):
        if x > 1.8:
            print("σ is too large")
            raise ValueError("σ")
        return SCALE * x

    study = Study(
        name="toy", scenarios=grid(law=["t (3 df) & µ"]), draw=lambda rng: rng.normal(),
        methods={"m": m}, reps=60, truth=9,
    )
"""


def test_the_command_works_in_a_folder_with_spaces_and_other_letters(tmp_path):
    home = tmp_path / "José's 研究 2"
    file = write(home / "my code" / "my study.py", STUDY)
    write(file.with_name("helper.py"), "SCALE = 1")
    program = sys.executable
    if WINDOWS:  # where the Python of a virtual environment is a launcher for another
        venv.create(home / "env", system_site_packages=True)
        program = home / "env/Scripts/python.exe"
    variables = CP1252 | dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(home))

    def study(*arguments):
        command = [program, "-m", "montestudy", *arguments, "--out", "my data"]
        return subprocess.check_output(command, cwd=home, env=variables).decode("utf-8")

    assert "σ is too large" in study("run", "my code/my study.py", "--jobs", "2")
    assert {"−", "±"} <= set(study("summary", "toy"))
    assert list(montestudy.load("toy", out=home / "my data").failures.message) == ["ValueError: σ"]
    assert not list(home.glob("montestudy-*"))


def test_a_script_can_print_a_table_to_a_file_in_cp1252(out):
    table = str(run(toy(truth=9.0), out).table("bias"))
    assert "−" in table
    script = "import sys, montestudy; print(montestudy.load('toy', out=sys.argv[1]).table('bias'))"
    assert printed("-c", script, out, env=CP1252) == table.replace("−", "-") + "\n"


def test_a_printed_command_can_be_pasted_into_the_shell(tmp_path):
    words = ["a b", "law=t (3 df) & µ", "n=1,2", "it's", "a|b<c>^", "5%", "@x", "$\\beta$", ""]
    words = [word for word in words if not (WINDOWS and "$" in word)]  # cmd has no single quotes
    command = join_command([*words, Path("my code", "a.py")])
    assert shlex.split(command) == [*words, "my code/a.py"]
    echo = write(tmp_path / "echo.py", "import sys; print(ascii(sys.argv[1:]))")
    line = f'"{sys.executable}" "{echo}" {command}'
    assert subprocess.check_output(line, shell=True, text=True).strip() == ascii(
        shlex.split(command)
    )


def test_line_endings_are_no_change_to_a_study(tmp_path, out):
    file = write(tmp_path / "toy.py", STUDY)
    helper = write(tmp_path / "helper.py", "def unused():\n    pass\nSCALE = 1\n")
    run(file, out)
    for ending, encoding in (("\r\n", "utf-8-sig"), ("\n", "utf-8")):
        for path in (file, helper):
            path.write_text(path.read_text("utf-8-sig"), encoding, newline=ending)
        assert state(out).state == "complete"
        assert computed(file, out) == 0
    edit(helper, "SCALE = 1", "SCALE = 2")
    assert computed(file, out) == 60


def test_a_variable_is_noticed_in_whatever_case_the_code_names_it(out, monkeypatch):
    def m(x, n):
        return float(os.environ[f"scale_{n}"]) if x[0] > 2 else 0.0

    study = toy(scenarios=grid(n=3), methods={"m": m}, reps=300)
    for value in (1, 2):
        monkeypatch.setenv("scale_3", str(value))
        assert set(run(study, out).replicates.estimate) == {0, value}


def test_results_that_are_open_keep_their_numbers_while_a_run_replaces_them(out):
    study = toy(
        measures={"middle": lambda cell: cell.quantile(0.5)},
        exhibits={"sample": lambda rng: {"x": rng.random(3)}},
    )
    earlier = run(study, out, reps=5)
    rows, view = earlier.replicates, earlier.exclude("estimate > 0.5")
    before = len(earlier.exhibits["sample"]), str(view.table("bias"))
    later = run(study, out, reps=8)
    other = run(toy(), out, seed=2, force=True)
    run(toy(), out)
    assert montestudy.prune(out=out) > 0
    first, more = (results.at(method="mean", n=3).values() for results in (earlier, later))
    np.testing.assert_array_equal(first, more[:5])
    assert first[0] != other.at(method="mean", n=3).values()[0]
    assert (len(earlier.exhibits["sample"]), str(view.table("bias"))) == before
    assert earlier.save_view(out / "copy").replicates.equals(rows)


@only_windows
@pytest.mark.parametrize("name", ["summary.parquet", "manifest.json", "exhibits/old.parquet"])
def test_a_table_that_another_program_holds_is_named_and_nothing_is_lost(
    name, out, fresh, monkeypatch
):
    run(toy(exhibits={"old": lambda rng: {"x": [1]}}), out, reps=10)
    before = tables(out)
    with monkeypatch.context() as patch, (out / "toy" / name).open("rb"):
        patch.setattr(files, "WAIT_SECONDS", 0.1)
        with pytest.raises(RunError, match=f"{Path(name).name} is open in another program"):
            run(toy(), out)
        assert tables(out) == before
        assert len(montestudy.load("toy", out=out).replicates) == 40
    assert computed(toy(), out) == 0
    run(toy(), fresh)
    assert tables(out) == tables(fresh)


@only_windows
def test_a_file_that_is_open_for_a_moment_is_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "WAIT_SECONDS", 60)
    old, new = write(tmp_path / "old", "1"), write(tmp_path / "new", "2")
    threading.Timer(0.2, old.open().close).start()
    files.replace(new, old)
    assert old.read_text() == "2"


@only_windows
@pytest.mark.parametrize("name", ["con", "NUL", "aux", "com1"])
def test_the_name_of_a_device_is_refused(name):
    for declared in ({"name": name}, {"exhibits": {name: lambda rng: {"x": [1]}}}):
        with pytest.raises(InputError, match="Windows keeps it for a device"):
            toy(**declared)


def test_other_names_may_be_anything(out):
    methods = {"con": lambda x: 1.0, "CON": lambda x: 2.0, 'a:b*?"<|': lambda x: len("nul")}
    results = run(toy(methods=methods), out)
    assert [set(cell(results, name).estimate) for name in methods] == [{1}, {2}, {3}]


def test_exhibits_must_differ_by_more_than_case():
    with pytest.raises(InputError, match="'curve' and 'Curve' would be one file"):
        toy(exhibits=dict.fromkeys(["curve", "Curve"], lambda rng: {"x": [1]}))


def test_studies_that_differ_by_case_never_share_a_folder(out):
    run(toy(), out)
    before = tables(out)
    if (out / "Toy").exists():
        with pytest.raises(InputError, match="holds the study 'toy'"):
            run(toy(name="Toy"), out, force=True)
    else:
        run(toy(name="Toy"), out)
    assert before.items() <= tables(out).items()


def test_a_real_crash_is_named_and_ends_what_the_method_had_started(tmp_path, out):
    def m(x):
        if x[0] == top:
            child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(300)"])
            (started / str(child.pid)).touch()
            __import__("faulthandler")._read_null()
        return x[0]

    (started := tmp_path / "started").mkdir()
    study = toy(scenarios=grid(n=3))
    x = cell(run(study, out), "first").estimate
    top = x.max()
    (failure,) = run(study.with_methods(m=m), out, jobs=2).failures.itertuples()
    assert (failure.method, failure.rep) == ("m", x.idxmax())
    assert failure.message.endswith("an access violation" if WINDOWS else "SIGSEGV")
    children = [int(path.name) for path in started.iterdir()]
    assert children
    wait_for(lambda: all(map(has_ended, children)))


@pytest.mark.parametrize("separator", ["/", "\\\\"] if WINDOWS else ["/"])
def test_a_bundle_warns_of_a_path_however_it_is_written(separator, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = (tmp_path / "José").as_posix().replace("/", separator)
    write(tmp_path / "helper.py", f'SCALE, PLACE = 1, "{path}"')
    run(write(tmp_path / "toy.py", STUDY), "data")
    with pytest.warns(UserWarning, match="a path of this machine in helper.py"):
        montestudy.bundle("toy", to="a.zip", format="none")


@only_windows
def test_workers_run_the_compiled_learners_of_a_built_in_study(out, fresh):
    levels = {"kind": ["wrong_side"], "distance": [10], "n": [50], "eps": [0, 0.05]}
    assert run("outliers", out, reps=20, set=levels, jobs=2).failures.empty
    run("outliers", fresh, reps=20, set=levels)
    assert tables(out) == tables(fresh)


def test_the_tests_that_are_chosen_for_windows_exist():
    for line in Path(__file__).with_name("windows.txt").read_text(encoding="utf-8").splitlines():
        file, _, test = line.partition("::")
        source = (Path(__file__).parents[1] / file).read_text(encoding="utf-8")
        assert f"def {test.partition('[')[0]}{'(' if test else ''}" in source, line


def test_with_accelerate_one_job_is_a_worker_with_one_thread(out, monkeypatch):
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    built = {"Build Dependencies": {"blas": {"name": "accelerate"}}}
    monkeypatch.setattr(np, "show_config", lambda mode: built)
    study = toy(methods={"m": lambda x: float(os.getenv("VECLIB_MAXIMUM_THREADS", "0"))})
    assert set(montestudy.run(study, out=out, jobs=1, quiet=True).replicates.estimate) == {1}

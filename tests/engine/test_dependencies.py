"""Stored work is reused only if the files, variables and libraries behind it are unchanged."""

import os
import sqlite3
import sys
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import montestudy
from engine_helpers import cell, computed, edit, parts, python, run, state, tables, toy, write
from montestudy import RunError

STUDY = """
from montestudy import Study
def m(x): return f() if x > 0.97 else x  # too rare for a spot check to be sure of
study = Study(
    name="toy", draw=lambda rng: rng.random(), methods={"m": m, "other": float}, reps=200
)
"""


def text(path, k):
    write(path, f"k\n{k}\n")


def parquet(path, k):
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table({"k": [k]}), path)


def database(path, k):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("create table if not exists t (k)")
        connection.execute("insert into t values (?)", [k])


def module(path, k):
    write(path, f"def f(): return {k}")


def another_file(path, k):
    for number in range(k):
        write(path / f"{number}.txt", "")


def another_folder(path, k):
    for number in range(k):
        write(path / f"site {number}" / "cases.txt", "")


# A function `f` that gives the number in a file, that file, and a function that writes it
READERS = {
    "pandas": (
        "import pandas as pd\ndef f(): return pd.read_csv('k' + '.csv').k[0]",
        "k.csv",
        text,
    ),
    "beside the study": (
        "import pathlib\ndef f(): return int(pathlib.Path(__file__).with_name('k').read_text()[2])",
        "k",
        text,
    ),
    "cached": (
        "import functools, numpy\n@functools.cache\ndef f(): return numpy.loadtxt('k', skiprows=1)",
        "k",
        text,
    ),
    "pyarrow": (
        "import pyarrow.parquet as pq\ndef f(): return pq.read_table('k.parquet')['k'][0].as_py()",
        "k.parquet",
        parquet,
    ),
    "a computed name": (
        "import pyarrow.parquet as pq\nN = 1\n"
        "def f(): return pq.read_table(f'tables/k_{N}.parquet')['k'][0].as_py()",
        "tables/k_1.parquet",
        parquet,
    ),
    "duckdb": (
        "import duckdb\ndef f(): return duckdb.sql(\"select k from 'k.csv'\").fetchall()[0][0]",
        "k.csv",
        text,
    ),
    "a quoted name with a space": (
        "import duckdb\ndef f(): return duckdb.sql(\"from 'my data/k.csv'\").fetchall()[0][0]",
        "my data/k.csv",
        text,
    ),
    "a name that is put together with the system's separator": (
        "import pyarrow.parquet as pq\nK = 1\n"
        f"def f(): return pq.read_table(rf'sets{os.sep}k{{K}}.parquet')['k'][0].as_py()",
        "sets/k1.parquet",
        parquet,
    ),
    "sqlite": (
        "import sqlite3\n"
        "def f(): return sqlite3.connect('k.db').execute('select max(k) from t').fetchall()[0][0]",
        "k.db",
        database,
    ),
    "a plugin": (
        "import importlib\ndef f(): return importlib.import_module('plug' + str(1)).f()",
        "plug1.py",
        module,
    ),
    "a loaded plugin": (
        "import importlib, plug2\ndef f(): return importlib.import_module('plug' + str(2)).f()",
        "plug2.py",
        module,
    ),
    "a folder": ("import os\ndef f(): return len(os.listdir('folder'))", "folder", another_file),
    "subfolders": ("import os\ndef f(): return len(os.listdir('sites'))", "sites", another_folder),
}


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("case", "jobs"), [*((case, 1) for case in READERS), ("cached", 2), ("a plugin", 2)]
)
def test_a_file_that_is_not_declared_is_noticed(case, jobs, tmp_path, out, capsys):
    code, name, save = READERS[case]
    file = write(tmp_path / "toy.py", code + STUDY)
    save(tmp_path / name, 2)
    assert cell(run(file, out, jobs=jobs), "m").estimate.max() == 2
    assert (computed(file, out), state(out).state) == (0, "complete")
    save(tmp_path / name, 3)
    assert state(out).state == state(out, file).state == "stale"
    assert 0 < computed(file, out, quiet=False) <= 200  # and none of the other method's
    assert "recomputing m, because of a change to" in capsys.readouterr().err
    large = cell(results := montestudy.load("toy", out=out), "other").estimate > 0.97
    assert set(cell(results, "m").estimate[large]) == {3}


def test_a_cache_that_another_method_filled_counts_too(tmp_path, out):
    code = READERS["cached"][0] + STUDY.replace('"other": float', '"n": lambda x: m(x)')
    text(tmp_path / "k", 2)
    run(file := write(tmp_path / "toy.py", code), out)
    text(tmp_path / "k", 3)
    assert set(run(file, out).replicates.query("estimate > 1").estimate) == {3}


def test_going_back_to_an_earlier_file_computes_nothing(tmp_path, out):
    file = write(tmp_path / "toy.py", READERS["pandas"][0] + STUDY)
    for k in (2, 3):
        text(tmp_path / "k.csv", k)
        run(file, out)
    text(tmp_path / "k.csv", 2)
    assert computed(file, out) == 0
    assert montestudy.load("toy", out=out).replicates.estimate.max() == 2


def test_a_file_that_was_missing_counts_when_it_appears(tmp_path, out):
    file = write(tmp_path / "toy.py", READERS["pandas"][0] + STUDY)
    assert len(run(file, out).failures) == 1
    text(tmp_path / "k.csv", 2)
    assert run(file, out).failures.empty


def test_scratch_files_and_logs_are_no_dependencies(tmp_path, out):
    code = """
import pathlib, tempfile, pyarrow as pa, pyarrow.parquet as pq
def f():
    with open("log.txt", "a") as log: log.write("called")
    pq.write_table(pa.table({"k": [2]}), "scratch.parquet")
    with tempfile.TemporaryDirectory() as folder:
        (path := pathlib.Path(folder, "k")).write_text("1")
        return int(path.read_text()) * pq.read_table("scratch.parquet")["k"][0].as_py()"""
    run(file := write(tmp_path / "toy.py", code + STUDY), out)
    assert (computed(file, out), state(out).state) == (0, "complete")


def test_a_file_that_is_read_at_the_top_shows_in_the_status(tmp_path, out):
    text(tmp_path / "k.csv", 2)
    code = "import pandas as pd\nK = pd.read_csv('k.csv').k[0]\ndef f(): return K"
    run(write(tmp_path / "toy.py", code + STUDY), out)
    text(tmp_path / "k.csv", 3)
    assert state(out).detail == "k.csv changed"


@pytest.mark.parametrize("is_put_back", [False, True])
def test_an_input_that_is_edited_during_a_run_is_never_mixed_in(is_put_back, tmp_path, out, fresh):
    def read(x):
        if x[0] > 1.5 and os.path.exists(flag := "tide"[::-1]):  # noqa: PTH110
            os.remove(flag)  # noqa: PTH107
            code = f"open('k', 'w').write('{1 if is_put_back else 2}')"
            python("-c", f"open('k', 'w').write('2'); {code}").communicate()
        return float(open("k").read())  # noqa: PTH123

    study = toy(methods={"read": read}, inputs=["k"])
    write(tmp_path / "k", "1")
    write(tmp_path / "edit", "")
    with pytest.raises(RunError, match="k changed during the run"):
        run(study, out)
    assert not list(out.glob("*/*.parquet"))
    write(tmp_path / "k", "1")
    assert set(run(study, out).replicates.estimate) == {1}


@pytest.mark.parametrize(
    "code",
    [
        "import os\ndef f(): return float(os.environ.get('MONTESTUDY_K', 1))",
        "from os import getenv\ndef f(): return float(getenv('MONTESTUDY_K') or 1)",
        "from os import environ\nN = 'K'\ndef f(): return float(environ.get(f'MONTESTUDY_{N}', 1))",
    ],
)
def test_an_environment_variable_counts_and_its_value_is_not_kept(code, tmp_path, out, monkeypatch):
    run(file := write(tmp_path / "toy.py", code + STUDY), out)
    monkeypatch.setenv("MONTESTUDY_K", "1234.5678")
    assert "MONTESTUDY_K" in state(out, file).detail
    assert computed(file, out) == 200
    assert montestudy.load("toy", out=out).replicates.estimate.max() == 1234.5678
    assert not any(b"1234.5678" in path.read_bytes() for path in out.rglob("*.json"))
    monkeypatch.delenv("MONTESTUDY_K")
    assert "the environment variable MONTESTUDY_K changed" in state(out).detail
    assert computed(file, out) == 0


class Server:
    """Stands for something outside the process, which no reading of the code can see."""

    value = 1

    def __fingerprint__(self, _):
        return "a connection"

    def __call__(self, x):
        return x[0] / Server.value


def test_every_run_checks_a_sample_of_what_it_reuses(out, monkeypatch):
    study = toy(methods={"m": Server()})
    before = run(study, out).replicates.estimate
    monkeypatch.setattr(Server, "value", 2)
    assert run(study, out).replicates.estimate.equals(before / 2)


def test_a_check_that_fails_deletes_nothing(out, monkeypatch):
    run(study := toy(methods={"m": Server()}), out)
    before = parts(out), tables(out)
    monkeypatch.setattr(Server, "value", "down")
    with pytest.raises(RunError, match=r"(?s)now fails on a stored replicate.*stored work is kept"):
        run(study, out)
    assert (parts(out), tables(out)) == before


def test_a_label_with_brackets_is_no_formula(tmp_path, out):
    text = """
        import statsmodels.api as sm
        from montestudy import Study, grid
        N = 30
        def draw(rng, law):
            return rng.normal(size=9) if law == "N(0,1)" else rng.standard_t(3, 9)
        methods = {"mean": lambda x: x.mean(), "mad": lambda x: sm.robust.mad(x)}
        laws = grid(law=["N(0,1)", "t(3)"])
        study = Study(name="toy", scenarios=laws, draw=draw, methods=methods, reps=N)
    """
    run(file := write(tmp_path / "toy.py", text), out)
    edit(file, "N = 30", "N = 40")
    assert computed(file, out) == 40


def test_a_library_that_only_another_uses_counts(tmp_path, monkeypatch):
    """In processes of their own, since an upgrade does not reach one that is running."""

    def install(name, version, code, needs=""):
        write(shelf / f"{name}.py", code)
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"
        write(shelf / f"{name}-1.dist-info" / "METADATA", metadata)

    def study(*arguments):
        return "".join(python("-B", "-m", "montestudy", *arguments).communicate())

    shelf = tmp_path / "site-packages"
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(shelf), *sys.path]))
    install("upper", "1", "import lower\ndef f(): return lower.K", "Requires-Dist: lower\n")
    install("lower", "1", "K = 2")
    write(tmp_path / "toy.py", "from upper import f" + STUDY)
    study("run", "toy.py", "--jobs", "1")
    install("lower", "2", "K = 3")
    assert "lower was 1 and is 2" in study("status", "toy")
    assert "m, because of a change to the installed lower" in study("run", "toy.py", "--jobs", "1")


SETTINGS = {
    "a call": "import shelf\nshelf.precision(VALUE)",
    "an attribute": "import shelf\nshelf.options.k = VALUE",
    "an imported object": "import shelf\nfrom shelf import options as o\nif True: o.k = VALUE",
    "a variable": "import shelf\nK = VALUE\ncurrent = shelf.get_options()\ncurrent.k = K",
    "a function": "import shelf\ndef configure(k):\n    shelf.precision(k)\nconfigure(VALUE)",
    "a helper": "import shelf, config",
}
SHELF = """
    import types
    options = types.SimpleNamespace(k=0)
    def get_options(): return options
    def precision(k): options.k = k
    def save(): open("saved", "a").write("x")
    def f(): return options.k
"""


@pytest.mark.parametrize("case", SETTINGS)
def test_a_setting_at_the_top_holds_in_workers_and_counts_as_code(case, tmp_path, out, monkeypatch):
    monkeypatch.syspath_prepend(write(tmp_path / "site-packages" / "shelf.py", SHELF).parent)
    monkeypatch.delitem(sys.modules, "shelf", raising=False)
    for value, jobs in (("2", 2), ("3", 1)):
        write(tmp_path / "config.py", f"import shelf\nshelf.precision({value})")
        code = SETTINGS[case].replace("VALUE", value) + "\nshelf.save()\ndef f(): return shelf.f()"
        results = run(write(tmp_path / "toy.py", code + STUDY), out, jobs=jobs)
        assert set(results.replicates.query("estimate > 1").estimate) == {int(value)}
    assert (tmp_path / "saved").read_text() == "xx"  # and no worker wrote it again
    del sys.modules["shelf"]


def test_decimals_precision_holds_in_workers(out, fresh):
    import decimal

    study = toy(methods={"third": lambda x: float(decimal.Decimal(round(1000 * x[0])) / 3)})
    with decimal.localcontext(prec=2):
        run(study, out, jobs=2)
        rounded = run(study, fresh).replicates.estimate
    assert tables(out) == tables(fresh)
    assert not run(study, out).replicates.estimate.equals(rounded)


def test_code_that_numba_has_cached_is_not_used_after_an_edit_to_what_it_calls(tmp_path, out):
    inner = write(tmp_path / "numba_inner.py", "from numba import njit\ng = njit(lambda: 1.0)")
    outer = "import numba\nfrom numba_inner import g\n@numba.njit(cache=True)\ndef f(): return g()"
    write(tmp_path / "numba_outer.py", outer)
    file = write(tmp_path / "toy.py", "from numba_outer import f\nf()" + STUDY)
    assert run(file, out).replicates.estimate.max() == 1
    edit(inner, "1.0", "2.0")
    assert run(file, out).replicates.estimate.max() == 2

"""What makes stored results stale, and what does not."""

import os
import sys
import textwrap

import numpy as np
import pytest

from engine_helpers import cell, computed, edit, python, run, state, tables, toy, write
from montestudy.declare.fingerprint import Fingerprint
from montestudy.engine.loader import load_file
from montestudy.store.keys import Plan

IMPORTS = """
import dataclasses, enum, functools, re, typing
import numpy as np
import pandas as pd
from montestudy import Study
"""
STUDY = '\nstudy = Study(name="toy", draw=lambda rng: rng.random(4), methods={"m": m}, reps=3)\n'

# Each defines a method `m` whose results depend on VALUE.
REACHED = {
    "body": "def m(x): return x[0] * VALUE",
    "lambda": "m = lambda x: x[0] * VALUE",
    "constant": "K = VALUE\ndef m(x): return x[0] * K",
    "helper": "def h(): return VALUE\ndef g(): return h()\ndef m(x): return g()",
    "comprehension": "K = VALUE\ndef m(x): return sum(K * v for v in x)",
    "default": "def m(x, k=VALUE): return k",
    "keyword default": "def m(x, *, k=VALUE): return k",
    "closure": "def make(k): return lambda x: k\nm = make(VALUE)",
    "partial": "def f(x, k): return k\nm = functools.partial(f, k=VALUE)",
    "named partial": """
        def f(x, k): return k
        g = functools.update_wrapper(functools.partial(f, k=VALUE), f)
        def m(x): return g(x)""",
    "array": "A = np.zeros(5000)\nA[2500] = VALUE\ndef m(x): return A.sum()",
    "frame": "D = pd.DataFrame({'a': [VALUE], 'b': ['c']})\ndef m(x): return D.a[0]",
    "dict of functions": "F = {'a': lambda: VALUE}\ndef m(x): return F['a']()",
    "set": "S = {'a', 'b', 'c', 'VALUE'}\ndef m(x): return int(min(S))",
    "pattern": "P = re.compile('VALUE')\ndef m(x): return int(P.pattern)",
    "attribute": "def m(x): return m.k\nm.k = VALUE",
    "recursion": "def f(k): return f(k - 1) if k else VALUE\ndef m(x): return f(2)",
    "globals": "K = VALUE\ndef m(x): return globals()['K']",
    "cached": "@functools.cache\ndef f(k): return f(k - 1) if k else VALUE\nm = lambda x: f(2)",
    "vectorised": "f = np.vectorize(lambda v: v * VALUE)\ndef m(x): return f(x)[0]",
    "dispatch": """
        @functools.singledispatch
        def f(v): return 0
        @f.register
        def _(v: float): return VALUE
        def m(x): return f(0.5)""",
    "instance": """
        class C:
            def __init__(self, k): self.k = k
            def __call__(self, x): return self.k
        m = C(VALUE)""",
    "base class": """
        class B:
            @property
            def k(self): return VALUE
        class C(B): pass
        def m(x): return C().k""",
    "decorated bound method": """
        def logged(f):
            return functools.wraps(f)(lambda self, x: f(self, x))
        class C:
            def __init__(self, k): self.k = k
            @logged
            def fit(self, x): return self.k
        m = C(VALUE).fit""",
    "dataclass": """
        @dataclasses.dataclass(frozen=True, slots=True)
        class C:
            k: int = VALUE
        def m(x): return C().k""",
    "named tuple": "class C(typing.NamedTuple):\n    k: int = VALUE\ndef m(x): return C().k",
    "enum": "class C(enum.Enum):\n    A = VALUE\ndef m(x): return C.A.value",
    "frozen law": "from scipy import stats\nL = stats.norm(VALUE)\ndef m(x): return L.rvs()",
    "estimator": """
        from sklearn.base import clone
        from sklearn.linear_model import Ridge
        from sklearn.pipeline import make_pipeline
        E = make_pipeline(Ridge(alpha=VALUE))
        def m(x): return clone(E).fit(x[:, None], x)[-1].coef_[0]""",
    "own estimator": """
        from sklearn.base import BaseEstimator
        class E(BaseEstimator):
            def fit(self, x, sample_weight=None): return VALUE
        def m(x): return E().fit(x)""",
}
# The same through other files: the study's lines, and the file that holds VALUE.
ELSEWHERE = {
    "from": ("from aid import f\ndef m(x): return f()", "aid.py"),
    "module": ("import aid\ndef m(x): return aid.f()", "aid.py"),
    "getattr": ("import aid\ndef m(x): return getattr(aid, 'f')()", "aid.py"),
    "inner import": ("def m(x):\n    import aid\n    return aid.f()", "aid.py"),
    "inner from": ("def m(x):\n    from kit.aid import f\n    return f()", "kit/aid.py"),
    "inner dotted": ("def m(x):\n    import kit.aid\n    return kit.aid.f()", "kit/aid.py"),
    "folder": ("from kit import aid\ndef m(x): return aid.f()", "kit/aid.py"),
    "dotted": ("import kit.aid\ndef m(x): return kit.aid.f()", "kit/aid.py"),
}
AID = """
    import threading
    UNUSED = threading.Lock()
    K = VALUE
    def f(): return K
"""


def declare(folder, code, value=2, above=""):
    text = above + IMPORTS + textwrap.dedent(code).replace("VALUE", str(value)) + STUDY
    return write(folder / "toy.py", text)


def keys(path):
    return Plan(load_file(path)).keys


@pytest.mark.parametrize("case", REACHED)
def test_a_key_changes_with_what_is_reached_and_not_with_a_comment(case, tmp_path):
    before = keys(declare(tmp_path, REACHED[case]))
    assert keys(declare(tmp_path, REACHED[case], above="# A comment\n\n")) == before
    assert keys(declare(tmp_path, REACHED[case], 3)) != before


@pytest.mark.parametrize("case", [case for case in REACHED if case != "dispatch"])
def test_workers_get_what_is_reached(case, tmp_path, out, fresh):
    file = declare(tmp_path, REACHED[case])
    assert (run(file, out, jobs=2).replicates.status == "ok").all()
    run(file, fresh)
    assert tables(out) == tables(fresh)


@pytest.mark.parametrize("case", ELSEWHERE)
def test_an_edit_in_another_file_recomputes(case, tmp_path, out):
    code, name = ELSEWHERE[case]
    file = declare(tmp_path, code)
    aid = write(tmp_path / name, AID.replace("VALUE", "2"))
    if case in ("getattr", "inner import", "inner dotted"):  # these reach the whole module
        edit(aid, "threading.Lock()", "0")
    assert set(run(file, out, jobs=2).replicates.estimate) == {2}
    edit(aid, "K = 2", "K = 3")
    assert state(out).state == "stale"
    assert set(run(file, out, jobs=2).replicates.estimate) == {3}
    edit(aid, "K = 3", "K = 3  # a comment")
    assert computed(file, out) == 0


def test_keys_are_the_same_in_other_processes(tmp_path):
    files = [declare(tmp_path / str(k), code) for k, code in enumerate(REACHED.values())]
    script = """if True:
        import pathlib, sys
        from montestudy.engine.loader import load_file
        from montestudy.store.keys import Plan
        for name in sys.argv[1:]:
            print(Plan(load_file(pathlib.Path(name))).keys)"""
    process = python("-c", script, *files, env=os.environ | {"PYTHONHASHSEED": "12345"})
    there = dict(zip(REACHED, process.communicate()[0].splitlines(), strict=True))
    assert there == {case: str(keys(file)) for case, file in zip(REACHED, files, strict=True)}


TWO = '''
    from montestudy import Study

    SCALE = 2

    def draw(rng):
        return rng.random(4)

    def scale(x):
        """Scale it."""
        return SCALE * x

    def scaled(x):
        return scale(x)[0]

    def other(x):
        return x[1]

    study = Study(name="toy", draw=draw, methods={"scaled": scaled, "other": other}, reps=10)
'''


@pytest.mark.parametrize(
    ("old", "new", "rows", "said"),
    [
        ("SCALE = 2", "SCALE = 3", 10, "recomputing scaled, because of a change to `SCALE`"),
        ("SCALE * x", "SCALE + x", 10, "recomputing scaled, because of a change to `scale`"),
        ("x[1]", "x[2]", 10, "recomputing other, because of a change to the method's code"),
        ("random(4)", "random(5)", 20, "recomputing other, scaled, because of a change to draw"),
        ("reps=10", "reps=10, seed=2", 20, "because of a change to the seed"),
        ("Scale it.", "Multiply.", 0, "0 computed"),
        ('    """Scale it."""\n', "", 0, "0 computed"),
        ("def other(x):", 'def other(x):\n    """New."""\n    # new\n', 0, "0 computed"),
        ("SCALE = 2", "SCALE = 2\nUNUSED = 1", 0, "0 computed"),
        ("reps=10", "reps=10, truth=0.5", 0, "0 computed"),
    ],
)
def test_an_edit_recomputes_what_it_affects_and_says_why(
    old, new, rows, said, tmp_path, out, fresh, capsys
):
    file = write(tmp_path / "toy.py", TWO)
    run(file, out)
    edit(file, old, new)
    assert computed(file, out, quiet=False) == rows
    assert said in capsys.readouterr().err
    run(file, fresh)
    assert tables(out) == tables(fresh)


def test_a_new_library_version_recomputes(out, monkeypatch, capsys):
    run(toy(), out)
    monkeypatch.setattr(np, "__version__", "99.0")
    assert "and is 99.0" in state(out).detail
    assert computed(toy(), out, quiet=False) == 120
    assert "the version of numpy" in capsys.readouterr().err


def test_a_library_counts_only_for_the_methods_that_use_it(tmp_path, out, monkeypatch):
    write(tmp_path / "site-packages" / "shelf.py", "__version__ = '1'\ndef f(): return 1")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    shelf = __import__("shelf")
    study = toy().with_methods(library=lambda x: shelf.f())
    assert run(study, out).manifest["libraries"]["shelf"] == "1"
    shelf.__version__ = "2"
    assert computed(study, out) == 60
    del sys.modules["shelf"]


def test_a_declared_input_recomputes_when_its_content_changes(tmp_path, out, capsys):
    data = write(tmp_path / "k.txt", "2")
    study = toy(methods={"m": lambda x: float(data.read_text())}, inputs=[data])
    run(study, out)
    data.write_text("2")
    assert computed(study, out) == 0
    data.write_text("3")
    assert "k.txt changed" in state(out).detail
    assert set(run(study, out, quiet=False).replicates.estimate) == {3}
    assert "input 1 (k.txt)" in capsys.readouterr().err


def test_a_new_block_size_is_named(out, capsys):
    run(toy(batched=True), out)
    assert computed(toy(batched=True, block=10), out, quiet=False) == 120
    assert "the block size" in capsys.readouterr().err


def test_a_notebook_cell_is_followed_and_reaches_workers(out):
    notebook = {"__name__": "__main__"}

    def execute(text, number):
        exec(compile(text, f"<cell {number}>", "exec"), notebook)
        return toy(methods={"m": notebook["m"]})

    text = "K = 2\nclass C:\n    def get(self): return K\ndef m(x): return C().get()"
    assert set(run(execute(text, 1), out, jobs=2).replicates.estimate) == {2}
    assert computed(execute(f"\n\n{text}", 2), out) == 0
    assert set(cell(run(execute("K = 3", 3), out, jobs=2), "m").estimate) == {3}


@pytest.mark.parametrize(
    "code",
    [
        "import threading\nL = threading.Lock()\ndef m(x):\n    with L: return 1",
        "f = np.frompyfunc(lambda v: v, 1, 1)\ndef m(x): return f(1)",
        "L = []\nfor _ in range(5000): L = [L]\ndef m(x): return len(L)",
    ],
    ids=["lock", "frompyfunc", "deep"],
)
def test_what_cannot_be_read_is_always_recomputed(code, tmp_path, out):
    file = declare(tmp_path, code)
    for _ in range(2):
        with pytest.warns(UserWarning, match="cannot be checked for changes"):
            assert computed(file, out) == 3


def test_numba_functions_are_followed():
    import numba

    def compiled(k):
        return Fingerprint(f=numba.njit(lambda x: x * k))

    assert compiled(2).parts == compiled(2).parts != compiled(3).parts
    assert "numba" in compiled(2).libraries


def test_a_library_that_a_function_imports_counts_without_loading_its_submodule():
    def method(x):
        from scipy.datasets import face

        return face()

    assert "scipy" in Fingerprint(method=method).libraries
    assert "scipy.datasets" not in sys.modules


def test_our_own_learners_do_not_depend_on_scikit_learn():
    from sklearn.svm import SVC

    from montestudy.models import lda, scored

    assert "sklearn" not in Fingerprint(method=scored(lda)).libraries
    assert "sklearn" in Fingerprint(method=scored(SVC())).libraries


def test_moving_the_file_recomputes_nothing(tmp_path, out):
    file = declare(tmp_path / "here", REACHED["instance"])
    run(file, out)
    assert computed(file.rename(tmp_path / "renamed.py"), out) == 0

"""No edit leaves old results in place, however the code reaches it."""

import shutil
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine_helpers import computed, edit, run, state, tables, toy, write
from montestudy import grid
from montestudy.runs import repeatability
from montestudy.store import spot_check

# Each defines a function `f` of one number, whose result depends on VALUE, which is 1 or 2.
# `far/aid.py` has a VALUE too.
READ = {
    "formula": """
        import numpy as np
        from patsy import dmatrix
        K = VALUE
        def f(x): return dmatrix("~ I(x * K)", {"x": np.array([x])})[0, 1]""",
    "formula in a constant": """
        from patsy import dmatrix
        def bend(x): return [x[0] * VALUE]
        FORMULA = "~ bend(x)"
        def f(x): return dmatrix(FORMULA, {"x": [x]})[0, 1]""",
    "formula in pieces": """
        import numpy as np
        from patsy import dmatrix
        K, NAME = VALUE, "x"
        def f(x): return dmatrix("~ " + f"np.clip({NAME}, 0, K / 3)", {"x": np.r_[x]})[0, 1]""",
    "query": """
        import pandas as pd
        CUT = VALUE
        def f(x): return x * len(pd.DataFrame({"a": [2]}).query("a > @CUT"))""",
    "twin classes": """
        class A1: pass
        class A2: pass
        P = AVALUE()
        def f(x): return x + isinstance(P, A1) - isinstance(P, A2)""",
    "sentinels": """
        S1, S2 = object(), object()
        MODE = SVALUE
        def f(x): return x + (MODE is S1) - (MODE is S2)""",
    "own module": """
        import sys
        def fit_a(x): return x * VALUE
        def f(x): return getattr(sys.modules[__name__], "fit_" + "a")(x)""",
    "numba signature": """
        import numba
        @numba.njit({1: "f4(f4)", 2: "f8(f8)"}[VALUE])
        def f(x): return x / 3""",
    "environment": """
        import os
        os.environ["MONTESTUDY_TEST_K"] = "VALUE"
        def f(x): return x * int(os.environ["MONTESTUDY_TEST_K"])""",
    "patched library": """
        import math
        math.montestudy_test_k = VALUE
        def f(x): return x * math.montestudy_test_k""",
}
# The same, where only running the code can show it
TRIED = {
    "late import": """
        import os, sys
        def f(x):
            sys.path.append(os.path.join(os.path.dirname(__file__), "far"))
            try:
                import aid
            finally:
                sys.path.pop()
            return x * aid.K""",
    "computed name": """
        import inspect
        K = VALUE
        def f(x): return x * inspect.currentframe().f_globals["k".upper()]""",
}
HOLES = READ | TRIED
STUDY = """
from montestudy import Study, grid
def m(x): return f(x) if WHEN else x
study = Study(
    name="toy", draw=lambda rng: rng.random(), methods={"m": m, "other": float}, reps=40,
    scenarios=grid(k=[1, 2]),
)
"""


def declare(folder, case, value, when="True"):
    code = "\n".join(line.removeprefix(" " * 8) for line in HOLES[case].splitlines())
    write(folder / "far" / "aid.py", f"K = {value}")
    return write(
        folder / "toy.py", (code + STUDY).replace("VALUE", str(value)).replace("WHEN", when)
    )


@pytest.mark.parametrize("case", HOLES)
def test_an_edit_recomputes_its_method(case, tmp_path, out, fresh):
    """A close reading finds even an edit that touches one replicate in twenty."""
    when = "x > 0.95" if case in READ else "True"
    run(declare(tmp_path, case, 1, when), out)
    before = tables(out)
    assert computed(declare(tmp_path, case, 1, when), out) == 0
    file = declare(tmp_path, case, 2, when)
    assert state(out).state == state(out, file).state == "stale"
    assert computed(file, out) == 80
    run(file, fresh)
    assert before != tables(out) == tables(fresh)
    assert state(out).state == "complete"


STEPS = st.fixed_dictionaries(
    {
        "value": st.sampled_from([1, 2]),
        "reps": st.sampled_from([3, 12]),
        "set": st.sampled_from([{}, {"k": 1}, {"k": 2}]),
        "methods": st.sampled_from([None, ["m"], ["other"]]),
    }
)


@settings(max_examples=40, derandomize=True, database=None, deadline=None)
@given(case=st.sampled_from(sorted(HOLES)), steps=st.lists(STEPS, min_size=2, max_size=4))
def test_after_any_edits_a_rerun_equals_a_fresh_run(case, steps):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for step in steps:
            options = {key: step[key] for key in ("reps", "set", "methods")}
            run(file := declare(folder, case, step["value"]), folder / "out", **options)
        run(file, folder / "fresh", **options)
        assert tables(folder / "out") == tables(folder / "fresh")


def test_a_level_that_is_a_formula_counts_for_its_own_scenario(tmp_path, out):
    text = """
        import numpy as np
        from patsy import dmatrix
        from montestudy import Study, grid
        def bend(x): return np.minimum(x, 0.9)
        def m(x, f): return dmatrix(f, {"x": np.array([x])})[0, 1]
        study = Study(
            name="toy", draw=lambda rng: rng.random(), methods={"m": m}, reps=20,
            scenarios=grid(f=["bend(x)", "np.sqrt(x)"]),
        )
    """
    run(file := write(tmp_path / "toy.py", text), out)
    assert computed(file, out, set={"f": "np.sqrt(x)"}) == 0
    edit(file, "0.9", "0.99")
    assert computed(file, out) == 20


def test_a_notebook_has_the_net_too(out):
    notebook = {"__name__": "__main__"}

    def execute(text):
        exec(text, notebook)
        return toy(methods={"m": notebook["m"]})

    text = "import inspect\nK = 2\ndef m(x): return x[0] * inspect.currentframe().f_globals['K']"
    run(execute(text), out)
    assert computed(execute("J = 1"), out) == 0
    assert computed(execute("K = 3"), out) == 60


COUNTED = """
    import time
    from pathlib import Path
    from montestudy import Study

    UNUSED = 1

    def m(x):
        with Path(__file__).with_name("calls").open("a") as file:
            file.write("x")
        return {"estimate": x, "clock": time.perf_counter()}

    study = Study(name="toy", draw=lambda rng: rng.random(), methods={"m": m}, reps=200)
"""


def test_the_check_is_small_and_ignores_what_never_repeats(tmp_path, out, monkeypatch):
    file = write(tmp_path / "toy.py", COUNTED)

    def calls():
        (tmp_path / "calls").write_text("")
        assert computed(file, out) == 0
        return len((tmp_path / "calls").read_text())

    run(file, out)
    assert 0 < calls() <= 2 * spot_check.MOST_BLOCKS
    edit(file, "UNUSED = 1", "UNUSED = 2")
    assert 0 < calls() <= 2 * spot_check.MOST_BLOCKS
    monkeypatch.setattr(spot_check, "SECONDS", 0)  # as for a slow method
    edit(file, "UNUSED = 2", "UNUSED = 3")
    assert calls() == 2


def test_a_mismatch_is_named(tmp_path, out, capsys):
    run(declare(tmp_path, "computed name", 1), out)
    run(declare(tmp_path, "computed name", 2), out, quiet=False)
    said = capsys.readouterr().err
    assert "recomputing m, because a sample of its stored results now differs (estimate)" in said


@pytest.mark.parametrize("transfer", [shutil.copytree, shutil.move])
@pytest.mark.parametrize("edited", ["toy.py", "far/aid.py"])
def test_status_follows_a_project_that_was_copied_or_moved(transfer, edited, tmp_path):
    run(declare(tmp_path / "old", "late import", 1), tmp_path / "old" / "results")
    new = Path(transfer(tmp_path / "old", tmp_path / "deep" / "new"))
    assert state(new / "results").state == "complete"
    edit(new / edited, "K", "K + 1" if edited == "toy.py" else "J = K")
    assert state(new / "results").state == state(new / "results", new / "toy.py").state == "stale"


def test_results_whose_code_is_nowhere_are_not_called_complete(tmp_path, out):
    run(file := declare(tmp_path, "sentinels", 1), out)
    file.unlink()
    assert "toy.py is not there" in state(out).detail


def counter(x, seen=[]):  # noqa: B006
    seen.append(x)
    return len(seen)


@pytest.mark.repeats
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_first_run_names_each_method_that_does_not_repeat(jobs, out, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)  # a Dask cluster sets it
    methods = {
        "clock": lambda x: {"estimate": x[0], "seconds": time.perf_counter()},
        "sets": lambda x: ord(next(iter(set("abcdefghijklmnopqrstuvwxyz")))),
        "state": counter,
        "sound": lambda x, rng: rng.choice(x),
    }
    counter.__defaults__[0].clear()
    with pytest.warns(UserWarning, match="again in another process") as caught:
        run(toy(scenarios=grid(n=3), methods=methods, reps=100), out, jobs=jobs)
    said = sorted(str(each.message).partition(" when")[0] for each in caught)
    assert said == [
        "The method 'clock' gave other results (seconds)",
        "The method 'sets' gave other results (estimate)",
        "The method 'state' gave other results (estimate)",
    ]
    with pytest.warns(UserWarning, match="'clock' gave other results"):
        later = run(toy(scenarios=grid(n=3), methods={"clock": methods["clock"]}), out)
    assert len(later.manifest["warnings"]) == 1


@pytest.mark.repeats
def test_the_test_of_repeating_is_made_after_an_interrupted_first_run(out, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    study = toy(methods={"clock": lambda x: time.perf_counter()})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(repeatability, "_repeat", interrupt)
        run(study, out)
    with pytest.warns(UserWarning, match="'clock' gave other results"):
        assert computed(study, out) == 0

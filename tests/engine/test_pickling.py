"""Ordinary code does in a worker what it does in the main process."""

import pytest

from engine_helpers import run, tables, write
from montestudy import RunError

FRAME = """
import numpy as np, pandas as pd
from montestudy import Study, grid
def draw(rng):
    x = rng.uniform(size=40)
    return pd.DataFrame({"x": x, "y": np.exp(x + rng.normal(size=40)), "seen": x < 0.9})
"""
STUDY = """
study = Study(name="toy", draw=draw, methods={"m": m}, reps=4, scenarios=grid(f=["bent(x)"]))
"""
OLS = "import statsmodels.formula.api as smf\n"
CASES = {
    "statsmodels": OLS
    + """
K, CUT = 4, 0.1
def bent(x): return x**POWER
POWER = 2
def m(d, f):
    fit = smf.ols(f"np.log(y) ~ bs(x, df=K) + {f}", d.query("x > @CUT")).fit()
    return {"beta": fit.params}""",
    "lifelines": """
from lifelines import CoxPHFitter
def m(d):
    fit = CoxPHFitter().fit(d, "y", "seen", formula="x + np.sqrt(x)")
    return {"beta": fit.params_, "beta_se": fit.standard_errors_}""",
    "views": """
TABLE = np.sin(np.arange(40 * 31.0)).reshape(40, 31)
COLUMN, REST = TABLE[::-1, 0], TABLE[:, 1:]
def m(d): return {"a": COLUMN @ d.x.to_numpy(), "b": REST.T @ d.x.to_numpy()}""",
    "joblib": """
from joblib import Parallel, delayed
def boot(x): return np.random.choice(x, len(x)).mean()
def m(d): return np.mean(Parallel(2)(delayed(boot)(d.x) for _ in range(2)))""",
    "pool": """
import multiprocessing
def half(x): return x.mean() / 2
def m(d):
    with multiprocessing.get_context("fork").Pool(1) as pool: return pool.apply(half, [d.x])""",
    "own module": """
import sys, threading
UNRELATED = threading.Lock()
def fit_a(d): return d.x.max()
def m(d): return getattr(sys.modules[__name__], "fit_" + "a")(d)""",
    "late import": """
import aid
def m(d): return __import__("la" + "te").f() * aid.J""",
}


@pytest.mark.parametrize("case", CASES)
def test_workers_give_the_bits_of_one_job(case, tmp_path, out, fresh):
    write(tmp_path / "aid.py", "J, HIDDEN = 2, 3")
    write(tmp_path / "late.py", "from aid import HIDDEN\ndef f(): return HIDDEN")
    file = write(tmp_path / "toy.py", FRAME + CASES[case] + STUDY)
    assert "error" not in set(run(file, out, jobs=2).replicates.status)
    run(file, fresh)
    assert tables(out) == tables(fresh)


def test_scikit_learns_settings_reach_workers(tmp_path, out):
    import sklearn

    code = """
import sklearn
def m(d): return sklearn.get_config()["working_memory"]"""
    with sklearn.config_context(working_memory=77):
        results = run(write(tmp_path / "toy.py", FRAME + code + STUDY), out, jobs=2)
    assert set(results.replicates.estimate) == {77}


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_error_in_a_formula_shows_the_users_line_and_none_of_ours(jobs, tmp_path, out):
    code = OLS + 'def m(d): return smf.ols("y ~ np.log(xx)", d).fit().rsquared'
    with pytest.raises(RunError, match=r"(?s)toy\.py.*name 'xx' is not defined") as stopped:
        run(write(tmp_path / "toy.py", FRAME + code + STUDY), out, jobs=jobs)
    assert "montestudy/engine" not in str(stopped.value)
    assert len(str(stopped.value).splitlines()) < 20

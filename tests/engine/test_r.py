"""Methods in R, with the real R. `make test-r` runs those that need it."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import montestudy
from engine_helpers import toy, write
from montestudy import InputError, RunError, Study, grid, r_method, vary
from montestudy.engine.r import installation
from montestudy.models import lda, logistic, two_classes

r = pytest.mark.r
CLASSIFIERS = """
by_lda <- function(s) {
  fit <- MASS::lda(s$x, s$y, method = "mle")
  list(p = unname(predict(fit, rbind(c(0.3, -1), c(-1, 2)))$posterior[, 2]))
}
by_glm <- function(s) {
  fit <- glm(s$y > 0 ~ s$x, family = binomial, control = list(epsilon = 1e-14))
  list(beta = unname(coef(fit)))
}
"""
STUDY = """
from montestudy import Study, grid, r_method
study = Study(
    name="mixed", scenarios=grid(n=[5, 9]), draw=lambda rng, n: rng.normal(size=n), reps=30,
    methods={"a": r_method("a.R", "fit"), "b": r_method("b.R", "fit"), "c": lambda x: x.mean()},
)
"""


@pytest.fixture
def method(tmp_path):
    return lambda code, name="f": r_method(write(tmp_path / f"{name}.R", code), name)


@pytest.fixture
def mixed(tmp_path):
    write(tmp_path / "a.R", 'source("cut.R")\nfit <- function(x) mean(x, trim = CUT)')
    write(tmp_path / "cut.R", "CUT <- 0.2")
    write(tmp_path / "b.R", "fit <- function(x) MASS::huber(x)$mu + rnorm(1)")
    return write(tmp_path / "mixed.py", STUDY)


def run(study, out, **options):
    return montestudy.run(study, out=out, **{"jobs": 1, "quiet": True} | options)


def call(method, data, **factors):
    return method(data, rng=np.random.default_rng(0), **factors)


def keys(results):
    return results.record.scenarios[0].keys


def test_without_r_the_message_says_how_to_get_it(method, tmp_path, monkeypatch):
    monkeypatch.setenv("R_HOME", str(tmp_path))
    monkeypatch.setattr(installation, "home", installation.home.__wrapped__)
    with pytest.raises(InputError, match=r"needs R, which was not found.*r-base rpy2"):
        method("f <- function(x) 1")


@r
def test_mass_and_glm_agree_with_our_learners_in_each_replicate(tmp_path, out):
    file, at = write(tmp_path / "c.R", CLASSIFIERS), np.array([[0.3, -1], [-1, 2]])

    def our_logistic(sample):
        rule = logistic(sample.x[None], sample.y[None])
        return {"beta": np.append(rule.intercept, rule.slope)}

    methods = {
        "MASS": r_method(file, "by_lda"),
        "glm": r_method(file, "by_glm"),
        "lda": lambda s: {"p": lda(s.x[None], s.y[None]).posterior(at)[0, :, 1]},
        "logistic": our_logistic,
    }
    study = Study(name="two", draw=lambda rng: two_classes().draw(rng, 150), methods=methods)
    results = run(study, out, reps=100)
    assert results.failures.empty
    for theirs, ours, outcome in (("MASS", "lda", "p"), ("glm", "logistic", "beta")):
        found, expected = (results.at(method=name).values(outcome) for name in (theirs, ours))
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-8)
        assert len(np.unique(found[:, 0])) == 100


@r
@pytest.mark.witness
def test_the_bits_do_not_depend_on_the_jobs(mixed, out, fresh):
    one, two = run(mixed, out), run(mixed, fresh, jobs=2)
    assert not one.record.warnings
    assert one.record.files == two.record.files
    again = montestudy.replay(mixed, 7, set={"n": 5}, out=out)
    assert again.outcomes["b"]["estimate"] == one.at(method="b", n=5).values()[7]


@r
def test_the_generator_is_seeded_afresh_from_the_stream(method, out):
    study = toy(methods={"f": method("f <- function(x) runif(1)")}, scenarios=grid(n=3))
    values = run(study, out, reps=1000).at().values()
    assert len(set(values)) == 1000
    assert stats.kstest(values, "uniform").pvalue > 0.001
    assert not np.isin(run(study, out, reps=20, seed=2).at().values(), values).any()


@r
def test_an_edit_recomputes_only_its_method(mixed, tmp_path, out):
    before = run(mixed, out)
    write(tmp_path / "b.R", "# Noisy\nfit <- function(x)\n  MASS::huber(x)$mu+rnorm(1)")
    assert keys(run(mixed, out)) == keys(before)
    write(tmp_path / "cut.R", "CUT <- 0.4")
    assert "cut.R changed" in montestudy.status("mixed", out=out)[0].detail
    after = run(mixed, out)
    assert [name for name in "abc" if keys(after)[name] != keys(before)[name]] == ["a"]
    assert after.at(method="a", n=5).mean().value != before.at(method="a", n=5).mean().value


@r
def test_an_edit_is_seen_without_declaring_the_study_again(method, tmp_path, out):
    study = toy(methods={"f": method("f <- function(x) 1")})
    run(study, out)
    write(tmp_path / "f.R", "f <- function(x, n) n")
    assert run(study, out).at(n=5).mean().value == 5


@r
def test_versions_are_recorded_and_count(mixed, out, monkeypatch):
    before = run(mixed, out)
    printed = installation.ask(
        "-e", "cat(format(getRversion()), packageDescription('MASS')$Version)"
    )
    assert [before.record.libraries[x] for x in ("R", "R package MASS")] == printed[0].split()
    monkeypatch.setitem(installation._versions(), "R package MASS", "99")
    assert "R package MASS was" in montestudy.status("mixed", out=out)[0].detail
    after = run(mixed, out)
    assert [name for name in "abc" if keys(after)[name] != keys(before)[name]] == ["b"]


@r
def test_errors_and_warnings_are_recorded(method, out):
    code = 'f <- function(x) { if (x[1] > 1) stop("too large"); log(x[1]) }'
    study = toy(methods={"f": method(code), "first": lambda x: x[0]}, scenarios=grid(n=3))
    rows = run(study, out, reps=100).replicates
    x, own = rows.query("method == 'first'").estimate.to_numpy(), rows.query("method == 'f'")
    assert own.status.tolist() == np.select([x > 1, x < 0], ["error", "warning"], "ok").tolist()
    assert set(own.message.dropna()) == {"RError: too large", "RWarning: NaNs produced (in log)"}


@r
def test_a_missing_package_stops_the_run_and_is_named(method, out):
    with pytest.raises(RunError, match=r"no package called .absentpkg"):
        run(toy(methods={"f": method("library(absentpkg)\nf <- function(x) 1")}), out)


@r
@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("f <- function(x) {\n 1 +* 2 }", r"f\.R:2"),
        ("g <- function(x) 1", "has no `f <- function"),
        ("f <- function() 1", "must take the data first"),
        ("f <- function(x, size) 1", "'size' of method 'f' names no factor"),
    ],
)
def test_mistakes_are_found_before_the_run(code, cause, method):
    with pytest.raises(InputError, match=cause):
        toy(methods={"f": method(code)})


@r
def test_factors_and_parameters_go_by_name(method, out):
    f = method("f <- function(x, n, lambda = 7, max.iter = 2, ...) n * lambda + max.iter")
    results = run(toy(methods={"f": f, "g": vary(f, **{"lambda": [1, 10]})}), out, reps=2)
    assert [cell.mean().value for cell in results.cells(n=5)] == [37, 7, 52]
    with pytest.raises(InputError, match="lamda"):
        vary(f, lamda=[1])


@r
def test_data_arrive_as_r_has_them(method):
    frame = pd.DataFrame(
        {
            "x": [0.5, np.nan],
            "k": pd.array([None, 2**40], "Int64"),
            "g": pd.Categorical(["b", None], ["b", "a"]),
            "s": ["é", None],
            "b": pd.array([True, None], "boolean"),
        },
        pd.Index([7, 8], name="id"),
    )
    data = {"frame": frame, "m": np.arange(6).reshape(2, 3), "v": pd.Series({"a": 1.0, "b": 2.0})}
    code = """f <- function(d) {
      frame <- data.frame(
        id = c(7, 8), x = c(0.5, NA), k = c(NA, 2^40), g = factor(c("b", NA), c("b", "a")),
        s = c("\\u00e9", NA), b = c(TRUE, NA))
      c(identical(d$frame, frame), identical(d$m, rbind(c(0, 1, 2), c(3, 4, 5))),
        identical(d$v, c(a = 1, b = 2)), identical(d$rest, list(1, "a", NULL, c(TRUE, FALSE))))
    }"""
    assert call(method(code), data | {"rest": (1, "a", None, [True, False])}).tolist() == [True] * 4


@r
def test_a_missing_number_is_no_category(method):
    code = "f <- function(d) nobs(lm(y ~ factor(site), d))"
    assert call(method(code), pd.DataFrame({"y": range(6), "site": [1, 2, np.nan] * 2})) == 4


@r
@pytest.mark.parametrize("code", ["{0}\nf <- function(d) {1}", "f <- function(d) {{ {0}; {1} }}"])
def test_one_files_options_do_not_reach_another(method, code):
    fit, data = "coef(lm(y ~ g, d))[[2]]", pd.DataFrame({"y": [0, 0, 1, 1], "g": list("aabb")})
    summed = method(code.format('options(contrasts = c("contr.sum", "contr.poly"), own = 1)', fit))
    usual = method(f'g <- function(d) {fit} + getOption("own", 0)', "g")
    found = [call(each, data) for each in (summed, usual, summed, usual)]
    assert found == pytest.approx([-0.5, 1, -0.5, 1])


@r
def test_a_sourced_file_is_followed_or_refused(method, tmp_path, out):
    helper = write(tmp_path / "R" / "k.R", "K <- 1")
    study = toy(methods={"f": method('source(file.path("R", "k.R"))\nf <- function(x) K')})
    run(study, out)
    write(helper, "K <- 2")
    assert run(study, out).at(n=5).mean().value == 2
    hidden = method(f'path <- "{helper}"\nsource(path)\ng <- function(x) K', "g")
    with pytest.raises(RunError, match=r"cannot source .*k\.R") as stopped:
        run(toy(methods={"g": hidden}), out)
    assert "embedded.py" not in str(stopped.value)


@r
def test_a_message_is_a_warning(method, out):
    study = toy(methods={"f": method('f <- function(x) { library(MASS); message("singular"); 1 }')})
    assert set(run(study, out).replicates.message) == {"RWarning: singular"}


@r
def test_values_come_back_as_outcomes(method):
    code = """f <- function(x) list(
      one = c(x = 2), beta = c(a = 1, b = NA), lone = as.list(c(a = 3)), k = NA_integer_,
      flag = NA, yes = TRUE, model = factor("z"), none = NA_character_, column = cbind(1:2),
      m = rbind(1:2, 3:4))"""
    expected = {"one": 2, "beta": {"a": 1, "b": np.nan}, "lone": {"a": 3}, "k": np.nan}
    expected |= {"flag": np.nan, "yes": True, "model": "z", "none": None, "column": [1, 2]}
    np.testing.assert_equal(call(method(code), 0), expected | {"m": [[1, 2], [3, 4]]})
    assert call(method("f <- function(x) c(p_value = 0.5)"), 0) == {"p_value": 0.5}


@r
def test_a_batch_is_a_matrix_with_a_row_for_each_data_set(method, out):
    methods = {"r": method("f <- function(x) rowMeans(x)"), "python": lambda x: x.mean(axis=1)}
    results = run(toy(True, methods=methods), out)
    np.testing.assert_allclose(*(cell.values() for cell in results.cells(n=5)), atol=1e-14)


@r
def test_a_bundle_holds_the_r_files_and_verifies_elsewhere(mixed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(mixed, "data")
    zipfile.ZipFile(montestudy.bundle("mixed", "b.zip", format="none")).extractall("there")
    assert "# R package MASS" in (tmp_path / "there/mixed/requirements.txt").read_text()
    for file in tmp_path.glob("*.R"):
        file.unlink()
    command = [sys.executable, "-m", "montestudy", "verify", "mixed", "--all"]
    assert subprocess.check_output(command, cwd="there/mixed", text=True).startswith("Same bits")


@r
def test_the_guide_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs" / "from-r.md").read_text(encoding="utf-8")
    in_r, in_python = re.findall(r"^```\w+\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    write(tmp_path / "robust.R", in_r)
    exec(in_python, names := {})
    huber = run(names["study"], "data", reps=300).at(n=100, method="huber", k=1)
    assert (huber.but(method="ols").mse() / huber.mse()).lower > 1

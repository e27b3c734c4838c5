"""A program written against release 0.1.0 keeps working, and gets the same numbers.

This file has the functions and classes. The models and the commands have files beside it.
"""

import json
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import montereport
import montestudy
from montestudy import Cell, Check, Claims, Estimate, InputError, Results, RunError, Study, grid
from release.support import (
    assert_released,
    assert_released_rows,
    assert_released_table,
    assert_same_table,
    load_study,
    parts,
)

pytestmark = pytest.mark.usefixtures("project")

QUIETLY = {"jobs": 1, "quiet": True}
SETTINGS = [
    "name", "aim", "seed", "reps", "precision", "factors", "methods", "batched", "shared", "level",
    "null", "reference", "baseline", "quantiles", "main", "outcomes", "vectors", "exhibits",
    "declared_seed", "built_in", "as_declared", "command",
]  # fmt: skip
ESTIMATES = {"estimate": "b", "method": "model", "rep": "dataset", "by": ["n"]}
CASES = {"target": "kind", "features": ["u", "v", "site"], "categorical": ["site"], "sizes": [30]}
LAYOUTS = {
    "txt": {"separator": ";", "decimal": ",", "encoding": "cp1252", "header_row": 2},
    "xlsx": {"sheet": "final"},
}


@pytest.fixture(scope="module")
def survey(project):
    return montestudy.run("survey.py", **QUIETLY)


@pytest.fixture(scope="module")
def coefficients(project):
    return montestudy.run(Path("coefficients.py"), **QUIETLY)


@pytest.fixture(scope="module")
def batch(project):
    return montestudy.run("batch.py", **QUIETLY)


@pytest.fixture(params=["survey", "coefficients", "batch"])
def results(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def cell(survey):
    return survey.at(law="narrow", eps=0, method="mean")


def uniform(rng):
    return rng.random()


def small(**changes):
    arguments = {"name": "small", "draw": uniform, "methods": {"same": lambda u: u}, "reps": 5}
    return Study(**arguments | changes)


# The tables


def test_replicates(results):
    assert_released_table(f"{results.name}-replicates", results.replicates, rel=0)
    start = [*results.factors, "method"]
    assert list(results.replicates.columns[: len(start)]) == start


def test_summary(results):
    assert_released_rows(f"{results.name}-summary", results.summary)
    assert results.summary.set_index([*results.factors, "method"]).index.is_monotonic_increasing


def test_contrasts(survey, batch):
    assert_released_rows("survey-contrasts", survey.contrasts)
    assert_released_rows("batch-contrasts", batch.contrasts)


def test_failures(survey):
    assert_released_table("survey-failures", survey.failures, rel=0)


def test_claims_and_verdicts(survey):
    assert_released_table("survey-claims", survey.claims)
    assert_released_table("survey-verdicts", survey.verdicts)


def test_exhibits(survey):
    assert list(survey.exhibits) == ["example", "scales"]
    assert_released_table("survey-example", survey.exhibits["example"], rel=0)
    assert list(survey.exhibits["scales"].scale) == [1, 2]


def test_any_parquet_reader_opens_the_tables(survey):
    for table in ("replicates", "summary", "contrasts", "failures", "claims"):
        assert_same_table(pd.read_parquet(f"data/survey/{table}.parquet"), getattr(survey, table))
    example = pd.read_parquet("data/survey/exhibits/example.parquet")
    assert_same_table(example, survey.exhibits["example"])


# The manifest


def test_the_manifest_has_the_settings(results):
    manifest = results.manifest
    assert isinstance(manifest, dict)
    assert manifest == json.loads((results.folder / "manifest.json").read_bytes())
    assert_released(f"program/{results.name} settings", {key: manifest[key] for key in SETTINGS})
    fields = "levels", "reps", "block", "truth", "skips", "lacks"
    scenarios = [{key: scenario[key] for key in fields} for scenario in manifest["scenarios"]]
    assert_released(f"program/{results.name} scenarios", scenarios)


def test_the_manifest_has_the_provenance(survey):
    def is_text_by_name(found):
        return type(found) is dict and {type(x) for x in (*found, *found.values())} == {str}

    manifest = survey.manifest
    assert type(manifest["format"]) is int
    assert manifest["format"] >= 1
    assert manifest["montestudy"] == montestudy.__version__
    assert {type(manifest[key]) for key in ("analysis", "declared_design", "machine")} == {str}
    assert Path(manifest["file"]).samefile("survey.py")
    assert manifest["code"] == Path("survey.py").read_text()
    assert all(is_text_by_name(manifest[key]) for key in ("sources", "inputs", "libraries"))
    assert manifest["file"] in manifest["sources"]
    assert [Path(file).name for file in manifest["inputs"]] == ["shift.txt"]
    assert manifest["libraries"].keys() >= {"python", "numpy", "scipy"}
    assert manifest["libraries"]["numpy"] == np.__version__
    assert manifest["depends"].keys() == set(survey.methods)
    assert all(map(is_text_by_name, manifest["depends"].values()))
    for scenario in manifest["scenarios"]:
        assert is_text_by_name(scenario["keys"])
        assert scenario["keys"].keys() == set(survey.methods) - set(scenario["skips"])
    assert is_text_by_name(manifest["files"])
    tables = "replicates", "summary", "contrasts", "failures", "claims", "exhibits/example"
    assert manifest["files"].keys() >= {f"{table}.parquet" for table in tables}
    timing = manifest["timing"]
    assert datetime.fromisoformat(timing["finished"]).tzinfo
    assert min(timing["simulation_seconds"], timing["worker_seconds"]) >= 0


def test_the_manifest_names_the_outcomes_that_a_scenario_lacks(tmp_path):
    methods = {"some": lambda u, k: dict.fromkeys(["a", "b"][:k], u)}
    study = small(scenarios=[{"k": 1}, {"k": 2}], methods=methods)
    results = montestudy.run(study, out=tmp_path, **QUIETLY)
    assert [s["lacks"] for s in results.manifest["scenarios"]] == [{"some": ["b"]}, {}]
    assert list(results.replicates.b.isna()) == [True] * 5 + [False] * 5
    assert results.manifest["file"] is results.manifest["command"] is None


# Study and grid


def test_the_defaults_of_a_study(tmp_path):
    study = Study(name="small", draw=lambda rng: rng.random(), methods={"same": lambda u: u})
    results = montestudy.run(study, out=tmp_path, **QUIETLY)
    assert_released("program/defaults", {key: results.manifest[key] for key in SETTINGS})
    assert_released("program/default stream", results.at().values()[[0, 1, 999]], rel=0)
    batched = study.replace(batched=True, draw=lambda rng, size: rng.random(size))
    values = montestudy.run(batched, out=tmp_path, **QUIETLY).at().values()
    assert_released("program/default block", values[[0, 249, 250, 999]], rel=0)


def test_a_study_is_copied_and_never_changed():
    study = load_study("survey", "programs")
    assert study.factors == ["law", "n", "eps", "centred"]
    assert (study.replace(reps=3).reps, study.reps) == (3, 120)
    assert {scenario["n"] for scenario in study.with_levels(n=[5, 6]).scenarios} == {5, 6}
    assert list(study.with_methods("mean", first=lambda x: x[0]).methods) == ["mean", "first"]
    assert list(study.with_methods(first=lambda x: x[0]).methods) == [*study.methods, "first"]
    with pytest.raises(AttributeError):
        study.reps = 3
    with pytest.raises(TypeError):
        Study("small", uniform, {"same": lambda u: u})
    with pytest.raises(InputError, match="n must be 4 or more"):
        study.with_levels(n=2)


def test_grids():
    square = grid(n=[10, 100], d=[2, 20])
    joined = square.where(lambda n, d: n > d) + grid(n=1000, d=200)
    assert isinstance(joined, list)
    assert joined == [{"n": n, "d": d} for n, d in [(10, 2), (100, 2), (100, 20), (1000, 200)]]
    assert grid(law={"b": uniform, "a": 2.0}) == [{"law": "b"}, {"law": "a"}]
    assert grid(k=range(2), x=np.array([0.5])) == [{"k": 0, "x": 0.5}, {"k": 1, "x": 0.5}]


@pytest.mark.parametrize(
    ("truth", "of_one", "of_two"),
    [
        (0.5, {"only": 0.5}, {"estimate": 0.5}),
        (lambda k: k / 4, {"only": 0.5}, {"estimate": 0.5}),
        (lambda method: {"one": 1.0}.get(method), {"only": 1}, {}),
        (lambda outcome: len(outcome), {"only": 4}, {"estimate": 8, "other": 5}),
        ({"one": 1.0, "two": {"other": lambda k: k}}, {"only": 1}, {"other": 2}),
        ({"other": 3.0, "only": {"one": 4.0}}, {"only": 4}, {"other": 3}),
    ],
)
def test_each_form_of_truth(truth, of_one, of_two, tmp_path):
    methods = {
        "one": lambda u: {"only": u},
        "two": lambda u: pd.Series({"estimate": u, "other": u}),
    }
    study = small(scenarios=grid(k=2), methods=methods, truth=truth)
    found = montestudy.run(study, out=tmp_path, **QUIETLY).manifest["scenarios"][0]["truth"]
    assert (found.get("one", {}), found.get("two", {})) == (of_one, of_two)


def test_a_lone_p_value_is_judged_by_its_power(tmp_path):
    study = small(methods={"test": lambda u: {"p_value": u}}, level=0.5)
    results = montestudy.run(study, out=tmp_path, **QUIETLY)
    assert results.manifest["main"] == ["p_value", "power"]
    assert_released("program/power", results.at().measure("power", "p_value"))


# Results, Cell and Estimate


def test_results(survey):
    assert isinstance(survey, Results)
    assert (survey.name, survey.folder.resolve()) == ("survey", Path("data/survey").resolve())
    assert survey.factors == {"law": ["narrow", "wide"], "n": [8], "eps": [0.1, 0], "centred": [0]}
    assert survey.methods == ["median", "mean", "resampled", "jittered", "picky"]
    assert len(survey.cells()) == 18
    chosen = survey.cells(eps=0, method=["jittered", "median"])
    assert [(cell["law"], cell["method"]) for cell in chosen] == [
        ("narrow", "median"),
        ("narrow", "jittered"),
        ("wide", "median"),
    ]


def test_a_cell_and_its_values(cell):
    assert isinstance(cell, Cell)
    assert cell.levels == {"law": "narrow", "n": 8, "eps": 0, "centred": False, "method": "mean"}
    assert (cell["n"], cell["method"], cell.reps) == (8, "mean", 120)
    picky = cell.but(method="picky", law="wide")
    assert picky.levels == cell.levels | {"method": "picky", "law": "wide"}
    assert cell.values().shape == (120,)
    found = {
        "first": cell.values("spread", 3),
        "function": cell.values(outcome=lambda estimate, se: estimate / se, limit=3),
        "vector": cell.but(method="resampled").values("ends", 2),
        "failed": np.flatnonzero(np.isnan(picky.values())),
    }
    assert_released("program/values", found, rel=0)


def test_the_estimates_of_a_cell(cell):
    assert isinstance(cell.mean(), Estimate)
    found = {
        "mean": [
            cell.mean(),
            cell.mean("se"),
            cell.mean(outcome=lambda estimate, se: estimate / se),
        ],
        "with failures": cell.but(method="picky").mean(),
        "mse": [cell.mse(), cell.mse(outcome="spread")],
        "quantile": [cell.quantile(0.5), cell.quantile(p=0.8, outcome="se")],
        "share": [cell.share_below(0.5), cell.share_below(bound=0.3, outcome=lambda se: se)],
        "minimum": [cell.minimum(), cell.minimum(outcome="se")],
        "measure": [cell.measure("coverage"), cell.measure(measure="bias", outcome="spread")],
        "theory": [cell.theory("variance"), cell.theory(measure="mean", outcome="se")],
        "variance": [cell.variance().value, cell.variance(outcome="spread").value],
        "printed": [str(cell.mean()), repr(cell.mean()), f"{cell.measure('coverage')}"],
    }
    assert_released("program/estimates", found)
    errors = [cell.variance().mcse, cell.variance(outcome="spread").mcse]
    assert_released("program/mcse of a variance", errors, rel=0.02)


def test_arithmetic_carries_the_error(cell):
    a, b = cell.mean(), cell.but(method="median").mean()
    shared, apart = cell.but(eps=0.1).mean(), cell.but(law="wide").mean()
    found = {
        "paired": [a + b, a - b, a * b, a / b, shared - a],
        "independent": apart - a,
        "with numbers": [a + 1, 1 + a, a - 1, 1 - a, a * 2, np.float64(2) * a, a / 2, 2 / a],
        "alone": [a**2, -a, abs(-a), a.log()],
        "slope": montestudy.slope(x=[1, 2, 4], y=[a, shared, apart]),
        "of measures": (cell.measure("mse") / cell.but(method="median").measure("mse")).value,
    }
    assert_released("program/arithmetic", found)


def test_claim_helpers(cell):
    claims = Claims()
    assert claims == []
    claims.add("True.", figure="fig-one")(lambda results: [])
    claims.control("False.", figure="fig-two")(lambda results: [])
    assert len(claims) == 2
    checks = [
        montestudy.equals(estimate=cell.mean(), theory=0.5, margin=1, allowance=0.1, what="mean"),
        montestudy.above(estimate=cell.mean(), bound=0, what="mean"),
        montestudy.below(estimate=cell.mean(), bound=1, what="mean"),
    ]
    assert all(isinstance(check, Check) for check in checks)


# A Series, read by position


def test_a_series_has_columns_and_rows_by_position(coefficients):
    rows = dict(list(coefficients.replicates.groupby("method")))
    for name in ("beta_1", "beta_2"):
        assert list(rows["labelled"][name]) == list(rows["bare"][name])
    summary = coefficients.summary.query("method == 'labelled' and outcome == 'beta_1'")
    bias = summary.set_index("measure").loc["bias"]
    assert (bias.value, bias.theory) == (pytest.approx(rows["bare"].beta_1.mean() - 3), 0)
    assert coefficients.manifest["main"] == ["beta_1", "bias"]
    assert_released_table("coefficients-claims", coefficients.claims)


def test_a_cell_reads_a_series_by_position(coefficients):
    cell = coefficients.at(method="labelled")
    found = {
        "values": [cell.values("beta_1", 2), cell.values("beta", 2)],
        "mean": [cell.mean("beta_1"), cell.mean(lambda beta_1, beta_2: beta_1 - beta_2)],
        "spread": [cell.mse("beta_1"), cell.variance("beta_1").value],
        "order": [cell.quantile(0.5, "beta_1"), cell.share_below(3, "beta_1")],
        "minimum": cell.minimum("beta_1"),
        "measure": [cell.measure("bias", "beta_1"), cell.measure("mse", "beta")],
        "theory": [cell.theory("variance", name) for name in ("beta_1", "beta_2", "beta")],
    }
    assert_released("program/series", found)


def test_a_replay_reads_a_series_by_position(coefficients):
    found = montestudy.replay("coefficients.py", 4)
    assert [found.outcomes["labelled"][name] for name in ("beta_1", "beta_2")] == list(found.data)
    assert found.data[0] == coefficients.at(method="labelled").values("beta_1")[4]


@pytest.mark.parametrize(
    "truth", [[3, -1], lambda outcome: {"beta": [3, -1]}[outcome]], ids=["list", "function"]
)
def test_a_series_takes_its_truth_and_its_precision_by_position(truth, tmp_path):
    study = load_study("coefficients", "programs").with_methods("labelled").replace(truth=truth)
    results = montestudy.run(study, mcse=0.07, out=tmp_path, **QUIETLY)
    cell = results.at()
    assert_released("program/series to a precision", [cell.reps, cell.measure("bias", "beta_1")])
    assert {"bias", "distribution"} <= montestudy.figures(results).keys()


# The functions


def test_the_options_of_a_run(tmp_path):
    options = {"reps": 100, "seed": 3, "set": {"n": [3], "scale": 4}, "methods": ["largest"]}
    results = montestudy.run(
        "batch.py", mcse=0.05, max_reps=900, out=tmp_path, **options, **QUIETLY
    )
    assert_released("program/options", {key: results.manifest[key] for key in SETTINGS})
    assert_released("program/stopped", [results.at().reps, results.at().measure("bias")])
    replayed = montestudy.replay("batch.py", 30, out=tmp_path)
    assert replayed.outcomes["largest"]["estimate"] == results.at().values()[30]


def test_only_force_computes_again(tmp_path):
    folder = montestudy.run(small(), out=tmp_path, **QUIETLY).folder
    before = parts(folder)
    montestudy.run(small(), out=tmp_path, **QUIETLY)
    assert parts(folder) == before
    montestudy.run(small(), out=tmp_path, force=True, **QUIETLY)
    assert parts(folder) != before


def test_workers_give_the_same_streams(tmp_path, capsys):
    results = montestudy.run("survey.py", jobs=2, out=str(tmp_path), quiet=True)
    assert_released_table("survey-replicates", results.replicates, rel=0)
    assert "rows in" not in "".join(capsys.readouterr())


def test_a_cluster_gives_the_same_streams(tmp_path):
    with pytest.importorskip("distributed").LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path / "dask"),
        silence_logs=50,
    ) as cluster:
        address = cluster.scheduler_address
        results = montestudy.run("batch.py", scheduler=address, out=tmp_path, quiet=True)
    assert_released_table("batch-replicates", results.replicates, rel=0)


def test_load(survey):
    for found in (
        montestudy.load("survey"),
        montestudy.load("survey.py", out="data"),
        montestudy.load(study=load_study("survey", "programs"), out=Path("data")),
        montereport.load("survey"),
        montereport.load("survey", "data"),
        montereport.load(name="survey", out="data"),
    ):
        assert_same_table(found.summary, survey.summary)


def test_replay(survey):
    levels = {"law": "narrow", "eps": 0}
    first = survey.failures.query("law == 'narrow' and eps == 0").set_index("status").rep
    failed = montestudy.replay("survey.py", int(first["error"]), set=levels)
    assert (failed.scenario, failed.rep) == (levels | {"n": 8, "centred": False}, first["error"])
    assert isinstance(failed.errors["picky"], ValueError)
    assert_released("program/replay", [failed.data, failed.outcomes], rel=0)
    warned = montestudy.replay(study="survey.py", rep=int(first["warning"]), set=levels)
    assert isinstance(warned.warnings["picky"], str)
    assert not warned.errors
    other = montestudy.replay("survey.py", 0, set=levels, methods=["mean"], seed=8, out="data")
    assert list(other.outcomes) == ["mean"]
    assert_released("program/replay of another seed", other.data, rel=0)


def test_status_and_prune(tmp_path):
    def states(*studies):
        return {found.name: found.state for found in montestudy.status(*studies, out=tmp_path)}

    source = tmp_path / "input.txt"
    source.write_text("1")
    study = small(inputs=[source])
    assert states(study) == {"small": "not run"}
    montestudy.run(study, seed=2, out=tmp_path, **QUIETLY)
    folder = montestudy.run(study, out=tmp_path, **QUIETLY).folder
    assert states().items() >= {"small": "complete", "outliers": "not run"}.items()
    assert montestudy.prune("small", out=tmp_path) > 0
    assert montestudy.prune(out=tmp_path) == 0
    assert states("small") == {"small": "complete"}

    (folder / "summary.parquet").write_bytes(b"")
    assert states("small") == {"small": "damaged"}
    with pytest.raises(montereport.ResultsError):
        montereport.load("small", tmp_path)
    source.write_text("2")
    (found,) = montestudy.status("small", out=tmp_path)
    assert found.state == "stale"
    assert "input.txt" in found.detail
    with pytest.raises(RunError):
        montestudy.run(study.with_methods(bad=lambda u: 1 // 0), out=tmp_path, **QUIETLY)
    assert states("small") == {"small": "partial"}


def test_figures(survey):
    found = montestudy.figures(results=survey)
    assert all(isinstance(figure, Figure) and figure.axes for figure in found.values())
    assert_released("program/figures", dict.fromkeys(found, True))


def test_export(survey, tmp_path):
    path = montestudy.export(survey, tmp_path / "summary.csv")
    assert path == tmp_path / "summary.csv"
    written = pd.read_csv(path, float_precision="round_trip")
    assert list(written.columns) == list(survey.summary.columns)
    np.testing.assert_array_equal(written.value, survey.summary.value)
    table = pd.DataFrame({"method": ["a_b", "=c"], "value": [0.16012, 2.5], "mcse": [0.004, 0.3]})
    texts = {
        suffix: montestudy.export(table=table, to=str(tmp_path / f"t.{suffix}")).read_text("utf-8")
        for suffix in ("csv", "md", "tex")
    }
    assert_released("program/exports", texts)


def test_summarise(tmp_path):
    options = {"truth": 0.5, "se": "s", "df": 9, "reference": "crude", "level": 0.9, "null": 0.3}
    results = montestudy.summarise("estimates.csv", to=tmp_path / "s.csv", **ESTIMATES, **options)
    assert_released_rows("summarise-summary", results.summary)
    assert_released_rows("summarise-contrasts", results.contrasts)
    assert_released_table("summarise-replicates", results.replicates, rel=0)
    assert_released("program/imported", results.manifest["imported"])
    assert {type(results.manifest["imported"][key]) for key in ("digest", "content")} == {str}
    assert len(pd.read_csv(tmp_path / "s.csv")) == len(results.summary)
    assert (results.folder / "manifest.json").exists()


@pytest.mark.parametrize("suffix", ["frame", *LAYOUTS])
def test_summarise_intervals_from_any_table(suffix):
    table = pd.read_csv("estimates.csv") if suffix == "frame" else f"estimates.{suffix}"
    options = {"truth": "theta", "se": "s", "df": "dof", "lower": "lo", "upper": "hi"}
    options |= {"p_value": "p"} | ESTIMATES | LAYOUTS.get(suffix, {})
    assert_released_rows("intervals-summary", montestudy.summarise(table, **options).summary)


@pytest.mark.parametrize("suffix", ["frame", *LAYOUTS])
def test_compare(suffix, tmp_path):
    table = pd.read_csv("cases.csv") if suffix == "frame" else f"cases.{suffix}"
    options = CASES | QUIETLY | LAYOUTS.get(suffix, {})
    results = montestudy.compare(table, reps=5, seed=2, name="mine", out=tmp_path, **options)
    assert results.folder == tmp_path / "mine"
    assert_released_table("compare-replicates", results.replicates)
    assert_released_rows("compare-summary", results.summary)


def test_exceptions(batch, tmp_path, monkeypatch):
    with pytest.raises(InputError):
        small(scenarios=grid(method=[1]))
    with pytest.raises(InputError):
        montestudy.run(small(truth="half"), out=tmp_path, **QUIETLY)
    with pytest.raises(InputError):
        montestudy.load("absent", out=tmp_path)
    with pytest.raises(InputError):
        montestudy.report(out=tmp_path)  # the book, with no results
    with pytest.raises(RunError, match="ZeroDivisionError"):
        montestudy.run(small(methods={"bad": lambda u: 1 // 0}), out=tmp_path, **QUIETLY)
    for ask in (
        lambda: montereport.load("absent", tmp_path),
        lambda: batch.at(n=2),
        lambda: batch.cells()[0].mean("absent"),
        lambda: batch.cells()[0].measure("coverage"),
    ):
        with pytest.raises(montereport.ResultsError):
            ask()
    monkeypatch.setenv("QUARTO_PATH", str(tmp_path / "absent"))
    for target in (batch, "batch", "batch.py"):
        with pytest.raises(RunError, match="Quarto"):
            montestudy.report(target, format="html", out="data", to=tmp_path)
    assert all(issubclass(kind, ValueError) for kind in (InputError, montereport.ResultsError))
    assert all(issubclass(kind, RuntimeError) for kind in (RunError, montereport.RenderError))


def test_montereport_has_the_same_objects():
    names = "Results Estimate Claims equals above below slope figures export"
    for name in names.split():
        assert getattr(montereport, name) is getattr(montestudy, name)


@pytest.mark.parametrize("package", ["montestudy", "montestudy.models", "montereport"])
def test_a_star_import_gives_every_name(package):
    scope = {}
    exec(f"from {package} import *", scope)
    assert_released(f"program/{package}", {name: True for name in scope if name[0] != "_"})

import html
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
from sklearn.naive_bayes import CategoricalNB

import montestudy
from montereport.chapters import compare as chapter
from montestudy import InputError, api
from montestudy.imported import comparison, features, read
from montestudy.models import naive_bayes


@pytest.fixture
def table():
    rng = np.random.default_rng(1)
    y = np.repeat([0, 1], [60, 40])
    columns = {"x": rng.normal(y), "z": rng.normal(size=100), "city": rng.choice(list("ABC"), 100)}
    return pd.DataFrame(columns | {"kind": np.array(["no", "yes"])[y]})


@pytest.fixture
def compare(tmp_path):
    defaults = {"target": "kind", "reps": 5, "sizes": [30], "jobs": 1, "quiet": True}
    return lambda table, **options: api.compare(table, out=tmp_path, **defaults | options)


def prepare(frame, chosen=(), categorical=()):
    table = read.read(frame, ["kind"], read.Layout())
    return *features.prepare(table, "kind", chosen, categorical), table.notes


def draw(data, n, contamination="none"):
    order = comparison._class_order(data.y)
    return comparison.draw(np.random.default_rng(1), n, contamination, data, order)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_lda_agrees_with_scikit_learn_on_splits_of_its_own(compare, load):
    x, y = load(return_X_y=True, as_frame=True)
    results = compare(x.assign(kind=y), reps=60, sizes=[80])
    assert results.failures.empty
    splits = StratifiedShuffleSplit(60, train_size=80, random_state=1)
    theirs = 1 - cross_val_score(LinearDiscriminantAnalysis(), x.to_numpy(), y, cv=splits)
    ours = chapter.error(results, "lda", 80)
    assert abs(ours.value - theirs.mean()) < 4 * np.hypot(ours.mcse, stats.sem(theirs))
    for method in results.methods:
        gain = 1 - y.value_counts(normalize=True).max() - chapter.error(results, method, 80)
        assert gain.value > 4 * gain.mcse, "no better than always the largest class"
    harm = chapter.error(results, "logistic", 80, "flipped labels")
    harm -= chapter.error(results, "logistic", 80)
    assert harm.value > 4 * harm.mcse


def test_two_and_many_classes_fit_the_same_logistic_model(table):
    split = draw(prepare(table)[0], 70)
    ours, theirs = comparison.logistic(split), comparison.multinomial(split)
    assert ours["test_error"] == theirs["test_error"]


def test_training_sets_are_stratified_nested_and_apart_from_the_test_rows(table):
    data = prepare(table[["x", "kind"]])[0]
    small, large = draw(data, 20), draw(data, 50)
    assert list(np.bincount(small.y)) == [12, 8]
    assert len(np.unique([*small.x, *small.x_test])) == 100
    assert np.corrcoef(small.x[:, 0], large.x[:20, 0])[0, 1] == pytest.approx(1)
    assert (small.x.mean(), small.x.std()) == pytest.approx((0, 1))


def test_only_training_rows_are_spoiled(table):
    data = prepare(table)[0]
    clean, outliers, flipped = (draw(data, 60, k) for k in ("none", "outliers", "flipped labels"))
    assert list(np.sum(outliers.x != clean.x, axis=0)) == [0, 0, 3, 3]  # not city's indicators
    assert np.sum(flipped.y != clean.y) == 3
    for spoiled in (outliers, flipped):
        np.testing.assert_array_equal(spoiled.x_test, clean.x_test)
        np.testing.assert_array_equal(spoiled.y_test, clean.y_test)


def test_missing_numbers_get_the_median_of_the_training_rows(table):
    table.loc[::4, "x"] = np.nan
    split = draw(prepare(table[["x", "kind"]])[0], 40)
    filled = stats.mode(split.x_test[:, 0]).mode
    assert filled == pytest.approx(np.median(split.x))


def test_every_column_and_dropped_row_is_accounted_for(table):
    table = table.assign(row=range(100), one=1.0, name=[f"p{k}" for k in range(100)])
    table = table.assign(code=[1, 2, 3, 4] * 25)
    table.loc[0, "x"], table.loc[1, "city"] = np.nan, "NA"
    table.loc[2, "kind"], table.loc[3, "kind"] = None, "maybe"
    data, exhibits, notes = prepare(table, categorical=["CODE"])
    columns = exhibits["columns"].set_index("column")
    counts = {"city": 3, "code": 3, "name": 0, "one": 0, "row": 0, "x": 1, "z": 1}
    assert columns.features.to_dict() == counts
    assert columns.missing[columns.missing > 0].to_dict() == {"city": 1, "x": 1}
    assert data.x.shape == (98, 8)
    assert notes == [
        "Rows without a label were left out: 1.",
        "The class 'maybe' was left out: it has too few rows (1).",
    ]
    assert prepare(table, ["row"])[0].x.shape == (98, 1)


@pytest.mark.parametrize(
    ("name", "count"), [("patient_id", 0), ("PassengerId", 0), ("ID", 0), ("acid", 1), ("LIPID", 1)]
)
def test_an_identifier_is_known_by_its_name(table, name, count):
    numbers = np.random.default_rng(0).permutation(100) * 7
    columns = prepare(table.assign(**{name: numbers}))[1]["columns"]
    assert columns.set_index("column").features[name] == count


def test_labels_that_may_be_one_are_pointed_out_and_dates_are_no_numbers(table):
    table.loc[0, "city"] = "a."
    dates = pd.date_range("2024-01-01", periods=100).strftime("%d.%m.%Y")
    data, _, notes = prepare(table.assign(day=dates, X=range(1, 300, 3)))
    assert notes == ["In 'city', 'A' and 'a.' were kept apart."]
    assert data.x.shape == (100, 5)


def test_the_form_of_the_file_changes_nothing(compare, table, tmp_path):
    messy = table.sample(frac=1, random_state=1).iloc[:, ::-1].rename(columns=str.upper)
    messy.to_csv(tmp_path / "messy.csv", sep=";", decimal=",", encoding="utf-8-sig")
    assert_frame_equal(compare(table).summary, compare(tmp_path / "messy.csv").summary)


def test_a_table_of_categories_has_no_outliers(compare, table):
    results = compare(table[["city", "kind"]].iloc[45:65], sizes=())
    assert set(results.factors["contamination"]) == {"none", "flipped labels"}
    assert results.failures.empty
    assert len(chapter.curves(results).axes) == 2
    assert "cannot tell them apart" in chapter.finding(results)


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({}, {"target": "x"}, "not measurements"),
        ({"kind": "no"}, {}, "two classes"),
        ({}, {"features": ["x", "kind"]}, "cannot also be a feature"),
        ({}, {"features": ["cty"]}, "Did you mean 'city'"),
        ({"x": 1}, {"features": "x"}, "x: it has one value"),
        ({"x": ["1", "2", "3", "4 or so"] * 25}, {}, "Row 4 .* --categorical"),
        ({"x": ["1\u202f200", "2\u202f100"] * 50}, {}, "thousands separator"),
        ({"x": [1, 2, 3, np.inf] * 25}, {}, "Row 4 .* holds inf"),
        ({}, {"sizes": [99]}, "training sets of 5 to 98"),
        ({}, {"name": "outliers"}, "built-in study"),
    ],
)
def test_mistakes(compare, table, change, options, cause):
    with pytest.raises(InputError, match=cause):
        compare(table.assign(**change), **options)


@pytest.mark.slow
def test_the_report_shows_labels_as_text(compare, table, tmp_path):
    labels = {"no": "<b>a|b</b> $x$", "yes": "`{python} 6*7` {{< meta lang >}}"}
    table = table.assign(kind=table.kind.map(labels)).rename(columns={"x": "@fig-x *y*"})
    table.rename(columns={"kind": "{{< env HOME >}}"}).to_csv(path := tmp_path / "$a$ <i>.csv")
    results = compare(path, target="{{< env HOME >}}", sizes=[20, 40])
    page, pdf = montestudy.report(results, to=tmp_path / "output")
    body = page.read_text(encoding="utf-8").partition("<body")[2]
    shown = [html.unescape(re.sub("<[^>]*>", "", body))]
    if shutil.which("pdftotext"):
        shown.append(subprocess.check_output(["pdftotext", "-raw", pdf, "-"], encoding="utf-8"))
    wanted = *labels.values(), "@fig-x *y*", "$a$ <i>.csv", "“{{< env HOME >}}”"
    for words in (*wanted, "conditional on this table", "The Bayes loss is unknown"):
        for text in shown:
            assert "".join(words.split()) in "".join(text.split())


def spreads():
    """Two classes that differ only in their spread, with a blank cell and a rare 1 in class 0."""
    rng, y = np.random.default_rng(0), np.repeat([0, 1], 300)
    x = rng.normal(size=(600, 2)) * np.where(y, 4, 1)[:, None]
    site = rng.choice(["north", "south"], 600).astype(object)
    site[0], rare = "", (np.arange(600) < 3).astype(int)
    return pd.DataFrame({"y": y, "x1": x[:, 0], "x2": x[:, 1], "site": site, "rare": rare})


@pytest.mark.parametrize("method", ["qda", "naive_bayes"])
def test_a_category_that_one_class_lacks_does_not_cost_the_spread(tmp_path, method):
    options = {"target": "y", "sizes": [400], "reps": 30, "jobs": 1, "quiet": True}
    results = montestudy.compare(spreads(), out=tmp_path, **options)
    cell = results.at(method=method, contamination="none")
    least = (stats.chi2.sf(5.915, 2) + stats.chi2.cdf(5.915 / 16, 2)) / 2  # r² = (32/15) ln 16
    assert abs(cell.mean("test_error").value - least) < 4 * (least * (1 - least) / 600) ** 0.5
    assert cell.mean("singular").value == 0


def test_naive_bayes_on_categories_is_scikit_learns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(list("abc"), (200, 3)), columns=list("uvw"))
    frame["y"] = np.where(rng.random(200) < 0.7, frame.u, rng.choice(list("abc"), 200))
    data, _ = features.prepare(read.read(frame, [], read.Layout()), "y", [], [])
    split = comparison.draw(rng, 60, "none", data, comparison._class_order(data.y))
    theirs = CategoricalNB().fit(split.codes[:60], split.y).score(split.codes[60:], split.y_test)
    actual = comparison.with_categories(split, naive_bayes)["test_error"]
    assert actual == pytest.approx(1 - theirs)


def test_related_rows_stay_on_one_side(tmp_path):
    """Each patient has a label by a coin toss, and ten rows that are nearly the same."""
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(40), 10)
    x = rng.normal(size=(40, 30))[patient] + 0.05 * rng.normal(size=(400, 30))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=patient % 2, who=[f"p{k}" for k in patient])
    options = {"target": "y", "sizes": [295], "reps": 20, "jobs": 1, "quiet": True, "out": tmp_path}
    leaky, honest = (
        montestudy.compare(frame, **options, **how).at(method="lda", contamination="none")
        for how in ({"exclude": "who"}, {"group": "who"})
    )
    assert leaky.mean("test_error").value < 0.1
    assert abs(honest.mean("test_error").value - 0.5) < 3 * 0.5 / 40**0.5
    rows = comparison._grouped(rng, patient, 295)
    assert len(rows) == 395
    assert set(patient[rows[:295]]).isdisjoint(patient[rows[295:]])


def test_a_column_of_codes_is_left_out_with_a_note():
    frame = spreads().assign(
        ticket=[f"PC {k}" if k % 4 == 0 else str(1000 + k) for k in range(600)]
    )
    _, exhibits = features.prepare(read.read(frame, [], read.Layout()), "y", [], [], ["x2"])
    uses = exhibits["columns"].set_index("column").use
    assert ("codes" in uses["ticket"], uses["x2"]) == (True, "it was excluded")


def test_the_declared_study_has_the_options_and_the_command_that_repeats_it(table, tmp_path):
    table.to_csv(path := tmp_path / "my table.csv", index=False)
    study = comparison.declare_comparison(path, target="kind", exclude="z", sizes=[30], reps=7)
    assert (study.name, study.reps, study.seed) == ("compare", 7, 1)
    assert {scenario["n"] for scenario in study.scenarios} == {30}
    command = 'study compare "my table.csv" --target kind --exclude z --sizes 30 --reps 7'
    assert study.exhibits["comparison"]().command[0] == command
    with pytest.raises(InputError, match="built-in study"):
        comparison.declare_comparison(table, target="kind", name="outliers")


def test_separated_fits_ignore_units_and_the_report_names_each_substitute(compare, table):
    table = table.assign(dose=table.z * (table.kind == "yes"), far=table.x + 9 * table.index / 100)
    results = compare(table, sizes=[10])
    errors = results.at(method="logistic", contamination="none").values("test_error")
    assert "Naive Bayes fell back" in chapter.substitutes(results)
    assert "used a separating rule" in chapter.substitutes(results)
    again = compare(table.assign(x=1e4 * table.x), sizes=[10])
    np.testing.assert_array_equal(
        again.at(method="logistic", contamination="none").values("test_error"), errors
    )


def test_a_second_comparison_replaces_nothing_and_has_the_same_splits(compare, table, tmp_path):
    first = compare(table)
    others = [compare(table, **x).name for x in ({"exclude": "z"}, {"seed": 2}, {"reps": 3})]
    assert (first.name, others) == ("compare", ["compare-2", "compare-3", "compare-4"])
    assert_frame_equal(montestudy.load("compare", out=tmp_path).summary, first.summary)
    fewer = montestudy.load("compare-4", out=tmp_path).replicates
    assert list(fewer.test_error) == list(first.replicates.query("rep < 3").test_error)
    assert compare(table, exclude="z", reps=6).name == "compare-2"
    study = comparison.declare_comparison(table.assign(x=-table.x), target="kind")
    (tmp_path / "compare-5.html").touch()
    assert comparison.with_own_name(study, tmp_path, tmp_path).name == "compare-6"


@pytest.mark.parametrize("kind", ["flag", "three values", "categories", "difference"])
def test_a_feature_that_gives_the_class_is_used(kind):
    rng = np.random.default_rng(1)
    y = np.arange(120) % (3 if kind == "three values" else 2)
    frame = pd.DataFrame({"kind": y, "noise": rng.normal(size=120)})
    frame["tell"] = {
        "categories": np.array(list("abcdef"))[2 * y + rng.integers(0, 2, 120)],
        "difference": frame.noise + y / 10,
    }.get(kind, 0.5 + y)
    study = comparison.declare_comparison(frame, target="kind")
    split = draw(prepare(frame)[0], 60)
    by_design = {"difference": ["lda", "qda", "logistic"]}.get(kind, study.methods)
    assert {name: study.methods[name](split)["test_error"] for name in by_design} == dict.fromkeys(
        by_design, 0
    )
    assert ("alone gives the class" in "".join(prepare(frame)[2])) == (kind != "difference")


def test_a_repeated_feature_is_still_ignored(table):
    once, twice = (draw(prepare(frame)[0], 60) for frame in (table, table.assign(y=table.x * 2)))
    errors = (
        comparison.generative(x, comparison.learners.lda)["test_error"] for x in (once, twice)
    )
    assert len(set(errors)) == 1


@pytest.mark.parametrize("prefix", ["", "P"])
def test_an_identifier_that_repeats_must_be_the_group_or_be_excluded(prefix, out):
    patients = [f"{prefix}{k // 2}" for k in range(60)]
    x = np.random.default_rng(1).normal(size=60)
    table = pd.DataFrame({"patient_id": patients, "x": x, "y": np.arange(60) // 2 % 2})
    with pytest.raises(InputError, match=r"'patient_id' looks like an identifier.*--group"):
        montestudy.compare(table, target="y", out=out)

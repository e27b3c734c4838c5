"""The summary has no power where the null hypothesis holds, yet a power curve starts there."""

import copy
import json
import re

import pandas as pd
import pytest

from montereport import figures
from montereport.automatic import Report
from montereport.automatic.outline import Outline


def rejection_rates(results, method):
    rows = results.summary.query("measure in ['power', 'type_i_error'] and method == @method")
    assert list(rows.measure) == ["type_i_error", "power", "power"]
    return list(rows.value)


def explorer_block(results, name, folder):
    page = results.explore(folder / "page.html").read_text(encoding="utf-8")
    return json.loads(re.search(f'id="{name}">(.*?)</script>', page)[1])


def test_a_table_takes_its_first_row_from_the_type_i_error_and_marks_it(shaped):
    results = shaped("effects")
    table = results.table("power")
    assert list(table.to_frame()["full"]) == rejection_rates(results, "full")
    assert [row[0].marks for row in table.layout.entries][:2] == ["†", ""]
    assert "† The null hypothesis holds, so this is a type I error." in repr(table)


def test_a_table_of_both_measures_gives_each_value_once(shaped):
    frame = shaped("effects").where(method="full").table(["power", "type_i_error"]).to_frame()
    assert list(frame["Power"].isna()) == [True, False, False]
    assert list(frame["Type I error"].isna()) == [False, True, True]


def test_a_plot_starts_at_the_type_i_error_and_says_so(shaped):
    results = shaped("effects")
    for figure in (results.plot("power"), figures(results)["power"]):
        (ax,) = figure.axes
        assert list(ax.containers[0][0].get_ydata()) == rejection_rates(results, "full")
        assert "type I error under the null" in " ".join(ax.get_ylabel().split())
        assert [0.05, 0.05] in [list(line.get_ydata()) for line in ax.lines]


def test_differences_include_the_null_scenario(shaped):
    results = shaped("effects")
    full, half = (pd.Series(rejection_rates(results, method)) for method in ("full", "half"))
    between = results.table("power", versus="full").to_frame()["half"]
    assert list(between) == pytest.approx(list(half - full))
    for position, effect in ((0, 0.0), (2, 0.8)):
        gains = results.table("power", versus={"effect": effect}).to_frame()["full"]
        assert list(gains) == pytest.approx(list(full.drop(position) - full[position]))


def test_the_explorer_starts_at_the_type_i_error(shaped, tmp_path):
    results = shaped("effects").where(method="full")
    main = explorer_block(results, "design", tmp_path)["main"]
    values = explorer_block(results, f"values-{main}", tmp_path)
    assert values["value"] == rejection_rates(results, "full")
    assert "this is a type I error" in values["notes"]["0"]


def test_where_the_null_always_holds_the_type_i_error_is_shown(shaped, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = shaped("effects").where(effect=0)
    assert "The table shows the type I error." in repr(results.table())
    assert results.plot().axes[0].get_xlabel() == "Type I error"
    assert "The type I error is" in Report(results).figures("power")
    design = explorer_block(results, "design", tmp_path)
    assert design["quantities"][design["main"]]["measure"] == "type_i_error"
    assert "power" not in [quantity["measure"] for quantity in design["quantities"]]


def test_a_summary_with_power_under_the_null_shows_the_same(shaped):
    results = shaped("effects")
    repeats = results.summary.query("measure == 'type_i_error'").assign(measure="power")
    both = copy.copy(results)
    both.summary = pd.concat([repeats, results.summary], ignore_index=True)
    assert repr(both.table("power")) == repr(results.table("power"))
    assert set(Outline(both).quantities["estimate", "power"].scenario) == {1, 2}

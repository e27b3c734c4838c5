import re

import numpy as np
import pandas as pd
import pytest

import montestudy
from montereport.automatic import Report, findings, listings
from montereport.automatic.outline import Outline
from montereport.present.markdown import text


def written(results):
    """Every part but those with figures."""
    report = Report(results)
    parts = ["title", "opening", "design", "claims", "failures", "reproduce", "code", "tables"]
    return "\n\n".join(getattr(report, part)() for part in parts)


def test_any_study_is_described_in_ademp_order(any_results):
    page = written(any_results)
    terms = re.findall(r"^(\w+)\n: ", page, re.MULTILINE)
    assert terms == ["Aim", "Data", "Estimands", "Methods", "Performance"]
    assert "nan ±" not in page


def test_the_tables_hold_every_measure_with_its_mcse(shaped):
    results = shaped("curves")
    page = Report(results).tables()
    for cell in results.cells():
        for measure in set(results.summary.dropna(subset="value").measure) - {"failure_rate"}:
            assert text(cell.measure(measure)) in page
    assert "theory 1.8" in page
    assert "Failure rate" not in page  # it is 0 throughout
    assert "Failure rate" in Report(shaped("part-failed")).tables()


def test_a_large_design_gets_ranges(shaped, monkeypatch):
    monkeypatch.setattr(listings, "MOST_ROWS", 50)
    results = shaped("nested")
    (ranges,) = listings.measures(Outline(results))
    row = next(line for line in ranges.body.splitlines() if line.startswith("| MSE | shrink 1 "))
    found = [cell.measure("mse") for cell in results.cells(method="shrink 1")]
    ordered = sorted(found, key=lambda estimate: estimate.value)
    assert row.strip("| ").split(" | ")[2:] == [text(ordered[k]) for k in (0, 26, 53)]


def test_findings_count_what_the_tables_say(shaped):
    results = shaped("curves")
    rows = results.summary.query("measure == 'bias'")
    within = ((rows.lower <= 0) & (rows.upper >= 0)).sum()
    about_bias = findings.about(Outline(results), ("estimate", "bias"))
    assert f"interval in {within} of 12 cases" in about_bias
    about_mse = findings.about(Outline(results), ("estimate", "mse"))
    assert "lowest for shrink 1 in 6 of 6 scenarios" in about_mse


def test_findings_name_no_winner_of_a_tie_and_no_coverage_that_its_interval_excludes():
    rng, parts = np.random.default_rng(1), []
    for s in (1, 2):
        b = rng.normal(size=200)
        se = np.sort(abs(b))[197:199].mean() / 1.96  # covers in 198 of 200
        for method, found in (("A", b), ("B", b + rng.normal(0, 1e-4, 200))):
            columns = {"s": s, "method": method, "rep": range(200), "b": found, "se": se}
            parts.append(pd.DataFrame(columns))
    results = montestudy.summarise(pd.concat(parts), estimate="b", se="se", truth=0, by=["s"])
    assert "every scenario is a tie" in findings.about(Outline(results), ("estimate", "mse"))
    assert "in 0 of 4 cases" in findings.about(Outline(results), ("estimate", "coverage"))


def test_a_factor_may_have_the_name_of_a_bound(tmp_path):
    study = montestudy.Study(
        name="bounded",
        scenarios=montestudy.grid(lower=[1, 2]),
        draw=lambda rng, lower: rng.uniform(lower, 3),
        methods={"m": float},
        truth=lambda lower: (lower + 3) / 2,
        reps=100,
    )
    results = montestudy.run(study, out=tmp_path, jobs=1, quiet=True)
    rows = results.summary.query("measure == 'mean'")
    assert list(rows.lower) == [1, 2] and (rows.mc_lower < rows.value).all()
    assert "of 2 cases" in findings.about(Outline(results), ("estimate", "bias"))


def test_comparisons_cover_methods_and_the_baseline(shaped, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = Report(shaped("curves")).comparisons()
    assert "| MSE | shrink 1 − shrink 0 | 6 | 0 | 0 |" in page
    assert "| MSE | shrink 0 | 0 | 0 | 3 |" in page
    assert Report(shaped("single")).comparisons() == ""


def test_failures_are_given_by_method_and_scenario(shaped):
    report = Report(shaped("part-failed"))
    assert "Of 160 results, 40 failed" in report.opening()
    assert re.search(r"bad .*n \\= 20.* error \| 40/40 \| 0 \| ValueError", report.failures())


@pytest.mark.parametrize(
    ("shape", "words"),
    [
        ("one-rep", "no number has a Monte Carlo standard error"),
        ("no-truth", "declares no true value"),
        ("no-values", "Failure rate, each"),
        ("imported", "Another tool made these results"),
    ],
)
def test_what_is_absent_is_said(shaped, shape, words):
    assert words in written(shaped(shape))


def test_reports_in_one_book_share_no_label(shaped):
    pages = written(shaped("curves")) + written(shaped("lollipop"))
    labels = re.findall(r"\{#([^}]+)\}", pages)
    assert len(set(labels)) == len(labels) > 6

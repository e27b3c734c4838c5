import re

import numpy as np
import pandas as pd
import pytest

import montestudy
from montereport.automatic import Report, tables
from montereport.automatic.drivers import describe_factors
from montereport.automatic.findings import Findings
from montereport.automatic.outline import Outline
from montereport.present.markdown import text
from montereport.present.wording import as_plain
from montereport.stats.rounding import with_mcse
from montestudy import grid


def about(results, measure):
    return as_plain(Findings(Outline(results)).about(("estimate", measure)))


def written(results):
    """Every part but those with figures."""
    report = Report(results)
    parts = [
        "title",
        "opening",
        "design",
        "summary",
        "claims",
        "failures",
        "reproduce",
        "code",
        "tables",
    ]
    return "\n\n".join(getattr(report, part)() for part in parts)


def test_any_study_is_described_in_ademp_order(any_results):
    page = written(any_results)
    terms = re.findall(r"^(\w+)\n: ", page, re.MULTILINE)
    assert terms == ["Aim", "Data", "Estimands", "Methods", "Performance"]
    assert "nan ±" not in page


def test_methods_without_a_description_are_named_in_one_sentence(shaped):
    assert "Methods\n: The study runs *x* and *y*." in Report(shaped("imported")).design()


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
    monkeypatch.setattr(tables, "MOST_ROWS", 50)
    results = shaped("nested")
    (ranges,) = tables.all_measures(Outline(results))
    row = next(line for line in ranges.body.splitlines() if line.startswith("| MSE | shrink 1 "))
    estimates = [cell.measure("mse") for cell in results.cells(method="shrink 1")]
    ordered = sorted(estimates, key=lambda estimate: estimate.value)
    assert row.strip("| ").split(" | ")[2:] == [text(ordered[k]) for k in (0, 26, 53)]


def test_findings_count_what_the_tables_say(shaped):
    results = shaped("curves")
    assert "The bias does not clearly differ from its target of 0" in about(results, "bias")
    rows = results.contrasts.query("measure == 'mse' and versus_scenario.isna()")
    lead = rows.loc[rows.value.idxmin()]
    assert re.search(
        "shrink 1 has the lowest MSE in all 6 scenarios. "
        f"Its lead is largest at n = {lead.n}, sd = {lead.sd:g}, where its value is "
        rf"{with_mcse(-lead.value, lead.mcse)} \(9\.\d%\) below that of the next method, shrink 0",
        about(results, "mse"),
    )


def test_findings_name_no_winner_of_a_tie():
    rng, parts = np.random.default_rng(1), []
    for s in (1, 2):
        b = rng.normal(size=200)
        se = np.sort(abs(b))[197:199].mean() / 1.96  # covers in 198 of 200
        for method, values in (("A", b), ("B", b + rng.normal(0, 1e-4, 200))):
            columns = {"s": s, "method": method, "rep": range(200), "b": values, "se": se}
            parts.append(pd.DataFrame(columns))
    results = montestudy.summarise(pd.concat(parts), estimate="b", se="se", truth=0, by=["s"])
    assert "No method clearly has the lowest MSE in any scenario" in about(results, "mse")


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
    assert "does not clearly differ from its target of 0" in about(results, "bias")
    assert list(results.table("bias").to_frame()) == ["lower", "m", "m MCSE"]


def test_comparisons_cover_methods_and_the_baseline(shaped, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = Report(shaped("curves")).comparisons()
    assert "| MSE | **shrink 1** minus **shrink 0** | 6 | 0 | 0 |" in page
    assert "| Mean | **shrink 0** | 0 | 3 | 0 |" in page
    assert Report(shaped("single")).comparisons() == ""


def test_failures_are_given_by_method_and_scenario(shaped):
    report = Report(shaped("part-failed"))
    assert r"no value, and are left out\: 40 of 40 for **bad** \(n \= 20)" in report.opening()
    assert re.search(r"bad .*n \\= 20.* error \| 40/40 \| 0 \| ValueError", report.failures())


@pytest.mark.parametrize(
    ("shape", "words"),
    [
        ("one-rep", "no number has a Monte Carlo standard error"),
        ("no-truth", "declares no true value"),
        ("no-values", "Failure rate"),
        ("imported", "Another tool made these results"),
    ],
)
def test_what_is_absent_is_said(shaped, shape, words):
    assert words in written(shaped(shape))


def test_reports_in_one_book_share_no_label(shaped):
    pages = written(shaped("curves")) + written(shaped("lollipop"))
    labels = re.findall(r"\{#([^}]+)\}", pages)
    assert len(set(labels)) == len(labels) > 6


def imported(estimates, **more):
    """From an array by scenario, method and replicate."""
    index = pd.MultiIndex.from_product(map(range, estimates.shape), names=["s", "method", "rep"])
    table = pd.DataFrame({"b": estimates.ravel(), "se": 1.0}, index).reset_index()
    return montestudy.summarise(table, estimate="b", se="se", truth=0, by=["s"], **more)


def names_a_winner(results):
    return bool(re.search(r"\*\* has the ", Report(results).opening()))


@pytest.mark.slow
def test_at_most_one_report_in_twenty_names_a_winner_among_identical_methods():
    """Each method adds noise of one law to the same data. Those of the control differ."""
    rng, studies = np.random.default_rng(1), 100

    def study(scales):
        return imported(rng.normal(size=(3, 1, 150)) + scales * rng.normal(size=(3, 2, 150)))

    rate = np.mean([names_a_winner(study(0.3)) for _ in range(studies)])
    assert rate <= 0.05
    assert names_a_winner(study(np.array([[0.3], [1.0]])))


def test_a_clear_gap_between_two_unclear_biases_is_no_win():
    x = np.random.default_rng(2).normal(size=(1, 1, 400))
    x += 0.05 - x.mean()  # one MCSE
    tied = imported(x + np.array([[0], [0.01]]))
    assert "No method clearly has" in Findings(Outline(tied)).wins(("estimate", "bias"))
    apart = imported(x + np.array([[0.5], [0.51]]))
    wins = Findings(Outline(apart)).wins(("estimate", "bias"))
    assert as_plain(wins).startswith("0 has the bias closest to 0")


def test_the_findings_lead_with_failures_and_bias_and_qualifies_a_biased_winner(tmp_path):
    def shrunk(x):
        return {"estimate": 0.7 * x.mean(), "converged": x[0] < 2}

    def draw(rng, mu):
        """Ten normal values.

        Not for the report."""
        return rng.normal(mu, 1, 10)

    study = montestudy.Study(
        name="shrunk",
        scenarios=montestudy.grid(mu=[0.0, 0.4]),
        draw=draw,
        methods={"shrunk": shrunk, "mean": np.mean},
        truth=lambda mu: mu,
    )
    report = Report(montestudy.run(study, out=tmp_path, jobs=1, quiet=True))
    answer, opening = re.sub(r"[\\*]", "", report.opening()).split("## Findings")
    assert answer.startswith("There is a clear bias in shrunk") and "However" in answer
    parts = (
        "did not converge",
        "bias is clearly below 0 for shrunk at mu = 0.4",
        "lowest MSE in both",
    )
    places = [opening.index(part) for part in (*parts, "However, shrunk is biased in 1 of those")]
    assert places == sorted(places)
    assert "Ten normal values" in report.design()
    assert not re.search("Not for the report|arithmetic mean", report.design())


def test_the_factor_that_drives_the_gaps_is_named_and_noise_is_not(tmp_path):
    study = montestudy.Study(
        name="driven",
        scenarios=montestudy.grid(a=range(6), b=range(5), c=range(4)),
        draw=lambda rng, size, a, b, c: rng.normal(a, 1, size),
        methods={"plain": lambda x: x, "other": lambda x, c, rng: x + c + rng.normal(size=len(x))},
        batched=True,
        reps=100,
    )
    results = montestudy.run(study, out=tmp_path, jobs=1, quiet=True)
    own, gaps = map(as_plain, describe_factors(Outline(results), ("estimate", "mean"), []))
    assert re.search(r"plain, a accounts for (99|100).* of the variation\. For other", own)
    assert re.search(r"other, a accounts for (69|70)\.\d+% ± .* and c for (29|30)\.", own)
    assert re.search(r"other against plain, c accounts for (99|100).* of the variation\.$", gaps)
    assert not any(describe_factors(Outline(results.where(a=0, c=0)), ("estimate", "mean"), []))


@pytest.mark.parametrize(
    ("scenarios", "inseparable"),
    [
        ([{"a": a, "b": b, "c": 0} for a, b in enumerate([0, 1, 2, 0, 3, 1])], "a and b"),
        ([{"a": a, "b": a // 2, "c": 0} for a in range(6)], "a and b"),
        (grid(a=[0, 1], b=[0, 1], c=0) + grid(a=[2, 3], b=[2, 3], c=0), "a and b"),
        (grid(a=range(3), b=range(3), c=0).where(lambda a, b: a <= b), "a and b"),
        # Each pair of factors is balanced here, but b is the interaction of a and c.
        ([{"a": a, "b": a ^ c, "c": c} for a in (0, 1) for c in (0, 1)], "a, b and c"),
    ],
    ids=["confounded", "nested", "joined", "filtered", "fraction"],
)
def test_factors_that_are_not_crossed_get_no_share(scenarios, inseparable, tmp_path):
    words = factors_in_words(scenarios, tmp_path)
    assert "%" not in words
    assert words.endswith(f"this design cannot separate the effects of {inseparable}.")


def test_a_crossed_factor_keeps_its_share_beside_uncrossed_ones(tmp_path):
    words = factors_in_words([{"a": k, "b": k, "c": c} for k in (0, 2) for c in (0, 1)], tmp_path)
    assert re.search(r"the combination of a and b accounts for 80\.0.* and c for 20\.0", words)
    assert words.endswith("cannot separate the effects of a and b.")


BIAS = "estimate", "bias"


def factors_in_words(scenarios, out):
    study = montestudy.Study(
        name="design",
        scenarios=scenarios,
        draw=lambda rng, a, b, c: rng.normal(b + c, 0.001),
        methods={"plain": float},
        truth=0,
        reps=20,
    )
    results = montestudy.run(study, out=out, jobs=1, quiet=True)
    assert not re.search(r"those with [ab] =", Findings(Outline(results)).departure(BIAS))
    return as_plain(next(describe_factors(Outline(results), BIAS, [])))


def test_constants_get_no_figure(shaped):
    assert Report(shaped("constant")).figures() == "There is no result to draw."


def test_the_code_includes_helper_files(tmp_path):
    (tmp_path / "laws_of_mine.py").write_text("def draw(rng):\n    return rng.random()\n")
    (file := tmp_path / "helped.py").write_text(
        "from laws_of_mine import draw\nfrom montestudy import Study\n"
        "study = Study(name='helped', draw=draw, methods={'m': float}, reps=5)\n"
    )
    page = Report(montestudy.run(file, out=tmp_path, jobs=1, quiet=True)).code()
    assert "return rng.random()" in page
    assert str(tmp_path) not in page


def test_an_answer_gives_the_worst_coverage_that_a_short_run_cannot_settle():
    errors = np.where(np.arange(100) < 9, 3.0, 0.5) * (-1) ** np.arange(100)  # 9 intervals miss
    answer = Report(imported(errors[None, None])).opening().partition("## ")[0]
    assert re.search(r"no clear sign that .* too seldom.* lowest coverage is 91", answer)

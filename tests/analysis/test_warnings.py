"""Every warning of a replicate is counted, shown, and open to a rule."""

import shutil
import warnings
from pathlib import Path

import pytest

import montestudy
from engine_helpers import run
from montereport.automatic import Report
from montereport.pages import sections
from montestudy import Study, grid

RESCALED, STUCK = "UserWarning: columns were rescaled", "RuntimeWarning: did not converge"


def fit(x):
    if x < -2:
        raise ValueError("singular")
    warnings.warn("columns were rescaled", stacklevel=1)
    if x > 1:
        warnings.warn("did not converge", RuntimeWarning, stacklevel=1)
    return x


STUDY = Study(
    name="two-warnings",
    scenarios=grid(n=[1, 2]),
    draw=lambda rng, n: rng.normal(),
    methods={"fit": fit, "quiet": float},
    reps=200,
)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(STUDY, tmp_path_factory.mktemp("warnings"))


def drawn(results, n):
    return results.at(n=n, method="quiet").values()


def test_each_warning_is_counted(results):
    expected = [
        [n, "fit", message, has.sum(), has.argmax()]
        for n in (1, 2)
        for message, has in ((RESCALED, drawn(results, n) >= -2), (STUCK, drawn(results, n) > 1))
    ]
    assert list(results.warnings.columns) == ["n", "method", "message", "n_reps", "rep"]
    assert results.warnings.to_numpy().tolist() == expected
    assert results.where(n=2).warnings.to_numpy().tolist() == expected[2:]
    assert results.where(n=2).exclude("warning").warnings.to_numpy().tolist() == expected[2:]
    assert results.where(method="quiet").warnings.empty


@pytest.mark.parametrize(
    "rule",
    [
        "'did not converge' in message",
        "'did not converge' in message or estimate > 100",
        "'rescaled' in message and 'converge' in message",
        f"message == {STUCK!r}",
        f"message in [{STUCK!r}, 'another']",
        "message.startswith('RuntimeWarning')",
        lambda message, estimate: ("converge" in message) & (estimate > 0),
        lambda message: message == STUCK,
    ],
)
def test_a_rule_can_name_a_later_warning(results, rule):
    excluded = results.exclude(rule).failures.query("status == 'excluded'")
    assert list(excluded.n_reps) == [(drawn(results, n) > 1).sum() for n in (1, 2)]


def test_a_rule_can_name_the_first_of_several_warnings(results):
    view = results.exclude(f"message == {RESCALED!r}")
    excluded = view.failures.query("status == 'excluded'")
    assert list(excluded.n_reps) == [(drawn(results, n) >= -2).sum() for n in (1, 2)]


def test_the_run_and_the_reports_count_each_warning(results, out, capsys):
    run(STUDY, out, quiet=False)
    stuck = [(drawn(results, n) > 1).sum() for n in (1, 2)]
    assert f"{sum(stuck)} with {STUCK}" in capsys.readouterr().err
    for page, counts in (
        (Report(results).failures(), stuck),
        (sections.failures(results), [sum(stuck)]),
    ):
        lines = [line for line in page.splitlines() if "did not converge" in line]
        assert "Also" not in page and len(lines) == len(counts)
        assert all(f" {count}" in line for count, line in zip(counts, lines, strict=True))


def test_stored_results_of_older_formats_have_their_warnings(tmp_path):
    total = 0
    for folder in (Path(__file__).parents[1] / "stored").glob("format-*/*"):
        out = tmp_path / folder.parent.name
        shutil.copytree(folder, out / folder.name)
        old = montestudy.load(folder.name, out=out)
        warned = old.replicates.query("status == 'warning'")
        counts = old.warnings.groupby("message").n_reps.sum()
        assert counts.to_dict() == warned.message.value_counts().to_dict()
        total += len(warned)
    assert total > 0

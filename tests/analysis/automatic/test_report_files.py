"""Which files a report goes to, and that results of every format have one."""

import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import montestudy
from montereport.automatic.outline import Outline
from montereport.present import meanings
from montereport.present.naming import file_stem
from montereport.render import quarto
from montestudy.cli import app

STORED = Path(__file__).parents[2] / "stored"
SAMPLES = sorted(STORED.glob("*/*"))


@pytest.fixture
def without_quarto(monkeypatch):
    """Everything runs but Quarto itself, whose output is then the Markdown that it was given."""

    def render(folder, page, *_):
        shutil.copyfile(folder / page, (folder / page).with_suffix(".html"))

    monkeypatch.setattr(quarto, "find", lambda: None)
    monkeypatch.setattr(quarto, "render", render)


def above(limit):
    return lambda estimate: estimate > limit


def test_each_view_has_a_name_of_its_own(shaped):
    results = shaped("curves")
    views = [results.where(n=5), results.where(n=[5, 20]), results.where(method="shrink 0")]
    views += [results.where(n=[5, 20, 100]), views[0].exclude(above(0)), views[0].exclude(above(1))]
    stems = [file_stem(x) for x in (results, *views)]
    assert len({stem.lower() for stem in stems}) == 7
    assert (stems[0], stems[1][:-8]) == ("curves", "curves-n-5-")
    assert file_stem(results.where(n=[20, 5])) == stems[2]
    odd = file_stem((hostile := shaped("hostile")).where(method=hostile.methods[1]))
    assert odd.replace("-", "").isalnum()


@pytest.mark.usefixtures("without_quarto")
def test_the_report_of_a_view_replaces_no_other_file(shaped, tmp_path, monkeypatch):
    def files():
        return {x.name: x.read_bytes() for x in Path("output").iterdir() if x.is_file()}

    monkeypatch.chdir(tmp_path)
    results = shaped("skips")
    montestudy.report(results, format="html")
    for n in (5, 20):
        before = files()
        (page,) = montestudy.report(results.where(n=n), format="html")
        assert f"limited to n \\= {n}" in page.read_text(encoding="utf-8")
        assert files().items() > before.items()
    before = files()
    options = ["--out", str(results.folder.parent), "--where", "method=shrink 1"]
    assert CliRunner().invoke(app, ["explore", "skips", *options]).exit_code == 0
    assert files().items() > before.items()


@pytest.mark.slow
@pytest.mark.usefixtures("without_quarto")
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda x: f"{x.parent.name}/{x.name}")
def test_results_of_an_old_format_have_a_report(sample, tmp_path):
    shutil.copytree(sample, tmp_path / "data" / sample.name)
    results = montestudy.load(sample.name, out=tmp_path / "data")
    for shown in (results, results.where(method=results.methods[-1])):
        (page,) = montestudy.report(shown, format="html", to=tmp_path / "output")
        assert "| Measure | Meaning |" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize("sample", ["format-1/plain", "format-2/plain", "format-2/toy"])
def test_an_old_power_is_shown_as_the_type_i_error_where_the_null_holds(sample, tmp_path):
    shutil.copytree(STORED / sample, tmp_path / Path(sample).name)
    results = montestudy.load(Path(sample).name, out=tmp_path)
    stored = results.summary.query("measure == 'power' and outcome == 'estimate'")
    rows = Outline(results).quantities
    assert ("estimate", "power") not in rows
    assert list(rows["estimate", "type_i_error"].value) == list(stored.value)
    assert not results.verdicts.observation.any()


def test_every_built_in_measure_has_a_meaning(out):
    study = montestudy.Study(
        name="u",
        draw=lambda rng: rng.random(),
        methods={"m": float},
        quantiles=[0.025],
        alpha=[1e-5],
        reps=2,
    )
    for name in montestudy.run(study, out=out, jobs=1, quiet=True).measures:
        assert meanings.of_built_in(name, "m").endswith(".")

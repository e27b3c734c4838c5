"""A built-in study is three files that are found by its name, and is listed nowhere else."""

import re
import shutil
import subprocess
from importlib import import_module
from pathlib import Path

import pytest

from montereport.pages import style
from montestudy import catalog

ROOT = Path(__file__).parents[2]
STEMS = {name.replace("-", "_") for name in catalog.TITLES}


@pytest.mark.parametrize("name", catalog.TITLES)
def test_a_study_has_a_declaration_figures_and_a_chapter(name):
    study, stem = catalog.get(name), name.replace("-", "_")
    assert study.name == name
    assert catalog.holds(study)
    assert callable(import_module(f"montereport.chapters.{stem}").finding)
    chapter = (ROOT / "reports" / f"{name}.qmd").read_text(encoding="utf-8")
    assert f"{{#sec-{name}}}" in chapter.partition("\n")[0]
    assert f"import {stem} as chapter" in chapter


@pytest.mark.parametrize("name", catalog.TITLES)
def test_a_chapter_cites_others_only_by_name_so_that_it_renders_alone(name):
    chapter = (ROOT / "reports" / f"{name}.qmd").read_text(encoding="utf-8")
    cited = re.findall(r"@((?:fig|tbl|eq|def|thm|lem|cor|prp|exm|exr)-[\w-]*\w)", chapter)
    assert cited and set(cited) <= set(re.findall(r"(?:\{#|#\| label: )([\w-]+)", chapter))


def test_no_figures_lack_their_study():
    files = (ROOT / "analysis" / "montereport" / "chapters").glob("[a-z]*.py")
    assert {file.stem for file in files} - STEMS == {"compare", "learning"}


def test_chapters_are_numbered_in_order():
    numbers = [re.search(r"^CHAPTER = (\d+)", catalog.code(n), re.M)[1] for n in catalog.TITLES]
    assert list(map(int, numbers)) == list(range(1, len(catalog.TITLES) + 1))


def test_a_changed_copy_is_not_built_in():
    study = catalog.get("mean-variance")
    assert not catalog.holds(study.replace(reps=10))
    assert not catalog.holds(study.replace(name="my-own"))


def test_the_code_of_a_folder_has_every_file_and_the_design_first():
    files = re.findall(r"^# consistency/(\w+)\.py$", catalog.code("consistency"), re.M)
    assert files == ["design", "claims", "numerics"]


def test_new_declarations_are_found_without_running_them(tmp_path):
    (tmp_path / "a_folder").mkdir()
    (tmp_path / "a_folder" / "design.py").write_text('CHAPTER = 10\nTITLE = "Later"\n1 / 0')
    (tmp_path / "a_folder" / "claims.py").touch()
    (tmp_path / "one_file.py").write_text('CHAPTER = 9\nTITLE = "Sooner"\n1 / 0')
    (tmp_path / "__init__.py").touch()
    titles = catalog._titles(catalog._declarations(tmp_path))
    assert list(titles.items()) == [("one-file", "Sooner"), ("a-folder", "Later")]


def test_a_declaration_without_a_title_is_named(tmp_path):
    (tmp_path / "untitled.py").write_text("CHAPTER = 9")
    with pytest.raises(ImportError, match=r"untitled\.py needs .* TITLE"):
        catalog._titles(catalog._declarations(tmp_path))


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_has_a_target_for_each_study():
    shown = subprocess.check_output(["make", "--no-print-directory", "help"], cwd=ROOT, text=True)
    assert set(shown.rpartition(":")[2].split()) == set(catalog.TITLES)


def test_a_new_method_needs_no_entry_in_the_style():
    look = style.look("bagged_trees")
    assert look["label"] == style.label("bagged_trees") == "Bagged trees"
    assert look["color"] == style.colour("bagged_trees")
    figure, ax = style.panels()
    ax.plot([0, 1], **look)
    assert "<svg" in style.legend(figure)._repr_svg_()

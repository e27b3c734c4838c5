"""Execute a chapter once, for every format, and keep the Markdown and figures that it gives.

Quarto's own `freeze` executes once for each format, and does not notice changed data.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import yaml

from montereport.io import system
from montereport.io.system import PACKAGE, SOURCES
from montereport.pages import extras
from montereport.render import execution
from montereport.results import Results

MOST_WORKERS = 8


@dataclass(frozen=True)
class Chapter:
    results: Results
    template: str
    cache: Path

    @property
    def source(self) -> Path:
        return SOURCES / f"{self.template}.qmd"

    @property
    def folder(self) -> Path:
        return self.cache / self.results.name

    @property
    def stem(self) -> str:
        return self.results.name

    @property
    def page_file(self) -> Path:
        return self.folder / f"{self.stem}.md"

    @cached_property
    def digest(self) -> str:
        """Of the results, the text, and the code that draws this chapter."""
        own = f"{self.template.replace('-', '_')}.py"
        code = [f for f in PACKAGE.rglob("*.py") if f.parent.name != "chapters" or f.name == own]
        code += (PACKAGE / "present" / "explorer").glob("explorer.*")
        code += (PACKAGE / "pages" / "moving").glob("*.*s")  # scripts and styles
        manifest = {key: value for key, value in self.results.manifest.items() if key != "timing"}
        return digest([self.source, SOURCES / "_quarto.yml", *code], json.dumps(manifest))

    def page(self) -> str:
        """The executed chapter, as plain Markdown in which nothing runs."""
        return self.page_file.read_text(encoding="utf-8")

    def copy_figures(self, folder: Path) -> None:
        if (figures := self.folder / f"{self.stem}_files").exists():
            shutil.copytree(figures, folder / figures.name)


def execute(chapters: Iterable[Chapter]) -> None:
    """Those that have changed. Several go to other processes."""
    due = [each for each in chapters if not is_stamped(each.folder / "digest", each.digest)]
    if not due:
        return
    from joblib import Parallel, delayed

    for chapter in due:
        shutil.rmtree(chapter.folder, ignore_errors=True)
        chapter.folder.mkdir(parents=True)
        if chapter.results.has_chapter:
            (chapter.folder / extras.FOLDER).mkdir()  # which asks each figure for its extras
    calls = (
        delayed(execution.execute)(each.source, each.results.folder.absolute(), each.page_file)
        for each in due
    )
    workers = min(system.available_cores(), len(due), MOST_WORKERS)
    Parallel(workers, backend="loky", idle_worker_timeout=1)(calls)
    for chapter in due:
        (chapter.folder / "digest").write_text(chapter.digest)


def is_stamped(stamp: Path, wanted: str) -> bool:
    return stamp.exists() and stamp.read_text() == wanted


def settings() -> dict:
    return yaml.safe_load((SOURCES / "_quarto.yml").read_bytes())


def write_project(folder: Path, options: dict) -> None:
    (folder / "_quarto.yml").write_text(yaml.safe_dump(options, sort_keys=False))


def digest(files: Iterable[Path], *texts: str) -> str:
    content = [*(file.read_bytes() for file in sorted(files)), *texts]
    return hashlib.sha256(repr(content).encode()).hexdigest()

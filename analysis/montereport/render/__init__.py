"""Render the book, or one study's report, redoing only what changed."""

import json
import os
import re
import shutil
import tempfile
import textwrap
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from montereport.io import system
from montereport.io.system import SOURCES
from montereport.present import explorer
from montereport.render import binding, front, quarto, website, word
from montereport.render.chapter import (
    Chapter,
    digest,
    execute,
    is_stamped,
    settings,
    write_project,
)
from montereport.results import Results

_QUARTO_FORMAT = {"html": "html", "pdf": "typst", "docx": "docx"}
_PAGES = [f"{name}.qmd" for name in ("index", "reading", "ledger", "tables", "solutions", "works")]


def book(studies: Sequence[Results], formats: Sequence[str], to: Path) -> list[Path]:
    """Write to/book/index.html and to/book.pdf, or to/book.docx."""
    targets = {format: to / f"book.{format}" for format in formats}
    targets["html"] = to / "book" / "index.html"
    with _cache(to) as cache:
        chapters = [Chapter(results, template_for(results), cache) for results in studies]
        execute(chapters)

        def build(folder: Path, format: str) -> None:
            quarto.require_recent(folder)
            _write_book(folder, chapters, is_web=format == "html")
            _render(folder, format)
            if format != "html":
                next(folder.glob(f"_book/*.{format}")).replace(targets[format])
                return
            website.finish(folder / "_book", chapters)
            shutil.copytree(folder / "_book", to / "book", dirs_exist_ok=True)
            for results in studies:
                explorer.write(
                    results, to / "book" / "explore" / f"{results.name}.html", "plotly.js"
                )
            shutil.copyfile(explorer.library(), to / "book" / "explore" / "plotly.js")

        _update(chapters, {format: targets[format] for format in formats}, build)
        if _is_current(chapters, targets["html"]):
            pdf = to / "book.pdf"
            website.link_pdf(to / "book", pdf if _is_current(chapters, pdf) else None)
    return [targets[format] for format in formats]


def report(
    results: Results,
    formats: Sequence[str],
    to: Path,
    template: str | None = None,
    has_explorer: bool = True,
) -> list[Path]:
    """Write to/NAME.html and its like, their source to/NAME.qmd, and to/NAME-explore.html."""
    stem = f"{results.name}-report" if results.name == "book" else results.name
    targets = {format: to / f"{stem}.{format}" for format in formats}
    with _cache(to) as cache:
        if results.is_view:  # which the report's source must be able to open
            results = results.saved(to / f"{stem}-view")
        chapter = Chapter(results, template or template_for(results), cache)
        execute([chapter])

        def build(folder: Path, format: str) -> None:
            link = ""
            if format == "html" and has_explorer and results.summary.value.notna().any():
                link = explorer.write(results, to / f"{stem}-explore.html").name
            page = binding.report_page(chapter, link, is_web=format == "html")
            (folder / "report.md").write_text(page, encoding="utf-8")
            chapter.copy_figures(folder)
            write_project(folder, _alone() | {"pagetitle": results.name})
            _render(folder, format, "report.md")
            (folder / f"report.{format}").replace(targets[format])

        _update([chapter], targets, build)
        _hand_over(chapter, to / f"{stem}.qmd")
    return list(targets.values())


def template_for(results: Results) -> str:
    return results.name if results.has_chapter else "automatic"


def _write_book(folder: Path, chapters: Sequence[Chapter], is_web: bool) -> None:
    for name, page in (binding.book_pages(chapters, is_web) | front.parts(chapters)).items():
        (folder / name).write_text(page, encoding="utf-8")
    for name in _PAGES:
        shutil.copyfile(SOURCES / name, folder / name)
    for chapter in chapters:
        chapter.copy_figures(folder)
    options = settings()
    options["book"]["chapters"] += [f"{chapter.stem}.md" for chapter in chapters]
    if is_web:
        options["book"]["appendices"].remove("solutions.qmd")
    write_project(folder, options)


def _render(folder: Path, format: str, *page: str) -> None:
    if format == "docx":
        word.use_bitmaps(folder)
    quarto.render(folder, *page, "--to", _QUARTO_FORMAT[format])
    for path in folder.rglob("*.docx"):
        word.tidy(path)


def _alone() -> dict[str, Any]:
    """The book's settings, for a single chapter whose heading becomes the title."""
    options = {key: value for key, value in settings().items() if key not in ("project", "book")}
    # Quarto compiles a theme anew for each page, which takes longer than all the rest.
    plain = {"theme": "none", "css": ["assets/alone.css", "assets/style.css"]}
    options["format"]["html"] |= plain | {"embed-resources": True}
    del options["format"]["typst"]["template-partials"]
    options["format"]["typst"] |= {"toc": False, "margin": {"x": "2.2cm", "y": "2.4cm"}}
    return options | {
        "shift-heading-level-by": -1,
        "number-sections": False,
        "reference-section-title": "References",
    }


def _hand_over(chapter: Chapter, path: Path) -> None:
    """Write a source that Quarto renders on its own. One that the user has edited is kept."""
    folder = Path(os.path.relpath(chapter.results.folder.absolute(), path.parent.absolute()))
    literal = json.dumps(folder.as_posix()).replace("{", r"\x7b").replace("`", r"\x60")
    body = chapter.source.read_text(encoding="utf-8")
    body = re.sub(r'begin\(".*"\)', lambda _: f"begin({literal})", body)
    body = binding.unlinked(body)
    header = (SOURCES / "_alone.yml").read_text(encoding="utf-8")
    style = (SOURCES / "assets" / "style.typ").read_text(encoding="utf-8")
    header += "    include-before-body:\n      text: |\n" + textwrap.indent(style, " " * 8)
    works = yaml.safe_load((SOURCES / "assets" / "references.yml").read_bytes())["references"]
    if cited := [work for work in works if f"@{work['id']}" in body]:
        header += yaml.safe_dump({"citeproc": True, "references": cited}, default_flow_style=None)
    written = chapter.cache / f"{path.name}.last"
    if not path.exists() or (written.exists() and written.read_bytes() == path.read_bytes()):
        for file in (path, written):
            file.write_text(f"---\n{header}---\n\n{body}", encoding="utf-8")


def _update(
    chapters: Sequence[Chapter], targets: dict[str, Path], build: Callable[[Path, str], None]
) -> None:
    """Build each target that is absent or was built from other sources, in a scratch project."""

    def update(format: str) -> None:
        if _is_current(chapters, targets[format]):
            return
        stamp, wanted = _stamp(chapters, targets[format])
        with tempfile.TemporaryDirectory(dir=stamp.parent) as scratch:
            (Path(scratch) / "assets").mkdir()
            for asset in (SOURCES / "assets").iterdir():
                shutil.copyfile(asset, Path(scratch) / "assets" / asset.name)
            build(Path(scratch), format)
        stamp.write_text(wanted)

    with ThreadPoolExecutor(system.available_cores()) as pool:
        list(pool.map(update, targets))


def _is_current(chapters: Sequence[Chapter], target: Path) -> bool:
    return target.exists() and is_stamped(*_stamp(chapters, target))


def _stamp(chapters: Sequence[Chapter], target: Path) -> tuple[Path, str]:
    """The file that says what a target was built from, and what it should say."""
    cache = chapters[0].cache
    sources = [*(SOURCES / "assets").iterdir(), *(SOURCES / name for name in _PAGES)]
    name = ".".join(target.absolute().relative_to(cache.parent).parts)
    return cache / f"{name}.digest", digest(sources, *(chapter.digest for chapter in chapters))


@contextmanager
def _cache(to: Path) -> Iterator[Path]:
    quarto.find()
    cache = to.absolute() / "_cache"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "_lock"):
        yield cache

"""Render a Quarto project in one format, and do for the web and for Word what Quarto does not."""

import copy
import json
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from lxml import html

from montereport.io.system import SOURCES
from montereport.render import quarto
from montereport.render.chapters import BaseChapter

SITE_FILES = "site_libs/book"  # the folder of the files that we add to the site
PHONE = "(max-width: 600px)"
PIXELS_PER_INCH = 200  # of the figures in Word
_QUARTO_FORMATS = {"html": "html", "pdf": "typst", "docx": "docx"}
_NOT_SEARCHED = (
    ".//script | .//style | .//annotation | .//*[@class='moving' or @class='source']"
    " | .//*[@display='block'] | .//*[@id='quarto-bibliography' or @style='display: none']"
)


def render(folder: Path, format: str, *pages: str) -> None:
    """Render the project in `folder`, or only some of its pages, as html, pdf or docx."""
    if format == "docx":
        _convert_figures_to_png(folder)
    quarto.render(folder, *pages, "--to", _QUARTO_FORMATS[format])
    for path in folder.rglob("*.docx"):
        _shrink_tables(path)


# The web edition of the book


def finish_site(site: Path, chapters: Sequence[BaseChapter]) -> None:
    """Make Quarto's HTML book work as a folder of files, with no server.

    A browser lets such a page load scripts and pictures, but not modules or data. So the search
    index and the downloads are scripts, which reports/assets/site.js loads when they are wanted.
    """
    (site / SITE_FILES).mkdir()
    shutil.copyfile(SOURCES / "assets" / "site.js", site / SITE_FILES / "site.js")
    by_folder = {f"{chapter.name}_files": chapter for chapter in chapters}
    index: list[dict[str, str]] = []
    for path in sorted(site.glob("*.html")):
        with path.open("rb") as file:
            tree = html.parse(file, html.HTMLParser(encoding="utf-8", huge_tree=True))
        for module in tree.xpath("//script[@type='module']"):
            module.drop_tree()
        for link in tree.xpath("//a[@href='./']"):
            link.set("href", "index.html")
        for image in tree.xpath("//main//img"):
            _add_extras(site, image, by_folder[PurePosixPath(image.get("src")).parts[0]])
        for script in ("pdf.js", "site.js"):
            tree.find("body").append(html.Element("script", src=f"{SITE_FILES}/{script}"))
        with path.open("wb") as output:
            tree.write(output, method="html", encoding="utf-8", doctype="<!DOCTYPE html>")
        index += _search_entries(tree, path.name)
    _write_data_script(site / SITE_FILES / "index.js", index)


def link_pdf(site: Path, pdf: Path | None) -> None:
    """Offer the PDF that was made from the same results, or offer none if `pdf` is None."""
    (site / "book.pdf").unlink(missing_ok=True)
    if pdf:
        shutil.copyfile(pdf, site / "book.pdf")
    quarto.write_source(site / SITE_FILES / "pdf.js", f"window.hasPdf = {json.dumps(bool(pdf))};\n")


def _add_extras(site: Path, image: Any, chapter: BaseChapter) -> None:
    """Give a figure its downloads and, if it has one, its layout for phones."""
    svg = site / image.get("src")
    numbers, narrow = chapter.extras / f"{svg.stem}.csv", chapter.extras / svg.name
    address = f"{SITE_FILES}/{chapter.name}-{svg.stem}"
    downloads = {"svg": svg.read_text(encoding="utf-8")}
    if numbers.exists():
        downloads["csv"] = numbers.read_text(encoding="utf-8")
    _write_data_script(site / f"{address}.js", downloads)
    image.set("data-files", f"{address}.js")
    image.set("data-kinds", " ".join(["png", *downloads]))
    if narrow.exists():
        shutil.copyfile(narrow, site / f"{address}.svg")
        picture = html.Element("picture")
        image.addprevious(picture)
        picture.extend([html.Element("source", media=PHONE, srcset=f"{address}.svg"), image])


def _search_entries(tree: Any, page: str) -> Iterator[dict[str, str]]:
    """Each of a page's sections and its opening, as the words that a reader sees."""
    main = copy.deepcopy(tree.find(".//main"))
    for element in main.xpath(_NOT_SEARCHED):
        element.drop_tree()
    chapter = _pop_text(main.find(".//h1"))
    for section in main.xpath(".//section[h2]"):
        title = f"{chapter} › {_pop_text(section.find('h2'))}"
        yield {"href": f"{page}#{section.get('id')}", "title": title, "text": _pop_text(section)}
    yield {"href": page, "title": chapter, "text": " ".join(main.text_content().split())}


def _pop_text(element: Any) -> str:
    """Remove an element, so that no other entry repeats it, and return its words."""
    words = " ".join(element.text_content().split())
    element.drop_tree()
    return words


def _write_data_script(path: Path, value: Any) -> None:
    quarto.write_source(path, f"document.currentScript.deliver({json.dumps(value)});\n")


# Word


def _convert_figures_to_png(folder: Path) -> None:
    """Many versions of Word cannot show SVG. Quarto's Typst draws each figure as a page of PNG."""
    figures = [path.relative_to(folder) for path in sorted(folder.glob("*_files/**/*.svg"))]
    if not figures:
        return
    images = (f"#page(image({json.dumps(path.as_posix())}))" for path in figures)
    source = "\n".join(["#set page(width: auto, height: auto, margin: 0pt)", *images])
    quarto.write_source(folder / "_figures.typ", source)
    resolution = "--ppi", str(PIXELS_PER_INCH)
    quarto.call(folder, "typst", "compile", "_figures.typ", "_{p}.png", *resolution)
    pages = {path: path.read_text(encoding="utf-8") for path in folder.glob("*.md")}
    for number, svg in enumerate(figures, 1):
        png = svg.with_suffix(".png")
        (folder / f"_{number}.png").replace(folder / png)
        old, new = f"({svg.as_posix()})", f"({png.as_posix()})"
        pages = {path: page.replace(old, new) for path, page in pages.items()}
    for path, page in pages.items():
        quarto.write_source(path, page)


def _shrink_tables(path: Path) -> None:
    """Pandoc sets tables in the size of the text, at which numbers break in the middle."""
    import docx
    from docx.shared import Cm, Pt
    from docx.text.run import Run

    document = docx.Document(str(path))
    for section in document.sections:
        section.left_margin = section.right_margin = Cm(2.2)
    for name in ("Normal", "Compact"):
        document.styles[name].font.size = Pt(10.5)
    for run in document.element.body.xpath(".//w:tbl//w:r"):
        Run(run, document).font.size = Pt(8)
    document.save(str(path))

"""Finish Quarto's HTML book, so that it works as a folder of files with no server.

A browser lets such a page load scripts and pictures, but not modules or data. So the search index
and the downloads are scripts, which reports/assets/site.js loads when they are wanted.
"""

import copy
import json
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lxml import html

from montereport.io.system import SOURCES
from montereport.pages import extras
from montereport.render.chapter import Chapter

OWN = "site_libs/book"
PHONE = "(max-width: 600px)"
_UNREAD = (
    ".//script | .//style | .//annotation | .//*[@class='moving' or @class='source']"
    " | .//*[@display='block'] | .//*[@id='quarto-bibliography' or @style='display: none']"
)


def finish(site: Path, chapters: Sequence[Chapter]) -> None:
    (site / OWN).mkdir()
    shutil.copyfile(SOURCES / "assets" / "site.js", site / OWN / "site.js")
    found = {file.name: file for c in chapters for file in (c.folder / extras.FOLDER).glob("*")}
    index: list[dict[str, str]] = []
    for path in sorted(site.glob("*.html")):
        tree = html.parse(path, html.HTMLParser(encoding="utf-8", huge_tree=True))
        for module in tree.xpath("//script[@type='module']"):
            module.drop_tree()
        for link in tree.xpath("//a[@href='./']"):
            link.set("href", "index.html")
        for image in tree.xpath("//main//img"):
            _add_extras(site, image, found)
        for script in ("pdf.js", "site.js"):
            tree.find("body").append(html.Element("script", src=f"{OWN}/{script}"))
        tree.write(path, method="html", encoding="utf-8", doctype="<!DOCTYPE html>")
        index += _passages(tree, path.name)
    _script(site / OWN / "index.js", index)


def link_pdf(site: Path, pdf: Path | None) -> None:
    """`pdf` is the one that was made from the same results, if there is one."""
    (site / "book.pdf").unlink(missing_ok=True)
    if pdf:
        shutil.copyfile(pdf, site / "book.pdf")
    (site / OWN / "pdf.js").write_text(f"window.hasPdf = {json.dumps(bool(pdf))};\n")


def _add_extras(site: Path, image: Any, found: dict[str, Path]) -> None:
    svg = (site / image.get("src")).read_text(encoding="utf-8")
    key, files = extras.key(svg), {"svg": svg}
    if numbers := found.get(f"{key}.csv"):
        files["csv"] = numbers.read_text(encoding="utf-8")
    _script(site / OWN / f"{key}.js", files)
    image.attrib.update({"data-files": f"{OWN}/{key}.js", "data-kinds": " ".join(["png", *files])})
    if narrow := found.get(f"{key}.svg"):
        shutil.copyfile(narrow, site / OWN / narrow.name)
        picture = html.Element("picture")
        image.addprevious(picture)
        picture.extend([html.Element("source", media=PHONE, srcset=f"{OWN}/{narrow.name}"), image])


def _passages(tree: Any, page: str) -> Iterator[dict[str, str]]:
    """The page's opening and each of its sections, as the words that a reader sees."""
    main = copy.deepcopy(tree.find(".//main"))
    for unread in main.xpath(_UNREAD):
        unread.drop_tree()
    chapter = _taken(main.find(".//h1"))
    for section in main.xpath(".//section[h2]"):
        title = f"{chapter} › {_taken(section.find('h2'))}"
        yield {"href": f"{page}#{section.get('id')}", "title": title, "text": _taken(section)}
    yield {"href": page, "title": chapter, "text": " ".join(main.text_content().split())}


def _taken(element: Any) -> str:
    """An element's words. It is removed, so that no passage repeats them."""
    words = " ".join(element.text_content().split())
    element.drop_tree()
    return words


def _script(path: Path, value: Any) -> None:
    path.write_text(f"document.currentScript.deliver({json.dumps(value)});\n", encoding="utf-8")

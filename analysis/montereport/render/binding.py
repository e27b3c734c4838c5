"""Make the pages of a book, or of one report, from executed chapters.

A chapter is written to stand alone. In the book its ledger and full tables go to the back, and on
paper so do its solutions.
"""

import re
from collections.abc import Collection, Sequence

from montereport.io.system import SOURCES
from montereport.render.chapter import Chapter

_LINK = "[Explore all the results]({}) of this study in an interactive page."
_KEY = (  # the book has a page for this
    "Each number has its Monte Carlo standard error (MCSE). An equality is *supported* if the "
    "result fits it, and rules out a rival value one *margin* away. An *allowance* is for n being "
    "finite. An *observation* was read off a run, and not derived. A *control* is false on "
    "purpose, and should be *contradicted*."
)
_BACK = {"ledger": "Ledger of claims", "tables": "Full tables"}  # by the headings in a chapter
_SOLVED = re.compile(
    r"(\{#(exr-[\w-]+)\}.*?)<details><summary>Solution</summary>(.*?)</details>", re.DOTALL
)


def book_pages(chapters: Sequence[Chapter], is_web: bool) -> dict[str, str]:
    """Each chapter, and what the appendices include, by the name of its file."""
    pages, back = {}, dict.fromkeys((*_BACK, "solutions"), "")
    written = [chapter.stem for chapter in chapters if chapter.results.has_chapter]
    for chapter in chapters:
        explorer = f"explore/{chapter.stem}.html" if is_web else ""
        page, parts = _with_link(unlinked(chapter.page(), written), explorer), {}
        for name, heading in _BACK.items():
            page, parts[name] = _cut(page, heading)
        if not is_web:
            page, parts["solutions"] = _without_solutions(page)
        for name, part in parts.items():
            if part:
                heading = f"## {_title(chapter.stem)} {{#sec-{name}-{chapter.stem} .unnumbered}}"
                back[name] += f"\n{heading}\n{part}\n"
        if parts["ledger"]:
            page += "\n\nThe verdicts on this chapter's claims are in "
            page += f"[the ledger](ledger.qmd#sec-ledger-{chapter.stem}).\n"
        pages[f"{chapter.stem}.md"] = page
    return pages | {f"_{name}.md": part for name, part in back.items()}


def report_page(chapter: Chapter, explorer: str, is_web: bool) -> str:
    page = _with_link(unlinked(chapter.page()), explorer)
    if _is_chapter(page):
        heading = f"## {_BACK['ledger']}\n"
        page = page.replace(heading, f"{heading}\n{_KEY}\n")
    if not is_web:
        page, solutions = _without_solutions(page)
        page += f"\n\n## Solutions\n{solutions}" if solutions else ""
    return page


def unlinked(page: str, present: Collection[str] = ()) -> str:
    """Name the chapters that are not present, to which there can be no link."""

    def named(found: re.Match[str]) -> str:
        return found[0] if found[1] in present else f"the book's chapter “{_title(found[1])}”"

    return re.sub(r"@sec-([a-z-]*[a-z])", named, page) if _is_chapter(page) else page


def _is_chapter(page: str) -> bool:
    """In any other report the words may be a user's, and are left alone."""
    return re.match(r"# .* \{#sec-[a-z-]+\}\n", page) is not None


def _title(name: str) -> str:
    heading = (SOURCES / f"{name}.qmd").read_text(encoding="utf-8").partition(" {#")[0]
    return heading.removeprefix("# ")


def _with_link(page: str, explorer: str) -> str:
    link = _LINK.format(explorer) if explorer else ""
    return re.sub(r"^# .*$", lambda found: f"{found[0]}\n\n{link}\n", page, count=1, flags=re.M)


def _cut(page: str, heading: str) -> tuple[str, str]:
    """The page without a section, and that section's body."""
    found = re.search(rf"^## {heading}\n(.*?)(?=^## |\Z)", page, re.MULTILINE | re.DOTALL)
    return (page.replace(found[0], ""), found[1]) if found and _is_chapter(page) else (page, "")


def _without_solutions(page: str) -> tuple[str, str]:
    if not _is_chapter(page):
        return page, ""
    solutions = (f"\n**@{label}.** {body.strip()}\n" for _, label, body in _SOLVED.findall(page))
    return _SOLVED.sub(r"\1", page), "".join(solutions)

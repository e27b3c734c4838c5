"""The computed parts of the book's front page and of its ledger."""

import re
from collections import Counter
from collections.abc import Sequence
from importlib import import_module

from montereport.present.markdown import join, text
from montereport.render.chapter import Chapter
from montereport.stats.claims import CONTRADICTED, INCONCLUSIVE, SUPPORTED, kind


def parts(chapters: Sequence[Chapter]) -> dict[str, str]:
    """The files that index.qmd and ledger.qmd include. A core chapter has a `headline` figure."""
    core, further = [], []
    for chapter in chapters:
        if picture := re.search(r"^!\[\]\(\S+/headline\.svg.*$", chapter.page(), re.MULTILINE):
            core.append(join("::: {.finding}", picture[0], _finding(chapter), ":::"))
        else:
            further.append(f"- {_finding(chapter)}")
    return {
        "_core.md": join("::: {.findings}", *core, ":::"),
        "_further.md": join(*further),
        "_tally.md": _tally(chapters),
    }


def _finding(chapter: Chapter) -> str:
    """A study's question, and its chapter's answer."""
    question = f"**{text(chapter.results.record.aim)}**"
    if chapter.template == "automatic":
        return f"{question} This study ran on a changed design, and has the automatic report."
    module = import_module(f"montereport.chapters.{chapter.template.replace('-', '_')}")
    return f"{question} {module.finding(chapter.results)} (@sec-{chapter.stem})"


def _tally(chapters: Sequence[Chapter]) -> str:
    """How many statements of each kind have each verdict, as a sentence."""
    rows = [row for chapter in chapters for row in chapter.results.verdicts.itertuples()]
    found = Counter((kind(row), row.verdict) for row in rows)
    totals = []
    for name in ("claim", "observation", "control"):
        counts = {v: found[name, v] for v in (SUPPORTED, CONTRADICTED, INCONCLUSIVE)}
        listed = ", ".join(f"{count} {verdict}" for verdict, count in counts.items() if count)
        totals.append(f"{sum(counts.values())} {name}s ({listed or 'none'})")
    return "This run judges {} from theory, {} and {}.".format(*totals)

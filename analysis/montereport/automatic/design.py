"""A study's design in the ADEMP order of Morris, White and Crowther (2019)."""

import math
from collections import defaultdict

from montereport.automatic import glossary
from montereport.automatic.glossary import count
from montereport.automatic.outline import Outline, listed
from montereport.pages import sections
from montereport.pages.markdown import Markdown, join, text
from montereport.rounding import plain

MOST_NAMES = 12


def describe(outline: Outline) -> Markdown:
    parts = {
        "Aim": text(outline.manifest["aim"]) or "The study states none.",
        "Data": _data(outline),
        "Estimands": _estimands(outline),
        "Methods": _methods(outline),
        "Performance": _performance(outline),
    }
    return join(*(f"{term}\n: {description}" for term, description in parts.items()))


def _data(outline: Outline) -> str:
    total, manifest = len(outline.scenarios), outline.manifest
    found = count(total, "scenario")
    if len(outline.varying) > 1:
        full = math.prod(map(len, outline.factors.values()))
        found += ", every combination" if total == full else f", out of {full:,} combinations"
        found += " of the levels"
    found += "."
    for name, levels in outline.factors.items():
        found += f" *{text(name)}*: {text(listed(levels))}."
    if shared := [name for name in manifest["shared"] if name in outline.varying]:
        found += f" Scenarios that differ only in {text(listed(shared))} share random numbers."
    if imported := manifest.get("imported"):
        source = f"The results come from {count(imported['rows'], 'row')} of "
        found += f" {source}{text(imported['source'])}, which does not say how data were drawn."
        found += "".join(f" {text(note)}" for note in imported["notes"])
    return found


def _estimands(outline: Outline) -> str:
    truths = defaultdict(set)
    for scenario in outline.manifest["scenarios"]:
        for values in scenario.get("truth", {}).values():
            for outcome, value in values.items():
                truths[outcome].add(value)
    if not truths:
        return "The study declares no true value, so it has no bias, MSE or coverage."
    found = []
    for outcome, values in list(truths.items())[:4]:
        extent = f"runs from {plain(min(values))} to {plain(max(values))}, by scenario or method"
        value = f"is {plain(min(values))}" if len(values) == 1 else extent
        found.append(f"The true value of {text(outcome)} {value}.")
    if len(truths) > len(found):
        found.append(
            f"True values are declared for {count(len(truths) - len(found), 'more outcome')}."
        )
    return " ".join(found)


def _methods(outline: Outline) -> str:
    found = ", ".join(f"*{text(method)}*" for method in outline.methods) + "."
    if len(outline.methods) > 1:
        paired = (outline.manifest.get("imported") or {}).get("paired", True)
        found += " All see the same data." if paired else " Their replicates are not matched."
        if any(measure == "relative_precision" for _, measure in outline.quantities):
            found += f" Precision is relative to {text(outline.reference)}."
    if any(scenario.get("skips") for scenario in outline.manifest["scenarios"]):
        found += " Some are skipped in some scenarios."
    if outline.outcomes:
        found += f" Outcomes: {text(listed(outline.outcomes, MOST_NAMES))}."
    return found


def _performance(outline: Outline) -> str:
    manifest = outline.manifest
    measures = sorted(dict.fromkeys(m for _, m in outline.quantities), key=glossary.rank)
    names = glossary.capital(", ".join(map(glossary.name, measures))) or "No measure has a value"
    found = f"{names}. Replicates in a scenario: {sections.reps(outline.results)}."
    if outline.featured and (mcse := outline.quantities[outline.featured[0]].mcse.max()) > 0:
        title = text(outline.title(outline.featured[0]))
        found += f" That gives the {title} an MCSE of at most {plain(mcse, 2)}, and halving it "
        found += "would take four times as many."
    if {"coverage", "power"} & set(measures):
        found += f" Intervals and tests have the level {100 * manifest['level']:g}%."
    if "power" in measures:
        found += " Without a p-value, a test rejects if the interval excludes "
        found += f"{plain(manifest['null'])}."
    return found

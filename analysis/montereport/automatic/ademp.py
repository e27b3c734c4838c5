"""A study's design in the ADEMP order of Morris, White and Crowther (2019)."""

import math
from collections import defaultdict

from montereport.automatic.outline import Outline
from montereport.automatic.words import capital, count, listed
from montereport.pages import sections
from montereport.present.markdown import Markdown, join, text
from montereport.stats.rounding import plain

MOST_NAMES = 12


def describe(outline: Outline) -> Markdown:
    parts = {
        "Aim": text(outline.manifest.aim) or "The study states none.",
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
    if shared := [name for name in manifest.shared if name in outline.varying]:
        found += f" Scenarios that differ only in {text(listed(shared))} share random numbers."
    if imported := manifest.imported:
        found += f" The results come from {count(imported.rows, 'row')} of "
        found += f"{text(imported.source)}, which does not say how data were drawn."
        found += "".join(f" {text(note)}" for note in imported.notes)
    return found


def _estimands(outline: Outline) -> str:
    truths, in_report = defaultdict(set), set(outline.summary.outcome)
    for scenario in outline.manifest.scenarios:
        for values in scenario.truth.values():
            for outcome in (name for name in values if name in in_report):
                truths[outcome].add(values[outcome])
    if not truths:
        return "The study declares no true value, so it has no bias, MSE or coverage."
    found = []
    for outcome, known in list(truths.items())[:4]:
        extent = f"runs from {plain(min(known))} to {plain(max(known))}, by scenario or method"
        value = f"is {plain(min(known))}" if len(known) == 1 else extent
        found.append(f"The true value of {text(outcome)} {value}.")
    if len(truths) > len(found):
        found.append(
            f"True values are declared for {count(len(truths) - len(found), 'more outcome')}."
        )
    return " ".join(found)


def _methods(outline: Outline) -> str:
    manifest = outline.manifest
    found = ", ".join(f"*{text(method)}*" for method in outline.methods) + "."
    if len(outline.methods) > 1:
        if manifest.is_paired:
            found += " All see the same data."
        else:
            found += " Their replicates are not matched."
        if "relative_precision" in outline.measures_shown:
            found += f" Precision is relative to {text(manifest.reference_method)}."
    if any(scenario.skips for scenario in manifest.scenarios):
        found += " Some are skipped in some scenarios."
    if names := dict.fromkeys(map(outline.whole_of, outline.outcomes + outline.few_parts)):
        found += f" Outcomes: {text(listed(list(names), MOST_NAMES))}."
    return found


def _performance(outline: Outline) -> str:
    manifest, measures = outline.manifest, outline.measures_shown
    labels = ", ".join(outline.measures[measure].label for measure in measures)
    found = f"{text(capital(labels)) or 'No measure has a value'}. "
    found += f"Replicates in a scenario: {sections.reps(outline.results)}."
    if outline.featured and (mcse := outline.quantities[outline.featured[0]].mcse.max()) > 0:
        title = text(outline.title(outline.featured[0]))
        found += f" That gives the {title} an MCSE of at most {plain(mcse, 2)}, and halving it "
        found += "would take four times as many."
    if {"coverage", "power"} & set(measures):
        found += f" Intervals and tests have the level {100 * manifest.level:g}%."
    if "power" in measures:
        found += " Without a p-value, a test rejects if the interval excludes "
        found += f"{plain(manifest.null)}."
    return found

"""A study's design in the ADEMP order of Morris, White and Crowther (2019)."""

import math
from collections import defaultdict

from montereport.automatic.outline import Outline
from montereport.pages import sections
from montereport.present import remarks
from montereport.present.markdown import Markdown, join
from montereport.present.wording import as_markdown, capital, count, listed, literal, sentences
from montereport.stats.rounding import plain


def describe(outline: Outline) -> Markdown:
    parts = {
        "Aim": as_markdown(literal(outline.manifest.aim) or "The study states none."),
        "Data": _data(outline),
        "Estimands": as_markdown(_estimands(outline)),
        "Methods": _methods(outline),
        "Performance": as_markdown(_performance(outline)),
    }
    return join(*(f"{term}\n: {description}" for term, description in parts.items()))


def _item(name: str, words: str) -> str:
    return f"*{as_markdown(name)}*{': ' * bool(words)}{as_markdown(words or '.')}"


def _data(outline: Outline) -> str:
    manifest, names = outline.manifest, outline.names
    total, factors = len(manifest.scenarios), manifest.factors
    varying = [name for name, levels in factors.items() if len(levels) > 1]
    size = f"There {'is' if total == 1 else 'are'} {count(total, 'scenario')}"
    if len(varying) > 1:
        full = math.prod(map(len, factors.values()))
        size += ", every combination" if total == full else f", out of {full:,} combinations"
        size += " of the levels"
    last = []
    if shared := [names.of(name) for name in manifest.shared if name in varying]:
        last.append(f"Scenarios that differ only in {listed(shared)} share random numbers.")
    if imported := manifest.imported:
        last.append(
            f"The results come from {count(imported.rows, 'row')} of {literal(imported.source)},"
        )
        last += ["which does not say how data were drawn.", *map(literal, imported.notes)]
    return sentences(
        as_markdown(sentences(literal(manifest.prose.get("draw", "")), f"{size}.")),
        *(
            _item(names.of(name), f"{listed([*map(names.level, levels)])}.")
            for name, levels in factors.items()
        ),
        as_markdown(sentences(*last)),
    )


def _estimands(outline: Outline) -> str:
    truths, in_report = defaultdict(set), dict.fromkeys(outline.summary.outcome)
    for scenario in outline.manifest.scenarios:
        for values in scenario.truth.values():
            for outcome in (name for name in values if name in in_report):
                truths[outcome].add(values[outcome])
    found = []
    for outcome, known in list(truths.items())[:4]:
        extent = f"runs from {plain(min(known))} to {plain(max(known))}, by scenario or method"
        value = f"is {plain(min(known))}" if len(known) == 1 else extent
        found.append(f"The true value of {outline.names.outcome(outcome)} {value}.")
    if len(truths) > len(found):
        found.append(
            f"True values are declared for {count(len(truths) - len(found), 'more outcome')}."
        )
    varying = (name for name in in_report if "truth" in outline.names.structure(name).companions)
    if wholes := [
        outline.names.outcome(name) for name in dict.fromkeys(map(outline.whole_of, varying))
    ]:
        found.append(
            f"Each replicate has its own true value of {listed(wholes)}, so the empirical SE is "
            "the standard deviation of the errors."
        )
    if any(measure == "type_i_error" for _, measure in outline.quantities):
        nulls = outline.summary.scenario[outline.summary.measure == "type_i_error"].nunique()
        found.append(f"The null hypothesis holds in {count(nulls, 'scenario')}.")
    return (
        sentences(*found) or "The study declares no true value, so it has no bias, MSE or coverage."
    )


def _methods(outline: Outline) -> str:
    manifest, names = outline.manifest, outline.names
    families = defaultdict(list)
    for method in outline.methods:
        families[manifest.variant(method).family].append(manifest.variant(method).levels)
    items = []
    for family, members in families.items():
        values = {name: dict.fromkeys(each[name] for each in members) for name in members[0]}
        tuned = "; ".join(
            f"{names.of(name)} = {listed([*map(names.level, own)])}" for name, own in values.items()
        )
        prose = literal(manifest.method_prose.get(family, ""))
        items.append(_item(names.of(family), sentences(prose, f"With {tuned}." * bool(tuned))))
    last = [literal(manifest.prose.get("evaluate", ""))]
    if len(outline.methods) > 1:
        last.append(
            "All see the same data." if manifest.is_paired else "Their replicates are not matched."
        )
        if "relative_precision" in outline.measures_shown:
            last.append(f"Precision is relative to {names.method(manifest.reference_method)}.")
    if any(scenario.skips for scenario in manifest.scenarios):
        last.append("Some are skipped in some scenarios.")
    if wholes := dict.fromkeys(map(outline.whole_of, outline.outcomes + outline.few_parts)):
        last.append(f"Outcomes: {listed([*map(names.outcome, wholes)])}.")
    between = "\\\n  " if manifest.method_prose else " "  # a line for each that has a description
    return between.join(filter(None, [*items, as_markdown(sentences(*last))]))


def _performance(outline: Outline) -> str:
    manifest, measures = outline.manifest, outline.measures_shown
    found = (
        f"{capital(', '.join(map(outline.names.measure, measures))) or 'No measure has a value'}. "
    )
    found += f"Replicates in a scenario: {sections.reps(outline.results)}."
    if outline.featured and (mcse := outline.quantities[outline.featured[0]].mcse.max()) > 0:
        title = outline.names.quantity(outline.featured[0])
        found += f" That gives the {title} an MCSE of at most {plain(mcse, 2)}, and halving it "
        found += "would take four times as many."
    if adjusted := remarks.on_controls(outline.results):
        found += f" {adjusted}"
    if "coverage" in measures:
        found += f" Intervals have the level {100 * manifest.level:g}%."
    if {"power", "type_i_error"} & set(measures):
        found += f" A test rejects if its p-value is at most {manifest.test_level:g} or, without "
        found += f"one, if the interval excludes {plain(manifest.null)}."
    return found

"""Describe a study's design in the ADEMP order of Morris, White and Crowther (2019).

ADEMP stands for aims, data-generating mechanisms, estimands, methods and performance measures.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from montereport.automatic.outline import Outline
from montereport.pages import sections
from montereport.present import remarks
from montereport.present.markdown import Markdown, join, table
from montereport.present.wording import as_markdown, count, joined, literal, sentences
from montereport.stats.rounding import plain, with_mcse

MOST_TRUTHS = 4  # outcomes whose true values are given
MOST_SETUP_ROWS, SETUP_COLUMNS = 48, 4  # of one table


def describe(outline: Outline) -> Markdown:
    """A definition list with the five parts."""
    parts = {
        "Aim": as_markdown(literal(outline.manifest.aim) or "The study does not state an aim."),
        "Data": data(outline),
        "Estimands": as_markdown(estimands(outline)),
        "Methods": methods(outline),
        "Performance": as_markdown(_performance(outline)),
    }
    return join(*(f"{term}\n: {description}" for term, description in parts.items()))


def setup_table(outline: Outline) -> Markdown:
    """What `setup` gave, with a row for each combination of its factors."""
    names, rows = outline.names, defaultdict[tuple[Any, ...], dict[str, str]](dict)
    if not (values := outline.manifest.setup):
        return Markdown("")
    for x in values:
        number = "" if x.value is None else plain(x.value, 5)
        shown = with_mcse(x.value, x.mcse) if x.value is not None and x.mcse else number
        rows[tuple(x.levels.values())][x.name] = shown or literal(x.text)
    factors = [as_markdown(names.of(name)) for name in values[0].levels]
    columns = list(dict.fromkeys(x.name for x in values))
    lines = [
        [*map(names.level, levels), *(row.get(name, "") for name in columns)]
        for levels, row in list(rows.items())[:MOST_SETUP_ROWS]
    ]
    opening = "These values were worked out before the replicates were drawn."
    if len(lines) < len(rows):
        opening += f" The table has {len(lines)} of {len(rows):,} rows, and results.setup has all."
    tables = []
    for start in range(0, len(columns), SETUP_COLUMNS):
        at = range(len(factors) + start, len(factors) + min(start + SETUP_COLUMNS, len(columns)))
        header = [*factors, *(as_markdown(names.of(columns[k - len(factors)])) for k in at)]
        body = [[as_markdown(line[k]) for k in (*range(len(factors)), *at)] for line in lines]
        tables.append(table(header, body, "l" * len(factors)))
    words = sentences(opening, literal(outline.manifest.prose.get("setup", "")))
    return join("### Values from setup", as_markdown(words), *tables)


def _italic(words: str) -> str:
    return f"*{as_markdown(words)}*"


def _levels(outline: Outline, levels: Iterable[Any]) -> str:
    return joined([outline.names.level(level) for level in levels])


def data(outline: Outline) -> str:
    """In Markdown, how data are drawn, and the factors."""
    manifest, names = outline.manifest, outline.names
    total, size = len(manifest.scenarios), count(len(manifest.scenarios), "scenario")
    if manifest.ranges:
        size += ", at points of a Sobol' sequence, which fills the factors' ranges evenly"
    elif len(names.varying_factors) > 1:
        combinations = math.prod(map(len, manifest.factors.values()))
        if total == combinations:
            size += ", one for each combination of the factors' levels"
        else:
            size += f", out of the {combinations:,} combinations of the factors' levels"
    first = [
        literal(manifest.prose.get("draw", "")),
        f"There {'is' if total == 1 else 'are'} {size}.",
    ]
    factors = []
    for name, levels in manifest.factors.items():
        verb = "has the levels" if len(levels) > 1 else "is fixed at"
        factor = _italic(names.of(name))
        words = f"{verb} {_levels(outline, levels)}"
        if interval := manifest.ranges.get(name):
            words = f"runs from {names.range(name)}"
            words += ", in whole numbers" if interval.whole else ""
            words += ", on a log scale" if interval.log else ""
        factors.append(f"The factor {factor} {as_markdown(words)}.")
    last = []
    if shared := [names.of(name) for name in manifest.shared if name in names.varying_factors]:
        last.append(f"Scenarios that differ only in {joined(shared, 'or')} share random numbers.")
    if imported := manifest.imported:
        last.append(
            f"The results come from {count(imported.rows, 'row')} of {literal(imported.source)}, "
            "which does not say how the data were drawn."
        )
        last += map(literal, imported.notes)
    return sentences(as_markdown(sentences(*first)), *factors, as_markdown(sentences(*last)))


def estimands(outline: Outline) -> str:
    """In words, the true values, and where the null hypothesis holds."""
    names, scenarios, summary = outline.names, outline.manifest.scenarios, outline.summary
    outcomes, truths = dict.fromkeys(summary.outcome), defaultdict(set)
    for scenario in scenarios:
        for by_outcome in scenario.truth.values():
            for outcome, truth in by_outcome.items():
                if outcome in outcomes:
                    truths[outcome].add(truth)
    parts = []
    for outcome, values in list(truths.items())[:MOST_TRUTHS]:
        name, low, high = names.outcome(outcome), plain(min(values)), plain(max(values))
        subject = "The true value" if name == "estimate" else f"The true value of {name}"
        have = [x for x in scenarios if any(outcome in own for own in x.truth.values())]
        if len(have) < len(scenarios):
            subject += f", known in {len(have):,} of the {count(len(scenarios), 'scenario')},"
        if len(values) == 1:
            parts.append(f"{subject} is {low}.")
        else:
            parts.append(
                f"{subject} runs from {low} to {high}, depending on the scenario or method."
            )
    parts += filter(None, [remarks.on_simulated_truth(outline.results)])
    if (more := len(truths) - MOST_TRUTHS) > 0:
        parts.append(f"The study declares true values for {count(more, 'more outcome')}.")
    varying = (name for name in outcomes if "truth" in names.structure(name).companions)
    if wholes := [names.outcome(name) for name in dict.fromkeys(map(outline.whole_of, varying))]:
        parts.append(
            f"Each replicate has its own true value of {joined(wholes)}, so the empirical SE is "
            "the standard deviation of the errors."
        )
    if "type_i_error" in outline.measures_shown:
        nulls = summary.scenario[summary.measure == "type_i_error"].nunique()
        share = f"{nulls:,} of the {count(len(scenarios), 'scenario')}"
        where = "every scenario" if nulls == len(scenarios) else share
        parts.append(f"The null hypothesis holds in {where}.")
    if not parts:
        return "The study declares no true value, so it has no bias, MSE or coverage."
    return sentences(*parts)


def methods(outline: Outline) -> str:
    """In Markdown, each family of methods with its description and parameters."""
    manifest, names = outline.manifest, outline.names
    families = defaultdict(list)
    for variant in map(manifest.variant, outline.methods):
        families[variant.family].append(variant.levels)
    items, undescribed = [], []
    for family, members in families.items():
        description = literal(manifest.method_prose.get(family, ""))
        parameters = [
            f"{names.of(name)} = {_levels(outline, dict.fromkeys(x[name] for x in members))}"
            for name in members[0]
        ]
        if parameters:
            description = sentences(description, f"It is run with {'; '.join(parameters)}.")
        name = _italic(names.of(family))
        if description:
            items.append(f"{name}: {as_markdown(description)}")
        else:
            undescribed.append(name)
    if undescribed:
        opening = f"The study {'also ' if items else ''}runs"
        items.append(f"{opening} {joined(undescribed, most=len(undescribed))}.")
    for stage, methods in manifest.stages.items():
        users = joined(
            [names.of(x) for x in dict.fromkeys(manifest.variant(m).family for m in methods)]
        )
        shared = f"It is run once for each data set, and its result goes to {users}."
        description = sentences(literal(manifest.method_prose.get(stage, "")), shared)
        items.append(f"The shared step {_italic(names.of(stage))}: {as_markdown(description)}")
    last = [literal(manifest.prose.get("evaluate", ""))]
    if len(outline.methods) > 1:
        if manifest.is_paired:
            last.append("All methods are applied to the same data sets.")
        else:
            last.append("The replicates of different methods are not matched by data set.")
        if "relative_precision" in outline.measures_shown:
            reference = outline.method(manifest.reference_method)
            last.append(f"Relative precision is measured against {reference}.")
    if any(scenario.skips for scenario in manifest.scenarios):
        last.append("Some methods are skipped in some scenarios.")
    wholes = dict.fromkeys(map(outline.whole_of, outline.outcomes + outline.few_parts))
    if outcomes := [names.outcome(name) for name in wholes]:
        verb = "outcomes are" if len(outcomes) > 1 else "outcome is"
        last.append(f"The recorded {verb} named {joined(outcomes)}.")
    if any(outcome.kind == "interval" for cell in manifest.structures for outcome in cell):
        last.append("A method that returns only an interval has no measure that needs an estimate.")
    between = "\\\n  " if manifest.method_prose else " "  # a line for each, if they are described
    return between.join(filter(None, [*items, as_markdown(sentences(*last))]))


def _performance(outline: Outline) -> str:
    """In words, the measures, the number of replicates and the precision that it gives."""
    manifest, measures, names = outline.manifest, outline.measures_shown, outline.names
    if measures:
        titles = joined([names.measure(name) for name in measures], most=len(measures))
        parts = [f"The report gives the {titles}. The appendix defines each measure."]
    else:
        parts = ["No measure has a value."]
    parts.append(replicates(outline))
    if outline.featured and (mcse := outline.quantities[outline.featured[0]].mcse.max()) > 0:
        parts.append(
            f"With these, the MCSE of the {names.quantity(outline.featured[0])} is at most "
            f"{plain(mcse, 2)}. Halving it would take four times as many replicates."
        )
    parts.append(remarks.on_controls(outline.results))
    if "coverage" in measures:
        parts.append(f"The methods' intervals have a nominal level of {100 * manifest.level:g}%.")
    if {"power", "type_i_error"} & set(measures):
        parts.append(
            f"A test rejects if its p-value is at most {manifest.test_level:g}. A method that "
            f"gives no p-value rejects if its interval excludes {plain(manifest.null)}."
        )
    return sentences(*parts)


def replicates(outline: Outline) -> str:
    """A sentence with the number of replicates."""
    reps = sections.reps(outline.results)
    if " to " in reps:
        return f"The scenarios have from {reps} replicates."
    return f"Each scenario has {reps} {'replicate' if reps == '1' else 'replicates'}."

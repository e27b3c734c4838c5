"""The computed parts of reports/automatic.qmd, as Markdown."""

import re
from collections import Counter
from pathlib import Path

from montereport.automatic import ademp, comparisons, drivers, gallery, listings, troubles
from montereport.automatic.findings import MOST_NAMED, Findings
from montereport.automatic.listings import Listing
from montereport.automatic.outline import Outline
from montereport.pages import sections
from montereport.present import remarks
from montereport.present.markdown import Markdown, code, join, table, text
from montereport.present.wording import as_markdown, capital, count, listed, sentences
from montereport.results import Results
from montereport.stats.claims import kind


class Report:
    """Each method gives one part. Labels hold the study's name, so a book can have many reports."""

    def __init__(self, results: Results):
        self._results, self._manifest, self._outline = results, results.record, Outline(results)
        self._comparisons = comparisons.of(self._outline)
        self._findings = Findings(self._outline)
        self._labels: Counter[str] = Counter()

    def title(self) -> Markdown:
        return Markdown(f"# {text(self._results.name)} {{#sec-{self._results.name}}}")

    def opening(self) -> Markdown:
        """The question, and the answer in a few sentences."""
        outline, aim = self._outline, text(self._manifest.aim)
        size = (
            count(len(outline.methods), "method"),
            count(len(self._manifest.scenarios), "scenario"),
        )
        stop = "." * aim[-1:].isalnum()
        first = [f"**{aim}{stop}**" if aim else "", f"This report covers {size[0]} in {size[1]}."]
        if self._manifest.built_in and not self._manifest.as_declared:
            first.append("The design differs from the one that the study's own chapter describes.")
        if max(scenario.reps for scenario in self._manifest.scenarios) == 1:
            first.append("With one replicate, no number has a Monte Carlo standard error.")
        if self._results.is_view:
            first.append(as_markdown(self._narrowing()))
        judged = list(self._results.verdicts.itertuples())
        for name in ("claim", "observation"):
            if verdicts := Counter(row.verdict for row in judged if kind(row) == name):
                listed = ", ".join(f"{n} {verdict}" for verdict, n in verdicts.items())
                first.append(f"{name.title()}s: {listed}.")
        doubts = [f"**Warning:** {text(doubt)}" for doubt in self._manifest.warnings]
        points = {
            "Failures": list(troubles.describe(outline)),
            "Departures from target": self._on_targets(),
            "Comparing the methods": self._on_wins(),
            "What drives the results": self._on_factors(),
        }
        blocks = []
        for name, found in points.items():
            if lines := [f"- {as_markdown(words)}" for words in found if words]:
                blocks += [f"**{name}**", "\n".join(lines)]
        return join(sentences(*first), *doubts, *blocks)

    def _narrowing(self) -> str:
        names, shown, whole = self._outline.names, self._manifest, self._results.data.manifest
        parts = [
            f"{names.of(name)} = {listed([*map(names.level, levels)])}"
            for name, levels in shown.factors.items()
            if levels != whole.factors[name]
        ]
        if shown.methods != whole.methods:
            parts.append(f"{len(shown.methods)} of the {len(whole.methods)} methods")
        return f"It is limited to {'; '.join(parts)}." if parts else ""

    def _on_targets(self) -> list[str]:
        findings, names = self._findings, self._outline.names
        found = [findings.departure(each) for each in findings.by_clearness()[: MOST_NAMED + 1]]
        if met := [
            names.quantity(each) for each, missing in findings.departures.items() if not missing
        ]:
            found.append(f"Nowhere clearly off target: {listed(met)}.")
        return found

    def _on_wins(self) -> list[str]:
        """The main quantity, the study's own, and those that weigh bias against variance."""
        outline, findings, found = self._outline, self._findings, []
        for quantity in outline.featured:
            (outcome, measure), has_target = quantity, outline.names.target(quantity) is not None
            is_declared = measure in self._manifest.measures or (
                measure == "mean" and outcome in self._manifest.better
            )
            is_usual = outcome == outline.outcomes[0] and measure in ("mse", "size_adjusted_power")
            if quantity in outline.headline and not has_target:
                found.append(sentences(findings.extent(quantity), findings.wins(quantity)))
            elif is_usual or is_declared:
                found.append(findings.wins(quantity) or findings.extent(quantity))
        return found[: 2 * MOST_NAMED]

    def _on_factors(self) -> list[str]:
        outline = self._outline
        first = [each for each in outline.featured if outline.names.target(each) is None][:1]
        return [
            drivers.describe(outline, each) for each in first + self._findings.by_clearness()[:1]
        ]

    def summary(self) -> Markdown:
        """The table of the main measures, or nothing for a large design."""
        found = [*listings.key(self._outline), *listings.gains(self._outline)]
        return join(*map(self._table, found))

    def design(self) -> Markdown:
        return ademp.describe(self._outline)

    def figures(self, *names: str) -> Markdown:
        """The figures of the results, or those with these names, each with what to notice."""
        plots = list(gallery.of_results(self._outline))
        if "power" in names and "power" not in [plot.key for plot in plots]:
            names += ("type_i_error",)
        plots = [p for p in plots if (p.key in names if names else not p.is_constant)]
        return join(*map(self._figure, plots)) or Markdown("There is no result to draw.")

    def comparisons(self) -> Markdown:
        """A section with its heading, or nothing."""
        if not self._comparisons:
            return Markdown("")
        parts = [
            "## Paired comparisons",
            "A difference is taken within each replicate. Where the two sides share their data, it "
            "is sharper than their separate MCSEs suggest. A replicate in which either side failed "
            "is left out.",
        ]
        for comparison in self._comparisons:
            parts.append(self._figure(gallery.of_comparison(self._outline, comparison)))
            parts.append(self._table(listings.tally(self._outline, comparison)))
        return join(*parts)

    def claims(self) -> Markdown:
        """A section with its heading, or nothing."""
        if self._results.claims.empty:
            return Markdown("")
        return join(
            "## Verdicts",
            "Each claim is shown with its check that is closest to failing. A control is known to "
            "be false, and should be contradicted. An observation was read off a run, and not "
            "derived. A claim is inconclusive if the MCSE is too wide, or if the run lacks a "
            "scenario or method that it needs.",
            sections.verdicts(self._results),
        )

    def failures(self) -> Markdown:
        fits = self._manifest.built_in and "singular" in self._outline.outcomes
        flagged = sections.flagged(self._results) if fits else ""
        ruled = text(remarks.on_exclusions(self._results))
        if self._outline.failures.empty:
            return join("No replicate had an error or a warning.", ruled, flagged)
        totals = self._outline.failures.groupby("status").n_reps.sum()
        return join(
            f"There were {count(totals.get('error', 0), 'error')} and "
            f"{count(totals.get('warning', 0), 'warning')}. A replicate with an error is left out "
            "of every measure, which biases the measure if failure depends on the data. One with a "
            "warning is kept, except for any value that is not finite.",
            ruled and f"The analysis then applies a rule. {ruled}",
            self._table(listings.failures(self._outline)),
            flagged,
        )

    def reproduce(self) -> Markdown:
        if not (imported := self._manifest.imported):
            return sections.reproduce(self._results)
        digest = f", whose digest is {text(imported.digest)}" if imported.digest else ""
        command = self._manifest.command
        return join(
            f"Another tool made these results. montestudy {text(self._manifest.montestudy)} "
            f"read them from {text(imported.source)}{digest}.",
            code(command, "bash") if command else "",
        )

    def code(self) -> Markdown:
        """A section with its heading, or nothing."""
        source = self._manifest.code
        helpers = (
            join(
                f"The helper file {text(name)}:",
                code(content, "python" if name.endswith(".py") else "r"),
            )
            for name, content in self._manifest.helpers.items()
        )
        return join("## The code", code(source, "python"), *helpers) if source else Markdown("")

    def tables(self) -> Markdown:
        found = list(listings.measures(self._outline))
        if not found:
            return Markdown("There is no result to show.")
        for comparison in self._comparisons:
            found += listings.differences(self._outline, comparison)
        found += listings.times(self._outline)
        meanings = [
            [
                as_markdown(capital(self._outline.names.measure(name))),
                self._outline.measures[name].meaning or "the study's own",
            ]
            for name in self._outline.measures_shown
        ]
        return join(table(["Measure", "Meaning"], meanings, "ll"), *map(self._table, found))

    def _figure(self, plot: gallery.Plot) -> Markdown:
        """Quarto looks for a document's figures in a folder under NAME_files, and tidies it."""
        label = self._label("fig")
        path = Path(f"{self._results.name}_files", "figures", f"{label}.svg")
        path.parent.mkdir(parents=True, exist_ok=True)
        figure, reading = plot.draw()
        figure.savefig(path, metadata={"Date": None})
        caption = as_markdown(sentences(plot.caption, reading))
        remark = self._findings.about(plot.quantity) if plot.quantity else plot.remark
        image = f'![]({path.as_posix()}){{fig-alt="{plot.alt}" width=100%}}'
        return join(f"::: {{#{label}}}", image, caption, ":::", as_markdown(remark))

    def _table(self, found: Listing) -> Markdown:
        labelled = join(
            f"::: {{#{self._label('tbl')}}}", found.body, as_markdown(found.caption), ":::"
        )
        return join(':::: {style="overflow-x: auto"}', labelled, "::::")

    def _label(self, kind: str) -> str:
        self._labels[kind] += 1
        name = re.sub("[^a-z0-9]+", "-", f"{self._results.name.lower()}-")
        return f"{kind}-{name}{self._labels[kind]}"

"""The sections of reports/automatic.qmd, as Markdown."""

import os
import re
from collections import Counter
from functools import cached_property
from pathlib import Path

from montereport.automatic import design, plots, protocol, tables
from montereport.automatic.answer import Answer
from montereport.automatic.drivers import describe_factors
from montereport.automatic.findings import Findings, describe_failures
from montereport.automatic.outline import Outline
from montereport.automatic.plots import ReportFigure
from montereport.automatic.space import SpaceFindings
from montereport.automatic.tables import ReportTable
from montereport.pages import sections
from montereport.pages.figure import NARROW
from montereport.present import remarks
from montereport.present.markdown import Markdown, code, join, text
from montereport.present.naming import Quantity
from montereport.present.plots.palette import WIDTH
from montereport.present.wording import as_markdown, count, joined, listed, sentences
from montereport.results import Results
from montereport.stats.claims import kind
from montereport.stats.rounding import plain

MOST_DEPARTURES = 4  # quantities whose missed targets the opening describes
LONGEST_PARAGRAPH = 70  # words, beyond which each point of the answer has a paragraph of its own
MOST_RANKINGS = 6  # quantities whose best methods it names


class Report:
    """The automatic report of some results, one section at a time.

    Each method returns Markdown for a Quarto cell that has the option `output: asis`. The source
    that `study report` writes, `output/NAME.qmd`, calls them all. In your own copy you can delete
    or reorder the calls, and write prose between them.

    Parameters
    ----------
    results : Results
        The results of a study, or a view of them. The labels of figures and tables hold the
        study's name, so one document can hold the reports of several studies.

    Examples
    --------
    >>> import pandas as pd
    >>> import montestudy
    >>> from montereport.automatic import Report
    >>> results = montestudy.summarise(pd.DataFrame({"b": [1, 2, 4]}), estimate="b", truth=2)
    >>> print(Report(results).failures())
    No replicate had an error or a warning.
    """

    def __init__(self, results: Results):
        self._results, self._manifest, self._outline = results, results.record, Outline(results)
        self._findings = (SpaceFindings if self._outline.is_space else Findings)(self._outline)
        self._label_counts: Counter[str] = Counter()

    def title(self) -> Markdown:
        """Give the report's heading, which is the study's name.

        Returns
        -------
        str
            A first-level heading in Markdown, with the label `sec-NAME`.

        Examples
        --------
        >>> import montestudy, pandas as pd
        >>> from montereport.automatic import Report
        >>> table = pd.DataFrame({"b": [1, 2, 4]})
        >>> report = Report(montestudy.summarise(table, estimate="b", truth=2))
        >>> print(report.title())
        # ... {#sec-...}
        """
        return Markdown(f"# {text(self._results.name)} {{#sec-{self._results.name}}}")

    def opening(self) -> Markdown:
        """Give the study's aim and its main findings.

        Returns
        -------
        str
            Markdown with the aim and a short answer to it. Then come any warnings, the failures
            that could matter, the clearest departures from a target, which methods do best, which
            factors matter most, and the meaning of each measure that these name.

        Examples
        --------
        >>> import montestudy, pandas as pd
        >>> from montereport.automatic import Report
        >>> table = pd.DataFrame({"b": [1, 2, 4]})
        >>> report = Report(montestudy.summarise(table, estimate="b", truth=2))
        >>> print(report.opening())
        **all** is not clearly biased...
        """
        outline, findings = self._outline, self._findings
        rankings = {quantity: self._ranking(quantity) for quantity in outline.featured}
        ranked = [quantity for quantity, words in rankings.items() if words][:MOST_RANKINGS]
        off_target = findings.off_target()
        missed, met = (
            off_target[:MOST_DEPARTURES],
            [x for x in findings.departures if x not in off_target],
        )
        targets = [findings.departure(quantity) for quantity in missed]
        if met:
            names = joined([outline.names.quantity(quantity) for quantity in met], "or")
            targets.append(f"No value of the {names} clearly differs from its target.")
        untargeted = [x for x in outline.featured if outline.names.target(x) is None]
        untargeted.sort(key=lambda x: (x not in outline.main, x == ("p_value", "mean")))
        factors = {
            x: [
                *describe_factors(
                    outline, x, [row.method for row in findings.departures.get(x, ())]
                )
            ]
            for x in sorted(untargeted[:1] + missed[:1], key=lambda x: x not in outline.main)
        }
        named = [*missed, *met, *ranked, *(x for x, words in factors.items() if any(words))]
        performance = (
            "How the methods compare" if outline.methods[1:] else "How the method performs"
        )
        points = {
            "Failures": list(describe_failures(outline)),
            "Departures from target": targets,
            performance: [rankings[quantity] for quantity in ranked],
            "What drives the results": [words for each in factors.values() for words in each],
            "The measures named above": self._definitions(named),
        }
        blocks = [f"**Warning:** {text(warning)}" for warning in self._manifest.warnings]
        said = self._answer if outline.is_space else []  # which has the same words
        for heading, items in points.items():
            if lines := [f"- {as_markdown(x)}" for x in items if x and x not in said]:
                blocks += [f"### {heading}", "\n".join(lines)]
        return join(self._introduction(), *blocks)

    def design(self) -> Markdown:
        """Describe the design: aim, data, estimands, methods and performance measures (ADEMP).

        Returns
        -------
        str
            A definition list in Markdown. It quotes the first paragraph of the docstring of `draw`,
            of each method and of `evaluate`. Then come the values of `setup` and, if a protocol
            was written, each way in which the study departs from it.

        Examples
        --------
        >>> import montestudy, pandas as pd
        >>> from montereport.automatic import Report
        >>> table = pd.DataFrame({"b": [1, 2, 4]})
        >>> report = Report(montestudy.summarise(table, estimate="b", truth=2))
        >>> "The true value is 2" in report.design()
        True
        """
        outline = self._outline
        return join(
            design.describe(outline), design.setup_table(outline), protocol.departures(outline)
        )

    def summary(self) -> Markdown:
        """Give a table of up to four main measures, with the best methods in bold.

        Returns
        -------
        str
            The table in Markdown, unless it would have more than 48 rows. A study with control
            variates also gets a table of what they gain.

        Examples
        --------
        >>> import montestudy, pandas as pd
        >>> from montereport.automatic import Report
        >>> table = pd.DataFrame({"b": [1, 2, 4]})
        >>> report = Report(montestudy.summarise(table, estimate="b", truth=2))
        >>> "| Bias | MSE |" in report.summary()
        True
        """
        both = [*tables.main_measures(self._outline), *tables.control_gains(self._outline)]
        return join(*map(self._table, both))

    def figures(self, *names: str) -> Markdown:
        """Draw the figures of the results, each followed by what to notice in it.

        The figures are saved as SVG in `NAME_files/figures/`, under the working folder.

        Parameters
        ----------
        *names : str
            The figures to show, by their keys in `montestudy.figures`. The default is all of them,
            except those that show one constant. The figures of differences belong to `comparisons`.
            If the null hypothesis always holds, `"power"` shows the type I error.

        Returns
        -------
        str
            Markdown that shows the figures with their captions.

        Examples
        --------
        >>> import montestudy, pandas as pd
        >>> from montereport.automatic import Report
        >>> table = pd.DataFrame({"b": [1, 2, 4]})
        >>> report = Report(montestudy.summarise(table, estimate="b", truth=2))
        >>> report.figures("bias").count(".svg")
        1
        """
        available = list(plots.of_results(self._outline))
        if "power" in names and all(figure.key != "power" for figure in available):
            names += ("type_i_error",)
        if names:
            chosen = [figure for figure in available if figure.key in names]
        else:
            chosen = [figure for figure in available if not figure.is_constant]
        return join(*map(self._figure, chosen)) or Markdown("There is no result to draw.")

    def comparisons(self) -> Markdown:
        """Show the paired differences between the methods, and from the baseline scenario.

        Returns
        -------
        str
            A section in Markdown with its heading, and a figure and a table for each kind of
            difference. It is empty if there is nothing to compare.

        Examples
        --------
        >>> import montestudy, pandas as pd
        >>> from montereport.automatic import Report
        >>> table = pd.DataFrame({"b": [1, 2, 4]})
        >>> report = Report(montestudy.summarise(table, estimate="b", truth=2))
        >>> report.comparisons()  # there is only one method
        ''
        """
        if not self._outline.comparisons:
            return Markdown("")
        parts = [
            "## Paired comparisons",
            "A paired difference compares two methods, or two scenarios, replicate by replicate. "
            "If both sides use the same data sets, much of their Monte Carlo error cancels, so the "
            "difference is more precise than their separate MCSEs suggest. A replicate in which "
            "either side failed is left out.",
        ]
        for comparison in self._outline.comparisons:
            parts.append(self._figure(plots.of_comparison(self._outline, comparison)))
            parts.append(self._table(tables.difference_counts(self._outline, comparison)))
        return join(*parts)

    def claims(self) -> Markdown:
        """Give the verdict on each of the study's claims.

        Returns
        -------
        str
            A section in Markdown with its heading and a table. It is empty if there are no claims.

        Examples
        --------
        >>> import montestudy, pandas as pd
        >>> from montereport.automatic import Report
        >>> table = pd.DataFrame({"b": [1, 2, 4]})
        >>> report = Report(montestudy.summarise(table, estimate="b", truth=2))
        >>> report.claims()
        ''
        """
        if self._results.claims.empty:
            return Markdown("")
        return join(
            "## Verdicts",
            "A *claim* is a statement that the study tests against its results, by one or more "
            "numerical checks. The table gives the verdict on each claim, with the check that came "
            "closest to failing. A verdict is inconclusive if the MCSE is too large to decide, or "
            "if the run lacks a scenario or method that the claim needs. A *control* is a claim "
            "that is known to be false, so it should be contradicted. An *observation* is a claim "
            "that was noticed in an earlier run, and not derived from theory.",
            sections.verdicts(self._results),
            sections.replication(self._results),
        )

    def failures(self) -> Markdown:
        """Report errors, warnings and exclusions by method and scenario.

        Returns
        -------
        str
            Markdown that says how they were handled, with a table of up to 20 rows. Each row names
            the first such replicate, which `study replay` can run again.

        Examples
        --------
        >>> import montestudy, pandas as pd
        >>> from montereport.automatic import Report
        >>> table = pd.DataFrame({"b": [1, 2, 4]})
        >>> report = Report(montestudy.summarise(table, estimate="b", truth=2))
        >>> print(report.failures())
        No replicate had an error or a warning.
        """
        has_fits = self._manifest.built_in and "singular" in self._outline.outcomes
        flagged = sections.flagged(self._results) if has_fits else ""
        exclusions = text(remarks.on_exclusions(self._results))
        if self._outline.failures.empty:
            return join("No replicate had an error or a warning.", exclusions, flagged)
        totals = self._outline.failures.groupby("status").n_reps.sum()
        errors = count(totals.get("error", 0), "error")
        warnings = count(self._results.warnings.n_reps.sum(), "warning")
        return join(
            f"The methods raised {errors} and {warnings}. A replicate with an error is left out of "
            "that method's measures, so they describe the data sets that it could fit. A replicate "
            "with a warning is kept, except for any value that is not finite.",
            exclusions and f"The analysis also has a rule for excluding replicates. {exclusions}",
            self._table(tables.failures(self._outline)),
            flagged,
        )

    def reproduce(self) -> Markdown:
        """Say how to reproduce the results.

        Returns
        -------
        str
            Markdown with the command, the seed and the versions of the libraries. For results from
            another tool, it says where they were read from.

        Examples
        --------
        >>> import montestudy, pandas as pd
        >>> from montereport.automatic import Report
        >>> table = pd.DataFrame({"b": [1, 2, 4]})
        >>> report = Report(montestudy.summarise(table, estimate="b", truth=2))
        >>> print(report.reproduce())
        Another tool made these results...
        """
        if not (imported := self._manifest.imported):
            return sections.reproduce(self._results)
        digest = f", whose checksum is {text(imported.digest)}" if imported.digest else ""
        command = self._manifest.command
        return join(
            f"Another tool made these results. montestudy {text(self._manifest.montestudy)} "
            f"read them from {text(imported.source)}{digest}.",
            code(command, "bash") if command else "",
        )

    def code(self) -> Markdown:
        """Show the study's source, and that of the helper files which it imports.

        Returns
        -------
        str
            A section in Markdown with its heading. It is empty if the run recorded no source.

        Examples
        --------
        >>> import montestudy, pandas as pd
        >>> from montereport.automatic import Report
        >>> table = pd.DataFrame({"b": [1, 2, 4]})
        >>> report = Report(montestudy.summarise(table, estimate="b", truth=2))
        >>> report.code()  # these results came from a table
        ''
        """
        if not self._manifest.code:
            return Markdown("")
        parts = ["## The code", code(self._manifest.code, "python")]
        for name, source in self._manifest.helpers.items():
            parts.append(f"The study also uses the file {text(name)}:")
            parts.append(code(source, "python" if name.endswith(".py") else "r"))
        return join(*parts)

    def tables(self) -> Markdown:
        """Give the appendix: every measure, the paired differences and the running times.

        Returns
        -------
        str
            Tables in Markdown, after one that defines the measures. Each value is rounded to its
            MCSE, and has its theory beside it where that is known. A table has at most 240 rows,
            and those of measures have 720 in all. Past that, each method gets its least, median and
            greatest value.

        Examples
        --------
        >>> import montestudy, pandas as pd
        >>> from montereport.automatic import Report
        >>> table = pd.DataFrame({"b": [1, 2, 4]})
        >>> report = Report(montestudy.summarise(table, estimate="b", truth=2))
        >>> print(report.tables())
        | Measure | Meaning |
        ...
        """
        outline = self._outline
        appendix = list(tables.all_measures(outline))
        if not appendix:
            return Markdown("There is no result to show.")
        for comparison in outline.comparisons:
            appendix += tables.differences(outline, comparison)
        appendix += tables.times(outline)
        return join(tables.definitions(outline), *map(self._table, appendix))

    @cached_property
    def _answer(self) -> list[str]:
        return Answer(self._outline, self._findings).points()

    def _introduction(self) -> Markdown:
        """The aim and its answer, and then the study's size and the terms that findings need."""
        manifest, aim = self._manifest, str(text(self._manifest.aim))
        if aim[-1:].isalnum():
            aim += "."
        methods = count(len(manifest.methods), "method")
        size = [
            f"This report covers {methods} in {count(len(manifest.scenarios), 'scenario')}.",
            "A *scenario* is one setting of the simulation, and a *replicate* is one data set that "
            "is drawn from it.",
            design.replicates(self._outline),
        ]
        if self._outline.is_space:
            size.append(
                "The scenarios fill ranges of the factors, so the findings are averages along one "
                "factor at a time. A corner may be worse than any average, while the most extreme "
                "of many noisy scenarios tends to overstate. `study worst` finds the worst case "
                "without that bias."
            )
        if manifest.built_in and not manifest.as_declared:
            size.append("The design differs from the one that the study's own chapter describes.")
        size.append(protocol.remark(self._outline))
        if self._results.is_view:
            size.append(as_markdown(self._limits_of_view()))
        if max(scenario.reps for scenario in manifest.scenarios) == 1:
            terms = "With one replicate, no number has a Monte Carlo standard error (MCSE)."
        else:
            terms = (
                "Results are written as *value* ± *MCSE*. The Monte Carlo standard error (MCSE) "
                "says how much a value would vary if the study were run again with new random "
                "numbers. A difference is called *clear* only if it is too large to be explained "
                "by that variation."
            )
        if self._findings.departures:
            terms += " The *target* of a measure is its ideal value, such as 0 for a bias."
        verdicts, judged = [], list(self._results.verdicts.itertuples())
        for name in ("claim", "observation"):
            counts = Counter(row.verdict for row in judged if kind(row) == name)
            if counts.total() == 1:
                verdicts.append(f"The study's one {name} is {next(iter(counts))}.")
            elif counts:
                shares = [f"{n} {'is' if n == 1 else 'are'} {x}" for x, n in counts.items()]
                verdicts.append(f"Of the study's {count(counts.total(), name)}, {joined(shares)}.")
        points = [*map(as_markdown, self._answer), *verdicts]
        answer = sentences(*points)
        if len(answer.split()) > LONGEST_PARAGRAPH:
            answer = join(*points)
        return join(aim and f"*{aim}*", answer, "## Findings", sentences(*size, terms))

    def _limits_of_view(self) -> str:
        names, shown, whole_run = self._outline.names, self._manifest, self._results.data.manifest
        limits = [
            f"{names.of(name)} = {listed([*map(names.level, levels)])}"
            for name, levels in shown.factors.items()
            if levels != whole_run.factors[name] and name not in shown.ranges
        ]
        limits += [
            f"{names.of(name)} from {names.range(name)}"
            for name, interval in shown.ranges.items()
            if interval != whole_run.ranges[name]
        ]
        if shown.methods != whole_run.methods:
            limits.append(f"{len(shown.methods)} of the {len(whole_run.methods)} methods")
        return f"The report is limited to {'; '.join(limits)}." if limits else ""

    def _ranking(self, quantity: Quantity) -> str:
        """The best methods by a main or declared quantity, the MSE or the size-adjusted power."""
        outline, findings, (outcome, measure) = self._outline, self._findings, quantity
        if quantity in outline.main and outline.names.target(quantity) is None:
            return sentences(findings.extent(quantity), findings.wins(quantity))
        has_direction = measure == "mean" and outcome in self._manifest.better
        is_usual = outcome == outline.outcomes[0] and measure in ("mse", "size_adjusted_power")
        if outline.is_declared(quantity) or has_direction or is_usual:
            return findings.wins(quantity) or findings.extent(quantity)
        return ""

    def _definitions(self, quantities: list[Quantity]) -> list[str]:
        """A sentence for each measure among the quantities, with its target if it has one."""
        names, definitions = self._outline.names, []
        for measure in dict.fromkeys(measure for _, measure in quantities):
            definition, target = names.definition(measure), names.results.measures[measure].target
            if definition and target is not None:
                definition += f" Its target is {plain(target)}."
            definitions.append(definition)
        return definitions

    def _figure(self, figure: ReportFigure) -> Markdown:
        """Quarto looks for a document's figures in a folder under NAME_files, and tidies it."""
        label = self._next_label("fig")
        path = Path(f"{self._results.name}_files", "figures", f"{label}.svg")
        path.parent.mkdir(parents=True, exist_ok=True)
        plot = figure.draw(WIDTH)
        plots.save(plot.figure, path)
        if extras := os.environ.get("MONTESTUDY_EXTRAS"):  # `study report` has a use for them
            plots.save(figure.draw(NARROW).figure, Path(extras, path.name))
        caption = as_markdown(sentences(figure.caption, plot.explanation))
        remark = self._findings.about(figure.quantity) if figure.quantity else figure.remark
        image = f'![]({path.as_posix()}){{fig-alt="{figure.alt}" width=100%}}'
        return join(f"::: {{#{label}}}", image, caption, ":::", as_markdown(remark))

    def _table(self, table: ReportTable) -> Markdown:
        label = self._next_label("tbl")
        labelled = join(f"::: {{#{label}}}", table.body, as_markdown(table.caption), ":::")
        return join(':::: {style="overflow-x: auto"}', labelled, "::::")

    def _next_label(self, prefix: str) -> str:
        """Such as `fig-location-3`."""
        self._label_counts[prefix] += 1
        name = re.sub("[^a-z0-9]+", "-", f"{self._results.name.lower()}-")
        return f"{prefix}-{name}{self._label_counts[prefix]}"

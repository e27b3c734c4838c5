"""`Results` and its views, with the functions that analyse a run and open its results."""

import json
import tempfile
import warnings
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import pandas as pd
import pyarrow as pa

from montereport.errors import Missing, ResultsError
from montereport.io import manifest as manifests
from montereport.io import migrate, tables
from montereport.io.exclusions import Codes
from montereport.io.exclusions import write as write_exclusions
from montereport.io.files import checksums
from montereport.io.manifest import Manifest
from montereport.io.tables import Replicates
from montereport.present import averages, explorer, frames, remarks
from montereport.present.frames import Versus
from montereport.present.naming import Names
from montereport.present.tables.formats import Table
from montereport.present.tables.layout import TableOptions, lay_out
from montereport.present.wording import as_html, count, literal, sentences
from montereport.stats import exclusions
from montereport.stats.claims import Claim, judge
from montereport.stats.dataset import Measure, Theory, no_theory
from montereport.stats.exclusions import Exclude
from montereport.stats.measures import dataset
from montereport.stats.published import Published
from montereport.stats.summary import contradicted_controls, summarise

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_SHOWN = 100  # a notebook shows the table of the main measure for up to this many cells


class Code(NamedTuple):
    """The functions that a study declares, which its results folder does not hold."""

    measures: Mapping[str, Measure] = {}
    claims: Collection[Claim] = ()
    theory: Theory = no_theory
    rules: Sequence[Exclude] = ()


class Results(Published):
    """The results of a completed run: its tables, its cells, and ways to present them.

    `montestudy.run` and `montestudy.load` return results. `where`, `exclude` and `keep_all` return
    a view, which is a `Results` too, so they can follow each other.

    A view needs the study's code to judge its claims and, after `exclude`, to compute the study's
    own measures. Results have that code if they come from `run`, or from `load` with the study or
    its file.

    Attributes
    ----------
    summary : pandas.DataFrame
        One row for each scenario, method, outcome and measure, with its `value`, its `mcse`, and
        its 95% interval from `lower` to `upper`.
    contrasts : pandas.DataFrame
        One row for each paired difference between two methods, or from a baseline scenario.
    claims : pandas.DataFrame
        One row for each check of a claim.
    failures : pandas.DataFrame
        One row for each scenario, method and status other than `ok`.
    exhibits : dict of pandas.DataFrame
        The tables that the study declares in `exhibits`, by name.
    name : str
        The study's name.
    factors : dict of list
        The levels of each factor.
    methods : list of str
        The names of the methods.
    folder : pathlib.Path
        The folder that holds the results.
    manifest : dict
        The contents of `manifest.json`, which describes the run.

    Examples
    --------
    >>> import montestudy, numpy as np
    >>> study = montestudy.Study(
    ...     name="centre", scenarios=montestudy.grid(n=[10, 40]), truth=0,
    ...     draw=lambda rng, n: rng.normal(size=n),
    ...     methods={"mean": np.mean, "median": np.median})
    >>> results = montestudy.run(study, jobs=1, quiet=True)
    >>> results.summary.query("measure == 'mse'")[["n", "method", "value", "mcse"]].round(3)
         n  method  value   mcse
    6   10    mean  0.101  0.004
    18  10  median  0.134  0.006
    30  40    mean  0.025  0.001
    42  40  median  0.039  0.002
    """

    code = Code()

    def where(self, **where: Any) -> "Results":
        """A view of only some scenarios and methods.

        `share_best` is then among the methods that the view shows. No other value changes, so
        relative precision and a cell's `but` still reach the methods and scenarios that it hides.

        Parameters
        ----------
        **where
            Levels of factors, `method`, and the parameters of `vary`. A list allows any of its
            items, and `interval(low, high)` any level in that range. A tuple is a list, except
            that `(low, high)` is a range for a factor whose range a `space` fills.

        Returns
        -------
        Results
            The view. A level that the run lacks raises a `ResultsError`.

        Examples
        --------
        >>> import montestudy, numpy as np
        >>> study = montestudy.Study(
        ...     name="centre", scenarios=montestudy.grid(n=[10, 40]), truth=0,
        ...     draw=lambda rng, n: rng.normal(size=n),
        ...     methods={"mean": np.mean, "median": np.median})
        >>> results = montestudy.run(study, jobs=1, quiet=True)
        >>> results.where(n=40, method="median")
        <Results of centre: 1 scenarios, methods median>
        """
        self.data.unknown_levels.clear()
        places = self._find(where)
        if self.data.unknown_levels or not places:
            asked = ", ".join(f"{name}={level}" for name, level in where.items())
            raise Missing(" ".join(self.data.unknown_levels) or f"There are no results at {asked}.")
        return self._narrowed(places)

    def exclude(
        self,
        rule: Any = None,
        *,
        status: str | Sequence[str] = (),
        across_methods: bool = False,
        fallback: str | Mapping[str, str] | None = None,
    ) -> "Results":
        """A view that is analysed again without some replicates. No method runs again.

        Parameters
        ----------
        rule : callable, str or Exclude, optional
            True for a replicate to leave out: a function that names outcomes or factors, or text
            such as `"se > 100 or not converged"`. `Exclude` has the same arguments, and describes
            them in full.
        status : str or list of str, optional
            Also pick the replicates with these statuses: `"warning"`, `"error"` or `"wild"`.
        across_methods : bool, default False
            Leave a replicate that is picked or failed out for every method. After `where`, only
            the methods of the view can cost the others a replicate.
        fallback : str or dict, optional
            Take a replicate that is picked or failed from this method instead. A dict gives a
            fallback for each method or family.

        Returns
        -------
        Results
            The view. There is a warning if the rule picks nothing, or a whole cell.

        Examples
        --------
        >>> import montestudy, numpy as np
        >>> study = montestudy.Study(
        ...     name="centre", scenarios=montestudy.grid(n=[10, 40]), truth=0,
        ...     draw=lambda rng, n: rng.normal(size=n),
        ...     methods={"mean": np.mean, "median": np.median})
        >>> results = montestudy.run(study, jobs=1, quiet=True)
        >>> view = results.where(n=10).exclude("abs(estimate) > 0.8")
        >>> view.failures[["method", "status", "n_reps"]]
           method    status  n_reps
        0    mean  excluded      12
        1  median  excluded      29
        """
        if not isinstance(rule, Exclude):
            rule = Exclude(rule, status=status, across_methods=across_methods, fallback=fallback)
        exclusions.check(self.data, rule)
        data = exclusions.apply(self.data, [rule], among=self.methods)
        for message in exclusions.warnings_about(self.data, data):
            warnings.warn(message, stacklevel=2)
        return self._analysed_with(data.exclusion_codes, [*self.record.exclusions, str(rule)])

    def keep_all(self) -> "Results":
        """A view with no replicate excluded, not even by the study's own rule.

        Returns
        -------
        Results
            The view, or these results if they exclude nothing.

        Examples
        --------
        >>> import montestudy, numpy as np
        >>> study = montestudy.Study(
        ...     name="centre", scenarios=montestudy.grid(n=[10, 40]), truth=0,
        ...     draw=lambda rng, n: rng.normal(size=n),
        ...     methods={"mean": np.mean, "median": np.median})
        >>> results = montestudy.run(study, jobs=1, quiet=True)
        >>> view = results.exclude("estimate > 0")
        >>> view.keep_all().summary.equals(results.summary)
        True
        """
        return self._analysed_with({}, []) if self.record.exclusions else self

    def table(
        self,
        measures: Any = None,
        *,
        outcome: str | Sequence[str] | None = None,
        rows: str | Sequence[str] | None = None,
        columns: str | Sequence[str] | None = None,
        versus: Versus = None,
        mcse: str = "parens",
        digits: int | str | None = None,
        percent: bool | Collection[str] = False,
        best: bool | str = False,
        caption: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> Table:
        """A table for a paper, with each value rounded to its MCSE.

        The dimensions of a table are the factors, the parameters of `vary`, `"method"`,
        `"measure"` and `"outcome"`. A dimension that varies and is given no place gets one anyway.
        The scenarios of a grid are never averaged: use `where` to leave levels out. For a `space`,
        the table has averages along each factor, or along those that `rows` and `columns` name.

        Parameters
        ----------
        measures : str or list of str, optional
            What to show. By default it is the study's main measure. A name is a measure of the main
            outcome (`"bias"`), a measure of another outcome (`"slope:bias"`), an outcome for its
            mean (`"test_error"`), or `"seconds"` for each method's own time.
        outcome : str or list of str, optional
            The outcomes whose measures are shown. A vector gives each of its elements, except for
            the MSE and the other measures that it has as a whole.
        rows, columns : str or list of str, optional
            A dimension, or a list from the outermost in. By default the factors go down, and the
            measures or methods go across.
        versus : str or dict, optional
            Show paired differences from this method or, given levels such as `{"eps": 0}`, from
            the scenario that has them.
        mcse : {"parens", "pm", "footnote"}, default "parens"
            Show each MCSE in parentheses or after ±, or give the largest for each measure in a
            footnote.
        digits : int or "each", optional
            The number of decimals, or `"each"` to round every value to its own MCSE. By default
            each measure has one number of decimals, which its MCSEs decide.
        percent : bool or list of str, default False
            Show all shares as percentages, or the measures or outcomes in a list.
        best : bool or {"lower", "higher"}, default False
            Mark the best method of each scenario, and those that tie with it. `"lower"` or
            `"higher"` also gives the direction for a mean whose outcome is not in the study's
            `better`. Differences have no best.
        caption : str, optional
            The caption. It may hold maths, as a label may.
        labels : dict, optional
            What a reader should see for a name, in addition to the study's own `labels`. Text
            between dollar signs is TeX maths.

        Returns
        -------
        Table
            It shows itself in a notebook and in Quarto. `to_frame()` gives its numbers, and
            `save(to)` writes it as `.tex`, `.docx`, `.md`, `.html` or `.csv`.

        Examples
        --------
        >>> import montestudy, numpy as np
        >>> study = montestudy.Study(
        ...     name="centre", scenarios=montestudy.grid(n=[10, 40]), truth=0,
        ...     draw=lambda rng, n: rng.normal(size=n),
        ...     methods={"mean": np.mean, "median": np.median})
        >>> results = montestudy.run(study, jobs=1, quiet=True)
        >>> table = results.table(["bias", "mse"], best=True)
        >>> table.save("errors.tex").name
        'errors.tex'
        """
        options = TableOptions(rows, columns, mcse, digits, percent, best, caption)
        frame, (down, across) = (
            frames.select(Names(self, labels), measures, outcome, versus),
            options.sides,
        )
        return Table(lay_out(averages.for_table(frame, down + across), options))

    def plot(
        self,
        what: Any = None,
        *,
        kind: str | None = None,
        outcome: str | Sequence[str] | None = None,
        versus: Versus = None,
        x: str | None = None,
        hue: str | None = None,
        col: str | None = None,
        row: str | None = None,
        scale: str | None = None,
        xscale: str | None = None,
        style: str = "colour",
        width: float = 7.0,
        height: float | None = None,
        ax: Any = None,
        labels: Mapping[str, str] | None = None,
    ) -> "Figure":
        """A matplotlib figure for a paper.

        The dimensions of a figure are the factors, the parameters of `vary`, `"method"`,
        `"measure"` and `"outcome"`. A dimension that varies and is given no place gets one anyway.
        The scenarios of a grid are never averaged: use `where` to leave levels out. Those of a
        `space` are points, with a smooth curve along each factor or along `x`. A range that is
        given as `hue`, `col` or `row` is cut into thirds.

        Parameters
        ----------
        what : str or list of str, optional
            What to show. By default it is the study's main measure. A name is a measure of the main
            outcome (`"bias"`), a measure of another outcome (`"slope:bias"`), an outcome for its
            mean (`"test_error"`), or `"seconds"` for each method's own time. It may also be one
            of the kinds that show single replicates, as in `results.plot("zip")`.
        kind : str, optional
            For measures: `"line"` (values and 95% intervals against `x`), `"lollipop"` (a row for
            each scenario), `"nested_loop"` (all scenarios side by side) or `"heat"` (a tile for
            each value). For single replicates: `"distribution"` (histograms), `"zip"` (ranked
            intervals), `"se"` (estimates against their standard errors), `"pairs"` (each method
            against `versus` or the reference), `"ecdf"` (the distribution of the p-values) or
            `"ranks"` (that of the truth's rank among a posterior's draws). By default
            it is a line plot if a numeric dimension allows one, and otherwise a lollipop
            or nested-loop plot.
        outcome : str or list of str, optional
            The outcomes whose measures are shown. A vector gives each of its elements, except for
            the MSE and the other measures that it has as a whole.
        versus : str or dict, optional
            Show paired differences from this method or, given levels such as `{"eps": 0}`, from
            the scenario that has them.
        x, hue, col, row : str, optional
            The dimension along the axis, for colour, and for the columns and rows of panels. By
            default colour shows the method. There are at most 48 panels.
        scale : {"linear", "log", "symlog"}, optional
            The scale of the values. By default it is linear for a share, and otherwise logarithmic
            if a few values would flatten the rest.
        xscale : {"linear", "log"}, optional
            The scale of `x`. By default it is whichever spaces the levels evenly.
        style : {"colour", "grey"}, default "colour"
            `"grey"` tells curves apart by marker and dash.
        width, height : float, optional
            The size in inches. By default it is 7 wide, and as high as the panels need. A
            journal's column is 3.4 wide. Text keeps its size, and is wrapped to fit.
        ax : matplotlib Axes or a list of them, optional
            Your own axes to draw on, one for each panel. By default there is a new figure.
        labels : dict, optional
            What a reader should see for a name, in addition to the study's own `labels`. Text
            between dollar signs is TeX maths.

        Returns
        -------
        matplotlib.figure.Figure
            The figure. It uses the fonts and `rcParams` that are in force, and changes none.

        Examples
        --------
        >>> import montestudy, numpy as np
        >>> study = montestudy.Study(
        ...     name="centre", scenarios=montestudy.grid(n=[10, 40]), truth=0,
        ...     draw=lambda rng, n: rng.normal(size=n),
        ...     methods={"mean": np.mean, "median": np.median})
        >>> results = montestudy.run(study, jobs=1, quiet=True)
        >>> results.plot("mse", x="n", width=3.4).savefig("mse.pdf")
        """
        from montereport.present.plots.draw import PlotOptions, draw

        options = PlotOptions(kind, x, hue, col, row, scale, xscale, style, width, height, ax)
        return draw(Names(self, labels), what, outcome, versus, options).figure

    def explain(
        self,
        measure: str | None = None,
        *,
        outcome: str | None = None,
        method: str | None = None,
        versus: Versus = None,
        log: bool = False,
    ) -> pd.DataFrame:
        """Say how much of a measure's variation between scenarios is due to each factor and pair.

        The shares are those of an analysis of variance, also called Sobol' indices, with the Monte
        Carlo noise taken out. For a `space`, they come from a fitted surface.

        Parameters
        ----------
        measure : str, optional
            A name as `table` takes it. By default it is the study's main measure.
        outcome : str, optional
            The outcome of which it is a measure. The default is the main one.
        method : str, optional
            By default each method is explained in turn.
        versus : str or dict, optional
            Explain the paired difference from this method or, given levels such as `{"eps": 0}`,
            from the scenario that has them.
        log : bool, default False
            Explain the logarithm, as suits a measure such as the MSE, on which factors multiply.

        Returns
        -------
        pandas.DataFrame
            For each `method`, a row for each `term` with its `share` and `mcse`, the largest first.
            A term is a factor (`n`), the interaction of two (`n:rho`), or factors that the design
            cannot separate (`n+d`). Any clear remainder is `(three or more)` for larger
            interactions, or `(unexplained)` if the surface does not fit. The shares are missing if
            the measure does not clearly vary. A `note` gives the reason for any of these.

        Examples
        --------
        >>> import montestudy
        >>> study = montestudy.Study(
        ...     name="sum", scenarios=montestudy.grid(a=[0, 1], b=[0, 2]),
        ...     draw=lambda rng, a, b: rng.normal(a + b), methods={"x": float})
        >>> results = montestudy.run(study, jobs=1, quiet=True)
        >>> results.explain("mean")[["term", "share", "mcse"]].round(2)
          term  share  mcse
        0    b   0.81  0.01
        1    a   0.19  0.01
        2  a:b   0.00  0.00
        """
        from montereport.present.explanation import table_of_shares

        view = self if method is None else self.where(method=method)
        return table_of_shares(frames.select(Names(view), measure, outcome, versus), log)

    def explore(self, to: str | Path) -> Path:
        """Write one HTML page on which a reader can plot and filter the whole summary.

        The page has about 5 MB, works offline when opened as a file, and needs no Quarto.

        Parameters
        ----------
        to : str or pathlib.Path
            The file to write. Its name must end in `.html`.

        Returns
        -------
        pathlib.Path
            The path of the page.

        Examples
        --------
        >>> import montestudy, numpy as np
        >>> study = montestudy.Study(
        ...     name="centre", scenarios=montestudy.grid(n=[10, 40]), truth=0,
        ...     draw=lambda rng, n: rng.normal(size=n),
        ...     methods={"mean": np.mean, "median": np.median})
        >>> results = montestudy.run(study, jobs=1, quiet=True)
        >>> results.explore("centre.html").name
        'centre.html'
        """
        if (path := Path(to)).suffix.lower() != ".html":
            raise ResultsError(f"Cannot write {path}: the name must end in .html.")
        try:
            return explorer.write(self, path)
        except OSError as error:
            raise ResultsError(f"Cannot write {path}: {error.strerror}.") from None

    def _repr_html_(self) -> str:
        size = count(len(self.methods), "method"), count(len(self.record.scenarios), "scenario")
        texts = [self.record.aim, *self.record.warnings, remarks.on_wild_values(self)]
        words = literal(sentences(f"{size[0]} in {size[1]}.", *texts))
        page = f"<p><b>{as_html(self.name)}</b>: {as_html(words)}</p>"
        with suppress(ResultsError):  # nothing has a value
            if len(self._places) <= MOST_SHOWN or averages.is_space(Names(self)):
                page += self.table()._repr_html_() or ""
        return page

    @cached_property
    def claims(self) -> pd.DataFrame:
        """One row for each check of a claim. A view judges the claims again, if it has the code."""
        if not self.is_view or self._contents:  # a saved view has its claims in its folder
            return self._stored_tables["claims"]
        rows, _ = judge(self.code.claims, self)
        return tables.table("claims", rows, self.record).to_pandas()

    def _analysed_with(self, codes: Codes, rules_in_words: list[str]) -> "Results":
        """A view whose tables are computed again, with these exclusions."""
        whole = self.data.manifest
        measures = {name: x for name, x in self.code.measures.items() if name in whole.measures}
        manifest = msgspec.structs.replace(
            whole,
            scenarios=[msgspec.structs.replace(scenario) for scenario in whole.scenarios],
            measures={name: whole.measures[name] for name in measures},
            exclusions=rules_in_words,
            exhibits=[],
            shown=list(self._places),
        )
        lost = [f"the measure '{name}'" for name in whole.measures if name not in measures]
        if len(self.claims) > 0 and not self.code.claims:
            lost.append("the claims")
        if lost:
            manifest.warnings = [
                *whole.warnings,
                f"This view lacks {' and '.join(lost)}, because the study's code was not loaded. "
                "Open the results by the study's file, and not by its name.",
            ]
        if manifest.main[1] in whole.measures.keys() - measures.keys():
            manifest.main = manifest.main[0], "mean"
        data = dataset(manifest, self._replicates.read, measures, self.data.theory)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            summarise(Path(folder), data.with_exclusions(codes), self._replicates)
            view = Results(
                Path(folder), manifest, own_measures=measures, replicates=self._replicates
            )
        view.folder, view.exhibits, view.code = self.folder, self.exhibits, self.code
        view.data.source = self.data.source
        return view

    def save_view(self, out: Path) -> "Results":
        """Write a view as a results folder in `out`, for a report to open, and open that."""
        folder, shown = out / self.name, self.record.shown
        (folder / "exhibits").mkdir(parents=True, exist_ok=True)
        exhibits = {f"exhibits/{name}": table for name, table in self.exhibits.items()}
        for name, table in (self._tables | {"claims": self.claims} | exhibits).items():
            table.to_parquet(folder / f"{name}.parquet", index=False)
        self._replicates.copy_to(folder)
        if self._pairing:
            self._pairing.copy_to(folder)
        whole = self.data.manifest
        manifest = msgspec.structs.replace(whole, shown=shown, exhibits=list(self.exhibits))
        write_exclusions(folder, manifest, self.data.exclusion_codes)
        manifest.files = checksums(folder)
        manifests.write(folder, manifest)
        return load(self.name, out)


def analyse(folder: Path, manifest: Manifest, code: Code = Code(), threads: int = 1) -> list[str]:  # noqa: B008
    """Write the other tables into a folder that holds replicates.parquet and the exhibits.

    Returns warnings about control variates, measures with no value and claims that went unchecked.
    """
    replicates, messages = Replicates(folder, manifest), list[str]()
    data = dataset(manifest, replicates.read, code.measures, code.theory)
    for rule in code.rules if manifest.as_declared else ():
        exclusions.check(data, rule)
    refuted = contradicted_controls(data)
    manifest.refuted = [*manifest.refuted, *refuted]
    messages += refuted.values()
    data = exclusions.apply(data, code.rules)
    for name, cause in summarise(folder, data, replicates, threads).items():
        messages.append(f"The measure '{name}' has no value anywhere. {cause}".strip())
        if manifest.as_declared:  # otherwise it may need a method or level that was left out
            raise ResultsError(messages[-1])
    if code.claims:
        results = Results(folder, manifest, own_measures=code.measures)
        results.code = Code(code.measures)
        rows, unchecked = judge(code.claims, results)
        tables.write_table(folder, "claims", rows, manifest)
        messages += unchecked if manifest.as_declared else []
    return messages


def load(name: str, out: str | Path = "data") -> Results:
    """Open the last completed run of a study. This runs none of the study's code.

    Parameters
    ----------
    name : str
        The study's name.
    out : str or pathlib.Path, default "data"
        The results folder, which has a folder for each study.

    Returns
    -------
    Results
        The results. If they are absent or damaged, a `ResultsError` says so.

    Examples
    --------
    >>> import montereport
    >>> import montestudy, numpy as np
    >>> study = montestudy.Study(
    ...     name="centre", scenarios=montestudy.grid(n=[10, 40]), truth=0,
    ...     draw=lambda rng, n: rng.normal(size=n),
    ...     methods={"mean": np.mean, "median": np.median})
    >>> results = montestudy.run(study, jobs=1, quiet=True)
    >>> montereport.load("centre")
    <Results of centre: 2 scenarios, methods mean, median>
    """
    folder = Path(out) / name
    try:
        contents = json.loads((folder / manifests.FILE).read_bytes())
        manifests.check_format(contents, folder)
        return Results(folder, migrate.decode_manifest(contents), contents)
    except ResultsError:
        raise
    except (OSError, ValueError, KeyError, pa.ArrowException) as error:
        if not (folder / manifests.FILE).exists():
            raise ResultsError(
                f"There are no results of '{name}' in {out}. Run it first."
            ) from None
        raise ResultsError(
            f"The results in {folder} are damaged ({error}). Run the study again to rebuild them."
        ) from None

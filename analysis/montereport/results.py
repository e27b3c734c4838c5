"""Results as a user holds them: how they are made and opened, and the views of them."""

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
from montereport.io import exclusions, tables
from montereport.io import manifest as manifests
from montereport.io.files import checksums
from montereport.io.manifest import Manifest
from montereport.io.tables import Replicates
from montereport.present import explorer, frames, remarks
from montereport.present.frames import Versus
from montereport.present.naming import Names
from montereport.present.tables.formats import Table
from montereport.present.tables.layout import TableOptions, lay_out
from montereport.present.wording import as_html, count, literal, sentences
from montereport.stats import exclusions as excluding
from montereport.stats import measures as built_in
from montereport.stats.claims import Claim
from montereport.stats.dataset import Measure, Theory, no_theory
from montereport.stats.exclusions import Exclude
from montereport.stats.judging import judge
from montereport.stats.published import Published
from montereport.stats.summary import contradictions, summarise

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_SHOWN = 100  # cells, of which a notebook shows the main measure


class Code(NamedTuple):
    """What a study declares that its results do not hold."""

    measures: Mapping[str, Measure] = {}
    claims: Collection[Claim] = ()
    theory: Theory = no_theory
    rules: Sequence[Exclude] = ()


class Results(Published):
    """A view is a Results too. With the study's `code`, it has its measures and claims."""

    code = Code()

    def where(self, **where: Any) -> "Results":
        """Only the cells with these levels and methods. No value changes."""
        self.data.strays.clear()
        places = self._find(where)
        if self.data.strays or not places:
            asked = ", ".join(f"{name}={level}" for name, level in where.items())
            raise Missing(" ".join(self.data.strays) or f"There are no results at {asked}.")
        return self._narrowed(places)

    def exclude(
        self,
        rule: Any = None,
        *,
        status: str | Sequence[str] = (),
        across_methods: bool = False,
        fallback: str | Mapping[str, str] | None = None,
    ) -> "Results":
        """Analyse again without some replicates. The arguments are those of `Exclude`."""
        if not isinstance(rule, Exclude):
            rule = Exclude(rule, status=status, across_methods=across_methods, fallback=fallback)
        excluding.check(self.data, rule)
        data = excluding.apply(self.data, [rule], among=self.methods)
        for doubt in excluding.warnings_about(self.data, data):
            warnings.warn(doubt, stacklevel=2)
        return self._analysed_with(data.fates, [*self.record.exclusions, str(rule)])

    def keep_all(self) -> "Results":
        """Analyse again with no replicate excluded, not even by the study's own rule."""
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
        """A table for a paper, to show or to `save`. docs/presenting.md describes each argument."""
        plan = TableOptions(rows, columns, mcse, digits, percent, best, caption)
        return Table(lay_out(frames.select(Names(self, labels), measures, outcome, versus), plan))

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
        """A matplotlib figure for a paper. docs/presenting.md describes each argument."""
        from montereport.present.plots.draw import PlotOptions, draw

        order = PlotOptions(kind, x, hue, col, row, scale, xscale, style, width, height, ax)
        return draw(Names(self, labels), what, outcome, versus, order).figure

    def explore(self, to: str | Path) -> Path:
        """Write one HTML page on which a reader can plot and filter the whole summary."""
        if (path := Path(to)).suffix.lower() != ".html":
            raise ResultsError(f"Cannot write {path}: the name must end in .html.")
        try:
            return explorer.write(self, path)
        except OSError as error:
            raise ResultsError(f"Cannot write {path}: {error.strerror}.") from None

    def _repr_html_(self) -> str:
        size = count(len(self.methods), "method"), count(len(self.record.scenarios), "scenario")
        said = [self.record.aim, *self.record.warnings, remarks.on_wild_values(self)]
        words = literal(sentences(f"{size[0]} in {size[1]}.", *said))
        page = f"<p><b>{as_html(self.name)}</b>: {as_html(words)}</p>"
        with suppress(ResultsError):  # nothing has a value
            if len(self._places) <= MOST_SHOWN:
                page += self.table()._repr_html_() or ""
        return page

    @cached_property
    def claims(self) -> pd.DataFrame:
        if not self.is_view or self._contents:  # as its folder has them
            return self._tables["claims"]
        rows, _ = judge(self.code.claims, self)
        return tables.table("claims", rows, self.record).to_pandas()

    def _analysed_with(self, fates: exclusions.Fates, said: list[str]) -> "Results":
        whole = self.data.manifest
        own = {name: x for name, x in self.code.measures.items() if name in whole.measures}
        manifest = msgspec.structs.replace(
            whole,
            scenarios=[msgspec.structs.replace(each) for each in whole.scenarios],
            measures={name: whole.measures[name] for name in own},
            exclusions=said,
            exhibits=[],
            shown=list(self._places),
        )
        lost = [f"the measure '{name}'" for name in whole.measures if name not in own]
        if lost := lost + ["the claims"] * (len(self.claims) > 0 and not self.code.claims):
            manifest.warnings = [
                *whole.warnings,
                f"This view lacks {' and '.join(lost)}, for want of the study's code. Open the "
                "results by the study's file, and not by its name.",
            ]
        if manifest.main[1] in whole.measures.keys() - own.keys():
            manifest.main = manifest.main[0], "mean"
        data = built_in.dataset(manifest, self._replicates.read, own, self.data.theory)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            summarise(Path(folder), data.with_fates(fates), self._replicates)
            view = Results(Path(folder), manifest, own=own, replicates=self._replicates)
        view.folder, view.exhibits, view.code = self.folder, self.exhibits, self.code
        return view

    def saved(self, out: Path) -> "Results":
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
        exclusions.write(folder, manifest, self.data.fates)
        manifest.files = checksums(folder)
        manifests.write(folder, manifest)
        return load(self.name, out)


def analyse(folder: Path, manifest: Manifest, code: Code = Code(), threads: int = 1) -> list[str]:  # noqa: B008
    """Complete a folder that holds replicates.parquet and the exhibits.

    Returns warnings about measures and claims that came to nothing.
    """
    replicates, doubts = Replicates(folder, manifest), list[str]()
    data = built_in.dataset(manifest, replicates.read, code.measures, code.theory)
    for rule in code.rules if manifest.as_declared else ():
        excluding.check(data, rule)
    refuted = contradictions(data)
    manifest.refuted = [*manifest.refuted, *refuted]
    doubts += refuted.values()
    data = excluding.apply(data, code.rules)
    for name, cause in summarise(folder, data, replicates, threads).items():
        doubts.append(f"The measure '{name}' has no value anywhere. {cause}".strip())
        if manifest.as_declared:  # otherwise it may need a method or level that was left out
            raise ResultsError(doubts[-1])
    if code.claims:
        results = Results(folder, manifest, own=code.measures)
        results.code = Code(code.measures)
        rows, unmet = judge(code.claims, results)
        tables.write_table(folder, "claims", rows, manifest)
        doubts += unmet if manifest.as_declared else []
    return doubts


def load(name: str, out: str | Path = "data") -> Results:
    """Open the last completed run of a study. This runs none of the study's code."""
    folder = Path(out) / name
    try:
        contents = json.loads((folder / manifests.FILE).read_bytes())
        manifests.check_format(contents, folder)
        return Results(folder, manifests.decode(contents), contents)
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

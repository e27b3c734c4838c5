"""The rows that a table or a plot shows, and the dimensions along which it lays them out."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from montereport.errors import Missing, ResultsError, hint
from montereport.present.naming import SECONDS, Names, Quantity
from montereport.present.wording import capital
from montereport.stats import hypothesis_tests
from montereport.stats.published import Published
from montereport.stats.summary import difference

# The rows that a table or a plot shows, and the dimensions along which it lays them out.

Versus = str | Mapping[str, Any] | None
ABSENT = -1  # the code of a method that lacks a parameter


@dataclass(frozen=True, eq=False)
class Dimension:
    """A factor, a parameter, the method, the measure or the outcome. Each row has a code."""

    name: str
    title: str
    levels: list[Any]
    texts: list[str]
    codes: np.ndarray

    @property
    def is_numeric(self) -> bool:
        return all(type(level) in (int, float) for level in self.levels)

    @property
    def varies(self) -> bool:
        return len(self.levels) > 1

    def setting(self, code: int) -> str:
        """`n = 10`, or a name that speaks for itself."""
        if code == ABSENT:
            return ""
        speaks = self.name in ("method", "measure", "outcome")
        return self.texts[code] if speaks else f"{self.title} = {self.texts[code]}"


class Frame:
    """`rows` are as `Published.numbered` gives them. `versus` says in words what was subtracted."""

    def __init__(self, names: Names, rows: pd.DataFrame, versus: str = ""):
        self.names, self.versus = names, versus
        usual = {"theory": np.nan, "note": None, "n_failed": 0, "is_null": False}
        self.rows = rows.assign(**{k: v for k, v in usual.items() if k not in rows})
        self.rows = self.rows.reset_index(drop=True)
        pairs = zip(self.rows.outcome, self.rows.measure, strict=True)
        self.quantities: list[Quantity] = list(dict.fromkeys(pairs))

    def title(self, quantity: Quantity) -> str:
        words = self.names.quantity(quantity)
        return f"difference in {words} from {self.versus}" if self.versus else words

    def target(self, quantity: Quantity) -> float | None:
        return 0.0 if self.versus else self.names.target(quantity)

    def dimensions(self, named: Collection[str] = ()) -> dict[str, Dimension]:
        """Those that are `named`, and the others that it takes to tell the rows apart."""
        names, record, rows = self.names, self.names.record, self.rows
        known = [*record.factors, "method", *record.parameters, "measure", "outcome"]
        for name in (name for name in named if name not in known):
            raise ResultsError(
                f"'{name}' is no factor.{hint(name, known)} Choose from: {', '.join(known)}."
            )
        parameters = [name for name in record.parameters if name in named]
        found = {}
        for name, levels in record.factors.items():
            values = [record.scenarios[index].levels[name] for index in rows.scenario]
            found[name] = self._of_levels(name, levels, values)
        shown = {method: names.method(method, parameters) for method in record.methods}
        alike = {method: (record.variant(method).family, text) for method, text in shown.items()}
        first = {method: next(m for m in alike if alike[m] == alike[method]) for method in alike}
        found["method"] = _dimension(
            "method", names.of("method", "Method"), shown, map(first.get, rows.method)
        )
        for name in parameters:
            values = [record.variant(method).levels.get(name, ...) for method in rows.method]
            found[name] = self._of_levels(name, record.parameters[name], values)
        if "outcome" in named:
            outcomes = {outcome: names.outcome(outcome) for outcome, _ in self.quantities}
            measures = {measure: capital(names.measure(measure)) for _, measure in self.quantities}
            found["outcome"] = _dimension("outcome", "Outcome", outcomes, rows.outcome)
            found["measure"] = _dimension("measure", "Measure", measures, rows.measure)
        else:
            titles = {each: capital(names.quantity(each)) for each in self.quantities}
            pairs = zip(rows.outcome, rows.measure, strict=True)
            found["measure"] = _dimension("measure", "Measure", titles, pairs)
        return found

    def _of_levels(self, name: str, levels: list[Any], values: list[Any]) -> Dimension:
        """Text is in its declared order, and numbers are sorted."""
        if not any(isinstance(level, str) for level in levels):
            levels = sorted(levels, key=lambda level: math.inf if level is None else level)
        texts = {level: self.names.level(level) for level in levels}
        return _dimension(name, self.names.of(name), texts, values)


def _dimension(name: str, title: str, texts: Mapping[Any, str], values: Any) -> Dimension:
    used = set(values := list(values))
    codes = {level: k for k, level in enumerate(level for level in texts if level in used)}
    found = np.array([codes.get(value, ABSENT) for value in values], int)
    return Dimension(name, title, list(codes), [texts[level] for level in codes], found)


def keys(dimensions: Sequence[Dimension], length: int) -> list[tuple[int, ...]]:
    """The codes of each row."""
    return list(zip(*(each.codes.tolist() for each in dimensions), strict=True)) or [()] * length


def select(names: Names, measures: Any = None, outcome: Any = None, versus: Versus = None) -> Frame:
    """The rows of some measures, or of their differences from a method or from some levels."""
    results = names.results
    summary = results.numbered(results.summary)
    summary["is_null"] = is_type_i_error(results, results.summary)
    wanted = list(dict.fromkeys(_quantities(names, summary, measures, outcome)))
    if any(measure == SECONDS for _, measure in wanted):
        timing = results.timing.rename(columns={SECONDS: "value"})
        timing = results.numbered(timing).assign(
            outcome="", measure=SECONDS, n_failed=0, is_null=False
        )
        summary = pd.concat([summary, timing], ignore_index=True)
    asked = pd.DataFrame(wanted, columns=["outcome", "measure"])
    rows = asked.merge(summary, on=["outcome", "measure"])
    twins = zip(rows.outcome, rows.measure.map(hypothesis_tests.names(names.record)), strict=True)
    rows = rows[~(rows.is_null & np.array([twin in wanted for twin in twins], bool))]
    if versus is None:
        return Frame(names, rows)
    words = names.settings(versus) if isinstance(versus, Mapping) else names.method(versus)
    return Frame(names, _differences(names, rows, versus), words)


def _quantities(
    names: Names, summary: pd.DataFrame, measures: Any, outcome: Any
) -> Iterator[Quantity]:
    """A name is a measure, `outcome:measure`, an outcome for its mean, or `seconds`."""
    having: dict[str, list[str]] = {}
    for pair in dict.fromkeys(zip(summary.measure, summary.outcome, strict=True)):
        having.setdefault(pair[0], []).append(pair[1])
    every, main = list(dict.fromkeys(summary.outcome)), names.record.main
    if measures is None:
        measures = [main[1] if outcome is None or outcome == main[0] else "mean"]
    is_pair = isinstance(measures, tuple) and len(measures) == 2 and measures[0] not in having
    for item in [measures] if isinstance(measures, str) or is_pair else measures:
        outcomes, measure = [outcome] if isinstance(outcome, str) else outcome, item
        if not isinstance(item, str):
            outcomes, measure = item[:1], item[-1]
        elif item not in having and ":" in item and item.rpartition(":")[2] in having:
            outcomes, measure = [item.rpartition(":")[0]], item.rpartition(":")[2]
        elif item not in having and item in every:
            outcomes, measure = [item], "share" if item in having.get("share", ()) else "mean"
        if measure == SECONDS:
            yield "", SECONDS
        elif measure not in having:
            known = [*having, SECONDS]
            raise Missing(
                f"The results have no '{measure}'.{hint(measure, known + every)} "
                f"They have: {', '.join(known)}."
            )
        elif not names.results.measures[measure].of_each_outcome:
            yield from ((name, measure) for name in having[measure])
        else:
            for name in outcomes or [_usual_outcome(names, measure, having[measure])]:
                parts = [name] if name in having[measure] else names.structure(name).parts
                if not (parts := [part for part in parts if part in having[measure]]):
                    raise Missing(
                        f"'{name}' has no {measure}. These have: {', '.join(having[measure][:12])}."
                    )
                yield from ((part, measure) for part in parts)


def _usual_outcome(names: Names, measure: str, having: list[str]) -> str:
    """The main one, or else the only one that has the measure."""
    main = names.structure(names.record.main[0])
    if "p_value" in having and names.is_of_test(measure):
        return "p_value"
    if main.name in having:
        return main.name
    found = [names.structure(name) for name in having]
    wholes = list(dict.fromkeys(each.whole or each.name for each in found if not each.accompanies))
    if len(wholes) > 1:
        raise ResultsError(
            f"Say whose {measure} is meant, with outcome=: {', '.join(wholes[:12])}."
        )
    return (wholes or having)[0]


def _differences(names: Names, rows: pd.DataFrame, versus: str | Mapping[str, Any]) -> pd.DataFrame:
    changes = dict(versus) if isinstance(versus, Mapping) else {"method": versus}
    found, lack = [], "There is nothing else to compare."
    if (rows.measure == SECONDS).any():
        raise ResultsError("Times are not paired, so they have no difference.")
    for row in rows.to_dict("records"):
        cell = names.results.cell((row["scenario"], row["method"]))
        try:
            other = cell.but(**changes)
        except Missing as error:
            lack = str(error)
            continue
        with suppress(Missing):
            if other.place != cell.place:
                gap, reps = difference(cell, other, row["measure"], row["outcome"])
                n = int(min(gap.n, reps))
                row |= {
                    "value": gap.value,
                    "mcse": gap.mcse,
                    "lower": gap.lower,
                    "upper": gap.upper,
                }
                found.append(
                    row | {"theory": np.nan, "note": None, "n_reps": n, "n_failed": reps - n}
                )
    if not found:
        raise Missing(lack)
    return pd.DataFrame(found)


# Which rows of the summary are worth a reader's time.

UNDER_NULL = "the null hypothesis holds, so this is a type I error"


def worth_showing(
    results: Published, rows: pd.DataFrame | None = None, keeps_null_power: bool = False
) -> pd.DataFrame:
    """Of the summary or the contrasts, all but failure rates where nothing failed, and repeats."""
    summary, record = results.summary, results.record
    rows = summary if rows is None else rows
    every = [each for found in record.structures for each in found]
    repeats = {each.name for each in every} - {each.name for each in every if not each.same_as}
    failing = set(summary.outcome[(summary.measure == "failure_rate") & (summary.value > 0)])
    outcome, measure = record.main
    if measure == "failure_rate":
        failing.add(outcome)
    is_idle = (rows.measure == "failure_rate") & ~rows.outcome.isin(failing)
    is_idle |= rows.outcome.isin(repeats - {outcome}) | _is_told_as_a_test(results, rows)
    return rows[~is_idle & (keeps_null_power | ~is_type_i_error(results, rows))]


def is_type_i_error(results: Published, rows: pd.DataFrame) -> np.ndarray:
    """True for each row of power where the null hypothesis holds."""
    renamed = rows.measure.map(hypothesis_tests.names(results.record))
    return _in_summary(results, rows.assign(measure=renamed))


def _is_told_as_a_test(results: Published, rows: pd.DataFrame) -> np.ndarray:
    """The power of an estimate, where its p-value has the same row."""
    every = (each for found in results.record.structures for each in found)
    tests = {x.accompanies: x.name for x in every if x.accompanies and "p_value" in x.companions}
    is_of_test = rows.measure.isin(list(hypothesis_tests.for_run(results.record))).to_numpy()
    return is_of_test & _in_summary(results, rows.assign(outcome=rows.outcome.map(tests)))


def _in_summary(results: Published, rows: pd.DataFrame) -> np.ndarray:
    keys = [*results.factors, "method", "outcome", "measure"]
    found = np.zeros(len(rows), bool)
    if (is_named := (rows.outcome.notna() & rows.measure.notna()).to_numpy()).any():
        known = pd.MultiIndex.from_frame(results.summary[keys])
        found[is_named] = pd.MultiIndex.from_frame(rows.loc[is_named, keys]).isin(known)
    return found

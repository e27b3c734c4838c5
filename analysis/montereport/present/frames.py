"""Select the rows of the summary that a table or a plot shows.

`select` turns a request, such as the bias of one outcome, into a `Frame`. A frame holds the rows,
and gives the dimensions (factors, methods and measures) along which they can be laid out.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from montereport.errors import Missing, ResultsError, hint
from montereport.present.naming import SECONDS, Names, Quantity
from montereport.present.wording import capital
from montereport.stats import hypothesis_tests, influence
from montereport.stats.cells import Cell
from montereport.stats.estimates import Estimate, Z
from montereport.stats.published import Published

Versus = str | Mapping[str, Any] | None  # a method to subtract, or the levels of a scenario

SIMULATED_ERRORS = 400  # for each value
ABSENT = -1  # the code of a row whose method lacks a parameter
FAILURES_NOTE = "the replicates that failed could explain this difference"
FAILED_KEY = "Some replicates failed or were excluded"  # in a legend
NULL_NOTE = "the null hypothesis holds, so this is a type I error"


@dataclass(frozen=True, eq=False)
class Dimension:
    """A factor, a parameter, the method, the measure or the outcome.

    `texts` has the words for each of the `levels`. `codes` has, for each row of the frame, the
    position of its level.
    """

    name: str
    title: str
    levels: list[Any]
    texts: list[str]
    codes: np.ndarray

    @classmethod
    def of(
        cls, name: str, title: str, texts: Mapping[Any, str], values: Iterable[Any]
    ) -> "Dimension":
        """From the words for every possible level, in order, and the level of each row."""
        values = list(values)
        used = set(values)
        levels = [level for level in texts if level in used]
        positions = {level: position for position, level in enumerate(levels)}
        codes = np.array([positions.get(value, ABSENT) for value in values], int)
        return cls(name, title, levels, [texts[level] for level in levels], codes)

    @property
    def is_numeric(self) -> bool:
        return all(type(level) in (int, float) for level in self.levels)

    @property
    def varies(self) -> bool:
        return len(self.levels) > 1

    def setting(self, code: int) -> str:
        """A level as a heading: `n = 10`, or just the name of a method, measure or outcome."""
        if code == ABSENT:
            return ""
        if self.name in ("method", "measure", "outcome"):
            return self.texts[code]
        return f"{self.title} = {self.texts[code]}"


def keys(dimensions: Sequence[Dimension], length: int) -> list[tuple[int, ...]]:
    """For each of the `length` rows of a frame, its codes in these dimensions."""
    if not dimensions:
        return [()] * length
    return list(zip(*(dimension.codes.tolist() for dimension in dimensions), strict=True))


class Frame:
    """Rows of the summary, as `Published.numbered` gives them, with their names.

    If the values are differences, `versus` says what was subtracted, as `subtracted` words it.
    """

    remark = ""  # on what the values are, for a table's notes

    def __init__(self, names: Names, rows: pd.DataFrame, versus: str = ""):
        self.names, self.versus = names, versus
        defaults = {"theory": np.nan, "note": None, "n_failed": 0, "is_null": False}
        missing = {column: value for column, value in defaults.items() if column not in rows}
        self.rows = rows.assign(**missing).reset_index(drop=True)
        self.quantities = _quantities_in(self.rows)

    def title(self, quantity: Quantity) -> str:
        words = self.names.quantity(quantity)
        return f"{words} minus that {self.versus}" if self.versus else words

    def target(self, quantity: Quantity) -> float | None:
        return 0.0 if self.versus else self.names.target(quantity)

    @property
    def has_related_errors(self) -> bool:
        """Whether scenarios have random numbers, a simulated truth or a baseline in common."""
        record = self.names.record
        has_baseline = "baseline" in self.rows and self.rows.baseline.notna().any()
        is_shared = not set(record.shared).isdisjoint(self.names.varying_factors)
        return is_shared or has_baseline or any(x.truth_errors for x in record.scenarios)

    def simulated_errors(self, rows: pd.DataFrame) -> np.ndarray:
        """For some rows, Monte Carlo errors like their own, with a column for each draw."""
        rng = np.random.Generator(np.random.PCG64DXSM(0))
        count = SIMULATED_ERRORS if len(rows) < 10_000 else SIMULATED_ERRORS // 4
        errors = rng.standard_normal((len(rows), count))
        if self.has_related_errors and SECONDS not in set(rows.measure):
            sums = [self._estimate(row).terms for row in rows.to_dict("records")]
            related = np.nan_to_num(influence.simulated_errors(sums, count, rng))
            errors = np.where(related.any(axis=1, keepdims=True), related, errors)
        scales = rows.mcse.fillna(0).to_numpy(float) / np.sqrt(np.square(errors).mean(axis=1))
        return errors * scales[:, None]

    def _estimate(self, row: Mapping[Any, Any]) -> Estimate:
        results, measure, outcome = self.names.results, row["measure"], row["outcome"]
        cell = results.cell((row["scenario"], row["method"]))
        if not self.versus:
            return cell.measure(measure, outcome)
        is_baseline = isinstance(row["baseline"], Mapping)
        other = cell.but(**row["baseline"] if is_baseline else {"method": row["versus_method"]})
        return _difference(results, cell, other, measure, outcome)[0]

    def dimensions(self, named: Collection[str] = ()) -> dict[str, Dimension]:
        """The factors, the method and the measure, and any parameter or outcome that is `named`.

        A parameter that is not named is part of the method, and the outcome part of the measure.
        """
        names, record, rows = self.names, self.names.record, self.rows
        known = [*record.factors, "method", *record.parameters, "measure", "outcome"]
        for name in named:
            if name not in known:
                raise ResultsError(
                    f"'{name}' is not a factor of these results.{hint(name, known)} "
                    f"Choose from: {', '.join(known)}."
                )
        parameters = [name for name in record.parameters if name in named]
        dimensions = {}
        for name, levels in record.factors.items():
            values = [record.scenarios[index].levels[name] for index in rows.scenario]
            dimensions[name] = self._factor(name, levels, values)
        dimensions["method"] = self._methods(without=parameters)
        for name in parameters:
            values = [record.variant(method).levels.get(name, ...) for method in rows.method]
            dimensions[name] = self._factor(name, record.parameters[name], values)
        if "outcome" in named:
            outcomes = {outcome: names.outcome(outcome) for outcome, _ in self.quantities}
            measures = {measure: capital(names.measure(measure)) for _, measure in self.quantities}
            dimensions["outcome"] = Dimension.of("outcome", "Outcome", outcomes, rows.outcome)
            dimensions["measure"] = Dimension.of("measure", "Measure", measures, rows.measure)
        else:
            titles = {quantity: capital(names.quantity(quantity)) for quantity in self.quantities}
            pairs = zip(rows.outcome, rows.measure, strict=True)
            dimensions["measure"] = Dimension.of("measure", "Measure", titles, pairs)
        return dimensions

    def _factor(self, name: str, levels: list[Any], values: list[Any]) -> Dimension:
        """A factor or a parameter. Text keeps its declared order, and numbers are sorted."""
        if not any(isinstance(level, str) for level in levels):
            levels = sorted(levels, key=lambda level: math.inf if level is None else level)
        texts = {level: self.names.level(level) for level in levels}
        return Dimension.of(name, self.names.of(name), texts, values)

    def _methods(self, without: Collection[str]) -> Dimension:
        """Methods that differ only in the parameters `without` share one level, the first's."""
        names, record = self.names, self.names.record
        texts = {method: names.method(method, without) for method in record.methods}
        first_alike: dict[tuple[str, str], str] = {}
        level_of = {
            method: first_alike.setdefault((record.variant(method).family, text), method)
            for method, text in texts.items()
        }
        values = (level_of[method] for method in self.rows.method)
        return Dimension.of("method", names.of("method", "Method"), texts, values)


def select(names: Names, measures: Any = None, outcome: Any = None, versus: Versus = None) -> Frame:
    """The rows of some measures, or of their differences from a method or a scenario.

    The arguments are those of `Results.table`.
    """
    results = names.results
    summary = with_null_points(results, results.with_scenario_index(results.summary))
    wanted = list(dict.fromkeys(_requested(names, summary, measures, outcome)))
    if ("", SECONDS) in wanted:
        timing = results.with_scenario_index(results.timing.rename(columns={SECONDS: "value"}))
        timing = timing[timing.method.isin(results.methods)]
        timing = timing.assign(outcome="", measure=SECONDS, n_failed=0, is_null=False)
        summary = pd.concat([summary, timing], ignore_index=True)
    rows = pd.DataFrame(wanted, columns=["outcome", "measure"]).merge(summary)
    rows = _settle_null_points(names, rows)
    if versus is None:
        return Frame(names, rows)
    return Frame(names, _differences(names, rows, versus), subtracted(names, versus))


def subtracted(names: Names, versus: str | Mapping[str, Any]) -> str:
    """The words that follow "minus that", such as `of ols` or `at eps = 0`."""
    if isinstance(versus, Mapping):
        return f"at {names.settings(versus)}"
    return f"of {names.method(versus)}"


def with_null_points(results: Published, rows: pd.DataFrame) -> pd.DataFrame:
    """Numbered rows, with each type I error repeated as a row of power for which `is_null` is set.

    A test has no power where the null hypothesis holds, but a power curve starts there. Each cell
    ends up with one row of power at most.
    """
    power_of = {error: power for power, error in hypothesis_tests.names(results.record).items()}
    errors = rows[rows.measure.isin(list(power_of))]
    null_points = errors.assign(measure=errors.measure.replace(power_of), is_null=True)
    rows = pd.concat([null_points, rows.assign(is_null=False)])
    rows = rows.drop_duplicates(["scenario", "method", "outcome", "measure"])
    return rows.sort_index(kind="stable").reset_index(drop=True)


def worth_showing(results: Published, rows: pd.DataFrame | None = None) -> pd.DataFrame:
    """The rows of the summary, or of the given contrasts, that tell a reader something.

    This leaves out the failure rate of an outcome that never failed, unless it is the main measure,
    and the test measures of an estimate whose p-value has the same ones.
    """
    summary = results.summary
    rows = summary if rows is None else rows
    failing = set(summary.outcome[(summary.measure == "failure_rate") & (summary.value > 0)])
    main_outcome, main_measure = results.record.main
    if main_measure == "failure_rate":
        failing.add(main_outcome)
    never_failed = (rows.measure == "failure_rate") & ~rows.outcome.isin(failing)
    return rows[~(never_failed | _is_repeated_by_p_value(results, rows))]


def _is_repeated_by_p_value(results: Published, rows: pd.DataFrame) -> np.ndarray:
    """For each row, whether it is a test measure of an estimate that its p-value has too."""
    p_value_of = {
        outcome.accompanies: outcome.name
        for structure in results.record.structures
        for outcome in structure
        if outcome.accompanies and "p_value" in outcome.companions
    }
    is_of_test = rows.measure.isin(list(hypothesis_tests.for_run(results.record)))
    is_repeated = (is_of_test & rows.outcome.isin(list(p_value_of))).to_numpy(copy=True)
    if is_repeated.any():
        columns = [*results.factors, "method", "outcome", "measure"]
        tests = rows.loc[is_repeated, columns]
        tests = tests.assign(outcome=tests.outcome.map(p_value_of))
        in_summary = pd.MultiIndex.from_frame(results.summary[columns])
        is_repeated[is_repeated.copy()] = pd.MultiIndex.from_frame(tests).isin(in_summary)
    return is_repeated


def _quantities_in(rows: pd.DataFrame) -> list[Quantity]:
    return list(dict.fromkeys(zip(rows.outcome, rows.measure, strict=True)))


def _requested(
    names: Names, summary: pd.DataFrame, measures: Any, outcome: Any
) -> Iterator[Quantity]:
    """The quantities that a request stands for.

    Each item of `measures` is a measure, `outcome:measure`, a pair of the two, an outcome (which
    stands for its mean) or `seconds`.
    """
    outcomes_with: dict[str, list[str]] = {}  # by measure
    for name, measure in _quantities_in(summary):
        outcomes_with.setdefault(measure, []).append(name)
    all_outcomes = list(dict.fromkeys(summary.outcome))
    if measures is None:
        main_outcome, main_measure = names.record.main
        measures = [main_measure if outcome is None or outcome == main_outcome else "mean"]
    is_pair = (
        isinstance(measures, tuple) and len(measures) == 2 and measures[0] not in outcomes_with
    )
    for item in [measures] if isinstance(measures, str) or is_pair else measures:
        outcomes, measure = [outcome] if isinstance(outcome, str) else outcome, item
        if not isinstance(item, str):
            outcomes, measure = item[:1], item[-1]
        elif item not in outcomes_with:
            before, colon, after = item.rpartition(":")
            if colon and after in outcomes_with:
                outcomes, measure = [before], after
            elif item in all_outcomes:
                outcomes = [item]
                measure = "share" if item in outcomes_with.get("share", ()) else "mean"

        if measure == SECONDS:
            yield "", SECONDS
        elif measure in outcomes_with:
            for name in _outcomes_meant(names, measure, outcomes, outcomes_with[measure]):
                yield name, measure
        else:
            known = [*outcomes_with, SECONDS]
            raise Missing(
                f"The results have no measure '{measure}'.{hint(measure, known + all_outcomes)} "
                f"Choose from: {', '.join(known)}."
            )


def _outcomes_meant(
    names: Names, measure: str, asked: Sequence[str] | None, available: list[str]
) -> Iterator[str]:
    """Those of the `available` outcomes that were asked for. A vector stands for its elements."""
    if not names.results.measures[measure].of_each_outcome:
        yield from available
        return
    for name in asked or [_default_outcome(names, measure, available)]:
        parts = [name] if name in available else names.structure(name).parts
        if not (parts := [part for part in parts if part in available]):
            raise Missing(
                f"The outcome '{name}' has no {measure}. "
                f"These outcomes have it: {', '.join(available[:12])}."
            )
        yield from parts


def _default_outcome(names: Names, measure: str, available: list[str]) -> str:
    """The main outcome, or else the only one that has the measure."""
    if "p_value" in available and names.is_of_test(measure):
        return "p_value"
    if (main := names.record.main[0]) in available:
        return main
    outcomes = [names.structure(name) for name in available]
    candidates = list(dict.fromkeys(x.whole or x.name for x in outcomes if not x.accompanies))
    if len(candidates) > 1:
        raise ResultsError(
            f"Several outcomes have the measure '{measure}'. "
            f"Choose one with outcome=, from: {', '.join(candidates[:12])}."
        )
    return (candidates or available)[0]


def _settle_null_points(names: Names, rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the null points of a power only where they start a curve.

    They are dropped if the type I error was asked for too. If the null hypothesis holds in every
    row of a power, the rows go by their own name, which is the type I error.
    """
    asked = set(_quantities_in(rows))
    pairs = zip(rows.outcome, rows.measure, strict=True)
    is_shown_anyway = np.array([names.under_null(quantity) in asked for quantity in pairs], bool)
    rows = rows[~(rows.is_null & is_shown_anyway)].copy()
    for power, type_i_error in hypothesis_tests.names(names.record).items():
        is_power = rows.measure == power
        if rows.is_null[is_power].all():
            rows.loc[is_power, "measure"] = type_i_error
            rows.loc[is_power, "is_null"] = False
    return rows


def _differences(names: Names, rows: pd.DataFrame, versus: str | Mapping[str, Any]) -> pd.DataFrame:
    """Each row minus its counterpart in another method or scenario, if it has one."""
    if (rows.measure == SECONDS).any():
        raise ResultsError("versus cannot be used with seconds, because times are not paired.")
    changes = dict(versus) if isinstance(versus, Mapping) else {"method": versus}
    differences, reason = [], "The results have nothing that can be compared with versus."
    for row in rows.to_dict("records"):
        cell = names.results.cell((row["scenario"], row["method"]))
        try:
            other = cell.but(**changes)
        except Missing as error:
            reason = str(error)
            continue
        if other.place == cell.place:
            continue
        with suppress(Missing):  # the other cell lacks the measure
            gap, reps = _difference(names.results, cell, other, row["measure"], row["outcome"])
            n = int(min(gap.n, reps))
            row |= {"value": gap.value, "mcse": gap.mcse, "lower": gap.lower, "upper": gap.upper}
            is_open = gap.has_failures and np.prod(gap.interval_with_failures(Z)) <= 0
            note = FAILURES_NOTE if is_open else None
            row |= {"theory": np.nan, "note": note, "n_reps": n, "n_failed": reps - n}
            is_baseline = isinstance(versus, Mapping)
            row |= {"versus_method": other["method"], "baseline": changes if is_baseline else None}
            differences.append(row)
    if not differences:
        raise Missing(reason)
    return pd.DataFrame(differences)


def _difference(
    results: Published, cell: Cell, other: Cell, measure: str, outcome: str
) -> tuple[Estimate, int]:
    """As `difference`, but power also has a value at a null point, which is the type I error."""
    ours, theirs = (hypothesis_tests.name_at(side, measure, outcome) for side in (cell, other))
    if ours != measure and theirs == measure:
        gap, reps = results.difference(other, cell, measure, outcome)
        return -gap, reps
    return results.difference(cell, other, ours, outcome)

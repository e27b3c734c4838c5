"""A study's main outcome and measure: what --mcse aims at, and what a report opens with."""

from contextlib import suppress

import pandas as pd

from montereport.errors import Missing, hint
from montereport.io.manifest import Manifest
from montereport.io.outcomes import Outcome, in_order
from montereport.stats import hypothesis_tests
from montereport.stats.cells import Cell
from montereport.stats.estimates import Estimate
from montestudy.declare.study import Study

Main = tuple[str, str]


def declared(study: Study, manifest: Manifest) -> Main:
    outcome, measure = _usual(manifest)
    if study.main in list(hypothesis_tests.for_run(manifest)) and _is_a_test(manifest, "p_value"):
        outcome = "p_value"  # which every method has, with an estimate or without
    if study.main is None or isinstance(study.main, str):
        return outcome, study.main or measure
    return study.main[0], study.main[1]


def settled(study: Study, manifest: Manifest, summary: pd.DataFrame) -> tuple[Main, list[str]]:
    """The main quantity as the summary has it, and a warning if it has nothing of the kind."""
    outcome, measure = manifest.main
    if measure not in set(summary.measure):  # where the null always holds, there is no power
        measure = hypothesis_tests.names(manifest).get(measure, measure)
    every = outcomes_of(manifest)
    having = list(summary.outcome[summary.measure == measure].unique())
    wanted = [outcome, *every[outcome].parts] if outcome in every else []
    if isinstance(study.main, str):
        wanted += having
    if candidates := [name for name in wanted if name in having]:
        return (candidates[0], measure), []
    if study.main is None or not manifest.as_declared:  # a changed design may lack it
        return _usual(manifest), []
    return _usual(manifest), [absence(manifest, list(summary.measure[summary.outcome == outcome]))]


def of_cell(cell: Cell, measure: str, outcome: str) -> Estimate:
    """As a target, power is the rate of rejection, also where the null hypothesis holds."""
    if size := hypothesis_tests.names(cell.manifest).get(measure):
        with suppress(Missing):
            return cell.measure(size, outcome)
    return cell.measure(measure, outcome)


def absence(manifest: Manifest, measures: list[str]) -> str:
    """Why the main quantity has no value, given the `measures` that its outcome has."""
    (outcome, measure), every = manifest.main, outcomes_of(manifest)
    if outcome not in every:
        return (
            f"main names the outcome '{outcome}', which no method returned.{hint(outcome, every)}"
        )
    return (
        f"main names '{measure}', which '{outcome}' does not have.{hint(measure, measures)} "
        f"Choose from: {', '.join(dict.fromkeys(measures))}."
    )


def outcomes_of(manifest: Manifest) -> dict[str, Outcome]:
    every = {outcome.name: outcome for structure in manifest.structures for outcome in structure}
    return {outcome.name: outcome for outcome in in_order(every.values())}


def _is_a_test(manifest: Manifest, name: str) -> bool:
    return (
        name in (every := outcomes_of(manifest)) and every[name].companions.get("p_value") == name
    )


def _usual(manifest: Manifest) -> Main:
    """The bias of the first outcome with a truth, or else what suits the first outcome.

    If some method gives only an interval for that outcome, it is the coverage.
    """
    every = outcomes_of(manifest).values()
    numbers = [outcome for outcome in every if outcome.kind == "number"]
    truths = [truth for scenario in manifest.scenarios for truth in scenario.truth.values()]
    with_truth = {name for truth in truths for name in truth}
    with_truth |= {
        x.name for structure in manifest.structures for x in structure if "truth" in x.companions
    }
    is_in_all = all("estimate" in [x.name for x in structure] for structure in manifest.structures)
    if _is_a_test(manifest, "p_value") and "estimate" in with_truth and not is_in_all:
        return "p_value", "power"
    lone = {x.name for structure in manifest.structures for x in structure if x.kind == "interval"}
    scalars = (outcome.name for outcome in every if outcome.kind in ("number", "interval"))
    if estimates := [name for name in scalars if name in with_truth]:
        return estimates[0], "coverage" if estimates[0] in lone else "bias"
    if judged := [
        name for name in manifest.better if name in [outcome.name for outcome in numbers]
    ]:
        return judged[0], "mean"
    if numbers:
        are_tests = all(outcome.companions.get("p_value") == outcome.name for outcome in numbers)
        return numbers[0].name, "power" if are_tests else "mean"
    if categories := [outcome for outcome in every if outcome.kind == "category"]:
        return categories[0].name, "share"
    return "estimate", "mean"

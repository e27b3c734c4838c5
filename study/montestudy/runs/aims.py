"""A study's main outcome and measure: what --mcse aims at, and what a report opens with."""

import pandas as pd

from montereport.errors import hint
from montereport.io.manifest import Manifest
from montereport.io.outcomes import Outcome, in_order
from montereport.stats import hypothesis_tests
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
    every, having = (
        outcomes_of(manifest),
        list(summary.outcome[summary.measure == measure].unique()),
    )
    wanted = [outcome, *every[outcome].parts] if outcome in every else []
    if isinstance(study.main, str):
        wanted += having
    if found := [name for name in wanted if name in having]:
        return (found[0], measure), []
    if study.main is None or not manifest.as_declared:  # a changed design may lack it
        return _usual(manifest), []
    return _usual(manifest), [absence(manifest, list(summary.measure[summary.outcome == outcome]))]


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
    every = {each.name: each for structure in manifest.structures for each in structure}
    return {each.name: each for each in in_order(every.values())}


def _is_a_test(manifest: Manifest, name: str) -> bool:
    return (
        name in (every := outcomes_of(manifest)) and every[name].companions.get("p_value") == name
    )


def _usual(manifest: Manifest) -> Main:
    """The bias of the first outcome with a truth, or else what suits the first outcome."""
    every = outcomes_of(manifest).values()
    numbers = [each for each in every if each.kind == "number"]
    truths = [truth for scenario in manifest.scenarios for truth in scenario.truth.values()]
    with_truth = {name for truth in truths for name in truth}
    with_truth |= {
        x.name for found in manifest.structures for x in found if "truth" in x.companions
    }
    is_in_all = all("estimate" in [x.name for x in found] for found in manifest.structures)
    if _is_a_test(manifest, "p_value") and "estimate" in with_truth and not is_in_all:
        return "p_value", "power"
    if estimates := [each for each in numbers if each.name in with_truth]:
        return estimates[0].name, "bias"
    if judged := [name for name in manifest.better if name in [each.name for each in numbers]]:
        return judged[0], "mean"
    if numbers:
        are_tests = all(each.companions.get("p_value") == each.name for each in numbers)
        return numbers[0].name, "power" if are_tests else "mean"
    if categories := [each for each in every if each.kind == "category"]:
        return categories[0].name, "share"
    return "estimate", "mean"

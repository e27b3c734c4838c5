"""Rebuild one replicate in this process."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from montereport.io.manifest import Manifest
from montereport.io.outcomes import NEXT_WARNING
from montereport.stats.estimates import simulated
from montereport.stats.rounding import level_meant, shortened
from montestudy.declare import design
from montestudy.declare.checks import whole
from montestudy.declare.design import Scenario, label
from montestudy.declare.levels import Named, in_tables
from montestudy.declare.source import join_command
from montestudy.declare.study import Study
from montestudy.engine import parts, setup_values
from montestudy.engine.data import cut
from montestudy.engine.replicate import MethodRunner, Runner
from montestudy.engine.tasks import one_thread
from montestudy.engine.tracebacks import FAILURES, explain
from montestudy.errors import InputError, RunError
from montestudy.store import structure
from montestudy.store.assembly import StoredCell
from montestudy.store.keys import Plan


@dataclass
class Replay:
    """One replicate, as `replay` returns it.

    Attributes
    ----------
    scenario : dict
        The level of each factor.
    rep : int
        The number of the replicate, from 0.
    data : object
        What `draw` returned for it.
    setup : dict
        What the study's `setup` returned for the scenario.
    stages : dict
        The result of each stage that worked.
    outcomes : dict
        For each method that worked, a dict of its outcomes.
    warnings : dict
        For each method that warned, the text of its warnings.
    errors : dict
        For each method that failed, its exception, with the traceback.
    is_in_last_run : bool
        Whether the study's last run has this scenario, seed and replicate.

    Examples
    --------
    >>> import montestudy
    >>> study = montestudy.Study(name="u", draw=lambda rng: 0, methods={"inverse": lambda x: 1 / x})
    >>> montestudy.replay(study, rep=3).errors
    {'inverse': ZeroDivisionError('division by zero')}
    """

    scenario: Scenario
    rep: int
    data: Any
    setup: dict[str, Any] = field(default_factory=dict)
    stages: dict[str, Any] = field(default_factory=dict)
    outcomes: dict[str, dict[str, Any]] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)
    errors: dict[str, BaseException] = field(default_factory=dict)
    is_in_last_run: bool = False


def choose_levels(study: Study, last: Manifest | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """The levels of one scenario, and of any parameters of `vary` that the last run changed.

    The `given` levels choose among the scenarios of the last run, or else among the declared ones.
    If neither has them, they replace the levels of the last run.
    """
    declared = [in_tables(scenario) for scenario in study.scenarios]
    is_comparable = last and last.factors.keys() == set(study.factors)
    were_run = [scenario.levels for scenario in last.scenarios] if last and is_comparable else []
    parameters = changed_parameters(study, last)
    parameters |= {name: given[name] for name in given if name in study.parameters}
    wanted = {
        name: _levels_meant(name, values, declared + were_run)
        for name, values in given.items()
        if name not in parameters
    }
    for scenarios in (were_run, declared):
        if matches := [x for x in scenarios if all(x[name] in wanted[name] for name in wanted)]:
            break
    else:
        matches = design.override(were_run or study.scenarios, wanted)
    if len(matches) > 1:
        first = in_tables(matches[0])
        varying = [name for name in first if any(x[name] != first[name] for x in matches)]
        shown = dict.fromkeys([*wanted, *varying])
        flags = [word for f in shown for word in ("--set", f"{f}={first[f]}")]
        raise InputError(
            f"Choose one of the {len(matches)} scenarios, as in: {join_command(flags)}\n"
            "Or give its number with --scenario."
        )
    named = {name: levels[0] for name, levels in wanted.items() if isinstance(levels[0], Named)}
    return matches[0] | named | parameters


def numbered_levels(study: Study, last: Manifest | None, number: int) -> dict[str, Any]:
    """The levels of the scenario with this number in the last run, or else in the study."""
    by_number = dict(enumerate(map(in_tables, study.scenarios)))
    if last and last.factors.keys() == set(study.factors):
        by_number = dict(zip(last.numbers(), (x.levels for x in last.scenarios), strict=True))
    if whole("scenario", number, 0) not in by_number:
        raise InputError(f"There is no scenario {number}. They go from 0 to {max(by_number)}.")
    return by_number[number]


def changed_parameters(study: Study, last: Manifest | None) -> dict[str, Any]:
    """The parameters to which a run gave levels that the study does not declare."""
    return {
        name: levels
        for name, levels in (last.parameters if last and not last.as_declared else {}).items()
        if name in study.parameters and not set(levels) <= set(study.parameters[name].values())
    }


def _levels_meant(factor: str, values: Any, scenarios: Sequence[Scenario]) -> list[Any]:
    """A level that is typed with fewer digits would be another number, with other data."""
    given = design.convert(scenarios[0], factor, values)
    known = dict.fromkeys(scenario[factor] for scenario in scenarios)
    if isinstance(scenarios[0][factor], str):
        if len(given) == 1 and given[0] in known:
            return given
        pieces = design.pieces_of(",".join(map(str, given)))
        return [level for level in known if design.pieces_of(level) == pieces] or given
    levels = [level_meant(level, known) for level in given]
    for level in (level for level in levels if level not in known):
        for other in (other for other in known if _is_cut_from(level, other)):
            raise InputError(
                f"The study has no scenario with {factor}={level}. To choose the nearest one, "
                f"give its level in full: --set {factor}={other!r}"
            )
    return levels


def _is_cut_from(given: Any, level: Any) -> bool:
    """Whether a number has the first two or more digits of a long decimal, as 0.33 has of 1/3."""
    _, digits, exponent = Decimal(str(float(given))).normalize().as_tuple()
    if shortened(level) == level or len(digits) < 2 or not isinstance(exponent, int):
        return False
    return abs(given - level) < 10.0 ** min(exponent, -1)


def replay_one(plan: Plan, rep: int, last: Manifest | None) -> Replay:
    """Goes through the same code as a run, so a batched study does the replicate's whole block."""
    rep, scenario, block = whole("rep", rep, 0), plan.scenarios[0], plan.blocks[0]
    start, row = rep - rep % block, rep % block
    runner = Runner(plan.program, plan.arguments(0), block, plan.setup_given(0))
    with one_thread():
        try:
            with runner.isolation.applied():
                data = runner.draw(start, block)
        except FAILURES as error:
            trace = explain(error, plan.study.draw).text
            raise RunError(f"draw fails at {label(scenario)}, rep {rep}.\n\n{trace}") from error
        stop, methods = runner.run(plan.methods, range(start, start + block), 0, keep_error=rep)
    replayed = Replay(scenario, rep, cut(data, block, row) if plan.study.batched else data)
    if result := plan.source.setup_at(scenario):
        replayed.setup = {
            x: setup_values.decode(text, simulated) for x, text in result.values.items()
        }
    for name in plan.program.stages:
        with suppress(*FAILURES), runner.isolation.applied():  # its methods have its error
            staged = runner.stages.results([name], rep, 1)[name]
            replayed.stages[name] = cut(staged, 1, 0) if plan.study.batched else staged
    if last and last.seed == plan.study.seed:
        replayed.is_in_last_run = any(x.levels == scenario and rep < x.reps for x in last.scenarios)
    for name in (name for name in plan.study.methods if name in methods):
        buffer = methods[name].buffer
        if buffer.exception is not None:
            replayed.errors[name] = buffer.exception
            continue
        replayed.outcomes[name] = _outcomes(methods[name], rep, stop)
        if rep in buffer.warnings:
            replayed.warnings[name] = NEXT_WARNING.join(buffer.warnings[rep])
    return replayed


def _outcomes(method: MethodRunner, rep: int, stop: int) -> dict[str, Any]:
    """As the table of replicates would have them."""
    part = parts.decode(parts.encode(method.buffer, stop, 0, parts.Timing(), {}, {}))
    cell = StoredCell({}, [part], stop, structure.of_cell(part.returned, part.returned.texts, {}))
    columns = cell.read(list(cell.structure.stored), rep, rep + 1)
    return {name: values.item() for name, values in columns.items()}

"""Rebuild one replicate in this process."""

from dataclasses import dataclass, field
from typing import Any

from montereport.io.outcomes import NEXT_WARNING
from montestudy.declare.checks import whole
from montestudy.declare.design import Scenario, label
from montestudy.engine import parts
from montestudy.engine.data import cut
from montestudy.engine.replicate import FAILURES, MethodRunner, Runner
from montestudy.engine.tasks import one_thread
from montestudy.engine.tracebacks import explain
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
    outcomes : dict
        For each method that worked, a dict of its outcomes.
    warnings : dict
        For each method that warned, the text of its warnings.
    errors : dict
        For each method that failed, its exception, with the traceback.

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
    outcomes: dict[str, dict[str, Any]] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)
    errors: dict[str, BaseException] = field(default_factory=dict)


def replay_one(plan: Plan, rep: int) -> Replay:
    """Goes through the same code as a run, so a batched study does the replicate's whole block."""
    rep, scenario, block = whole("rep", rep, 0), plan.scenarios[0], plan.blocks[0]
    if len(plan.scenarios) > 1:
        varying = [f for f in scenario if any(other[f] != scenario[f] for other in plan.scenarios)]
        flags = " ".join(f"--set {name}={scenario[name]}" for name in varying)
        raise InputError(f"Choose one of the {len(plan.scenarios)} scenarios, as in: {flags}")
    start, row = rep - rep % block, rep % block
    runner = Runner(plan.program, plan.arguments(0), block)
    with one_thread():
        try:
            with runner.isolation.applied():
                data = runner.draw(start, block)
        except FAILURES as error:
            trace = explain(error, plan.study.draw).text
            raise RunError(f"draw fails at {label(scenario)}, rep {rep}.\n\n{trace}") from error
        stop, methods = runner.run(plan.methods, range(start, start + block), 0, keep_error=rep)
    replayed = Replay(scenario, rep, cut(data, block, row) if plan.study.batched else data)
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
    part = parts.decode(parts.encode(method.buffer, stop, 0, method.timing, {}))
    cell = StoredCell({}, [part], stop, structure.of_cell(part.returned, part.returned.texts, {}))
    columns = cell.read(list(cell.structure.stored), rep, rep + 1)
    return {name: values.item() for name, values in columns.items()}

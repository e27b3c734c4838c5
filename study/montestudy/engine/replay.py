"""Rebuild one replicate in this process."""

from dataclasses import dataclass, field
from typing import Any

from montestudy.declare.design import Scenario, label
from montestudy.declare.study import whole
from montestudy.engine import parts, structure
from montestudy.engine.assembly import StoredCell
from montestudy.engine.blocks import FAILURES
from montestudy.engine.data import cut
from montestudy.engine.execute import Runner
from montestudy.engine.plan import Plan
from montestudy.engine.sheets import WARNING
from montestudy.engine.threads import one_thread
from montestudy.engine.tracebacks import explain
from montestudy.errors import InputError, RunError


@dataclass
class Replay:
    """The data of one replicate, and by method its outcomes, its warning or its exception."""

    scenario: Scenario
    rep: int
    data: Any
    outcomes: dict[str, dict[str, Any]] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)
    errors: dict[str, BaseException] = field(default_factory=dict)


def replay(plan: Plan, rep: int) -> Replay:
    """Goes through the same code as a run, so a batched study does the replicate's whole block."""
    rep = whole("rep", rep, 0)
    if len(plan.scenarios) > 1:
        example = plan.scenarios[0]
        open_ = [f for f in example if any(other[f] != example[f] for other in plan.scenarios)]
        flags = " ".join(f"--set {name}={example[name]}" for name in open_)
        raise InputError(f"Choose one of the {len(plan.scenarios)} scenarios, as in: {flags}")
    scenario, block = plan.scenarios[0], plan.blocks[0]
    start, row = rep - rep % block, rep % block
    runner = Runner(plan.program, scenario, plan.methods, block)
    with one_thread():
        try:
            data = runner.data(start)
        except FAILURES as error:
            trace = explain(error, plan.study.draw).text
            raise RunError(f"draw fails at {label(scenario)}, rep {rep}.\n\n{trace}") from error
        stop, sheets = runner.run(start, start + block, 0, keep_error=rep)
    found = Replay(scenario, rep, cut(data, block, row) if plan.study.batched else data)
    for method in (name for name in plan.study.methods if name in sheets):
        sheet = sheets[method]
        if sheet.exception is not None:
            found.errors[method] = sheet.exception
            continue
        part = parts.decode(parts.encode(sheet, stop, 0, runner.clocks[method]))
        cell = StoredCell(
            {}, [part], stop, structure.of_cell(part.returned, part.returned.texts, {})
        )
        columns = cell.read(list(cell.structure.stored), rep, rep + 1)
        found.outcomes[method] = {name: values.item() for name, values in columns.items()}
        if rep in sheet.notes and sheet.notes[rep][0] == WARNING:
            found.warnings[method] = sheet.notes[rep][1]
    return found

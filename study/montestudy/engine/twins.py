"""Compute cells once that have the same data and the same method.

Only scenarios that differ in `shared` factors alone can have the same data. Such cells are twins
if the method is given the same levels, and their first blocks agree in data and in results. From
there on a twin's data are still drawn and compared, but it is not fitted.
"""

from collections import Counter, defaultdict
from dataclasses import replace

from montestudy.declare.design import identity
from montestudy.engine.bytecode import digest
from montestudy.engine.parts import Part
from montestudy.engine.plan import Plan
from montestudy.engine.tasks import Result, Task


class Twins:
    def __init__(self, plan: Plan):
        self._plan = plan
        self._streams = [identity(each, without=plan.study.shared) for each in plan.scenarios]
        self._sizes = Counter(self._streams)
        self._looks: dict[tuple[int, str], tuple[int, str]] = {}  # a start, and a digest from there

    def is_unseen(self, task: Task) -> bool:
        """Whether it may have twins, which its first block would show."""
        is_known = all((task.index, method) in self._looks for method in task.methods)
        return self._sizes[self._streams[task.index]] > 1 and not is_known

    def note(self, result: Result, parts: dict[str, Part]) -> None:
        task = result.task
        for method, part in parts.items() if result.first_data else ():
            rows = part.read().slice(0, task.block)
            outcomes = [rows[name].to_pylist() for name in sorted(part.returned.first)]
            given = self._plan.given_to(method, task.scenario)
            look = task.start, digest(self._streams[task.index], given, result.first_data, outcomes)
            self._looks[task.index, method] = min(look, self._looks.get((task.index, method), look))
        for index, drawn in result.parted.items():  # those that part together remain twins
            for method in task.methods:
                start, so_far = self._looks[index, method]
                self._looks[index, method] = start, digest(so_far, drawn)

    def joined(self, missing: list[Task]) -> list[Task]:
        """Of the gaps that twins have, the longest stands for all."""
        groups = defaultdict(list)
        for number, gap in sorted(enumerate(missing), key=lambda pair: pair[1].start):
            for method in gap.methods:
                groups[self._looks.get((gap.index, method), number), method, gap.stop].append(
                    number
                )
        methods = defaultdict(list)
        for (_, method, _), (first, *rest) in groups.items():
            twins = tuple(sorted(missing[number].index for number in rest))
            methods[first, twins].append(method)
        scenarios = self._plan.scenarios
        return [
            replace(missing[first], methods=tuple(names), twins={k: scenarios[k] for k in twins})
            for (first, twins), names in sorted(methods.items())
        ]

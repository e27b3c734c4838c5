"""Name a call that is taking far longer than its like."""

from collections.abc import Callable

from montestudy.declare.design import Scenario, label
from montestudy.engine.beacon import Activity, Call
from montestudy.engine.pacing import Pace

FAR_LONGER = 20  # times the usual
PATIENCE = 5.0  # seconds before any call is named
FIRST_PATIENCE = 20.0  # the same, for one that may be compiling or has nothing to be compared with


def describe(call: Call, scenario: Scenario) -> str:
    last = call.rep + call.size - 1
    reps = f"replicate {call.rep}" if last == call.rep else f"replicates {call.rep} to {last}"
    return f"{call.who} in {reps}" + (f" at {label(scenario)}" if scenario else "")


class Stragglers:
    def __init__(self, scenarios: list[Scenario], pace: Pace, say: Callable[[str], None]):
        self._scenarios, self._pace, self._say = scenarios, pace, say
        self._latest: list[Activity] = []
        self._said: dict[Call, float] = {}  # how long each had run when it was last named

    def observe(self, activities: list[Activity]) -> None:
        self._latest = activities
        for call, seconds, is_first in activities:
            if seconds < max(PATIENCE, 4 * self._said.get(call, 0)):
                continue
            usual = self._pace.usual(call.scenario) * call.size
            if seconds >= max(FAR_LONGER * usual, FIRST_PATIENCE if is_first or not usual else 0):
                self._said[call] = seconds
                others = f", where others take under {max(usual, 0.1):.2g} s" if usual else ""
                self._say(
                    f"{self._sentence(call, seconds)}{others}. To make such a call an error and "
                    "go on, stop and run again with --timeout SECONDS."
                )

    def at_the_end(self) -> list[str]:
        """The calls that were unusually long under way at the last look."""
        return [
            f"{self._sentence(call, seconds)}."
            for call, seconds, _ in self._latest
            if seconds > max(0.5, 3 * self._pace.usual(call.scenario) * call.size)
        ]

    def _sentence(self, call: Call, seconds: float) -> str:
        return f"{describe(call, self._scenarios[call.scenario])} has run for {seconds:.0f} s"

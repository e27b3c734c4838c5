"""Check stored work by experiment before it is reused.

This is the net under the fingerprints. It is cast only over work that was stored in other
circumstances than today's: with other files of the user's, or by an earlier version of montestudy.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from montereport.io.outcomes import by_label, by_position
from montestudy.engine import orders
from montestudy.engine.sheets import TEXT
from montestudy.engine.simulate import Simulation
from montestudy.runs import samples
from montestudy.runs.samples import Sample
from montestudy.runs.vouching import Vouchers


@dataclass
class Finding:
    """What became of one method's sample."""

    changed: set[str] = field(default_factory=set)  # columns that differ from the store
    unsteady: set[str] = field(default_factory=set)  # those that differ between two new runs too
    is_discrete: bool = True  # so that it may have agreed by chance
    # The labels of each vector that is stored without them, by its name and scenario
    labels: dict[tuple[str, int], set[tuple[str, ...]]] = field(default_factory=dict)

    @property
    def stale(self) -> list[str]:
        """The outcomes whose stored values are wrong."""
        mixed = {vector for (vector, _), seen in self.labels.items() if len(seen) > 1}
        return sorted(name.removeprefix(TEXT) for name in self.changed - self.unsteady | mixed)


def recheck(simulation: Simulation, vouchers: Vouchers) -> bool:
    """Discard the doubtful work of each method that now gives other results. Says if any does."""
    plan, store, monitor = simulation.plan, simulation.store, simulation.monitor
    doubtful: dict[str, dict[int, list]] = defaultdict(dict)
    for index, keys in enumerate(plan.keys):
        for method, key in keys.items():
            if vouchers.is_doubtful(key) and store.parts(key):
                doubtful[method][index] = store.parts(key)
    found = causes(simulation, doubtful)
    for method, cause in found.items():
        monitor.say(f"recomputing {method}, because {cause}")
        for index in doubtful[method]:
            store.discard(plan.keys[index][method])
    return bool(found)


def causes(simulation: Simulation, doubtful: dict[str, dict[int, list]]) -> dict[str, str]:
    """The methods whose doubtful parts cannot be used, each with the reason."""
    findings, found = _findings(simulation, doubtful) if doubtful else {}, {}
    is_any_stale = any(finding.stale for finding in findings.values())
    for method, finding in findings.items():
        if finding.stale:
            names = ", ".join(finding.stale[:5])
            found[method] = f"a sample of its stored results now differs ({names})"
        elif is_any_stale and finding.is_discrete:
            found[method] = "the same change may have passed unseen in a sample of its results"
        else:
            for vector in sorted({vector for vector, _ in finding.labels}):
                simulation.monitor.warn(
                    f"An earlier version stored {method}'s '{vector}' by position, without its "
                    "labels. They were the same in a sample, so that work is kept. To match every "
                    "replicate by label, use --force."
                )
    return found


def _findings(simulation: Simulation, work: dict[str, dict[int, list]]) -> dict[str, Finding]:
    findings: dict[str, Finding] = defaultdict(Finding)
    suspects: dict[tuple[object, int], Sample] = {}
    for sample in samples.take(simulation.plan, work, simulation.perform):
        task, stored, again = sample
        finding = findings[task.methods[0]]
        finding.is_discrete = finding.is_discrete and samples.is_discrete(stored)
        if differing := samples.differing(task, stored, again, _positions(sample, finding)):
            finding.changed |= differing
            suspects[task.work, task.start] = sample
    # An outcome that never repeats, such as a timing, would otherwise be recomputed for ever.
    for result in simulation.perform([each.task for each in suspects.values()]) if suspects else ():
        task, _, again = suspects[result.task.work, result.task.start]
        if not result.death:
            third = samples.part_of(result)
            findings[task.methods[0]].unsteady |= samples.differing(task, again, third, {})
    return findings


def _positions(sample: Sample, finding: Finding) -> dict[str, str]:
    """Format 1 stored labelled vectors by position. That work stands if the labels seem steady."""
    renamed: dict[str, str] = {}
    if sample.again is None or sample.stored.format != 1:
        return renamed
    for vector, found in sample.again.returned.orders.items():
        if by_position(vector, 0) in sample.stored.returned.elements:
            labels = tuple(orders.common(found).labels)
            finding.labels.setdefault((vector, sample.task.index), set()).add(labels)
            renamed |= {by_label(vector, x): by_position(vector, k) for k, x in enumerate(labels)}
    return renamed

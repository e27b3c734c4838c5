"""Work out each cell's outcomes from what its replicates returned."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from montereport.io.manifest import Place
from montereport.io.outcomes import Outcome, by_label, positions_of, role_of
from montestudy.engine.outcomes import TEXT, Returned, merged, neighbours


class Order(NamedTuple):
    """The order of a vector's labels, when replicates may differ in which they have."""

    labels: list[str]
    is_steady: bool  # every replicate had the same labels in the same order
    is_certain: bool  # no other order agrees with all of them
    is_consistent: bool  # no two replicates put labels in opposite orders


def common_order(orders: Iterable[Any]) -> Order:
    """From [replicate, labels] pairs. In doubt, labels go by their first appearance."""
    lists = [labels for _, labels in sorted(orders)]
    seen = list(dict.fromkeys(label for labels in lists for label in labels))
    place: dict[Any, int] = {label: k for k, label in enumerate(seen)}
    following: list[set[int]] = [set() for _ in seen]
    for before, after in (pair for labels in lists for pair in neighbours(labels)):
        if before is not None and after is not None:
            following[place[before]].add(place[after])
    waiting = Counter(k for later in following for k in later)
    ready, ordered, is_certain = [k for k in range(len(seen)) if not waiting[k]], [], True
    while ready:  # Kahn's topological sort
        is_certain &= len(ready) == 1
        ordered.append(heapq.heappop(ready))
        waiting.subtract(following[ordered[-1]])
        for k in following[ordered[-1]]:
            if not waiting[k]:
                heapq.heappush(ready, k)
    if len(ordered) < len(seen):
        return Order(seen, False, False, False)
    is_steady = all(labels == lists[0] for labels in lists)
    return Order([seen[k] for k in ordered], is_steady, is_certain, True)


@dataclass
class Structure:
    """The outcomes of one cell."""

    returned: Returned
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    stored: dict[str, list[str]] = field(default_factory=dict)  # an outcome's columns in the parts
    warnings: list[str] = field(default_factory=list)  # each continues "The method ..."

    def add(self, outcome: Outcome) -> None:
        self.outcomes[outcome.name] = outcome
        self.stored[outcome.name] = [
            TEXT + outcome.name if outcome.kind == "text" else outcome.name
        ]


def of_cells(cells: Mapping[Place, Returned]) -> dict[Place, Structure]:
    """A cell that gave no value for something takes its shape from the method's other cells."""
    by_method = defaultdict(list)
    for (_, method), returned in cells.items():
        by_method[method].append(returned)
    usual = {method: merged(records) for method, records in by_method.items()}
    every = merged(usual.values())
    texts = every.texts.keys() - every.valued.keys()
    labels = {vector: common_order(orders).labels for vector, orders in every.orders.items()}
    numbers = _meant_as_numbers(cells.values())
    return {
        place: of_cell(_completed(returned, usual[place[1]]), texts, labels, numbers)
        for place, returned in cells.items()
    }


def of_cell(
    returned: Returned,
    texts: Collection[str],
    labels: Mapping[str, list[str]],
    numbers: Collection[str] | None = None,
) -> Structure:
    """The other arguments are of the whole study.

    They are the `texts`, for which no method gave a number, the `labels` of vectors, and the
    vectors of one element that are meant as `numbers`.
    """
    structure = Structure(returned)
    numbers = _meant_as_numbers([returned]) if numbers is None else numbers
    for name in sorted({*returned.first, *returned.texts} - returned.elements.keys()):
        structure.add(Outcome(name, "text" if name in texts else "number"))
    for name in sorted(returned.texts.keys() - texts):
        structure.warnings.append(
            f"returns text as '{name}', which is a number elsewhere. That text counts as missing."
        )
    for vector in sorted({vector for vector, _ in returned.elements.values()}):
        if vector in numbers:
            structure.add(Outcome(vector))
            structure.stored[vector] += [
                x for x, at in returned.elements.items() if at[0] == vector
            ]
            continue
        parts = _add_elements(structure, vector, labels.get(vector, []))
        if vector in returned.valued or vector in returned.texts:
            structure.warnings.append(
                f"returns '{vector}' now as a vector and now as one value, which is kept apart."
            )
        else:  # a lone NaN is a missing vector
            structure.stored.pop(vector, None)
            is_fixed = _has_fixed_labels(structure, vector, parts)
            structure.outcomes[vector] = Outcome(vector, "vector", parts, has_fixed_labels=is_fixed)
    for name, sources in structure.stored.items():
        structure.outcomes[name].is_boolean = not returned.booleans.keys().isdisjoint(sources)
    return structure


def _meant_as_numbers(cells: Collection[Returned]) -> set[str]:
    """R leaves a name on many single numbers, as on `coef(fit)[2]` or on a t statistic.

    Such a name is a label if it varies within a cell, or if the outcome is a vector elsewhere.
    Otherwise it is dropped from an estimate and its companions, from True and False, and from an
    outcome that is a plain number elsewhere.
    """
    lone = {name for cell in cells for name in cell.lone}
    vectors, plain = set(), {"estimate"}
    for cell in cells if lone else ():
        own = {vector for vector, _ in cell.elements.values()} | cell.orders.keys()
        for vector in own:
            orders = {tuple(labels) for _, labels in cell.orders.get(vector, ())}
            if vector not in cell.lone or len(orders) > 1:
                vectors.add(vector)
        plain |= cell.valued.keys() | {
            at[0] for x, at in cell.elements.items() if x in cell.booleans
        }
        for name in (*own, *cell.first):
            if meant := role_of(name):
                plain |= {name, meant[0]}
    return {x for x in lone & plain if not vectors & {x, (role_of(x) or (x,))[0]}}


def _add_elements(structure: Structure, vector: str, usual_labels: list[str]) -> list[str]:
    """Add an outcome for each element of a vector, and return their names."""
    returned = structure.returned
    order = common_order(returned.orders.get(vector, ()))
    labels = order.labels
    if usual_labels and not order.is_steady:  # so that all such cells agree
        own_labels = set(labels)
        labels = [label for label in usual_labels if label in own_labels]
    names = [by_label(vector, label) for label in labels]
    for name, label in zip(names, labels, strict=True):
        structure.add(Outcome(name, whole=vector, label=label))
    positions = positions_of(vector, returned.elements)
    if names and not returned.valued.keys() & positions:
        positions = []
    if names and order.is_steady and len(positions) == len(names):
        for name, position in zip(names, positions, strict=True):  # some replicates lack the labels
            structure.stored[name].append(position)
        return names
    for name in positions:
        structure.add(Outcome(name, whole=vector))
    if names and positions:
        structure.warnings.append(
            f"returns '{vector}' with labels in some replicates and without in others. Those "
            f"cannot be matched, and are kept apart as {positions[0]} and so on."
        )
    return names or positions


def _has_fixed_labels(structure: Structure, vector: str, parts: list[str]) -> bool:
    is_labelled = any(structure.outcomes[name].label is not None for name in parts)
    return is_labelled and common_order(structure.returned.orders[vector]).is_steady


def _completed(returned: Returned, usual: Returned) -> Returned:
    """Add the method's usual outcomes to a cell that has none, and its elements to a lone NaN."""
    if not (returned.first or returned.texts or returned.orders):
        return Returned(usual.first, {}, usual.texts, usual.elements, usual.orders)
    own = {vector for vector, _ in returned.elements.values()}
    blank = returned.first.keys() - returned.valued.keys() - own
    if not (elements := {name: at for name, at in usual.elements.items() if at[0] in blank}):
        return returned
    labels = {vector: usual.orders[vector] for vector in blank & usual.orders.keys()}
    return merged([returned, Returned(dict.fromkeys(elements, 0), {}, {}, elements, labels)])

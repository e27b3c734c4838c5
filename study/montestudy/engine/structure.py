"""Work out each cell's outcomes from what its replicates returned, and where they are stored."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from montereport.io.manifest import Place
from montereport.io.outcomes import Outcome, by_label, by_position, positions_of
from montestudy.engine import orders
from montestudy.engine.sheets import TEXT, Returned, merged


@dataclass
class Structure:
    returned: Returned
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    stored: dict[str, list[str]] = field(default_factory=dict)  # a column is the first with a value
    doubts: list[str] = field(default_factory=list)  # each continues "The method ..."


def of_cells(cells: Mapping[Place, Returned]) -> dict[Place, Structure]:
    """A cell that gave no value for something takes its shape from the method's other cells."""
    by_method = defaultdict(list)
    for (_, method), returned in cells.items():
        by_method[method].append(returned)
    usual = {method: merged(records) for method, records in by_method.items()}
    every = merged(usual.values())
    texts = every.texts.keys() - every.valued.keys()
    labels = {vector: orders.common(found).labels for vector, found in every.orders.items()}
    return {
        place: of_cell(_completed(returned, usual[place[1]]), texts, labels)
        for place, returned in cells.items()
    }


def of_cell(
    returned: Returned, texts: Collection[str], labels: Mapping[str, list[str]]
) -> Structure:
    """Of the whole study: the `texts`, for which no method gave a number, and vectors' `labels`."""
    found = Structure(returned)
    for name in sorted({*returned.first, *returned.texts} - returned.elements.keys()):
        is_text = name in texts
        found.outcomes[name] = Outcome(name, "text" if is_text else "number")
        found.stored[name] = [TEXT + name if is_text else name]
    for name in sorted(returned.texts.keys() - texts):
        found.doubts.append(
            f"returns text as '{name}', which is a number elsewhere. That text counts as missing."
        )
    for vector in sorted({vector for vector, _ in returned.elements.values()}):
        parts = _add_elements(found, vector, labels.get(vector, []))
        if vector in returned.valued or vector in returned.texts:
            found.doubts.append(
                f"returns '{vector}' now as a vector and now as one value, which is kept apart."
            )
        else:  # a lone NaN is a missing vector
            found.stored.pop(vector, None)
            found.outcomes[vector] = Outcome(vector, "vector", parts)
    for name, sources in found.stored.items():
        found.outcomes[name].is_boolean = not returned.booleans.keys().isdisjoint(sources)
    return found


def _add_elements(found: Structure, vector: str, usual: list[str]) -> list[str]:
    """Labels that never vary also give each element a second name, by its position."""
    returned = found.returned
    positions = positions_of(vector, returned.elements)
    order = orders.common(returned.orders.get(vector, ()))
    if usual and not order.is_steady:  # so that all such cells agree
        own = set(order.labels)
        order = order._replace(labels=[label for label in usual if label in own])
    names = [by_label(vector, label) for label in order.labels]
    for name, label in zip(names, order.labels, strict=True):
        found.outcomes[name] = Outcome(name, whole=vector, label=label)
        found.stored[name] = [name]
    if names and not returned.valued.keys() & positions:
        positions = []
    if names and order.is_steady and len(positions) in (0, len(names)):
        for k, name in enumerate(names):
            twin = by_position(vector, k)
            if twin not in returned.first or twin in returned.elements:
                found.outcomes[twin] = Outcome(twin, whole=vector, same_as=name)
                found.stored[name] = found.stored[twin] = [name, twin]
        return names
    for name in positions:
        found.outcomes[name] = Outcome(name, whole=vector)
        found.stored[name] = [name]
    if names and positions:
        found.doubts.append(
            f"returns '{vector}' with labels in some replicates and without in others. Those "
            f"cannot be matched, and are kept apart as {positions[0]} and so on."
        )
    return names or positions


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

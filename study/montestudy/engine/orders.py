"""The order of a vector's labels, when replicates differ in which they have."""

import heapq
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from montestudy.engine.sheets import neighbours


class Order(NamedTuple):
    labels: list[str]
    is_steady: bool  # every replicate had the same labels in the same order
    is_certain: bool  # no other order agrees with all of them
    is_consistent: bool  # no two replicates put labels in opposite orders


def common(orders: Iterable[Any]) -> Order:
    """From [replicate, labels] pairs. In doubt, labels go by their first appearance."""
    lists = [labels for _, labels in sorted(orders)]
    seen = list(dict.fromkeys(label for labels in lists for label in labels))
    place: dict[Any, int] = {label: k for k, label in enumerate(seen)}
    following: list[set[int]] = [set() for _ in seen]
    for before, after in (pair for labels in lists for pair in neighbours(labels)):
        if before is not None and after is not None:
            following[place[before]].add(place[after])
    waiting = Counter(k for later in following for k in later)
    ready, found, is_certain = [k for k in range(len(seen)) if not waiting[k]], [], True
    while ready:  # Kahn's topological sort
        is_certain &= len(ready) == 1
        found.append(heapq.heappop(ready))
        waiting.subtract(following[found[-1]])
        for k in following[found[-1]]:
            if not waiting[k]:
                heapq.heappush(ready, k)
    if len(found) < len(seen):
        return Order(seen, False, False, False)
    is_steady = all(labels == lists[0] for labels in lists)
    return Order([seen[k] for k in found], is_steady, is_certain, True)

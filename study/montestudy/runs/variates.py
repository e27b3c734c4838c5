"""Read the known means that a study declares for its control variates."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from montereport.errors import hint
from montereport.io.manifest import Manifest
from montereport.io.outcomes import Outcome
from montestudy.declare.study import Study
from montestudy.engine.calls import adapt
from montestudy.errors import InputError
from montestudy.runs import aims


def means(study: Study, at: Mapping[str, Any], outcomes: Mapping[str, Outcome]) -> dict[str, float]:
    """Of one cell, whose levels and method are `at`. A vector's elements each have one."""
    found: dict[str, float] = {}
    for name, known in study.control_variates.items():
        role = f"the mean of the control variate '{name}'"
        if name in outcomes and callable(known):
            known = adapt(known, study.names, role)(at)
        if name not in outcomes or known is None:
            continue
        parts = outcomes[name].parts if outcomes[name].kind == "vector" else [name]
        if outcomes[name].kind == "text":
            raise InputError(f"The control variate '{name}' is text, and so has no mean.")
        try:
            values = np.broadcast_to(np.asarray_chkfinite(known, float), len(parts))
        except (TypeError, ValueError):
            each = f", or one for each of its {len(parts)} elements" * (len(parts) > 1)
            raise InputError(f"{known!r:.60} cannot be {role}. Give a number{each}.") from None
        if len(parts) > 1 and np.ndim(known) and outcomes[parts[0]].label is not None:
            raise InputError(f"'{name}' has labels. Give each mean by its own name: '{parts[0]}'.")
        parts = [outcomes[part].same_as or part for part in parts]
        found |= zip(parts, values.tolist(), strict=True)
    return found


def doubts(study: Study, manifest: Manifest) -> Iterator[str]:
    every = aims.outcomes_of(manifest)
    for name in study.control_variates if manifest.as_declared else ():
        if name not in every:
            yield f"control_variates names '{name}', which no method returned.{hint(name, every)}"

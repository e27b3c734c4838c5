"""Carry the stored work of formats 1 and 2 over to today's keys.

No other module of this package knows that those formats exist. `montereport.io.migrate` does the
same for the published tables, which open without this package.

Old work is adopted only if what it was recorded to depend on is unchanged. The code of our own
models cannot be compared, since it has been reorganised. It gives the same values as in format 2,
and the spot check that precedes adoption catches those that differ in format 1. So a change to
the values that a model gives must end the adoption of work that uses it: name the new code in
`_NEW_VALUES`. A built-in study never changes what a method's name computes in any other way, so its
work is adopted whichever edition of the book it was made for.
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from montereport.io.manifest import FORMAT, Manifest
from montereport.io.migrate import decode_manifest
from montereport.io.outcomes import positions_of
from montestudy.declare.design import identity
from montestudy.declare.fingerprint import IDENTITIES, Fingerprint, digest
from montestudy.declare.levels import Named, Whole
from montestudy.engine import parts
from montestudy.engine.outcomes import WARNING, Returned, is_usable
from montestudy.engine.parts import Part
from montestudy.engine.reads import Reads, content_digest
from montestudy.store.keys import Plan, part_name

RECORDS = "earlier.json"  # in the store: the manifest and the request that an earlier version left
_SETTINGS = ("the engine", "the study's name", "the shared factors", "batching")
_NEW_VALUES = {"_maximum_margin"}  # the rule of `logistic` and `robust_logistic` on separated data


def records(*manifests: dict[str, Any]) -> dict[str, Any]:
    return {"runs": [fields for fields in manifests if fields.get("format", FORMAT) < FORMAT]}


def recorded_keys(earlier: Mapping[str, Any]) -> set[str]:
    scenarios = (scenario for run in earlier.get("runs", ()) for scenario in run["scenarios"])
    return {key for scenario in scenarios for key in scenario.get("keys", {}).values()}


def old_keys(plan: Plan, earlier: Mapping[str, Any]) -> dict[str, set[str]]:
    """For each of the plan's keys, those under which an earlier version stored the same work."""
    keys: dict[str, set[str]] = {}
    for fields in earlier.get("runs", ()):
        run = decode_manifest(fields)
        has_same_files = _has_same_files(plan, run)
        for method in plan.methods:
            if _is_unchanged(plan, method, fields, has_same_files):
                depends = fields["depends"][method] | {"the seed": str(plan.study.seed)}
                stem = digest(sorted(depends.items()))
                for index, key in plan.keys_of(method).items():
                    levels = _old_levels(plan, index, method, fields, has_same_files)
                    if levels is not None:
                        scenario, block = identity(plan.scenarios[index]), plan.blocks[index]
                        keys.setdefault(key, set()).add(
                            digest(stem, method, scenario, block, *levels)
                        )
    return keys


class _OldPart(Part):
    def read(self) -> pa.RecordBatch:
        return parts.decode(upgrade_part(self.content())).read()


def decode_part(content: bytes) -> Part:
    """A part of any format."""
    if "reads" in parts.header_of(content):
        return parts.decode(content)
    return _OldPart(**vars(parts.decode(upgrade_part(content))))


def upgrade_part(content: bytes, reads: Reads | None = None) -> bytes:
    """A part in today's format. An old one does not say what it read, so `reads` stand in."""
    header = parts.header_of(content)
    if "reads" in header:
        return content
    batch = pa.ipc.open_file(content).get_batch(0)
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    if "returned" not in header:
        returned = _returned_in_format_1(header, columns)
        header["returned"] = vars(returned)
        columns |= _without_open_ends(columns, returned)
    kept = {name: header[name] for name in ("start", "stop", "errors", "seconds", "returned")}
    added = {"timing": header.get("clock", {}), "retry_above": header.get("retry_above")}
    return parts.to_bytes(kept | added | {"reads": dict(reads or {})}, columns)


def _has_same_files(plan: Plan, run: Manifest) -> bool:
    """Wherever they lie now. A notebook has none, and so only its fingerprints to go by."""
    if plan.source.built_in or run.built_in:
        return plan.source.built_in and run.built_in
    now = {content_digest(Path(file)) for file in plan.code_files()}
    by_name = {Path(file).name for file in plan.code_files()}
    return all(
        content in now or (Path(file).name not in by_name and content_digest(Path(file)) == content)
        for file, content in run.dependencies.sources.items()
    )


def _is_unchanged(plan: Plan, method: str, fields: dict[str, Any], has_same_files: bool) -> bool:
    if not (then := fields.get("depends", {}).get(method)):
        return False
    now, code = plan.depends[method], plan.fingerprints[method]
    outside = [x for x in {*now, *then} if x.startswith("input ") or x in _SETTINGS]
    outside += [name for name in then if name.startswith("the version of") and name in now]
    if code.unreadable or any(now.get(name) != then.get(name) for name in outside):
        return False
    if _gives_new_values(code):
        return False
    if plan.source.built_in:
        return has_same_files
    in_formulas = fields.get("details", {}).get(method, {})
    for name, part in code.parts.items():
        old = then.get(part_name(name))
        cannot_compare = name in code.our_parts or old is None
        if part not in (old, in_formulas.get(part_name(name))) and not (
            cannot_compare and has_same_files
        ):
            return False
    return has_same_files or not any(x.startswith(("a setting", "the environment")) for x in now)


def _gives_new_values(code: Fingerprint) -> bool:
    return any(name.rstrip("'") in _NEW_VALUES for name in code.our_parts)


def _old_levels(
    plan: Plan, index: int, method: str, fields: dict[str, Any], has_same_files: bool
) -> list[str] | None:
    """The digests that a cell's named levels had, or None if a level has changed."""
    digests = []
    for factor, level in plan.levels_used(index, method).items():
        code = plan.levels.get((factor, str(level)))
        if code and _gives_new_values(code):
            return None
        if isinstance(level, Whole) and not plan.source.built_in:
            return None  # the function was given a float, and now gets an integer
        if code and not isinstance(level, Named) and not has_same_files:
            return None
        if code and isinstance(level, Named):
            old = fields.get("named", {}).get(f"{factor}={level}")
            if not (old == _old_digest(plan, code) or (old and code.our_parts and has_same_files)):
                return None
            digests.append(old)
    return digests


def _old_digest(plan: Plan, code: Fingerprint) -> str:
    own = sorted(pair for pair in code.parts.items() if pair[0] != IDENTITIES)
    libraries = sorted(code.libraries - sys.stdlib_module_names)
    return digest(own, [(name, plan.libraries[name]) for name in libraries])


def _returned_in_format_1(header: dict[str, Any], columns: dict[str, pa.Array]) -> Returned:
    """Its header has no labels or texts, and names only the vectors and each column's start."""
    returned = Returned(header["first"])
    for vector in header["vectors"]:
        returned.elements |= {name: [vector, None] for name in positions_of(vector, returned.first)}
    for name in returned.first:
        if len(valued := np.flatnonzero(~np.isnan(columns[name].to_numpy()))):
            returned.valued[name] = header["start"] + int(valued[0])
    return returned


def _without_open_ends(columns: dict[str, pa.Array], returned: Returned) -> dict[str, pa.Array]:
    """Format 1 has a warning for the infinite bound of a one-sided interval."""
    if "status" not in columns:
        return {}
    status = columns["status"].to_numpy().copy()
    messages = columns["message"].to_numpy(zero_copy_only=False).copy()
    is_blamed, is_sound = np.zeros(len(status), bool), status == WARNING
    for name in returned.first:
        is_blamed |= messages == f"{name} is not finite"
        is_sound &= is_usable(returned.elements.get(name, [name])[0], columns[name].to_numpy())
    status[is_blamed & is_sound], messages[is_blamed & is_sound] = 0, None
    return {"status": pa.array(status), "message": pa.array(messages, pa.string())}

"""Remember the circumstances in which stored work was computed, or was last found to be right."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from montereport.io.manifest import Request
from montestudy.engine.bytecode import digest
from montestudy.engine.plan import Plan
from montestudy.engine.scrutiny import Sweep
from montestudy.engine.store import Store
from montestudy.runs.request import source_digest

# Raise this with a correction that alters a few stored values and leaves their keys, as in a model
# that is `keyed_as` its former self. All stored work is then checked by a sample before its reuse.
REVISION = 1


class Vouchers:
    """Each cell has two digests: of all the user's files, and of a close reading of its own code.

    The files include those that a function was seen to import as it ran.
    """

    def __init__(self, plan: Plan, store: Store, asked: Request):
        self._store, self._asked, record = store, asked, store.checked()
        self._cells: dict[str, list[str]] = record.get("cells", {})
        self._imported: list[str] = record.get("imported", [])  # from the results folder
        self._details = plan.details_by_key()
        self._stems = {method: digest(method, plan.depends[method]) for method in plan.methods}
        self._unsteady: dict[str, str] = record.get("unsteady", {})  # warnings, by a method's stem
        self._loose = _loose_code(plan)
        self._has_vouched = False
        self._look()

    def is_stale(self, key: str) -> bool:
        return key in self._cells and self._cells[key][1] != self._details[key]

    def is_doubtful(self, key: str) -> bool:
        return key not in self._cells or self._cells[key][0] != self._circumstances

    def vouch(self) -> None:
        """All stored work of this run is right, and what follows is computed as things stand."""
        now = {key: [self._circumstances, details] for key, details in self._details.items()}
        self._has_vouched = True
        if not now.items() <= self._cells.items():
            others = {
                key: known for key, known in self._cells.items() if self._store.has_files(key)
            }
            self._cells = others | now
            self._save()

    def note_unsteady(self, methods: Iterable[str], warnings: Mapping[str, str]) -> list[str]:
        """Record which of these `methods` do not repeat. Gives the warnings for the whole run."""
        before = dict(self._unsteady)
        for method in methods:
            self._unsteady.pop(self._stems[method], None)
        self._unsteady |= {self._stems[method]: text for method, text in warnings.items()}
        if self._unsteady != before:
            self._save()
        return [self._unsteady[stem] for stem in self._stems.values() if stem in self._unsteady]

    def adopt(self, other: "Vouchers") -> None:
        """Learn what another store knows of work that has been taken from it."""
        self._unsteady |= other._unsteady
        self.note_imports(other.sources)
        self._save()

    def note_imports(self, files: Iterable[str]) -> None:
        if new := sorted(set(files) - self.sources.keys()):
            self._imported += [os.path.relpath(file, self._store.folder) for file in new]
            self._look()
            if self._has_vouched:
                self.vouch()

    def _save(self) -> None:
        record = {"cells": self._cells, "imported": self._imported, "unsteady": self._unsteady}
        self._store.record_checked(record)

    def _look(self) -> None:
        files = (os.path.abspath(self._store.folder / file) for file in self._imported)  # noqa: PTH100
        found = {file: source_digest(Path(file)) for file in files}
        self.sources: dict[str, str | None] = {file: at for file, at in found.items() if at}
        self.sources |= self._asked.sources
        self._circumstances = digest(REVISION, self._loose, sorted(map(str, self.sources.values())))


def _loose_code(plan: Plan) -> str:
    """A digest of all that a study's code mentions, if some of it is in no file."""
    functions = [function for found in plan.reached for function in found.functions]
    if all("__file__" in function.__globals__ for function in functions):
        return ""
    sequels = {name: sequel.roots() for name, sequel in plan.program.sequels.items()}
    found = Sweep(draw=plan.program.draw, methods=plan.program.methods, sequels=sequels)
    return "" if found.unreadable else found.digest()

"""A study's folder: the stored parts, the published tables, and the lock on both."""

import json
import os
import shutil
import uuid
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from montereport.errors import ResultsError
from montereport.io import files
from montereport.io import manifest as manifests
from montereport.io import migrate as old_results
from montereport.io.manifest import FILE as MANIFEST
from montereport.io.manifest import FORMAT, Manifest
from montestudy.engine import parts
from montestudy.engine.parts import Part
from montestudy.engine.reads import Snapshot
from montestudy.engine.workers import uninterrupted
from montestudy.errors import InputError, RunError
from montestudy.store import migrate
from montestudy.store.lock import DISK_IS_FULL, Lock

SHARDS = "shards"  # the folder, within a study's, in which each shard has a store
SETUP = Path("store", "setup")  # within a study's folder, that of the study which runs its setup
_OPTIONAL_TABLES = ("pairing.parquet", "exclusions.parquet", "exhibits/*.parquet")

Ranges = list[tuple[int, int]]  # of replicates, each from a start up to but not including a stop


class CheckRecord(msgspec.Struct):
    """What is known about the stored work, by the key that a method's cells have in common."""

    unrepeatable: dict[str, list[str]] = {}  # of each method that was tested, the outcomes at fault
    declared: dict[str, list[str]] = {}  # the keys of the design as it was last declared
    solved: dict[str, list[str]] = {}  # the keys that `solve` has used
    outputs: list[str] = []  # the keys of the outputs that the last run kept


class Store:
    """Reading needs no lock. Everything that writes happens inside `locked()`.

    Given `files`, it passes over each part that read a file whose content is now different.
    """

    def __init__(self, folder: Path, files: Snapshot | None = None):
        self.folder, self.files = folder, files
        self.damaged: list[Path] = []
        self.outdated: dict[str, set[str]] = defaultdict(set)  # by key, the files that changed
        self.is_changed = False  # parts were added or deleted
        self.work = folder / "store"
        self.call_file = self.work / "current-call"
        self._parts = self.work / "parts"
        self._request = self.work / "request.json"
        self._deleting = self.work / "deleting.json"
        self._staged = self.work / "staged"
        self._committed = self.work / "committed"
        self._cells: dict[str, list[Part]] = {}
        self._files: dict[str, list[str]] | None = None

    @cached_property
    def _lock(self) -> Lock:
        return Lock(self.work / "lease", self.folder)

    @contextmanager
    def locked(self, only_deletes: bool = False) -> Iterator["Store"]:
        """A command that `only_deletes` also works on a disk that has no room for the lock."""
        self.check_format()
        try:
            self._parts.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(only_deletes)
        except OSError as error:
            kind = RunError if error.errno in DISK_IS_FULL else InputError
            raise kind(f"Cannot write to {self.folder}: {error.strerror}.") from None
        try:
            self._finish_publishing()
            self._finish_deleting()
            shutil.rmtree(self._staged, ignore_errors=True)
            yield self
        except OSError as error:
            raise RunError(
                f"Cannot write to {self.folder}: {error.strerror or error}. The last completed "
                "tables and all finished work are kept, and the same command goes on from there."
            ) from None
        finally:
            self._lock.release()

    def check_format(self) -> None:
        for path in (self.work / "format.json", self.folder / MANIFEST):
            try:
                manifests.check_format(_read_json(path), self.folder)
            except ResultsError as error:
                raise InputError(str(error)) from None

    def upgrade(self) -> None:
        """Call this before storing anything. From then on, earlier versions refuse the folder."""
        if _read_json(self.work / "format.json") != {"format": FORMAT}:
            _write(self.work / migrate.RECORDS, json.dumps(self.earlier_runs()).encode())
            _write(self.work / "format.json", json.dumps({"format": FORMAT}).encode())

    def earlier_runs(self) -> dict[str, Any]:
        """What `migrate` needs to recognise the work of an earlier version."""
        if (self.work / migrate.RECORDS).exists():
            return _read_json(self.work / migrate.RECORDS)
        return migrate.records(_read_json(self.folder / MANIFEST), _read_json(self._request))

    def recover(self) -> None:
        """Finish a publication that was killed while it moved its files."""
        self.check_format()
        if self._committed.exists():
            with self.locked():
                pass

    # Parts

    def parts(self, key: str) -> list[Part]:
        """The sound and current parts of a cell, in order."""
        if key not in self._cells:
            self._cells[key] = self.read_parts(key)
        return self._cells[key]

    def read_parts(self, key: str) -> list[Part]:
        """As `parts`, without holding on to them, and without those that were added since."""
        current, names = [], self._listing()[key]
        for name in list(names):
            try:
                part = _read_part(path := self._parts / name)
            except FileNotFoundError:  # a forced run has deleted it
                continue
            if part is None:
                self.damaged.append(path)
                names.remove(name)
            elif self.files and (changed := self.files.differing(part.reads)):
                self.outdated[key].update(changed)
            else:
                current.append(part)
        return sorted(current, key=lambda part: part.start)

    def missing(self, key: str, wanted: Ranges) -> Ranges:
        """The replicates among those `wanted` that a cell lacks."""
        return without(wanted, [(part.start, part.stop) for part in self.parts(key)])

    def add(self, key: str, content: bytes) -> Part:
        cell, part = self.parts(key), parts.decode(content)
        path = self._parts / _file_name(key, part, _checksum(key, content))
        self._lock.check()
        self.is_changed = True
        _write(path, content)
        cell.append(part := replace(part, source=path))
        cell.sort(key=lambda part: part.start)
        return part

    def delete(self, doomed: Iterable[Part]) -> None:
        """All of them or none, even if the run is killed. They may be parts of other stores."""
        if not (paths := {part.source for part in doomed if isinstance(part.source, Path)}):
            return
        self._lock.check()
        self.is_changed = True
        names = [os.path.relpath(path, self.folder) for path in paths]
        _write(self._deleting, json.dumps({"parts": names}).encode())
        self._finish_deleting()
        for key in {_key_of(path) for path in paths} & self._cells.keys():
            self._cells[key] = [part for part in self._cells[key] if part.source not in paths]

    def has_files(self, key: str) -> bool:
        return bool(self._listing()[key])

    def prune(self, keep: Collection[str]) -> int:
        """Delete the parts of every cell whose key is not in `keep`. Returns the bytes freed."""
        self._lock.check()
        freed = 0
        for path in list(self._parts.iterdir()):
            if _key_of(path) not in keep:
                freed += path.stat().st_size
                files.remove(path)
        return freed

    def _listing(self) -> dict[str, list[str]]:
        if self._files is None:
            self._files = defaultdict(list)
            for path in self._parts.glob("*.arrow"):
                self._files[_key_of(path)].append(path.name)
        return self._files

    def _finish_deleting(self) -> None:
        for name in _read_json(self._deleting).get("parts", ()):
            path = Path(os.path.normpath(self.folder / name))
            if path.suffix == ".arrow" and path.is_relative_to(os.path.normpath(self.folder)):
                files.remove(path)
        files.remove(self._deleting)

    # What has been checked

    def checks(self) -> CheckRecord:
        try:
            return msgspec.convert(_read_json(self.work / "checks.json"), CheckRecord)
        except ValueError:
            return CheckRecord()

    def save_checks(self, record: CheckRecord) -> None:
        if record != self.checks():
            _write(self.work / "checks.json", msgspec.json.encode(record))

    # The run that was started last, until its tables are published

    def request(self) -> Manifest | None:
        """It has the settings, and nothing that rests on replicates."""
        return _read_manifest(self._request)

    def set_request(self, request: Manifest | None) -> None:
        self._lock.check()
        if request:
            _write(self._request, manifests.encode(request))
        else:
            files.remove(self._request)

    # Tables

    def manifest(self) -> Manifest | None:
        return _read_manifest(self.folder / MANIFEST)

    def manifest_is_damaged(self) -> bool:
        return (self.folder / "replicates.parquet").exists() and not self.manifest()

    def damaged_tables(self) -> list[str]:
        stated = manifest.files if (manifest := self.manifest()) else {}
        return [name for name in stated if files.checksum(self.folder / name) != stated[name]]

    @contextmanager
    def publishing(self, manifest: Manifest) -> Iterator[Path]:
        """Yield a folder to write tables in, then publish all of them or none.

        One rename commits the folder. Its files are then moved into place, the manifest last.
        """
        staged = self._staged / uuid.uuid4().hex[:8]  # in case another run takes the lock over
        try:
            (staged / "exhibits").mkdir(parents=True)
            yield staged
            manifest.files = files.checksums(staged)
            manifests.write(staged, manifest)
            replaced = [self.folder / name for name in (*manifest.files, MANIFEST)]
            for old in (*replaced, *self._optional_tables()):
                files.check_replaceable(old)
            with uninterrupted():
                self._lock.check()
                files.replace(staged, self._committed)
                self._finish_publishing()
        finally:
            shutil.rmtree(staged, ignore_errors=True)
            with suppress(OSError):
                self._staged.rmdir()

    def _finish_publishing(self) -> None:
        if manifest := _read_manifest(self._committed / MANIFEST):
            (self.folder / "exhibits").mkdir(exist_ok=True)
            for old in self._optional_tables():
                if old.relative_to(self.folder).as_posix() not in manifest.files:
                    files.remove(old)
            for new in (*self._committed.rglob("*.parquet"), self._committed / MANIFEST):
                files.replace(new, self.folder / new.relative_to(self._committed))
        shutil.rmtree(self._committed, ignore_errors=True)

    def _optional_tables(self) -> list[Path]:
        return [path for names in _OPTIONAL_TABLES for path in self.folder.glob(names)]


def study_names(out: Path) -> list[str]:
    """The studies that have results or stored work in a folder."""
    marks = [*out.glob("*/replicates.parquet"), *out.glob("*/store/parts")]
    marks += out.glob(f"*/{SHARDS}/*/store")
    return sorted({mark.relative_to(out).parts[0] for mark in marks})


def check_own_folder(out: Path, name: str) -> None:
    """Refuse a name that leads to another study's folder, where the system ignores case."""
    for other in study_names(out) if (out / name).exists() else ():
        if other != name and other.lower() == name.lower() and (out / other).samefile(out / name):
            raise InputError(
                f"{out / other} holds the study '{other}', and this system cannot tell that name "
                f"from '{name}'. Give this study another name, or use another --out."
            )


def shards_in(folder: Path) -> list[Path]:
    """The folders of the shards within a study's folder."""
    return sorted(path.parent for path in folder.glob(f"{SHARDS}/*-of-*[0-9]/store"))


def overlap(some: Ranges, others: Ranges) -> Ranges:
    pairs = ((max(a, c), min(b, d)) for a, b in some for c, d in others)
    return [(low, high) for low, high in pairs if low < high]


def without(wanted: Ranges, covered: Ranges) -> Ranges:
    """`covered` must be in order of their starts, and may overlap."""
    gaps, at, end = [], 0, max((stop for _, stop in wanted), default=0)
    for start, stop in [*covered, (end, end)]:
        if at < start:
            gaps.append((at, start))
        at = max(at, stop)
    return overlap(gaps, wanted)


def count(ranges: Ranges) -> int:
    return sum(stop - start for start, stop in ranges)


def _file_name(key: str, part: Part, checksum: str) -> str:
    return f"{key}-{part.start}-{part.stop}-{checksum}.arrow"


def _key_of(path: Path) -> str:
    return path.name.partition("-")[0]


def _checksum(key: str, content: bytes) -> str:
    return f"{zlib.crc32(content, zlib.crc32(key.encode())):08x}"


def _read_part(path: Path) -> Part | None:
    """None if the file is damaged."""
    key, content = _key_of(path), path.read_bytes()
    checksum = _checksum(key, content)
    if not path.stem.endswith(f"-{checksum}"):
        return None
    part = migrate.decode_part(content)
    return replace(part, source=path) if path.name == _file_name(key, part, checksum) else None


def _read_manifest(path: Path) -> Manifest | None:
    try:
        return old_results.decode_manifest(_read_json(path))
    except (ValueError, KeyError):
        return None


def _write(path: Path, content: bytes) -> None:
    """Write a file whole or not at all."""
    temporary = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        temporary.write_bytes(content)
        files.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def _read_json(path: Path) -> dict[str, Any]:
    """A record of ours, or nothing if it is absent or damaged, so that it is made anew."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}

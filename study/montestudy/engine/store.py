"""A study's folder: the stored parts, the published tables, and the lock on both."""

import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from montereport.errors import ResultsError
from montereport.io import exclusions, tables
from montereport.io import manifest as manifests
from montereport.io.files import checksum, checksums
from montereport.io.manifest import FILE as MANIFEST
from montereport.io.manifest import FORMAT, Manifest
from montestudy.engine import parts
from montestudy.engine.interrupts import uninterrupted
from montestudy.engine.parts import Part
from montestudy.errors import InputError, RunError

SHARDS = "shards"  # the folder, within a study's, in which each shard has a store


class Store:
    """Reading needs no lock. Everything that writes happens inside `locked()`."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.damaged: list[Path] = []
        self._work = folder / "store"
        self._parts = self._work / "parts"
        self._request = self._work / "request.json"
        self.beacon = self._work / "beacon"
        self._staged = self._work / "staged"
        self._committed = self._work / "committed"
        self._cells: dict[str, list[Part]] = {}
        self._files: dict[str, list[Path]] | None = None

    @contextmanager
    def locked(self) -> Iterator["Store"]:
        self.check_format()
        lock = FileLock(self._work / "lock")
        try:
            self._parts.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=0)
        except Timeout:
            raise RunError(
                f"Another run is using {self.folder}. Wait for it to end, or use another --out."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.folder}: {error.strerror}.") from None
        try:
            self._install()
            shutil.rmtree(self._staged, ignore_errors=True)
            yield self
        except OSError as error:
            raise RunError(
                f"Cannot write to {self.folder}: {error.strerror or error}. The last completed "
                "tables and all finished work are kept, and the same command goes on from there."
            ) from None
        finally:
            lock.release()

    def check_format(self) -> None:
        for path in (self._work / "format.json", self.folder / MANIFEST):
            try:
                manifests.check_format(_read_json(path), self.folder)
            except ResultsError as error:
                raise InputError(str(error)) from None

    def recover(self) -> None:
        """Finish a publication that was killed while it moved its files."""
        self.check_format()
        if self._committed.exists():
            with self.locked():
                pass

    # Parts

    def parts(self, key: str) -> list[Part]:
        """The sound parts of a cell, in order. Damaged files are listed in `damaged`."""
        if key not in self._cells:
            found = {path: _verify(path) for path in self._listing()[key]}
            self.damaged += [path for path, part in found.items() if part is None]
            self._cells[key] = sorted(filter(None, found.values()), key=lambda part: part.start)
        return self._cells[key]

    def missing(self, key: str, stop: int) -> list[tuple[int, int]]:
        """The ranges of replicates below `stop` that a cell lacks."""
        gaps, at = [], 0
        for part in self.parts(key):
            if at < min(part.start, stop):
                gaps.append((at, min(part.start, stop)))
            at = max(at, part.stop)
        return [*gaps, (at, stop)] if at < stop else gaps

    def add(self, key: str, content: bytes) -> Part:
        cell, part = self.parts(key), parts.decode(content)
        path = self._parts / parts.file_name(key, part, content)
        _write(path, content)
        part = replace(part, source=path)
        cell.append(part)
        cell.sort(key=lambda part: part.start)
        return part

    def discard(self, key: str, which: Callable[[Part], bool] = lambda part: True) -> None:
        for part in filter(which, self.parts(key)):
            assert isinstance(part.source, Path)
            part.source.unlink()
        self._cells[key] = [part for part in self._cells[key] if not which(part)]

    def has_files(self, key: str) -> bool:
        return bool(self._listing()[key])

    def prune(self, keep: Collection[str]) -> int:
        """Delete the parts of every cell whose key is not in `keep`. Returns the bytes freed."""
        if self.manifest_is_damaged():
            raise InputError(
                f"{self.folder / MANIFEST} is damaged, so it cannot say which work is in use. "
                "Run the study first."
            )
        freed = 0
        for path in self._parts.iterdir():
            if parts.key_of(path) not in keep:
                freed += path.stat().st_size
                path.unlink()
        return freed

    def _listing(self) -> dict[str, list[Path]]:
        if self._files is None:
            self._files = defaultdict(list)
            for path in self._parts.glob("*.arrow"):
                self._files[parts.key_of(path)].append(path)
        return self._files

    def checked(self) -> dict[str, Any]:
        """What is known of the circumstances in which each cell was computed or last checked."""
        return _read_json(self._work / "checked.json")

    def record_checked(self, record: dict[str, Any]) -> None:
        _write(self._work / "checked.json", json.dumps(record).encode())

    # The run that was started last, until its tables are published

    def request(self) -> Manifest | None:
        """It has the settings, and nothing that rests on replicates."""
        try:
            return msgspec.convert(_read_json(self._request), Manifest)
        except ValueError:
            return None

    def mark_format(self) -> None:
        """From here on the store may hold parts of this format, beside those of earlier ones."""
        if _read_json(self._work / "format.json") != {"format": FORMAT}:
            _write(self._work / "format.json", json.dumps({"format": FORMAT}).encode())

    def begin(self, request: Manifest) -> None:
        self.mark_format()
        _write(self._request, manifests.encode(request))

    def end(self) -> None:
        self._request.unlink(missing_ok=True)

    # Tables

    def manifest(self) -> Manifest | None:
        return _read_manifest(self.folder)

    def manifest_is_damaged(self) -> bool:
        return (self.folder / "replicates.parquet").exists() and not self.manifest()

    def damaged_tables(self) -> list[str]:
        files = manifest.files if (manifest := self.manifest()) else {}
        return [name for name, stated in files.items() if checksum(self.folder / name) != stated]

    @contextmanager
    def publishing(self, manifest: Manifest) -> Iterator[Path]:
        """Yield a folder to write tables in, then publish all of them or none.

        One rename commits the folder. Its files are then moved into place, the manifest last.
        """
        try:
            (self._staged / "exhibits").mkdir(parents=True)
            yield self._staged
            manifest.files = checksums(self._staged)
            manifests.write(self._staged, manifest)
            with uninterrupted():
                self._staged.rename(self._committed)
                self._install()
        finally:
            shutil.rmtree(self._staged, ignore_errors=True)

    def _install(self) -> None:
        if manifest := _read_manifest(self._committed):
            (self.folder / "exhibits").mkdir(exist_ok=True)
            optional = self.folder / tables.PAIRING_FILE, self.folder / exclusions.FILE
            for old in (*self.folder.glob("exhibits/*.parquet"), *optional):
                if old.relative_to(self.folder).as_posix() not in manifest.files:
                    old.unlink(missing_ok=True)
            for new in (*self._committed.rglob("*.parquet"), self._committed / MANIFEST):
                new.replace(self.folder / new.relative_to(self._committed))
        shutil.rmtree(self._committed, ignore_errors=True)


def shards_in(folder: Path) -> list[Path]:
    """The folders of the shards within a study's folder."""
    return sorted(path.parent for path in folder.glob(f"{SHARDS}/*-of-*[0-9]/store"))


def _verify(path: Path) -> Part | None:
    """The part in a file, or None if the file is damaged."""
    key, content = parts.key_of(path), path.read_bytes()
    if not path.stem.endswith(f"-{parts.checksum(key, content)}"):
        return None
    part = parts.decode(content)
    return replace(part, source=path) if path.name == parts.file_name(key, part, content) else None


def _read_manifest(folder: Path) -> Manifest | None:
    try:
        return manifests.decode(_read_json(folder / MANIFEST))
    except (ValueError, KeyError):
        return None


def _write(path: Path, content: bytes) -> None:
    """Write a file whole or not at all."""
    temporary = path.with_name("writing.tmp")
    try:
        temporary.write_bytes(content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _read_json(path: Path) -> dict[str, Any]:
    """A record of ours, or nothing if it is absent or damaged, so that it is made anew."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}

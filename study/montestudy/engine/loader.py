"""Load the study that a Python file declares."""

import importlib
import os
import sys
import traceback
from pathlib import Path
from types import ModuleType

from montestudy.declare.module_origin import no_bytecode
from montestudy.declare.source import Source
from montestudy.declare.study import Study
from montestudy.engine.reads import ReadLog
from montestudy.errors import InputError


def load_file(path: Path) -> Source:
    """Run a file as a module, with its folder on the import path, and return its study."""
    path = path.absolute()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    module = ModuleType(f"study_file_{path.stem.replace('.', '_')}")
    module.__file__ = str(path)
    _forget_neighbours()
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.parent))
    importlib.invalidate_caches()
    _loaded.append((path.parent, set(sys.modules)))
    log, before = ReadLog(path.parent), dict(os.environ)
    try:
        with no_bytecode(), log.watching():
            exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(_located(error, path)) from error
    variables = {name for name, value in os.environ.items() if before.get(name) != value}
    study, text = _study_in(module, path), source.decode("utf-8-sig", errors="replace")
    return Source(
        study,
        study,
        file=str(path),
        text=text.replace("\r\n", "\n"),
        module=module,
        reads=log.reads(),
        sets_variables=variables,
    )


def _study_in(module: ModuleType, path: Path) -> Study:
    studies = {id(item): item for item in vars(module).values() if isinstance(item, Study)}
    own = [study for study in studies.values() if not _is_imported(study, module)]
    if not studies:
        raise InputError(f"{path} declares no study. Assign one: my_study = Study(...).")
    by_name = {study.name: study for study in own or studies.values()}  # a later one is a revision
    if len(by_name) > 1:
        raise InputError(
            f"{path} declares several studies ({', '.join(by_name)}). Keep one in each file."
        )
    return by_name.popitem()[1]


_loaded: list[tuple[Path, set[str]]] = []  # a file's folder, and the modules from before it


def _forget_neighbours() -> None:
    """Unload the helpers of the last file: the next may have its own with the same names."""
    while _loaded:
        folder, before = _loaded.pop()
        for name in [name for name in sys.modules.keys() - before if _lies_in(folder, name)]:
            del sys.modules[name]
        if str(folder) in sys.path:
            sys.path.remove(str(folder))


def _lies_in(folder: Path, name: str) -> bool:
    top, module = folder / name.partition(".")[0], sys.modules[name]
    if not (top.is_dir() or top.with_suffix(".py").is_file()):
        return False
    places = [getattr(module, "__file__", None) or "/", *getattr(module, "__path__", ())]
    return any(Path(at) == top.with_suffix(".py") or Path(at).is_relative_to(top) for at in places)


def _is_imported(study: Study, importer: ModuleType) -> bool:
    """Whether another module declares the study, as with a built-in one that a file extends."""
    others = [sys.modules.get(name) for name in list(sys.modules) if "catalog" in name]
    others += [sys.modules.get(name) for name in sys.modules.keys() - _loaded[-1][1]]
    scopes = [getattr(other, "__dict__", {}) for other in others if other is not importer]
    return any(item is study for scope in scopes for item in scope.values())


def _located(error: BaseException, path: Path) -> str:
    """An error raised while loading, as one line with the user's file and line."""
    if isinstance(error, SyntaxError):
        return f"{error.filename or path}, line {error.lineno}: SyntaxError: {error.msg}."
    message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    if message.startswith(str(path.parent)):  # it names the line of the function at fault
        return message
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).parent == path.parent]
    return f"{own[-1].filename}, line {own[-1].lineno}: {message}" if own else f"{path}: {message}"

"""Whose code a module is: a library's, ours, or the user's."""

import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

OURS = ("montestudy", "montereport")
_LIBRARY_FOLDERS = tuple(
    f"{folder}{Path('/')}"
    for folder in (
        sysconfig.get_path("stdlib"),
        site.getusersitepackages(),
        *site.getsitepackages(),
    )
)


def is_installed(filename: str) -> bool:
    """Clusters often put libraries on PYTHONPATH, each in a site-packages of its own."""
    return filename.startswith((*_LIBRARY_FOLDERS, "<frozen")) or "site-packages" in filename


def is_followed(item: Any) -> bool:
    """Whether a module, or a class or function, is the user's or ours rather than a library's."""
    name = item.__name__ if isinstance(item, ModuleType) else getattr(item, "__module__", None)
    top = str(name).partition(".")[0]
    if top in (*OURS, "__main__") or top not in sys.modules:
        return True
    module = sys.modules[top]
    file = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None)
    return not is_installed(file) if file else top not in sys.stdlib_module_names


def is_users(module: str | None) -> bool:
    """Whether the loaded module with this name is neither ours nor a library's."""
    top = str(module).partition(".")[0]
    found = sys.modules.get(top)
    return top not in OURS and isinstance(found, ModuleType) and is_followed(found)


def source_of(module: str) -> str | None:
    """The Python file of one of the user's loaded modules."""
    file = vars(sys.modules[module]).get("__file__") if is_users(module) else None
    return str(Path(file).absolute()) if isinstance(file, str) and file.endswith(".py") else None


@contextmanager
def no_bytecode() -> Iterator[None]:
    """Import without caching bytecode: Python would miss an edit made within the same second."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = before

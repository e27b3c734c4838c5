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
        sysconfig.get_path("purelib"),
        Path(sys.base_prefix, "DLLs"),  # the compiled part of the standard library, on Windows
        site.getusersitepackages(),
    )
)


def is_installed(filename: str) -> bool:
    """Whether a file belongs to Python or to a library.

    Clusters often put libraries on PYTHONPATH, each in a site-packages of its own.
    """
    in_packages = "site-packages" in filename or "dist-packages" in filename
    return in_packages or filename.startswith((*_LIBRARY_FOLDERS, "<frozen"))


def package_of(module: str | None) -> str:
    return str(module).partition(".")[0]


def is_library(item: Any) -> bool:
    """Whether a module, class or function is a library's, and so neither the user's nor ours."""
    name = item.__name__ if isinstance(item, ModuleType) else getattr(item, "__module__", None)
    package = package_of(name)
    if package in (*OURS, "__main__") or package not in sys.modules:
        return False
    module = sys.modules[package]
    file = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None)
    return is_installed(file) if file else package in sys.stdlib_module_names


def is_users(module: str | None) -> bool:
    """Whether the loaded module with this name is neither ours nor a library's."""
    package = sys.modules.get(package_of(module))
    if package_of(module) in OURS or not isinstance(package, ModuleType):
        return False
    return not is_library(package)


@contextmanager
def no_bytecode() -> Iterator[None]:
    """Import without caching bytecode: Python would miss an edit made within the same second."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = before

"""The versions of the libraries that a study uses, and of those that they are built on."""

import importlib
import importlib.metadata
import importlib.util
import sys
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from montereport.io.files import file_digest
from montestudy.engine.r import installation

_ALWAYS = ("python", "numpy", "scipy")
_distributions = cache(importlib.metadata.packages_distributions)
_USUAL = {"sklearn": "scikit-learn"}  # spares a search through all that is installed


def version(library: str) -> str:
    """The version that a library states. This imports it."""
    if library == "python":
        return f"{sys.version_info.major}.{sys.version_info.minor}"
    if installation.is_of_r(library):
        return installation.version(library)
    stated = getattr(importlib.import_module(library), "__version__", None)
    if isinstance(stated, str):
        return stated
    return ", ".join(map(importlib.metadata.version, _distributions().get(library, ())))


def versions(libraries: Iterable[str]) -> dict[str, str]:
    """Of these and of those that always count. The standard library goes with Python's."""
    third_party = sorted(set(libraries) - sys.stdlib_module_names)
    return {name: version(name) for name in (*_ALWAYS, *third_party)}


def packages(libraries: Iterable[str]) -> dict[str, str]:
    """The installed packages behind some libraries, and all that those require, with versions."""
    in_python = (x for x in libraries if x != "python" and not installation.is_of_r(x))
    waiting = [package for library in in_python for package in packages_of(library)]
    installed: dict[str, str] = {}
    while waiting:
        if (package := waiting.pop()) not in installed:
            installed[package] = _loaded_version(package)
            waiting += _requirements(package)
    return dict(sorted(installed.items()))


@cache
def packages_of(library: str) -> list[str]:
    """The names under which a library is installed, such as scikit-learn for sklearn."""
    name = _USUAL.get(library, library)
    if not any(importlib.metadata.distributions(name=name)):
        return sorted(map(canonicalize_name, _distributions().get(library, ()))) or [library]
    return [canonicalize_name(name)]


def is_among(library: str, packages: Collection[str]) -> bool:
    return canonicalize_name(_USUAL.get(library, library)) in packages


def installed_version(package: str) -> str:
    """This imports nothing, so it is safe for a name that a stranger's results give."""
    try:
        return importlib.metadata.version(package)
    except (importlib.metadata.PackageNotFoundError, ValueError):
        pass
    try:  # a library that was copied into place has only its text
        spec = importlib.util.find_spec(package) if package.isidentifier() else None
        return file_digest(Path(str(spec.origin)))[:8] if spec else "none"
    except (OSError, ValueError):
        return "none"


_loaded_version = cache(installed_version)  # an upgrade does not reach what this process has loaded


@cache
def _requirements(package: str) -> list[str]:
    try:
        needs = [Requirement(text) for text in importlib.metadata.requires(package) or ()]
    except (importlib.metadata.PackageNotFoundError, ValueError):
        return []
    always = (need for need in needs if not need.marker or need.marker.evaluate({"extra": ""}))
    return [canonicalize_name(need.name) for need in always]

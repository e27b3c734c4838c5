"""Write a short working study for the user to edit."""

import sys
from importlib.util import find_spec
from pathlib import Path

from montestudy import catalog
from montestudy.declare.study import check_name
from montestudy.errors import InputError, unknown

KINDS = ("estimation", "testing", "prediction")


def write(target: str, kind: str = KINDS[0]) -> Path:
    """Create NAME.py in the working folder. An existing file is never replaced."""
    check_name(name := target.removesuffix(".py"))
    if kind not in KINDS:
        raise unknown("kind", kind, KINDS)
    path, template = Path(f"{name}.py"), Path(__file__).with_name("starters") / f"{kind}.txt"
    if name in catalog.TITLES:
        raise InputError(f"'{name}' is a built-in study, whose results yours would replace.")
    if not path.exists() and _is_module(name):
        raise InputError(f"{path} would hide Python's module '{name}'. Choose another name.")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(template.read_text(encoding="utf-8").replace("NAME", name))
    except FileExistsError:
        raise InputError(f"{path} exists already. Choose another name, or remove it.") from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def _is_module(name: str) -> bool:
    """`test` is in the standard library, but no program imports it."""
    found = name in sys.modules or getattr(find_spec(name), "origin", None)
    return bool(found) and name != "test"

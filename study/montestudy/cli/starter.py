"""Write a short working study for the user to edit."""

import sys
from importlib.util import find_spec
from pathlib import Path

from montestudy import catalog
from montestudy.engine.study import check_name
from montestudy.errors import InputError

TEMPLATE = '''\
"""Run this with `study run NAME.py`, and then report it with `study report NAME.py`."""

import numpy as np

from montestudy import Study, grid


def draw(rng, n, nu):
    """One data set. Name the factors that you need, and take all randomness from rng."""
    return rng.standard_t(nu, n)


def mean(x):
    """A method takes the data. With an se, the summary has coverage and power too."""
    return {"estimate": x.mean(), "se": x.std(ddof=1) / np.sqrt(len(x)), "df": len(x) - 1}


def median(x):
    return {"estimate": np.median(x)}


study = Study(
    name="NAME",
    aim="Which estimate of the centre holds up under heavy tails?",
    scenarios=grid(n=[10, 30, 100], nu=[5, 30]),
    draw=draw,
    methods={"mean": mean, "median": median},
    truth=0.0,
    reps=1_000,
)
'''


def write(target: str) -> Path:
    """Create NAME.py in the working folder. An existing file is never replaced."""
    check_name(name := target.removesuffix(".py"))
    path = Path(f"{name}.py")
    if name in catalog.TITLES:
        raise InputError(f"'{name}' is a built-in study, whose results yours would replace.")
    if not path.exists() and _is_module(name):
        raise InputError(f"{path} would hide Python's module '{name}'. Choose another name.")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(TEMPLATE.replace("NAME", name))
    except FileExistsError:
        raise InputError(f"{path} exists already. Choose another name, or remove it.") from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def _is_module(name: str) -> bool:
    """`test` is in the standard library, but no program imports it."""
    found = name in sys.modules or getattr(find_spec(name), "origin", None)
    return bool(found) and name != "test"

"""Compare with what earlier releases gave.

The files in expected/ came from the first release, and those in ../stored/ from the release of each
format. None is ever regenerated. The files in studies/ made them, so their code never changes.
"""

import importlib
import json
import platform
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy

from engine_helpers import run_until_move

HERE = Path(__file__).parent
STORED = HERE.parent / "stored"
ROW_KEYS = ("method", "rep", "outcome", "measure", "versus_method", "versus_scenario", "check")


def load_study(name, folder="studies"):
    """The Study of a file, made as in a notebook, so that it has no path."""
    text = (HERE / folder / f"{name}.py").read_text(encoding="utf-8")
    scope = {"__name__": "__main__"}
    exec(compile(text, "<study>", "exec"), scope)
    return scope["study"]


def released(key):
    """The value under a key such as "catalog/build", whose first part names the file."""
    file, _, name = key.partition("/")
    return _values(file)[name]


def is_released_build():
    """In all that decides the last bit of a sine, a logarithm or a product of matrices."""
    config = np.show_config(mode="dicts")
    blas = config["Build Dependencies"]["blas"]
    versions = [np.__version__, scipy.__version__, blas["name"], blas["version"]]
    return released("catalog/build") == [
        *versions,
        platform.system(),
        platform.machine(),
        config["SIMD Extensions"].get("found"),
    ]


def assert_released(key, found, rel=1e-9, floor=1e-12):
    """Numbers agree to `rel` or `floor`, or exactly with rel=0. A dict may have gained keys."""
    assert_holds(as_json(found), released(key), rel, floor if rel else 0, key)


def assert_holds(found, wanted, rel=0, floor=0, at=""):
    if isinstance(wanted, dict):
        assert isinstance(found, dict), at
        assert wanted.keys() <= found.keys(), at
        for name, item in wanted.items():
            assert_holds(found[name], item, rel, floor, f"{at}.{name}")
    elif isinstance(wanted, list):
        assert isinstance(found, list), at
        assert len(found) == len(wanted), at
        for k, item in enumerate(wanted):
            assert_holds(found[k], item, rel, floor, f"{at}[{k}]")
    elif isinstance(wanted, float):
        assert found == pytest.approx(wanted, rel=rel, abs=floor, nan_ok=True), at
    else:
        assert (type(found), found) == (type(wanted), wanted), at


def assert_released_table(name, found, rel=1e-9):
    """The same rows in the same order, and every column that the release had."""
    assert_same_table(found, _table(name), rel)


def assert_released_rows(name, found, rel=1e-9):
    """Every row that the release had, once. A row may have gained a note."""
    wanted = _table(name)
    factors = list(wanted.columns[: wanted.columns.get_loc("method")])
    assert list(found.columns[: len(factors) + 1]) == [*factors, "method"]
    keys = factors + [key for key in ROW_KEYS if key in wanted]
    kept = wanted[keys].merge(found, how="left", on=keys, validate="1:1", indicator=True)
    lost = kept.loc[kept["_merge"] != "both", keys]
    assert lost.empty, f"These rows are gone:\n{lost}"
    if "note" in wanted:
        kept["note"] = kept.note.where(wanted.note.notna())
    assert_same_table(kept, wanted, rel)


def _table(name):
    return pd.read_parquet(HERE / "expected" / f"{name}.parquet")


def assert_same_table(found, wanted, rel=0):
    tolerance = {"check_exact": False, "rtol": rel, "atol": 1e-12} if rel else {"check_exact": True}
    pd.testing.assert_frame_equal(found[list(wanted.columns)], wanted, **tolerance)


def as_json(value):
    if isinstance(value, Mapping):
        return {name: as_json(item) for name, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if hasattr(value, "mcse"):
        return {"value": float(value.value), "mcse": float(value.mcse)}
    return value


@cache
def _values(file):
    return json.loads((HERE / "expected" / f"{file}.json").read_bytes())


def stored_manifest(sample):
    return json.loads((STORED / sample / "manifest.json").read_bytes())


def use_stored_versions(sample, patch=setattr):
    """The keys of stored work hold the versions of the libraries, and Python's bytecode."""
    versions = stored_manifest(sample)["libraries"]
    if (python := versions.pop("python")) != "{}.{}".format(*sys.version_info):
        pytest.skip(f"The work was stored by Python {python}")
    modules = {library: importlib.import_module(library) for library in versions}
    for library, module in modules.items():  # after all imports, since some check each other
        patch(module, "__version__", versions[library])


def upgrade_until_move(move, file):
    """Run a sample again, and take SIGKILL as its tables are being published."""
    use_stored_versions("format-1/plain")
    run_until_move(move, file, file.parent / "data")

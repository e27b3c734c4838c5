"""Which part of the package may import which."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

import montereport
import montestudy
import montestudy.models
from montestudy.store import status

ROOT = Path(__file__).parent.parent
FILES = {
    ".".join(file.relative_to(top).with_suffix("").parts).removesuffix(".__init__"): file
    for top in (ROOT / "study", ROOT / "analysis")
    for file in top.rglob("*.py")
}
# Each may import only from those after it.
LAYERS = [
    *(
        f"montestudy.{name}"
        for name in (
            "__main__",
            "cli",
            "testing",
            "api",
            "searches",
            "planning",
            "bundling",
            "targets",
        )
    ),
    *(f"montestudy.{name}" for name in ("imported", "catalog", "reporting", "runs")),
    *(f"montestudy.{name}" for name in ("models", "store", "engine", "declare")),
    *(f"montestudy.{name}" for name in ("errors", "analysis")),
    "montereport.course",
    *(f"montereport.{name}" for name in ("render", "automatic", "chapters", "pages", "results")),
    *(f"montereport.{name}" for name in ("present", "stats", "io", "errors")),
]
MODELS = [
    *("fits", "fit_kernels"),
    *("risk", "gaussian", "quadratic", "problems", "losses", "distributions", "checks"),
    *("smoothers", "network", "robust", "learners", "penalised", "rules", "kernels"),
]


def imports(module):
    """All that a module imports, also inside functions and for type checkers."""
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_bytes())):
        if isinstance(node, ast.ImportFrom):
            members = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {member if member in FILES else node.module for member in members}
        elif isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
    return found


def within(name, folder):
    return f"{name}.".startswith(f"{folder}.")


@pytest.mark.parametrize("layers", [LAYERS, [f"montestudy.models.{name}" for name in MODELS]])
def test_a_folder_imports_only_from_those_below_it(layers):
    upward = [
        (module, name)
        for depth, layer in enumerate(layers)
        for module in FILES
        if within(module, layer)
        for name in imports(module)
        if any(within(name, above) for above in layers[:depth])
    ]
    assert upward == []


def test_every_module_has_a_layer():
    homeless = {name for name in FILES if not any(within(name, layer) for layer in LAYERS)}
    assert homeless == {"montestudy", "montereport"}


def test_there_is_no_circle_of_imports():
    graph = {module: imports(module) & FILES.keys() - {module} for module in FILES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == FILES.keys()


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("montereport", ["montestudy"]),
        ("montestudy.engine", ["montereport.stats", "matplotlib", "scipy", "pandas"]),
        ("montestudy.models", ["montestudy.engine", "montereport"]),
        (
            "montestudy.catalog",
            ["montestudy.engine", "montestudy.store", "montestudy.runs", "montereport"],
        ),
    ],
)
def test_what_a_folder_never_imports(folder, forbidden):
    modules = FILES.keys() - {"montestudy.engine.r.values"}  # loaded by a first call of R
    imported = {name for module in modules if within(module, folder) for name in imports(module)}
    assert imported
    assert [name for name in imported if any(within(name, each) for each in forbidden)] == []


def test_a_change_to_any_code_that_shapes_the_tables_makes_them_stale():
    reached, waiting = set(), {"montestudy.runs.run"}
    while waiting:
        reached |= waiting
        waiting = {name for module in waiting for name in imports(module) & FILES.keys()} - reached
    digested = status.SHAPES_TABLES
    outside = {name for name in reached if not any(map(FILES[name].is_relative_to, digested))}
    outside = {name for name in outside if not within(name, "montereport.present")}  # only reads
    assert outside == {"montestudy", "montereport", "montestudy.errors"}


@pytest.mark.parametrize("package", [montestudy, montestudy.models, montereport])
def test_every_public_name_exists(package):
    assert [name for name in package.__all__ if not hasattr(package, name)] == []


@pytest.mark.parametrize("command", ["--help", "list"])
def test_light_commands_import_nothing_heavy(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "montestudy", command]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "typer" in done.stderr
    assert "numpy" not in done.stderr

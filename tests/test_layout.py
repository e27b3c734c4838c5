"""Which part of the package may import which."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import montereport
import montestudy
import montestudy.models
from montereport import results
from montestudy.engine import store

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("analysis/montereport", ("montestudy",)),
        ("study/montestudy/engine", ("montereport", "montestudy.models", "matplotlib", "scipy")),
        ("study/montestudy/models", ("montestudy.engine", "montereport")),
        ("study/montestudy/catalog", ("montestudy.engine", "montereport")),
    ],
)
def test_imports(folder, forbidden):
    imported = set()
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                imported.add(node.module)
            elif isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
    assert imported
    imported.discard("montereport.lazy")  # it holds no analysis
    assert not [name for name in imported if name.startswith(forbidden)]


@pytest.mark.parametrize("package", [montestudy, montestudy.models, montereport])
def test_every_public_name_exists(package):
    assert [name for name in package.__all__ if not hasattr(package, name)] == []


def test_the_engine_writes_the_format_that_analysis_reads():
    assert store.FORMAT == results.FORMAT


@pytest.mark.parametrize("command", ["--help", "list"])
def test_light_commands_import_nothing_heavy(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "montestudy", command]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "typer" in done.stderr
    assert "numpy" not in done.stderr

"""The code that a manifest records and a report prints: what the study uses, and nothing else.

A file may also hold a password, or a colleague's unpublished method. So a statement at the top
level of a file is listed only if the study needs a name that it sets. Credentials are hidden.
"""

import ast
import inspect
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import decode_source, resolve_name
from pathlib import Path
from types import ModuleType

from montereport.io import credentials
from montestudy.declare.module_origin import is_library, is_users
from montestudy.engine.settings import is_setting, root_name
from montestudy.store.keys import Plan

LARGEST_HELPER = 200_000  # characters

Chain = tuple[str, ...]  # a dotted name
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def used_code(plan: Plan) -> tuple[str, dict[str, str]]:
    """The code in the study's file, and that in each other file, by its path from the first."""
    source = plan.source
    if not source.module:
        return source.text or credentials.hide(_functions(plan), is_code=True), {}
    listing = _Listing(source.module, source.text)
    for name, value in vars(source.module).items():
        if value is source.declared:
            listing.need(source.module, (name,))
    for code in plan.reached:  # which also knows of formulas, and of names that are looked up
        owners = [(x.__module__, x.__qualname__.partition(".")[0]) for x in code.functions]
        for module, name in (*code.variables, *owners):
            listing.need(sys.modules.get(module), (name,))
    texts = listing.texts()
    for script in dict.fromkeys(script for code in plan.reached for script in code.scripts):
        lines = {line for code in plan.reached for line in code.scripts.get(script, ())}
        texts[Path(script)] = _excerpt(Path(script).read_text(encoding="utf-8-sig"), lines)
    own, helpers = texts.pop(Path(str(source.file))), {}
    for path, text in texts.items():
        home = source.home if path.is_relative_to(source.home) else path.parent
        if 0 < len(text) <= LARGEST_HELPER:
            helpers[path.relative_to(home).as_posix()] = credentials.hide(text, is_code=True)
    return credentials.hide(own, is_code=True), helpers


def _functions(plan: Plan) -> str:
    """Those that a study reaches, for one that has no file."""
    texts = []
    for function in (function for code in plan.reached for function in code.functions):
        with suppress(OSError, TypeError, SyntaxError):
            texts.append(inspect.getsource(function).rstrip())
    return "\n\n\n".join(dict.fromkeys(texts))


def _excerpt(text: str, lines: set[int]) -> str:
    kept = (f"{line}\n" for number, line in enumerate(text.split("\n")) if number in lines)
    return "".join(kept).lstrip("\n")


class _Listing:
    """Follows names from statement to statement, and through imports from file to file."""

    def __init__(self, module: ModuleType, text: str):
        self._files = {module: (own := _File(module, text))}
        self._followed: set[tuple[ModuleType, Chain]] = set()
        if module.__doc__:
            own.kept.add(0)

    def need(self, module: ModuleType | None, chain: Chain) -> None:
        """Keep what gives a module's dotted name its value. An empty name is the whole module."""
        waiting = [(module, chain)]
        while waiting:
            module, chain = waiting.pop()
            if module and (module, chain) not in self._followed and (file := self._file(module)):
                self._followed.add((module, chain))
                waiting += file.keep(chain)

    def texts(self) -> dict[Path, str]:
        return {Path(str(module.__file__)): file.text() for module, file in self._files.items()}

    def _file(self, module: ModuleType) -> "_File | None":
        path = Path(getattr(module, "__file__", None) or "")
        if module not in self._files and is_users(module.__name__) and path.suffix == ".py":
            with suppress(OSError, SyntaxError, ValueError):  # it has changed since it was imported
                self._files[module] = _File(module, decode_source(path.read_bytes()))
        return self._files.get(module)


class _File:
    """The statements at the top level of one module, and which of them are kept."""

    def __init__(self, module: ModuleType, text: str):
        self.kept: set[int] = set()
        self._module, self._text, tree = module, text, ast.parse(text)
        self._statements = tree.body
        self._functions = {x.name: x for x in tree.body if isinstance(x, ast.FunctionDef)}
        self._imported: dict[str, list[tuple[ModuleType | None, Chain]]] = defaultdict(list)
        for node in ast.walk(tree):
            for name, origin, chain in self._imports(node):
                self._imported[name].append((origin, chain))
        self._setters: dict[str, list[int]] = defaultdict(list)
        for number, statement in enumerate(self._statements):
            for name in set(self._names_set(statement)):
                self._setters[name].append(number)

    def keep(self, chain: Chain) -> list[tuple[ModuleType | None, Chain]]:
        """Keep the statements that set a name. Returns the names that those need in turn."""
        numbers = self._setters.get(chain[0], []) if chain else range(len(self._statements))
        needs: list[tuple[ModuleType | None, Chain]] = []
        for number in sorted(set(numbers) - self.kept):
            self.kept.add(number)
            needs += [(self._module, used) for used in _chains(self._statements[number])]
        if chain:
            value = vars(self._module).get(chain[0])
            if isinstance(value, ModuleType):
                needs.append((value, chain[1:]))
            needs += [(origin, start + chain[1:]) for origin, start in self._imported[chain[0]]]
        return needs

    def text(self) -> str:
        """Each kept statement comes with the comments and empty lines before it."""
        lines, start = set[int](), 0
        for number, statement in enumerate(self._statements):
            end = statement.end_lineno or statement.lineno
            if number in self.kept:
                lines.update(range(min(start, statement.lineno - 1), end))
            start = end
        return _excerpt(self._text, lines)

    def _imports(self, node: ast.AST) -> Iterator[tuple[str, ModuleType | None, Chain]]:
        """Each name that an import sets, with the module and the name that it has there."""
        if isinstance(node, ast.Import):
            for alias in node.names:
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                yield alias.asname or name, sys.modules.get(name), ()
        elif isinstance(node, ast.ImportFrom):
            origin = None
            with suppress(ImportError):
                relative = "." * node.level + (node.module or "")
                origin = sys.modules.get(resolve_name(relative, self._module.__package__))
            for alias in node.names:
                for name in dir(origin) if alias.name == "*" else [alias.name]:
                    yield alias.asname or name, origin, (name,)

    def _names_set(self, node: ast.AST, in_function: bool = False) -> Iterator[str]:
        """The globals that running a statement sets or changes."""
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            return
        if isinstance(node, _DEFINITIONS):
            yield from [] if in_function else [node.name]
            return
        if isinstance(node, ast.Global):
            yield from node.names
        elif isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
            if isinstance(node.ctx, ast.Store) and not (in_function and type(node) is ast.Name):
                yield from filter(None, [root_name(node)])
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            yield from self._names_changed(node.value, in_function)
        elif not in_function:
            yield from (name for name, _, _ in self._imports(node))
        if not isinstance(node, ast.comprehension | ast.Lambda):
            for child in ast.iter_child_nodes(node):
                yield from self._names_set(child, in_function)

    def _names_changed(self, call: ast.Call, in_function: bool) -> Iterator[str]:
        """By a call whose result is not used, such as `METHODS.update(...)` or `configure()`."""
        root = root_name(call) or ""
        value = vars(self._module).get(root)
        if isinstance(value, ModuleType) and is_library(value):
            if is_setting(value.__name__, call):
                yield root
        elif not isinstance(call.func, ast.Name):
            yield root
        elif root in self._functions and not in_function:
            for statement in self._functions[root].body:
                yield from self._names_set(statement, in_function=True)


def _chain(node: ast.AST) -> Chain:
    """The names in `a.b.c`. Any other expression has none."""
    if isinstance(node, ast.Attribute) and (start := _chain(node.value)):
        return (*start, node.attr)
    return (node.id,) if isinstance(node, ast.Name) else ()


def _chains(node: ast.AST, local: frozenset[str] = frozenset()) -> Iterator[Chain]:
    """The dotted names that some code reads, but for its functions' arguments and variables."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        body = node.body if isinstance(node.body, list) else [node.body]
        for child in ast.iter_child_nodes(node):
            yield from _chains(child, local | _local_names(node) if child in body else local)
    elif chain := _chain(node):
        if chain[0] not in local:
            yield chain
    else:
        for child in ast.iter_child_nodes(node):
            yield from _chains(child, local)


def _local_names(function: ast.AST) -> set[str]:
    nodes = list(ast.walk(function))
    names = {x.arg for x in nodes if isinstance(x, ast.arg)}
    names |= {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
    return names - {name for x in nodes if isinstance(x, ast.Global) for name in x.names}

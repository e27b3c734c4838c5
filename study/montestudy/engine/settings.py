"""Find the settings that the user's files make on libraries, so that workers make them too.

A worker does not run the study's file again, since that may be slow or may write files. It repeats
only the statements that set something, such as `mp.dps = 50` or `pd.set_option(...)`.
"""

import ast
import builtins
import decimal
import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from montestudy.declare.module_origin import is_library, is_users, package_of

# Calls that have an effect outside the process, or only on their arguments
_NO_SETTING = re.compile(r"write|save|dump|^to_|export|download|show|plot|print$|sql|execute|seed")
_SETTER = re.compile(r"^set|register")  # in the standard library, where most calls do neither
_DISPLAY_ONLY = ("display", "print_changed_only")


class Setting(NamedTuple):
    library: str
    code: str  # with the imports that it needs
    values: dict[str, Any]  # of the user's variables in it

    def apply(self) -> None:
        exec(self.code, dict(self.values))


def find_settings(modules: Iterable[ModuleType]) -> list[Setting]:
    """Those that the modules have made, and those that can be read off this process.

    The second kind also serves a notebook, which has no file to read.
    """
    settings = [setting for module in modules for setting in _Reader(module).settings()]
    if "sklearn" in sys.modules:
        config = sys.modules["sklearn"].get_config()
        config = {name: value for name, value in config.items() if name not in _DISPLAY_ONLY}
        code = "import sklearn; sklearn.set_config(**config)"
        settings.append(Setting("sklearn", code, {"config": config}))
    context = decimal.getcontext()
    code = "import decimal; c = decimal.getcontext(); c.prec, c.rounding = values"
    settings.append(Setting("decimal", code, {"values": (context.prec, context.rounding)}))
    return settings


def is_setting(library: str, call: ast.Call) -> bool:
    """Whether a call into a library, whose result is not used, may change how it works."""
    name = _last_name(call.func)
    if package_of(library) in sys.stdlib_module_names:
        return bool(_SETTER.search(name))
    return not _NO_SETTING.search(name)


class _Reader:
    """Follows the statements that one module has run, as far as its variables still show them."""

    def __init__(self, module: ModuleType):
        self._scope = vars(module)
        self._bindings: dict[str, tuple[str, str]] = {}  # a name's library, and code that binds it
        self._functions: dict[str, ast.FunctionDef] = {}
        self._last_line = _running_line(self._scope)

    def settings(self) -> Iterator[Setting]:
        try:
            tree = ast.parse(Path(self._scope["__file__"]).read_bytes())
        except (KeyError, TypeError, OSError, SyntaxError, ValueError):
            return
        yield from self._block(tree.body, {})

    def _block(self, statements: Iterable[ast.stmt], local: dict[str, Any]) -> Iterator[Setting]:
        for statement in statements:
            if statement.lineno <= self._last_line:
                with suppress(Exception):  # it needs a variable that is gone
                    yield from list(self._statement(statement, local))

    def _statement(self, statement: ast.stmt, local: dict[str, Any]) -> Iterator[Setting]:
        match statement:
            case ast.Import() | ast.ImportFrom():
                self._bind_imports(statement)
            case ast.FunctionDef(name=name):
                self._functions[name] = statement
            case ast.If(test=test, body=body, orelse=orelse):
                yes, no = list(self._block(body, local)), list(self._block(orelse, local))
                if yes or no:
                    yield from yes if self._value(test, local) else no
            case ast.Try(body=body) | ast.With(body=body) | ast.For(body=body):
                yield from self._block(body, local)
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                yield from self._bind_variable(name, value, local)
            case ast.Assign(targets=targets):
                yield from self._assignments(targets, local)
            case ast.AugAssign(target=target):
                yield from self._assignments([target], local)
            case ast.Expr(value=ast.Call() as call):
                yield from self._call(call, local)

    def _bind_imports(self, statement: ast.Import | ast.ImportFrom) -> None:
        for alias in statement.names:
            library = package_of(getattr(statement, "module", alias.name))
            if library in sys.modules and is_library(sys.modules[library]):
                name = alias.asname or package_of(alias.name)
                earlier = self._bindings.get(name, ("", ""))[1]  # as after `import a.b`
                self._bindings[name] = library, f"{earlier}{ast.unparse(statement)}\n"

    def _bind_variable(
        self, name: str, value: ast.expr, local: dict[str, Any]
    ) -> Iterator[Setting]:
        """Notice `context = decimal.getcontext()`, and `old = np.set_printoptions(...)`."""
        called = _last_name(value.func) if isinstance(value, ast.Call) else None
        if isinstance(value, ast.Call) and re.match(r"set_|seterr", str(called)):
            yield from self._call(value, local)
        calls = [node for node in ast.walk(value) if isinstance(node, ast.Call)]
        only_gets = all(_last_name(x.func).startswith("get") and not x.args for x in calls)
        if (root := root_name(value)) in self._bindings and only_gets:
            library, imports = self._bindings[root]
            self._bindings[name] = library, f"{imports}{name} = {ast.unparse(value)}\n"
        else:
            self._bindings.pop(name, None)

    def _assignments(self, targets: list[ast.expr], local: dict[str, Any]) -> Iterator[Setting]:
        """The worker gets the value that the target has now, however it came by it."""
        for target in targets:
            if isinstance(target, ast.Tuple):
                yield from self._assignments(target.elts, local)
            elif root_name(target) in self._bindings and not isinstance(target, ast.Name):
                now = {"value_now": self._value(target, local)}
                yield self._setting(target, f"{ast.unparse(target)} = value_now", local | now)

    def _call(self, call: ast.Call, local: dict[str, Any]) -> Iterator[Setting]:
        root, name = root_name(call), _last_name(call.func)
        if root in self._bindings:
            if is_setting(self._bindings[root][0], call):
                yield self._setting(call, ast.unparse(call), local)
        elif root == name and (function := self._functions.pop(name, None)):
            arguments = {}
            with suppress(Exception):  # so the settings that need no argument are still found
                arguments = self._arguments(call, local)
            yield from list(self._block(function.body, arguments))
            self._functions[name] = function  # it was taken out in case it calls itself

    def _arguments(self, call: ast.Call, local: dict[str, Any]) -> dict[str, Any]:
        """Only plain ones are evaluated, since a call among them could do anything."""
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        if any(isinstance(node, ast.Call) for value in given for node in ast.walk(value)):
            return {}
        bound = inspect.signature(self._scope[_last_name(call.func)]).bind(
            *(self._value(value, local) for value in call.args),
            **{str(keyword.arg): self._value(keyword.value, local) for keyword in call.keywords},
        )
        bound.apply_defaults()
        return dict(bound.arguments)

    def _setting(self, node: ast.expr, code: str, local: dict[str, Any]) -> Setting:
        names = sorted({x.id for x in ast.walk(ast.parse(code)) if isinstance(x, ast.Name)})
        imports = "".join(self._bindings[name][1] for name in names if name in self._bindings)
        known = self._scope | local
        values = {x: known[x] for x in names if x in known and x not in self._bindings}
        if any(x not in (*known, *self._bindings) and not hasattr(builtins, x) for x in names):
            raise NameError(code)
        return Setting(self._bindings[str(root_name(node))][0], imports + code, values)

    def _value(self, node: ast.expr, local: dict[str, Any]) -> Any:
        scope = self._scope | local
        for name in {x.id for x in ast.walk(node) if isinstance(x, ast.Name)} - scope.keys():
            exec(self._bindings.get(name, ("", ""))[1], scope)  # imported inside a function
        return eval(ast.unparse(node), scope)


def modules_behind(modules: Iterable[ModuleType]) -> list[ModuleType]:
    """The user's modules among these, after those that they import, which may hold settings."""
    ordered: dict[str, ModuleType | None] = {}

    def visit(module: ModuleType) -> None:
        if module.__name__ not in ordered and is_users(module.__name__):
            ordered[module.__name__] = None
            for value in list(vars(module).values()):
                if isinstance(value, ModuleType):
                    visit(value)
                elif isinstance(value, FunctionType) and value.__module__ in sys.modules:
                    visit(sys.modules[value.__module__])
            del ordered[module.__name__]
            ordered[module.__name__] = module

    for module in modules:
        visit(module)
    return [module for module in ordered.values() if module]


def _running_line(scope: dict[str, Any]) -> float:
    """A script that starts a run has not reached its later lines."""
    frame, line = inspect.currentframe(), float("inf")
    while frame:
        if frame.f_globals is scope and frame.f_code.co_name == "<module>":
            line = frame.f_lineno
        frame = frame.f_back
    return line


def root_name(node: ast.expr) -> str | None:
    """The `a` of `a.b["c"].d()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None


def _last_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")

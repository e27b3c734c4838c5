"""A digest of everything that a function can reach, to tell when its results are stale.

The user's code, and our own, is followed name by name through globals, closures and classes.
An installed library counts as its version. What cannot be read counts as changed.
"""

import copyreg
import dis
import hashlib
import importlib
import importlib.metadata
import pickle
import random
import site
import sys
import sysconfig
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

OURS = ("montestudy", "montereport")
GLOBAL_GENERATORS = (np.random.random.__self__, random.random.__self__)  # type: ignore[attr-defined]
_LIBRARY_FOLDERS = tuple(
    f"{folder}{Path('/')}"
    for folder in (
        sysconfig.get_path("stdlib"),
        site.getusersitepackages(),
        *site.getsitepackages(),
    )
)
_CLASS_NOISE = frozenset(
    {"__doc__", "__module__", "__dict__", "__weakref__", "__annotations__", "__firstlineno__"}
    | {"__dataclass_fields__", "__dataclass_params__", "__static_attributes__", "_abc_impl"}
    | {"__slotnames__", "__orig_bases__", "__annotate_func__", "__annotations_cache__"}
)
_SEES_ALL_GLOBALS = frozenset({"globals", "eval", "exec"})


def digest(*values: object) -> str:
    """A short hash of values whose repr is stable."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]


class Fingerprint:
    """What some named objects depend on.

    `parts` has a digest for each name that was reached, so that a change can be named.
    """

    def __init__(self, **roots: Any):
        self.parts: dict[str, str] = {}
        self.libraries: dict[str, str] = {}
        self.modules: dict[str, ModuleType] = {}  # the user's, which workers may not have
        self.imported: set[str] = set()  # those of them that a function imports as it runs
        self.names: dict[int, set[str]] = defaultdict(set)  # reached, by the id of their scope
        self.functions: list[FunctionType] = []  # the user's
        self.open_ended: list[FunctionType] = []  # those of them that may read any global
        self.unreadable: list[str] = []
        self.has_generator = False
        self._labels: dict[tuple[int, str], str] = {}
        self._seen: dict[int, tuple[Any, str]] = {}
        for name, root in roots.items():
            try:
                self._name(roots, name, root)
            except RecursionError:
                self.parts[name] = self._unreadable("deeply nested object")

    def digest(self) -> str:
        return digest(sorted(self.parts.items()), sorted(self.libraries.items()))

    def _name(self, scope: object, name: str, value: Any) -> str:
        """Digest a variable under a label of its own, and return the label."""
        self.names[id(scope)].add(name)
        if isinstance(value, ModuleType) and not _followed(value):
            return self._of(value)
        if (id(scope), name) not in self._labels:
            label = name
            while label in self.parts:
                label += "'"
            self._labels[id(scope), name] = label
            self.parts[label] = ""
            self.parts[label] = digest(self._of(value))
        return self._labels[id(scope), name]

    def _of(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        if id(value) not in self._seen:  # holding the value keeps its id from being reused
            self._seen[id(value)] = value, f"cycle {len(self._seen)}"
            self._seen[id(value)] = value, digest(self._describe(value))
        return self._seen[id(value)][1]

    def _describe(self, value: Any) -> object:
        kind = type(value)
        if kind in (list, tuple):
            return kind.__name__, [self._of(item) for item in value]
        if kind in (set, frozenset):
            return "set", [self._of(item) for item in sorted(value, key=repr)]
        if kind in (dict, MappingProxyType):
            return "dict", [(self._of(key), self._of(item)) for key, item in value.items()]
        if kind is np.ndarray:
            data = self._of(value.tolist()) if value.dtype.hasobject else _hash(value.tobytes())
            return str(value.dtype), value.shape, data
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, property):
            return "property", self._of(value.fget), self._of(value.fset)
        if isinstance(value, cached_property):
            return self._of(value.func)
        if isinstance(value, staticmethod | classmethod):
            return kind.__name__, self._of(value.__func__)
        if isinstance(value, MethodType):
            return "bound", self._of(value.__self__), self._of(value.__func__)
        if any(value is generator for generator in GLOBAL_GENERATORS):
            return "a global generator, which the engine seeds"
        wraps = "__wrapped__" in getattr(value, "__dict__", ()) and not isinstance(value, partial)
        if wraps and not _followed(kind):
            options = map(vars(value).get, ("targetoptions", "otypes", "excluded", "signature"))
            return self._of((kind, value.__wrapped__, *options))  # cached, compiled or vectorised
        return self._instance(value)

    def _module(self, module: ModuleType) -> object:
        self._note(module.__name__)
        if not _followed(module) or module.__name__ in OURS:
            return module.__name__
        return self._everything(vars(module))

    def _everything(self, scope: Mapping[str, Any]) -> object:
        names = sorted(name for name in scope if not name.startswith("__"))
        return [self._name(scope, name, scope[name]) for name in names]

    def _class(self, kind: type) -> object:
        self._note(kind.__module__)
        if not _followed(kind):
            return kind.__module__, kind.__qualname__
        members = {name: item for name, item in vars(kind).items() if name not in _CLASS_NOISE}
        return self._of(kind.__bases__), self._of(dict(sorted(members.items())))

    def _function(self, function: FunctionType) -> object:
        code, scope = function.__code__, function.__globals__
        self._note(function.__module__)
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        closure = {name: cell.cell_contents for name, cell in cells.items() if _filled(cell)}
        home = str(scope.get("__name__")).partition(".")[0]
        if home not in OURS and _installed(code.co_filename):
            self._note(home)  # a library's decorator may be wrapped around the user's function
            inside = function.__dict__.get("__wrapped__", function)
            users = inside is function or _followed(inside)
            return home, function.__qualname__, self._of(closure) if users else None
        if home not in OURS:
            self.functions.append(function)
        text, chains, imports = _read(code)
        reached = [self._name(cells[name], name, value) for name, value in closure.items()]
        reached += [self._global(scope, chain) for chain in chains if chain[0] in scope]
        reached += [self._import(scope, *statement) for statement in imports]
        if any(chain[0] in _SEES_ALL_GLOBALS for chain in chains):
            reached.append(digest(self._everything(scope)))
            self.open_ended += [function] if home not in OURS else []
        extras = function.__defaults__, function.__kwdefaults__, function.__dict__
        return text, reached, [self._of(extra) for extra in extras]

    def _global(self, scope: Mapping[str, Any], chain: tuple[str, ...]) -> str:
        """Follow `helpers.scale` to `scale`, so that the rest of that module does not count."""
        name, value = chain[0], scope[chain[0]]
        for attribute in chain[1:]:
            if not (isinstance(value, ModuleType) and _followed(value)):
                break
            self._note(value.__name__)
            self.names[id(scope)].add(name)
            scope, name, value = vars(value), attribute, getattr(value, attribute, None)
        return self._name(scope, name, value)

    def _import(self, scope: Mapping[str, Any], name: str, members: tuple[str, ...]) -> str:
        try:
            with no_bytecode():
                top = name.partition(".")[0]
                if top and not _followed(library := importlib.import_module(top)):
                    return self._of(library)  # its version is enough, and submodules can be slow
                module = importlib.import_module(name, scope.get("__package__"))
                bound = __import__(module.__name__, fromlist=members)  # members may be submodules
        except Exception:  # the function will meet the same failure, and that is recorded
            return f"{name} cannot be imported"
        self._note(module.__name__)
        if module.__name__ in self.modules:
            self.imported.add(module.__name__)
        if not (members and _followed(module)):  # `import a.b` gives the function all of `a`
            return self._name(sys.modules, bound.__name__, bound)
        return digest([self._name(vars(module), m, getattr(module, m, None)) for m in members])

    def _instance(self, value: Any) -> object:
        """An object is its class and the state that pickling would save."""
        kind = type(value)
        self.has_generator |= isinstance(value, np.random.Generator | np.random.RandomState)
        try:
            reducer = copyreg.dispatch_table.get(kind)
            recipe = reducer(value) if reducer else value.__reduce_ex__(4)
            if isinstance(value, np.ufunc) and "O" in "".join(value.types):
                pickle.dumps(value)  # fails for np.frompyfunc, which hides the function in it
        except Exception:
            return self._unreadable(kind.__name__)
        if isinstance(recipe, str):  # a compiled function, known by its name
            self._note(getattr(value, "__module__", None))
            return recipe
        build, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
        if isinstance(state, dict):
            cached = (cached_property,)
            state = {k: v for k, v in state.items() if type(getattr(kind, k, None)) not in cached}
        return self._of((kind, build, arguments, state, list(items or ()), list(pairs or ())))

    def _unreadable(self, kind: str) -> str:
        self.unreadable.append(kind)
        return uuid.uuid4().hex

    def _note(self, name: str | None) -> None:
        """Record a module as a library with a version, or as one of the user's."""
        top = (name or "").partition(".")[0]
        if top in OURS or top not in sys.modules:
            return
        if not _followed(sys.modules[top]):
            self.libraries |= {} if top in sys.stdlib_module_names else {top: version(top)}
        elif name in sys.modules:
            self.modules |= {top: sys.modules[top], name: sys.modules[name]}


def is_users(module: str | None) -> bool:
    """Whether the loaded module with this name is neither ours nor a library's."""
    top = str(module).partition(".")[0]
    found = sys.modules.get(top)
    return top not in OURS and isinstance(found, ModuleType) and _followed(found)


@contextmanager
def no_bytecode() -> Iterator[None]:
    """Import without caching bytecode: Python would miss an edit made within the same second."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = before


def version(library: str) -> str:
    if library == "python":
        return f"{sys.version_info.major}.{sys.version_info.minor}"
    stated = getattr(importlib.import_module(library), "__version__", None)
    if isinstance(stated, str):
        return stated
    return ", ".join(map(importlib.metadata.version, _distributions().get(library, ())))


_distributions = cache(importlib.metadata.packages_distributions)


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _installed(filename: str) -> bool:
    """Clusters often put libraries on PYTHONPATH, each in a site-packages of its own."""
    return filename.startswith((*_LIBRARY_FOLDERS, "<frozen")) or "site-packages" in filename


def _followed(item: Any) -> bool:
    """Whether a module, or a class or function, is the user's or ours rather than a library's."""
    name = item.__name__ if isinstance(item, ModuleType) else getattr(item, "__module__", None)
    top = str(name).partition(".")[0]
    if top in (*OURS, "__main__") or top not in sys.modules:
        return True
    module = sys.modules[top]
    file = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None)
    return not _installed(file) if file else top not in sys.stdlib_module_names


def _filled(cell: Any) -> bool:
    try:
        return cell.cell_contents is cell.cell_contents
    except ValueError:
        return False


@cache
def _read(code: CodeType) -> tuple[str, list[tuple[str, ...]], list[tuple[str, tuple[str, ...]]]]:
    """A digest of compiled code, the dotted global names that it loads, and its imports.

    Bytecode has no comments. Constants count where they are loaded, and a docstring never is.
    """
    steps: list[object] = [code.co_varnames, code.co_argcount, code.co_exceptiontable]
    chains: list[tuple[str, ...]] = []
    imports: list[tuple[str, tuple[str, ...]]] = []
    instructions = [i for i in dis.get_instructions(code) if i.opname != "EXTENDED_ARG"]
    in_chain = False
    for k, instruction in enumerate(instructions):
        operation, argument = instruction.opname, instruction.argval
        if isinstance(argument, CodeType):
            argument, inner_chains, inner_imports = _read(argument)
            chains += inner_chains
            imports += inner_imports
        elif operation == "KW_NAMES":  # Python 3.11's dis leaves these unresolved
            argument = code.co_consts[instruction.arg or 0]
        elif isinstance(argument, frozenset):
            argument = sorted(map(repr, argument))
        elif operation == "IMPORT_NAME":
            level, members = instructions[k - 2].argval, instructions[k - 1].argval
            imports.append(("." * level + argument, members or ()))
        if operation in ("LOAD_GLOBAL", "LOAD_NAME"):
            chains.append((argument,))
            in_chain = True
        elif in_chain := in_chain and operation in ("LOAD_ATTR", "LOAD_METHOD"):
            chains[-1] += (argument,)
        steps.append((operation, argument))
    return digest(steps), list(dict.fromkeys(chains)), imports

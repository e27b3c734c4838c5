"""A digest of everything that a function can reach, to tell when its results are stale.

The user's code, and our own, is followed name by name through globals, closures and classes.
An installed library counts as its version. What cannot be read counts as changed.
"""

import copyreg
import hashlib
import importlib
import importlib.metadata
import pickle
import sys
import uuid
from collections.abc import Mapping
from functools import cache, cached_property, partial
from types import FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from montestudy.engine import bytecode
from montestudy.engine.authors import OURS, is_followed, is_installed, is_users, no_bytecode
from montestudy.engine.bytecode import digest
from montestudy.engine.rlang import installation
from montestudy.engine.rlang.declaring import RMethod
from montestudy.engine.streams import GLOBAL_GENERATORS

_CLASS_NOISE = frozenset(
    {"__doc__", "__module__", "__dict__", "__weakref__", "__annotations__", "__firstlineno__"}
    | {"__dataclass_fields__", "__dataclass_params__", "__static_attributes__", "_abc_impl"}
    | {"__slotnames__", "__orig_bases__", "__annotate_func__", "__annotations_cache__"}
)


class Fingerprint:
    """What some named objects depend on.

    `parts` has a digest for each name that was reached, so that a change can be named.
    """

    def __init__(self, **roots: Any):
        self.parts: dict[str, str] = {}
        self.libraries: dict[str, str] = {}
        self.modules: dict[str, ModuleType] = {}  # the user's
        self.scripts: list[str] = []  # the user's R files
        self.functions: list[FunctionType] = []  # the user's
        self.caches: list[Any] = []  # the user's, made by functools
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
        if isinstance(value, ModuleType) and not is_followed(value):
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
            data = self._of(value.tolist()) if value.dtype.hasobject else _hash(value)
            return str(value.dtype), value.shape, data
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, FunctionType):
            if "keyed_as" in vars(value):  # a correction of ours to a few results: see `vouching`
                return self._describe(vars(value)["keyed_as"])
            return self._function(value)
        if isinstance(value, RMethod):
            script = value.refreshed()
            self.scripts += script.texts
            self.libraries |= {name: version(name) for name in script.libraries}
            return "R", value.name, script.digest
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
        if wraps and not is_followed(kind):
            if hasattr(value, "cache_clear") and is_users(value.__module__):
                self.caches.append(value)
            options = map(vars(value).get, ("targetoptions", "otypes", "excluded", "signature"))
            return self._of((kind, value.__wrapped__, *options))  # cached, compiled or vectorised
        return self._instance(value)

    def _module(self, module: ModuleType) -> object:
        self._note(module.__name__)
        if not is_followed(module) or module.__name__ in OURS:
            return module.__name__
        return self._everything(vars(module))

    def _everything(self, scope: Mapping[str, Any]) -> object:
        names = sorted(name for name in scope if not name.startswith("__"))
        return [self._name(scope, name, scope[name]) for name in names]

    def _class(self, kind: type) -> object:
        self._note(kind.__module__)
        if not is_followed(kind):
            return kind.__module__, kind.__qualname__
        members = {name: item for name, item in vars(kind).items() if name not in _CLASS_NOISE}
        return self._of(kind.__bases__), self._of(dict(sorted(members.items())))

    def _function(self, function: FunctionType) -> object:
        code, scope = function.__code__, function.__globals__
        self._note(function.__module__)
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        closure = {name: cell.cell_contents for name, cell in cells.items() if _filled(cell)}
        home = str(scope.get("__name__")).partition(".")[0]
        if home not in OURS and is_installed(code.co_filename):
            self._note(home)  # a library's decorator may be wrapped around the user's function
            inside = function.__dict__.get("__wrapped__", function)
            users = inside is function or is_followed(inside)
            return home, function.__qualname__, self._of(closure) if users else None
        if home not in OURS:
            self.functions.append(function)
        text, chains, imports, *_ = bytecode.read(code)
        reached = [self._name(cells[name], name, value) for name, value in closure.items()]
        reached += [self._global(scope, chain) for chain in chains if chain[0] in scope]
        reached += [self._import(scope, *statement) for statement in imports]
        if any(chain[0] in bytecode.SEES_ALL_GLOBALS for chain in chains):
            reached.append(digest(self._everything(scope)))
        extras = function.__defaults__, function.__kwdefaults__, function.__dict__
        return text, reached, [self._of(extra) for extra in extras]

    def _global(self, scope: Mapping[str, Any], chain: tuple[str, ...]) -> str:
        """Follow `helpers.scale` to `scale`, so that the rest of that module does not count."""
        name, value = chain[0], scope[chain[0]]
        for attribute in chain[1:]:
            if not (isinstance(value, ModuleType) and is_followed(value)):
                break
            self._note(value.__name__)
            scope, name, value = vars(value), attribute, getattr(value, attribute, None)
        return self._name(scope, name, value)

    def _import(self, scope: Mapping[str, Any], name: str, members: tuple[str, ...]) -> str:
        try:
            with no_bytecode():
                top = name.partition(".")[0]
                if top and not is_followed(library := importlib.import_module(top)):
                    return self._of(library)  # its version is enough, and submodules can be slow
                module = importlib.import_module(name, scope.get("__package__"))
                bound = __import__(module.__name__, fromlist=members)  # members may be submodules
        except Exception:  # the function will meet the same failure, and that is recorded
            return f"{name} cannot be imported"
        self._note(module.__name__)
        if not (members and is_followed(module)):  # `import a.b` gives the function all of `a`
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
        if not is_followed(sys.modules[top]):
            self.libraries |= {} if top in sys.stdlib_module_names else {top: version(top)}
        elif name in sys.modules:
            self.modules |= {top: sys.modules[top], name: sys.modules[name]}


def version(library: str) -> str:
    if library == "python":
        return f"{sys.version_info.major}.{sys.version_info.minor}"
    if installation.is_of_r(library):
        return installation.version(library)
    stated = getattr(importlib.import_module(library), "__version__", None)
    if isinstance(stated, str):
        return stated
    return ", ".join(map(importlib.metadata.version, _distributions().get(library, ())))


_distributions = cache(importlib.metadata.packages_distributions)


def _hash(array: np.ndarray) -> str:
    is_plain = array.flags.c_contiguous and array.dtype.kind in "biuf"  # so it needs no copy
    return hashlib.sha256(array.data if is_plain else array.tobytes()).hexdigest()


def _filled(cell: Any) -> bool:
    try:
        return cell.cell_contents is cell.cell_contents
    except ValueError:
        return False

"""What compiled code does, names, imports and says."""

import dis
import hashlib
from functools import cache
from types import CodeType
from typing import NamedTuple

SEES_ALL_GLOBALS = frozenset({"globals", "eval", "exec"})


class Reading(NamedTuple):
    """Each part includes that of the functions inside."""

    digest: str
    chains: list[tuple[str, ...]]  # the dotted global names that it loads
    imports: list[tuple[str, tuple[str, ...]]]  # each module, with the names taken from it
    texts: list[str]
    builds_sets: bool


def digest(*values: object) -> str:
    """A short hash of values whose repr is stable."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]


@cache
def read(code: CodeType) -> Reading:
    """Bytecode has no comments. Constants count where they are loaded, and a docstring never is."""
    steps: list[object] = [code.co_varnames, code.co_argcount, code.co_exceptiontable]
    chains: list[tuple[str, ...]] = []
    imports: list[tuple[str, tuple[str, ...]]] = []
    texts: list[str] = []
    instructions = [i for i in dis.get_instructions(code) if i.opname != "EXTENDED_ARG"]
    in_chain = builds_sets = False
    for k, instruction in enumerate(instructions):
        operation, argument = instruction.opname, instruction.argval
        if operation == "LOAD_CONST":
            constants = argument if isinstance(argument, tuple) else [argument]
            texts += [each for each in constants if isinstance(each, str)]
        if isinstance(argument, CodeType):
            inner = read(argument)
            argument = inner.digest
            chains += inner.chains
            imports += inner.imports
            texts += inner.texts
            builds_sets |= inner.builds_sets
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
        builds_sets |= operation == "BUILD_SET"
        steps.append((operation, argument))
    builds_sets |= any(chain[0] in ("set", "frozenset") for chain in chains)
    return Reading(digest(steps), list(dict.fromkeys(chains)), imports, texts, builds_sets)


def finds_its_module(reading: Reading) -> bool:
    """As `sys.modules[__name__]` does, and so may reach any global."""
    return any(chain == ("__name__",) or chain[-1] == "modules" for chain in reading.chains)

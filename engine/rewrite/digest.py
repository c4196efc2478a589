"""A digest of what a rule's Python says: its code, and the helpers and constants that it uses.

Comments, docstrings, blank lines and the file's name play no part.
"""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType

import numpy as np

_DIGITS = 16


def digest_of(*things: object) -> str:
    words = "\0".join(_words(things, {}))
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:_DIGITS]


def _words(thing: object, seen: dict[int, object]) -> Iterator[str]:
    if isinstance(thing, str | bytes | int | float | complex | np.generic | np.dtype | None):
        yield repr(thing)
    elif id(thing) not in seen:
        seen[id(thing)] = thing  # which keeps its id from being used again
        yield type(thing).__name__
        for part in _parts(thing):
            yield from _words(part, seen)


def _parts(thing: object) -> list[object]:
    match thing:
        case list() | tuple():
            return list(thing)
        case set() | frozenset():
            return [*sorted(map(repr, thing))]
        case Mapping():
            return list(thing.items())
        case np.ndarray():
            return [thing.dtype, thing.shape, thing.tobytes()]
        case CodeType():
            return [thing.co_code, thing.co_names, thing.co_varnames, thing.co_consts]
        case partial():
            return [thing.func, thing.args, thing.keywords]
        case MethodType():
            return [thing.__func__, thing.__self__]
        case FunctionType() if not _is_library(thing.__module__):
            return _function_parts(thing)
        case type() if not _is_library(thing.__module__):
            members = vars(thing).items()
            return [thing.__bases__, *(each for each in members if not each[0].startswith("__"))]
    if not _is_library(type(thing).__module__):
        return [type(thing), getattr(thing, "__dict__", None)]
    return [getattr(thing, "__wrapped__", None) or getattr(thing, "__name__", None)]


def _function_parts(function: FunctionType) -> list[object]:
    code = function.__code__
    constants = code.co_consts[1:] if function.__doc__ else code.co_consts
    names = list(_names_in(code))
    used = [function.__globals__.get(name) for name in names]
    for module in used:  # which grows, so that `package.module.name` is followed too
        if isinstance(module, ModuleType) and not _is_library(module.__name__):
            members = (vars(module).get(name) for name in names)
            used += [each for each in members if not any(each is other for other in used)]
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    defaults = function.__defaults__, function.__kwdefaults__
    return [code.replace(co_consts=constants), defaults, cells, used]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _is_library(module: str | None) -> bool:
    """Whether its code is nobody's rule, so that a name says all there is to say."""
    package = (module or "").partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    installed = "-packages" in file and package != "rules"
    return installed or package in ("engine", "onnxstep") or package in sys.stdlib_module_names

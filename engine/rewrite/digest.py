"""A digest of what a rule's Python says, read from its syntax tree.

It covers the rule's statement, the statements of its file that this one depends on, and the modules
beside the file that they import. Comments, docstrings, layout and the file's name play no part.
"""

from __future__ import annotations

import ast
import hashlib
import linecache
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

DIGEST_PREFIX = "ast-"  # the digests of the first release, which were of bytecode, have none
_DIGITS = 16
_LIBRARIES = ("engine", "onnxstep", "onnxscript")  # not followed, even from a file beside them
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class _Statement(NamedTuple):
    tree: ast.stmt
    lines: range
    defines: set[str]


def digest_of(*things: object) -> str:
    """Of syntax trees and plain values."""
    return DIGEST_PREFIX + hashlib.sha256(ascii(_plain(things)).encode()).hexdigest()[:_DIGITS]


def definition(file: str, line: int = 0, name: str = "") -> list[ast.stmt]:
    """The statements of `file` that stand on `line` or define `name`, and all that they need."""
    statements = _read(file)
    found = [each.tree for each in statements if line in each.lines or name in each.defines]
    for tree in found:  # which grows
        used = _names(tree) | {"*"}
        found += [
            each.tree for each in statements if each.defines & used and each.tree not in found
        ]
    trees = [each.tree for each in statements if each.tree in found]
    folder = Path(file).parent
    modules = list(dict.fromkeys(_imported(trees, folder, folder)))
    for module in modules:  # which grows too
        more = [each.tree for each in _read(str(module))]
        modules += sorted({*_imported(more, folder, module.parent)} - {*modules})
        trees += more
    return trees


def settings_of(function: Callable[..., object]) -> Iterator[object]:
    """The plain values in its closure and defaults, which tell one factory's rules apart."""
    values = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a name that is not bound yet
            values.append(cell.cell_contents)
    return filter(_is_immutable, values)


def _is_immutable(value: object) -> bool:
    """A list or an object may be state that changes while the rule runs."""
    if isinstance(value, tuple):
        return all(map(_is_immutable, value))
    return value is None or isinstance(value, int | float | complex | str | bytes)


def _read(file: str) -> list[_Statement]:
    linecache.checkcache(file)
    return _statements("".join(linecache.getlines(file)))


@lru_cache(256)
def _statements(text: str) -> list[_Statement]:
    """Those at the top level, with one for each name that an import brings."""
    try:
        trees = ast.parse(text).body
    except SyntaxError:  # the file was edited since it was loaded
        return []
    found = []
    for tree in trees:
        first = min(each.lineno for each in (tree, *getattr(tree, "decorator_list", ())))
        parts: list[ast.stmt] = [tree]
        if isinstance(tree, ast.Import | ast.ImportFrom):
            make: Callable[..., ast.stmt] = type(tree)
            parts = [make(**vars(tree) | {"names": [each]}) for each in tree.names]
        lines = range(first, (tree.end_lineno or first) + 1)
        found += [_Statement(part, lines, _defines(part)) for part in parts]
    return found


def _defines(tree: ast.stmt) -> set[str]:
    """A statement such as a loop or a call may change anything that it names."""
    if isinstance(tree, _DEFINITIONS):
        return {tree.name}
    if isinstance(tree, ast.Assign):
        return set().union(*map(_names, tree.targets))
    nested = (each for each in _nodes(tree) if isinstance(each, (ast.alias, *_DEFINITIONS)))
    bound = {getattr(each, "asname", None) or each.name.split(".")[0] for each in nested}
    return bound | _names(tree.target if isinstance(tree, ast.AnnAssign) else tree)


@lru_cache(4096)
def _nodes(tree: ast.AST) -> list[ast.AST]:
    return [each for each in ast.walk(tree) if isinstance(each, ast.Name | ast.stmt | ast.alias)]


def _names(tree: ast.AST) -> set[str]:
    return {each.id for each in _nodes(tree) if isinstance(each, ast.Name)}


def _imported(trees: Iterable[ast.stmt], root: Path, here: Path) -> Iterator[Path]:
    """The files in the folder `root` that these statements, of a file in `here`, import."""
    for node in (each for tree in trees for each in _nodes(tree)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for alias in node.names:
                path = [here, *here.parents][level - 1] if level else root
                for part in f"{module}.{alias.name}".strip(".").split("."):
                    if part in _LIBRARIES:
                        break
                    path /= part
                    yield from filter(Path.is_file, (path / "__init__.py", Path(f"{path}.py")))


def _is_docstring(thing: object) -> bool:
    return isinstance(thing, ast.Expr) and isinstance(thing.value, ast.Constant)


def _plain(thing: object) -> object:
    """Empty fields are left out, since each version of Python adds some."""
    if isinstance(thing, list | tuple):
        return [_plain(each) for each in thing if not _is_docstring(each)]
    if isinstance(thing, ast.AST):
        fields = {key: value for key, value in ast.iter_fields(thing) if value not in (None, [])}
        return type(thing).__name__, {key: _plain(value) for key, value in fields.items()}
    return thing

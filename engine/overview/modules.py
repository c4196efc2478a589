"""The model as its author knows it: a tree of modules, from names, metadata or its structure."""

from __future__ import annotations

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import onnx

from engine.model import Graph, Node
from engine.overview.blocks import blocks
from engine.stepping import Step

Path = tuple[str, ...]

_SCOPES_KEY = "pkg.torch.onnx.name_scopes"
_NO_SCOPE = "_empty_nn_module_stack"
_MOST_NAMED = 3
_DEEPEST = 12


@dataclass(frozen=True)
class Placement:
    """Where everything is, after the steps of one branch."""

    of_node: dict[int, Path]  # also of those that are gone
    of_step: dict[Step, Path]
    changed: Counter[Path]  # how many of a module's original nodes the steps have removed


class Modules:
    """Found on the original model. A new node joins the module in which its step happened."""

    def __init__(self, original: Graph) -> None:
        ops = [node for node in original.walk() if not node.tensor]
        self._paths: dict[int, Path] = {}
        self._place(original, original.members(original.main), ())
        self.sizes = Counter(home for node in ops for home in prefixes(self._paths[node.id]))
        self.repeats = _repeats(ops, self._paths)  # a module -> the first one like it

    def along(self, last: Step) -> Placement:
        placement = Placement(dict(self._paths), {}, Counter())
        for step in last.path()[1:]:
            home = placement.of_step[step] = placement.of_node.get(step.origin.node.id, ())
            # A node that is made anew under its old name stays where it was.
            named = {
                n.name: placement.of_node.get(n.id, home) for n in step.patch.removed if n.name
            }
            placement.of_node.update((n.id, named.get(n.name, home)) for n in step.patch.added)
            for node in step.patch.removed:
                if node.id in self._paths:
                    placement.changed.update(prefixes(self._paths[node.id]))
        return placement

    def _place(self, graph: Graph, nodes: Iterable[Node], outer: Path) -> None:
        by_path: dict[Path, list[Node]] = defaultdict(list)
        for node in nodes:
            if not node.tensor:
                by_path[(*outer, *_stated_path(node))[:_DEEPEST]].append(node)
        for path, members in by_path.items():
            for node, block in blocks(graph, members):
                home = self._paths[node.id] = (*path, *block)
                for name, body in node.bodies.items():
                    self._place(graph, graph.members(body), (*home, f"{name} of {node.label}"))


def prefixes(path: Path) -> list[Path]:
    """The module and those around it, the outermost first. The model itself is `()`."""
    return [path[:length] for length in range(len(path) + 1)]


def _stated_path(node: Node) -> Path:
    """PyTorch's newer exporter lists a node's modules in its metadata, and others in its name."""
    for entry in onnx.NodeProto.FromString(node.extras).metadata_props if node.extras else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            if entry.key == _SCOPES_KEY:
                stated = map(str, ast.literal_eval(entry.value)[:-1])
                scopes = [each for each in stated if each and not each.startswith(_NO_SCOPE)]
                outers = ["", *(f"{scope}." for scope in scopes)]
                return tuple(map(str.removeprefix, scopes, outers))
    return tuple(filter(None, node.name.partition(";")[0].split("/")[:-1]))


def _repeats(ops: Sequence[Node], paths: dict[int, Path]) -> dict[Path, Path]:
    """Siblings that have one name but for its number, and the same ops."""
    kinds: dict[Path, Counter[str]] = defaultdict(Counter)
    for node in ops:
        for home in prefixes(paths[node.id])[1:]:
            kinds[home][node.kind] += 1
    first: dict[object, Path] = {}
    found = {
        path: first.setdefault((path[:-1], _numbered(path[-1])[0], frozenset(own.items())), path)
        for path, own in kinds.items()
    }
    return {path: model for path, model in found.items() if model != path}


def where(paths: Iterable[Path]) -> str:
    """Many modules in a few words, as in "encoder/layer.0 to 5". Empty if none is in a module."""
    named, more = named_modules(paths)
    return ", ".join(name for name, _ in named) + more


def named_modules(paths: Iterable[Path]) -> tuple[list[tuple[str, Path]], str]:
    """The phrases of `where`, each with the first module that it names, and how it ends."""
    phrases = _phrases(list(paths))
    more = len(phrases) - _MOST_NAMED
    return phrases[:_MOST_NAMED], f" and {more} more" * (more > 0)


def _phrases(paths: list[Path]) -> list[tuple[str, Path]]:
    by_stem: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for head, *tail in filter(None, paths):
        by_stem[_numbered(head)[0]][head].append(tuple(tail))
    phrases: list[tuple[str, Path]] = []
    for stem, heads in by_stem.items():
        numbered = sorted((n, head) for head in heads if (n := _numbered(head)[1]) is not None)
        if len(numbered) == len(heads) > 1:
            phrases.append((stem + _listed([n for n, _ in numbered]), (numbered[0][1],)))
            continue
        for head, tails in heads.items():
            if len(inner := _phrases(tails) if all(tails) else []) == 1:
                phrases.append((f"{head}/{inner[0][0]}", (head, *inner[0][1])))
            else:
                phrases.append((head, (head,)))
    return phrases


def _listed(numbers: list[int]) -> str:
    has_gaps = numbers[-1] - numbers[0] >= len(numbers)
    if len(numbers) == 2 or (has_gaps and len(numbers) <= 4):
        return f"{', '.join(map(str, numbers[:-1]))} and {numbers[-1]}"
    return f"{numbers[0]} to {numbers[-1]}" + f" ({len(numbers)} of them)" * has_gaps


def _numbered(name: str) -> tuple[str, int | None]:
    found = re.fullmatch(r"(.*?)(\d{1,9})", name)
    return (found[1], int(found[2])) if found else (name, None)

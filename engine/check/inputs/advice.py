"""What to tell the user when no guessed input runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import chain

import numpy as np

from engine.check.case import Case
from engine.check.inputs.dim_algebra import free_symbols, name_of
from engine.check.inputs.dim_constraints import Fit
from engine.check.inputs.dim_relations import Relations
from engine.model import Graph, Node, Size, dim_name, dims
from engine.runtime import Failure

_MOST_TRIES = 12
_IN_GENERAL = "Set its dim sizes or value ranges, or give real inputs as a file."


def advice(
    graph: Graph,
    relations: Relations,
    sizes: Mapping[str, int],
    failure: Failure,
    running: Callable[[Mapping[str, int]], Case | None],
) -> str:
    """The model fails when its dims have these `sizes`. `running` finds inputs that run."""
    said, involved, cure = "", list[Size](), _IN_GENERAL
    node = graph.nodes.get(-1 if failure.node_id is None else failure.node_id)
    if broken := relations.broken_at(sizes):
        node, involved = broken.node, [broken.left, broken.right]
        left, right = map(_written, involved)
        sign = "<=" if broken.fit is Fit.AT_MOST else "="
        said = f"{node.op_type} {node.label} needs {left} {sign} {right}. "
    elif node and (shapes := [s for name in node.inputs[:3] if (s := graph.fact(name).shape)]):
        said = f"Its operands are {' and '.join(map(str, shapes))}. "
        involved = [size for shape in shapes for size in shape]
    names = sorted({name_of(symbol) for size in involved for symbol in free_symbols(size)})
    tries = [{}, *({name: size} for size in _sizes_in(graph, node) for name in names)]
    if names and (found := next(filter(None, map(running, tries[:_MOST_TRIES])), None)):
        flags = (
            f"--input-shape {name}:{_commas(np.shape(each))}" for name, each in found.values.items()
        )
        cure = f"It runs with {' '.join(flags)}."
    return said + " ".join(filter(None, [_flags(graph, names, sizes), cure]))


def _sizes_in(graph: Graph, node: Node | None) -> list[int]:
    """The sizes that a node's constants name, their product, and its divisors by the other dims."""
    facts = [graph.fact(name) for name in node.inputs] if node else []
    groups = [[abs(n) for n in f.content or f.shape or () if isinstance(n, int)] for f in facts]
    products = [math.prod(each) for each in groups]
    quotients = [a // math.gcd(a, b) for a in products for b in products if a]
    return [n for n in dict.fromkeys([*quotients, *chain(*groups)]) if n > 1]


def _commas(sizes: Iterable[object]) -> str:
    return ",".join(map(str, sizes))


def _written(size: Size) -> str:
    return dims.spelling(size).replace("?", "")


def _flags(graph: Graph, names: Iterable[str], sizes: Mapping[str, int]) -> str:
    """For each dim, the flag for the first input that has it."""
    wanted, flags = set(names), []
    for name in graph.main.inputs:
        shape = [dim_name(size) for size in graph.fact(name).shape or ()]
        if found := [each for each in dict.fromkeys(shape) if each in wanted]:
            wanted.difference_update(found)
            values = ", ".join(f"{each}={sizes[each]}" for each in found)
            flag = f"--input-shape {name}:{_commas(sizes.get(each, each) for each in shape)}"
            flags.append(f"{values} is set by {flag}")
    return "; ".join(flags) + "." if flags else ""

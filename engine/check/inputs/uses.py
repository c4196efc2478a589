"""What a model does with an input, which tells what values suit it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from engine.check.inputs.dim_constraints import PASS_ON
from engine.model import Fact, Graph, Node


def is_integer(fact: Fact) -> bool:
    return fact.dtype is not None and fact.dtype.kind in "iu"


def readers_of(graph: Graph, name: str, depth: int = 6) -> Iterator[tuple[Node, int]]:
    """The nodes that get the elements of `name` more or less as they are, and at which input."""
    for node in graph.readers(name).values():
        yield node, node.inputs.index(name)
        if depth and node.kind in PASS_ON and node.inputs[0] == name:
            yield from readers_of(graph, node.outputs[0], depth - 1)


def table_rows(graph: Graph, readers: list[tuple[Node, int]]) -> int | None:
    """The rows of the smallest table that an input indexes."""
    rows = [
        shape[axis]
        for node, index in readers
        if node.kind == "Gather" and index == 1 and (shape := graph.fact(node.inputs[0]).shape)
        if -len(shape) <= (axis := node.attrs.get("axis", 0)) < len(shape)
    ]
    return min((count for count in rows if isinstance(count, int)), default=None)


def branch_choices(graph: Graph, fact: Fact, readers: list[tuple[Node, int]]) -> list[Any]:
    """Values of a one-element input that lead into different branches."""
    if fact.dtype is None or fact.shape is None or not all(size == 1 for size in fact.shape):
        return []
    if fact.dtype.kind == "b":
        return [True, False]
    compared = {
        tensor.array.item()
        for node, index in readers
        if node.kind == "Equal" and (tensor := graph.constant(node.inputs[1 - index]))
        if tensor.array.size == 1 and tensor.array.dtype.kind in "iu"
    }
    if not compared or not is_integer(fact):
        return []
    other = next(v for v in (min(compared) // 2, 1, max(compared) + 1) if v not in compared)
    span = np.iinfo(fact.dtype)  # a Cast on the way lets it be compared with what it cannot hold
    return [each for each in (*sorted(compared), other) if span.min <= each <= span.max]

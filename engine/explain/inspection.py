"""What there is to say about one node, and which nodes a search word means."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.draw import operand_name
from engine.model import Array, Fact, Graph, Node, opsets
from engine.stepping import Step

_MOST_MEASURED = 2**22  # elements; a larger weight is sampled
_BINS = 16


@dataclass(frozen=True)
class Statistics:
    """Of the finite elements."""

    least: float
    greatest: float
    mean: float
    deviation: float
    zeros: float  # as a share of all elements
    not_finite: int
    histogram: tuple[int, ...]  # from `least` to `greatest`
    sampled: bool


@dataclass(frozen=True)
class Operand:
    role: str  # what the op's schema calls it
    name: str
    fact: Fact
    producer: Node | None
    array: Array | None  # of a constant


@dataclass(frozen=True)
class Result:
    name: str
    fact: Fact
    readers: list[Node]
    is_output: bool


@dataclass(frozen=True)
class NodeDetails:
    node: Node
    stated: dict[str, Any]  # attributes
    defaults: dict[str, Any]  # of the attributes that the node leaves out
    operands: list[Operand]
    results: list[Result]


def inspect_node(graph: Graph, node: Node) -> NodeDetails:
    schema = None if node.tensor else opsets.schema_of(node, graph.opsets)
    defaults = schema.defaults if schema else {}
    return NodeDetails(
        node,
        dict(node.attrs),
        {name: value for name, value in defaults.items() if name not in node.attrs},
        [_operand(graph, node, index) for index, name in enumerate(node.inputs) if name],
        [_result(graph, name) for name in node.outputs if name],
    )


def statistics(array: Array) -> Statistics | None:
    """None for strings and complex numbers, and if there is no finite element."""
    if array.dtype.kind in "OSUc":
        return None
    stride = (array.size // _MOST_MEASURED) | 1
    values = array.reshape(-1)[::stride].astype(np.float64)
    finite = values[np.isfinite(values)]
    if not finite.size:
        return None
    least, greatest = float(finite.min()), float(finite.max())
    with np.errstate(all="ignore"):
        places = np.nan_to_num((finite - least) / (greatest - least) * _BINS).clip(0, _BINS - 1)
        return Statistics(
            least,
            greatest,
            float(finite.mean()),
            float(finite.std()),
            float((values == 0).mean()),
            values.size - finite.size,
            tuple(np.bincount(places.astype(int), minlength=_BINS).tolist()),
            sampled=stride > 1,
        )


def search_nodes(graph: Graph, words: str) -> list[Node]:
    """The nodes whose op, name or outputs hold all `words`, in any case. Exact hits come first.

    An input of the model leads to the nodes that read it.
    """
    return _found(graph.walk(), words, set(graph.main.inputs))


def search_removed(last: Step, words: str) -> list[tuple[Node, Step]]:
    """The same among the ops that the steps up to `last` have removed, each with its step."""
    removers = {n: step for step in last.path()[1:] for n in step.patch.removed if not n.tensor}
    return [(node, removers[node]) for node in _found(removers, words, set())]


def _found(nodes: Iterable[Node], words: str, inputs: set[str]) -> list[Node]:
    wanted = words.casefold().split()
    exact, partial = [], []
    for node in nodes:
        own = (node.op_type, node.kind, node.name, *node.outputs, *inputs.intersection(node.inputs))
        names = [each.casefold() for each in own]
        if " ".join(wanted) in filter(None, names):
            exact.append(node)
        elif wanted and all(any(word in name for name in names) for word in wanted):
            partial.append(node)
    return exact + sorted(partial, key=lambda node: node.tensor is not None)


def _operand(graph: Graph, node: Node, index: int) -> Operand:
    name = node.inputs[index]
    tensor = graph.constant(name)
    array = tensor.array if tensor else None
    role = operand_name(graph, node, index)
    return Operand(role, name, graph.fact(name), graph.producer(name), array)


def _result(graph: Graph, name: str) -> Result:
    readers = sorted(graph.readers(name).values(), key=graph.order)
    return Result(name, graph.fact(name), readers, graph.is_output(name))

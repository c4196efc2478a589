"""Where a model's time goes: the kernels that onnxruntime ran, traced back to the model's nodes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import onnx

from engine.model import Graph, Node, each_node
from engine.stepping import Step

# A kernel that holds one of these spends next to nothing on what was fused into it.
PRODUCTS = {"Conv", "ConvTranspose", "MatMul", "Gemm", "MatMulInteger", "ConvInteger", "Attention"}
_BLOCKED_LAYOUT = "_nchwc"  # ends the name of such a kernel, after that of the value that it makes


class Kernel(NamedTuple):
    name: str
    op_type: str
    seconds: float


@dataclass(frozen=True)
class Profile:
    """Shares of the model's time. They add up to 1, unless some kernel has no node."""

    of_node: Mapping[int, float]  # by id
    of_op: Mapping[str, float]

    def share(self, nodes: Iterable[Node]) -> float:
        return sum(self.of_node.get(id, 0) for id in {node.id for node in nodes})

    def carried_to(self, step: Step) -> Profile:
        """For the original's profile: new nodes share the time of those that they replace."""
        shares = dict(self.of_node)
        for each in step.path()[1:]:
            freed = sum(shares.pop(node.id, 0) for node in each.patch.removed)
            made = [node for node in each.patch.added if not node.tensor]
            heirs = [node for node in made if node.op_type in PRODUCTS] or made
            shares.update((node.id, freed / len(heirs)) for node in heirs)
        return Profile(shares, {})


def profile_of(graph: Graph, optimised: onnx.GraphProto, kernels: Sequence[Kernel]) -> Profile:
    """`optimised` is what the runtime made of `graph`."""
    protos = list(each_node(optimised.node))
    nodes_of = _nodes_of_kernels(graph, protos)
    named = {proto.name: [index] for index, proto in enumerate(protos)}
    nameless: dict[str, list[int]] = defaultdict(list)  # the parts of an op that it spelled out
    for index, proto in enumerate(protos):
        nameless[proto.op_type] += [index] * (not proto.name)
    # The kernels of a body are listed too, so the time of its owner would count twice.
    owners = {proto.op_type for proto in protos if any(a.HasField("g") for a in proto.attribute)}
    of_node: dict[int, float] = defaultdict(float)
    of_op: dict[str, float] = defaultdict(float)
    kernels = [each for each in kernels if each.op_type not in owners]
    total = sum(each.seconds for each in kernels)
    for kernel in kernels:
        indices = named.get(kernel.name, nameless[kernel.op_type])
        nodes = [node for index in indices for node in nodes_of[index]]
        for node in nodes:
            of_node[node.id] += kernel.seconds / total / len(nodes)
            of_op[node.kind] += kernel.seconds / total / len(nodes)
    return Profile(dict(of_node), dict(Counter(of_op).most_common()))


def _nodes_of_kernels(graph: Graph, protos: Sequence[onnx.NodeProto]) -> list[list[Node]]:
    """A kernel that the runtime added, such as a change of layout, counts with its neighbour."""
    by_name = {node.name: node for node in graph.walk() if not node.tensor}
    lasts = [_last_node(graph, by_name, proto) for proto in protos]
    taken = {node.id for node in lasts if node}
    kept = {name for proto in protos for name in proto.input}
    found = [_fused_into(graph, last, taken, kept) if last else [] for last in lasts]
    makers = {name: index for index, proto in enumerate(protos) for name in proto.output}
    readers = {name: index for index, proto in enumerate(protos) for name in proto.input if name}
    for index, proto in reversed(list(enumerate(protos))):
        after = (found[readers[name]] for name in proto.output if name in readers)
        found[index] = found[index] or next(filter(None, after), [])
    for index, proto in enumerate(protos):
        before = (found[makers[name]] for name in proto.input if name in makers)
        found[index] = found[index] or next(filter(None, before), [])
    return found


def _last_node(graph: Graph, by_name: Mapping[str, Node], proto: onnx.NodeProto) -> Node | None:
    """The runtime keeps the names of most values that it does not fuse away."""
    if proto.op_type.startswith("Reorder"):
        return None
    value = proto.name.removesuffix(_BLOCKED_LAYOUT)
    values = [value, value.rpartition("_")[0]] if value != proto.name else proto.output
    made = (graph.producer(name) for name in values)
    return next((node for node in made if node and not node.tensor), by_name.get(proto.name))


def _fused_into(graph: Graph, last: Node, taken: set[int], kept: set[str]) -> list[Node]:
    """Back from `last`, as far as values that still exist or nodes of other kernels."""

    def feeding(node: Node) -> Iterator[Node]:
        makers = (graph.producer(name) for name in node.inputs if name not in kept)
        return (each for each in makers if each and not each.tensor and each.id not in taken)

    nodes = [last]
    for node in nodes:
        for each in feeding(node):
            taken.add(each.id)
            nodes.append(each)
    return [node for node in nodes if node.op_type in PRODUCTS] or nodes

"""Facts across the edge of an If, Loop or Scan."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from engine.model import NOTHING_KNOWN, Fact, Graph, Node, Scope, Shape, declared_fact, dims

InferBody = Callable[[Scope, list[Fact]], list[Fact]]


def owner_facts(graph: Graph, node: Node, infer_body: InferBody) -> list[Fact]:
    """The facts of a control-flow node's outputs. Its bodies are inferred on the way."""
    if node.kind == "If":
        then, otherwise = (infer_body(body, _declared(body)) for body in node.bodies.values())
        facts = [_either(*each) for each in zip(then, otherwise, node.outputs, strict=False)]
    elif node.kind == "Loop" and len(node.bodies["body"].inputs) == len(node.inputs):
        facts = _loop(graph, node, infer_body)
    elif node.kind == "Scan" and len(node.bodies["body"].inputs) == len(node.inputs):
        facts = _scan(graph, node, infer_body)
    else:
        for body in node.bodies.values():
            infer_body(body, _declared(body))
        facts = []
    return facts + [graph.declared.get(name, NOTHING_KNOWN) for name in node.outputs[len(facts) :]]


def _loop(graph: Graph, node: Node, infer_body: InferBody) -> list[Fact]:
    body = node.bodies["body"]
    counters = [Fact(np.dtype("int64")), Fact(np.dtype("bool"))]  # scalars or of shape [1]
    start = [graph.fact(name)._replace(content=None) for name in node.inputs[2:]]
    results = _settle(start, body.inputs[2:], lambda now: infer_body(body, counters + now)[1:])
    if not _surely_iterates(graph, node):
        # With no iteration, onnxruntime stacks to the shape [0] unless it knows the rank.
        for index, info in list(enumerate(body.header.output[1:]))[len(start) :]:
            if not info.type.tensor_type.HasField("shape"):
                results[index] = results[index]._replace(shape=None)
    return _outputs(node, start, results)


def _surely_iterates(graph: Graph, loop: Node) -> bool:
    count_and_condition = (graph.fact(name).content for name in loop.inputs[:2] if name)
    return all(content and content[0] > 0 for content in count_and_condition)


def _scan(graph: Graph, node: Node, infer_body: InferBody) -> list[Fact]:
    body, count = node.bodies["body"], node.attrs["num_scan_inputs"]
    given = [graph.fact(name)._replace(content=None) for name in node.inputs]
    start, axes = given[:-count], node.attrs.get("scan_input_axes", [0] * count)
    slices = [
        Fact(fact.dtype, Shape(s for i, s in enumerate(fact.shape) if i != axis % len(fact.shape)))
        if fact.shape
        else Fact(fact.dtype)
        for fact, axis in zip(given[-count:], axes, strict=True)
    ]
    results = _settle(start, body.inputs, lambda now: infer_body(body, now + slices))
    return _outputs(node, start, results)


def _settle(
    start: list[Fact], names: tuple[str, ...], iterate: Callable[[list[Fact]], list[Fact]]
) -> list[Fact]:
    """Weaken what is assumed of the carried values until an iteration keeps it true."""
    carried = start
    while True:
        results = iterate(carried)
        weaker = [_either(*each) for each in zip(carried, results, names, strict=False)]
        if all(new.shape == old.shape for new, old in zip(weaker, carried, strict=False)):
            return results
        carried = weaker + carried[len(weaker) :]


def _outputs(node: Node, start: list[Fact], results: list[Fact]) -> list[Fact]:
    """Sizes made inside the body differ by iteration, so only those that came in go out."""
    facts = [_either(*each) for each in zip(start, results, node.outputs, strict=False)]
    stacked = zip(results[len(start) :], node.outputs[len(start) :], strict=False)
    for result, name in stacked:  # with no iteration at all, even static sizes become 0
        rank = None if result.shape is None else len(result.shape) + 1
        shape = None if rank is None else Shape(dims.opaque(name, i) for i in range(rank))
        facts.append(Fact(result.dtype, shape))
    return facts


def _either(a: Fact, b: Fact, name: str) -> Fact:
    """What holds for a value that is `a` or `b`."""
    dtype = b.dtype if a.dtype is None else a.dtype
    if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
        return Fact(dtype, container=a.container or b.container)
    pairs = enumerate(zip(a.shape, b.shape, strict=True))
    return Fact(dtype, Shape(x if dims.same(x, y) else dims.opaque(name, i) for i, (x, y) in pairs))


def _declared(body: Scope) -> list[Fact]:
    return [declared_fact(info.type, None) for info in body.header.input]

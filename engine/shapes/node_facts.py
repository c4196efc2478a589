"""The facts of one node's outputs: from our formulas where we have one, else from onnx."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import onnx

from engine.errors import brief
from engine.model import (
    MAX_CONTENT,
    NOTHING_KNOWN,
    Fact,
    Graph,
    Node,
    Shape,
    Tensor,
    declared_fact,
    dims,
    onnx_type,
    opsets,
    type_proto,
    write_node,
)
from engine.shapes.formulas import FORMULAS
from engine.shapes.operands import NotKnown, Operands
from engine.shapes.wide import ignores_content

_ONNX_ERRORS = (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError)


def node_facts(
    graph: Graph,
    node: Node,
    fact: Callable[[str], Fact],
    constant: Callable[[str], Tensor | None],
    strict: bool = False,
) -> list[Fact]:
    """With `strict`, operands that do not fit raise ValueError; else nothing is known."""
    schema = opsets.schema_of(node, graph.opsets)
    if schema is None:
        return _declared(graph, node)
    try:
        facts = _infer(graph, schema, Operands(node, graph.opsets, fact, constant, graph.nonzero))
    except (ValueError, IndexError, TypeError, ArithmeticError, *_ONNX_ERRORS) as error:
        if strict:
            raise ValueError(str(error)) from error
        facts = _declared(graph, node)
    if ignores_content(node):
        facts = [each._replace(content=None) for each in facts]
    if facts and facts[0].dtype is None and not facts[0].container:
        # After an unknown op, a weight or another operand may still tell the type.
        alike = (n for i, n in enumerate(node.inputs) if schema.input_type(i) == schema.output_type)
        types = [fact(name).dtype for name in alike] + [_declared(graph, node)[0].dtype]
        facts[0] = facts[0]._replace(dtype=next((t for t in types if t is not None), None))
    return facts


def why_it_cannot_run(graph: Graph, node: Node) -> str | None:
    """How the node's operands do not fit. A branch that is never taken may hold such a node."""
    try:
        if not (node.tensor or node.bodies):
            node_facts(graph, node, graph.fact, graph.constant, strict=True)
    except ValueError as error:
        return brief(error)
    return None


def _infer(graph: Graph, schema: opsets.Schema, operands: Operands) -> list[Fact]:
    node = operands.node
    if formula := FORMULAS.get(node.kind):
        with contextlib.suppress(NotKnown):
            facts = formula(operands)
            return facts if isinstance(facts, list) else [facts]
    given = [operands.fact(name) for name in node.inputs if name]
    if all(each.dtype is not None or each.container for each in given):
        return _ask_onnx(graph, schema, operands)
    return _declared(graph, node)


def _declared(graph: Graph, node: Node) -> list[Fact]:
    return [graph.declared.get(name, NOTHING_KNOWN) for name in node.outputs]


def _ask_onnx(graph: Graph, schema: opsets.Schema, operands: Operands) -> list[Fact]:
    node = operands.node
    proto = onnx.NodeProto()
    write_node(node, proto, metadata=False)
    facts = {name: operands.fact(name) for name in node.inputs if name}
    data = {
        name: tensor.to_proto(name)
        for name in facts
        if (tensor := operands.constant(name)) and tensor.array.size <= MAX_CONTENT
    }
    for name, fact in facts.items():
        if name not in data and fact.content and Shape(fact.content).is_static:
            data[name] = onnx.helper.make_tensor(
                name, onnx_type(fact.dtype), fact.shape or (), Shape(fact.content)
            )
    types = onnx.shape_inference.infer_node_outputs(
        schema.source,
        proto,
        {name: type_proto(fact) for name, fact in facts.items()},
        data,
        opset_imports=list(graph.header.opset_import),
    )
    sizes = (size for fact in facts.values() for size in fact.shape or ())
    symbols = {size.spelled(): size for size in sizes if isinstance(size, dims.Dim)}
    # Some of onnx's formulas, such as Attention's, compute with 0 in place of a symbol.
    least = 1 if symbols else 0
    return [
        _from_onnx(types[name], name, symbols, least)
        if name in types
        else graph.declared.get(name, NOTHING_KNOWN)
        for name in node.outputs
    ]


def _from_onnx(proto: onnx.TypeProto, name: str, symbols: dict[str, dims.Dim], least: int) -> Fact:
    """A size under `least` is not believed."""
    fact = declared_fact(proto, None)
    if not proto.tensor_type.HasField("shape"):
        return fact
    shape = Shape(
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= least
        else symbols.get(dim.dim_param) or dims.opaque(name, axis)
        for axis, dim in enumerate(proto.tensor_type.shape.dim)
    )
    return fact._replace(shape=shape)

"""Opsets and functions on the way from A to B."""

from __future__ import annotations

from dataclasses import replace

import onnx

from engine.model import Graph, each_node, plain_domain

FunctionKey = tuple[str, str, str]


def joint_header(a: Graph, b: Graph) -> onnx.ModelProto:
    """A's, with the domains and functions that only B has."""
    header = onnx.ModelProto()
    header.CopyFrom(a.header)
    used = {node.domain for node in b.nodes.values()}
    for each in b.header.opset_import:
        if plain_domain(each.domain) in used - a.imports.keys():
            header.opset_import.append(each)
    header.functions.extend(each for key, each in b.functions.items() if key not in a.functions)
    if a.header.ir_version >= 4:  # below that, it decides what an initializer means
        header.ir_version = max(a.header.ir_version, b.header.ir_version)
    return header


def with_joint_header(a: Graph, b: Graph) -> Graph:
    graph = a.fork()
    graph.set_header(joint_header(a, b))
    return graph


def with_distinct_functions(a: Graph, b: Graph) -> Graph:
    """B, in which a function has another name than A's if it has another body."""
    shared = a.functions.keys() & b.functions.keys()
    changed = {key for key in shared if _body(a.functions[key]) != _body(b.functions[key])}
    while callers := {key for key in shared - changed if _calls(b.functions[key]) & changed}:
        changed |= callers
    if not changed:
        return b
    header, b = onnx.ModelProto.FromString(b.header.SerializeToString()), b.fork()
    names = {key[:2] for key in changed}
    for function in header.functions:
        function.name += "_B" * ((function.domain, function.name) in names)
        for node in each_node(function.node):
            node.op_type += "_B" * ((node.domain, node.op_type) in names)
    calls = [node for node in b.nodes.values() if (node.domain, node.op_type) in names]
    b.set_header(header)
    b.exchange(calls, [replace(node, op_type=f"{node.op_type}_B") for node in calls])
    return b


def _body(function: onnx.FunctionProto) -> list[object]:
    nodes = [(n.domain, n.op_type, n.input, n.output, n.attribute) for n in function.node]
    return [function.input, function.output, function.attribute_proto, nodes]


def _calls(function: onnx.FunctionProto) -> set[FunctionKey]:
    return {(node.domain, node.op_type, node.overload) for node in each_node(function.node)}

"""Recognise the model that a trace starts from, and the bytes that it ends with."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import onnx

from engine.model import Graph, Node, Tensor, attributes, onnx_type, to_proto
from engine.trace.format import ModelIdentity


def identify(graph: Graph, name: str) -> ModelIdentity:
    """Call this on the model as it was loaded, before any conversion or step.

    The fingerprint covers ops, wiring, attributes and weights, but not how the file was saved.
    Stored traces depend on exactly this recipe.
    """
    parts = [
        *map(_describe, graph.nodes.values()),
        *([name, _digest(tensor)] for name, tensor in graph.main.defaults.items()),
        [graph.main.inputs, graph.main.outputs, sorted(graph.imports.items())],
    ]
    lines = "\n".join(sorted(map(json.dumps, parts)))
    return ModelIdentity(name, graph.node_count, hashlib.sha256(lines.encode()).hexdigest())


def result_digest(graph: Graph) -> str:
    """Equal when the saved files would be. Weights enter as digests, so that none is copied.

    Inferred shapes are left out: they follow from the rest, and a later version may know more.
    """

    def write_digest(tensor: Tensor, proto: onnx.TensorProto) -> None:
        proto.raw_data = _digest(tensor).encode()

    skeleton = to_proto(graph, write_digest, inferred=False).SerializeToString(deterministic=True)
    return hashlib.sha256(skeleton).hexdigest()


def _describe(node: Node) -> list[Any]:
    content = _digest(node.tensor) if node.tensor else _attributes(node.attrs)
    return [node.kind, node.inputs, node.outputs, content]


def _attributes(attrs: Mapping[str, Any]) -> list[str]:
    return [attributes.to_proto(key, attrs[key]).SerializeToString().hex() for key in sorted(attrs)]


def _digest(tensor: Tensor) -> str:
    array = tensor.array
    digest = hashlib.sha256(json.dumps([onnx_type(array.dtype), array.shape]).encode())
    if array.dtype == object:
        digest.update(tensor.to_proto().SerializeToString())
    else:
        digest.update(array.reshape(-1).view("uint8").data)
    return digest.hexdigest()

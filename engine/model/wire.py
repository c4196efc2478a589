"""A model's bytes in pieces. protobuf would copy the weights three times to join them."""

from __future__ import annotations

import onnx

from engine.model.export import describe, has_plain_bytes, to_proto, write_inline
from engine.model.graph import Graph
from engine.model.tensor import Tensor

Pieces = list[bytes | memoryview]


def pieces(graph: Graph) -> Pieces:
    """Joined, they are the model's file."""
    waiting: list[tuple[Tensor, onnx.TensorProto]] = []
    model = to_proto(graph, lambda tensor, proto: waiting.append((tensor, proto)))
    main = {proto.name for proto in model.graph.initializer}
    weights: Pieces = []
    for tensor, proto in waiting:
        if proto.name in main and has_plain_bytes(tensor):
            describe(tensor, proto)
            data = _field(proto.RAW_DATA_FIELD_NUMBER, [tensor.data])
        else:
            write_inline(tensor, proto)
            data = []
        if proto.name in main:
            weights += _field(
                onnx.GraphProto.INITIALIZER_FIELD_NUMBER, [proto.SerializeToString(), *data]
            )
    model.graph.ClearField("initializer")
    body = _field(model.GRAPH_FIELD_NUMBER, [model.graph.SerializeToString(), *weights])
    model.ClearField("graph")
    return [model.SerializeToString(), *body]


def _field(number: int, content: Pieces) -> Pieces:
    """protobuf's length-delimited field: a tag, the length in groups of 7 bits, the content."""
    head, length = [number << 3 | 2], sum(map(len, content))
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return [bytes([*head, length]), *content]

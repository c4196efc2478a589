"""Keep the weights out of protobuf, which would copy them three times on the way in or out."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import onnx

from engine.files.external import OWN_FILE
from engine.model import Graph, Tensor, describe, has_plain_bytes, to_proto, write_inline

Pieces = list[bytes | memoryview]

_LARGE_BYTES = 2**16
_MOST_FIELDS = 200_000  # of one message; protobuf reads the rest faster than we could
_WAYS_TO_WEIGHTS = {
    (onnx.ModelProto, onnx.ModelProto.GRAPH_FIELD_NUMBER): onnx.GraphProto,
    (onnx.GraphProto, onnx.GraphProto.INITIALIZER_FIELD_NUMBER): onnx.TensorProto,
    (onnx.GraphProto, onnx.GraphProto.NODE_FIELD_NUMBER): onnx.NodeProto,
    (onnx.NodeProto, onnx.NodeProto.ATTRIBUTE_FIELD_NUMBER): onnx.AttributeProto,
    (onnx.AttributeProto, onnx.AttributeProto.T_FIELD_NUMBER): onnx.TensorProto,
}
_WEIGHTS = onnx.TensorProto, onnx.TensorProto.RAW_DATA_FIELD_NUMBER
_FIXED_SIZES = {1: 8, 5: 4}  # by wire type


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


def skeleton(data: memoryview) -> bytes:
    """The model in `data`, with its large weights as external data that points into `data`."""
    return b"".join(_hollow(onnx.ModelProto, data, 0, len(data)))


def _hollow(message: type, data: memoryview, start: int, end: int) -> Pieces:
    kept: Pieces = []
    pointer = b""
    for number, head, first, last in islice(_fields(data, start, end), _MOST_FIELDS):
        if last - first < _LARGE_BYTES:
            continue
        if inner := _WAYS_TO_WEIGHTS.get((message, number)):
            kept += [data[start:head], *_field(number, _hollow(inner, data, first, last))]
            start = last
        elif (message, number) == _WEIGHTS:
            kept.append(data[start:head])
            start, pointer = last, _pointer(first, last - first)
    return [*kept, data[start:end], pointer]


def _pointer(offset: int, length: int) -> bytes:
    proto = onnx.TensorProto(data_location=onnx.TensorProto.EXTERNAL)
    for key, value in {"location": OWN_FILE, "offset": offset, "length": length}.items():
        proto.external_data.add(key=key, value=str(value))
    return proto.SerializeToString()


def _fields(data: memoryview, at: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Each field's number, and where its tag starts, and its content starts and ends.

    It stops at any damage, which is left for protobuf to report.
    """
    while at < end:
        tag, first = _varint(data, at)
        if tag & 7 == 2:
            length, first = _varint(data, first)
        elif tag & 7 == 0:
            length = _varint(data, first)[1] - first
        else:
            length = _FIXED_SIZES.get(tag & 7, end)
        if first + length > end:
            return
        yield tag >> 3, at, first, first + length
        at = first + length


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    """A number in groups of 7 bits, and where it ends."""
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    return 0, len(data) + 1


def _field(number: int, content: Pieces) -> Pieces:
    """protobuf's length-delimited field: a tag, the length in groups of 7 bits, the content."""
    head, length = [number << 3 | 2], sum(map(len, content))
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return [bytes([*head, length]), *content]

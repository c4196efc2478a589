"""Attributes as plain, hashable Python values, and back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from onnx import AttributeProto, TensorProto, helper, numpy_helper

from engine.model.tensor import Array, Tensor

ReadTensor = Callable[[TensorProto], Array]


@dataclass(frozen=True)
class Opaque:
    """An attribute of a rare kind, carried along as it came."""

    serialized: bytes

    def __repr__(self) -> str:
        return "…"


def from_proto(proto: AttributeProto, read_tensor: ReadTensor = numpy_helper.to_array) -> Any:
    match proto.type:
        case AttributeProto.INT:
            return proto.i
        case AttributeProto.INTS:
            return tuple(proto.ints)
        case AttributeProto.FLOAT:
            return proto.f
        case AttributeProto.FLOATS if proto.floats:
            return tuple(proto.floats)
        case AttributeProto.STRING:
            return _text(proto.s)
        case AttributeProto.STRINGS if proto.strings:
            return tuple(map(_text, proto.strings))
        case AttributeProto.TENSOR:
            return Tensor(read_tensor(proto.t))
    return Opaque(proto.SerializeToString())


def to_proto(name: str, value: Any) -> AttributeProto:
    if isinstance(value, int):  # or a bool, which protobuf refuses
        return AttributeProto(name=name, type=AttributeProto.INT, i=int(value))
    if isinstance(value, Opaque):
        return AttributeProto.FromString(value.serialized)
    if isinstance(value, Tensor):
        return helper.make_attribute(name, value.to_proto())
    if isinstance(value, str):
        return helper.make_attribute(name, _bytes(value))
    if isinstance(value, tuple) and all(isinstance(each, int) for each in value):
        return AttributeProto(name=name, type=AttributeProto.INTS, ints=map(int, value))
    if isinstance(value, tuple) and isinstance(value[0], str):
        return helper.make_attribute(name, [_bytes(each) for each in value])
    return helper.make_attribute(name, value)


# Some ops keep binary data in strings; surrogateescape brings every byte back.
def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")

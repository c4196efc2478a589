"""What is known of a value before the model runs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import onnx

from engine.model import dims
from engine.model.broadcast import broadcast, broadcasts_into
from engine.model.dims import UNKNOWN, Size
from engine.model.tensor import Array, DType, numpy_type, onnx_type

MAX_CONTENT = 64

# Exporters give these names to dims that have nothing to do with each other.
_NO_NAME = re.compile(r"\W*|-\d+|none|null|unk(nown)?|dyn(amic)?|any", re.IGNORECASE)


class Shape(tuple[Any, ...]):
    """A tuple of sizes whose `==` and `!=` may be UNKNOWN."""

    __slots__ = ()

    def __eq__(self, other: object) -> Any:
        if not isinstance(other, tuple | list) or len(self) != len(other):
            return False
        if self is other:
            return True
        return all_of(a is b or a == b for a, b in zip(self, other, strict=True))

    def __ne__(self, other: object) -> Any:
        equal = self == other
        return UNKNOWN if equal is UNKNOWN else not equal

    __hash__ = tuple.__hash__

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return Shape(item) if isinstance(index, slice) else item

    def __repr__(self) -> str:
        return f"[{', '.join(map(repr, self))}]"

    @property
    def is_static(self) -> bool:
        return all(isinstance(size, int) for size in self)


class Fact(NamedTuple):
    dtype: DType | None = None
    shape: Shape | None = None
    content: tuple[Size, ...] | None = None  # the elements of a small integer tensor, flattened
    container: bytes | None = None  # the TypeProto of a sequence, optional or map

    def __str__(self) -> str:
        if self.container:
            return str(onnx.TypeProto.FromString(self.container).WhichOneof("value"))[:-5]
        dtype = "?" if self.dtype is None else "string" if self.dtype == object else self.dtype.name
        return dtype if self.shape is None else f"{dtype}{self.shape}"


NOTHING_KNOWN = Fact()


def all_of(truths: Iterable[Any]) -> Any:
    """`all` for three truth values."""
    result = True
    for truth in truths:
        if truth is UNKNOWN:
            result = UNKNOWN
        elif not truth:
            return False
    return result


def broadcast_shapes(*shapes: Sequence[Size]) -> Shape:
    result: list[Size] = []
    for shape in shapes:
        result = [broadcast(a, b) for a, b in zip_longest(result, shape[::-1], fillvalue=1)]
    return Shape(result[::-1])


def fits_into(small: Sequence[Size], big: Sequence[Size]) -> Any:
    """Whether broadcasting with the shape `small` leaves the shape `big` as it is."""
    pairs = zip(small[::-1], big[::-1], strict=False)
    return len(small) <= len(big) and all_of(broadcasts_into(a, b) for a, b in pairs)


def fact_of_array(array: Array) -> Fact:
    tracked = array.dtype.kind in "ib" and array.size <= MAX_CONTENT
    content = tuple(map(int, array.reshape(-1).tolist())) if tracked else None
    return Fact(array.dtype, Shape(array.shape), content)


def declared_fact(proto: onnx.TypeProto, name: str | None) -> Fact:
    """The type that a file states. Its shape counts only for the graph input `name`."""
    if not proto.HasField("tensor_type"):
        return Fact(container=without_shapes(proto)) if proto.WhichOneof("value") else Fact()
    tensor = proto.tensor_type
    known = tensor.elem_type in onnx.helper.get_all_tensor_dtypes()
    dtype = numpy_type(tensor.elem_type) if known else None
    if name is None or not tensor.HasField("shape"):
        return Fact(dtype)
    return Fact(dtype, Shape(_size(dim, name, axis) for axis, dim in enumerate(tensor.shape.dim)))


def dim_name(size: Size) -> str:
    """An input dim's own name, or `x[2]` if it has none."""
    return dims.spelling(size).removeprefix("?")


def without_shapes(proto: onnx.TypeProto) -> bytes:
    """Tensors in one sequence may differ in shape, so a symbol must not stand for them all."""
    copy = inner = onnx.TypeProto.FromString(proto.SerializeToString())
    while (kind := inner.WhichOneof("value")) in ("sequence_type", "optional_type"):
        inner = getattr(inner, kind).elem_type
    if kind == "tensor_type":
        inner.tensor_type.ClearField("shape")
    return copy.SerializeToString()


def type_proto(fact: Fact) -> onnx.TypeProto:
    if fact.container:
        return onnx.TypeProto.FromString(fact.container)
    if fact.dtype is None:
        return onnx.TypeProto()
    shape = fact.shape and [s if isinstance(s, int) else s.spelled() for s in fact.shape]
    return onnx.helper.make_tensor_type_proto(onnx_type(fact.dtype), shape)


def _size(dim: onnx.TensorShapeProto.Dimension, name: str, axis: int) -> Size:
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return dim.dim_value
    if _NO_NAME.fullmatch(dim.dim_param):
        return dims.symbol(f"?{name}[{axis}]")
    return dims.symbol(dim.dim_param)

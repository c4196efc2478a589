"""Ops that work on each element by itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from engine.counterexample.instance import Misfit
from engine.counterexample.node_maker import NodeMaker
from engine.counterexample.values import drawn
from engine.model import BINARY, onnx_type

Recipes = dict[Any, Callable[[NodeMaker], None]]

_CAST_TYPES = ("float16", "float64", "int32", "int64", "int8", "uint8", "int16", "bool")


def same_shapes(node: NodeMaker) -> None:
    node.operand(0, node.wish.shape)
    for index in range(1, len(node.part.inputs)):
        node.optional(index, node.wish.shape)


def smaller(node: NodeMaker, what: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    """A shape that broadcasts to `shape`."""
    way = node.pick(f"{what} shape", ("scalar", "same", "same", "channels", "one axis", "some"))
    if way in ("scalar", "same") or not shape:
        return shape if way == "same" else ()
    if way == "some":
        kept = [axis for axis in range(len(shape)) if node.pick(f"{what} keeps {axis}", (0, 1))]
    else:
        kept = [1 if way == "channels" else node.pick(f"{what} axis", range(len(shape)))]
    ones = tuple(size if axis in kept else 1 for axis, size in enumerate(shape))
    return ones[node.pick(f"{what} drops", range(min([*kept, len(shape)]) + 1)) :]


def broadcasting(node: NodeMaker, what: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    """A shape that broadcasts with `shape`, and may enlarge it."""
    way = node.pick(f"{what} grows", ("",) * 6 + ("ones", "rank"))
    if way == "ones":
        return tuple(
            node.size(f"{what} {i}") if size == 1 else size for i, size in enumerate(shape)
        )
    return (node.size(what), *[1] * len(shape)) if way else smaller(node, what, shape)


def binary(node: NodeMaker) -> None:
    count = {"Where": 3}.get(node.kind, 2)
    first, *others = node.by_rigidity(
        node.count() if node.schema and node.schema.variadic else count
    )
    shape = node.operand(first, node.wish.shape).shape
    for index in others:
        is_op = any(hasattr(each, "kinds") for each in node.part.inputs[-1].walk())
        alike = is_op and node.pick(f"{index} alike", (1, 1, 1, 0))
        exponent = node.inputs[first] if node.kind == "Pow" else None
        wished = shape if alike else broadcasting(node, f"operand {index}", shape)
        made = node.operand(index, wished, exponent and exponent.dtype)
        try:
            shape = np.broadcast_shapes(shape, made.shape)
        except ValueError as error:
            raise Misfit from error


def prelu(node: NodeMaker) -> None:
    x = node.operand(0, node.wish.shape)
    slope = node.operand(1, smaller(node, "slope", x.shape))
    if slope.rank > x.rank or any(
        s not in (1, n) for s, n in zip(slope.shape[::-1], x.shape[::-1], strict=False)
    ):
        raise Misfit


def clip(node: NodeMaker) -> None:
    x = node.operand(0, node.wish.shape)
    numbers = [node.builder.number(f"{node.label} {name}") for name in ("min", "max")]
    for name, number in zip(("min", "max"), sorted(numbers), strict=True):
        node.setting(name, drawn([number], (), x.dtype, "").item(), optional=True, dtype=x.dtype)


def cast(node: NodeMaker) -> None:
    source = node.builder.dtype(f"{node.label} from", _CAST_TYPES)
    if node.pick("round trip", (0, 0, 1)):
        source = node.builder.dtype("result")
    node.operand(0, node.wish.shape, source)
    other = node.builder.dtype(f"{node.label} to", _CAST_TYPES)
    target = node.pick("target", (node.wish.dtype, node.wish.dtype, node.wish.dtype, other))
    if node.kind == "Cast":
        node.setting("to", onnx_type(target))
    else:
        node.operand(1, (), target)


def dropout(node: NodeMaker) -> None:
    node.operand(0, node.wish.shape)
    node.setting("ratio", node.pick("ratio", (0.5, 0.0)), optional=True, dtype=np.float32)
    node.setting(
        "training_mode", node.pick("training", (False, True)), optional=True, dtype=np.bool_
    )


def quantise(node: NodeMaker) -> None:
    integers = np.dtype(node.pick("integers", (np.uint8, np.int8)))
    x = node.operand(0, node.wish.shape, None if node.kind == "QuantizeLinear" else integers)
    node.operand(1, (), np.dtype(np.float32), node.pick("scale", (1, 0.5, 2, 0.1)))
    integers = integers if node.kind == "QuantizeLinear" else x.dtype
    node.optional(2, (), integers, node.pick("zero point", (0, 3, 100)))


RECIPES: Recipes = {
    BINARY | {"Where"}: binary,
    "PRelu": prelu,
    "Clip": clip,
    "Cast CastLike": cast,
    "Dropout": dropout,
    "QuantizeLinear DequantizeLinear": quantise,
}

"""Recognise a causal mask, however it is computed."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from engine import Array, Shape, Value, same
from engine.model import RESHAPING
from rules.positions import DEEPEST, broadcast_grid, combined, long_axes

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "And": np.logical_and,
    "Equal": np.equal,
    "Mul": np.multiply,
    "Not": np.logical_not,
    "Sub": np.subtract,
    "Where": np.where,
}
_ORDERS: dict[str, Callable[..., Any]] = {
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
}


class Triangle(NamedTuple):
    """Square matrices that hold one number up to the diagonal, and another above it."""

    lower: Any
    upper: Any


def triangle_of(value: Value, depth: int = DEEPEST) -> Triangle | None:
    shape, kind = value.fact.shape, value.op_type
    if shape is None or not depth:
        return None
    if (fill := _fill_of(value)) is not None:
        return Triangle(fill, fill)
    if len(shape) < 2 or not same(shape[-1], shape[-2]):
        return None
    if value.array is not None:
        return _of_array(value.array)
    if kind in _ORDERS:
        return _of_comparison(value)
    if kind == "Trilu":
        return _of_trilu(value)
    if kind in _FUNCTIONS:
        operands = [_operand(each, shape, depth) for each in value.look_through()]
        sides = zip(*filter(None, operands), strict=True)
        return Triangle(*(_FUNCTIONS[kind](*side) for side in sides)) if all(operands) else None
    if kind in RESHAPING or kind in ("Cast", "Expand"):
        inner = _operand(value.look_through()[0], shape, depth)
        return inner and Triangle(*np.array(inner).astype(value.dtype))
    if kind == "Slice" and _keeps_top_left(value):
        return triangle_of(value.look_through()[0], depth - 1)
    return None


def _fill_of(value: Value) -> Any:
    fill, spreaders = value.fill()
    if fill is not None:
        value.site.looked_through += spreaders
    return fill


def _operand(value: Value, shape: Shape, depth: int) -> Triangle | None:
    """The triangle of an operand, unless broadcasting it to `shape` would move the diagonal."""
    found = triangle_of(value, depth - 1)
    return (
        found if found and (found.lower == found.upper or value.shape[-2:] == shape[-2:]) else None
    )


def _keeps_top_left(cut: Value) -> bool:
    starts, steps = cut.inputs[1].fact.content, cut.inputs[4:]
    is_dense = not any(steps) or set(steps[0].fact.content or [0]) == {1}
    return starts is not None and set(starts) == {0} and is_dense


def _of_array(array: Array) -> Triangle | None:
    if not array.size:
        return None
    found = Triangle(array.flat[0], array.flat[array.shape[-1] - 1])
    return found if (array == np.where(np.tri(array.shape[-1]), *found)).all() else None


def _of_trilu(value: Value) -> Triangle | None:
    source, *offset = value.look_through()
    fill, diagonal = _fill_of(source), offset[0].fact.content if any(offset) else (0,)
    if fill is None or diagonal is None or not same(diagonal[0], value.upper):
        return None
    zero = np.zeros_like(fill)
    return Triangle(zero, fill) if value.upper else Triangle(fill, zero)


def _of_comparison(value: Value) -> Triangle | None:
    """Of a column's number with a row's."""
    a, b = (broadcast_grid(each, value.shape) for each in value.look_through())
    gap = combined("Sub", a, b) if a and b else None
    if not (gap and long_axes(value.shape) and Shape((gap.start, *gap.steps)).is_static):
        return None
    *others, down, right = gap.steps
    if any(others) or down != -right:
        return None
    on, above = (_ORDERS[value.op_type](each, 0) for each in (gap.start, gap.start + right))
    return Triangle(on, above) if on != above else None

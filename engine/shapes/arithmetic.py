"""Shape formulas of element-wise ops and reductions, and arithmetic on shape vectors."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np

from engine.model import (
    MAX_CONTENT,
    UNKNOWN,
    DType,
    Fact,
    Shape,
    Size,
    broadcast_shapes,
    dims,
    is_float,
    numpy_type,
)
from engine.shapes.operands import NotKnown, Operands

_BOOL = np.dtype(bool)
_COMPARISONS = {
    "Equal": operator.eq,
    "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
    "Less": operator.lt,
    "LessOrEqual": operator.le,
}


def _quotient(a: Size, b: Size, nonzero: Collection[Size] = ()) -> Any:
    """Integer Div rounds toward zero, which is rounding down only for what is not negative."""
    exact = dims.divide(a, b)
    if exact is not None:
        return exact
    is_natural = dims.lower_bound(a, nonzero) >= 0
    return a // b if isinstance(b, int) and b > 0 and is_natural else UNKNOWN


def _remainder(a: Size, b: Size) -> Any:
    """Both kinds of Mod agree on what is not negative."""
    return a - a // b * b if isinstance(b, int) and b > 0 and a >= 0 else UNKNOWN


_OF_ONE: dict[str, Callable[[Any], Any]] = {
    "Abs": lambda size: size if size >= 0 else -size if size < 0 else UNKNOWN,
    "Neg": operator.neg,
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": _quotient,
    "Mod": _remainder,
    "Max": dims.maximum,
    "Min": dims.minimum,
    **_COMPARISONS,
}


def like_input(node: Operands) -> Fact:
    dtype, shape, content, _ = node[0]
    function = _OF_ONE.get(node.node.op_type)
    if function is None or content is None:
        return Fact(dtype, shape)
    return Fact(dtype, shape, _representable([*map(function, content)], dtype))


def binary(node: Operands) -> Fact:
    op_type = node.node.op_type
    dtype = _BOOL if op_type in _COMPARISONS else node[0].dtype
    if any(node[index].shape is None for index in node.indices):
        return Fact(dtype)
    shape = broadcast_shapes(*map(node.shape, node.indices))
    if op_type in _ARITHMETIC and len(node.indices) == 2 and _is_small(shape):
        a, b = node.elements(0), node.elements(1)
        if a is not None and b is not None:
            divide = partial(_quotient, nonzero=node.nonzero)
            function = divide if op_type == "Div" else _ARITHMETIC[op_type]
            results = [function(x, y) for x, y in np.broadcast(a, b)]
            return Fact(dtype, shape, _representable(results, dtype))
    return Fact(dtype, shape)


def where(node: Operands) -> Fact:
    shape = broadcast_shapes(*map(node.shape, node.indices))
    flags, a, b = map(node.elements, node.indices)
    if flags is None or a is None or b is None or not _is_small(shape):
        return Fact(node[1].dtype, shape)
    return Fact(node[1].dtype, shape, tuple(x if f else y for f, x, y in np.broadcast(flags, a, b)))


def cast(node: Operands) -> Fact:
    to = node.node.attrs.get("to")
    dtype = node[1].dtype if to is None else numpy_type(to)
    content = node[0].content
    return Fact(dtype, node[0].shape, None if content is None else _representable(content, dtype))


def reduce(node: Operands) -> Fact:
    shape = node.shape()
    axes = node.axes(len(shape), default=())
    if not axes and node.setting("noop_with_empty_axes"):
        return node.result(shape)
    reduced = axes or range(len(shape))
    if node.setting("keepdims"):
        kept = [1 if axis in reduced else size for axis, size in enumerate(shape)]
    else:
        kept = [size for axis, size in enumerate(shape) if axis not in reduced]
    dtype, _, content, _ = node[0]
    if node.node.op_type == "ReduceProd" and content and len(shape) == 1:
        return Fact(dtype, Shape(kept), _representable([dims.product(content)], dtype))
    return node.result(kept)


def arange(node: Operands) -> Fact:
    if node[0].dtype is not None and is_float(node[0].dtype):
        return node.result([_float_range_length(node)])
    bounds = [node.elements(index) for index in node.indices]
    if any(each is None for each in bounds):
        raise NotKnown
    start, limit, delta = (each.item() for each in bounds if each is not None)
    if not isinstance(delta, int) or delta <= 0:
        raise NotKnown
    return node.result([dims.maximum((limit - start + delta - 1) // delta, 0, node.nonzero)])


def _float_range_length(node: Operands) -> Size:
    """Runtimes differ in how wide they subtract, which may move the last element over the limit."""
    bounds = [tensor.array for name in node.node.inputs if (tensor := node.constant(name))]
    if len(bounds) == 3:
        start, limit, delta = bounds
        spans = (limit.item() - start.item(), (limit - start).item())
        lengths = {max(math.ceil(span / delta.item()), 0) for span in spans}
        if len(lengths) == 1:
            return lengths.pop()
    return node.unknown_size(0)


def _is_small(shape: Shape) -> bool:
    return shape.is_static and dims.product(shape) <= MAX_CONTENT


def _representable(values: Any, dtype: DType | None) -> tuple[Size, ...] | None:
    """The values, if `dtype` holds them all. A tensor's size is taken to fit in 32 bits."""
    if dtype is None or dtype.kind not in "ib":
        return None
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for value in values:
        if isinstance(value, dims.Dim):
            of_sizes = all(each.kind != "value" for each in value.symbols)
            if not (dtype.itemsize == 8 or (dtype.itemsize == 4 and of_sizes)):
                return None
            if any(abs(factor) > high // 2 for factor in value.terms.values()):
                return None  # as in N + INT64_MAX, which wraps round
            if len(value.terms) > MAX_CONTENT or max(map(len, value.terms)) > MAX_CONTENT:
                return None
        elif value is UNKNOWN or not low <= value <= high:
            return None
    return tuple(value if isinstance(value, dims.Dim) else int(value) for value in values)

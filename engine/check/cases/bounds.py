"""What the graph guarantees of a value: a Sigmoid is in 0 to 1, a size is not negative."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from engine.model import RESHAPING, DType, Graph, Node, is_float, setting

_DEPTH = 8
_MOST_READ = 4096  # elements of a constant
_LONGEST = 2**31 - 1


class Bounds(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    whole: bool = False  # only integers, whatever the type

    def __and__(self, other: Bounds) -> Bounds:
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Bounds(low, high, self.whole or other.whole) if low <= high else self


ANY, _NOT_NEGATIVE, _UNIT, _SIGNED_UNIT = Bounds(), Bounds(0), Bounds(0, 1), Bounds(-1, 1)

_FIXED = {
    kind: bounds
    for kinds, bounds in {
        "Sigmoid HardSigmoid Softmax": _UNIT,
        "Tanh Sin Cos Erf Softsign LpNormalization": _SIGNED_UNIT,
        "Exp Sqrt Softplus ReduceL1 ReduceL2 ReduceSumSquare Acos Acosh": _NOT_NEGATIVE,
        "Shape Size NonZero ArgMax ArgMin": Bounds(0, _LONGEST, True),
        "Hardmax": Bounds(0, 1, True),
        "Sign": Bounds(-1, 1, True),
        "Cosh": Bounds(1),
        "LogSoftmax": Bounds(high=0),
        "Atan Asin": Bounds(-math.pi / 2, math.pi / 2),
    }.items()
    for kind in kinds.split()
}
_PICKING = RESHAPING | {"Identity", "Transpose", "Slice", "Expand", "Tile", "Split", "Compress"}
_PICKING |= {"Gather", "GatherElements", "GatherND", "DepthToSpace", "SpaceToDepth"}
_PICKING |= {"ReduceMax", "ReduceMin", "MaxPool", "GlobalMaxPool", "TopK"}


def bounds_of(graph: Graph, name: str) -> Bounds:
    """From the few nodes above the value. What they leave open is only limited by its type."""
    known: dict[str, Bounds] = {}

    def look(value: str, depth: int) -> Bounds:
        if value not in known:
            node, dtype = graph.producer(value), graph.fact(value).dtype
            found = ANY
            if node and depth and (node.outputs[0] == value or node.kind == "Split"):
                found = _of_node(graph, node, lambda index: look(node.inputs[index], depth - 1))
            known[value] = _stored(found, dtype)
        return known[value]

    return look(name, _DEPTH)


def of_type(dtype: DType | None) -> Bounds:
    if dtype is None or dtype.kind not in "iub":
        return ANY
    if dtype.kind == "b":
        return Bounds(0, 1, True)
    return Bounds(int(np.iinfo(dtype).min), int(np.iinfo(dtype).max), True)


def _stored(bounds: Bounds, dtype: DType | None) -> Bounds:
    """An integer that may leave its type's range wraps around, and can then be anything."""
    room = of_type(dtype)
    if not room.low <= bounds.low <= bounds.high <= room.high:
        return room
    return _rounded(bounds) if room.whole else bounds


def _of_node(graph: Graph, node: Node, operand: Callable[[int], Bounds]) -> Bounds:
    kind, count = node.kind, len(node.inputs)
    if node.tensor:
        return _of_array(node.tensor.array)
    if kind in _FIXED:
        return _FIXED[kind]
    if kind in _PICKING or kind in ("Cast", "CastLike"):
        return operand(0)
    if kind in ("Mul", "Pow") and _is_square(graph, node):
        return _product(_magnitude(operand(0)), _magnitude(operand(0)))
    match kind:
        case "ConstantOfShape":
            fill = setting(node, "value", graph.opsets, graph.constant)
            return _of_array(np.asarray(getattr(fill, "array", 0 if fill is None else fill)))
        case "Concat" | "Where":
            return _either([operand(index) for index in range(kind == "Where", count)])
        case "ReduceMean" | "GlobalAveragePool":
            return operand(0)._replace(whole=False)
        case "ReduceSum" | "CumSum":
            low, high, whole = operand(0)
            return Bounds(0 if low >= 0 else -math.inf, 0 if high <= 0 else math.inf, whole)
        case "Floor" | "Ceil" | "Round":
            return _rounded(operand(0))
        case "Abs":
            return _magnitude(operand(0))
        case "Neg":
            return _negative(operand(0))
        case "Relu":
            return _extreme(max, [operand(0), Bounds(0, 0, True)])
        case "Max" | "Min":
            return _extreme(max if kind == "Max" else min, [operand(i) for i in range(count)])
        case "Clip":
            return _clipped(node, operand)
        case "Add" | "Sub":
            a, b = operand(0), operand(1) if kind == "Add" else _negative(operand(1))
            return Bounds(a.low + b.low, a.high + b.high, a.whole and b.whole)
        case "Mul":
            return _product(operand(0), operand(1))
        case "Div" | "Reciprocal" if (divisor := operand(count - 1)).low >= 0:
            inverse = Bounds(
                1 / divisor.high if divisor.high else 0,
                1 / divisor.low if divisor.low else math.inf,
            )
            return _product(operand(0), inverse) if kind == "Div" else inverse
        case "Mod" if not node.attrs.get("fmod") and (divisor := operand(1)).low > 0:
            return Bounds(0, divisor.high - divisor.whole, divisor.whole)
        case "Range" if (start := operand(0)).low >= 0 and (delta := operand(2)).low > 0:
            return Bounds(start.low, max(start.low, operand(1).high), start.whole and delta.whole)
    return ANY


def _of_array(array: np.ndarray) -> Bounds:
    if not 0 < array.size <= _MOST_READ or not (array.dtype.kind in "iub" or is_float(array.dtype)):
        return ANY
    if array.dtype.kind in "iub":
        return Bounds(int(array.min()), int(array.max()), True)
    wide = array.astype(np.float64)
    if not np.isfinite(wide).all():
        return ANY
    return Bounds(float(wide.min()), float(wide.max()), not (wide % 1).any())


def _is_square(graph: Graph, node: Node) -> bool:
    if node.kind == "Mul":
        return node.inputs[0] == node.inputs[1]
    exponent = graph.constant(node.inputs[1])
    return exponent is not None and bool((exponent.array == 2).all())


def _clipped(node: Node, operand: Callable[[int], Bounds]) -> Bounds:
    bounds = operand(0)
    for index, name, pick in ((1, "min", max), (2, "max", min)):
        if name in node.attrs:
            bounds = _extreme(pick, [bounds, _of_array(np.array(node.attrs[name]))])
        elif any(node.inputs[index : index + 1]):
            bounds = _extreme(pick, [bounds, operand(index)])
    return bounds


def _either(options: Sequence[Bounds]) -> Bounds:
    lows, highs, wholes = zip(*options, strict=True)
    return Bounds(min(lows), max(highs), all(wholes))


def _extreme(pick: Callable[..., float], operands: Sequence[Bounds]) -> Bounds:
    lows, highs, wholes = zip(*operands, strict=True)
    return Bounds(pick(lows), pick(highs), all(wholes))


def _negative(bounds: Bounds) -> Bounds:
    return Bounds(-bounds.high, -bounds.low, bounds.whole)


def _magnitude(bounds: Bounds) -> Bounds:
    low, high, whole = bounds
    return Bounds(max(low, -high, 0), max(-low, high), whole)


def _product(a: Bounds, b: Bounds) -> Bounds:
    corners = [x * y if x and y else 0 for x in a[:2] for y in b[:2]]
    return Bounds(min(corners), max(corners), a.whole and b.whole)


def _rounded(bounds: Bounds) -> Bounds:
    low, high, _ = bounds
    low, high = (
        (math.floor(low) if low > -1e300 else low),
        (math.ceil(high) if high < 1e300 else high),
    )
    return Bounds(low, high, True)

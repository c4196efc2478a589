"""Cutting and broadcasting."""

from itertools import pairwise

import numpy as np

from engine import Draft, Shape, Value, need, op, rule
from rules.helpers import need_free_broadcast

MAX_WIDENED_BYTES = 2**20


@rule("[*ys] = Split(x, opt(_), axis=axis)", lowering=True)
def lower_split(x: Value, axis: int, ys: list[Value]) -> list[Draft]:
    """Each part of a Split is a Slice."""
    need(
        all(ys) and Shape(y.shape[axis] for y in ys).is_static,
        "each part must have a name and a fixed size",
        says="each part has a fixed size",
    )
    edges = np.cumsum([0, *(y.shape[axis] for y in ys)]).tolist()
    return [op.Slice(x, starts=[a], ends=[b], axes=[axis % x.rank]) for a, b in pairwise(edges)]


@rule("y = (binary | PRelu | Where)(*operands)")
def broadcast_constant(operands: list[Value], y: Value) -> Draft:
    """A constant can be stored at the result's shape, for targets that do not broadcast."""
    narrow = {k: k.array for k in operands if k.array is not None and not k.shape == y.shape}
    need(
        narrow,
        "an operand must be a constant that is smaller than the result",
        says="the constants {list(narrow)} are smaller than the result",
    )
    need(
        y.shape.is_static, "a constant has a fixed shape", says="{y} has the fixed shape {y.shape}"
    )
    need_free_broadcast(y)
    size = y.size * sum(array.itemsize for array in narrow.values())
    need(
        size < MAX_WIDENED_BYTES,
        "the file must not grow much",
        says="the new constants take only {size} bytes",
        routine=True,
    )
    widened = {k: np.broadcast_to(array, y.shape).copy() for k, array in narrow.items()}
    return y.op(*(widened.get(each, each) for each in operands), **y.attrs)

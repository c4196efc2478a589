"""A node's operands, and the elements at fault, in words."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from engine.check import Activations, Unavailable
from engine.diagnosis.fault import Operand
from engine.model import ELEMENTWISE, Array, Graph, Node, fact_of_array, is_float

_MOST_LISTED = 8


def is_floats(value: Any) -> bool:
    return isinstance(value, np.ndarray) and is_float(value.dtype)


def first_not_finite(value: Any) -> tuple[int, ...] | None:
    """The index of the first NaN, or else of the first infinity."""
    if not is_floats(value) or np.isfinite(value).all():
        return None
    wrong = nans if (nans := np.isnan(value)).any() else np.isinf(value)
    return tuple(map(int, np.unravel_index(wrong.argmax(), value.shape)))


def operand_values(activations: Activations, node: Node) -> dict[str, Any]:
    """Those that can be had."""
    values: dict[str, Any] = {}
    for name in filter(None, node.inputs):
        with suppress(Unavailable):
            values |= activations.get([name], node.scope)
    return values


def operands(graph: Graph, node: Node, values: Mapping[str, Any]) -> list[Operand]:
    found = []
    for name in filter(None, node.inputs):
        value, shown = values.get(name), graph.file_names.get(name, name)
        if isinstance(value, np.ndarray):
            found.append(Operand(shown, str(fact_of_array(value)), _summary(value)))
        else:
            found.append(Operand(shown, str(graph.fact(name))))
    return found


def how_it_arises(node: Node, values: Mapping[str, Any], result: Array) -> str:
    """Such as "Log of 0 at [0, 3] gives -inf"."""
    index = first_not_finite(result) or ()
    place, made = f" at {list(index)}" * bool(index), _number(result[index])
    count = f" ({np.count_nonzero(~np.isfinite(result)):,} of {result.size:,} are not finite)"
    given = [values[name] for name in node.inputs if name in values]
    if node.kind in ELEMENTWISE and all(_reaches(each, result) for each in given):
        numbers = " and ".join(_number(np.broadcast_to(v, result.shape)[index]) for v in given)
        return f"{node.op_type} of {numbers}{place} gives {made}{count * (result.size > 1)}"
    return f"{node.op_type} gives {made}{place}{count * (result.size > 1)}"


def _reaches(operand: Array, result: Array) -> bool:
    sizes = zip(operand.shape[::-1], result.shape[::-1], strict=False)
    return operand.ndim <= result.ndim and all(own in (1, size) for own, size in sizes)


def _number(value: Any) -> str:
    return "NaN" if value != value else f"{float(value):.6g}"


def _summary(array: Array) -> str:
    if not array.size or not (array.dtype.kind in "iub" or is_float(array.dtype)):
        return ""
    word = _number if is_float(array.dtype) else str
    if array.size <= _MOST_LISTED:
        listed = ", ".join(map(word, array.flat))
        return f"[{listed}]" if array.ndim else listed
    finite = array[np.isfinite(array)]
    parts = [f"from {word(finite.min())} to {word(finite.max())}"] if finite.size else []
    counts = {"NaN": np.isnan(array).sum(), "infinite": np.isinf(array).sum()}
    return ", ".join([*parts, *(f"{n:,} {what}" for what, n in counts.items() if n)])

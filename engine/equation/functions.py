"""The functions and the element types that an equation may name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from engine.errors import CannotTell, Decline, InvalidRewrite
from engine.model import Dim, DType, Shape, all_of, broadcast_shapes, fits_into, is_float
from engine.pattern import MAX_WORK, Value, any_of, everywhere

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES: dict[str, DType] = {
    "bfloat16": np.dtype(ml_dtypes.bfloat16),
    **{name: np.dtype(name) for name in ("bool", "float16", "float32", "float64", *_INTEGERS)},
}


def _numbers(items: Any) -> Any:
    if items is None:
        raise Decline("a setting or an input that is needed here is left out")
    if isinstance(items, Value):
        raise CannotTell(f"cannot tell the numbers in {items} before the model runs")
    for item in items if isinstance(items, list | tuple) else [items]:
        if isinstance(item, Dim):
            raise CannotTell(f"cannot tell the size {item} before the model runs")
        if isinstance(item, list | tuple | np.ndarray) and item is not items and np.ndim(item):
            raise InvalidRewrite("expected a list of single numbers")
    return items


def _list(items: Any) -> Shape:
    if len(_numbers(items)) > MAX_WORK or getattr(items, "ndim", 1) != 1:
        raise Decline(f"expected a list of at most {MAX_WORK:,} numbers")
    return Shape(items.tolist() if isinstance(items, np.ndarray) else items)


def _extreme(pick: Callable[[Any], Any]) -> Callable[..., Any]:
    def extreme(*numbers: Any) -> Any:
        items = _numbers(numbers[0] if len(numbers) == 1 else numbers)
        if np.size(items) == 0:
            raise Decline("an empty list has no smallest or largest number")
        return pick(items).item()

    return extreme


def _on_numbers(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda numbers: function(_numbers(numbers))


def _truths(combine: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A comparison of arrays is one truth value already."""
    return lambda items: combine(map(everywhere, items if isinstance(items, tuple) else [items]))


def _any(items: Any) -> Any:
    return bool(items.any()) if isinstance(items, np.ndarray) else _truths(any_of)(items)


def _dtype(thing: Any) -> DType:
    return thing if isinstance(thing, np.dtype) else thing.dtype


def _length(items: Any) -> int:
    if items is None or (isinstance(items, np.ndarray) and items.ndim == 0):
        raise Decline("len needs a list, but got a scalar or something that is left out")
    return len(items)


def _reshape(constant: Any, shape: Any) -> Any:
    try:
        return np.reshape(_numbers(constant), _list(shape))
    except ValueError as error:
        raise Decline(str(error)) from error


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "len": _length,
    "range": lambda *bounds: _list(range(*_numbers(bounds))[: MAX_WORK + 1]),
    "sorted": lambda items: Shape(sorted(_list(items))),
    "reversed": lambda items: Shape(items[::-1]) if isinstance(items, tuple) else items[::-1],
    "argsort": lambda items: _list(np.argsort(_list(items))),
    "all": _truths(all_of),
    "any": _any,
    "min": _extreme(np.min),
    "max": _extreme(np.max),
    "sum": _on_numbers(lambda items: np.sum(items).item()),
    "abs": _on_numbers(np.abs),
    "sqrt": _on_numbers(np.sqrt),
    "isfinite": _on_numbers(lambda items: bool(np.isfinite(items).all())),
    "reshape": _reshape,
    "is_float": lambda thing: is_float(_dtype(thing)),
    "fits_into": fits_into,
    "broadcast_shapes": broadcast_shapes,
}

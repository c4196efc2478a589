"""Edge values for a step's operands. Real activations rarely hold an all-zero row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from engine.check.sides import data_inputs
from engine.model import ELEMENTWISE, is_float
from engine.runtime import Fragment

LARGE = "probe: large values"
_PERIOD = 4099  # a prime, so that no two rows of a tensor start alike
_RNG = np.random.default_rng(0)
_PATTERNS = {
    "probe: zeros": np.zeros(_PERIOD, np.float32),
    "probe: ties": _RNG.integers(-1, 3, _PERIOD).astype(np.float32),
    LARGE: _RNG.standard_normal(_PERIOD, np.float32) * 1000,
}
# From this input on, the op's floats decide how large its result is.
_SIZES_FROM = {"Range": 0, "OneHot": 1, "Resize": 1, "Upsample": 1}
# Elsewhere an integer may be a size, an index or a divisor.
_TAKE_ANY_INTEGER = (ELEMENTWISE | {"Identity"}) - {"Div", "Mod", "Pow"}
_EXPONENTIALS = {"Exp", "Sinh", "Cosh", "Softmax"}


def probes(
    fragment: Fragment, other: Fragment, real: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """Input sets like `real`, with other numbers in the float tensors and in integer data."""
    if fragment.bodies or not data_inputs(other) <= data_inputs(fragment):
        return {}  # the other side reads values that would no longer go with the probe
    sizes = {n for node in fragment.nodes for n in node.inputs[_SIZES_FROM.get(node.kind, 99) :]}
    names = [
        name
        for name in fragment.inputs
        if isinstance(real[name], np.ndarray) and is_float(real[name].dtype) and name not in sizes
    ]
    names += _integer_data(fragment, other)
    if not names:
        return {}
    return {
        label: {**real, **{name: _like(real[name], pattern, i) for i, name in enumerate(names)}}
        for label, pattern in _PATTERNS.items()
    }


def overflowed(fragment: Fragment, label: str, result: Any) -> bool:
    """Whether the probe took an exponential out of range, so that `result` is no yardstick."""
    if label != LARGE or not any(node.kind in _EXPONENTIALS for node in fragment.nodes):
        return False
    is_floats = isinstance(result, np.ndarray) and is_float(result.dtype)
    return is_floats and not np.isfinite(result).all()


def _integer_data(fragment: Fragment, other: Fragment) -> list[str]:
    """The signed integer inputs of plain arithmetic, of whose values a rule can know nothing."""
    if any(node.kind not in _TAKE_ANY_INTEGER for node in (*fragment.nodes, *other.nodes)):
        return []
    return [
        name
        for name, fact in fragment.input_facts.items()
        if fact.dtype is not None and fact.dtype.kind == "i" and fact.content is None
    ]


def _like(array: Any, pattern: Any, index: int) -> Any:
    start = 577 * index % (_PERIOD // 2)
    values = pattern[start : start + array.size]
    if values.size < array.size:
        values = np.resize(np.roll(pattern, -start), array.size)
    if array.dtype == np.float16 and pattern is _PATTERNS[LARGE]:
        values = values / 32  # whose squares still fit
    elif array.dtype == np.int8:
        values = values.clip(-128, 127)
    return values.astype(array.dtype, copy=False).reshape(array.shape)

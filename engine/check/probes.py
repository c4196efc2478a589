"""Edge values for a step's operands. Real activations rarely hold an all-zero row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from engine.check.sides import float_inputs
from engine.model.tensor import is_float
from engine.runtime.fragment import Fragment

_PERIOD = 4099  # a prime, so that no two rows of a tensor start alike
_RNG = np.random.default_rng(0)
_PATTERNS = {
    "probe: zeros": np.zeros(_PERIOD, np.float32),
    "probe: ties": _RNG.integers(-1, 3, _PERIOD).astype(np.float32),
    "probe: large values": _RNG.standard_normal(_PERIOD, np.float32) * 1000,
}
# From this input on, the op's floats decide how large its result is.
_SIZES_FROM = {"Range": 0, "OneHot": 1, "Resize": 1, "Upsample": 1}


def probes(
    fragment: Fragment, other: Fragment, real: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """Input sets like `real`, with other numbers in the float tensors."""
    if fragment.bodies or not float_inputs(other) <= float_inputs(fragment):
        return {}  # the other side reads values that would no longer go with the probe
    sizes = {n for node in fragment.nodes for n in node.inputs[_SIZES_FROM.get(node.kind, 99) :]}
    names = [
        name
        for name in fragment.inputs
        if isinstance(real[name], np.ndarray) and is_float(real[name].dtype) and name not in sizes
    ]
    if not names:
        return {}
    return {
        label: {**real, **{name: _like(real[name], pattern, i) for i, name in enumerate(names)}}
        for label, pattern in _PATTERNS.items()
    }


def _like(array: Any, pattern: Any, index: int) -> Any:
    start = 577 * index % (_PERIOD // 2)
    values = pattern[start : start + array.size]
    if values.size < array.size:
        values = np.resize(np.roll(pattern, -start), array.size)
    if array.dtype == np.float16 and pattern is _PATTERNS["probe: large values"]:
        values = values / 32  # whose squares still fit
    return values.astype(array.dtype, copy=False).reshape(array.shape)

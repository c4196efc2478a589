"""The table of what ops compute. An element is a `Bits` or a `Real`; a tensor is an array of them.

An elementwise op that is not listed is an uninterpreted function. An op that ONNX defines by other
ops, such as Gelu, means what its definition does, over the reals. See also `tensor_meanings.py`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from engine.model import Array

Settings = dict[str, Any]  # the attributes with their defaults, "opset", and inputs such as axes
Meaning = Callable[..., Any]

# Ops that only move data, with the operands that they move (None: all). They need no meaning, as
# onnxruntime runs them on a tensor of indices.
MOVING: dict[str, tuple[int, ...] | None] = {
    "Concat": None,
    "Pad": (0, 2),
    **dict.fromkeys(("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"), (0,)),
    **dict.fromkeys(("Expand", "Tile", "Slice", "Split", "Trilu", "Resize", "Dropout"), (0,)),
    **dict.fromkeys(("Gather", "GatherElements", "GatherND", "DepthToSpace", "SpaceToDepth"), (0,)),
}


def _not(a: Any) -> Any:
    return a.pick(a.like(0), 1)


def _or(a: Any, b: Any) -> Any:
    return a.pick(a, b)


def _clip(s: Settings, x: Any, low: Any = None, high: Any = None) -> Any:
    low, high = (s.get(n) if given is None else given for n, given in (("min", low), ("max", high)))
    x = x if low is None else x.max(low)
    return x if high is None else x.min(high)


def _power(x: Any, y: Any) -> Any:
    if y.constant in range(1, 9):
        return reduce(operator.mul, [x] * int(y.constant))
    return x.call("Sqrt") if y.constant == 0.5 else x.call("Pow", y)


def _sigmoid(x: Any) -> Any:
    return x.like(1) / ((-x).call("Exp") + 1)


# Elementwise, and true bit for bit.
EXACT: dict[str, Meaning] = {
    "Add": lambda s, a, b: a + b,
    "Sub": lambda s, a, b: a - b,
    "Mul": lambda s, a, b: a * b,
    "Div": lambda s, a, b: a / b,
    "Neg": lambda s, x: -x,
    "Abs": lambda s, x: x.abs(),
    "Sign": lambda s, x: x.sign(),
    "Floor": lambda s, x: x.floor(),
    "Ceil": lambda s, x: -(-x).floor(),
    "Round": lambda s, x: x.round(),
    "Relu": lambda s, x: x.max(0),
    "Max": lambda s, *xs: reduce(lambda a, b: a.max(b), xs),
    "Min": lambda s, *xs: reduce(lambda a, b: a.min(b), xs),
    "Clip": _clip,
    "Equal": lambda s, a, b: a.equal(b),
    "Less": lambda s, a, b: a.less(b),
    "Greater": lambda s, a, b: b.less(a),
    "LessOrEqual": lambda s, a, b: _or(a.less(b), a.equal(b)),
    "GreaterOrEqual": lambda s, a, b: _or(b.less(a), a.equal(b)),
    "IsNaN": lambda s, x: x.is_nan(),
    "Not": lambda s, a: _not(a),
    "And": lambda s, a, b: a.pick(b, 0),
    "Or": lambda s, a, b: _or(a, b),
    "Xor": lambda s, a, b: a.pick(_not(b), b),
    "Where": lambda s, condition, a, b: condition.pick(a, b),
    "Cast": lambda s, x: x.cast(s["from"], s["to"]),
}

# Elementwise, on bit-vectors.
INTEGER: dict[str, Meaning] = {
    "Mod": lambda s, a, b: a.remainder(b, truncates=s["fmod"]),
    "BitwiseAnd": lambda s, a, b: a.bitwise(operator.and_, b),
    "BitwiseOr": lambda s, a, b: a.bitwise(operator.or_, b),
    "BitwiseXor": lambda s, a, b: a.bitwise(operator.xor, b),
    "BitwiseNot": lambda s, a: -a - 1,
}

# Elementwise, over the reals. How a runtime rounds them is its own affair.
REAL: dict[str, Any] = {
    "Reciprocal": lambda s, x: x.like(1) / x,
    "Sum": lambda s, *xs: reduce(operator.add, xs),
    "Mean": lambda s, *xs: reduce(operator.add, xs) / len(xs),
    "Pow": lambda s, x, y: _power(x, y),
    "Sqrt": lambda s, x: x.call("Sqrt"),
    "Exp": lambda s, x: x.call("Exp"),
    "Log": lambda s, x: x.call("Log"),
    "Erf": lambda s, x: x.call("Erf"),
    "Tanh": lambda s, x: x.call("Tanh"),
    "Sigmoid": lambda s, x: _sigmoid(x),
    "Swish": lambda s, x: x * _sigmoid(x * s["alpha"]),
    "Softplus": lambda s, x: (x.call("Exp") + 1).call("Log"),
    "Softsign": lambda s, x: x / (x.abs() + 1),
    "LeakyRelu": lambda s, x: x.max(0) + x.min(0) * s["alpha"],
    "PRelu": lambda s, x, slope: x.max(0) + x.min(0) * slope,
    "HardSigmoid": lambda s, x: (x * s["alpha"] + s["beta"]).max(0).min(1),
    "HardSwish": lambda s, x: x * (x / 6 + 0.5).max(0).min(1),
}


def each(function: Meaning, *tensors: Any) -> Array:
    return np.asarray(np.frompyfunc(function, len(tensors), 1)(*tensors), object)

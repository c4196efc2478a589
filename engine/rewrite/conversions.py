"""From the Python and numpy values that a rule gives to attributes and constants."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import AttributeProto

from engine.errors import Decline, InvalidRewrite, brief
from engine.model import Array, Dim, DType, Tensor, is_float, onnx_type
from engine.pattern import Draft, Value

_ATTRIBUTE_MAKERS: dict[int, Any] = {
    AttributeProto.INT: lambda value: int(np.array(value).astype(np.int64, casting="same_kind")),
    AttributeProto.INTS: lambda value: tuple(_integers(value).tolist()),
    AttributeProto.FLOAT: lambda value: float(np.float32(value)),
    AttributeProto.FLOATS: lambda value: tuple(np.array(value, np.float32).tolist()),
    AttributeProto.STRING: str,
    AttributeProto.STRINGS: tuple,
    AttributeProto.TENSOR: lambda v: v if isinstance(v, Tensor) else Tensor(np.array(v)),
}


def as_attribute(value: Any, name: str, kind: int) -> Any:
    if isinstance(value, Value) and value.array is not None:
        value = value.array
    if isinstance(value, Value | Draft):
        raise Decline(f"{name} must be a constant at this opset")
    if name == "to" and not isinstance(value, int | np.integer):
        return onnx_type(value)
    if kind in (AttributeProto.INT, AttributeProto.FLOAT) and np.size(value) == 1:
        value = np.ravel(value)[0]
    return _ATTRIBUTE_MAKERS.get(kind, lambda same: same)(value)


def _integers(values: Any) -> Array:
    array = as_array(values, np.dtype(np.int64))
    if array.dtype != np.int64:
        raise InvalidRewrite(f"expected integers, not {values}")
    return array.reshape(-1)


def as_array(thing: Any, dtype: DType | None) -> Array:
    """`thing` as an array of `dtype`, if that only rounds it."""
    array = np.asarray(thing)
    if array.dtype == object and not isinstance(thing, np.ndarray):
        if any(isinstance(each, Dim) for each in array.flat):
            raise Decline(f"{thing} is not known before the model runs")
        raise InvalidRewrite(f"{brief(thing, 60)} is not a value, a number or an array")
    if dtype is None:
        if isinstance(thing, np.ndarray | np.generic):
            return array
        dtype = np.dtype(
            {"f": np.float32, "i": np.int64, "U": object}.get(array.dtype.kind, array.dtype)
        )
        dtype = dtype if array.size else np.dtype(np.int64)
    if array.dtype == dtype:
        return array
    converted = array.astype(dtype)
    if is_float(dtype):
        if (
            not np.isfinite(converted).all()
            and (np.isfinite(array) & ~np.isfinite(converted)).any()
        ):
            raise Decline(f"a new constant would overflow {dtype}")
    elif not np.array_equal(converted, array):
        raise Decline(f"a new constant does not fit {dtype}")
    return converted

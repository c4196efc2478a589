"""Constant tensors. They never change, so every step of a history shares them."""

from __future__ import annotations

import hashlib
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]
DType = np.dtype[Any]


def numpy_type(onnx_type: int) -> DType:
    return np.dtype(helper.tensor_dtype_to_np_dtype(onnx_type))


def onnx_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def is_float(dtype: DType) -> bool:
    """Whether `dtype` is floating point. numpy's `kind` misses bfloat16 and the 8-bit floats."""
    return dtype.kind == "f" or (dtype.kind == "V" and "float" in dtype.name)


class Tensor:
    """A read-only array, with a key that is equal for equal bytes."""

    def __init__(self, array: Array) -> None:
        self.array = array if array.flags.c_contiguous else np.ascontiguousarray(array)
        self.array.flags.writeable = False

    @property
    def data(self) -> memoryview:
        """The bytes, not copied. Strings have none."""
        return self.array.reshape(-1).view(np.uint8).data

    @cached_property
    def key(self) -> tuple[object, ...]:
        if self.array.dtype == object:
            return (self.array.shape, *self.array.flat)
        return (self.array.dtype, self.array.shape, hashlib.sha1(self.data).digest())

    @cached_property
    def rough_key(self) -> tuple[object, ...]:
        """Like `key`, but from the first elements alone, so that big weights are not read."""
        start = self.array.reshape(-1)[:64]
        content = tuple(start) if start.dtype == object else start.tobytes()
        return (start.dtype, self.array.shape, content)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tensor) or self.rough_key != other.rough_key:
            return False
        return self is other or self.array.size <= 64 or self.key == other.key

    def __hash__(self) -> int:
        return hash(self.rough_key)

    def to_proto(self, name: str = "") -> TensorProto:
        return numpy_helper.from_array(self.array, name)

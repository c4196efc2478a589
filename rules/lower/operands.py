"""Operands in the type and the shape that a lowering computes in."""

from typing import Any

import numpy as np

from engine import Value, op
from engine.model import DType


def working_type(x: Value) -> DType:
    """Lowerings work in at least float32: in 16 bits, squares overflow and epsilon vanishes."""
    in_double = x.dtype == np.float64
    return np.dtype(np.float64 if in_double else np.float32)


def as_type(value: Value, dtype: DType) -> Any:
    if value.dtype == dtype:
        return value
    return op.Cast(value, to=dtype) if value.array is None else value.array.astype(dtype)


def per_channel(vector: Value, rank: int, dtype: DType) -> Any:
    """A vector, shaped to broadcast along axis 1 of a tensor of this rank."""
    if rank <= 2:
        return as_type(vector, dtype)
    if vector.array is None:
        return op.Unsqueeze(as_type(vector, dtype), axes=range(1, rank - 1))
    return vector.array.astype(dtype).reshape(-1, *[1] * (rank - 2))

"""Random sequences, optionals and maps, for the inputs that are no tensors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from engine.check.inputs.files import require_room
from engine.model import Array, declared_fact

WORDS = np.array(["cat", "Dog", "a b", "é"], object)
_LENGTH = 3


def random_container(
    proto: onnx.TypeProto, sizes: Mapping[str, int], rng: np.random.Generator
) -> Any:
    """A value of this type, as onnxruntime takes it. `sizes` are those of the named dims."""
    if proto.HasField("optional_type"):
        return random_container(proto.optional_type.elem_type, sizes, rng)
    if proto.HasField("sequence_type"):
        return [random_container(proto.sequence_type.elem_type, sizes, rng) for _ in range(_LENGTH)]
    if proto.HasField("map_type"):
        keys = WORDS if proto.map_type.key_type == onnx.TensorProto.STRING else range(_LENGTH)
        return {key: _elements(proto.map_type.value_type, (), rng).item() for key in keys}
    return _elements(proto, _shape(proto.tensor_type, sizes), rng)


def _shape(tensor: onnx.TypeProto.Tensor, sizes: Mapping[str, int]) -> tuple[int, ...]:
    if not tensor.HasField("shape"):
        return (2, 3)
    return tuple(
        dim.dim_value if dim.dim_value > 0 else sizes.get(dim.dim_param, 2)
        for dim in tensor.shape.dim
    )


def _elements(proto: onnx.TypeProto, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    dtype = np.dtype(declared_fact(proto, None).dtype)
    require_room(np.prod(shape, dtype=float) * dtype.itemsize * _LENGTH)
    if dtype.kind == "O":
        return rng.choice(WORDS, (*shape, 1))[..., 0]
    values = rng.standard_normal(shape) * 3
    return np.asarray(abs(values) if dtype.kind == "u" else values).astype(dtype)

"""Input settings as a trace holds them, and back. Arrays keep every bit, NaN included."""

from __future__ import annotations

import numpy as np
import onnx

from engine.check import InputSettings
from engine.model import Array, numpy_type
from engine.trace.format import Damaged, RecordedArray, RecordedInputs

_NUMERIC = set(onnx.helper.get_all_tensor_dtypes()) - {onnx.TensorProto.STRING}
_DTYPES = {numpy_type(each).name: numpy_type(each) for each in _NUMERIC}


def record_inputs(settings: InputSettings) -> RecordedInputs:
    return RecordedInputs(
        seed=int(settings.seed),
        dims={name: int(size) for name, size in settings.dims.items()},
        shapes={name: tuple(map(int, shape)) for name, shape in settings.shapes.items()},
        ranges={name: tuple(np.array(ends).tolist()) for name, ends in settings.ranges.items()},
        arrays=dict(settings.arrays),
        more_arrays={str(index): dict(each) for index, each in enumerate(settings.more_arrays)},
    )


def read_inputs(inputs: RecordedInputs) -> InputSettings:
    more = tuple(inputs.more_arrays.values())
    return InputSettings(
        inputs.dims, inputs.shapes, inputs.ranges, inputs.arrays, inputs.seed, more
    )


def record_array(array: Array) -> RecordedArray:
    if array.dtype == object:
        strings = (each.decode() if isinstance(each, bytes) else each for each in array.flat)
        return RecordedArray("string", array.shape, strings=tuple(map(str, strings)))
    return RecordedArray(array.dtype.name, array.shape, array.tobytes())


def read_array(array: RecordedArray) -> Array:
    try:
        if array.dtype == "string":
            return np.array(array.strings, object).reshape(array.shape)
        return np.frombuffer(array.base64, _DTYPES[array.dtype]).reshape(array.shape)
    except (KeyError, ValueError, OverflowError) as error:
        raise Damaged("an array's data do not fit its dtype and shape") from error

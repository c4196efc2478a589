"""Input settings as JSON, and back. Arrays keep every bit, NaN included."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from engine.check import InputSettings
from engine.model import Array, numpy_type
from engine.trace.fields import Damaged, Fields

_NUMERIC = set(onnx.helper.get_all_tensor_dtypes()) - {onnx.TensorProto.STRING}
_DTYPES = {numpy_type(each).name: numpy_type(each) for each in _NUMERIC}


def inputs_to_json(settings: InputSettings) -> dict[str, Any]:
    more = {str(index): _arrays_to_json(each) for index, each in enumerate(settings.more_arrays)}
    return {
        "seed": int(settings.seed),
        "dims": {name: int(size) for name, size in settings.dims.items()},
        "shapes": {name: list(map(int, shape)) for name, shape in settings.shapes.items()},
        "ranges": {name: np.array(ends).tolist() for name, ends in settings.ranges.items()},
        "arrays": _arrays_to_json(settings.arrays),
        **({"more_arrays": more} if more else {}),
    }


def inputs_from_json(fields: Fields) -> InputSettings:
    dims, shapes, ranges, arrays, more = (
        fields.inner(key, {}) for key in ("dims", "shapes", "ranges", "arrays", "more_arrays")
    )
    return InputSettings(
        seed=fields.get("seed", int, 0),
        dims={name: dims.get(name, int) for name in dims.values},
        shapes={name: shapes.items(name, int) for name in shapes.values},
        ranges={name: _range(ranges, name) for name in ranges.values},
        arrays=_arrays(arrays),
        more_arrays=tuple(_arrays(more.inner(key)) for key in more.values),
    )


def _arrays_to_json(arrays: Mapping[str, Array]) -> dict[str, Any]:
    return {name: _array_to_json(array) for name, array in arrays.items()}


def _arrays(fields: Fields) -> dict[str, Array]:
    return {name: _array(fields.inner(name)) for name in fields.values}


def _range(ranges: Fields, name: str) -> tuple[float, float]:
    ends = ranges.items(name, float)
    if len(ends) != 2:
        raise Damaged(f"{ranges.name(name)} should be a low and a high number")
    return ends[0], ends[1]


def _array_to_json(array: Array) -> dict[str, Any]:
    if array.dtype == object:
        strings = [each.decode() if isinstance(each, bytes) else each for each in array.flat]
        return {"dtype": "string", "shape": array.shape, "strings": strings}
    data = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.name, "shape": array.shape, "base64": data}


def _array(fields: Fields) -> Array:
    dtype, shape = fields.get("dtype", str), fields.items("shape", int)
    try:
        if dtype == "string":
            return np.array(fields.items("strings", str), object).reshape(shape)
        data = base64.b64decode(fields.get("base64", str), validate=True)
        return np.frombuffer(data, _DTYPES[dtype]).reshape(shape)
    except (KeyError, ValueError, OverflowError) as error:
        raise Damaged(f"{fields.path} is not an array of its dtype and shape") from error

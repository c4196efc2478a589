"""Read tensors, taking external data only from the model's own folder."""

from __future__ import annotations

import math
from pathlib import Path, PureWindowsPath

import numpy as np
from onnx import TensorProto, numpy_helper

from engine.errors import BadInput, brief
from engine.model.tensor import Array, numpy_type

_MAP_FROM_BYTES = 2**16


class TensorReader:
    """Big external tensors are mapped, not read, so a model may be larger than memory.

    Uploads lose their folders, so with `flat` a location is looked up by its last part.
    """

    def __init__(self, model: Path | None, flat: bool = False) -> None:
        self.model = model
        self.flat = flat
        self._files: dict[str, Array] = {}

    def __call__(self, proto: TensorProto) -> Array:
        try:
            if proto.data_location == TensorProto.EXTERNAL:
                return self._external(proto)
            return numpy_helper.to_array(proto)
        except (ValueError, TypeError, KeyError, OSError) as error:
            raise BadInput(f'The tensor "{proto.name}" cannot be read: {brief(error)}') from error

    def _external(self, proto: TensorProto) -> Array:
        entries = {entry.key: entry.value for entry in proto.external_data}
        location = entries.get("location", "")
        if location not in self._files:
            self._files[location] = np.memmap(self._resolve(location), np.uint8, "r")
        file, dtype = self._files[location], numpy_type(proto.data_type)
        plain_bytes = math.prod(proto.dims) * dtype.itemsize
        start, length = int(entries.get("offset", 0)), int(entries.get("length", plain_bytes))
        data = np.asarray(file[start : start + length])
        if start < 0 or ("length" in entries and len(data) < length):
            raise BadInput(f'The external data file "{location}" is too short for "{proto.name}".')
        if dtype.kind in "fiub" and length >= _MAP_FROM_BYTES:
            return data.view(dtype).reshape(tuple(proto.dims))
        inline = TensorProto(dims=proto.dims, data_type=proto.data_type, raw_data=data.tobytes())
        return numpy_helper.to_array(inline)

    def _resolve(self, location: str) -> Path:
        missing = (
            f'The model keeps weights in the external data file "{location}", which is missing'
        )
        if self.model is None:
            raise BadInput(f"{missing}.")
        folder = self.model.parent
        path = (folder / (PureWindowsPath(location).name if self.flat else location)).resolve()
        # In Hugging Face's cache, the model and its data are both links into another folder.
        if not any(map(path.is_relative_to, (folder.resolve(), self.model.resolve().parent))):
            raise BadInput(f'The external data file "{location}" is outside the model\'s folder.')
        if not path.is_file():
            advice = "Upload it with the model." if self.flat else "Put it beside the model."
            raise BadInput(f"{missing}. {advice}")
        return path

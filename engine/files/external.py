"""Read tensors, taking external data only from the model's folder or from its upload."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from weakref import WeakValueDictionary

import numpy as np
from google.protobuf.message import Message
from onnx import TensorProto, numpy_helper

from engine.errors import BadInput, brief
from engine.model import Array, numpy_type

OWN_FILE = "\0"  # the location of weights in the model's own file; no other can have this name
_SHARE_FROM_BYTES = 2**16
_MOST_NAMED = 12
_MAP_FROM_BYTES = 2**24
_MOST_MAPPED = 128  # macOS lets a process have 256 descriptors
_mapped: WeakValueDictionary[int, Array] = WeakValueDictionary()

FindFile = Callable[[str], Array]  # from a location to its bytes


class MissingData(BadInput):
    """`advice` has {} in place of "it" or "them"."""

    def __init__(self, locations: Sequence[str], advice: str) -> None:
        self.advice, is_one = advice, len(locations) == 1
        named = ", ".join(f'"{each}"' for each in locations[:_MOST_NAMED])
        more = f" and {len(locations) - _MOST_NAMED:,} more" * (len(locations) > _MOST_NAMED)
        files = f"file {named}, which is" if is_one else f"files {named}{more}, which are"
        advice = advice.format("it" if is_one else "them")
        super().__init__(f"The model keeps weights in the external data {files} missing. {advice}")


def missing_files(message: Message, find_file: FindFile) -> list[str]:
    tensors = _external_tensors(message)
    entries = (entry for tensor in tensors for entry in tensor.external_data)
    missing = []
    for location in dict.fromkeys(e.value for e in entries if e.key == "location"):
        try:
            if location != OWN_FILE:
                find_file(location)
        except MissingData:
            missing.append(location)
    return missing


def locations(message: Message) -> set[str]:
    entries = (entry for tensor in _external_tensors(message) for entry in tensor.external_data)
    return {entry.value for entry in entries if entry.key == "location"} - {OWN_FILE}


def _external_tensors(message: Message) -> Iterator[TensorProto]:
    if isinstance(message, TensorProto):
        if message.data_location == TensorProto.EXTERNAL:
            yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if isinstance(value, Message) else value:
                yield from _external_tensors(part)


def beside(model: Path, location: str) -> Array:
    """Large files are mapped, so a model may be larger than memory. Each holds a descriptor."""
    path = (model.parent / location).resolve()
    # In Hugging Face's cache, the model and its data are both links into another folder.
    if not any(map(path.is_relative_to, (model.parent.resolve(), model.resolve().parent))):
        raise BadInput(f'The external data file "{location}" is outside the model\'s folder.')
    if not path.is_file():
        raise MissingData([location], "Put {} beside the model.")
    try:
        if path.stat().st_size < _MAP_FROM_BYTES or len(_mapped) >= _MOST_MAPPED:
            return np.fromfile(path, np.uint8)
        data = np.memmap(path, np.uint8, "r")
    except OSError as error:
        raise BadInput(f'Cannot read the external data "{location}": {error.strerror}.') from error
    _mapped[id(data)] = data
    return data


def among(uploads: Mapping[str, bytes], location: str) -> Array:
    """Uploads lose their folders, so only the last part of `location` counts."""
    if (data := uploads.get(PureWindowsPath(location).name)) is None:
        raise MissingData([location], "Upload {} with the model.")
    return np.frombuffer(data, np.uint8)


def _nowhere(location: str) -> Array:
    raise MissingData([location], "Open the model from its file.")


class TensorReader:
    """A big tensor is a view of its file's bytes, not a copy."""

    def __init__(self, find_file: FindFile | None = None, own_file: Array | None = None) -> None:
        self._find_file = find_file or _nowhere
        self._files = {} if own_file is None else {OWN_FILE: own_file}

    def __call__(self, proto: TensorProto) -> Array:
        try:
            if proto.data_location == TensorProto.EXTERNAL:
                return self._external(proto)
            return numpy_helper.to_array(proto)
        except (ValueError, TypeError, KeyError, OSError) as error:
            raise BadInput(f'The tensor "{proto.name}" cannot be read: {brief(error)}') from error

    def embed(self, message: Message) -> None:
        """Put the data of every external tensor within `message` into it."""
        for tensor in _external_tensors(message):
            tensor.CopyFrom(numpy_helper.from_array(self(tensor), tensor.name))

    def _external(self, proto: TensorProto) -> Array:
        entries = {entry.key: entry.value for entry in proto.external_data}
        location = entries.get("location", "")
        if location not in self._files:
            self._files[location] = self._find_file(location)
        file, dtype = self._files[location], numpy_type(proto.data_type)
        plain_bytes = math.prod(proto.dims) * dtype.itemsize
        start, length = int(entries.get("offset", 0)), int(entries.get("length", plain_bytes))
        data = np.asarray(file[start : start + length])
        if start < 0 or ("length" in entries and len(data) < length):
            raise BadInput(f'The external data file "{location}" is too short for "{proto.name}".')
        if dtype.kind in "fiub" and length >= _SHARE_FROM_BYTES:
            return data.view(dtype).reshape(tuple(proto.dims))
        inline = TensorProto(dims=proto.dims, data_type=proto.data_type, raw_data=data.tobytes())
        return numpy_helper.to_array(inline)

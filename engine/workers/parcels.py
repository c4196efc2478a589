"""Send objects in several messages, so that one which is sent twice arrives as one object."""

from __future__ import annotations

import io
import pickle
from collections import deque
from typing import Any

Parcel = tuple[bytes, list[Any]]  # a pickle, and the arrays' bytes, which it does not copy


class Packer:
    """An object must not change once it has been packed."""

    def __init__(self) -> None:
        self._file = io.BytesIO()
        self._buffers: list[pickle.PickleBuffer] = []
        self._pickler = pickle.Pickler(self._file, 5, buffer_callback=self._buffers.append)

    def pack(self, thing: object) -> Parcel:
        self._pickler.dump(thing)
        parcel = self._file.getvalue(), self._buffers.copy()
        self._file.seek(0)
        self._file.truncate()
        self._buffers.clear()
        return parcel


class Unpacker:
    """Takes all parcels of one Packer, in order."""

    def __init__(self) -> None:
        self._file = io.BytesIO()
        self._buffers: deque[Any] = deque()
        self._unpickler = pickle.Unpickler(self._file, buffers=iter(self._buffers.popleft, None))

    def unpack(self, parcel: Parcel) -> Any:
        self._file.seek(0)
        self._file.truncate()
        self._file.write(parcel[0])
        self._file.seek(0)
        self._buffers += parcel[1]
        return self._unpickler.load()

"""Real inputs from files: .npz, .npy, a TensorProto, or a test_data_set folder of the model zoo."""

from __future__ import annotations

import re
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from engine import limits
from engine.errors import BadInput, brief
from engine.model import Array

Arrays = dict[str, Array]

_NUMBERED = re.compile(r"input_(\d+)\.pb")


def by_position(index: int) -> str:
    """What stands for an input's name where a file gives none."""
    return f"#{index}"


def read_inputs(paths: Iterable[Path]) -> list[Arrays]:
    """One input set for each file or test_data_set folder, which may lie in a given folder."""
    sets = []
    for path in paths:
        try:
            if path.is_dir():
                folders = sorted(path.glob("test_data_set*/")) or [path]
                sets += [_read_folder(each) for each in folders]
            else:
                with path.open("rb") as file:
                    sets.append(read_file(file, path.name))
        except OSError as error:
            raise BadInput(f"Cannot read the inputs {path}: {error.strerror}.") from error
    return sets


def read_file(file: IO[bytes], name: str) -> Arrays:
    """The arrays of one file. A lone array is for the first input."""
    suffix = Path(name).suffix.lower()
    if suffix not in (".npy", ".pb"):
        return read_npz(file)
    require_room(file.seek(0, 2))
    file.seek(0)
    if suffix == ".pb":
        return _tensors([(0, name, file.read())])
    try:
        return {by_position(0): _plain(np.lib.format.read_array(file, allow_pickle=False))}
    except (ValueError, EOFError, MemoryError) as error:
        raise BadInput(f"{name} is not a plain array, as np.save writes: {brief(error)}") from error


def read_npz(file: Path | IO[bytes]) -> Arrays:
    """The arrays of an .npz file. Nothing is unpickled."""
    try:
        with zipfile.ZipFile(file) as archive:
            require_room(sum(entry.file_size for entry in archive.infolist()))
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(
                    archive.open(name), allow_pickle=False
                )
                for name in archive.namelist()
            }
    except OSError as error:
        raise BadInput(f"Cannot read the inputs: {error}.") from error
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
        raise BadInput(
            f"The inputs are not an .npz file of plain arrays, as np.savez writes: {brief(error)}"
        ) from error
    if not arrays:
        raise BadInput("The .npz file holds no arrays.")
    return {name: _plain(array) for name, array in arrays.items()}


def require_room(size: float) -> None:
    """Raises BadInput if one input set of `size` bytes is too large."""
    if size > limits.MAX_INPUT_BYTES:
        raise BadInput(f"The inputs would be over {limits.MAX_INPUT_BYTES >> 20} MB.")


def _read_folder(folder: Path) -> Arrays:
    named = ((_NUMBERED.fullmatch(path.name), path) for path in folder.iterdir())
    files = sorted((int(match[1]), path) for match, path in named if match)
    if not files:
        raise BadInput(f"The folder {folder} holds no input_0.pb, and no test_data_set folder.")
    require_room(sum(path.stat().st_size for _, path in files))
    return _tensors([(index, path.name, path.read_bytes()) for index, path in files])


def _tensors(files: Sequence[tuple[int, str, bytes]]) -> Arrays:
    """By position and by name, since the zoo's tensors often have none, or a stale one."""
    arrays = {}
    for index, name, data in files:
        try:
            tensor = onnx.load_tensor_from_string(data)
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                raise ValueError("its data is in another file")
            array = onnx.numpy_helper.to_array(tensor)
        except (DecodeError, ValueError, TypeError, KeyError) as error:
            raise BadInput(f"{name} is not an ONNX tensor: {brief(error)}") from error
        arrays[f"{by_position(index)} {tensor.name}".rstrip()] = array
    return arrays


def _plain(array: Array) -> Array:
    return array.astype(object) if array.dtype.kind == "U" else array

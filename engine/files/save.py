"""Write files so that a failure never leaves half of one."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import onnx
import onnx.printer

from engine import limits
from engine.errors import BadInput
from engine.files.load import TEXT_SUFFIXES
from engine.files.wire import pieces
from engine.model import Graph, Tensor, has_plain_bytes, to_proto, write_external, write_inline

_ROOM_FOR_NODES = 2**27
_ALIGNMENT = 4096


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with partial.open("wb") as file:
            yield file
        os.replace(partial, path)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        if partial.exists():
            partial.unlink()


def needs_external_data(graph: Graph) -> bool:
    tensors = [*graph.main.defaults.values(), *(node.tensor for node in graph.nodes.values())]
    size = sum(tensor.array.nbytes for tensor in tensors if tensor)
    return size > limits.MAX_FILE_BYTES - _ROOM_FOR_NODES


def to_bytes(graph: Graph) -> bytes:
    return b"".join(pieces(graph))


def save(graph: Graph, path: str | Path) -> None:
    """Write the model. One near 2 GB or over keeps its weights beside it, in `<name>.data`."""
    path = Path(path)
    with atomic_file(path) as file:
        if needs_external_data(graph):
            file.write(_write_weights(graph, path.with_name(f"{path.name}.data")))
        elif path.suffix.lower() in TEXT_SUFFIXES:
            file.write(onnx.printer.to_text(to_proto(graph)).encode())
        else:
            file.writelines(pieces(graph))


def _write_weights(graph: Graph, path: Path) -> bytes:
    """Write the big weights to `path`, and return the model that refers to them."""
    with atomic_file(path) as file:

        def write_tensor(tensor: Tensor, proto: onnx.TensorProto) -> None:
            size = tensor.array.nbytes
            if size < _ALIGNMENT or not has_plain_bytes(tensor):
                write_inline(tensor, proto)
                return
            file.write(bytes(-file.tell() % _ALIGNMENT))
            write_external(tensor, proto, location=path.name, offset=file.tell(), length=size)
            file.write(tensor.data)

        return to_proto(graph, write_tensor).SerializeToString(deterministic=True)

"""Save a model. At every moment its file is the old model or the new one, and opens."""

from __future__ import annotations

import filecmp
import hashlib
import mmap
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import BinaryIO

import onnx

from engine import limits
from engine.errors import BadInput
from engine.files import formats
from engine.files.atomic import atomic_file, draft_beside, naming_errors, put_in_place, real
from engine.files.load import from_proto
from engine.files.wire import pieces
from engine.model import (
    Graph,
    Tensor,
    has_plain_bytes,
    to_proto,
    write_external,
    write_inline,
    write_node,
)

_ROOM_FOR_NODES = 2**27
_ALIGNMENT = 4096


def needs_external_data(graph: Graph) -> bool:
    return _weight_bytes(graph) > limits.MAX_FILE_BYTES - _ROOM_FOR_NODES


def to_bytes(graph: Graph) -> bytes:
    return b"".join(pieces(graph))


def save(graph: Graph, path: str | Path) -> None:
    """Write the model in the form that the suffix names.

    One near 2 GB or over keeps its weights beside it, in `<name>.data` if that name is free.
    """
    path = Path(path)
    form = formats.format_of(path.name)
    if needs_external_data(graph) and form != formats.ONNX_TEXT:
        _save_with_data(graph, path, form)
        return
    with atomic_file(path) as file:
        file.writelines(pieces(graph) if form == formats.BINARY else [_as_text(graph, path, form)])


def _weight_bytes(graph: Graph) -> int:
    tensors = [*graph.main.defaults.values(), *(node.tensor for node in graph.nodes.values())]
    return sum(tensor.array.nbytes for tensor in tensors if tensor)


def _as_text(graph: Graph, path: Path, form: str) -> bytes:
    """ONNX's printers cannot write every model, and do not say so. So the text is read back."""
    most = limits.MAX_TEXT_BYTES if form == formats.ONNX_TEXT else limits.MAX_FILE_BYTES
    try:
        if _weight_bytes(graph) > most:
            raise BadInput(f"It would be over {most >> 20} MB.")
        text = formats.serialize(model := to_proto(graph), form)
        if len(text) > most:
            raise BadInput(f"It would be over {most >> 20} MB.")
        again = from_proto(formats.parse_text(text, "The text", form))
        for meant, read in zip_longest(_contents(from_proto(model)), _contents(again)):
            if meant != read:
                raise BadInput(f'"{(meant or read)[0]}" would not be the same when it is read.')
    except (BadInput, UnicodeDecodeError) as error:
        cannot = f"Cannot write {path}: {formats.title_of(form)} cannot hold this model."
        raise BadInput(f"{cannot} {str(error).rstrip('.')}. Save it as .onnx.") from error
    return text


def _contents(graph: Graph) -> Iterator[tuple[object, ...]]:
    """All that decides what the model computes, piece by piece, each with a name first."""
    yield "the interface", graph.imports, graph.main.outputs
    yield from ((name, str(graph.fact(name))) for name in graph.main.inputs)
    yield from graph.main.defaults.items()
    for node in graph.walk():
        if node.tensor:
            yield node.outputs[0], node.tensor
        else:
            write_node(node, proto := onnx.NodeProto(), str, metadata=False)
            yield node.label, proto.SerializeToString()


def _save_with_data(graph: Graph, path: Path, form: str) -> None:
    """The weights go to a file that no model names yet, so the model's rename switches both."""
    target = real(path)
    if target.parent != real(path.parent) or (target.exists() and not target.is_file()):
        raise BadInput(f"Cannot write {path}: it leads elsewhere, and the weights go beside it.")
    with naming_errors(path):
        earlier = [each for each in _own_data_files(target) if _mentions(target, each.name)]
        with atomic_file(path) as file, draft_beside(target) as draft:
            with draft.open("wb") as weights:
                model, external = _write_weights(graph, weights)
            data = _free_name(target, draft)
            for entry in (each for proto in external for each in proto.external_data):
                if entry.key == "location":
                    entry.value = data.name
            file.write(formats.serialize(model, form))
            if not data.exists():  # else it has these bytes, and Windows keeps a mapped file
                put_in_place(draft, data, is_precious=target.exists())
        for each in earlier:
            others = (other for other in target.parent.iterdir() if other.suffix != ".data")
            if not any(_mentions(other, each.name) for other in others):
                with suppress(PermissionError):  # it is mapped, on Windows; the next save takes it
                    each.unlink()


def _write_weights(graph: Graph, file: BinaryIO) -> tuple[onnx.ModelProto, list[onnx.TensorProto]]:
    """Write the big weights. Gives the model, and its tensors that still lack their location."""
    external = []

    def write_tensor(tensor: Tensor, proto: onnx.TensorProto) -> None:
        size = tensor.array.nbytes
        if size < _ALIGNMENT or not has_plain_bytes(tensor):
            write_inline(tensor, proto)
            return
        file.write(bytes(-file.tell() % _ALIGNMENT))
        write_external(tensor, proto, location="", offset=file.tell(), length=size)
        external.append(proto)
        file.write(tensor.data)

    return to_proto(graph, write_tensor), external


def _free_name(model: Path, weights: Path) -> Path:
    """A name for `weights` that no file with other bytes has."""
    plain = model.with_name(f"{model.name}.data")
    if not plain.exists() or filecmp.cmp(plain, weights, shallow=False):
        return plain
    with weights.open("rb") as file:
        digest = hashlib.file_digest(file, "sha1").hexdigest()
    return model.with_name(f"{model.name}.{digest[:12]}.data")


def _own_data_files(model: Path) -> list[Path]:
    own = re.compile(re.escape(model.name) + r"(\.[0-9a-f]{12})?\.data")
    return [each for each in model.parent.glob("*.data") if own.fullmatch(each.name)]


def _mentions(path: Path, name: str) -> bool:
    """Whether the file may be a model that keeps weights in `name`, as a backup copy does."""
    try:
        if not path.is_file() or not 0 < path.stat().st_size <= limits.MAX_FILE_BYTES:
            return False
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return data.find(name.encode()) >= 0
    except OSError:
        return True

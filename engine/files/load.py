"""Open a model, or say why it cannot be opened."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from engine import limits
from engine.errors import BadInput, brief
from engine.files.external import (
    FindFile,
    MissingData,
    TensorReader,
    among,
    beside,
    locations,
    missing_files,
)
from engine.files.formats import BINARY, format_of, parse_text
from engine.files.wire import skeleton
from engine.model import Array, Graph, Importer, Scope, check_node, each_node, plain_domain
from engine.shapes import infer_all

_IMPOSTORS = {
    rb"version https://git-lfs": "a Git LFS pointer, not the model. Fetch it with `git lfs pull`",
    rb"PK\x03\x04.{26}[^\0]+?\.npy|\x93NUMPY": "numpy arrays, not a model. Give them as inputs",
    rb"PK\x03\x04": "a zip archive, such as a PyTorch checkpoint. Export it to ONNX first",
    rb"\x80[\x02-\x05]": "a pickle, such as a PyTorch checkpoint. Export it to ONNX first",
    rb"....ORTM": "in onnxruntime's .ort format. Open the .onnx file that it was made from",
    rb"....TFL3": "a TensorFlow Lite model. Convert it to ONNX first",
    rb"\x89HDF": "an HDF5 file, such as a Keras model. Convert it to ONNX first",
    rb'....\0\0\0\0\{"': "a safetensors file, which has weights but no graph",
    rb"(?i)\s*<(!doctype|html)": "a web page, not the model. Download the raw file",
}
_FIRST_BINARY_BYTE = 8  # the tag of ir_version; no text starts with it, whatever the file is called
_TEXT_MODEL = re.compile(rb"(\xef\xbb\xbf)?\s*(#|<\s*\w+\s*:)")


def load(path: str | Path, lenient: bool = False) -> Graph:
    """Open a model in any form that `onnx.load` knows. External data must lie in its folder."""
    return load_with_data_files(Path(path), lenient)[0]


def load_with_data_files(path: Path, lenient: bool = False) -> tuple[Graph, list[Path]]:
    """The model, and the files in which it keeps weights."""
    files = []

    def find_file(location: str) -> Array:
        files.append(path.parent / location)
        return beside(path, location)

    try:
        _check_size(path.name, path.stat().st_size)
        data = np.fromfile(path, np.uint8)  # not mapped: it may be exported anew while it is open
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from error
    return _open(path.name, data, find_file, lenient), files


def data_files_of(path: Path) -> list[Path]:
    """The files in which a model that opens keeps weights."""
    model = _parse(path.name, np.memmap(path, np.uint8, "r").data)
    return [path.parent / each for each in locations(model)]


def with_its_data(path: Path) -> bytes:
    """A model that opens, as one binary file, and otherwise exactly as the user has it."""
    data = np.fromfile(path, np.uint8)
    model = _parse(path.name, data.data)
    TensorReader(partial(beside, path), own_file=data).embed(model)
    return bytes(model.SerializeToString())


def load_upload(name: str, files: Mapping[str, bytes], lenient: bool = False) -> Graph:
    """Open the model `name`. External data must be among `files`."""
    _check_size(name, len(files[name]))
    return _open(name, np.frombuffer(files[name], np.uint8), partial(among, files), lenient)


def _check_size(name: str, size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        raise BadInput(f"{name} is over 2 GB. Save its weights as external data.")


def _open(name: str, data: Array, find_file: FindFile, lenient: bool) -> Graph:
    model = _parse(name, data.data)
    try:
        return from_proto(model, TensorReader(find_file, own_file=data), lenient)
    except MissingData as first:
        raise MissingData(missing_files(model, find_file), first.advice) from None
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        # protobuf parses anything that is well nested, whatever its fields then hold.
        raise BadInput(f"{name} is damaged: {brief(error)}") from error


def parse_file(name: str, data: bytes) -> bytes:
    """A model's file as binary ONNX, which it mostly is already."""
    is_binary = data[0] == _FIRST_BINARY_BYTE
    return data if is_binary else _parse(name, memoryview(data)).SerializeToString()


def _parse(name: str, data: memoryview) -> onnx.ModelProto:
    if not data:
        raise BadInput(f"{name} is empty.")
    for magic, what in _IMPOSTORS.items():
        if re.match(magic, data, re.DOTALL):
            raise BadInput(f"{name} is {what}.")
    form = format_of(name)
    if form != BINARY and data[0] != _FIRST_BINARY_BYTE:
        return parse_text(bytes(data), name, form)
    if _TEXT_MODEL.match(data):
        return parse_text(bytes(data), name)
    try:
        return onnx.ModelProto.FromString(skeleton(data))
    except DecodeError as error:
        raise BadInput(f"{name} is truncated, damaged or not an ONNX model.") from error


def parse(text: str) -> Graph:
    """Open a model written in ONNX's text syntax."""
    return from_proto(parse_text(text.encode(), "The text"))


def from_proto(
    model: onnx.ModelProto, read_tensor: TensorReader | None = None, lenient: bool = False
) -> Graph:
    """`lenient` lets invalid nodes and dangling inputs in, so that a comparison can show them."""
    _check_header(model)
    header = onnx.ModelProto(
        **{field.name: value for field, value in model.ListFields() if field.name != "graph"}
    )
    read_tensor = read_tensor or TensorReader()
    for function in header.functions:  # they are kept as protos, and saved as they are
        read_tensor.embed(function)
    scope = Scope(onnx.GraphProto())
    importer = Importer(Graph(header, scope), read_tensor)
    importer.dangling = [] if lenient else None
    importer.fill(scope, model.graph, {})
    graph = Graph(header, scope)
    for node in () if lenient else importer.nodes:
        check_node(node, graph.opsets)
    graph.next_id, graph.loaded_names = importer.next_id, importer.names
    graph.declared, graph.file_names = importer.declared, importer.file_names
    graph.annotated, graph.doc_strings = frozenset(importer.annotated), importer.doc_strings
    graph.stated_types, graph.stated_dims = importer.stated_types, _stated_dims(model.graph)
    graph.dangling = importer.dangling or []
    graph.loaded_bytes = sum(node.tensor.array.nbytes for node in importer.nodes if node.tensor)
    graph.exchange((), importer.nodes)
    infer_all(graph)
    return graph


def _stated_dims(proto: onnx.GraphProto) -> dict[tuple[str, int], str]:
    return {
        (info.name, axis): dim.dim_param
        for info in proto.value_info
        for axis, dim in enumerate(info.type.tensor_type.shape.dim)
        if dim.dim_param
    }


def _check_header(model: onnx.ModelProto) -> None:
    if not model.graph.output:
        raise BadInput("The file has no graph with outputs: it is truncated or not an ONNX model.")
    if not model.opset_import:
        raise BadInput("The model names no opset: it is truncated, or older than IR version 3.")
    newest = onnx.defs.onnx_opset_version()
    for opset in model.opset_import:
        if not plain_domain(opset.domain) and not limits.MIN_OPSET <= opset.version <= newest:
            raise BadInput(
                f"The model uses opset {opset.version}; "
                f"opsets {limits.MIN_OPSET} to {newest} can be opened."
            )
    count = len(model.graph.node)
    if count > limits.MAX_NODES or sum(1 for _ in each_node(model.graph.node)) > limits.MAX_NODES:
        raise BadInput(f"The model has more than {limits.MAX_NODES:,} nodes.")

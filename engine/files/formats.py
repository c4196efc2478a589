"""The forms in which ONNX writes a model: binary, JSON, textproto, and its own text syntax."""

from __future__ import annotations

from pathlib import PurePath

import onnx
import onnx.parser
from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError
from onnx.serialization import registry

from engine import limits
from engine.errors import BadInput, brief

BINARY, ONNX_TEXT = "protobuf", "onnxtxt"
_TITLES = {ONNX_TEXT: "ONNX text", "json": "ONNX JSON", "textproto": "ONNX textproto"}
TEXT_SUFFIXES = (
    ".txt",
    *(s for form in _TITLES for s in sorted(registry.get(form).file_extensions)),
)
_PARSE_ERRORS = (onnx.parser.ParseError, json_format.Error, text_format.Error, DecodeError)


def format_of(name: str) -> str:
    """By the file's suffix, as `onnx.load` and `onnx.save` tell it."""
    suffix = PurePath(name).suffix.lower()
    known = ONNX_TEXT if suffix == ".txt" else registry.get_format_from_file_extension(suffix)
    return known or BINARY


def title_of(form: str) -> str:
    return _TITLES.get(form, form)


def parse_text(data: bytes, name: str, form: str = ONNX_TEXT) -> onnx.ModelProto:
    if form == ONNX_TEXT and len(data) > limits.MAX_TEXT_BYTES:
        raise BadInput(f"{name} is over {limits.MAX_TEXT_BYTES >> 20} MB, the limit for ONNX text.")
    try:
        text = data.decode("utf-8-sig")
        if form == ONNX_TEXT:  # what `onnx.load` calls, without its warning
            return onnx.parser.parse_model(text if "\n" in text else text.replace("\r", "\n"))
        return onnx.load_model_from_string(text, form)
    except UnicodeDecodeError as error:
        raise BadInput(f"{name} is not UTF-8 text. Save it as UTF-8.") from error
    except (*_PARSE_ERRORS, ValueError, IndexError, RuntimeError) as error:
        detail = error.args[0]
        detail = detail.decode(errors="replace") if isinstance(detail, bytes) else detail
        raise BadInput(f"{name} is not valid {title_of(form)}: {brief(detail)}") from error


def serialize(model: onnx.ModelProto, form: str) -> bytes:
    if form == BINARY:
        return model.SerializeToString(deterministic=True)
    data: bytes = registry.get(form).serialize_proto(model)
    return data

"""Loading, saving and opset conversion."""

from engine.files.atomic import atomic_file, naming_errors, require_apart
from engine.files.convert import convert_opset
from engine.files.external import MissingData, TensorReader, beside
from engine.files.formats import TEXT_SUFFIXES
from engine.files.load import from_proto, load, load_upload, load_with_data_files, parse, parse_file
from engine.files.save import needs_external_data, save, to_bytes

__all__ = [
    "TEXT_SUFFIXES",
    "MissingData",
    "TensorReader",
    "atomic_file",
    "beside",
    "convert_opset",
    "from_proto",
    "load",
    "load_upload",
    "load_with_data_files",
    "naming_errors",
    "needs_external_data",
    "parse",
    "parse_file",
    "require_apart",
    "save",
    "to_bytes",
]

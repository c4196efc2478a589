"""Loading, saving and opset conversion."""

from engine.files.convert import convert_opset
from engine.files.external import TensorReader, beside
from engine.files.load import TEXT_SUFFIXES, from_proto, load, load_upload
from engine.files.save import atomic_file, needs_external_data, save, to_bytes

__all__ = [
    "TEXT_SUFFIXES",
    "TensorReader",
    "atomic_file",
    "beside",
    "convert_opset",
    "from_proto",
    "load",
    "load_upload",
    "needs_external_data",
    "save",
    "to_bytes",
]

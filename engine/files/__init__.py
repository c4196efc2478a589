"""Loading, saving and opset conversion."""

from engine.files.atomic import atomic_file, naming_errors, require_apart
from engine.files.convert import convert_opset
from engine.files.external import MissingData, TensorReader, beside
from engine.files.formats import TEXT_SUFFIXES
from engine.files.load import (
    data_files_of,
    from_proto,
    load,
    load_upload,
    load_with_data_files,
    parse,
    parse_file,
    with_its_data,
)
from engine.files.save import needs_external_data, save, to_bytes

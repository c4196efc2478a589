"""Where the open model came from, so that it can be named, linked to and opened again."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import IO

from engine import BadInput, load
from engine.model.graph import Graph
from engine.model.load import TEXT_SUFFIXES
from sample_models import SAMPLES

_MODEL_SUFFIXES = (".onnx", *TEXT_SUFFIXES)


@dataclass(frozen=True)
class Source:
    name: str
    path: Path | None = None  # None for a model that was made in memory
    sample: str | None = None
    opset: int | None = None  # what the user had it converted to
    uploads: tempfile.TemporaryDirectory[str] | None = None  # deleted when nothing refers to it

    def load(self) -> Graph:
        """The model as it was before any step."""
        if self.path is None:
            raise BadInput(f"{self.name} has no file, so it cannot be opened again.")
        graph = load(self.path, uploaded=self.uploads is not None)
        if self.opset is None:
            return graph
        from engine.model.convert import convert_opset

        return convert_opset(graph, self.opset)


def from_sample(name: str) -> Source:
    if name not in SAMPLES:
        raise BadInput(f'There is no sample "{name}". The samples are: {", ".join(SAMPLES)}.')
    return Source(name, SAMPLES[name], sample=name)


def from_path(path: Path) -> Source:
    return Source(path.name, path)


def from_uploads(files: Sequence[IO[bytes]], incomplete: Source | None = None) -> Source:
    """One model and its external data, or only the data that the `incomplete` upload lacked.

    They go to a folder that holds nothing else.
    """
    by_name = {PureWindowsPath(file.name).name: file for file in files}
    models = [name for name in by_name if name.lower().endswith(_MODEL_SUFFIXES)]
    if len(models) > 1:
        raise BadInput(f"Upload one model at a time, not {' and '.join(models)}.")
    if models or incomplete is None:
        if len(by_name) > 1 and not models:
            raise BadInput(f"None of these is an .onnx or ONNX text file: {', '.join(by_name)}.")
        name = (models or list(by_name))[0]
        folder = tempfile.TemporaryDirectory(prefix="onnxstep-", ignore_cleanup_errors=True)
        incomplete = Source(name, Path(folder.name, name), uploads=folder)
    assert incomplete.uploads
    for name, file in by_name.items():
        try:
            with Path(incomplete.uploads.name, name).open("wb") as copy:
                shutil.copyfileobj(file, copy)
        except (OSError, ValueError) as error:
            raise BadInput(f'The upload "{name}" cannot be stored: {error}.') from error
    return incomplete

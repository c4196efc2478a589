"""Where the open model came from, so that it can be named, linked to and opened again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from engine import BadInput, InputSettings, load
from engine.files import TEXT_SUFFIXES, load_upload
from engine.model import Graph
from sample_models import SAMPLES

_MODEL_SUFFIXES = (".onnx", *TEXT_SUFFIXES)


@dataclass(frozen=True)
class Source:
    """A model that was made in memory has neither a `path` nor `uploads`."""

    name: str
    path: Path | None = None
    sample: str | None = None
    opset: int | None = None  # what the user had it converted to
    uploads: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # the weights live here

    @property
    def has_file(self) -> bool:
        return bool(self.path or self.uploads)

    def is_same_file(self, other: Source) -> bool:
        return self.path == other.path if self.path else self.uploads is other.uploads

    def load(self, inputs: InputSettings | None = None) -> Graph:
        """The model as it was before any step. A conversion is checked on `inputs`."""
        if not self.has_file:
            raise BadInput(f"{self.name} has no file, so it cannot be opened again.")
        graph = load(self.path) if self.path else load_upload(self.name, self.uploads)
        if self.opset is None:
            return graph
        from engine.check import convert_and_check

        return convert_and_check(graph, self.opset, inputs or InputSettings())


def from_sample(name: str) -> Source:
    if name not in SAMPLES:
        raise BadInput(f'There is no sample "{name}". The samples are: {", ".join(SAMPLES)}.')
    return Source(name, SAMPLES[name], sample=name)


def from_path(path: Path) -> Source:
    return Source(path.name, path)


def from_uploads(files: Mapping[str, bytes], incomplete: Source | None = None) -> Source:
    """One model and its external data, or only the data that the `incomplete` upload lacked."""
    by_name = {PureWindowsPath(name).name: data for name, data in files.items()}
    models = [name for name in by_name if name.lower().endswith(_MODEL_SUFFIXES)]
    if len(models) > 1:
        raise BadInput(f"Upload one model at a time, not {' and '.join(models)}.")
    if incomplete and not models:
        return Source(incomplete.name, uploads={**incomplete.uploads, **by_name})
    if len(by_name) > 1 and not models:
        raise BadInput(f"None of these is an .onnx or ONNX text file: {', '.join(by_name)}.")
    return Source((models or list(by_name))[0], uploads=by_name)

"""What the user may say about a model's inputs, and whether it fits the model."""

from __future__ import annotations

import math
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import numpy as np

from engine import limits
from engine.errors import BadInput, brief
from engine.model import Array, Graph, Shape
from engine.pattern import nearest


@dataclass(frozen=True)
class InputSettings:
    """All by input name, but `dims`, which goes by the names that `free_dims` gives."""

    dims: Mapping[str, int] = field(default_factory=dict)
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    arrays: Mapping[str, Array] = field(default_factory=dict)
    seed: int = 0

    def given_shapes(self) -> dict[str, tuple[int, ...]]:
        return {**self.shapes, **{name: array.shape for name, array in self.arrays.items()}}


def dim_name(size: object) -> str:
    """A free dim's own name, or `x[2]` if it has none."""
    return size.spelled().removeprefix("?")  # type: ignore[attr-defined]


def free_dims(graph: Graph) -> list[str]:
    sizes = (size for name in graph.main.inputs for size in graph.fact(name).shape or ())
    return list(dict.fromkeys(dim_name(size) for size in sizes if not isinstance(size, int)))


def fixed_dims(graph: Graph, settings: InputSettings) -> dict[str, int]:
    """The dim sizes that the settings imply. Raises BadInput if they do not fit the model."""
    inputs, dims = graph.main.inputs, dict(settings.dims)
    for name in (*settings.shapes, *settings.ranges, *settings.arrays):
        if name not in inputs:
            raise BadInput(f'The model has no input "{name}". Its inputs are: {", ".join(inputs)}.')
    for name, size in dims.items():
        if name not in free_dims(graph):
            raise BadInput(f'The model has no free dim "{name}".{nearest(name, free_dims(graph))}')
        if size < 0:
            raise BadInput(f'The size of "{name}" cannot be negative.')
    for name, (low, high) in settings.ranges.items():
        if not (low <= high and math.isfinite(high - low)):
            raise BadInput(f'The range of "{name}" must go from a low to a high number.')
    if settings.seed < 0:
        raise BadInput("The seed cannot be negative.")
    for name, array in settings.arrays.items():
        wanted = graph.fact(name).dtype
        if wanted is not None and array.dtype != wanted:
            raise BadInput(f'The input "{name}" is {wanted}, but the given array is {array.dtype}.')
    for name, shape in settings.given_shapes().items():
        declared = graph.fact(name).shape
        if min(shape, default=0) < 0 or (declared is not None and declared != shape):
            raise BadInput(f'The input "{name}" has the shape {declared}, not {Shape(shape)}.')
        for size, given in zip(declared or (), shape, strict=False):
            if not isinstance(size, int) and dims.setdefault(dim_name(size), given) != given:
                earlier = dims[dim_name(size)]
                raise BadInput(
                    f'The dim "{dim_name(size)}" is given as both {earlier} and {given}.'
                )
    return dims


def parse_shape(text: str) -> tuple[str, tuple[int, ...]]:
    """`x:1,3,48,192`. The name may hold colons of its own."""
    name, colon, sizes = text.rpartition(":")
    try:
        if colon:
            return name, tuple(int(size) for size in sizes.split(",") if size.strip())
    except ValueError:
        pass
    raise BadInput(f'"{text}" is not an input shape. Write it like x:1,3,48,192.')


def read_npz(file: Path | IO[bytes]) -> dict[str, Array]:
    """The arrays of an .npz file. Nothing is unpickled."""
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > limits.MAX_INPUT_BYTES:
                raise BadInput(f"The inputs are over {limits.MAX_INPUT_BYTES >> 20} MB unpacked.")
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
    return {n: a.astype(object) if a.dtype.kind == "U" else a for n, a in arrays.items()}

"""What the user may say about a model's inputs, and whether it fits the model."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from engine.check.inputs.files import by_position, read_inputs, require_room
from engine.errors import BadInput
from engine.model import Array, DType, Graph, Shape, dim_name, is_float
from engine.pattern import nearest


@dataclass(frozen=True)
class InputSettings:
    """All by input name, but `dims`, which goes by the names that `free_dims` gives.

    `arrays` are one input set, and each of `more_arrays` is another.
    """

    dims: Mapping[str, int] = field(default_factory=dict)
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    arrays: Mapping[str, Array] = field(default_factory=dict)
    seed: int = 0
    more_arrays: Sequence[Mapping[str, Array]] = ()

    @property
    def array_sets(self) -> list[Mapping[str, Array]]:
        return [each for each in (self.arrays, *self.more_arrays) if each]

    def with_arrays(self, sets: Sequence[Mapping[str, Array]]) -> InputSettings:
        return replace(self, arrays=sets[0] if sets else {}, more_arrays=tuple(sets[1:]))

    def with_files(self, paths: Iterable[Path]) -> InputSettings:
        return self.with_arrays(read_inputs(paths))

    def given_shapes(self) -> dict[str, tuple[int, ...]]:
        return {**self.shapes, **{name: array.shape for name, array in self.arrays.items()}}


def free_dims(graph: Graph) -> list[str]:
    sizes = (size for name in graph.main.inputs for size in graph.fact(name).shape or ())
    return list(dict.fromkeys(dim_name(size) for size in sizes if not isinstance(size, int)))


def fitted(graph: Graph, settings: InputSettings) -> tuple[list[InputSettings], list[str]]:
    """Settings for each set of arrays, in the model's names and types, and notes on the casts."""
    each_set, notes = [], {}
    for given in settings.array_sets or [{}]:
        arrays = {_input_name(graph, name): array for name, array in given.items()}
        if len(arrays) < len(given):
            raise BadInput(f"Two of these arrays are for the same input: {', '.join(given)}.")
        for name, array in arrays.items():
            wanted = graph.fact(name).dtype if name in graph.main.inputs else None
            if wanted is not None and array.dtype != wanted:
                arrays[name] = _cast(name, array, wanted)
                notes[name] = f'The array for "{name}" was cast from {array.dtype} to {wanted}.'
        each_set.append(settings.with_arrays([arrays]))
    return each_set, list(notes.values())


def _input_name(graph: Graph, name: str) -> str:
    """An array without a fitting name goes by its position, as np.savez's `arr_0` does."""
    inputs = graph.main.inputs
    required = [each for each in inputs if each not in graph.main.defaults]
    position, _, stated = name.partition(" ")
    for index, each in enumerate(required if name not in inputs else ()):
        if position in (by_position(index), f"arr_{index}"):
            return stated if stated in inputs else each
    return name


def _cast(name: str, array: Array, wanted: DType) -> Array:
    """A float may be rounded. Any other change of a number is refused."""
    mismatch = f'The input "{name}" is {wanted}, but the given array is {array.dtype}'
    if array.dtype.kind not in "fiub" or not (wanted.kind in "iub" or is_float(wanted)):
        raise BadInput(f"{mismatch}.")
    require_room(array.size * wanted.itemsize)
    with np.errstate(all="ignore"):
        cast = array.astype(wanted)
    kept = np.isfinite(cast) == np.isfinite(array) if is_float(wanted) else cast == array
    if not kept.all():
        raise BadInput(f"{mismatch}, and holds {array.flat[kept.argmin()]}, which does not fit.")
    return cast


def within_pins(graph: Graph, settings: InputSettings, pins: Mapping[str, int]) -> InputSettings:
    """The settings with these sizes, and without the given shapes and arrays that have others."""

    def fits(name: str, shape: Sequence[int]) -> bool:
        sizes = zip(graph.fact(_input_name(graph, name)).shape or (), shape, strict=False)
        return all(pins.get(dim_name(size), given) == given for size, given in sizes)

    shapes = {name: shape for name, shape in settings.shapes.items() if fits(name, shape)}
    sets = [s for s in settings.array_sets if all(fits(n, array.shape) for n, array in s.items())]
    return replace(settings, dims={**settings.dims, **pins}, shapes=shapes).with_arrays(sets)


def fixed_dims(graph: Graph, settings: InputSettings) -> dict[str, int]:
    """The dim sizes that the settings imply for the first input set.

    Raises BadInput if any set does not fit the model.
    """
    first, *_ = [_fixed_dims(graph, each) for each in fitted(graph, settings)[0]]
    return first


def _fixed_dims(graph: Graph, settings: InputSettings) -> dict[str, int]:
    inputs, dims = graph.main.inputs, dict(settings.dims)
    for name in (*settings.shapes, *settings.ranges, *settings.arrays):
        if name not in inputs:
            raise BadInput(f'The model has no input "{name}". Its inputs are: {", ".join(inputs)}.')
    for name, size in dims.items():
        if name not in free_dims(graph):
            raise BadInput(
                f'The model has no dynamic dim "{name}".{nearest(name, free_dims(graph))}'
            )
        if size < 0:
            raise BadInput(f'The size of "{name}" cannot be negative.')
    for name, (low, high) in settings.ranges.items():
        if not (low <= high and math.isfinite(high - low)):
            raise BadInput(f'The range of "{name}" must go from a low to a high number.')
    if settings.seed < 0:
        raise BadInput("The seed cannot be negative.")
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

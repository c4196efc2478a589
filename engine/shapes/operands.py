"""What a shape formula may ask about its node."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.model import MAX_CONTENT, Array, DType, Fact, Node, Shape, Size, Tensor, dims, opsets


class NotKnown(Exception):
    """The formula needs something that is not known."""


@dataclass(slots=True)
class Operands:
    node: Node
    opsets: Mapping[str, int]
    fact: Callable[[str], Fact]
    constant: Callable[[str], Tensor | None]
    nonzero: frozenset[Size]

    def __getitem__(self, index: int) -> Fact:
        return self.fact(self.node.inputs[index])

    @property
    def indices(self) -> range:
        return range(len(self.node.inputs))

    def shape(self, index: int = 0) -> Shape:
        shape = self[index].shape
        if shape is None:
            raise NotKnown
        return shape

    def elements(self, index: int) -> Array | None:
        """A small integer input as an array of sizes, with a symbol for each unknown element."""
        return self._elements(self.node.inputs[index])

    def _elements(self, name: str) -> Array | None:
        dtype, shape, content, _ = self.fact(name)
        if shape is None:
            return None
        if content is None:
            if dtype != np.int64 or not shape.is_static or dims.product(shape) > MAX_CONTENT:
                return None
            count = int(np.prod(shape))
            content = tuple(dims.opaque(name, "element", i, kind="value") for i in range(count))
        return np.array(content, object).reshape(shape)

    def setting(self, name: str, default: Any = None) -> Any:
        """A setting; one that is computed comes as a tuple of sizes."""
        value = opsets.setting(self.node, name, self.opsets, self.constant)
        if isinstance(value, opsets.Computed):
            elements = self._elements(value.value)
            if elements is None:
                raise NotKnown
            return tuple(elements.flat)
        return default if value is None else value

    def axes(self, rank: int, default: Iterable[int] | None = None) -> list[int]:
        axes = self.setting("axes", default)
        if axes is None or not Shape(axes).is_static:
            raise NotKnown
        return [range(rank)[axis] for axis in axes]

    def unknown_size(self, axis: int) -> Size:
        return dims.opaque(self.node.outputs[0], axis)

    def result(
        self, shape: Iterable[Size], elements: Any = None, dtype: DType | None = None
    ) -> Fact:
        """An output with the first input's type, unless `dtype` is given."""
        content = None
        if elements is not None and np.size(elements) <= MAX_CONTENT:
            content = tuple(np.asarray(elements, object).flat)
        return Fact(self[0].dtype if dtype is None else dtype, Shape(shape), content)

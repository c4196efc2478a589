"""One small model to try a rule on, and what the rule's own text suggests trying."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import onnx

from engine.check import edge_values
from engine.equation import DTYPES
from engine.model import Array, versions
from engine.pattern import standard_ops

_FEW_ELEMENTS = 4096
_SHORT, _LONGEST = 64, 2**17  # sizes of an axis
_HIGHEST_RANK = 12

_NUMBER = re.compile(r"(?<![\w.])\d+\.?\d*(?:e-?\d+)?")


class Misfit(Exception):
    """These choices make no valid graph."""


@dataclass
class Instance:
    model: onnx.ModelProto
    inputs: dict[str, Array]  # an example of each
    pinned: set[str] = field(default_factory=set)  # inputs such as a shape, which cannot be varied

    @cached_property
    def key(self) -> bytes:
        """Equal for equal instances."""
        arrays = (repr(each.shape).encode() + each.tobytes() for each in self.inputs.values())
        return b"".join([self.model.SerializeToString(), *arrays])


class Hints(NamedTuple):
    """The numbers, types and ops that a rule mentions. Its mistakes are likely to be near them."""

    numbers: tuple[float, ...] = ()
    dtypes: tuple[str, ...] = ()
    opset: int = 0  # the first that has all of its ops

    @classmethod
    def of(cls, text: str) -> Hints:
        numbers = {number for found in _NUMBER.findall(text) if 0 < (number := float(found)) < 1e30}
        words = set(re.findall(r"\w+", text))
        firsts = (versions(word)[0].source.since_version for word in words & standard_ops())
        dtypes = tuple(name for name in DTYPES if name in words)
        return cls(tuple(sorted(numbers)), dtypes, max(firsts, default=0))

    @property
    def nearby(self) -> list[float]:
        return edge_values.around(self.numbers)

    @property
    def sizes(self) -> list[int]:
        """Each whole number that could be the size of an axis, and the next."""
        whole = (int(number) for number in self.numbers if number % 1 == 0 and number <= _LONGEST)
        return list(dict.fromkeys(near for size in whole for near in (size, size + 1)))

    @property
    def short_sizes(self) -> list[int]:
        return [size for size in self.sizes if size <= _SHORT]

    @property
    def long_sizes(self) -> list[int]:
        """Only one axis of a tensor can be this long."""
        return [size for size in self.sizes if size > _SHORT]

    @property
    def ranks(self) -> list[int]:
        """Those beyond the usual 4."""
        return [size for size in self.sizes if 4 < size <= _HIGHEST_RANK]

    @property
    def most_elements(self) -> int:
        return max(_FEW_ELEMENTS, 4 * max(self.sizes, default=0))

"""One set of values to run on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any


class CaseKind(Enum):
    REAL = auto()  # the model's inputs, or the values that a step gets from them
    PROBE = auto()  # operands that are made to break a step
    RESIZED = auto()  # a probe at other dims, where the model may refuse to run


@dataclass(frozen=True, eq=False)
class Case:
    label: str  # for people alone
    values: Mapping[str, Any]
    kind: CaseKind = CaseKind.REAL
    dims: Mapping[str, int] = field(default_factory=dict)  # the sizes of the model's free dims

    @property
    def is_probe(self) -> bool:
        return self.kind is not CaseKind.REAL

    @property
    def is_empty_probe(self) -> bool:
        return self.is_probe and 0 in self.dims.values()

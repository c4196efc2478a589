"""What a diagnosis finds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from engine.check import Case
from engine.model import Graph, Node


class FaultKind(StrEnum):
    LOAD = "load"
    RUN = "run"
    NAN = "nan"  # or infinity


class Operand(NamedTuple):
    name: str
    type: str  # with the shape
    values: str = ""


@dataclass(frozen=True, eq=False)
class Fault:
    kind: FaultKind
    node: Node | None  # None if it is the whole model's, as an opset that is too new
    reason: str
    case: Case  # the model's inputs that show it
    operands: Sequence[Operand] = ()
    advice: str = ""  # the input sizes that would run

    def is_like(self, other: Fault) -> bool:
        """Whether it is the same fault, in two versions of one model."""
        return (self.kind, self.node and self.node.id) == (other.kind, other.node and other.node.id)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    graph: Graph
    fault: Fault | None
    passed: Sequence[Case] = ()  # the inputs on which nothing was found
    notes: Sequence[str] = ()

    @property
    def node_name(self) -> str | None:
        """The first output of the node at fault, as the file names it."""
        if not (self.fault and self.fault.node):
            return None
        name = next(filter(None, self.fault.node.outputs), "")
        return self.graph.file_names.get(name, name)

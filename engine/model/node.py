"""A node, and the scope that it is in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import onnx

from engine.model.tensor import Tensor

Position = tuple[int, ...]
_WIDE = 64
_STRETCH = 256  # so many names are compared at once


@dataclass(eq=False)
class Scope:
    """The main graph, or one body of a control-flow node."""

    header: onnx.GraphProto  # name, declared inputs and outputs; no nodes and no weights
    parent: Scope | None = None
    owner: int = -1
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    defaults: dict[str, Tensor] = field(default_factory=dict)  # inputs that a caller may leave out

    def lineage(self) -> list[Scope]:
        """The scopes from the main graph down to this one."""
        return [*self.parent.lineage(), self] if self.parent else [self]


@dataclass(eq=False, slots=True)
class Node:
    """One op. Never changed once in a graph: a rewired copy keeps the `id`.

    Every constant, whether it was a Constant node or an initializer, is a node with a `tensor`.
    Constants belong to the main graph; saving moves them to where they are read.
    """

    id: int
    name: str
    op_type: str
    inputs: tuple[str, ...]  # "" is an optional input that was left out
    outputs: tuple[str, ...]
    scope: Scope
    position: Position  # within the scope, producers sort before their readers
    attrs: Mapping[str, Any] = field(default_factory=dict)
    domain: str = ""
    bodies: Mapping[str, Scope] = field(default_factory=dict)
    tensor: Tensor | None = None
    extras: bytes = b""  # a NodeProto with the doc strings, metadata, overload and devices
    opset: int = 0  # set while a model moves to another opset, on the nodes that are there already
    kind: str = field(init=False)  # the op type, with its domain unless that is ONNX's own

    def __post_init__(self) -> None:
        self.kind = f"{self.domain}.{self.op_type}" if self.domain else self.op_type

    @property
    def label(self) -> str:
        """What messages call this node."""
        return self.name or next(filter(None, self.outputs), self.op_type)

    @property
    def is_wide(self) -> bool:
        """Whether it has so many inputs that a step on one of them should not visit the others."""
        return len(self.inputs) > _WIDE

    @property
    def leading_inputs(self) -> tuple[str, ...]:
        """All of them, unless it is wide."""
        return self.inputs[:_WIDE]

    def is_wide_copy_of(self, old: Node) -> bool:
        """Whether it is wide, and is `old` but for the names of some inputs."""
        mine, theirs = ((n.kind, len(n.inputs), n.outputs, n.position) for n in (self, old))
        return self.is_wide and mine == theirs and self.attrs is old.attrs

    def changed_inputs(self, old: Node) -> list[tuple[str, str]]:
        """(old name, new name) of each input in which this node differs from its earlier copy."""
        stretches = (slice(at, at + _STRETCH) for at in range(0, len(self.inputs), _STRETCH))
        differing = (each for each in stretches if old.inputs[each] != self.inputs[each])
        pairs = (zip(old.inputs[each], self.inputs[each], strict=True) for each in differing)
        return [(a, b) for a, b in chain.from_iterable(pairs) if a != b]

    def __repr__(self) -> str:
        return f"{', '.join(self.outputs)} = {self.kind}({', '.join(self.inputs)})"

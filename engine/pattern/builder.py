"""`op`: describes new nodes without touching the graph."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx

from engine.pattern.source import Source


@dataclass(eq=False)
class Call:
    kind: str
    inputs: tuple[Any, ...]
    settings: dict[str, Any]
    output_count: int
    source: Source


@dataclass(eq=False)
class Splice:
    """Ready-made ONNX nodes to copy in. `inputs` says what their free names stand for."""

    nodes: Sequence[onnx.NodeProto]
    inputs: Mapping[str, Any]
    outputs: Sequence[str]


@dataclass(eq=False)
class Draft:
    """An output of nodes that do not exist yet."""

    maker: Call | Splice
    index: int = 0


class OpMaker:
    def __init__(self, kind: str) -> None:
        self.kind = kind

    def __call__(self, *inputs: Any, outputs: Any = None, **settings: Any) -> Any:
        """A draft, or a list of them for a Split and when `outputs` gives their number.

        Inputs are values, drafts, arrays, numbers or None. A setting of None is left out.
        """
        settings = {name: value for name, value in settings.items() if value is not None}
        if self.kind == "Split" and outputs is None:
            outputs = settings.get("num_outputs") or len(settings["split"])
        frame = sys._getframe(1)
        source = Source(frame.f_code.co_filename, frame.f_lineno)
        call = Call(self.kind, inputs, settings, outputs or 1, source)
        return Draft(call) if outputs is None else [Draft(call, i) for i in range(outputs)]


class Ops:
    """`op.Relu(x)`; for another domain, `op["com.microsoft.Gelu"](x)`."""

    def __getattr__(self, op_type: str) -> OpMaker:
        if op_type.startswith("_"):
            raise AttributeError(op_type)
        return OpMaker(op_type)

    def __getitem__(self, kind: str) -> OpMaker:
        return OpMaker(kind)


op = Ops()


def splice(
    nodes: Sequence[onnx.NodeProto], inputs: Mapping[str, Any], outputs: Sequence[str]
) -> list[Draft]:
    maker = Splice(nodes, inputs, outputs)
    return [Draft(maker, index) for index in range(len(outputs))]

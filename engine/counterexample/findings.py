"""What a search found, in words that claim no more than it did."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from engine.check import InputSettings
from engine.counterexample.instance import Instance
from engine.files import from_proto
from engine.model import Array, Graph
from engine.rewrite import Attempt, Rule


@dataclass
class Counterexample:
    attempt: Attempt
    model: onnx.ModelProto
    arrays: dict[str, Array]
    label: str  # of the kind of edge values in `arrays`
    reason: str
    output: str = ""  # the output that differs, if both sides ran
    before: Any = None
    after: Any = None

    def graph(self) -> Graph:
        """A fresh copy, for a stepper to own."""
        return from_proto(self.model)

    @property
    def inputs(self) -> InputSettings:
        return InputSettings(arrays=self.arrays)

    @property
    def obscurity(self) -> int:
        """0 if numbers or sizes show the fault, 1 if only axes of size 1 do, 2 for an error."""
        if not self.output:
            return 2
        a, b = (getattr(side, "shape", ()) for side in (self.before, self.after))
        return a != b and [n for n in a if n != 1] == [n for n in b if n != 1]

    @property
    def opset(self) -> int:
        return self.model.opset_import[0].version

    @property
    def nodes(self) -> list[str]:
        """The model, one line for each node."""
        return [_line(node) for node in self.model.graph.node]

    @property
    def operands(self) -> list[tuple[str, str, Array]]:
        """(name, "input" or "constant", numbers)"""
        constants = ((t.name, numpy_helper.to_array(t)) for t in self.model.graph.initializer)
        return [
            *((name, "input", array) for name, array in self.arrays.items()),
            *((name, "constant", array) for name, array in constants if name not in self.arrays),
        ]


@dataclass
class Findings:
    rule: Rule
    built: int = 0  # distinct valid instances
    fired: int = 0
    agreeing: list[Instance] = field(default_factory=list, repr=False)
    counterexample: Counterexample | None = None
    declined: Counter[str] = field(default_factory=Counter)  # why the rule did not fire
    uncompared: Counter[str] = field(default_factory=Counter)  # why it fired with no evidence
    unrunnable: int = 0  # further instances that fired, whose original no runtime runs
    out_of_time: bool = False

    @property
    def agreed(self) -> int:
        return len(self.agreeing)

    @property
    def passed(self) -> bool:
        return self.counterexample is None and self.agreed == self.fired > 0

    @property
    def summary(self) -> str:
        return self.searched

    @property
    def searched(self) -> str:
        if self.counterexample:
            return f"Counterexample: {self.counterexample.reason}."
        more = f" No runtime runs {self.unrunnable:,} more, even without the rule."
        late = " The search ran out of time."
        return (
            self._without_counterexample() + more * bool(self.unrunnable) + late * self.out_of_time
        )

    def _without_counterexample(self) -> str:
        fired = f"{self.fired:,} of {self.built:,} instances fired"
        if self.passed:
            return f"No counterexample found: {fired} and {self.agreed:,} agreed."
        if self.fired:
            why, others = self.uncompared.most_common(1)[0][0], self.fired - self.agreed
            if self.agreed:
                rest = f"{others:,} could not be compared, most often since {why}"
                return f"Partly checked: {fired} and {self.agreed:,} agreed, but {rest}."
            return f"Not checked: {fired}, but {why}."
        if self.declined:
            cause = self.declined.most_common(1)[0][0]
            return f"Not checked: no instance fired, out of {self.built:,}. Most often: {cause}."
        return "Not checked: no instance fired, as no graph that runs could be built for the rule."


def numbers(array: Any) -> str:
    """An array with its type and shape, as in `float32[2] [1, 0.5]`."""
    if not isinstance(array, np.ndarray):
        return str(array)
    digits = {"all": lambda number: str(number).removesuffix(".0")}
    text = np.array2string(array, separator=", ", threshold=64, formatter=digits)  # type: ignore[arg-type]
    return f"{array.dtype}{list(array.shape)} {' '.join(text.split())}"


def _line(node: onnx.NodeProto) -> str:
    def text(attribute: onnx.AttributeProto) -> object:
        value = onnx.helper.get_attribute_value(attribute)
        if attribute.name == "to":
            return onnx.helper.tensor_dtype_to_np_dtype(value)
        if isinstance(value, onnx.TensorProto):
            return numpy_helper.to_array(value).tolist()
        if isinstance(value, onnx.GraphProto):
            return "…"
        if isinstance(value, bytes):
            return f'"{value.decode(errors="replace")}"'
        return np.float32(value) if isinstance(value, float) else value

    settings = [f"{each.name}={text(each)!s}" for each in node.attribute]
    operands = [name or "None" for name in node.input]
    return f"{', '.join(node.output)} = {node.op_type}({', '.join([*operands, *settings])})"

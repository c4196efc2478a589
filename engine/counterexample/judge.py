"""Apply a match and tell whether the two sides disagree by more than floating point explains.

Sound means equal in real arithmetic, with NaN and inf kept. So a difference counts only if the
stepper would call it `differs` and it is still there when both sides compute in float64.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from engine.check import Verdict, compare, edge_values, scale_of
from engine.counterexample import values
from engine.counterexample.findings import Counterexample
from engine.counterexample.instance import Instance
from engine.counterexample.precision import in_double
from engine.errors import BadInput
from engine.files import from_proto
from engine.model import Array, Graph, is_float, to_proto
from engine.pattern import tree
from engine.rewrite import Attempt
from engine.runtime import Failure, Fragment, Result, runner

Inputs = dict[str, Array]

_MOST_ELEMENTS = 2**20
_DOUBLE_ROUNDING = 1e-8  # of what float32 is allowed


class NoEvidence(Exception):
    """The two sides could not be compared. With `is_invalid`, the instance itself is to blame."""

    def __init__(self, reason: str, is_invalid: bool = False) -> None:
        super().__init__(reason)
        self.is_invalid = is_invalid


class Trial:
    """`attempt` fired on `graph`, which is the instance's, or the rule was at fault there."""

    def __init__(self, instance: Instance, graph: Graph, attempt: Attempt) -> None:
        self.instance, self.graph, self.attempt = instance, graph, attempt
        self.sides = [_whole(graph)]
        if attempt.patch:
            attempt.patch.apply(graph)
            self.sides.append(_whole(graph))

    def run(self, nearby: Sequence[float]) -> Counterexample | None:
        """None if the sides agree on every set of edge values. Raises NoEvidence."""
        if any(side.is_random for side in self.sides):
            raise NoEvidence("a random op is involved")
        for fact in self.graph.facts.values():
            if math.prod(n for n in fact.shape or () if isinstance(n, int)) > _MOST_ELEMENTS:
                raise NoEvidence("the replacement makes a very large tensor")
        op_types = {node.kind for side in self.sides for node in side.nodes}
        return self.on(dict(values.input_sets(self.instance, op_types, nearby)))

    def on(self, sets: dict[str, Inputs]) -> Counterexample | None:
        results, by_reference = _run(self.sides, list(sets.values()))
        rows = [row for row in zip(sets, *results, strict=True) if not isinstance(row[1], Failure)]
        if not rows:
            raise NoEvidence("the original does not run", is_invalid=True)
        for label, *sides in rows:
            if found := self._judge(label, sets[label], *sides):
                if by_reference and self.attempt.fired:  # it has faults, as in ConvTranspose
                    raise NoEvidence("onnxruntime has no kernel, and onnx.reference disagrees")
                return found
        return None

    def _judge(
        self, label: str, inputs: Inputs, before: Any, after: Result | None = None
    ) -> Counterexample | None:
        def found(reason: str, **more: Any) -> Counterexample:
            return Counterexample(self.attempt, self.instance.model, inputs, label, reason, **more)

        if after is None:
            return found(f"the rule is at fault: {self.attempt.checks[-1].text}")
        if isinstance(after, Failure):
            if after.no_kernel or after.fatal:
                raise NoEvidence(f"the replacement cannot be run: {after.reason}")
            return found(f"the new nodes do not run: {after.reason}")
        for index, name in enumerate(self.sides[0].outputs):
            a, b = before[index], after[index]
            if compare(name, label, a, b).verdict is not Verdict.DIFFERS:
                continue
            difference = compare(name, label, a, _excused(a, b, label))
            if difference.verdict is Verdict.DIFFERS and (
                difference.problem or self._is_real(label, inputs, index, a, b)
            ):
                reason = str(difference).removesuffix(f" ({label})").replace("[] was", " was")
                return found(reason, output=name, before=a, after=b)
        return None

    def _is_real(self, label: str, inputs: Inputs, index: int, a: Any, b: Any) -> bool:
        if not isinstance(a, np.ndarray):
            return True
        constants = [t.array for side in self.sides for t in side.constants.values()]
        fed, held = _largest(list(inputs.values())), _largest(constants)
        scale = max(fed, held, fed * held)
        rounded, wide = self._has_rounded_numbers(), self._in_double(inputs)
        scale *= _DOUBLE_ROUNDING if wide and not rounded else 1
        # Attributes are float32 in any model, so rounded numbers are no better than that.
        dtype = np.float32 if rounded and a.dtype == np.float64 else a.dtype

        def differs(before: Array, after: Array) -> bool:
            before, after = before.astype(dtype), after.astype(dtype)
            excused = _excused(before, after, label)
            return compare("", label, before, excused, least_scale=scale).verdict is Verdict.DIFFERS

        return differs(a, b) and (not wide or differs(wide[0][index], wide[1][index]))

    def _in_double(self, inputs: Inputs) -> list[Any]:
        """The results of both sides, or nothing if one cannot be run so."""
        feeds = {n: a.astype(np.float64) if is_float(a.dtype) else a for n, a in inputs.items()}
        models: list[onnx.ModelProto] = [self.instance.model, to_proto(self.graph, inferred=False)]
        try:
            sides = [_whole(from_proto(in_double(model))) for model in models]
        except BadInput:
            return []
        results = [each[0] for each in _run(sides, [feeds])[0]]
        return [] if any(isinstance(each, Failure) for each in results) else results

    def _has_rounded_numbers(self) -> bool:
        """Whether a side holds a number that may stand for a longer one, as 0.1667 does for 1/6."""
        before, after = self.sides
        parts = self.attempt.rule.pattern.parts()
        new = [t for t in after.constants.values() if t not in before.constants.values()]
        settings = [v for side in self.sides for node in side.nodes for v in node.attrs.values()]
        return (
            any(is_float(tensor.array.dtype) for tensor in new)
            or any(isinstance(each, float) for each in settings)
            or any(isinstance(part, tree.Full) and (part.number or 0) % 1 for part in parts)
        )


def _whole(graph: Graph) -> Fragment:
    return Fragment(graph, graph.walk(), graph.main.outputs)


def _run(sides: Sequence[Fragment], sets: list[Inputs]) -> tuple[list[list[Result]], bool]:
    """The results, and whether a missing kernel made them all come from onnx.reference."""
    results = runner.run(sides, sets)
    if any(isinstance(each[0], Failure) and each[0].no_kernel for each in results):
        second = runner.run(sides, sets, reference=True)
        if not any(isinstance(each[0], Failure) for each in second):
            return second, True
    return results, False


def _excused(before: Any, after: Any, label: str) -> Any:
    """`after`, with those elements put back whose change says nothing about real numbers."""
    arrays = isinstance(before, np.ndarray) and isinstance(after, np.ndarray)
    if not (arrays and is_float(before.dtype)):
        return after
    if (before.shape, before.dtype) != (after.shape, after.dtype):
        return after
    excused = np.isinf(before) & np.isinf(after)  # 1 / -0.0 and 1 / 0.0
    if label == values.LARGE:  # overflow
        excused |= ~np.isfinite(before) | ~np.isfinite(after)
    if label == values.INFINITE:
        excused = edge_values.beyond_infinity(before, after)
    return np.where(excused, before, after)


def _largest(arrays: Sequence[Array]) -> float:
    return max((scale_of(np.abs(a, dtype=float)) for a in arrays if is_float(a.dtype)), default=0.0)

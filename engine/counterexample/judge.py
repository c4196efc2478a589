"""Apply a match to an instance, and put both models to the judge that a step gets."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from engine.check import (
    Allowance,
    Case,
    CaseKind,
    Operands,
    Verdict,
    gather,
    judge,
    slots_of,
    value_probes,
)
from engine.counterexample.findings import Counterexample
from engine.counterexample.instance import Instance
from engine.counterexample.values import STYLES, drawn
from engine.model import Graph, is_float
from engine.rewrite import Attempt
from engine.runtime import Failure, FailureKind, Result, Runtime, whole_model

_MOST_ELEMENTS = 2**20
_PLAINEST = "small integers"
_ATTRIBUTE_ROUNDING = 1e-6


class NoEvidence(Exception):
    """The two sides could not be compared. With `is_invalid`, the instance itself is to blame."""

    def __init__(self, reason: str, is_invalid: bool = False) -> None:
        super().__init__(reason)
        self.is_invalid = is_invalid


class NoRuntime(NoEvidence):
    """The instance is valid ONNX, but nobody can run it, with the rule or without."""


class Trial:
    """`attempt` fired on `graph`, which is the instance's, or the rule was at fault there."""

    def __init__(self, instance: Instance, graph: Graph, attempt: Attempt) -> None:
        self.instance, self.attempt = instance, attempt
        self.before = whole_model(graph)
        self.after = whole_model(attempt.patch.after(graph)) if attempt.patch else self.before

    def run(self, nearby: Sequence[float]) -> Counterexample | None:
        """None if the sides agree on every probe. Raises NoEvidence."""
        if self.after.is_random:  # where the original alone is, any difference refutes the rule
            raise NoEvidence("a random op is involved")
        for fact in self.after.graph.facts.values():
            if math.prod(n for n in fact.shape or () if isinstance(n, int)) > _MOST_ELEMENTS:
                raise NoEvidence("the replacement makes a very large tensor")
        operands, inputs = Operands(self.before, self.after), self.instance.inputs
        slots = {
            n: s for n, s in slots_of(operands, inputs).items() if n not in self.instance.pinned
        }
        counting = {
            name: drawn(STYLES[_PLAINEST], inputs[name].shape, inputs[name].dtype, name, index)
            for index, name in enumerate(slots)
        }
        own = Case(_PLAINEST, inputs | counting, CaseKind.PROBE)
        return self.on([own, *value_probes(operands, slots, inputs, nearby)])

    def on(self, cases: Sequence[Case]) -> Counterexample | None:
        """The first of `cases` that refutes the rule."""
        evidence = gather(self.before, self.after, cases)
        ran = [
            c
            for c, r in zip(evidence.cases, evidence.old, strict=True)
            if not isinstance(r, Failure)
        ]
        if not ran and isinstance(failure := evidence.old[0], Failure):
            if failure.kind is FailureKind.NO_KERNEL:
                raise NoRuntime("no runtime has kernels for the original")
            raise NoEvidence("the original does not run", is_invalid=True)
        if not self.attempt.fired:
            return self._found(ran[0], f"the rule is at fault: {self.attempt.checks[-1].text}")
        for case, failure in evidence.new_failures():
            if failure.is_fatal or failure.kind is FailureKind.NO_KERNEL:
                raise NoEvidence(f"the replacement cannot be run: {failure.reason}")
            return self._found(case, f"the new nodes do not run: {failure.reason}")
        new = list(map(_whatever_the_sign_of_zero, evidence.old, evidence.new))
        outcome = judge(replace(evidence, new=new, lost_kernel=None), self._allowance())
        if outcome.verdict is Verdict.UNCHECKED:  # both sides are empty, or all NaN
            raise NoEvidence(outcome.reason, is_invalid=True)
        if not outcome.differs:
            return None
        if evidence.runtime is Runtime.REFERENCE:
            raise NoEvidence("onnxruntime has no kernel, and onnx.reference disagrees")
        first = next(each for each in outcome.differences if each.differs)
        rows = [row for row in evidence.rows if row.case.label == first.inputs]
        row = next((each for each in rows if each.name == first.value), rows[0])
        return self._found(
            row.case, first.change, output=row.name, before=row.before, after=row.after
        )

    def _allowance(self) -> Allowance:
        """Attributes are float32 in any model, so in float64 they stand for longer numbers."""
        nodes, inputs = [*self.before.nodes, *self.after.nodes], self.instance.inputs.values()
        has_floats = any(isinstance(each, float) for node in nodes for each in node.attrs.values())
        is_double = any(each.dtype == np.float64 for each in inputs)
        return Allowance(tolerance=_ATTRIBUTE_ROUNDING if has_floats and is_double else None)

    def _found(self, case: Case, reason: str, **more: Any) -> Counterexample:
        label = case.label.removeprefix("probe: ")
        return Counterexample(
            self.attempt, self.instance.model, dict(case.values), label, reason, **more
        )


def _whatever_the_sign_of_zero(old: Result, new: Result) -> Result:
    """To a rule, -0.0 is 0.0. So it may give either infinity for their reciprocals."""

    def excused(a: Any, b: Any) -> Any:
        are_floats = all(isinstance(s, np.ndarray) and is_float(s.dtype) for s in (a, b))
        is_alike = are_floats and (a.shape, a.dtype) == (b.shape, b.dtype)
        return np.where(np.isinf(a) & np.isinf(b), a, b) if is_alike else b

    return (
        new
        if isinstance(old, Failure) or isinstance(new, Failure)
        else list(map(excused, old, new))
    )

"""`onnxstep.diff`"""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from engine import BadInput, Verdict
from engine.diff import Comparison, Expected, Finding, against_expected, opened, tool_for
from engine.files import needs_external_data
from engine.mending import Answer, Budget, Metric, Search, mend
from engine.model import Graph
from engine.stepping import Timing
from onnxstep.api.arguments import (
    Inputs,
    Model,
    Through,
    as_model,
    graph_of,
    is_ir_model,
    settings_of,
)
from onnxstep.api.stepper import Stepper
from onnxstep.drivers import cheap_effects, run_comparison, time_comparison
from onnxstep.wording.accuracy import GUESSED, budget_line, findings_json, findings_lines
from onnxstep.wording.comparing import Effects
from onnxstep.wording.failures import failure_lines


class Diff:
    """What `diff` found. `stepper` has the whole history, to go back and look."""

    def __init__(self, stepper: Stepper, comparison: Comparison, expected: Expected | None) -> None:
        self.stepper, self._comparison = stepper, comparison
        self.verdict: Verdict = comparison.verdict  # `differs` if a step does, or the outputs
        self.reason = comparison.outputs.reason
        self.steps = (
            comparison.findings
        )  # name, verdict, reason, error, removed, added, passes, step
        self.differing = comparison.differing  # the worst first
        self.culprit = comparison.culprit  # the first step at fault
        self.differences = comparison.differences  # of inputs, outputs, opsets and metadata
        self.passes_at_fault, self._expected = comparison.passes_at_fault, expected
        self._answer: Answer | None = None  # of the last search

    def mended(
        self,
        undone: Iterable[Finding] | None = None,
        *,
        budget: float | str | Metric | None = None,
        metric: Metric | None = None,
    ) -> Any:
        """B with these steps undone, or else with the cheapest ones that meet the budget.

        `metric` takes A's outputs and the model's, by name, and gives a loss that `budget` limits.
        A function as `budget` takes the same, and says whether they will do.
        If the budget cannot be met, it warns and gives the nearest model.
        """
        if undone is not None and budget is not None:
            raise BadInput("Give either the steps to undo or a budget.")
        if metric and (budget is None or callable(budget)):
            raise BadInput(
                "Give a function as metric=, and the most that it may return as budget=."
            )
        if undone is not None:
            graph = mend(self._comparison, list(undone)).graph
        else:
            search = Search(self._comparison, None if budget is None else Budget.of(budget, metric))
            if search.is_guessed and search.has_budget:
                warnings.warn(f"{GUESSED} Give real ones as inputs=.", stacklevel=2)
            search.run()
            self._answer = search.answer()
            if not self._answer.is_met:
                warnings.warn(budget_line(self._answer), stacklevel=2)
            graph = self._answer.mended.graph
        return as_model(graph, self.stepper.gives_ir_models)

    def failure(self, strict: bool = False) -> str:
        """The faulty step with the input that shows it, or nothing. `strict` is that of `diff`."""
        return "\n".join(failure_lines(self._comparison, strict))

    def measure(self, threads: int = 1) -> list[Timing]:
        """B against A on onnxruntime: one timing, or a decoder's prefill and decode."""
        return list(time_comparison(self._comparison, threads).timings)

    def to_json(self) -> dict[str, Any]:
        """What `onnxstep diff --json` prints. After `mended`, it has that search's answer too."""
        return findings_json(self._comparison, self._effects, self._expected, self._answer)

    @property
    def _effects(self) -> Effects:
        return (self._answer and self._answer.search.effects) or self._cheap_effects

    @cached_property
    def _cheap_effects(self) -> Effects:
        return cheap_effects(self._comparison)

    def __str__(self) -> str:
        return "\n".join(
            findings_lines(self._comparison, self._effects, self._expected, self._answer)
        )

    def __repr__(self) -> str:
        return f"<{len(self.steps)} steps, {len(self.differing)} differing: {self.verdict}>"

    def _repr_html_(self) -> str:
        from onnxstep.report import notebook

        return notebook.of_comparison(self._comparison)


def diff(
    a: Model,
    b: Model | None = None,
    *,
    through: Through = None,
    inputs: Inputs = None,
    tolerance: float | None = None,
    expected: Mapping[str, Any] | None = None,
) -> Diff:
    """The checked steps that turn `a` into `b`, or into what the tool `through` makes of it."""
    if (b is None) == (through is None):
        raise BadInput("Give either a second model or a tool to go through.")
    graph = graph_of(a)
    other = (
        tool_for(through, is_ir_model(a))
        if b is None
        else opened(lambda: graph_of(b, lenient=True))
    )
    file = _as_given(a, graph) if b is None else None
    comparison = run_comparison(Stepper, graph, other, settings_of(inputs), tolerance, file)
    stepper = comparison.stepper
    assert isinstance(stepper, Stepper)
    stepper.gives_ir_models = is_ir_model(a)
    outputs = [{name: np.asarray(each) for name, each in expected.items()}] if expected else []
    return Diff(stepper, comparison, against_expected(comparison, outputs))


def _as_given(model: Model, graph: Graph) -> Path | bytes | None:
    if isinstance(model, onnx.ModelProto) and not needs_external_data(graph):
        return bytes(model.SerializeToString())
    return Path(model) if isinstance(model, str | os.PathLike) else None

"""`onnxstep.diff`"""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx

from engine import BadInput, Verdict
from engine.diff import Comparison, Finding, Tool, mend, opened
from engine.files import needs_external_data
from engine.model import Graph
from onnxstep.api.arguments import Inputs, Model, as_model, graph_of, is_ir_model, settings_of
from onnxstep.api.stepper import Stepper
from onnxstep.drivers import run_comparison
from onnxstep.wording import comparison_text
from onnxstep.wording.comparing import as_json


class Diff:
    """What `diff` found. `stepper` has the whole history, to go back and look."""

    def __init__(self, stepper: Stepper, comparison: Comparison) -> None:
        self.stepper, self._comparison = stepper, comparison
        self.verdict: Verdict = comparison.verdict  # `differs` if a step does, or the outputs
        self.reason = comparison.outputs.reason
        self.steps = comparison.findings  # name, verdict, error, removed, added, passes, step
        self.differing = comparison.differing  # the worst first
        self.culprit = comparison.culprit  # the first step at fault
        self.differences = comparison.differences  # of inputs, outputs, opsets and metadata
        self.passes_at_fault = comparison.passes_at_fault

    def mended(self, undone: Iterable[Finding] | None = None) -> Any:
        """B with these steps undone, or with those at fault."""
        steps = self._comparison.at_fault if undone is None else list(undone)
        return as_model(mend(self._comparison, steps).graph, self.stepper.gives_ir_models)

    def to_json(self) -> dict[str, Any]:
        """What `onnxstep diff --json` prints."""
        return as_json(self._comparison)

    def __str__(self) -> str:
        return "\n".join(comparison_text.lines(self._comparison))

    def __repr__(self) -> str:
        return f"<{len(self.steps)} steps, {len(self.differing)} differing: {self.verdict}>"

    def _repr_html_(self) -> str:
        from onnxstep.report import notebook

        return notebook.of_comparison(self._comparison)


def diff(
    a: Model,
    b: Model | None = None,
    *,
    through: str | None = None,
    inputs: Inputs = None,
    tolerance: float | None = None,
) -> Diff:
    """The checked steps that turn `a` into `b`, or into what the tool `through` makes of it."""
    if (b is None) == (through is None):
        raise BadInput("Give either a second model or a tool to go through.")
    graph = graph_of(a)
    other = Tool.named(through or "") if b is None else opened(lambda: graph_of(b, lenient=True))
    file = _as_given(a, graph) if b is None else None
    comparison = run_comparison(Stepper, graph, other, settings_of(inputs), tolerance, file)
    stepper = comparison.stepper
    assert isinstance(stepper, Stepper)
    stepper.gives_ir_models = is_ir_model(a)
    return Diff(stepper, comparison)


def _as_given(model: Model, graph: Graph) -> Path | bytes | None:
    if isinstance(model, onnx.ModelProto) and not needs_external_data(graph):
        return bytes(model.SerializeToString())
    return Path(model) if isinstance(model, str | os.PathLike) else None

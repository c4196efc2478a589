"""`onnxstep.diagnose` and `onnxstep.reduce`"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from engine import BadInput
from engine import diagnosis as diagnosing
from engine import reduction as reducing
from engine.diff import tool_for
from engine.reduction import Holds, Reduction, Sample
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
from onnxstep.shrinking import start_reduction
from onnxstep.wording.diagnosing import as_json, lines, reduction_line


class Diagnosis:
    """What `diagnose` found. Without a finding, `kind` and `node` are None."""

    def __init__(self, found: diagnosing.Diagnosis) -> None:
        self._found, fault = found, found.fault
        self.node = found.node_name  # its first output
        self.kind = fault.kind if fault else None  # "load", "run" or "nan"
        self.reason = fault.reason if fault else ""
        self.inputs = dict(fault.case.values) if fault else {}  # that show it

    def to_json(self) -> dict[str, Any]:
        """What `onnxstep diagnose --json` prints."""
        return as_json(self._found)

    def __repr__(self) -> str:
        return "\n".join(lines(self._found))


class Reduced:
    """What `reduce` made. `stepper` has the steps from the whole model to the small one."""

    def __init__(self, reduction: Reduction, stepper: Stepper) -> None:
        self._reduction, self.stepper = reduction, stepper
        self.model = as_model(reduction.best.graph, stepper.gives_ir_models)
        self.inputs = reduction.best.feeds
        self.calls = reduction.calls
        self.revealed = reduction.revealed  # what `anonymous` could not replace

    def __repr__(self) -> str:
        return f"<{reduction_line(self._reduction)}>"


def diagnose(model: Model, *, inputs: Inputs = None) -> Diagnosis:
    """The first node that does not load, does not run, or makes NaN or infinity."""
    return Diagnosis(diagnosing.diagnose(graph_of(model, lenient=True), settings_of(inputs)))


def reduce(
    model: Model,
    predicate: Callable[..., object] | None = None,
    *,
    through: Through = None,
    inputs: Inputs = None,
    anonymous: bool = False,
) -> Reduced:
    """Shrink `model` while `predicate(model, inputs)` or `predicate(model)` is true.

    Without one: while the tool `through` breaks it, or else while `diagnose` finds the same fault.
    """
    if predicate is not None and through is not None:
        raise BadInput("Give either a predicate or a tool to go through.")
    as_ir, settings = is_ir_model(model), settings_of(inputs)
    fault = (
        tool_for(through, as_ir) if through is not None else predicate and _test(predicate, as_ir)
    )
    reduction = start_reduction(graph_of(model, lenient=through is None), settings, fault)
    reducing.reduce(reduction, anonymous)
    stepper = reduction.history(Stepper, settings)
    stepper.gives_ir_models = as_ir
    return Reduced(reduction, stepper)


def _test(predicate: Callable[..., object], as_ir: bool) -> Holds:
    parameters = inspect.signature(predicate).parameters.values()
    wanted = [p for p in parameters if p.default is p.empty or p.name == "inputs"]

    def holds(sample: Sample) -> bool:
        arguments = (as_model(sample.graph, as_ir), sample.feeds)
        return bool(predicate(*arguments[: max(len(wanted), 1)]))

    return holds

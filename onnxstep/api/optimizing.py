"""`onnxstep.optimize`"""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from engine import Verdict, save
from engine.diff import convert_in_steps
from engine.files import convert_opset
from engine.stepping import Optimized, optimizer
from onnxstep.api.arguments import (
    Inputs,
    Model,
    Rules,
    as_model,
    graph_of,
    is_ir_model,
    settings_of,
)
from onnxstep.api.stepper import Stepper
from rules.catalogue import RULES


class Result:
    """What `optimize` made. `stepper` has the whole history, to go back and look."""

    def __init__(self, stepper: Stepper, run: Optimized) -> None:
        self.stepper, self._graph = stepper, stepper.graph.fork()
        self.steps = stepper.current.path()[1:]
        self.left_out = run.left_out  # steps that differ, and so were not taken
        self.verdict: Verdict = run.outputs.verdict  # of the outputs, against the original's
        self.reason = run.outputs.reason
        self.stop = str(run.stop)

    @cached_property
    def model(self) -> Any:
        """A ModelProto, unless an onnx_ir.Model came in."""
        return as_model(self._graph, self.stepper.gives_ir_models)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Atomically, and with external data if the model is too large for one file."""
        save(self._graph, Path(path))

    def __repr__(self) -> str:
        nodes = f"{self.stepper.original.node_count} -> {self._graph.node_count} nodes"
        return f"<{nodes} in {len(self.steps)} steps ({self.stop}), outputs {self.verdict}>"

    def _repr_html_(self) -> str:
        from onnxstep.report import notebook

        return notebook.of_run(self.stepper)


def optimize(
    model: Model,
    rules: Rules = "default",
    *,
    opset: int | None = None,
    inputs: Inputs = None,
    check: bool = True,
) -> Result:
    """Apply `rules` until none matches, and leave out each step that differs.

    `model` is not changed. `inputs` are arrays by name, on which the steps are checked.
    """
    graph, settings = graph_of(model), settings_of(inputs)
    if opset is not None and not check:
        graph = convert_opset(graph, opset)
    stepper = Stepper(graph, rules, settings, check)
    if opset is not None and check:
        convert_in_steps(stepper, opset)
    stepper.gives_ir_models = is_ir_model(model)
    return Result(stepper, optimizer.optimize(stepper, forgive=list(RULES.values())))

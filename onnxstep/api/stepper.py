"""The stepper for programs: it takes a model in any form, and its steps draw themselves."""

from __future__ import annotations

from typing import Any

import engine
from engine.check import Policy
from engine.model import Graph
from engine.stepping import Step
from onnxstep.api.arguments import (
    Inputs,
    Model,
    Rules,
    as_model,
    graph_of,
    is_ir_model,
    rules_of,
    settings_of,
)


class NotebookStep(Step):
    def _repr_html_(self) -> str:
        from onnxstep.report import notebook

        return notebook.of_step(self)


class Stepper(engine.Stepper):
    """Steps through a model match by match, with a history. `model` itself is not changed."""

    step_type = NotebookStep

    def __init__(
        self,
        model: Model | Graph,
        rules: Rules = "default",
        inputs: Inputs = None,
        check: bool = True,
        policy: Policy | None = None,
    ) -> None:
        graph = model.fork() if isinstance(model, Graph) else graph_of(model)
        super().__init__(graph, rules_of(rules), settings_of(inputs), check, policy)
        self.gives_ir_models = is_ir_model(model)

    @property
    def model(self) -> Any:
        """The model at the current step: a ModelProto, unless an onnx_ir.Model came in."""
        return as_model(self.graph, self.gives_ir_models)

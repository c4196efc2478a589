"""onnx's version converter can change what a model computes, so its work is checked too."""

from __future__ import annotations

from engine.check import baseline
from engine.check.compare import Verdict
from engine.check.input_settings import InputSettings
from engine.errors import BadInput
from engine.files import convert_opset
from engine.model import Graph


def convert_and_check(graph: Graph, opset: int, inputs: InputSettings) -> Graph:
    """Raises BadInput if the outputs differ. Later verdicts on them are against `graph` too."""
    converted = convert_opset(graph, opset)
    if converted is not graph:
        outcome = baseline.prepare(converted, inputs)().judge(baseline.whole_model(converted))
        if outcome.verdict is Verdict.DIFFERS:
            conversion = f"Converting from opset {graph.opset} to {opset}"
            raise BadInput(f"{conversion} would change the outputs: {outcome.reason}")
    return converted

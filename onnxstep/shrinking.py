"""How a reduction is set up. The app, the command and Python all come through here."""

from __future__ import annotations

from pathlib import Path

from engine import InputSettings, Stepper
from engine.check import Policy, Strictness
from engine.diagnosis import diagnose
from engine.diff import Comparison, Tool, compare_result
from engine.model import Graph
from engine.reduction import Holds, Reduction, while_broken_by, while_diagnosed, while_true


def start_reduction(
    graph: Graph,
    inputs: InputSettings,
    fault: Tool | Holds | None,
    file: Path | bytes | None = None,
    tolerance: float | None = None,
) -> Reduction:
    """For what a tool breaks, what a test finds, or else what `diagnose` does. Raises NoFault."""
    if fault is None:
        return while_diagnosed(diagnose(graph, inputs, advises=False))
    if not isinstance(fault, Tool):
        return while_true(graph, inputs, fault)

    def compare(a: Graph, given: InputSettings, file: Path | bytes | None = None) -> Comparison:
        stepper = Stepper(a, (), given, True, Policy(Strictness.LOSSY, tolerance))
        return compare_result(stepper, fault, file)

    return while_broken_by(compare(graph.fork(), inputs, file), compare)

"""How a reduction is set up. The app, the command and Python all come through here."""

from __future__ import annotations

from functools import partial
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
) -> Reduction:
    """For what a tool breaks, what a test finds, or else what `diagnose` does. Raises NoFault."""
    if fault is None:
        return while_diagnosed(diagnose(graph, inputs, advises=False))
    if not isinstance(fault, Tool):
        return while_true(graph, inputs, fault)
    return shrink_comparison(_compare(fault, None, graph.fork(), inputs, file), fault)


def shrink_comparison(comparison: Comparison, tool: Tool) -> Reduction:
    return while_broken_by(comparison, partial(_compare, tool, comparison.stepper.policy.tolerance))


def _compare(
    tool: Tool,
    tolerance: float | None,
    a: Graph,
    inputs: InputSettings,
    file: Path | bytes | None = None,
) -> Comparison:
    return compare_result(
        Stepper(a, (), inputs, True, Policy(Strictness.LOSSY, tolerance)), tool, file
    )

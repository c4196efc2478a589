"""Compare a model with what a tool makes of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from engine.check import Verdict
from engine.diff.comparison import Comparison
from engine.diff.cutting import Progress, quietly
from engine.diff.passes import Passes
from engine.diff.tools import NoModel, Tool, Workshop, workshop
from engine.errors import BadInput
from engine.files import convert_opset
from engine.model import Graph
from engine.pattern import Check, Status
from engine.rewrite import Rule
from engine.stepping import Stepper


def compare_through(
    stepper: Stepper,
    tool: Tool,
    file: Path | bytes | None = None,
    rules: Sequence[Rule] = (),
    tolerance: float | None = None,
    progress: Progress = quietly,
) -> Comparison:
    """`file` is the stepper's model as the user has it; see `workshop`."""
    with workshop(tool, stepper.graph.fork(), file) as shop:
        b = shop.make()
        failed = tool.name == "onnxruntime" and isinstance(b, NoModel)
        if failed and (error := shop.optimize((), "ORT_DISABLE_ALL")[2]):
            raise BadInput(f"onnxruntime cannot load the model, even unoptimised: {error}")
        comparison = Comparison(stepper, b, rules, str(tool), tolerance, progress)
        if tool.name == "onnxruntime":
            _ask_passes(shop, comparison, isinstance(b, Graph))
    return comparison


def _ask_passes(shop: Workshop, comparison: Comparison, has_model: bool) -> None:
    passes = Passes(shop)
    if has_model:
        passes.attribute(comparison.findings)
    for finding in comparison.findings:
        if finding.passes:
            step, said = finding.step, f"made by {', '.join(finding.passes)}"
            notes = (*step.origin.notes, Check(Status.PASSED, said.__str__))
            step.change = (step.patch, replace(step.origin, notes=notes))

    def is_cured(disabled: Sequence[str]) -> bool:
        first = comparison.stepper
        assert first.checker
        stepper = Stepper(comparison.a.fork(), (), first.inputs, check=False)
        stepper.checker = first.checker.on(stepper.graph)
        again = Comparison(stepper, shop.make(disabled), tolerance=comparison.tolerance)
        return again.verdict is not Verdict.DIFFERS

    comparison.passes = passes.changing
    if comparison.verdict is Verdict.DIFFERS:
        suspects = [name for each in comparison.differing for name in reversed(each.passes)]
        comparison.passes_at_fault = passes.cure(suspects, is_cured)


def convert_in_steps(stepper: Stepper, opset: int) -> None:
    """Take the stepper's model to `opset`. Raises BadInput if that changes what it computes."""
    graph, old = stepper.graph, stepper.graph.opset
    if opset == old:
        return
    comparison = Comparison(stepper, convert_opset(graph, opset), (), str(Tool("opset")))
    if comparison.verdict is Verdict.DIFFERS:
        cause = comparison.outputs.reason
        for finding in comparison.differing[:1]:
            node = finding.step.patch.matched[-1]
            cause = f"at node {node.label} ({node.kind}), {finding.step.outcome.reason}"
        raise BadInput(f"Converting from opset {old} to {opset} would change the outputs: {cause}")

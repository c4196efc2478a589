"""Take the steps from A to B, or to what a tool makes of A."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from engine.check import Outcome, Verdict
from engine.diff.comparison import Comparison, Finding
from engine.diff.flaws import flaw_of
from engine.diff.origins.naming import Namer
from engine.diff.pairing.interface import Interface
from engine.diff.steps.cutting import Cutter, Cutting, Progress, Unrelated, quietly
from engine.diff.steps.headers import with_distinct_functions, with_joint_header
from engine.diff.steps.patches import Made, Patcher
from engine.diff.tools.own_passes import OwnPasses, OwnTool
from engine.diff.tools.passes import Passes
from engine.diff.tools.running import NoModel, Tool, ToolRun, running
from engine.errors import BadInput
from engine.files import convert_opset
from engine.model import Graph, Node
from engine.rewrite import Rule
from engine.stepping import Stepper


def compare(
    stepper: Stepper,
    b: Graph | NoModel,
    rules: Sequence[Rule] = (),
    tool: str = "",
    progress: Progress = quietly,
    makers: Callable[[Sequence[Made]], list[list[str]]] = lambda steps: [[] for _ in steps],
) -> Comparison:
    """`stepper` is at A, and checks. `rules` name the steps, and `makers` gives each its passes."""
    assert stepper.checker
    a, start = stepper.graph.fork(), stepper.current
    if isinstance(b, NoModel):
        start.flaw = Outcome(Verdict.DIFFERS, b.reason)
        return Comparison(stepper, start, tool=tool)
    differences = Interface(a, b).differences()
    interface = Interface(a, with_distinct_functions(a, b))
    checker = stepper.checker.on_original(with_joint_header(a, interface.b))
    try:
        cutting = Cutter(interface, checker, progress).cut()
    except Unrelated as reason:
        start.flaw = Outcome(Verdict.DIFFERS, f"the models are unrelated: {reason}")
        return Comparison(stepper, start, tool=tool, differences=differences)
    namer, findings = Namer(cutting.pairing, rules, tool), []
    steps = list(_patches(cutting, checker.graph))
    for made, passes in zip(steps, makers(steps), strict=True):
        checked = cutting.changes[made.change]
        step = stepper.apply_patch(made.patch, namer.origin(made, checked, passes), checked.outcome)
        removed, added = names_of(a, made.removed), names_of(interface.b, made.added)
        findings.append(Finding(step, made.change, removed, added, passes))
    checker.forget()
    stepper.current.flaw = flaw_of(interface, stepper.graph, checker.baseline)
    return Comparison(stepper, stepper.current, findings, cutting.pairing, tool, differences)


def _patches(cutting: Cutting, joint: Graph) -> Iterator[Made]:
    """The first brings the domains and functions of both models, and the last leaves B's."""
    graph, changes = cutting.pairing.a.fork(), list(cutting.changes)
    patcher = Patcher(cutting.pairing, graph, changes)
    for change, checked in cutting.changes.items():
        made = patcher.make(change)
        header = cutting.pairing.b.header if change is changes[-1] else joint.header
        if header is not graph.header and header != graph.header:
            made.patch.headers = (graph.header, header)
        made.patch.alone = checked.alone
        made.patch.apply(graph)
        yield made


def names_of(graph: Graph, nodes: Sequence[Node]) -> list[str]:
    firsts = (next(filter(None, node.outputs), "") for node in nodes)
    return [graph.file_names.get(name, name) for name in firsts]


def compare_through(
    stepper: Stepper,
    tool: Tool,
    file: Path | bytes | None = None,
    rules: Sequence[Rule] = (),
    progress: Progress = quietly,
) -> Comparison:
    """`file` is the stepper's model as the user has it; see `running`."""
    with running(tool, stepper.graph.fork(), file) as run:
        if isinstance(tool, OwnTool):
            found = _through_own(stepper, OwnPasses(tool, run), str(tool), rules, progress)
        elif tool.has_passes:
            found = _through_onnxruntime(stepper, run, rules, progress)
        else:
            found = compare(stepper, _made_by(run, stepper), rules, str(tool), progress)
    found.through = tool.text
    return found


def _through_onnxruntime(
    stepper: Stepper, run: ToolRun, rules: Sequence[Rule], progress: Progress
) -> Comparison:
    b, passes = _made_by(run, stepper), Passes(run)
    found = compare(stepper, b, rules, str(run.tool), progress, passes.makers)
    found.passes = passes.changing
    if found.verdict is Verdict.DIFFERS:
        suspects = [name for each in found.at_fault for name in reversed(each.passes)]
        found.passes_at_fault = passes.cure(
            suspects, lambda off: not _differs(stepper, run.make(off))
        )
    return found


def _through_own(
    stepper: Stepper, passes: OwnPasses, tool: str, rules: Sequence[Rule], progress: Progress
) -> Comparison:
    found = compare(stepper, passes.result, rules, tool, progress, passes.makers)
    found.passes = passes.changing
    if found.verdict is Verdict.DIFFERS:
        found.passes_at_fault = [passes.first_at_fault(partial(_differs, stepper))]
    return found


def _differs(stepper: Stepper, b: Graph | NoModel) -> bool:
    return compare(stepper.restarted(), b).verdict is Verdict.DIFFERS


def compare_result(stepper: Stepper, tool: Tool, file: Path | bytes | None = None) -> Comparison:
    """The verdict of `compare_through`, without the work of naming steps and blaming passes."""
    with running(tool, stepper.graph.fork(), file) as run:
        return compare(stepper, _made_by(run, stepper), tool=str(tool))


def _made_by(run: ToolRun, stepper: Stepper) -> Graph | NoModel:
    assert stepper.checker
    if isinstance(run.tool, OwnTool):
        return OwnPasses(run.tool, run).result
    sets = stepper.checker.baseline.input_sets if run.tool.is_calibrated else []
    b = run.make(calibration=[each.values for each in sets])
    is_unloadable = isinstance(b, NoModel) and run.tool.has_passes
    if is_unloadable and (error := run.optimize((), "ORT_DISABLE_ALL")[2]):
        raise BadInput(f"onnxruntime cannot load the model, even unoptimised: {error}")
    return b


def convert_in_steps(stepper: Stepper, opset: int) -> None:
    """Take the stepper's model to `opset`. Raises BadInput if that changes what it computes."""
    graph, old = stepper.graph, stepper.graph.opset
    if opset == old:
        return
    converted = convert_opset(graph, opset)
    converted.stated_types = {}  # it is no file that anyone will run
    found = compare(stepper, converted, (), str(Tool("opset")))
    if found.verdict is Verdict.DIFFERS:
        cause = found.outputs.reason
        if (first := found.culprit) and (fault := first.step.fault):
            node = (first.change.old.ops or first.step.patch.matched)[-1]
            cause = f"at node {node.label} ({node.kind}), {fault.reason}"
        raise BadInput(f"Converting from opset {old} to {opset} would change the outputs: {cause}")

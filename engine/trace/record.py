"""From a stepper to a trace."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from engine import limits
from engine.check import Verdict
from engine.errors import BadInput
from engine.files import atomic_file
from engine.rewrite import Patch, Rule
from engine.stepping import Breakpoints, Step, Stepper
from engine.trace.digests import result_digest
from engine.trace.file import trace_bytes
from engine.trace.format import VERSION, ModelIdentity, RecordedStep, Trace
from engine.trace.inputs import record_inputs
from engine.trace.numbering import numbering
from engine.trace.origins import record_origin
from engine.trace.patches import PatchWriter

TOO_HEAVY = f"its steps bring over {limits.MAX_TRACE_WEIGHT_BYTES >> 20} MB of new weights"
NO_PATCHES = f"The trace holds no patches, as {TOO_HEAVY}. It opens only while its rules match."


def record(
    stepper: Stepper,
    model: ModelIdentity,
    built_in: Mapping[str, Rule],
    opset: int | None = None,
    editor: str = "",
    breakpoints: Breakpoints | None = None,
) -> Trace:
    """The whole history; the current step is its result."""
    writer, applied = PatchWriter(), set(stepper.current.path())
    writer.learn_bodies(list(stepper.original.nodes.values()))
    steps = [_step(stepper, each, each in applied, built_in, writer) for each in stepper.steps[1:]]
    tensors = tuple(writer.tensors)
    if sum(each.array.nbytes for each in tensors) > limits.MAX_TRACE_WEIGHT_BYTES:
        foreign = PatchWriter()  # a rule makes its patch again; nothing does for another tool
        foreign.learn_bodies(list(stepper.original.nodes.values()))
        kept = (s for s in stepper.steps[1:] if not s.origin.rule or s.patch.is_approximate)
        patches = {s.id: foreign.patch(s.patch) for s in kept}
        tensors = tuple(foreign.tensors)
        if sum(each.array.nbytes for each in tensors) > limits.MAX_TRACE_WEIGHT_BYTES:
            raise BadInput(f"No trace can be written: {TOO_HEAVY}, and no rule makes them again.")
        steps = [replace(step, patch=patches.get(step.id)) for step in steps]
    return Trace(
        version=VERSION,
        model=model,
        result=result_digest(stepper.graph),
        steps=tuple(filter(_is_main, steps)),
        other_steps=tuple(step for step in steps if not _is_main(step)),
        last_step=stepper.timeline()[-1].id,
        opset=opset,
        rules=tuple(rule.name for rule in stepper.rules),
        equations={rule.name: text for rule in stepper.rules if (text := equation_of(rule))},
        editor=editor,
        inputs=record_inputs(stepper.inputs),
        breakpoints=breakpoints or Breakpoints(),
        target=stepper.target,
        numbering=numbering(stepper.original),
        tensors=tensors,
    )


def write_trace(
    path: Path,
    stepper: Stepper,
    model: ModelIdentity,
    built_in: Mapping[str, Rule],
    opset: int | None = None,
) -> Trace:
    trace = record(stepper, model, built_in, opset)
    with atomic_file(path) as file:
        file.write(trace_bytes(trace))
    return trace


def equation_of(rule: Rule) -> str:
    return getattr(rule, "equation", None) or ""


def values_made(patch: Patch) -> tuple[str, ...]:
    """The results of the added ops, then the added constants."""
    nodes = sorted(patch.added, key=lambda node: node.tensor is not None)
    return tuple(name for node in nodes for name in node.outputs if name)


def _is_main(step: RecordedStep) -> bool:
    return step.applied or step.verdict is Verdict.DIFFERS


def _step(
    stepper: Stepper, step: Step, applied: bool, built_in: Mapping[str, Rule], writer: PatchWriter
) -> RecordedStep:
    assert step.parent
    origin, rule, differs = step.origin, step.origin.rule, step.verdict is Verdict.DIFFERS
    rule_file = ""
    if rule and built_in.get(rule.name) is not rule and not equation_of(rule):
        rule_file = Path(rule.source.file).name if rule.source else "a rule file"
    return RecordedStep(
        step.id,
        step.parent.id,
        origin.name,
        next(filter(None, origin.node.outputs), ""),
        step.verdict,
        applied,
        values_made(step.patch),
        step.outcome.reason if differs or step.verdict is Verdict.UNCHECKED else "",
        not applied and origin.place in stepper.agenda.left_out,
        equation_of(rule) if rule else "",
        rule_file,
        record_origin(origin),
        writer.patch(step.patch),
    )

"""From a stepper to a trace."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from engine import limits
from engine.check import Verdict
from engine.diff import Comparison
from engine.errors import BadInput
from engine.files import atomic_file
from engine.rewrite import Patch, Rule
from engine.stepping import Breakpoints, Step, Stepper
from engine.trace.comparisons import record_comparison
from engine.trace.digests import result_digest
from engine.trace.file import trace_bytes
from engine.trace.format import VERSION, Choice, ModelIdentity, RecordedStep, Trace
from engine.trace.inputs import record_inputs
from engine.trace.numbering import numbering
from engine.trace.origins import record_origin
from engine.trace.patches import PatchWriter

TOO_HEAVY = f"its steps bring over {limits.MAX_TRACE_WEIGHT_BYTES >> 20} MB of new weights"
NO_PATCHES = f"The trace holds no patches, as {TOO_HEAVY}. It opens only while its rules match."


class Settings(NamedTuple):
    """What belongs to a history, beyond what the stepper knows."""

    choice: Choice | None = None
    editor: str = ""
    draft: str | None = None
    breakpoints: Breakpoints = Breakpoints()
    comparison: Comparison | None = None


_NO_SETTINGS = Settings()


def record(
    stepper: Stepper,
    model: ModelIdentity,
    built_in: Mapping[str, Rule],
    opset: int | None = None,
    settings: Settings = _NO_SETTINGS,
) -> Trace:
    """The whole history; the current step is its result."""
    writer, applied = PatchWriter(), set(stepper.current.path())
    writer.learn_bodies(list(stepper.original.nodes.values()))
    steps = [
        replace(
            record_step(each, built_in, writer),
            applied=each in applied,
            left_out=each not in applied and each.origin.place in stepper.agenda.left_out,
        )
        for each in stepper.steps[1:]
    ]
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
    return replace(
        outline(stepper, model, opset, settings),
        result=result_digest(stepper.graph),
        steps=tuple(filter(_is_main, steps)),
        other_steps=tuple(step for step in steps if not _is_main(step)),
        inputs=record_inputs(stepper.inputs),
        numbering=numbering(stepper.original),
        tensors=tensors,
    )


def outline(stepper: Stepper, model: ModelIdentity, opset: int | None, settings: Settings) -> Trace:
    """All of a trace that is small and quick to make."""
    return Trace(
        version=VERSION,
        model=model,
        result="",
        steps=(),
        last_step=stepper.timeline()[-1].id,
        opset=opset,
        rules=tuple(rule.name for rule in stepper.rules),
        equations={rule.name: text for rule in stepper.rules if (text := equation_of(rule))},
        left_out=tuple(sorted(stepper.agenda.left_out)),
        target=stepper.target,
        policy=stepper.policy,
        trials=tuple(stepper.trials),
        choice=settings.choice,
        editor=settings.editor,
        draft=settings.draft,
        breakpoints=settings.breakpoints,
        comparison=record_comparison(settings.comparison) if settings.comparison else None,
    )


def write_trace(
    path: Path,
    stepper: Stepper,
    model: ModelIdentity,
    built_in: Mapping[str, Rule],
    opset: int | None = None,
    comparison: Comparison | None = None,
) -> Trace:
    trace = record(stepper, model, built_in, opset, Settings(comparison=comparison))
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
    return step.applied or step.blamed or step.verdict is Verdict.DIFFERS


def record_step(step: Step, built_in: Mapping[str, Rule], writer: PatchWriter) -> RecordedStep:
    """As neither applied nor left out, which depends on where the stepper is."""
    assert step.parent
    origin, rule, said = step.origin, step.origin.rule, step.fault or step.outcome
    rule_file = ""
    if rule and built_in.get(rule.name) is not rule and not equation_of(rule):
        rule_file = Path(rule.source.file).name if rule.source else "a rule file"
    return RecordedStep(
        step.id,
        step.parent.id,
        origin.name,
        next(filter(None, origin.node.outputs), ""),
        step.verdict,
        False,
        values_made(step.patch),
        "" if said.verdict.is_green else said.reason,
        False,
        equation_of(rule) if rule else "",
        rule_file,
        record_origin(origin),
        writer.patch(step.patch),
        said is not step.outcome,
    )

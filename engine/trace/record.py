"""From a stepper to a trace."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from engine.check import Verdict
from engine.files import atomic_file
from engine.rewrite import Patch, Rule
from engine.stepping import Step, Stepper
from engine.trace.digests import result_digest
from engine.trace.file import trace_bytes
from engine.trace.format import ModelIdentity, RecordedStep, Trace


def record(
    stepper: Stepper,
    model: ModelIdentity,
    built_in: Mapping[str, Rule],
    opset: int | None = None,
    editor: str = "",
) -> Trace:
    """The whole history; the current step is its result."""
    applied = set(stepper.current.path())
    steps = [_step(stepper, each, each in applied, built_in) for each in stepper.steps[1:]]
    return Trace(
        model,
        result_digest(stepper.graph),
        steps=tuple(filter(_is_main, steps)),
        other_steps=tuple(step for step in steps if not _is_main(step)),
        last_step=stepper.timeline()[-1].id,
        opset=opset,
        rules=tuple(rule.name for rule in stepper.rules),
        equations={rule.name: text for rule in stepper.rules if (text := equation_of(rule))},
        editor=editor,
        inputs=stepper.inputs,
    )


def write_trace(
    path: Path,
    stepper: Stepper,
    model: ModelIdentity,
    built_in: Mapping[str, Rule],
    opset: int | None = None,
) -> None:
    with atomic_file(path) as file:
        file.write(trace_bytes(record(stepper, model, built_in, opset)))


def equation_of(rule: Rule) -> str:
    return getattr(rule, "equation", None) or ""


def values_made(patch: Patch) -> tuple[str, ...]:
    """The results of the added ops, then the added constants."""
    nodes = sorted(patch.added, key=lambda node: node.tensor is not None)
    return tuple(name for node in nodes for name in node.outputs if name)


def _is_main(step: RecordedStep) -> bool:
    return step.applied or step.verdict is Verdict.DIFFERS


def _step(
    stepper: Stepper, step: Step, applied: bool, built_in: Mapping[str, Rule]
) -> RecordedStep:
    assert step.attempt and step.parent
    rule, differs = step.attempt.rule, step.verdict is Verdict.DIFFERS
    rule_file = ""
    if built_in.get(rule.name) is not rule and not equation_of(rule):
        rule_file = Path(rule.source.file).name if rule.source else "a rule file"
    return RecordedStep(
        step.id,
        step.parent.id,
        rule.name,
        next(filter(None, step.attempt.node.outputs), ""),
        step.verdict,
        applied,
        values_made(step.patch),
        step.outcome.reason if differs or step.verdict is Verdict.UNCHECKED else "",
        differs and not applied and step.attempt.place in stepper.agenda.left_out,
        equation_of(rule),
        rule_file,
    )

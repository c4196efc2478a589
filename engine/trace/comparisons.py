"""What a trace holds of a comparison, besides its steps."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from engine.check import Outcome, Policy, Strictness, Verdict
from engine.diff import Comparison, Finding, Reopened, Tool, names_of
from engine.stepping import Step, Stepper
from engine.trace.format import RecordedComparison, RecordedFinding, RecordedStep, Trace

# Version 2 gave each step its tolerance: the user's, or else that of the format in its name.
_USUAL_IN_VERSION_2 = {"float16": 0.01, "bfloat16": 0.03, "8 bits": 0.15, "4 bits": 0.3}
_REQUANTIZED_IN_VERSION_2 = 0.02


def record_comparison(comparison: Comparison) -> RecordedComparison:
    flaw = comparison.last.flaw
    return RecordedComparison(
        last_step=comparison.last.id,
        tool=comparison.tool,
        through=comparison.through,
        differences=comparison.differences,
        passes=comparison.passes,
        passes_at_fault=comparison.passes_at_fault,
        steps=[RecordedFinding(f.removed, f.added, f.passes) for f in comparison.findings],
        flaw=flaw.reason if flaw else "",
        flaw_differs=bool(flaw and flaw.differs),
    )


def read_comparison(
    recorded: RecordedComparison, stepper: Stepper, last: Step, reopened: Reopened
) -> Comparison:
    """A flaw of B's file is taken on trust, since it is never green."""
    if recorded.flaw:
        last.flaw = Outcome(
            Verdict.DIFFERS if recorded.flaw_differs else Verdict.UNCHECKED, recorded.flaw
        )
    findings, named = [], iter(recorded.steps)
    for step, change in zip(last.path()[1:], reopened.changes, strict=True):
        old, new = (names_of(stepper.original, side.ops) for side in (change.old, change.new))
        names = next(named, RecordedFinding(old, new))
        findings.append(Finding(step, change, names.removed, names.added, names.passes))
    pairing = reopened.pairing if findings or not recorded.flaw else None
    about = recorded.tool, recorded.differences, recorded.passes, recorded.passes_at_fault
    return Comparison(stepper, last, findings, pairing, *about, recorded.through)


def with_comparison_of_version_2(trace: Trace) -> Trace:
    """There, a comparison was only a row of first steps that no rule had made."""
    steps: list[RecordedStep] = []
    for step in trace.history:
        if step.parent == (steps[-1].id if steps else 0) and step.origin and not step.origin.digest:
            steps.append(step)
    tool = steps[0].origin.tool if steps and steps[0].origin else ""
    if not steps or (tool == str(Tool("opset")) and trace.rules):
        return trace
    policy = Policy(Strictness.LOSSY, _users_tolerance(steps))
    return replace(trace, policy=policy, comparison=RecordedComparison(steps[-1].id, tool))


def _users_tolerance(steps: Sequence[RecordedStep]) -> float | None:
    for step in steps:
        usual = _USUAL_IN_VERSION_2.get(step.rule.rpartition(" in ")[2])
        tolerance = step.patch and step.patch.tolerance
        if usual and tolerance != usual:
            return tolerance or 0.0
        if tolerance and tolerance not in (
            _REQUANTIZED_IN_VERSION_2,
            *_USUAL_IN_VERSION_2.values(),
        ):
            return tolerance
    return None

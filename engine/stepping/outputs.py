"""The verdict on the model's outputs at a step."""

from __future__ import annotations

from dataclasses import replace

from engine.check import APPROXIMATION, Checker, Outcome, Verdict, beside_steps
from engine.runtime import whole_model
from engine.stepping.fork import Fork
from engine.stepping.history import Step


def judge_outputs(checker: Checker, step: Step) -> Outcome:
    """The checker's graph is the model at `step`."""
    path = step.path()[1:]
    outcomes = [each.outcome for each in path]
    approximate = [each for each in path if each.patch.is_approximate]
    if not approximate or checker.baseline.failure:
        return beside_steps(checker.check_outputs(outcomes), outcomes)
    exact = _between(checker, approximate, step)
    if exact.differs:
        return exact
    moved = checker.baseline.judge(whole_model(checker.graph), APPROXIMATION)
    if not moved.is_accepted:
        return moved
    count = f"{len(approximate)} approximate step{'s' * (len(approximate) > 1)}"
    reason = f"after {count}: max |d| {moved.max_abs:.2g}, relative error {moved.error:.2g}"
    if exact.verdict is Verdict.UNCHECKED:
        return replace(moved, reason=f"{reason}; {exact.reason}", is_accepted=False)
    return replace(moved, reason=reason)


def _between(checker: Checker, approximate: list[Step], last: Step) -> Outcome:
    """The worst verdict on the stretches of exact steps. Each is judged against its own start."""
    starts, ends = [last.path()[0], *approximate], [*(each.parent for each in approximate), last]
    worst, fork = Outcome(Verdict.IDENTICAL), Fork.at(starts[0])
    for start, end in zip(starts, ends, strict=True):
        if end and end is not start:
            baseline = checker.baseline
            if start.parent:
                baseline = baseline.moved_to(fork.goto(start))
            steps = [each.outcome for each in end.path()[start.number + 1 :]]
            outcome = baseline.judge(whole_model(fork.goto(end)), checker.policy.for_outputs(steps))
            if outcome.differs:
                return outcome
            worst = outcome if outcome.verdict is Verdict.UNCHECKED else worst
    return worst

"""The verdict on the model's outputs at a step."""

from __future__ import annotations

from dataclasses import replace

from engine.check import Checker, Outcome, Verdict, accepted, beside_steps, whole_model
from engine.stepping.fork import Fork
from engine.stepping.history import Step


def judge_outputs(checker: Checker, step: Step) -> Outcome:
    """The checker's graph is the model at `step`."""
    path = step.path()[1:]
    approximate = [each for each in path if each.patch.is_approximate]
    if not approximate or checker.baseline.failure:
        return beside_steps(checker.check_outputs(), (each.outcome for each in path))
    exact = _between(checker, approximate, step)
    if exact.verdict is Verdict.DIFFERS:
        return exact
    count = f"{len(approximate)} approximate step{'s' * (len(approximate) > 1)}"
    moved = accepted(checker.baseline.measure(whole_model(checker.graph)), f"after {count}")
    if exact.verdict is Verdict.UNCHECKED and moved.is_accepted:
        return replace(moved, reason=f"{moved.reason}; {exact.reason}", is_accepted=False)
    return moved


def _between(checker: Checker, approximate: list[Step], last: Step) -> Outcome:
    """The worst verdict on the stretches of exact steps. Each is judged against its own start."""
    starts, ends = [last.path()[0], *approximate], [*(each.parent for each in approximate), last]
    worst, fork = Outcome(Verdict.IDENTICAL), Fork.at(starts[0])
    for start, end in zip(starts, ends, strict=True):
        if end and end is not start:
            baseline = checker.baseline
            if start.parent:
                baseline = baseline.moved_to(whole_model(fork.goto(start)))
            outcome = baseline.judge(whole_model(fork.goto(end)))
            if outcome.verdict is Verdict.DIFFERS:
                return outcome
            worst = outcome if outcome.verdict is Verdict.UNCHECKED else worst
    return worst

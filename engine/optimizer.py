"""Run to the end, leaving out every step that differs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from engine.blame import blame
from engine.check.compare import Outcome, Verdict
from engine.history import Step
from engine.run import Breakpoints, Stop, run
from engine.stepper import Stepper

_MOST_BISECTIONS = 100


@dataclass(frozen=True)
class Optimized:
    stop: Stop
    outputs: Outcome  # `differs` only if no step could be blamed
    left_out: list[Step]


def optimize(
    stepper: Stepper,
    on_step: Callable[[Step], object] | None = None,
    breakpoints: Breakpoints | None = None,
) -> Optimized:
    left_out: list[Step] = []
    bisections = 0
    while True:
        stop = run(stepper, breakpoints, on_step=on_step, on_differs=left_out.append)
        outputs = stepper.check_outputs()
        at_fault = outputs.verdict is Verdict.DIFFERS and bisections < _MOST_BISECTIONS
        culprit = blame(stepper) if at_fault else None
        if not (culprit and culprit.parent and culprit.attempt):
            return Optimized(stop, outputs, left_out)
        bisections += 1
        stepper.goto(culprit.parent)
        stepper.leave_out(culprit.attempt)
        left_out.append(culprit)

"""Run to the end, leaving out every step that differs."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass

from engine.check import Outcome, Verdict
from engine.rewrite import Rule, RuleFault
from engine.stepping.blame import blame
from engine.stepping.history import Step
from engine.stepping.run import Breakpoints, Stop, run
from engine.stepping.scout import Scout
from engine.stepping.stepper import Stepper

_MOST_BISECTIONS = 100


@dataclass(frozen=True)
class Optimized:
    stop: Stop
    outputs: Outcome  # `differs` only if no step could be blamed
    left_out: list[Step]
    faults: list[RuleFault]


def optimize(
    stepper: Stepper,
    on_step: Callable[[Step], object] | None = None,
    *,
    breakpoints: Breakpoints | None = None,
    forgive: Collection[Rule] = (),
) -> Optimized:
    """A rule that raises ends the run with RuleFault; one in `forgive` is skipped at that node."""
    with closing(Scout(stepper)) as scout:
        return _optimize(stepper, scout, on_step, breakpoints, forgive)


def _optimize(
    stepper: Stepper,
    scout: Scout,
    on_step: Callable[[Step], object] | None,
    breakpoints: Breakpoints | None,
    forgive: Collection[Rule],
) -> Optimized:
    left_out: list[Step] = []
    faults: list[RuleFault] = []
    bisections = 0
    while True:
        try:
            stop = run(
                stepper, breakpoints, on_step=on_step, on_differs=left_out.append, scout=scout
            )
        except RuleFault as fault:
            if fault.attempt.rule not in forgive:
                raise
            stepper.leave_out(fault.attempt)
            faults.append(fault)
            continue
        scout.close()
        outputs = stepper.check_outputs()
        at_fault = outputs.verdict is Verdict.DIFFERS and bisections < _MOST_BISECTIONS
        culprit = blame(stepper) if at_fault else None
        if not (culprit and culprit.parent):
            return Optimized(stop, outputs, left_out, faults)
        bisections += 1
        stepper.goto(culprit.parent)
        stepper.leave_out(culprit.origin)
        left_out.append(culprit)

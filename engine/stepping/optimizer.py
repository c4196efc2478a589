"""Run to the end, leaving out every step that differs."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from engine.check import Outcome, beside_steps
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


@dataclass
class Faults:
    """The rules in `forgiven` are not the user's to mend, so a run goes on past their faults."""

    forgiven: Collection[Rule]
    skipped: list[RuleFault] = field(default_factory=list)

    def skips(self, fault: RuleFault) -> bool:
        if is_forgiven := fault.attempt.rule in self.forgiven:
            self.skipped.append(fault)
        return is_forgiven


def optimize(
    stepper: Stepper,
    on_step: Callable[[Step], object] | None = None,
    *,
    breakpoints: Breakpoints | None = None,
    forgive: Collection[Rule] = (),
) -> Optimized:
    """A rule that raises ends the run with RuleFault; one in `forgive` is skipped at that node."""
    left_out: list[Step] = []
    faults = Faults(forgive)
    go_on = partial(
        run, stepper, breakpoints, on_step=on_step, on_differs=left_out.append, skips=faults.skips
    )
    with closing(Scout(stepper)) as scout:
        stop = go_on(scout=scout)
    if scout.outputs:
        outcomes = [step.outcome for step in stepper.current.path()[1:]]
        stepper.current.outputs = beside_steps(scout.outputs, outcomes)
    for _ in range(_MOST_BISECTIONS):
        if not ((blamed := blame(stepper)) and blamed.parent):
            break
        stepper.goto(blamed.parent)
        stepper.leave_out(blamed.origin)
        left_out.append(blamed)
        stop = go_on()
    return Optimized(stop, stepper.check_outputs(), left_out, faults.skipped)

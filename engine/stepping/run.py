"""Take step after step, until there is a named reason to stop."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum

from engine.check import Verdict
from engine.errors import BadInput
from engine.pattern import nearest
from engine.rewrite import Attempt, RuleFault
from engine.stepping.cycles import CycleWatch
from engine.stepping.history import Step
from engine.stepping.scout import Scout
from engine.stepping.stepper import Stepper


class Reason(StrEnum):
    NOTHING_LEFT = "nothing left"
    BREAKPOINT = "breakpoint"
    DIFFERS = "a step differs"
    CYCLE = "rules undo each other"
    STEP_LIMIT = "step limit"
    STOPPED = "stopped"


@dataclass(frozen=True)
class Stop:
    reason: Reason
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}" if self.detail else self.reason


@dataclass(frozen=True)
class Breakpoints:
    """A run stops just after a step of one of `rules`, on one of `nodes`, or with a `verdict`.

    A node goes by its name, or by the name of an output.
    """

    rules: Collection[str] = ()
    nodes: Collection[str] = ()
    verdicts: Collection[str] = ()

    @classmethod
    def named(cls, names: Collection[str], stepper: Stepper) -> Breakpoints:
        """From names of any of the three kinds. Raises BadInput for one that names nothing."""
        rules, verdicts = {rule.name for rule in stepper.rules}, set(Verdict)
        nodes = {n for node in stepper.graph.nodes.values() for n in (node.name, *node.outputs)}
        for name in set(names) - rules - nodes - verdicts:
            hint = nearest(name, [*rules, *nodes, *verdicts])
            raise BadInput(f'"{name}" is no selected rule, node or verdict.{hint}')
        return cls(*(kind.intersection(names) for kind in (rules, nodes, verdicts)))

    def hit(self, step: Step) -> str | None:
        if step.origin.name in self.rules:
            return f"the rule {step.origin.name}"
        if step.verdict in self.verdicts:
            return f"the verdict {step.verdict}"
        nodes = (*step.patch.matched, *step.patch.removed, *step.patch.added) if self.nodes else ()
        names = (name for node in nodes for name in (node.name, *node.outputs))
        return next((f"the node {name}" for name in names if name in self.nodes), None)


def _recorded_step(stepper: Stepper) -> Step | None:
    """The step ahead, if no rule at hand could take it again: another tool's, or a trace's.

    A dim that was fixed and undone is the user's to fix again.
    """
    ahead = stepper.current.ahead
    is_recorded = ahead and ahead.origin.rule is None and not ahead.patch.pins
    return (
        ahead
        if ahead and is_recorded and ahead.origin.place not in stepper.agenda.left_out
        else None
    )


def _next_match(stepper: Stepper, skips: Callable[[RuleFault], bool]) -> Attempt | None:
    while True:
        try:
            return stepper.next_match()
        except RuleFault as fault:
            if not skips(fault):
                raise
            stepper.leave_out(fault.attempt)


def run(
    stepper: Stepper,
    breakpoints: Breakpoints | None = None,
    limit: int | None = None,
    on_step: Callable[[Step], object] | None = None,
    should_stop: Callable[[], bool] | None = None,
    on_differs: Callable[[Step], object] | None = None,
    scout: Scout | None = None,
    skips: Callable[[RuleFault], bool] = lambda fault: False,
) -> Stop:
    """Run from the current step, for at most `limit` steps.

    With `on_differs`, a step that differs is reported to it and left out, and the run goes on.
    A rule that raises ends the run with RuleFault, unless `skips` says to go on without that node.
    """
    cycles = CycleWatch(stepper)
    count, most = 0, limit
    while not (should_stop and should_stop()):
        scouted = scout.next_step() if scout else None
        coming = scouted or _recorded_step(stepper) or _next_match(stepper, skips)
        if coming is None:
            return Stop(Reason.NOTHING_LEFT)
        most = stepper.step_limit if most is None else most
        if count >= most:
            return Stop(Reason.STEP_LIMIT, f"{most:,} steps")
        if scout and scouted:
            scout.take(scouted)
        elif isinstance(coming, Step):
            stepper.goto(coming)
        else:
            stepper.apply(coming)
        step, count = stepper.current, count + 1
        if step.verdict is Verdict.DIFFERS and on_differs:
            stepper.back()
            stepper.leave_out(step.origin)
            on_differs(step)
            if breakpoints and Verdict.DIFFERS in breakpoints.verdicts:
                return Stop(Reason.BREAKPOINT, f"the verdict {Verdict.DIFFERS}")
            continue
        if on_step:
            on_step(step)
        if step.verdict is Verdict.DIFFERS:
            return Stop(Reason.DIFFERS, step.outcome.reason)
        if breakpoints and (hit := breakpoints.hit(step)):
            return Stop(Reason.BREAKPOINT, hit)
        if step.origin.rule is None:  # it may change no node, as a new opset does
            cycles = CycleWatch(stepper)
        elif earlier := cycles.seen_before(step):
            steps = step.path()[earlier.number + 1 :]
            rules = dict.fromkeys(each.origin.name for each in steps)
            detail = f"{', '.join(rules)} led back to the model of step {earlier.number}"
            return Stop(Reason.CYCLE, detail)
    return Stop(Reason.STOPPED)

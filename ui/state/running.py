"""A run in the background: the steps, then the model's outputs, then the step at fault if any."""

from __future__ import annotations

from dataclasses import dataclass

from engine import BadInput, Stepper, Verdict
from engine.check import Outcome, whole_model
from engine.rewrite import Attempt, RuleFault
from engine.stepping import Breakpoints, Reason, Step, Stop, blame, run
from ui.state.background import Background


@dataclass(frozen=True)
class Notice:
    """What the page has to say about the last thing that happened."""

    kind: str  # info, success, warning or error
    text: str
    fault: Attempt | None = None  # of a rule that raised; the user may skip it


def trouble(error: BadInput) -> Notice:
    if not isinstance(error, RuleFault):
        return Notice("error", str(error))
    advice = "Nothing was changed. Mend the rule, switch it off under Rules, or skip it here."
    return Notice("error", f"{error}\n{advice}", error.attempt)


class Run:
    def __init__(
        self, stepper: Stepper, background: Background, breakpoints: Breakpoints, limit: int | None
    ) -> None:
        self.stepper, self.background = stepper, background
        self.breakpoints, self.limit = breakpoints, limit
        self.phase, self.progress = "Finding inputs that run", 0.0
        self.stop: Stop | None = None
        self.culprit: Step | None = None
        self.stop_wanted = False
        self._last = stepper.current
        self.task = background.start(f"run {id(self)}", self._work)

    def _work(self) -> Notice:
        stepper = self.stepper
        if stepper.checker:
            _ = stepper.checker.baseline  # slow, and needs no lock
        with stepper.lock:
            try:
                self.stop = run(stepper, self.breakpoints, self.limit, self._note, self._halts)
            except BadInput as fault:
                return trouble(fault)
            last = stepper.current
        if self.stop.reason is Reason.STOPPED:
            return Notice("info", "The run was stopped. Run goes on from here.")
        self.phase, self.progress = "Comparing the model's outputs", 1.0
        outputs = check_outputs(stepper, last)
        if outputs and outputs.verdict is Verdict.DIFFERS and last.verdict is not Verdict.DIFFERS:
            self.phase = "The outputs differ: looking for the step at fault"
            with stepper.lock:
                self.culprit = blame(stepper) if stepper.current is last else None
        return self._ending(self.stop, outputs)

    def _halts(self) -> bool:
        self.background.give_way()
        return self.stop_wanted or self.stepper.current is not self._last

    def _note(self, step: Step) -> None:
        """The number of steps to come is unknown, so progress is the place in the graph."""
        assert step.attempt
        self._last, self.phase = step, f"Running {step.attempt.rule.name}"
        place = step.attempt.node.position[0] if step.attempt.node.scope.parent is None else 0
        self.progress = max(self.progress, min(place / self.stepper.graph.next_id, 1.0))

    def _ending(self, stop: Stop, outputs: Outcome | None) -> Notice:
        text = f"The run ended, {stop}." if stop.detail else f"The run ended: {stop}."
        kind = {Reason.NOTHING_LEFT: "success", Reason.DIFFERS: "error"}.get(stop.reason, "info")
        if outputs is None:
            return Notice(kind, text)
        text += f" Model outputs: {summary(outputs)}."
        if self.culprit:
            text += f" The first step at fault is {self.culprit!r}. See “What broke it?”."
        if outputs.verdict is Verdict.UNCHECKED and kind == "success":
            kind = "warning"
        return Notice("error" if outputs.verdict is Verdict.DIFFERS else kind, text)


def check_outputs(stepper: Stepper, step: Step) -> Outcome | None:
    """Like `Stepper.check_outputs`, but the lock is free while the model runs.

    None if the stepper has left `step` already.
    """
    with stepper.lock:
        checker = stepper.checker
        if step.outputs or stepper.current is not step:
            return step.outputs
        if checker is None:
            return stepper.check_outputs()
        model = whole_model(stepper.graph)
    outcome = checker.baseline.judge(model)
    with stepper.lock:
        if stepper.checker is checker:
            step.outputs = outcome
        return step.outputs


def summary(outcome: Outcome) -> str:
    said = evidence(outcome)
    if outcome.verdict is Verdict.UNCHECKED:
        return f"{outcome.verdict} ({said})"
    return f"{outcome.verdict}, {said}" if said else outcome.verdict


def evidence(outcome: Outcome) -> str:
    if outcome.verdict is Verdict.ROUNDING:
        return f"max |d| {outcome.max_abs:.2g}"
    return outcome.reason.rstrip(".")

"""A run in the background: the steps, then the model's outputs, then the step at fault if any."""

from __future__ import annotations

from collections.abc import Callable, Container

from engine import BadInput, Stepper, Verdict
from engine.check import Outcome
from engine.overview import Kind, kind_of
from engine.stepping import Breakpoints, Faults, Reason, Step, Stop, culprit, forbidden_left, run
from onnxstep.drivers import forgiven
from onnxstep.markup.elements import count
from onnxstep.ui.state.commands import CommandQueue
from onnxstep.ui.state.notice import Notice, trouble


class Run:
    def __init__(
        self,
        stepper: Stepper,
        commands: CommandQueue,
        breakpoints: Breakpoints,
        limit: int | None,
        on_step: Callable[[Step], object],
        known: Container[Kind] | None = None,
    ) -> None:
        """With `known`, it ends at the first step of another kind."""
        self.known, self._first = known, stepper.current
        self.stepper, self.commands, self.on_step = stepper, commands, on_step
        self.breakpoints, self.limit = breakpoints, limit
        self.phase, self.progress = "Finding inputs that run", 0.0
        self.stop: Stop | None = None
        self.culprit: Step | None = None
        self.forbidden: list[str] = []  # ops that are still there at the end
        self.faults = Faults(forgiven(stepper))
        self.stop_wanted = False
        self._last = stepper.current
        self.task = commands.start(f"run {id(self)}", self._work)

    def _work(self) -> Notice | None:
        stepper = self.stepper
        if stepper.checker:
            _ = stepper.checker.baseline  # slow, and needs no turn
        with self.commands.turn():
            try:
                self.stop = run(
                    stepper,
                    self.breakpoints,
                    self.limit,
                    self._note,
                    self._halts,
                    skips=self.faults.skips,
                )
            except BadInput as fault:
                return trouble(fault)
            last = stepper.current
            if self.stop.reason is Reason.NOTHING_LEFT:
                self.forbidden = sorted({each.op for each in forbidden_left(stepper)})
        if self.stop.reason is Reason.STOPPED and self._has_met_another_kind:
            skipped = last.number - self._first.number - 1
            said = (
                f"Skipped {count(skipped, 'step')} like earlier ones. Each was taken and checked."
            )
            return Notice("info", said) if skipped else None
        if self.stop.reason is Reason.STOPPED:
            return Notice("info", "The run was stopped. Run goes on from here.")
        self.phase, self.progress = "Comparing the model's outputs", 1.0
        outputs = check_outputs(stepper, self.commands, last)
        if outputs.verdict is Verdict.DIFFERS and last.verdict is not Verdict.DIFFERS:
            self.phase = "The outputs differ: looking for the step at fault"
            with self.commands.turn():
                self.culprit = culprit(stepper, last)
        return self._ending(self.stop, outputs)

    @property
    def _has_met_another_kind(self) -> bool:
        has_begun = self.known is not None and self._last is not self._first
        return has_begun and kind_of(self._last) not in (self.known or ())

    def _halts(self) -> bool:
        self.commands.give_way()
        return (
            self.stop_wanted or self._has_met_another_kind or self.stepper.current is not self._last
        )

    def _note(self, step: Step) -> None:
        """The number of steps to come is unknown, so progress is the place in the graph."""
        self.on_step(step)
        self._last, self.phase = step, f"Running {step.origin.name}"
        place = step.origin.node.position[0] if step.origin.node.scope.parent is None else 0
        self.progress = max(self.progress, min(place / self.stepper.graph.next_id, 1.0))

    def _ending(self, stop: Stop, outputs: Outcome) -> Notice:
        text = f"The run ended, {stop}." if stop.detail else f"The run ended: {stop}."
        kind = {Reason.NOTHING_LEFT: "success", Reason.DIFFERS: "error"}.get(stop.reason, "info")
        text += f" Model outputs: {summary(outputs)}."
        if self.culprit:
            text += f" The first step at fault is {self.culprit!r}. See “What broke it?”."
        if self.forbidden:
            text += f" Forbidden ops remain: {', '.join(self.forbidden)}. “Target” says why."
        for fault in self.faults.skipped[:1]:
            text += f" Skipped at {count(len(self.faults.skipped), 'node')}: {fault}"
        if (
            self.forbidden or self.faults.skipped or outputs.verdict is Verdict.UNCHECKED
        ) and kind == "success":
            kind = "warning"
        return Notice("error" if outputs.verdict is Verdict.DIFFERS else kind, text)


def check_outputs(stepper: Stepper, commands: CommandQueue, step: Step) -> Outcome:
    """The engine's verdict on the outputs. Other commands go on while the model runs."""
    with commands.turn():
        check = stepper.output_check(step)
    return check()


def summary(outcome: Outcome) -> str:
    said = evidence(outcome)
    if outcome.verdict is Verdict.UNCHECKED:
        return f"{outcome.verdict} ({said})"
    return f"{outcome.verdict}, {said}" if said else outcome.verdict


def evidence(outcome: Outcome) -> str:
    if outcome.verdict is Verdict.ROUNDING:
        gaps = "; ".join(outcome.uncovered)
        return f"max |d| {outcome.max_abs:.2g}" + (gaps and f"; not covered: {gaps}")
    return outcome.reason.rstrip(".")

"""A run in the background: the steps, then the model's outputs, then the step at fault if any."""

from __future__ import annotations

from collections.abc import Callable, Container
from contextlib import closing

from engine import BadInput, Stepper, Verdict
from engine.check import Outcome
from engine.costs import Choice, Search, Stopwatch
from engine.overview import Kind, kind_of
from engine.stepping import (
    Breakpoints,
    Faults,
    Optimized,
    Reason,
    Step,
    Stop,
    Trial,
    culprit,
    forbidden_left,
    run,
)
from onnxstep.drivers import forgiven
from onnxstep.markup.elements import count
from onnxstep.ui.state.commands import CommandQueue
from onnxstep.ui.state.measuring import Measurements
from onnxstep.ui.state.notice import Notice, trouble
from onnxstep.wording.timing import time_line
from rules.choices import CHOICES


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


class SearchRun(Run):
    """A run to the end, past any breakpoint, and then the search for the fastest model."""

    def __init__(
        self,
        stepper: Stepper,
        commands: CommandQueue,
        on_step: Callable[[Step], object],
        measurements: Measurements,
        on_trial: Callable[[Trial], object],
    ) -> None:
        self.measurements, self.on_trial = measurements, on_trial
        super().__init__(stepper, commands, Breakpoints(), None, on_step)

    def _work(self) -> Notice | None:
        ending, stepper, end = super()._work(), self.stepper, self._last
        if not (self.stop and self.stop.reason is Reason.NOTHING_LEFT) or self.stop_wanted:
            return ending
        if (outputs := check_outputs(stepper, self.commands, end)).differs:
            return ending
        self.phase, self.progress, earlier = "Profiling the model", 0.0, len(stepper.trials)
        try:
            with closing(Stopwatch(stepper, self.measurements.threads)) as stopwatch:
                search = Search(stepper, stopwatch, forgiven(stepper), self._note_choice)
                search.on_trial, search.turn = self.on_trial, self.commands.turn
                search.should_stop = self._is_stopped
                search.run(Optimized(self.stop, outputs, [], []), CHOICES)
                if self.stop_wanted:
                    return Notice(
                        "info", "The search was stopped. The faster forms so far are kept."
                    )
                self.phase, self.progress = "Timing the result against the original", 1.0
                measured = stopwatch.measure(stepper.steps[0], stepper.current)
        except BadInput as error:
            return trouble(error)
        self.measurements.add(measured)
        tried = stepper.trials[earlier:]
        kept = f"{sum(each.is_kept for each in tried)} of {count(len(tried), 'other form')} kept"
        lines = [kept if tried else "No other form to try", *map(time_line, measured.timings)]
        outputs = check_outputs(stepper, self.commands, measured.second)
        said = f"{'. '.join(lines).replace('->', '→')}. Model outputs: {summary(outputs)}."
        return Notice(ending.kind if ending else "info", said)

    def _note_choice(self, choice: Choice) -> None:
        self.phase, self.progress = f"Trying {choice.name}", CHOICES.index(choice) / len(CHOICES)

    def _is_stopped(self) -> bool:
        self.commands.give_way()
        return self.stop_wanted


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

"""The measurements of one open model. They are made on request, in the background."""

from __future__ import annotations

from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace

from engine import Stepper
from engine.costs import Measurement, NotTimed, Profile, Stopwatch
from engine.stepping import Step
from onnxstep.ui.state.commands import CommandQueue

Task = Future[Measurement | NotTimed]


class Measurements:
    """Those made on other inputs or threads are out of sight."""

    def __init__(self, stepper: Stepper, commands: CommandQueue) -> None:
        self._stepper, self._commands = stepper, commands
        self.threads = 1
        self._tasks: dict[tuple[Step, Step, int], Task] = {}
        self._inputs = stepper.inputs

    def start(self, first: Step, second: Step) -> None:
        """With onnxruntime's optimiser off too, which shows what it would have done by itself."""
        key = first, second, self.threads

        def work() -> Measurement | NotTimed:
            try:
                with closing(Stopwatch(self._stepper, key[2])) as stopwatch:
                    measured = stopwatch.measure(first, second)
                    unoptimised = stopwatch.compare(first, second, 1.0, rounds=6, optimise=False)
                    return replace(measured, unoptimised=unoptimised)
            except NotTimed as error:
                return error

        name = f"measure {first.id} {second.id} {self.threads} {id(self._stepper.inputs)}"
        self._current()[key] = self._commands.start(name, work)

    def add(self, measured: Measurement) -> None:
        task: Task = Future()
        task.set_result(measured)
        self._current()[measured.first, measured.second, measured.timings[0].threads] = task

    def task(self, first: Step, second: Step) -> Task | None:
        return self._current().get((first, second, self.threads))

    def of(self, step: Step) -> Measurement | None:
        """Against the original, if that has been measured."""
        return _result(self.task(self._stepper.steps[0], step))

    def profile_at(self, step: Step) -> Profile | None:
        """Its own, or else the original's, carried through the steps that lead here."""
        if measured := self.of(step):
            return measured.after
        known = (self.of(second) for _, second, _ in self._current())
        return next((each.before.carried_to(step) for each in known if each), None)

    def _current(self) -> dict[tuple[Step, Step, int], Task]:
        if self._inputs is not self._stepper.inputs:
            self._inputs, self._tasks = self._stepper.inputs, {}
        return self._tasks


def _result(task: Task | None) -> Measurement | None:
    found = task.result() if task and task.done() else None
    return found if isinstance(found, Measurement) else None

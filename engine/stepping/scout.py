"""Match on one core while the other checks."""

from __future__ import annotations

import contextlib
import time
from collections import deque

from engine import limits
from engine.check import Checker, Outcome, RemoteChecker, Strictness
from engine.stepping.history import Step
from engine.stepping.stepper import Stepper
from engine.workers import WorkerError

_SECONDS_PER_BATCH = 0.05


class Scout:
    """Takes steps ahead of `stepper`, on a fork, and has a worker process check them.

    The stepper takes each one once it has its verdict. When it goes another way, as after a step
    that differs, or when the worker is lost, it matches and checks for itself from there on.
    """

    def __init__(self, stepper: Stepper) -> None:
        self._stepper, self._checker = stepper, stepper.checker
        self._ahead = Stepper(stepper.graph.fork(), (), check=False)
        self._ahead.set_rules(stepper.rules, stepper.target)
        self._ahead.agenda.left_out = set(stepper.agenda.left_out)
        self._agenda, self._followed_to = stepper.agenda, stepper.current
        self._most_steps = stepper.step_limit
        self._steps: deque[Step] = deque()  # that the stepper has yet to take
        self._remote: RemoteChecker | None = None
        fits = stepper.original.loaded_bytes <= limits.MAX_COPIED_WEIGHT_BYTES
        self._is_followed = self._checker is not None and fits
        self._is_matching, self._is_at_end = True, False
        self.outputs: Outcome | None = None  # once the stepper has come all the way

    def close(self) -> None:
        self._is_followed = False
        if remote := self._remote:
            self._remote = None
            remote.close()

    def next_step(self) -> Step | None:
        """The step that the stepper would take next, with its verdict; None if it has to look."""
        with contextlib.suppress(WorkerError):
            while self._is_on_track() and (self._steps or self._is_matching):
                if self._remote and self._remote.steps:
                    self._steps[0].outcome = self._remote.steps.popleft()
                    return self._steps.popleft()
                if self._checker and not (self._remote or self._checker.has_started):
                    self._start_remote(self._checker)  # it finds the inputs while this matches
                if self._is_matching:
                    self._hand_in(self._match_a_while())
                elif self._remote:
                    self._remote.wait()
            if self._is_on_track() and self._is_at_end:
                self._finish()
        self.close()
        return None

    def take(self, step: Step) -> None:
        self._followed_to = self._stepper.apply_patch(step.patch, step.origin, step.outcome)

    def _is_on_track(self) -> bool:
        stepper = self._stepper
        return (
            self._is_followed
            and stepper.current is self._followed_to
            and not stepper.current.children
            and stepper.checker is self._checker
            and stepper.agenda is self._agenda
            and stepper.agenda.left_out == self._ahead.agenda.left_out
        )

    def _match_a_while(self) -> list[Step]:
        steps: list[Step] = []
        deadline = time.monotonic() + _SECONDS_PER_BATCH
        while self._is_matching and (not steps or time.monotonic() < deadline):
            self._is_matching = False
            with contextlib.suppress(Exception):  # the stepper will meet it too, and report it
                if match := self._ahead.next_match():
                    steps.append(self._ahead.apply(match))
                    self._is_matching = steps[-1].number < self._most_steps
                self._is_at_end = match is None
        return steps

    def _hand_in(self, steps: list[Step]) -> None:
        if steps and self._checker and not self._remote:
            self._start_remote(self._checker)
        if self._remote:
            self._steps += steps
            self._remote.add([step.patch for step in steps], self._has_outputs_checked())

    def _start_remote(self, checker: Checker) -> None:
        taken = [step.patch for step in self._stepper.current.path()[1:]]
        self._remote = RemoteChecker(checker, self._stepper.original, taken)

    def _has_outputs_checked(self) -> bool:
        """After steps that lose accuracy, their verdict needs the steps', which the stepper has."""
        if not self._is_at_end:
            return False
        path = [*self._stepper.current.path()[1:], *self._steps]
        is_exact = self._stepper.policy.strictness is Strictness.EXACT
        return is_exact and not any(step.patch.is_approximate for step in path)

    def _finish(self) -> None:
        self._stepper.adopt(self._ahead.agenda)  # or it would match the whole model once more
        if self._remote and self._has_outputs_checked():
            while not self._remote.outputs:
                self._remote.wait()
            self.outputs = self._remote.outputs

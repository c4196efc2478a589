"""Match on one core while the other checks."""

from __future__ import annotations

import contextlib
import queue
import threading
from types import TracebackType

from engine.check import Outcome, beside_steps
from engine.stepping.history import Step
from engine.stepping.run import Reason, run
from engine.stepping.stepper import Stepper


class Scout:
    """Runs ahead of `stepper` on a fork, in a thread, and checks only the outputs at its end.

    The stepper checks each of its steps before taking it. Once the stepper goes another way, as
    after a step that differs, the scout is of no more use and the stepper matches for itself.
    """

    def __init__(self, stepper: Stepper) -> None:
        self._stepper, self._checker = stepper, stepper.checker
        self._ahead = Stepper(stepper.graph.fork(), (), check=False)
        self._ahead.set_rules(stepper.rules, stepper.target)
        self._ahead.agenda.left_out = set(stepper.agenda.left_out)
        self._agenda, self._followed_to = stepper.agenda, stepper.current
        self._steps: queue.SimpleQueue[Step | None] = queue.SimpleQueue()
        self._is_stopped = self._checker is None or bool(stepper.current.children)
        self._is_at_end = False
        self._outputs: Outcome | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Scout:
        if not self._is_stopped:
            self._thread.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._is_stopped = True
        if self._thread.is_alive() and not error:
            self._thread.join()

    def next_step(self) -> Step | None:
        """The unchecked step that the stepper would take next; None if it has to look itself."""
        stepper = self._stepper
        if stepper.current is not self._followed_to or not self._has_same_rules():
            self._is_stopped = True
        if self._is_stopped or stepper.current.children:
            return None
        if (step := self._steps.get()) is None:
            self._is_stopped = True
            if self._is_at_end:  # so that nothing is matched a second time
                stepper.agenda = self._ahead.agenda
                stepper.agenda.graph = stepper.graph
        return step

    def take(self, step: Step) -> None:
        self._followed_to = self._stepper.apply_patch(step.patch, step.origin)

    def hand_over_outputs(self) -> None:
        """Give the last step the verdict on the outputs, if the stepper came all the way."""
        stepper, path = self._stepper, self._stepper.current.path()[1:]
        has_arrived = (
            self._is_at_end and bool(path) and path[-1].change == self._ahead.current.change
        )
        is_exact = not any(step.patch.is_approximate for step in path)
        if has_arrived and is_exact and stepper.checker is self._checker:
            self._thread.join()
            if self._outputs:
                path[-1].outputs = beside_steps(self._outputs, (step.outcome for step in path))

    def _has_same_rules(self) -> bool:
        agenda = self._stepper.agenda
        return agenda is self._agenda and agenda.left_out == self._ahead.agenda.left_out

    def _run(self) -> None:
        """What goes wrong here goes wrong again for the stepper, which reports it."""
        try:
            with contextlib.suppress(Exception):
                stop = run(
                    self._ahead, on_step=self._steps.put, should_stop=lambda: self._is_stopped
                )
                self._is_at_end = stop.reason is Reason.NOTHING_LEFT
        finally:
            self._steps.put(None)
        if self._is_at_end and self._checker and self._ahead.current.parent:
            with contextlib.suppress(Exception):
                self._outputs = self._checker.on(self._ahead.graph).check_outputs()

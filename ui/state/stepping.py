"""Moving through one model's history, by hand or by a run, while the page looks on."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from engine import BadInput, InputSettings, Stepper
from engine.rewrite import Attempt
from engine.stepping import Breakpoints, Step
from ui.state.background import Background
from ui.state.running import Notice, Run, trouble

T = TypeVar("T")


class Stepping:
    """The half of a `Session` that does not care which model and rules the stepper has."""

    stepper: Stepper
    background: Background

    def __init__(self) -> None:
        self.revision = 0
        self.browser_is_ahead = False  # its commands have done things that the page does not show
        self._drawn: tuple[int, Hashable] = (-1, None)  # the revision and place that it shows
        self._forget_the_model()

    def _forget_the_model(self) -> None:
        self.breakpoints = Breakpoints()
        self.selected_node: int | None = None
        self.run: Run | None = None  # the last one
        self.running = False
        self.notice: Notice | None = None
        self.picked: set[Step] = set()  # steps that the user chose from the open matches
        self._kept: dict[Hashable, Any] = {}

    @property
    def is_open(self) -> bool:
        return hasattr(self, "stepper")

    @property
    def needs_redraw(self) -> bool:
        """Not while the browser is ahead: it has the page drawn once the user rests."""
        revision, place = self._drawn
        return revision != self.revision or (place != self._place and not self.browser_is_ahead)

    @property
    def _place(self) -> Hashable:
        step = self.stepper.current.id if self.is_open and not self.running else None
        return step, self.selected_node

    def note_drawn(self) -> None:
        self.browser_is_ahead = False
        self._drawn = self.revision, self._place

    def changed(self) -> None:
        """Have the page drawn again, after a change other than of the step or the selection."""
        self.revision += 1

    @contextmanager
    def hold(self) -> Iterator[Stepper]:
        """Lock the stepper. Panels and sidebar sections are rendered with this held."""
        with self.background.hold():
            yield self.stepper

    def keep(self, key: Hashable, make: Callable[[], T]) -> T:
        """A value that is made once, and dropped when another model is opened."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def set_inputs(self, inputs: InputSettings) -> None:
        """Raises BadInput if they do not fit the model."""
        self.stop_run()
        with self.hold() as stepper:
            stepper.set_inputs(inputs)
        self.notice = None
        self.changed()

    def goto(self, step: Step) -> None:
        with self._moving() as stepper:
            stepper.goto(step)

    def apply(self, match: Attempt) -> None:
        with self._moving() as stepper:
            step = stepper.apply(match)
            self.picked.add(step)

    def go_to_number(self, number: int, redo_any: bool = True) -> None:
        """Move along the timeline. Past its end, take the first open match, again and again.

        Without `redo_any`, the way forward ends at a rule that was since edited or switched off.
        """
        with self._moving() as stepper:
            timeline = stepper.timeline()[: max(number, 0) + 1]
            for step in () if redo_any else timeline[stepper.current.number + 1 :]:
                if step.attempt and step.attempt.rule not in stepper.rules:
                    del timeline[step.number :]
                    break
            stepper.goto(timeline[-1])
            while stepper.current.number < number:
                if (match := stepper.next_match()) is None:
                    self.notice = Notice("info", "Nothing left: no chosen rule matches any more.")
                    return
                stepper.apply(match)

    def skip(self, fault: Attempt) -> None:
        """Pass over a place at which a rule is at fault, until the rule files are saved again."""
        with self._moving() as stepper:
            stepper.leave_out(fault)
            self.keep("skipped", set[Hashable]).add(fault.place)
            self.changed()

    def start_run(self, limit: int | None = None) -> None:
        if not self.running:
            self.run = Run(self.stepper, self.background, self.breakpoints, limit)
            self.running, self.notice = True, None

    def stop_run(self) -> None:
        if self.run:
            self.run.stop_wanted = True

    def catch_up(self) -> None:
        """Take note of what has ended in the background."""
        if self.background.collect():
            self.changed()
        if self.running and self.run and self.run.task.done():
            self.running = False
            self.changed()
            self.notice = self.run.task.result()

    @contextmanager
    def _moving(self) -> Iterator[Stepper]:
        """A faulty rule, or a match that is gone, becomes a notice. Nothing is half done."""
        self.stop_run()
        with self.hold() as stepper:
            self.notice = None
            try:
                yield stepper
            except BadInput as error:
                self.notice = trouble(error)
                self.changed()

    def _step_through(self, stepper: Stepper) -> None:
        self._put_away()
        self.stepper, self.background = stepper, Background(stepper)
        self._forget_the_model()
        self.changed()

    def _put_away(self) -> None:
        self.stop_run()
        if self.is_open:
            self.background.is_closed = True

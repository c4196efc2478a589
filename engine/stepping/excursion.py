"""Look at the graph as it was, or as it would be, and leave no mark on the stepper."""

from __future__ import annotations

from engine.rewrite import Patch, travel
from engine.stepping.history import Step
from engine.stepping.stepper import Stepper


class Excursion:
    """Changes the graph inside a `with` block, and puts it back at the end.

    `Stepper.goto` would also move the timeline, redo the agenda and drop recorded activations.
    """

    def __init__(self, stepper: Stepper) -> None:
        self.graph, self._home = stepper.graph, stepper.current
        self._step = self._home
        self._tried: list[Patch] = []

    def __enter__(self) -> Excursion:
        return self

    def __exit__(self, *_: object) -> None:
        self.visit(self._home)

    def visit(self, target: Step) -> None:
        """Make the graph the model at `target`, on any branch."""
        while self._tried:
            self._tried.pop().undo(self.graph)
        back, ahead = self._step.way_to(target)
        travel(self.graph, [step.patch for step in back], [step.patch for step in ahead])
        self._step = target

    def suppose(self, patch: Patch) -> None:
        """Apply a patch that was made for the graph as it is now, until the next `visit`."""
        patch.apply(self.graph)
        self._tried.append(patch)

"""Look at the graph as it was, or as it would be, and leave no mark on the stepper."""

from __future__ import annotations

from engine.history import Step
from engine.rewrite.patch import Patch
from engine.stepper import Stepper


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
        ahead = []
        while target is not self._step:
            if target.parent and target.number >= self._step.number:
                ahead.append(target)
                target = target.parent
            else:
                assert self._step.parent
                self._step.patch.undo(self.graph)
                self._step = self._step.parent
        for step in reversed(ahead):
            step.patch.apply(self.graph)
            self._step = step

    def suppose(self, patch: Patch) -> None:
        """Apply a patch that was made for the graph as it is now, until the next `visit`."""
        patch.apply(self.graph)
        self._tried.append(patch)

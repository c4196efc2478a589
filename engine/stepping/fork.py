"""The one way to look at the model as it is at another step."""

from __future__ import annotations

from engine.model import Graph
from engine.rewrite import travel
from engine.stepping.history import Step


class Fork:
    """A graph of its own that moves along a history. The stepper notices nothing of it."""

    def __init__(self, graph: Graph, step: Step) -> None:
        self.graph, self.step = graph.fork(), step

    @classmethod
    def at(cls, step: Step) -> Fork:
        """From the original model, so any thread may call this while a stepper moves."""
        fork = cls(step.original, step.path()[0])
        fork.goto(step)
        return fork

    def goto(self, target: Step) -> Graph:
        """Make `graph` the model at `target`, on any branch."""
        if target is not self.step:
            back, ahead = self.step.way_to(target)
            travel(self.graph, [step.patch for step in back], [step.patch for step in ahead])
            self.step = target
        return self.graph

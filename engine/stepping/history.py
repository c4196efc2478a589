"""The history is a tree of steps. Going back and choosing otherwise grows a new branch."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from engine.check import Outcome, Verdict
from engine.model import Graph
from engine.rewrite import Patch
from engine.stepping.origin import Origin


@dataclass(eq=False, repr=False)
class Step:
    """A patch, its origin and its verdict. The first step is the original model: no change."""

    original: Graph  # the model at the first step, which is never changed
    id: int  # its index in Stepper.steps
    parent: Step | None
    change: tuple[Patch, Origin] | None
    outcome: Outcome
    node_count: int
    number: int = 0  # how many patches lead here
    children: list[Step] = field(default_factory=list)
    ahead: Step | None = None  # the child that going forward leads to
    outputs: Outcome | None = None  # of the whole model, once that was checked
    flaw: Outcome | None = None  # of the file that it leads to, which no run of the graph shows

    @property
    def patch(self) -> Patch:
        assert self.change, "the original model has no patch"
        return self.change[0]

    @property
    def origin(self) -> Origin:
        assert self.change, "the original model has no origin"
        return self.change[1]

    @property
    def nodes_gained(self) -> int:
        return self.node_count - (self.parent or self).node_count

    @property
    def verdict(self) -> Verdict:
        return self.outcome.verdict

    @property
    def blame(self) -> Outcome | None:
        """The verdict on the outputs, if they are known to differ from this step on."""
        before = self.parent and self.parent.outputs
        is_first = before and not before.differs and not self.flaw
        return self.outputs if is_first and self.outputs and self.outputs.differs else None

    @property
    def fault(self) -> Outcome | None:
        """What speaks against the step: its own verdict, or else the blame for the outputs."""
        if self.outcome.differs:
            return self.outcome
        if blame := self.blame:
            said = "it passes where it applies, but the model's outputs change"
            return replace(blame, reason=f"{said}: {blame.reason}")
        return None

    @property
    def why(self) -> str:
        """The reason for its fault, or else for its verdict."""
        return (self.fault or self.outcome).reason

    def path(self) -> list[Step]:
        """From the original model to this step."""
        steps = [self]
        while steps[-1].parent:
            steps.append(steps[-1].parent)
        return steps[::-1]

    def way_to(self, target: Step) -> tuple[list[Step], list[Step]]:
        """The steps to undo, and then the steps to redo, to get from here to `target`."""
        here, back, ahead = self, [], []
        while here is not target:
            if target.parent and target.number >= here.number:
                ahead.append(target)
                target = target.parent
            else:
                assert here.parent
                back.append(here)
                here = here.parent
        return back, ahead[::-1]

    def __repr__(self) -> str:
        return f"step {self.number}: {self.origin if self.change else 'the original model'}"

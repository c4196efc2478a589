"""Where did this node come from? A node keeps its id for life, so the patches tell."""

from __future__ import annotations

from dataclasses import dataclass

from engine.model import Node
from engine.stepping import Step


@dataclass(frozen=True)
class Provenance:
    makers: list[Step]  # the step that made the node, then those that made what it replaced
    originals: list[Node]  # the nodes of the original model that it stands for, weights included
    rewired_by: list[Step]  # steps that kept it, but changed what it reads or where it runs
    removed_by: Step | None

    @property
    def made_by(self) -> Step | None:
        return self.makers[0] if self.makers else None


def provenance(steps: list[Step], node: Node) -> Provenance:
    """The story of `node` along `steps`, which start at the original model."""
    ancestors = {node.id: node}
    makers, rewired_by, removed_by = [], [], None
    for step in reversed(steps[1:]):
        patch = step.patch
        if any(each.id == node.id for each in patch.removed):
            removed_by = step
        if any(old.id == node.id for old, _ in patch.rewired):
            rewired_by.append(step)
        if made := [each.id for each in patch.added if each.id in ancestors]:
            makers.append(step)
            for id in made:
                del ancestors[id]
            ancestors.update((each.id, each) for each in patch.removed)
    originals = [ancestors[id] for id in sorted(ancestors)]
    return Provenance(makers, originals, rewired_by[::-1], removed_by)

"""The smallest model so far, and the steps that led to it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from engine.check import InputSettings
from engine.reduction.draft import Draft, Sample
from engine.rewrite import Patch
from engine.stepping import Origin, Stepper

AnyStepper = TypeVar("AnyStepper", bound=Stepper)
Holds = Callable[[Sample], bool]

_REASONS = {
    "fix_sizes": "The inputs' dims get the sizes that show the fault.",
    "cut_outputs": "What comes later goes. The values that it read become outputs.",
    "keep_nearest": "The nodes near the fault stay. What they read becomes inputs, as recorded.",
    "drop_nodes": "These nodes go. Their values become inputs that hold what was recorded.",
    "drop_outputs": "The fault shows without these outputs.",
    "enter_body": "The body takes the place of its node, on the values of one run of it.",
    "shrink_sizes": "Inputs and weights are cropped to smaller sizes.",
    "replace_names": "Names become numbers, and metadata goes.",
    "replace_values": "Weights and inputs become random numbers.",
}


class _Taken(NamedTuple):
    patch: Patch
    origin: Origin
    result: Sample


@dataclass(eq=False)
class Reduction:
    """It is whole at every moment, so a search may be interrupted."""

    start: Sample
    holds: Holds  # whether a candidate still has the fault
    suspects: Collection[int] = ()  # the ids of nodes that it is known to need
    hides_sizes: bool = False  # from new inputs, or a run that fails would not even load
    calls: int = 0
    on_call: Callable[[Reduction], object] = lambda reduction: None
    revealed: list[str] = field(default_factory=list)  # what could not be made anonymous
    _taken: list[_Taken] = field(default_factory=list)

    @property
    def best(self) -> Sample:
        return self._taken[-1].result if self._taken else self.start

    @property
    def step_count(self) -> int:
        return len(self._taken)

    def attempt(self, name: str, draft: Draft | None) -> bool:
        """Take the step if the fault is still there."""
        if draft is None:
            return False
        patch, sample = draft.applied_to(self.best.graph)
        self.calls += 1
        if is_kept := self.holds(sample):
            self._taken.append(
                _Taken(patch, Origin(name, _REASONS[name], patch.matched[-1]), sample)
            )
        self.on_call(self)
        return is_kept

    def history(self, kind: type[AnyStepper], inputs: InputSettings | None = None) -> AnyStepper:
        stepper = kind(self.start.graph.fork(), (), inputs)
        for patch, origin, _ in self._taken:
            stepper.apply_patch(patch, origin)
        return stepper

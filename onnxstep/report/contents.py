"""Which steps a report has, and in what order."""

from __future__ import annotations

from itertools import takewhile
from typing import NamedTuple

from engine import Stepper
from engine.stepping import Step


class Entry(NamedTuple):
    step: Step
    left_out: bool


def entries(stepper: Stepper) -> list[Entry]:
    """A step that was left out comes just before the one that was taken in its place."""
    here = stepper.current.number

    def was_kept(step: Step) -> bool:
        return step.number <= here or step.origin.place not in stepper.agenda.left_out

    kept = set(takewhile(was_kept, stepper.timeline()))
    steps = [step for step in stepper.steps[1:] if step in kept or step.fault]
    steps.sort(key=lambda step: (step.number, step in kept))
    return [Entry(step, step not in kept) for step in steps]


def last_step(stepper: Stepper, entries: list[Entry]) -> Step:
    return next((each.step for each in reversed(entries) if not each.left_out), stepper.steps[0])

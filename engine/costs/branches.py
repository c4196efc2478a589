"""Two branches of a history, from where they part."""

from __future__ import annotations

from typing import NamedTuple

from engine.stepping import Step, Stepper


class Parting(NamedTuple):
    common: Step  # the last step that both have
    first: list[Step]
    second: list[Step]


def branch_ends(stepper: Stepper) -> list[Step]:
    """The last step of every branch, oldest first."""
    return [step for step in stepper.steps if not step.children]


def parting(first: Step, second: Step) -> Parting:
    left, right = first.path(), second.path()
    shared = sum(a is b for a, b in zip(left, right, strict=False))
    return Parting(left[shared - 1], left[shared:], right[shared:])

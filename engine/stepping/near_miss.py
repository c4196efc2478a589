"""What the agenda keeps of an attempt that came close."""

from __future__ import annotations

from typing import NamedTuple

from engine.errors import Remedy
from engine.model import Node
from engine.rewrite import Attempt, Rule

_MOST_OF_A_PATTERN = 5  # ops


class NearMiss(NamedTuple):
    """Unlike an attempt, it holds none of the rule's variables, which may be weights."""

    rule: Rule
    node: Node
    matched: tuple[Node, ...]
    cause: str
    remedy: Remedy = Remedy.NONE
    opset: int | None = None  # that the remedy converts to
    fits_pattern: bool = True  # so that it is a guard that failed


def near_miss(attempt: Attempt) -> NearMiss | None:
    """None unless several ops fit a whole pattern, or many a part of one, or a fact is unknown.

    A Reshape that changes the shape is no near miss of the rule for one that does not.
    """
    failure, ops = attempt.checks[-1], len(attempt.matched)
    fits = failure.part is None
    if ops >= _MOST_OF_A_PATTERN or (fits and (ops > 1 or failure.remedy is Remedy.FIX_DIMS)):
        why = failure.cause, failure.remedy, failure.opset
        return NearMiss(attempt.rule, attempt.node, attempt.matched, *why, fits)
    return None

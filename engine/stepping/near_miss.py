"""What the agenda keeps of an attempt that came close."""

from __future__ import annotations

from typing import NamedTuple

from engine.model import Node
from engine.pattern import HOLDS_DATA, Status
from engine.rewrite import Attempt, Rule

_MOST_OF_A_PATTERN = 5  # ops
_DYNAMIC = "dynamic"


class NearMiss(NamedTuple):
    """Unlike an attempt, it holds none of the rule's variables, which may be weights."""

    rule: Rule
    node: Node
    matched: tuple[Node, ...]
    cause: str
    is_unknown: bool = False
    fits_pattern: bool = True  # so that it is a guard that failed


def near_miss(attempt: Attempt) -> NearMiss | None:
    """None unless several ops fit a whole pattern, or many a part of one, or a fact is unknown.

    A Reshape that changes the shape is no near miss of the rule for one that does not.
    """
    failure, ops = attempt.checks[-1], len(attempt.matched)
    is_unknown = failure.status is Status.UNKNOWN or _DYNAMIC in failure.cause
    is_unknown, fits = is_unknown and failure.cause != HOLDS_DATA, failure.part is None
    if ops >= _MOST_OF_A_PATTERN or (fits and (ops > 1 or is_unknown)):
        return NearMiss(
            attempt.rule, attempt.node, attempt.matched, failure.cause, is_unknown, fits
        )
    return None

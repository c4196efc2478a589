"""Which part of the pattern, and which node, a picture should mark as failing."""

from __future__ import annotations

import re
from dataclasses import replace

from engine.pattern import Check, Part, tree
from engine.rewrite import Attempt

_CONDITION = re.compile(r"(?:needs|cannot tell whether) (.*?)(?:, but |: | \(|$)")
_GUARD = re.compile(r'\bneed\(([^"]*)')
_NAME = re.compile(r"(?<![.\w])\w+")


def marked(attempt: Attempt) -> Attempt:
    """The attempt, with a part and a node on its failure even if that came from a guard."""
    failure = attempt.failure
    if failure is None or failure.part:
        return attempt
    placed = [check for check in attempt.checks if check.part and check.node]
    if failure.node:
        part = next((check.part for check in placed if check.node is failure.node), None)
    else:
        part = _named_in_guard(attempt, failure)
    part = part or (placed[0].part if placed else None)
    below = set(part.walk()) if part else set()
    under = (check.node for check in placed if check.part in below)
    failure = failure._replace(part=part, node=failure.node or next(under, None))
    return replace(attempt, checks=(*attempt.checks[:-1], failure))


def _named_in_guard(attempt: Attempt, failure: Check) -> Part | None:
    """The part that binds the first of the pattern's names in the guard's condition."""
    condition = _CONDITION.search(failure.text) or _GUARD.search(
        failure.source.code if failure.source else ""
    )
    parts = attempt.rule.pattern.parts()
    for name in _NAME.findall(condition[1]) if condition else ():
        if part := next((each for each in parts if name in tree.own_names(each)), None):
            return part
    return None

"""What the page has to say about the last thing that happened."""

from __future__ import annotations

from dataclasses import dataclass

from engine import BadInput
from engine.rewrite import Attempt, RuleFault


@dataclass(frozen=True)
class Notice:
    kind: str  # info, success, warning or error
    text: str
    fault: Attempt | None = None  # of a rule that raised; the user may skip it


def trouble(error: BadInput) -> Notice:
    if not isinstance(error, RuleFault):
        return Notice("error", str(error))
    advice = "Nothing was changed. Fix the rule, switch it off under Rules, or skip it here."
    return Notice("error", f"{error}\n{advice}", error.attempt)

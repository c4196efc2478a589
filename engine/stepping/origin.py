"""Where a step came from: a rule's match, or a change that another tool made."""

from __future__ import annotations

from dataclasses import dataclass

from engine.model import Node
from engine.pattern import Check, plainly
from engine.rewrite import Attempt, Place, Rule


@dataclass(frozen=True, eq=False)
class Origin:
    """Its words are fixed when the step is taken, so they stay true whatever changes later."""

    name: str  # a rule's, or one that describes the change
    reason: str
    node: Node  # where it happened, in the graph before the step
    checks: tuple[Check, ...] = ()
    notes: tuple[Check, ...] = ()  # remarks that are no conditions
    rule: Rule | None = None  # None for another tool's change, or if the rule is not at hand
    tool: str = ""  # the other tool
    digest: str = ""  # the rule's
    pattern: str = ""  # the rule's, as text

    @classmethod
    def of(cls, match: Attempt) -> Origin:
        """Call this before the match is applied."""
        rule, words = match.rule, match.frozen()
        return cls(
            rule.name,
            rule.reason,
            match.node,
            tuple(map(plainly, words.checks)),
            words.notes,
            rule,
            digest=rule.digest,
            pattern=rule.pattern.text,
        )

    @property
    def place(self) -> Place:
        return Place(self.name, self.digest, self.node.outputs)

    def __str__(self) -> str:
        return f"{self.name} at {self.node.label}"

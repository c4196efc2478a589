"""The record of trying one rule at one node: a match, or a near miss."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from engine.model import Node
from engine.pattern import Check, Status
from engine.rewrite.patch import Patch

if TYPE_CHECKING:
    from engine.rewrite.rule import Rule


@dataclass(eq=False)
class Attempt:
    rule: Rule
    node: Node  # where the search started
    checks: tuple[Check, ...]
    matched: tuple[Node, ...] = ()  # as far as the pattern got
    patch: Patch | None = None
    notes: tuple[Check, ...] = ()  # siblings that were left out of a group
    depends_on: set[Hashable] = field(default_factory=set)  # see engine.stepping.agenda

    @property
    def fired(self) -> bool:
        return self.patch is not None

    @property
    def failure(self) -> Check | None:
        return None if self.fired else self.checks[-1]

    @property
    def is_error(self) -> bool:
        return not self.fired and self.checks[-1].status is Status.ERROR

    @property
    def place(self) -> tuple[str, tuple[str, ...]]:
        """Names this rule at this node, in a way that outlasts other steps."""
        return self.rule.name, self.node.outputs

    def frozen(self) -> Attempt:
        """With its words made now. They stay true when the graph moves on, and hold no arrays."""

        def freeze(checks: tuple[Check, ...]) -> tuple[Check, ...]:
            return tuple(check._replace(describe=check.text.__str__) for check in checks)

        return replace(self, checks=freeze(self.checks), notes=freeze(self.notes))

    def __str__(self) -> str:
        where = f"{self.rule.name} at {self.node.label}"
        return f"{where}: {self.failure.text}" if self.failure else where

"""The record of trying one rule at one node: a match, or a near miss."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from engine.errors import BadInput
from engine.model import Graph, Node
from engine.pattern import Check, Status
from engine.rewrite.patch import Patch

if TYPE_CHECKING:
    from engine.rewrite.rule import Rule


class Place(NamedTuple):
    """One rule at one node, in a way that outlasts other steps but not an edit of the rule."""

    rule: str
    digest: str
    outputs: tuple[str, ...]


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
    def place(self) -> Place:
        return Place(self.rule.name, self.rule.digest, self.node.outputs)

    def renewed(self, graph: Graph) -> Attempt:
        """This match, with a patch for `graph`. Raises BadInput if it is no match there."""
        if self.patch and self.patch.graph_version == graph.version:
            return self
        node = graph.nodes.get(self.node.id)
        again = self.rule.attempt(graph, node) if node else None
        if again and again.is_error:
            raise RuleFault(again)
        if not (again and again.fired):
            raise BadInput(f"{self.rule.name} no longer matches at {self.node.label}.")
        return again

    def frozen(self) -> Attempt:
        """With its words made now. They stay true when the graph moves on, and hold no arrays."""

        def freeze(checks: tuple[Check, ...]) -> tuple[Check, ...]:
            return tuple(Check(each.status, each.text.__str__, *each[2:]) for each in checks)

        return replace(self, checks=freeze(self.checks), notes=freeze(self.notes))

    def __str__(self) -> str:
        where = f"{self.rule.name} at {self.node.label}"
        return f"{where}: {self.failure.text}" if self.failure else where


class RuleFault(BadInput):
    """A rule raised, or built an invalid graph. Nothing was changed."""

    def __init__(self, attempt: Attempt) -> None:
        source = attempt.checks[-1].source
        where = f" ({source.file}, line {source.line}: {source.code})" if source else ""
        super().__init__(f"The rule {attempt}{where}")
        self.attempt = attempt

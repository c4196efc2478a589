"""What the runtime or chip that gets the model asks of a run, beyond a small graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from engine.model import Graph, Node, function_of
from engine.pattern import Check, Status
from engine.rewrite import Attempt, Rule


@dataclass(frozen=True)
class Target:
    forbidden: frozenset[str] = frozenset()  # ops that it lacks
    approximate: frozenset[str] = frozenset()  # rules whose steps may be inexact

    def applies_at(self, rule: Rule, node: Node) -> bool:
        """Beside forbidden ops, a lowering of any op is kept to those."""
        is_general = rule.lowering and not rule.lowered_ops
        return not (is_general and self.forbidden) or node.kind in self.forbidden

    def unwanted(self, rules: Iterable[Rule]) -> frozenset[str]:
        """The ops that no rule may add: a lowering would only undo its work."""
        return self.forbidden.union(*(rule.lowered_ops for rule in rules))


def screened(attempt: Attempt, graph: Graph, unwanted: frozenset[str]) -> Attempt:
    """A near miss in place of a match that leaves more nodes of an `unwanted` op than it finds."""
    patch = attempt.patch
    if not (unwanted and patch) or attempt.rule.lowering or function_of(graph, attempt.node):
        return attempt
    gained = Counter(n.kind for n in patch.added) - Counter(n.kind for n in patch.removed)
    if not (made := unwanted.intersection(gained)):
        return attempt
    text = f"it would make a {min(made)} node, and that op is to be lowered"
    return replace(
        attempt, checks=(*attempt.checks, Check(Status.FAILED, text.__str__, text)), patch=None
    )

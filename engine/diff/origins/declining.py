"""Why is another tool's change wrong? Ask the rule of ours that would not make it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from engine.diff.steps.changes import Change
from engine.model import Graph, Node
from engine.pattern import tree
from engine.rewrite import Attempt, Rule, Waived, waiving

_MOST_STARTS = 24


def declining_rule(graph: Graph, change: Change, rules: Sequence[Rule]) -> Attempt | None:
    """The near miss of a rule that is made for such a change, if there is one."""
    old = change.old.ops
    before, after = (Counter(n.kind for n in side) for side in (old, change.new.ops))
    lost, brought = before - after, after - before

    def nearness(attempt: Attempt) -> tuple[bool, bool, int]:
        assert attempt.failure
        inside = [node for node in old if node in attempt.matched]
        kinds = Counter(node.kind for node in inside)
        is_guard = attempt.failure.part is None
        wants_constant = isinstance(attempt.failure.part, tree.Full | tree.Const)
        builds_it = any(f"op.{kind}(" in attempt.rule.source_text for kind in brought)
        fits = (
            (builds_it and len(inside) > 1)
            or (is_guard and len(inside) > 1 and kinds == before)
            or (wants_constant and not brought and kinds == lost)
        )
        return is_guard and _would_make(graph, attempt, lost, brought), fits, len(inside)

    attempts = [
        rule.attempt(graph, node)
        for node in old[-_MOST_STARTS:]
        for rule in rules
        if lost and rule.starts_at(node) and not _takes_any_op(rule)
    ]
    misses = [(nearness(each), each) for each in attempts if each.failure and not each.is_error]
    near, best = max(misses, key=lambda each: each[0], default=((False, False, 0), None))
    return best.frozen() if best and any(near[:2]) else None


def _would_make(graph: Graph, miss: Attempt, lost: Counter[str], brought: Counter[str]) -> bool:
    with waiving(Waived.ALL):
        patch = miss.rule.attempt(graph, miss.node).patch
    if patch is None:
        return False
    removed, added = _kinds(patch.removed), _kinds(patch.added)
    return (removed - added, added - removed) == (lost, brought)


def _kinds(nodes: Sequence[Node]) -> Counter[str]:
    return Counter(node.kind for node in nodes if not node.tensor)


def _takes_any_op(rule: Rule) -> bool:
    return any(tree.ANYTHING in op.kinds for op in tree.top_ops(rule.pattern.roots[0]))

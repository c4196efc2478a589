"""Match a whole pattern: its first result at a given node, then its other results or siblings."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from engine import limits
from engine.pattern import tree
from engine.pattern.group import groups
from engine.pattern.matcher import Matcher, Ways
from engine.pattern.neighbours import Candidates
from engine.pattern.state import NOTHING_MATCHED, State
from engine.pattern.tree import Part, Pattern
from engine.pattern.value import Value


def search(matcher: Matcher, pattern: Pattern) -> Ways:
    first, *others = pattern.roots
    if isinstance(first, tree.Many):
        return groups(matcher, first)
    ways = matcher.root(first, matcher.start, NOTHING_MATCHED)
    return (way for each in ways for way in _other_roots(matcher, others, each)) if others else ways


def _other_roots(matcher: Matcher, parts: list[Part], state: State) -> Iterator[State]:
    if not parts:
        yield state
        return
    part, ops = parts[0], tree.top_ops(parts[0])
    if ops[0] in state.ops:
        nodes = [state.ops[ops[0]]]
    else:
        known = {name: v for name, v in state.names.items() if isinstance(v, Value)}
        found = islice(Candidates(matcher.site, part, known), limits.MAX_SIBLINGS)
        scope, taken = matcher.start.scope, set(state.ops.values())
        nodes = [node for node in found if node.scope is scope and node not in taken]
    if not nodes:
        wanted = f"{part} should be another {ops[0].label} on the same values"
        matcher.fail(state, part, None, wanted, lambda: "there is none")
    for node in nodes:
        for way in matcher.root(part, node, state):
            yield from _other_roots(matcher, parts[1:], way)

"""From paired values to changes: at each cut, the nodes of A and those of B that lead to it."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass

from engine.diff.pairing.pairs import Pairing
from engine.model import Cone, Node, Scope, cone


@dataclass(frozen=True, eq=False)
class Change:
    """Two changes may share nodes: the first adds those of B, and the last removes those of A."""

    roots: tuple[tuple[str, str], ...]  # (A's value, the value of B that takes its place)
    old: Cone
    new: Cone  # empty if B makes do with a value that is there already
    scope: Scope  # A's


def changes_of(pairing: Pairing) -> list[Change]:
    """In B's running order, so each one reads only what the earlier ones have made."""
    a, b = pairing.a, pairing.b
    unchanged = {
        pair
        for new, old in pairing.kept.items()
        for pair in zip(old.outputs, new.outputs, strict=False)
    }
    made: dict[Node, list[tuple[str, str]]] = defaultdict(list)
    found: list[tuple[tuple[object, ...], Change]] = []

    for ours, theirs in pairing.successor.items():
        maker, producer = b.producer(theirs), a.producer(ours)
        if producer is None or (ours, theirs) in unchanged:
            continue
        if maker and pairing.source.get(theirs) == ours:
            made[maker].append((ours, theirs))
        else:
            after = _finish(pairing, maker) if maker and not maker.tensor else ()
            found.append(((after, 1, a.order(producer)), change_at(pairing, [(ours, theirs)])))
    for maker, roots in made.items():
        found.append(((_finish(pairing, maker), 0), change_at(pairing, roots)))
    changes = [change for _, change in sorted(found, key=lambda each: each[0])]
    changes = [*_dead_in_a(pairing, changes), *changes, *_dead_in_b(pairing, changes)]
    if not changes and a.opset != b.opset and a.nodes:  # some step must carry the new opset
        return [Change((), Cone([], []), Cone([], []), a.main)]
    return changes


def change_at(pairing: Pairing, roots: list[tuple[str, str]]) -> Change:
    a, b = pairing.a, pairing.b
    producers = [node for ours, _ in roots if (node := a.producer(ours))]
    made = (new for old, new in roots if pairing.source.get(new) == old or not pairing.is_cut(new))
    old = cone(a, producers, pairing.successor.__contains__)
    new = cone(b, filter(None, map(b.producer, made)), pairing.is_cut)
    return Change(tuple(roots), old, new, producers[0].scope)


def _finish(pairing: Pairing, node: Node) -> tuple[int, ...]:
    """A node is done after its bodies."""
    return max(map(pairing.b.order, (node, *pairing.b.nested(node))))


def _dead_in_a(pairing: Pairing, changes: list[Change]) -> list[Change]:
    a, scopes = pairing.a, set(pairing.scopes.values())
    covered = {*pairing.kept.values(), *(node for each in changes for node in each.old.nodes)}
    spare = Counter(node.tensor for node in pairing.b.members(pairing.b.main) if node.tensor)
    tips = [
        node
        for node in a.walk()
        if node not in covered and node.scope in scopes and not any(map(a.is_read, node.outputs))
        if node.tensor not in spare
    ]
    groups = [[node] for node in tips if not node.tensor]
    groups += filter(None, [[node for node in tips if node.tensor]])
    is_cut = pairing.successor.__contains__
    return [Change((), cone(a, each, is_cut), Cone([], []), each[0].scope) for each in groups]


def _dead_in_b(pairing: Pairing, changes: list[Change]) -> list[Change]:
    """What B computes and no paired output needs."""
    b = pairing.b
    covered = {*pairing.kept, *(node for each in changes for node in each.new.nodes)}
    return [
        Change((), Cone([], []), cone(b, [node], pairing.is_cut), pairing.scopes[node.scope])
        for node in b.walk()
        if node not in covered and node.scope in pairing.scopes and not node.tensor
        if not any(map(b.readers, node.outputs))
    ]

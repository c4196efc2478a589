"""Match a whole pattern: its first result at a given node, then its other results or siblings."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from engine import limits
from engine.errors import Decline
from engine.model.graph import Node
from engine.pattern import tree
from engine.pattern.attempt import Check, Status
from engine.pattern.expression import evaluate
from engine.pattern.matcher import Matcher, State
from engine.pattern.tree import Part, Pattern
from engine.pattern.value import Value, show


def search(matcher: Matcher, pattern: Pattern) -> Iterator[State]:
    first, *others = pattern.roots
    if isinstance(first, tree.Many):
        yield from _group(matcher, first)
        return
    for state in _root(matcher, first, matcher.start, State({}, {})):
        yield from _other_roots(matcher, others, state)


def _root(matcher: Matcher, part: Part, node: Node, state: State) -> Iterator[State]:
    if isinstance(part, tree.Outputs) and isinstance(op := part.inner, tree.Op):
        if not op.accepts(node):
            matcher.fail(
                state, op, node, f"the node should be {op.label}", lambda: f"is {node.kind}"
            )
            return
        values = [matcher.site.value(name) if name else None for name in node.outputs]
        state = state.bind(part.name, values)._replace(roots=(*state.roots, *node.outputs))
        yield from matcher.node(op, node, state, part.name)
        return
    index = part.output if isinstance(part, tree.Named) else 0
    name = node.outputs[index] if index < len(node.outputs) else ""
    yield from matcher.value(part, name, state._replace(roots=(*state.roots, name)))


def _other_roots(matcher: Matcher, parts: list[Part], state: State) -> Iterator[State]:
    if not parts:
        yield state
        return
    part, ops = parts[0], tree.top_ops(parts[0])
    if ops[0] in state.ops:
        candidates = [state.ops[ops[0]]]
    else:
        bound = [v for name in tree.names_in(part) if isinstance(v := state.names.get(name), Value)]
        found = _downstream(matcher, part, bound[0].name) if bound else []
        candidates = [node for node in found if node not in state.ops.values()]
    if not candidates:
        wanted = f"{part} should be another {ops[0].label} on the same values"
        matcher.fail(state, part, None, wanted, lambda: "there is none")
    for node in candidates:
        for way in _root(matcher, part, node, state):
            yield from _other_roots(matcher, parts[1:], way)


def _downstream(matcher: Matcher, part: Part, value: str) -> list[Node]:
    """The nodes at which `part` might end, given that it reads `value`."""
    site, graph = matcher.site, matcher.site.graph
    ops = [each for each in part.walk() if isinstance(each, tree.Op)]
    op_types = sorted({kind.rpartition(".")[2] for op in ops for kind in op.kinds})
    found: dict[Node, None] = {}
    values = [value]
    for _ in range(_depth(part)):
        site.depends_on.update((op_type, name) for name in values for op_type in op_types)
        lists = (graph.siblings(name, op_type) for name in values for op_type in op_types)
        nodes = list(islice((node for each in lists for node in each), limits.MAX_SIBLINGS))
        found.update(dict.fromkeys(nodes))
        values = [name for node in nodes for name in node.outputs]
    kinds = {kind for op in tree.top_ops(part) for kind in op.kinds}
    ends = [node for node in found if node.kind in kinds and node.scope is matcher.start.scope]
    return sorted(ends, key=graph.order)


def _depth(part: Part) -> int:
    """At least the longest chain of ops in `part`."""
    return sum(isinstance(each, tree.Op) for each in part.walk())


def _group(matcher: Matcher, many: tree.Many) -> Iterator[State]:
    branch = tree.Named(many.inner, many.name or "_", text=many.name)
    for first in _root(matcher, branch, matcher.start, State({}, {})):
        shared = first.names.get(many.share)
        if shared is None:
            continue
        members, notes = [first], []
        wanted = [evaluate(each, first.names) for each in many.agree]
        for node in _downstream(matcher, many.inner, shared.name):
            if node is matcher.start:
                continue
            way = _sibling(matcher, many, branch, node, shared, wanted)
            if isinstance(way, Check):
                notes.append(way)
            elif node.position < matcher.start.position:
                cause = "a group is matched at its first node"
                matcher.fail(first, many, node, cause, lambda node=node: f"that is {node.label}")  # type: ignore[misc]
                break
            else:
                members.append(way)
        else:
            yield from _gathered(matcher, many, members, notes)


def _sibling(
    matcher: Matcher, many: tree.Many, branch: Part, node: Node, shared: Value, wanted: list[Any]
) -> State | Check:
    """The sibling's match, or why it is left out of the group."""
    own = Matcher(matcher.site, node, matcher.across_bodies)
    reason = None
    for way in _root(own, branch, node, State({many.share: shared}, {})):
        reason = _disagreement(many.agree, way, wanted)
        if reason is None:
            return way
    why = reason or own.nearest.checks[-1].text
    return Check(
        Status.FAILED, lambda: f"{node.label} left out of the group: {why}", "", many, node
    )


def _disagreement(agree: Sequence[ast.expr], way: State, wanted: list[Any]) -> str | None:
    for expression, theirs in zip(agree, wanted, strict=True):
        try:
            mine = evaluate(expression, way.names)
        except Decline as reason:
            return str(reason)
        if not (np.array_equal(mine, theirs) if isinstance(mine, np.ndarray) else mine == theirs):
            return f"{ast.unparse(expression)} is {show(mine)}, the group has {show(theirs)}"
    return None


def _gathered(
    matcher: Matcher, many: tree.Many, members: list[State], notes: list[Check]
) -> Sequence[State]:
    first = members[0]
    lists = {name: [way.names.get(name) for way in members] for name in tree.names_in(many)}
    state = State(
        names=lists | {many.share: first.names[many.share]},
        ops={(key, i): node for i, way in enumerate(members) for key, node in way.ops.items()},
        checks=first.checks,
        roots=tuple(name for way in members for name in way.roots),
        context=tuple(node for way in members for node in way.context),
        notes=tuple(notes),
    )
    if len(members) < many.least:
        wanted = f"needs at least {many.least} such branches on {many.share}"
        left_out = "".join(f"; {note.text}" for note in notes[:3])
        return matcher.fail(
            state, many, matcher.start, wanted, lambda: f"found {len(members)}{left_out}"
        )
    return (state.passed(lambda: f"{len(members)} branches read {state.names[many.share]}", many),)

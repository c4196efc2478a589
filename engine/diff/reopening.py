"""From the patches of a comparison back to its changes, so that it needs no B to be one again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from engine.check import Checker
from engine.diff.pairing.pairs import Pairing, are_floats
from engine.diff.pairing.recording import Recording
from engine.diff.steps.alone import alone
from engine.diff.steps.changes import Change, change_at
from engine.diff.steps.headers import with_joint_header
from engine.model import Cone, Graph, cone
from engine.rewrite import Alone, Patch


def successors(patches: Sequence[Patch], result: Graph) -> Iterator[list[tuple[str, str]]]:
    """For each patch, the values of A that it replaces, with those of `result` that stand for them.

    A Cast that only joins two precisions is no part of a change.
    """
    joins: dict[str, str] = {}
    for patch in patches:
        for node in (each for each in patch.added if each.kind == "Cast"):
            (name,), (operand,) = node.outputs, node.inputs
            old, new = (result.fact(each).dtype for each in (operand, name))
            widens = old is not None and are_floats(old, new) and old.itemsize == 2 and old != new
            if name not in result.facts or (widens and not result.is_output(name)):
                joins[name] = joins.get(operand, operand)
        yield [(ours, joins.get(new, new)) for ours, new in patch.replaced]


class Reopened(NamedTuple):
    pairing: Pairing
    changes: list[Change]  # one for each patch
    alone: list[Alone]


def reopen(patches: Sequence[Patch], a: Graph, b: Graph, checker: Checker) -> Reopened:
    """`b` is `a` after the patches."""
    pairing, roots = Pairing(a, b, Recording(checker)), list(successors(patches, b))
    for name in a.main.inputs:
        pairing.pair(name, name)
    for old in a.walk():
        if (new := b.nodes.get(old.id)) and new.outputs == old.outputs and not old.tensor:
            pairing.kept[new] = old
            pairing.scopes.update((body, body) for body in old.bodies.values())
            for name in (*old.outputs, *(n for body in old.bodies.values() for n in body.inputs)):
                pairing.pair(name, name)
    for ours, theirs in (pair for each in roots for pair in each):
        pairing.pair(ours, theirs)
    for node in (each for each in b.walk() if each.kind == "Cast"):
        (name,), (operand,) = node.outputs, node.inputs
        if operand in pairing.source and are_floats(pairing.dtype(operand), pairing.dtype(name)):
            pairing.source.setdefault(name, pairing.source[operand])
    for last in (each for each in b.walk() if each.op_type == "DequantizeLinear"):
        if (
            (first := b.producer(last.inputs[0]))
            and first.op_type == "QuantizeLinear"
            and first.inputs[0] in pairing.source
        ):
            pairing.source.setdefault(last.outputs[0], pairing.source[first.inputs[0]])
    pairs = zip(patches, roots, strict=True)
    changes = [change_at(pairing, each) if each else _dead(pairing, p) for p, each in pairs]
    joint = with_joint_header(a, b)
    return Reopened(pairing, changes, [alone(pairing, joint, each) for each in changes])


def _dead(pairing: Pairing, patch: Patch) -> Change:
    """A change that removes or adds what nothing reads."""
    a, b, scope = pairing.a, pairing.b, patch.scope
    old = [a.nodes[n.id] for n in patch.removed if n.id in a.nodes and n.scope is scope]
    tips = [b.nodes[n.id] for n in patch.added if n.id in b.nodes and n.scope is scope]
    return Change((), Cone(old, []), cone(b, tips, pairing.is_cut), scope)

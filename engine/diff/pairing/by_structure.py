"""Pairing by structure: the node of A that has the same op, attributes, weights and operands."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import islice

from engine.check import Case, compare
from engine.diff.pairing.fingerprints import distance, fingerprint
from engine.diff.pairing.pairs import Pairing, are_floats
from engine.model import Array, Graph, Node, function_of, is_random, opsets, stated_attributes

Demands = list[tuple[str, str]]  # (A's value, B's value): pairs that a match needs besides

_MOST_CANDIDATES = 12
_QUANTIZED_WEIGHT = 0.3  # unrelated ones are 0.55 apart
_SAME_WEIGHT = 2e-3  # after rounding to float16


class ByStructure:
    def __init__(self, pairing: Pairing) -> None:
        self.pairing, self.a, self.b = pairing, pairing.a, pairing.b
        self._leader: dict[str, str] = {}  # the first of A's values that are computed alike
        self._by_signature: dict[Hashable, list[Node]] = defaultdict(list)
        self._by_operand: dict[Hashable, list[Node]] = defaultdict(list)
        for node in self.a.walk():
            if not node.tensor:
                self._file(node)

    def _file(self, node: Node) -> None:
        keys = [self._key(name) for name in _given(node.inputs)]
        equals = self._by_signature[node.scope, _op(self.a, node), *keys]
        equals.append(node)
        if node.kind == "Identity":
            self._leader[node.outputs[0]] = self.leader(node.inputs[0])
        elif not (node.bodies or is_random(self.a, node)):
            self._leader.update(zip(node.outputs, equals[0].outputs, strict=False))
        for key in {None, *keys}:
            self._by_operand[node.scope, node.kind, key].append(node)

    def leader(self, ours: str) -> str:
        return self._leader.get(ours, ours)

    def _key(self, ours: str) -> Hashable:
        return self.a.constant(self.leader(ours)) or self.leader(ours)

    def _their_key(self, theirs: str) -> Hashable:
        """None if A has no such value."""
        if theirs in self.pairing.source:
            return self._key(self.pairing.source[theirs])
        return self.pairing.constant(theirs) if theirs else ""

    def candidates(self, node: Node) -> Iterator[Node]:
        """The nodes of A that have this op, share an operand with `node`, and are still free."""
        scope, keys = (
            self.pairing.scopes[node.scope],
            list(map(self._their_key, _given(node.inputs))),
        )
        equals = self._by_signature.get((scope, _op(self.b, node), *keys), [])
        successor = self.pairing.successor

        def free(nodes: list[Node]) -> list[Node]:
            unpaired = (n for n in nodes if not any(name in successor for name in n.outputs))
            return list(islice(unpaired, _MOST_CANDIDATES))

        def misfit(ours: Node) -> tuple[int, bool]:
            pairs = zip(ours.inputs, node.inputs, strict=False)
            return sum(successor.get(a) != b for a, b in pairs), ours.outputs != node.outputs

        yield from sorted(free(equals), key=misfit)
        anchors: list[Hashable] = [key for key in keys if key and isinstance(key, str)]
        if node.bodies or is_random(self.b, node):
            anchors = anchors or [None]
        elif not anchors:  # a large weight says as much as a value does
            anchors = [k for k in keys if k and (None not in keys or k.array.size > 64)]  # type: ignore[attr-defined]
        readers = (self._by_operand.get((scope, node.kind, key), []) for key in anchors)
        yield from sorted(free(min(readers, key=len, default=[])), key=misfit)

    def demands(self, ours: Node, node: Node) -> Demands | None:
        """What else must be paired for `node` to be `ours` unchanged. None if it cannot be."""
        if not self._same_op(ours, node):
            return None
        found: dict[str, str] = {}
        for old, new in zip(_given(ours.inputs), _given(node.inputs), strict=True):
            if self.is_settled(old, new):
                continue
            if found.setdefault(old, new) != new or not self._could_pair(old, new, ours):
                return None
        return list(found.items())

    def but_for(self, ours: Node, node: Node, operands: tuple[str, str]) -> bool:
        """Whether `node` is `ours`, in any precision, once these two operands are paired."""
        pairs = zip(ours.inputs, node.inputs, strict=False)
        others = (pair for pair in pairs if pair != operands)
        return self._same_op(ours, node) and all(self.is_settled(*pair) for pair in others)

    def is_settled(self, old: str, new: str) -> bool:
        """Whether a node that reads `old` will read `new` once all steps are taken."""
        pairing = self.pairing
        if not (old and new):
            return old == new
        if old in pairing.successor:
            now = pairing.successor[old]
            same = pairing.constant(now) and pairing.constant(now) == pairing.constant(new)
            return now == new or bool(same)
        return bool(self.a.constant(old)) and self.a.constant(old) == pairing.constant(new)

    def _could_pair(self, old: str, new: str, reader: Node) -> bool:
        pairing = self.pairing
        if not (old and new) or self.a.constant(old) or not pairing.may_pair(old, new):
            return False
        if new not in pairing.source and not pairing.may_lead(old, new):
            return False
        if self._key(old) == self._their_key(new):
            return not self._is_retyped(old, new)
        before, after = pairing.recording.value(old, reader.scope), pairing.value(new, reader.scope)
        return (
            bool(before)
            and before.keys() == after.keys()
            and not any(compare(old, Case(n, {}), before[n], after[n]).differs for n in before)
        )

    def keeps_type(self, ours: Node, node: Node) -> bool:
        return not any(map(self._is_retyped, ours.inputs, node.inputs))

    def _is_retyped(self, old: str, new: str) -> bool:
        before, after = self.a.fact(old).dtype, self.pairing.dtype(new)
        return before is not None and after is not None and before != after

    def in_other_precision(self, ours: Node, node: Node) -> bool:
        """Whether `node` is `ours`, on floats of another width or on quantised ones."""
        pairs = list(zip(ours.inputs, node.inputs, strict=False))
        if any(self._is_dequantized(new) and not self.is_settled(old, new) for old, new in pairs):
            return self._is_alike(ours, node, _QUANTIZED_WEIGHT)
        retyped = [(old, new) for old, new in pairs if self._is_retyped(old, new)]
        return (
            bool(retyped)
            and all(are_floats(self.a.fact(a).dtype, self.pairing.dtype(b)) for a, b in retyped)
            and self._is_alike(ours, node, _SAME_WEIGHT)
        )

    def is_rounded_weight(self, node: Node | None) -> bool:
        """Whether the node of B quantises or dequantises a constant."""
        if not (node and node.op_type in ("QuantizeLinear", "DequantizeLinear")):
            return False
        operand = node.inputs[0]
        return bool(self.b.constant(operand)) or self.is_rounded_weight(self.b.producer(operand))

    def _is_dequantized(self, theirs: str) -> bool:
        return bool((maker := self.b.producer(theirs)) and maker.op_type == "DequantizeLinear")

    def _weight(self, theirs: str) -> Array | None:
        if tensor := self.pairing.constant(theirs):
            return tensor.array
        values = self.pairing.computed.get(theirs, {}).values()
        return next(iter(values), None) if self.is_rounded_weight(self.b.producer(theirs)) else None

    def with_other_weights(self, ours: Node, node: Node) -> bool:
        return self._is_alike(ours, node, 1.0)

    def _is_alike(self, ours: Node, node: Node, weights_within: float) -> bool:
        if not self._same_op(ours, node, but=("dtype",)) or node.bodies:
            return False
        for old, new in zip(_given(ours.inputs), _given(node.inputs), strict=True):
            before, after = self.a.constant(self.leader(old)), self._weight(new)
            if before and after is not None:
                prints = (fingerprint({"": each}) for each in (before.array, after))
                if before.array.shape != after.shape or distance(*prints) > weights_within:
                    return False
            elif self._key(old) != self._their_key(new):
                return False
        return True

    def _same_op(self, ours: Node, node: Node, but: tuple[str, ...] = ()) -> bool:
        old, new = _given(ours.outputs), _given(node.outputs)
        return (
            _op(self.a, ours, but) == _op(self.b, node, but)
            and len(_given(ours.inputs)) == len(_given(node.inputs))
            and list(map(bool, old)) == list(map(bool, new))
            and all(self.pairing.may_lead(a, b) for a, b in zip(old, new, strict=True) if a)
            and ours.scope is self.pairing.scopes[node.scope]
        )

    def same_version(self, node: Node) -> bool:
        """Whether the op is defined alike in both models' opsets."""
        old, new = (opsets.schema_of(node, graph.opsets) for graph in (self.a, self.b))
        return (old and old.source.since_version) == (new and new.source.since_version)


def _op(graph: Graph, node: Node, but: tuple[str, ...] = ()) -> Hashable:
    """All of a node but its wiring."""
    stated = frozenset(each for each in stated_attributes(node, graph.opsets) if each[0] not in but)
    function = function_of(graph, node)
    return node.kind, stated, frozenset(node.bodies), function and function.overload


def _given(names: tuple[str, ...]) -> tuple[str, ...]:
    """Without the optional ones that are left out at the end."""
    while names and not names[-1]:
        names = names[:-1]
    return names

"""In a QDQ model, a Quantize and Dequantize pair serves the ops on both of its sides.

So it does not come and go with one step. It stays for as long as a quantised op needs it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from enum import Enum, auto
from typing import NamedTuple

from engine.diff import Finding, Pairing
from engine.model import Node, is_float

_PRODUCTS = {"Conv", "ConvTranspose", "MatMul", "Gemm", "Einsum", "Gather"}
_QUANTIZE, _DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"


class Role(Enum):
    CONVERTED = auto()  # a quantised product, or any step of a model that is not QDQ
    QUANTIZED = auto()  # an op without weights, such as an Add, between pairs
    BYSTANDER = auto()  # a float op that only stands beside a pair


class Pair(NamedTuple):
    quantize: Node
    dequantize: Node
    value: str  # of A, which it rounds


class Pairs:
    def __init__(self, pairing: Pairing, findings: Sequence[Finding]) -> None:
        self.pairing, self.b = pairing, pairing.b
        self.all = [pair for node in self.b.members(self.b.main) if (pair := self._ending_in(node))]
        at: dict[str, list[Pair]] = defaultdict(list)
        for pair in self.all:
            at[pair.quantize.inputs[0]].append(pair)
            at[pair.dequantize.outputs[0]].append(pair)
        self.around: dict[Finding, set[Pair]] = {}
        self.beside: dict[Pair, set[Finding]] = defaultdict(set)
        for finding in findings:
            names = [name for op in _ops(finding) for name in (*op.inputs, *op.outputs)]
            names += [theirs for _, theirs in finding.change.roots]
            self.around[finding] = {pair for name in names for pair in at.get(name, ())}
            for pair in self.around[finding]:
                self.beside[pair].add(finding)
        self.roles = {finding: self._role(finding) for finding in findings}

    def held_by(self, finding: Finding) -> set[Pair]:
        """The pairs among the step's own nodes."""
        return {
            pair for pair in self.around[finding] if pair.dequantize in finding.change.new.nodes
        }

    def choices(self) -> list[Finding]:
        """The steps whose undoing can change something."""
        converted = [each for each, role in self.roles.items() if role is Role.CONVERTED]
        fixed = {pair for each in converted for pair in self.around[each]}
        return [
            finding
            for finding, role in self.roles.items()
            if role is Role.CONVERTED or (role is Role.QUANTIZED and self.around[finding] - fixed)
        ]

    def kept(self, chosen: Collection[Finding]) -> tuple[set[Finding], set[Pair]]:
        """The ops that stay converted if the `chosen` steps are undone, and the pairs that stay.

        A bystander is undone with the ops that its pairs serve. An op without weights goes back to
        float with a product beside it.
        """
        undone = {*chosen, *self._neighbours(chosen, Role.BYSTANDER)}
        freed = self._neighbours(undone, Role.CONVERTED)
        undone |= {each for each in freed if self.roles[each] is Role.QUANTIZED}
        ops = {
            f for f, role in self.roles.items() if role is not Role.BYSTANDER and f not in undone
        }
        untouched = {pair for pair in self.all if undone.isdisjoint(self.beside[pair])}
        return ops, untouched.union(*(self.around[each] for each in ops))

    def _neighbours(self, findings: Collection[Finding], of_role: Role) -> set[Finding]:
        pairs = (pair for f in findings if self.roles[f] is of_role for pair in self.around[f])
        return {each for pair in pairs for each in self.beside[pair]}

    def _ending_in(self, last: Node) -> Pair | None:
        first = self.b.producer(last.inputs[0]) if last.op_type == _DEQUANTIZE else None
        value = self.pairing.source.get(last.outputs[0]) if first else None
        if not (first and value and first.op_type == _QUANTIZE) or last in self.pairing.kept:
            return None
        settings = (name for node in (first, last) for name in node.inputs[1:] if name)
        return Pair(first, last, value) if all(map(self.b.constant, settings)) else None

    def _role(self, finding: Finding) -> Role:
        ops, old_kinds = _ops(finding), {node.kind for node in finding.change.old.ops}
        quantized = {op.kind for op in ops if self._is_quantized(op)}
        is_changed = not {op.kind for op in ops} <= old_kinds
        if not self.held_by(finding) or quantized & _PRODUCTS or is_changed:
            return Role.CONVERTED
        return Role.QUANTIZED if quantized else Role.BYSTANDER

    def _is_quantized(self, op: Node) -> bool:
        floats = [n for n in op.inputs if (t := self.pairing.dtype(n)) is not None and is_float(t)]
        makers = map(self.b.producer, floats[: 1 if op.kind == "Resize" else 2])
        readers = [each.op_type for each in self.b.readers(op.outputs[0]).values()]
        is_fed = all(each and each.op_type == _DEQUANTIZE for each in makers)
        return bool(floats) and is_fed and (op.kind in _PRODUCTS or _QUANTIZE in readers)


def _ops(finding: Finding) -> list[Node]:
    return [op for op in finding.change.new.ops if op.op_type not in (_QUANTIZE, _DEQUANTIZE)]

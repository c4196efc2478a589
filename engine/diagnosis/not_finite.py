"""Follow NaN and infinity from the outputs back to the node that made them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np

from engine import limits
from engine.check import Activations, Case, Unavailable
from engine.diagnosis.fault import Fault, FaultKind
from engine.diagnosis.values import how_it_arises, is_floats, operand_values, operands
from engine.model import Graph, Node, Scope, cone, numpy_type

_NODES_AT_ONCE = 48
_MOST_SOURCES = 8
_ITERATIONS = (0, 1, 1000)  # of a loop; the last stands for its last


class Health(IntEnum):
    FINITE = 0
    INFINITE = 1
    NAN = 2


def health(value: Any) -> Health:
    if isinstance(value, list):
        return max(map(health, value), default=Health.FINITE)
    if not is_floats(value) or np.isfinite(value).all():
        return Health.FINITE
    return Health.NAN if np.isnan(value).any() else Health.INFINITE


def source_of_not_finite(graph: Graph, case: Case) -> Fault | None:
    """None if all that reaches the outputs is a constant's infinity, or was in the inputs."""
    return _Search(graph, case, 0).within(graph.main, graph.main.outputs)


def source_behind(graph: Graph, case: Case, failing: Node) -> Fault | None:
    """A NaN that is cast to an integer becomes a size or an index that a later node refuses."""
    owner = graph.lift(failing, graph.main) or failing
    earlier = cone(graph, [owner], lambda name: False).ops[:-1]
    casts = (node for node in earlier if node.kind == "Cast")
    ends = [n.inputs[0] for n in casts if numpy_type(n.attrs["to"]).kind in "iu"]
    with suppress(Unavailable):
        return _Search(graph, case, 0).within(graph.main, ends)
    return None


class _Search:
    def __init__(self, graph: Graph, case: Case, iteration: int) -> None:
        self.graph, self.case, self.iteration = graph, case, iteration
        self.activations = Activations(graph, case, limits.ACTIVATION_BYTES, iteration)
        self.health: dict[str, Health] = {}

    def within(self, scope: Scope, ends: Sequence[str]) -> Fault | None:
        tips = filter(None, map(self.graph.producer, ends))
        earlier = cone(self.graph, tips, lambda name: False).ops
        nodes = [node for node in earlier if node.scope is scope]
        self._measure(nodes, scope)
        affected = self._affected(nodes, ends)
        sources = [node for node in affected if not self._worst(self.graph.reads(node))]
        if len(sources) > 1:
            tried = sources[:_MOST_SOURCES]
            sources = [next((n for n in tried if self._suffices(n, sources, ends)), sources[0])]
        for node in sources or affected:
            if fault := self._fault_at(node):
                return fault
        return None

    def _measure(self, nodes: Sequence[Node], scope: Scope) -> None:
        for start in range(0, len(nodes), _NODES_AT_ONCE):
            some = nodes[start : start + _NODES_AT_ONCE]
            names = {n: None for node in some for n in (*self.graph.reads(node), *node.outputs)}
            values = self.activations.get([n for n in names if n and n not in self.health], scope)
            self.health |= {name: health(value) for name, value in values.items()}

    def _worst(self, names: Sequence[str]) -> Health:
        return max((self.health.get(name, Health.FINITE) for name in names), default=Health.FINITE)

    def _affected(self, nodes: Sequence[Node], ends: Sequence[str]) -> list[Node]:
        """Those from which an unbroken path of values that are not finite leads to `ends`."""
        leading_out, found = set(ends), []
        for node in reversed(nodes):
            if self._worst([name for name in node.outputs if name in leading_out]):
                found.append(node)
                leading_out.update(self.graph.reads(node))
        return found[::-1]

    def _suffices(self, node: Node, sources: Sequence[Node], ends: Sequence[str]) -> bool:
        """Whether it spoils one of `ends` while the other sources give finite numbers."""
        others = [n for each in sources if each is not node for n in each.outputs if n]
        values = self.activations.get(others, node.scope)
        cured = {
            n: np.where(np.isfinite(v), v, np.ones_like(v))
            for n, v in values.items()
            if is_floats(v)
        }
        case = replace(self.case, values={**self.case.values, **cured})
        again = Activations(self.graph, case, limits.ACTIVATION_BYTES, self.iteration)
        with suppress(Unavailable):
            return bool(health(list(again.get(ends, node.scope).values())))
        return False

    def _fault_at(self, node: Node) -> Fault | None:
        """Passing on an infinity is no fault. Making NaN of it is, and so is a weight with NaN."""
        graph, reads = self.graph, self.graph.reads(node)
        if inner := self._in_bodies(node):
            return inner
        weights = [n for n in reads if graph.constant(n) and self.health[n] is Health.NAN]
        if not weights and self._worst(node.outputs) <= self._worst(reads):
            return None
        name = max(filter(None, node.outputs), key=self.health.__getitem__)
        result = self.activations.get([name], node.scope)[name]
        result = max(result, key=health) if isinstance(result, list) else result
        values = operand_values(self.activations, node)
        reason = how_it_arises(node, values, result)
        if weights:
            reason += f', as the constant "{weights[0]}" holds NaN'
        return Fault(FaultKind.NAN, node, reason, self.case, operands(graph, node, values))

    def _in_bodies(self, node: Node) -> Fault | None:
        for body in node.bodies.values():
            for iteration in [self.iteration] if node.kind == "If" else _ITERATIONS:
                with suppress(Unavailable):
                    if fault := _Search(self.graph, self.case, iteration).within(
                        body, body.outputs
                    ):
                        return fault
        return None

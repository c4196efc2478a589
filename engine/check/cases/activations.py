"""The real values inside a model on one input set, computed when a check first asks for them.

Steps mostly move forward through the graph, so each request runs only the few nodes since the
last one. What no longer fits the memory budget is computed again. The results of large products
have a budget of their own, as they would take the longest.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from engine.check.case import Case
from engine.check.inputs.dim_algebra import element_count
from engine.check.inputs.products import terms_of
from engine.model import Graph, Node, Scope, is_random
from engine.runtime import Failure, Fragment, evaluate

_KEEP_LAST = 12  # values just before the wanted ones are likely to be asked for next
_SMALL_BYTES = 1024


class Unavailable(Exception):
    """These inputs give no such value. The message says why."""


class Activations:
    """Inside a Loop or Scan, values are those of iteration `iteration`, or of the last one."""

    def __init__(
        self,
        graph: Graph,
        inputs: Case,
        budget: int,
        iteration: int = 0,
        rounds_float16: bool = False,
    ) -> None:
        self.graph, self.label, self.budget, self.iteration = graph, inputs.label, budget, iteration
        self.dims, self.rounds_float16 = inputs.dims, rounds_float16
        self.known: dict[str, Any] = dict(inputs.values)
        self._evictable: dict[str, int] = {}  # the least recently used first
        self._bytes = 0
        self._products: dict[str, int] = {}
        self._room_for_products = budget
        self._failed = {name: f'nothing produces "{name}"' for name in graph.dangling}

    def get(self, names: Sequence[str], scope: Scope) -> dict[str, Any]:
        """The values that `names` have while `scope` runs."""
        self._enter(scope)
        self._compute(names)
        values = {name: self._value(name) for name in names}
        for name in names:
            if name in self._evictable:
                self._evictable[name] = self._evictable.pop(name)
        while self._bytes > self.budget:
            self.forget([next(iter(self._evictable))])
        return values

    def case(self, names: Sequence[str], scope: Scope) -> Case:
        return Case(self.label, self.get(names, scope), dims=self.dims)

    def learn(self, name: str, value: Any, for_good: bool = False) -> None:
        if name not in self.known:
            self.known[name] = value
            size = sum(
                getattr(each, "nbytes", 0)
                for each in (value if isinstance(value, list) else [value])
            )
            if size <= self._room_for_products and terms_of(self.graph, self.graph.producer(name)):
                self._products[name] = size
                self._room_for_products -= size
            elif size > _SMALL_BYTES and not for_good:
                self._evictable[name] = size
                self._bytes += size

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self.known.pop(name, None)
            self._failed.pop(name, None)
            self._bytes -= self._evictable.pop(name, 0)
            self._room_for_products += self._products.pop(name, 0)

    def _value(self, name: str) -> Any:
        tensor = self.graph.constant(name)
        return tensor.array if tensor else self.known[name]

    def _compute(self, names: Sequence[str]) -> None:
        """A long way is taken in stretches, so that the products on it are kept while they fit."""
        while nodes := self._missing_nodes(names):
            products = [node.outputs[0] for node in nodes if terms_of(self.graph, node)]
            if len(products) <= _KEEP_LAST or self._bytes > self.budget:
                self._run(nodes, names)
            else:
                self._run(self._missing_nodes(products[:_KEEP_LAST]), products[:_KEEP_LAST])

    def _run(self, nodes: list[Node], names: Sequence[str]) -> None:
        graph = self.graph
        ids = {node.id for node in nodes}
        drawn = {name for node in nodes if is_random(graph, node) for name in node.outputs}
        recent = {name for node in nodes[-_KEEP_LAST:] for name in node.outputs}
        recent = {name for name in recent if self._elements(name) * _KEEP_LAST * 4 <= self.budget}
        outputs = [
            name
            for node in nodes
            for name in node.outputs
            if name and (graph.is_read(name) or name in names)
            if name in names
            or name in drawn
            or name in recent
            or not ids.issuperset(graph.readers(name))
        ]
        fragment = Fragment(
            graph, (n for node in nodes for n in (node, *graph.nested(node))), outputs
        )
        if self.rounds_float16 and fragment.uses_float16:
            fragment = fragment.storing_results()
        result = evaluate([fragment], [self.known]).only
        if isinstance(result, Failure):
            reason = f"the nodes before it do not run: {result.reason}"
            if result.is_fatal or len(names) == 1:  # so that what comes after fails without a run
                self._failed.update(dict.fromkeys(outputs if result.is_fatal else names, reason))
            raise Unavailable(reason)
        for name, value in zip(outputs, result, strict=True):
            self.learn(name, value, for_good=name in drawn)  # a second draw would not fit the rest

    def _elements(self, name: str) -> int:
        """How many the value will have; 0 if that is not known."""
        return element_count(self.graph.fact(name).shape or (), self.dims)

    def _missing_nodes(self, names: Sequence[str]) -> list[Node]:
        graph, waiting = self.graph, list(names)
        nodes: dict[int, Node] = {}
        while waiting:
            name = waiting.pop()
            if name in self._failed:
                raise Unavailable(self._failed[name])
            node = graph.producer(name)
            if name not in self.known and node and not node.tensor and node.id not in nodes:
                nodes[node.id] = node
                waiting += graph.reads(node)
        return sorted(nodes.values(), key=graph.order)

    def _enter(self, scope: Scope) -> None:
        """Make sure that `scope` runs on these inputs, and learn the inputs of its body."""
        if scope.parent is None or (scope.inputs and scope.inputs[0] in self.known):
            return
        owner = self.graph.nodes[scope.owner]
        given = self.get([name for name in owner.inputs if name], scope.parent)
        inputs = [given.get(name) for name in owner.inputs]
        if owner.kind == "If":
            if owner.bodies["then_branch" if np.all(inputs[0]) else "else_branch"] is not scope:
                owners = (self.graph.nodes[each.owner] for each in scope.lineage()[1:])
                if any(each.kind != "If" for each in owners):
                    raise Unavailable("the branch is not taken in the iterations that are checked")
                raise Unavailable("the branch is never taken")
            return
        if owner.kind == "Loop":
            values = self._loop_inputs(scope, inputs)
        elif owner.kind == "Scan" and self.graph.opset > 8:
            values = self._scan_inputs(owner, scope, inputs)
        else:
            raise Unavailable(f"the values inside {owner.kind} cannot be recorded")
        for name, value in zip(scope.inputs, values, strict=True):
            self.learn(name, value, for_good=True)

    def _loop_inputs(self, body: Scope, inputs: list[Any]) -> list[Any]:
        trips, condition, *carried = inputs
        if (trips is not None and trips.item() <= 0) or (condition is not None and not condition):
            raise Unavailable("the loop never runs")
        ranks = [len(info.type.tensor_type.shape.dim) for info in body.header.input[:2]]
        last = self.iteration if trips is None else min(self.iteration, trips.item() - 1)
        values = [np.full([1] * ranks[0], 0, np.int64), np.full([1] * ranks[1], True), *carried]
        for index in range(1, last + 1):
            going_on, *results = self._iterate(body, values)
            if not going_on:
                break
            values = [np.full_like(values[0], index), values[1], *results[: len(carried)]]
        return values

    def _scan_inputs(self, owner: Node, body: Scope, inputs: list[Any]) -> list[Any]:
        count = owner.attrs["num_scan_inputs"]
        axes = owner.attrs.get("scan_input_axes", [0] * count)
        backward = owner.attrs.get("scan_input_directions", [0] * count)
        scanned = [
            np.moveaxis(array, axis, 0)[:: -1 if reverse else 1]
            for array, axis, reverse in zip(inputs[-count:], axes, backward, strict=True)
        ]
        if not len(scanned[0]):
            raise Unavailable("the scan never runs")
        state = inputs[:-count]
        last = min(self.iteration, len(scanned[0]) - 1)
        for index in range(last):
            state = self._iterate(body, state + [np.array(each[index]) for each in scanned])[
                : len(state)
            ]
        return state + [np.array(each[last]) for each in scanned]

    def _iterate(self, body: Scope, values: list[Any]) -> list[Any]:
        assert body.parent
        fragment = Fragment(self.graph, self.graph.walk(body), body.outputs)
        outer = self.get([name for name in fragment.inputs if name not in body.inputs], body.parent)
        result = evaluate([fragment], [outer | dict(zip(body.inputs, values, strict=True))]).only
        if isinstance(result, Failure):
            raise Unavailable(f"the body does not run: {result.reason}")
        return result

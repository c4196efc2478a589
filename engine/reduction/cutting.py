"""Keep some of a model's nodes. What they read from the others is what a run has recorded."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from engine import limits
from engine.check import Activations, Case, Unavailable, free_dims
from engine.model import Node, Scope, Tensor, is_random, type_proto, with_bodies
from engine.reduction.draft import Draft, Sample, resized_type, type_of, without_sizes


class Cutter:
    """Makes drafts of `sample`. They stay valid for what becomes of it by other cuts."""

    def __init__(self, sample: Sample, hides_sizes: bool) -> None:
        self._hides_sizes = hides_sizes
        self.graph = graph = sample.graph
        self.whole = Draft.of(sample)
        self.ops = [node for node in graph.members(graph.main) if not node.tensor]
        self._recorded = Activations(graph, Case("", sample.values), limits.DIFF_ACTIVATION_BYTES)
        self._is_static = not free_dims(graph)
        self._varying = self._dependent_on_inputs()

    def keeping(self, nodes: Collection[Node]) -> Draft | None:
        """None if a value that they read cannot be had."""
        with suppress(Unavailable):
            return self._draft(self._with_containers(nodes), self.graph.main) if nodes else None
        return None

    def entering(self, owner: Node, body: Scope) -> Draft | None:
        """None if the body does not run."""
        inner = [replace(n, position=owner.position + n.position) for n in self.graph.members(body)]
        at = self.ops.index(owner)
        with suppress(Unavailable):
            self._recorded.get([], body)
            nodes = [*self.ops[:at], *inner, *self.ops[at + 1 :]]
            return self._draft(nodes, body) if nodes else None
        return None

    def _dependent_on_inputs(self) -> set[str]:
        """The other values are constants to a runtime, and become constants where they are cut."""
        graph = self.graph
        varying = set(graph.main.inputs)
        for node in graph.walk():
            varying.update(name for body in node.bodies.values() for name in body.inputs)
            if not (self._is_static and node.kind in ("Shape", "Size")) and (
                not varying.isdisjoint(graph.reads(node)) or is_random(graph, node)
            ):
                varying.update(node.outputs)
        return varying

    def _with_containers(self, nodes: Iterable[Node]) -> list[Node]:
        """A file of inputs holds tensors, so what makes a sequence stays with its reader."""
        graph, kept = self.graph, set(nodes)
        for node in reversed(self.ops):
            if node in kept:
                names = (name for name in graph.reads(node) if graph.fact(name).container)
                kept.update(filter(None, map(graph.producer, names)))
        return [node for node in self.ops if node in kept]

    def _draft(self, ops: Sequence[Node], scope: Scope) -> Draft:
        graph, nodes = self.graph, with_bodies(self.graph, ops)
        made = {name for node in ops for name in node.outputs}
        read = dict.fromkeys(name for node in ops for name in graph.reads(node))
        constants, values = [], {}
        outside = [name for name in read if name not in made and name not in graph.dangling]
        for name, value in self._values(outside, scope).items():
            producer = graph.producer(name)
            if producer and producer.tensor:
                constants.append(producer)
            elif producer and name not in self._varying and isinstance(value, np.ndarray):
                constants.append(self._constant(producer, name, value))
            else:
                values[name] = value
        ids = {node.id for node in nodes}
        outputs = []
        for node in ops:
            names = [name for name in node.outputs if name]
            leaving = [
                n
                for n in names
                if n in (*graph.main.outputs, *scope.outputs) or graph.readers(n).keys() - ids
            ]
            outputs += leaving or (names[:1] if read.keys().isdisjoint(names) else [])
        if not outputs:
            raise Unavailable("nothing would be computed")
        inputs = {n: self.whole.inputs.get(n) or self._type(n, v) for n, v in values.items()}
        if self._hides_sizes:
            inputs = {n: self.whole.inputs.get(n) or without_sizes(t) for n, t in inputs.items()}
        types = self._output_types(outputs, scope)
        return Draft([*constants, *nodes], values, inputs, types, self.whole.defaults)

    def _constant(self, producer: Node, name: str, value: Any) -> Node:
        """Its id follows from the value, so that it is the same in every draft."""
        widest = max(len(node.outputs) for node in self.graph.nodes.values())
        id = self.graph.next_id + producer.id * widest + producer.outputs.index(name)
        return Node(
            id, "", "Constant", (), (name,), self.graph.main, (-1, id), tensor=Tensor(value)
        )

    def _values(self, names: Sequence[str], scope: Scope) -> dict[str, Any]:
        with suppress(Unavailable):
            return self._recorded.get(names, scope)
        return {name: self._value_or_guess(name, scope) for name in names}

    def _value_or_guess(self, name: str, scope: Scope) -> Any:
        """Behind an op that only another runtime has, nothing is recorded."""
        try:
            return self._recorded.get([name], scope)[name]
        except Unavailable:
            fact = self.graph.fact(name)
            if fact.dtype is None or fact.shape is None or not fact.shape.is_static:
                raise
            numbers = np.random.default_rng(0).uniform(0.5, 1.5, fact.shape)
            return np.asarray(numbers).astype(fact.dtype)

    def _output_types(self, names: Sequence[str], scope: Scope) -> dict[str, onnx.TypeProto]:
        facts = {name: self.graph.fact(name) for name in names}
        unknown = [
            n for n, fact in facts.items() if not (fact.shape is not None and fact.shape.is_static)
        ]
        values = {}
        with suppress(Unavailable):
            values = self._recorded.get(unknown, scope)
        return {name: self._type(name, values.get(name)) for name in names}

    def _type(self, name: str, value: Any) -> onnx.TypeProto:
        fact = self.graph.fact(name)
        kind = type_proto(fact)
        if fact.shape is not None:
            kind.tensor_type.shape.SetInParent()
        for dim in kind.tensor_type.shape.dim:
            if dim.dim_param and not dim.dim_param.isidentifier():
                dim.ClearField("dim_param")
        if not isinstance(value, np.ndarray):
            is_known = fact.shape is not None or fact.container
            return kind if is_known else self.whole.outputs.get(name, kind)
        return type_of(value) if self._is_static else resized_type(kind, value)

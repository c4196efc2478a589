"""Copies of B's nodes, wired into a graph that began as A."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace

import onnx

from engine.diff.pairing.pairs import Pairing
from engine.model import DType, Graph, Importer, Node, Scope, Tensor, onnx_type, opsets


class Copier:
    """`present` are the values of B that `graph` has already, with their names there.

    Any other cut is read from A's value, which `current` may have renamed.
    """

    def __init__(
        self, pairing: Pairing, graph: Graph, present: dict[str, str], current: Mapping[str, str]
    ) -> None:
        self.pairing, self.graph, self.current = pairing, graph, current
        self.maker = Importer(graph)
        self.names = ChainMap({}, present)
        self.copied: list[Node] = []  # B's own nodes
        self._scopes = ChainMap({}, pairing.scopes)

    @property
    def nodes(self) -> list[Node]:
        return self.maker.nodes

    def has(self, theirs: str) -> bool:
        name = self.names.get(theirs, "")
        return name in self.maker.names or name in self.graph.facts

    def read(self, theirs: str, scope: Scope) -> str:
        """The name under which a node in `scope` finds B's value."""
        if not theirs or self.has(theirs):
            return theirs and self.names[theirs]
        pairing = self.pairing
        if tensor := pairing.constant(theirs):
            self.names[theirs] = self.constant(tensor, self.maker.new_name(theirs))
            return self.names[theirs]
        if theirs not in pairing.source:  # B is invalid: nothing makes it
            self.names[theirs] = self.maker.new_name(theirs)
            return self.names[theirs]
        ours, dtype = pairing.source[theirs], pairing.dtype(theirs)
        name, had = self.current.get(ours, ours), pairing.a.fact(ours).dtype
        if dtype is not None and had is not None and dtype != had:
            return self.cast(name, dtype, scope, self.maker.new_name(theirs))
        return name

    def constant(self, tensor: Tensor, name: str) -> str:
        id = self.maker.new_id()
        self.nodes.append(
            Node(id, "", "Constant", (), (name,), self.graph.main, (-1, id), tensor=tensor)
        )
        return name

    def cast(self, name: str, dtype: DType, scope: Scope, result: str) -> str:
        """Joins a converted part of the model to one that is not, until that is converted too."""
        return self.op("Cast", name, scope, result, to=onnx_type(dtype))

    def op(self, op_type: str, name: str, scope: Scope, result: str, **attrs: int) -> str:
        id = self.maker.new_id()
        self.nodes.append(Node(id, "", op_type, (name,), (result,), scope, (id,), attrs))
        return result

    def copy(self, node: Node) -> None:
        scope = self._scopes[node.scope]
        inputs = tuple(self.read(name, scope) for name in node.inputs)
        outer = {name: self.read(name, scope) for name in self.pairing.b.reads(node) if node.bodies}
        self._copy(node, scope, inputs, outer)

    def _copy(
        self, node: Node, scope: Scope, inputs: tuple[str, ...], outer: dict[str, str]
    ) -> None:
        id, bodies = self.maker.new_id(), dict[str, Scope]()
        outputs = tuple(map(self._new, node.outputs))
        self.copied.append(node)
        self.nodes.append(
            replace(
                node,
                id=id,
                inputs=inputs,
                outputs=outputs,
                scope=scope,
                position=(id,),
                bodies=bodies,
                opset=self._own_opset(node),
            )
        )
        for key, theirs in node.bodies.items():
            body = bodies[key] = Scope(
                onnx.GraphProto(), scope, id, tuple(map(self._new, theirs.inputs))
            )
            names = ChainMap(outer, self.names)
            for each in self.pairing.b.members(theirs):
                self._copy(each, body, tuple(name and names[name] for name in each.inputs), outer)
            body.outputs = tuple(names[name] for name in theirs.outputs)
            body.defaults = {names[name]: tensor for name, tensor in theirs.defaults.items()}
            body.header.CopyFrom(theirs.header)
            for info in (*body.header.input, *body.header.output):
                info.name = names[info.name]

    def _new(self, theirs: str) -> str:
        if theirs:
            self.names[theirs] = self.maker.new_name(theirs)
        return theirs and self.names[theirs]

    def _own_opset(self, node: Node) -> int:
        old, new = (opsets.schema_of(node, g.opsets) for g in (self.pairing.a, self.pairing.b))
        same = (old and old.source.since_version) == (new and new.source.since_version)
        return 0 if same else self.pairing.b.opsets.get(node.domain, 0)

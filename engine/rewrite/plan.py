"""Turn a rule's drafts into valid nodes for the model's own opset. The graph is not touched."""

from __future__ import annotations

from collections import ChainMap
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto

from engine.errors import BadInput, CannotTell, Decline, InvalidRewrite, OpsetTooOld, brief
from engine.model import (
    NOTHING_KNOWN,
    DType,
    Fact,
    Importer,
    Node,
    Scope,
    Tensor,
    fact_of_array,
    onnx_type,
    opsets,
)
from engine.pattern import Call, Draft, Site, Source, Splice, Value, nearest, standard_ops
from engine.rewrite.conversions import as_array, as_attribute
from engine.shapes import node_facts


class Plan:
    """The nodes that a rule's results need, in running order."""

    def __init__(self, site: Site, scope: Scope) -> None:
        self.site, self.graph, self.scope = site, site.graph, scope
        self.importer = Importer(site.graph)
        self.source: Source | None = None  # of the call being built, for error messages
        self._made: dict[Call | Splice, list[str]] = {}
        self._facts: dict[str, Fact] = {}
        self._tensors: dict[str, Tensor] = {}

    @property
    def nodes(self) -> list[Node]:
        return self.importer.nodes

    def fact(self, name: str) -> Fact:
        return self._facts.get(name) or self.graph.fact(name)

    def constant(self, name: str) -> Tensor | None:
        return self._tensors.get(name) or self.graph.constant(name)

    def add(self, thing: Any, dtype: DType | None = None) -> str:
        """The name of the value that holds `thing`. Numbers and arrays become constants."""
        if thing is None:
            return ""
        if isinstance(thing, Value):
            return thing.name
        if isinstance(thing, Draft):
            maker = thing.maker
            if maker not in self._made:
                made = self._call(maker, dtype) if isinstance(maker, Call) else self._splice(maker)
                self._made[maker] = made
            return self._made[maker][thing.index]
        array = as_array(thing, dtype)
        if matched := self.site.constants.get(id(array)):
            return matched.name
        name = self._new_name("const")
        self._learn(self.importer.constant(name, array))
        return name

    def rename(self, names: dict[str, str]) -> None:
        self.importer.nodes = [renamed(node, names) for node in self.nodes]

    def _new_name(self, stem: str) -> str:
        return self.importer.new_name(f"{stem.lower()}_{self.importer.new_id()}")

    def _call(self, call: Call, result_type: DType | None) -> list[str]:
        for thing in (*call.inputs, *call.settings.values()):
            if isinstance(thing, Draft):
                self.add(thing)
        self.source = call.source
        domain, _, op_type = call.kind.rpartition(".")
        schema = self._schema(op_type, domain)
        given, attrs = list(call.inputs), {}
        for name, value in call.settings.items():
            if schema is None:
                attrs[name] = tuple(value) if isinstance(value, list) else value
            elif attribute := opsets.attribute_name(schema, op_type, name):
                attrs[attribute] = as_attribute(value, name, schema.attribute_types[attribute])
            elif name in schema.inputs:
                index = schema.inputs.index(name)
                given += [None] * (index + 1 - len(given))
                given[index] = value
            else:
                self._leave_out(op_type, name, value)
        if call.kind == "Split" and self.graph.opset >= 18 and len(given) < 2:
            attrs["num_outputs"] = call.output_count
        while given and given[-1] is None:
            given.pop()
        inputs = self._inputs(given, schema, result_type)
        outputs = tuple(self._new_name(op_type) for _ in range(call.output_count))
        id = self.importer.new_id()
        node = Node(id, outputs[0], op_type, inputs, outputs, self.scope, (), attrs, domain)
        self.nodes.append(node)
        self._learn(node)
        return list(outputs)

    def _schema(self, op_type: str, domain: str) -> opsets.Schema | None:
        if domain:  # a saved model imports it only once a node uses it
            self.graph.opsets.setdefault(domain, 1)
        schema = opsets.schema(op_type, self.graph.opsets.get(domain, 0), domain)
        if domain or (schema and not schema.source.deprecated):
            return schema
        usable = [each.source for each in opsets.versions(op_type) if not each.source.deprecated]
        if not usable:
            raise InvalidRewrite(f"there is no op {op_type}.{nearest(op_type, standard_ops())}")
        later = (each for each in usable if each.since_version > self.graph.opset)
        raise OpsetTooOld(op_type, next(later, usable[-1]).since_version, self.graph.opset)

    def _leave_out(self, op_type: str, name: str, value: Any) -> None:
        """Drop a setting that this opset lacks, if that means the same."""
        having = [v for v in opsets.versions(op_type) if name in (*v.attribute_types, *v.inputs)]
        if not having:
            raise InvalidRewrite(f"{op_type} has no attribute or input {name}")
        unit_steps = name == "steps" and all(step == 1 for step in value)
        if not (
            unit_steps
            or name == "num_outputs"
            or np.array_equal(value, opsets.fixed_default(op_type, name))
        ):
            raise OpsetTooOld(
                f"{name} of {op_type}", having[0].source.since_version, self.graph.opset
            )

    def _inputs(
        self, given: list[Any], schema: opsets.Schema | None, result_type: DType | None
    ) -> tuple[str, ...]:
        """Numbers and arrays take the type that the op's other inputs, or its result, call for."""
        if schema is None or len(given) not in schema.input_counts:
            return tuple(self.add(thing) for thing in given)
        types = [schema.input_type(index) for index in range(len(given))]
        bound: dict[str, DType | None] = {
            kind: np.dtype(np.float32) for kind in types if kind == "tensor(float)"
        }
        for kind, thing in zip(types, given, strict=True):
            if isinstance(thing, Value | Draft) and bound.get(kind) is None:
                bound[kind] = self.fact(self.add(thing)).dtype
        for kind, thing in zip(types, given, strict=True):
            if thing is None or isinstance(thing, Value | Draft) or bound.get(kind) is not None:
                continue
            if kind in bound and kind == schema.output_type and result_type is not None:
                bound[kind] = result_type
            elif kind in bound and id(thing) not in self.site.constants:
                raise CannotTell("cannot tell which type a new constant should have")
            elif isinstance(thing, np.ndarray):
                bound[kind] = thing.dtype
        return tuple(self.add(t, bound.get(k)) for k, t in zip(types, given, strict=True))

    def _splice(self, splice: Splice) -> list[str]:
        names = ChainMap({}, {name: self.add(thing) for name, thing in splice.inputs.items()})
        start = len(self.nodes)
        try:
            self.importer.add(splice.nodes, self.scope, names)
        except BadInput as error:
            raise InvalidRewrite(str(error)) from error
        for node in self.nodes[start:]:
            if node.tensor or node.scope is self.scope:
                self._learn(node)
        return [name and names[name] for name in splice.outputs]

    def _learn(self, node: Node) -> None:
        """Validate a new node, and infer its facts."""
        if node.tensor:
            self._tensors[node.outputs[0]] = node.tensor
            facts = [fact_of_array(node.tensor.array)]
        elif node.bodies:
            facts = [NOTHING_KNOWN] * len(node.outputs)
        else:
            if schema := opsets.schema_of(node, self.graph.opsets):
                self._validate(node, schema)
            try:
                facts = node_facts(self.graph, node, self.fact, self.constant, strict=True)
            except ValueError as error:
                raise InvalidRewrite(f"{node.kind}: {brief(error)}") from error
        self._facts.update(zip(node.outputs, facts, strict=True))

    def _validate(self, node: Node, schema: opsets.Schema) -> None:
        if problem := opsets.node_problem(node, schema):
            raise InvalidRewrite(problem)
        bound: dict[str, DType] = {}
        for index, name in enumerate(node.inputs):
            if (dtype := self.fact(name).dtype) is None:
                continue
            kind = schema.input_type(index)
            if _type_string(dtype) not in schema.allowed_types[kind]:
                raise Decline(f"{node.kind} does not take {dtype} at opset {self.graph.opset}")
            if bound.setdefault(kind, dtype) != dtype:
                raise InvalidRewrite(f"{node.kind} is given both {bound[kind]} and {dtype}")


def renamed(node: Node, names: dict[str, str]) -> Node:
    inputs, outputs = (tuple(map(names.get, side, side)) for side in (node.inputs, node.outputs))
    if inputs == node.inputs and outputs == node.outputs:
        return node
    return replace(node, inputs=inputs, outputs=outputs)


def _type_string(dtype: DType) -> str:
    return f"tensor({TensorProto.DataType.Name(onnx_type(dtype)).lower()})"

"""What differs between opsets, so that rules need not know.

A *setting* is a value such as `axes`: an attribute in one opset, a constant input in another,
and absent, with a fixed meaning, in a third.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import onnx
from onnx.defs import OpSchema

from engine.errors import BadInput
from engine.model import attributes
from engine.model.tensor import Tensor

if TYPE_CHECKING:
    from engine.model.node import Node

# Settings go by their newest name.
_OLD_NAMES = {("Pad", "constant_value"): "value", ("TopK", "K"): "k"}

# These came with a default that is not what the op did before. Resize 10 has no one nearest_mode:
# onnxruntime rounds down where it enlarges, and up where it shrinks.
_BEFORE_THE_ATTRIBUTE = {
    ("Resize", "coordinate_transformation_mode"): "asymmetric",
    ("Resize", "nearest_mode"): None,
    ("RoiAlign", "coordinate_transformation_mode"): "output_half_pixel",
}

_ATTRIBUTE_CLASSES: dict[int, type] = {
    onnx.AttributeProto.INT: int,
    onnx.AttributeProto.INTS: tuple,
    onnx.AttributeProto.FLOAT: float,
    onnx.AttributeProto.STRING: str,
    onnx.AttributeProto.TENSOR: Tensor,
}


@dataclass(frozen=True, eq=False)
class Schema:
    """One version of an op. onnx's own schema objects are slow to ask."""

    source: OpSchema
    inputs: tuple[str, ...]
    input_types: tuple[str, ...]  # a type variable such as "T", or a type
    output_type: str  # of the first output
    required_inputs: tuple[int, ...]
    input_counts: range
    output_counts: range
    allowed_types: Mapping[str, frozenset[str]]
    attribute_types: Mapping[str, int]
    required_attributes: frozenset[str]
    defaults: Mapping[str, Any]
    variadic: bool

    def input_type(self, index: int) -> str:
        return self.input_types[min(index, len(self.inputs) - 1)]


@cache
def schema(op_type: str, opset: int, domain: str = "") -> Schema | None:
    if not onnx.defs.has(op_type, opset, domain):
        return None
    source = onnx.defs.get_schema(op_type, opset, domain)
    options, formals = OpSchema.FormalParameterOption, source.inputs
    return Schema(
        source,
        inputs=tuple(each.name for each in formals),
        input_types=tuple(each.type_str for each in formals),
        output_type=source.outputs[0].type_str if source.outputs else "",
        required_inputs=tuple(i for i, each in enumerate(formals) if each.option == options.Single),
        input_counts=range(source.min_input, source.max_input + 1),
        output_counts=range(source.min_output, source.max_output + 1),
        allowed_types={each.type_str: frozenset(each.types) for each in formals},
        attribute_types={name: _number(each.type) for name, each in source.attributes.items()},
        required_attributes=frozenset(n for n, each in source.attributes.items() if each.required),
        defaults={
            name: attributes.from_proto(each.default_value)
            for name, each in source.attributes.items()
            if each.default_value.type
        },
        variadic=any(each.option == options.Variadic for each in formals),
    )


def _number(attribute_type: Any) -> int:
    return int(attribute_type)


def schema_of(node: Node, opsets: Mapping[str, int]) -> Schema | None:
    return schema(node.op_type, node.opset or opsets.get(node.domain, 0), node.domain)


@cache
def versions(op_type: str, domain: str = "") -> tuple[Schema, ...]:
    """Every version of an op, oldest first. Empty for an unknown op."""
    found: list[Schema] = []
    opset = onnx.defs.onnx_opset_version()
    while each := schema(op_type, opset, domain):
        found.insert(0, each)
        opset = each.source.since_version - 1
    return tuple(found)


def attribute_name(version: Schema, op_type: str, setting: str) -> str | None:
    """The attribute that holds `setting` in this version of the op, if one does."""
    name = setting if setting in version.attribute_types else _OLD_NAMES.get((op_type, setting))
    return name if name in version.attribute_types else None


@cache
def fixed_default(op_type: str, setting: str, domain: str = "") -> Any:
    """What an op does in the opsets that lack `setting`: mostly the default that it first had."""
    if (op_type, setting) in _BEFORE_THE_ATTRIBUTE:
        return _BEFORE_THE_ATTRIBUTE[op_type, setting]
    having = (each for each in versions(op_type, domain) if setting in each.attribute_types)
    first = next(having, None)
    return first.defaults.get(setting) if first else None


@dataclass(frozen=True)
class Computed:
    """A setting that is given by an input which is not constant."""

    value: str


def setting(
    node: Node, name: str, opsets: Mapping[str, int], constant: Callable[[str], Tensor | None]
) -> Any:
    """A setting's value, a `Computed`, or None if it is absent and has no plain default."""
    version = schema_of(node, opsets)
    if version is None:
        return node.attrs.get(name)
    if attribute := attribute_name(version, node.op_type, name):
        return node.attrs.get(attribute, version.defaults.get(attribute))
    if name in version.inputs:
        index = version.inputs.index(name)
        if index >= len(node.inputs) or not node.inputs[index]:
            return None
        tensor = constant(node.inputs[index])
        if tensor is None:
            return Computed(node.inputs[index])
        plain = tensor.array.tolist()
        if isinstance(plain, list):
            return tuple(plain)
        return (plain,) if name == "axes" else plain  # runtimes take one axis as a scalar, too
    if node.op_type == "BatchNormalization" and name == "training_mode":
        return int(any(node.outputs[1:]))
    return fixed_default(node.op_type, name, node.domain)


def stated_attributes(node: Node, opsets: Mapping[str, int]) -> frozenset[tuple[str, Any]]:
    """The attributes that say more than their absence would."""
    version = schema_of(node, opsets) if node.attrs else None
    defaults = version.defaults if version else {}
    return frozenset(
        (name, repr(value) if _has_floats(value) else value)  # 0.0 is not -0.0
        for name, value in node.attrs.items()
        if name not in defaults or defaults[name] != value
    )


def _has_floats(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, tuple) and value else value, float)


def node_problem(node: Node, version: Schema) -> str | None:
    """How `node` breaks its schema, if it does."""
    if len(node.inputs) not in version.input_counts:
        return f"{node.op_type} cannot take {len(node.inputs)} inputs"
    if len(node.outputs) not in version.output_counts:
        return f"{node.op_type} cannot give {len(node.outputs)} outputs"
    for index in version.required_inputs:
        if not node.inputs[index]:
            return f"{node.op_type} needs its input {version.inputs[index]}"
    for name in version.required_attributes:
        if name not in node.attrs and name not in node.bodies:
            return f"{node.op_type} needs the attribute {name}"
    for name, value in node.attrs.items():
        if name not in version.attribute_types:
            # ONNX leaves names with __ to tools, and lets LayerNormalization have any.
            if not name.startswith("__") and node.op_type != "LayerNormalization":
                return f"{node.op_type} has no attribute {name}"
        elif not isinstance(value, _ATTRIBUTE_CLASSES.get(version.attribute_types[name], object)):
            return f"the attribute {name} of {node.op_type} has the wrong type"
    return None


def check_node(node: Node, opsets: Mapping[str, int]) -> None:
    version = None if node.tensor else schema_of(node, opsets)
    if version and (problem := node_problem(node, version)):
        raise BadInput(f"Node {node.label} is not valid at opset {opsets[node.domain]}: {problem}.")

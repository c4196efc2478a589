"""The words on a picture: a value's shape, a node's weights and attributes."""

from __future__ import annotations

import re
from collections.abc import Container
from functools import cache
from typing import Any

import numpy as np
from onnx.helper import get_all_tensor_dtypes

from engine.draw.scene import Detail
from engine.errors import brief
from engine.model import (
    Array,
    Fact,
    Graph,
    Node,
    Tensor,
    fact_of_array,
    is_float,
    numpy_type,
    opsets,
)

_MOST_ELEMENTS = 8
_ROUND_LETTERS = 4
_MOST_DETAILS = 8
_SENTENCE_LETTERS = 190
_USUAL = {"strides": 1, "dilations": 1, "pads": 0}  # defaults that the schemas only give in words


def value_label(fact: Fact) -> str:
    """The shape, the type unless it is float32, and the elements if they are known."""
    if fact.content is not None and fact.shape is not None and len(fact.shape) <= 1:
        if not fact.shape:
            return f"= {fact.content[0]!r}"
        if len(fact.content) <= _MOST_ELEMENTS:
            return f"= {list(fact.content)}"
    if fact.dtype == np.float32 and fact.shape is not None:
        return repr(fact.shape) if fact.shape else "scalar"
    is_unknown = fact.dtype is None and fact.shape is None and not fact.container
    return "shape unknown" if is_unknown else str(fact)


def _shows_elements(array: Array) -> bool:
    is_list = array.ndim == 1 and array.size <= _MOST_ELEMENTS
    if is_list and is_float(array.dtype):  # Resize's scales are worth reading; a bias is not
        is_list = all(len(_literal(each)) <= _ROUND_LETTERS for each in array.tolist())
    return array.size == 1 or is_list


def constant_label(array: Array) -> str:
    """The elements of a small tensor, else its shape."""
    if _shows_elements(array):
        return f"= {_literal(array.tolist())}"
    return value_label(fact_of_array(array))


def operand_name(graph: Graph, node: Node, index: int) -> str:
    """What the op's schema calls an input. One of a list, or of an unknown op, has a number."""
    schema = opsets.schema_of(node, graph.opsets)
    if schema is None or index >= len(schema.inputs):
        return f"#{index}"
    is_list = index == len(schema.inputs) - 1 and len(schema.inputs) + 1 in schema.input_counts
    return f"#{index}" if is_list else schema.inputs[index]


def weights(graph: Graph, node: Node, drawn: Container[str], new: Container[str]) -> list[Detail]:
    """The node's constant inputs, but for those that are `drawn` as boxes of their own."""
    found = [
        (index, name, tensor)
        for index, name in enumerate(node.inputs)
        if name not in drawn and (tensor := graph.constant(name))
    ]
    details = []
    for index, name, tensor in found[:_MOST_DETAILS]:
        label = constant_label(tensor.array)
        unseen_change = name in new and not _shows_elements(tensor.array)
        words = f"{'new ' * unseen_change}{operand_name(graph, node, index)} {label}"
        details.append(Detail(words, name in new))
    return details + _rest(len(found), "constants")


def attributes(graph: Graph, node: Node) -> list[Detail]:
    """The attributes that tell a reader something."""
    stated = {name for name, _ in opsets.stated_attributes(node, graph.opsets)}
    if node.kind in ("Conv", "ConvTranspose"):
        stated.discard("kernel_shape")  # the weight's shape says it
    found = [
        (name, value)
        for name, value in node.attrs.items()
        if name in stated and not (isinstance(value, tuple) and set(value) == {_USUAL.get(name)})
    ]
    details = [Detail(_attribute(node, name, value)) for name, value in found[:_MOST_DETAILS]]
    return details + _rest(len(found), "attributes")


def tooltip(graph: Graph, node: Node) -> str:
    return f"{node.kind} {node.label}. {what_it_does(graph, node)}".rstrip(". ")


def what_it_does(graph: Graph, node: Node) -> str:
    """The first sentence of the op's schema. Empty for an op that ONNX does not define."""
    schema = opsets.schema_of(node, graph.opsets)
    return _first_sentence(schema.source.doc or "") if schema else ""


@cache
def _first_sentence(doc: str) -> str:
    paragraph = " ".join(doc.strip().split("\n\n")[0].split())
    words = re.sub(r"(?<=\])\(\S*\)|\(?https?://\S*[^\s.]|`|\*\*", "", paragraph)
    return (
        brief(re.split(r"(?<=[^.]\.) (?=[A-Z])", words)[0].rstrip(" .:"), _SENTENCE_LETTERS) + "."
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _rest(count: int, what: str) -> list[Detail]:
    return [Detail(f"{count - _MOST_DETAILS:,} more {what}")] if count > _MOST_DETAILS else []


def _attribute(node: Node, name: str, value: Any) -> str:
    if isinstance(value, Tensor):
        return f"{name} {constant_label(value.array)}"
    if (node.kind, name) == ("Cast", "to") and value in get_all_tensor_dtypes():
        return f"to = {numpy_type(value).name}"
    return f"{name} = {_literal(value)}"


def _literal(value: Any) -> str:
    if isinstance(value, list | tuple):
        rest = ["…"] * (len(value) > _MOST_ELEMENTS)
        return f"[{', '.join([*map(_literal, value[:_MOST_ELEMENTS]), *rest])}]"
    if isinstance(value, float):
        text = f"{value:.4g}"
        # 1.00001 must not pass for 1: whether a number is whole decides many a rule.
        return f"{value:.9g}" if float(text).is_integer() and 0 < abs(value) < 1e4 else text
    if isinstance(value, int) and abs(value) >= 2**63 - 1:
        return "max" if value > 0 else "min"
    return f'"{value}"' if isinstance(value, str) else str(value)

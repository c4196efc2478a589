"""An onnxscript pattern as one of ours, so that it can be drawn and its near misses explained.

Ours asks no more than theirs, and in places less. Whether it matches is for onnxscript to say.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from onnxscript.rewriter import _pattern_ir as theirs

from engine.pattern import Part, Pattern, show, tree


def translate(pattern: theirs.GraphPattern) -> tuple[Pattern, list[str]]:
    """The pattern, and the names of its results. Unlike ours, a result may feed another."""
    translator = _Translator(pattern)
    results = {each: translator.value(each) for each in pattern.outputs}
    roots = [part for each, part in results.items() if each.producer() in pattern.output_nodes]
    names = [str(results[each]) for each in pattern.outputs]
    return Pattern("\n".join(translator.lines), tuple(roots)), names


class _Translator:
    """Every op's result gets a name, as in `relu = Relu(x)`."""

    def __init__(self, pattern: theirs.GraphPattern) -> None:
        self.lines: list[str] = []
        self._values: dict[theirs.ValuePattern, Part] = {}
        self._taken = {name for node in pattern for name in _names_in(node)}

    def value(self, value: theirs.ValuePattern | None) -> Part:
        match value:
            case None | theirs.AnyValue():
                return _optional(tree.Wildcard("", text="_"))
            case theirs.NodeOutputPattern():
                if value not in self._values:
                    self._node(value.producer())
                return self._values[value]
            case theirs.Constant():
                return tree.Const("", text=f"about({show(value.value)})")
            case theirs.OpIdDispatchOr() | theirs.BacktrackingOr():
                return self._either(value)
        wildcard = tree.Wildcard(value.name or "", text=value.name or "_")
        return _optional(wildcard) if value.can_match_none else wildcard

    def _either(self, value: theirs.ValuePattern) -> Part:
        if value not in self._values:
            parts = tuple(map(self.value, _options(value)))
            either = tree.Either(parts, text=" | ".join(map(str, parts)))
            name = value.name or self._new_name("either")
            named = tree.Named(either, name, text=name)
            may_be_absent = any(isinstance(each, tree.Optional) for each in parts)
            self._values[value] = tree.Optional(named, text=name) if may_be_absent else named
            self.lines.append(f"{name} = {either}")
        return self._values[value]

    def _node(self, node: theirs.NodePattern) -> None:
        label = ".".join(filter(None, [str(node.domain), node.op_type]))
        inputs = [self.value(each) for each in node.inputs]
        if node.allow_other_inputs:
            inputs.append(tree.Star(tree.Wildcard("", text="_"), text="*_"))
        keywords = {name: _keyword(each) for name, each in node.attributes.items()}
        settings = [
            f"{name}={show(each.literal) if each.name is None else each.name or '_'}"
            for name, each in keywords.items()
        ]
        text = f"{label}({', '.join([*map(str, inputs), *settings])})"
        kind = tree.ANYTHING if "*" in label else label  # a prefix stands for many ops
        # An attribute that may be absent asks nothing, where our setting must not be computed.
        asked = {n: k for n, k in keywords.items() if not node.attributes[n].can_match_none}
        op = tree.Op(label, frozenset([kind]), tuple(inputs), asked, text=text)
        names = [each.name or self._new_name(node.op_type) for each in node.outputs]
        for index, (each, name) in enumerate(zip(node.outputs, names, strict=True)):
            self._values[each] = tree.Named(op, name, index, text=name)
        self.lines.append(f"{', '.join(names)} = {text}")

    def _new_name(self, op_type: str) -> str:
        stem = name = op_type.lower().strip("*")
        number = 1
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name


def _options(value: object) -> list[Any]:
    """The alternatives of an OrValue. Any other value has none."""
    if isinstance(value, theirs.OpIdDispatchOr):
        return [each for _, each in value._op_to_pattern.values()]
    return list(value._values) if isinstance(value, theirs.BacktrackingOr) else []


def _names_in(node: theirs.NodePattern) -> Iterator[str | None]:
    """A variable need not be a parameter of the pattern's function."""
    waiting: list[Any] = [*node.inputs, *node.outputs, *node.attributes.values()]
    while waiting:
        if (each := waiting.pop()) is not None:
            yield each.name
            waiting += _options(each)


def _optional(part: Part) -> Part:
    return tree.Optional(part, text=f"opt({part})")


def _keyword(attribute: theirs.AttrPattern) -> tree.Keyword:
    if isinstance(attribute, theirs.AttrConstantPattern):
        literal = attribute._value
        return tree.Keyword(literal=tuple(literal) if isinstance(literal, list) else literal)
    return tree.Keyword(attribute.name or "")

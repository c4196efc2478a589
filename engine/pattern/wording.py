"""The phrases of the matcher's explanations: "<subject> should <demand>, but <finding>"."""

from __future__ import annotations

from engine.model import Node
from engine.pattern import tree
from engine.pattern.checks import Check
from engine.pattern.source import Line
from engine.pattern.tree import Part
from engine.pattern.value import Value, show

_NAMED_OPTIONS = 6
_SWITCHES = ("allowzero", "ceil_mode", "is_causal", "keepdims", "training_mode", "transA", "transB")


def demand(part: Part) -> str:
    """What the value at `part` should do or be, as in "come from Mul or Div"."""
    ends = part.ends
    labels = [label for end in ends if isinstance(end, tree.Op) for label in op_labels(end)]
    phrases = [
        "be a constant" if isinstance(end, tree.Const) else f"be filled with {_number(end)}"
        for end in ends
        if isinstance(end, tree.Const | tree.Full)
    ]
    return one_of([*phrases, *[f"come from {one_of(labels)}"] * bool(labels)])


def finding(value: Value) -> str:
    """What `value` does or is, as in "comes from Relu (node relu_3)"."""
    if value.node is None:
        overridable = value.name in value.site.graph.main.defaults
        return f"is the input {value}" + ", whose default a caller may override" * overridable
    return f"is the constant {value}" if value.node.tensor else f"comes from {value.origin}"


def op_labels(op: tree.Op) -> list[str]:
    """Ops by their names, and a class of ops as in "a unary op"."""
    words = op.label.split(" | ")
    return [f"{'an' if w[0] in 'aeio' else 'a'} {w} op" if _is_class(w) else w for w in words]


def one_of(options: list[str]) -> str:
    *first, last = dict.fromkeys(options) or [""]
    if len(first) >= _NAMED_OPTIONS:
        return f"{', '.join(first[:_NAMED_OPTIONS])} or the like"
    return f"{', '.join(first)} or {last}" if first else last


def _is_class(word: str) -> bool:
    return word.islower() and "." not in word


def _number(part: tree.Full) -> str:
    return "one number" if part.number is None else "about " * (not part.exact) + show(part.number)


def kind_of(node: Node) -> str:
    return f"{node.label} is {'an' if node.kind[0] in 'AEIOU' else 'a'} {node.kind} node"


def setting_of(node: Node, name: str, value: object) -> str:
    if value is None:
        return f"{node.label} has no {name}"
    if name in _SWITCHES:
        return f"{name} is {'on' if value else 'off'} in {node.label}"
    return f"{node.label} has its {name} set to {show(value)}"


def plainly(check: Check) -> Check:
    """What a part of a pattern found, in the model's own names. The pattern's become its code."""
    if not (check.plain and check.part):
        return check
    source = Line.of("<pattern>", 0, check.part.text)
    return check._replace(describe=check.plain().__str__, source=source, plain=None)

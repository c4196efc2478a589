"""The phrases of the matcher's explanations: "<subject> should <demand>, but <finding>"."""

from __future__ import annotations

from engine.pattern import tree
from engine.pattern.checks import Check
from engine.pattern.source import Line
from engine.pattern.tree import Part
from engine.pattern.value import Value, show

_NAMED_OPTIONS = 6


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


def plainly(check: Check) -> Check:
    """What a part of a pattern found, in the model's own names. The pattern's become its code."""
    part, node, text = check.part, check.node, check.text
    if part is None or node is None:
        return check
    if isinstance(part, tree.Op) and text.endswith(f"(node {node.label})"):
        text = f"{node.label} is {'an' if node.kind[0] in 'AEIOU' else 'a'} {node.kind} node"
    elif isinstance(part, tree.Op) and " == " in text:
        setting, value = text.split(" == ", 1)
        text = f"{node.label} has " + (f"no {setting}" if value == "None" else f"{setting} {value}")
    elif isinstance(part, tree.Const):
        text = f"{node.label} is a constant{text.rpartition(' is a constant')[2]}"
    else:
        return check
    return check._replace(describe=text.__str__, source=Line.of("<pattern>", 0, part.text))

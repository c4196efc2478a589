"""The node that was clicked: its attributes, its values and its weights."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import streamlit as st
from onnx import TensorProto

from engine.draw import what_it_does
from engine.errors import brief
from engine.explain import NodeDetails, Operand, Result, Statistics, inspect_node, statistics
from engine.model import Array, Node, Tensor, is_float
from engine.pattern import show
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.shown import shown_step
from onnxstep.ui.views.provenance import show_provenance
from onnxstep.ui.widgets import text

TITLE = "Node"
ORDER = 30

_MOST_ROWS = 40
_MOST_READERS = 3
_MOST_ELEMENTS = 8
_BAR = '<i style="display:inline-block; width:3px; height:{}px; background:var(--accent)"></i>'
_TO_BE_ADDED = "Next will add it."


def render(model: OpenModel) -> None:
    shown, wanted = shown_step(model), model.selected_node
    if wanted is None and shown:
        wanted = shown.origin.node.id
    details, state = _find(model, wanted)
    if details is None:
        _absent(model, wanted)
        return
    node = details.node
    hint = "Click any node in a picture to see it here." if model.selected_node is None else ""
    values, rest = st.columns([7, 3], gap="medium")
    with values:
        _headline(node, f"{state} {hint}")
        text.caption(what_it_does(model.stepper.graph, node))
        _values(details)
    with rest:
        _attributes(details)
        if state != _TO_BE_ADDED:
            show_provenance(model, node)


def _find(model: OpenModel, id: int | None) -> tuple[NodeDetails | None, str]:
    """A node of the graph, or of the other pane, and a sentence on which it is."""
    graph, step = model.stepper.graph, model.stepper.current
    if id in graph.nodes:
        is_new = step.parent and any(node.id == id for node in step.patch.added)
        return inspect_node(graph, graph.nodes[id]), "This step added it." if is_new else ""
    if step.parent:
        other_side, state = step.patch.before(graph), "This step removed it."
    elif coming := shown_step(model):
        other_side, state = model.stepper.graph_at(coming), _TO_BE_ADDED
    else:
        return None, ""
    return inspect_node(other_side, other_side.nodes[id]) if id in other_side.nodes else None, state


def _absent(model: OpenModel, id: int | None) -> None:
    for step in model.stepper.timeline()[1:]:
        for nodes, verb in ((step.patch.added, "adds"), (step.patch.removed, "removed")):
            is_ahead = step.number > model.stepper.current.number
            node = next((each for each in nodes if each.id == id), None)
            if node and is_ahead == (verb == "adds"):
                _headline(node, f"Step {step.number} {verb} it, so it is not in the graph now.")
                st.button(
                    f"Go to step {step.number}",
                    on_click=partial(model.goto, step),
                )
                return
    text.caption("Click a node in a picture to see its attributes, shapes and weights.")


def _headline(node: Node, remark: str) -> None:
    name = [" ", text.code(node.name)] if node.name else []
    text.say(text.tag("b", node.kind), *name, " ", text.tag("span", remark, kind="faint"))


def _values(details: NodeDetails) -> None:
    rows = [_row(f"in {each.role}", each, _origin(each)) for each in details.operands]
    if tensor := details.node.tensor:
        rows.append(_row("value", details.results[0], _weight(tensor.array)))
    results = [_row("out", each, _fate(each)) for each in details.results]
    st.html(text.tag("div", text.table_of([*_bounded(rows), *_bounded(results)]), kind="values"))


def _row(role: str, value: Operand | Result, about: object) -> Sequence[object]:
    name = text.tag("span", value.name, kind="faint")
    return _unbroken(role), brief(value.fact, 60), text.tag("span", about, " · ", name)


def _unbroken(words: str) -> text.Html:
    return text.Html(f'<span style="white-space: nowrap">{text.escape(words)}</span>')


def _origin(operand: Operand) -> object:
    if operand.array is not None:
        return _weight(operand.array)
    source = operand.producer
    origin = f"from {source.op_type} {source.label}" if source else "an input"
    return f"= {list(operand.fact.content)}, {origin}" if operand.fact.content else origin


def _fate(result: Result) -> str:
    places = [f"{node.op_type} {node.label}" for node in result.readers[:_MOST_READERS]]
    if len(result.readers) > _MOST_READERS:
        places.append(f"{len(result.readers) - _MOST_READERS:,} more")
    fates = ["an output"] * result.is_output + [f"to {', '.join(places)}"] * bool(places)
    return "; ".join(fates) or "read by nothing"


def _weight(array: Array) -> object:
    found = None if _is_small(array) else statistics(array)
    if found is None:
        return f"= {_elements(array)}"
    figures = [
        f"min {found.least:.3g}",
        f"max {found.greatest:.3g}",
        f"mean {found.mean:.3g}",
        f"std {found.deviation:.3g}",
        *[f"{found.zeros:.1%} zeros"] * bool(found.zeros),
        *[f"{found.not_finite:,} not finite"] * bool(found.not_finite),
        *["of a sample"] * found.sampled,
    ]
    return text.tag("span", _histogram(found), " ", ", ".join(figures))


def _histogram(found: Statistics) -> text.Html:
    bars = (_BAR.format(1 + 13 * count // max(found.histogram)) for count in found.histogram)
    return text.Html("".join(bars))


def _attributes(details: NodeDetails) -> None:
    node = details.node
    rows: list[Sequence[object]] = [
        (name, _attribute(node, name, value)) for name, value in details.stated.items()
    ]
    rows += [(name, "a subgraph") for name in node.bodies]
    rows += [
        (name, text.tag("span", f"{show(value)} (default)", kind="faint"))
        for name, value in details.defaults.items()
    ]
    if rows:
        text.table(_bounded(rows), ["attribute", "value"])
    else:
        text.caption("No attributes.")


def _attribute(node: Node, name: str, value: Any) -> str:
    if isinstance(value, Tensor):
        return f"{value.array.dtype}{list(value.array.shape)} = {_elements(value.array)}"
    if (node.kind, name) == ("Cast", "to") and value in TensorProto.DataType.values():
        return f"{value} ({TensorProto.DataType.Name(value)})"
    return brief(show(value))


def _is_small(array: Array) -> bool:
    return array.size <= (4 if is_float(array.dtype) else _MOST_ELEMENTS)


def _elements(array: Array) -> str:
    shown = [brief(each) for each in array.reshape(-1)[:_MOST_ELEMENTS]]
    return f"[{', '.join(shown + ['…'] * (array.size > len(shown)))}]" if array.ndim else shown[0]


def _bounded(rows: Sequence[Sequence[object]]) -> list[Sequence[object]]:
    rest = len(rows) - _MOST_ROWS
    return [*rows[:_MOST_ROWS], *[("", f"and {rest:,} more")] * (rest > 0)]

"""Small widgets that the debugging panels share."""

from functools import partial
from pathlib import Path

import streamlit as st

from engine.model import Node
from engine.stepping import Step
from onnxstep.ui.state.open_model import OpenModel

_STYLE = Path(__file__).with_name("debugging.css")
_MOST_LISTED = 5_000


def style() -> None:
    st.html(_STYLE)


def jump(model: OpenModel, label: str, step: Step, key: str) -> None:
    """A button that goes to `step`."""
    is_there = step is model.stepper.current
    st.button(label, key=key, on_click=partial(model.goto, step), disabled=is_there)


def selected_node(model: OpenModel) -> Node | None:
    """The node that was clicked, also if a step of the timeline has removed it or will add it."""
    id, stepper = model.selected_node, model.stepper
    if id is None or id in stepper.graph.nodes:
        return None if id is None else stepper.graph.nodes[id]
    patches = (step.patch for step in stepper.timeline()[1:])
    return next((n for each in patches for n in (*each.removed, *each.added) if n.id == id), None)


def listed_nodes(model: OpenModel) -> list[Node]:
    """The ops to offer in a list. Any others can be typed in."""
    graph = model.stepper.graph

    def ops() -> list[Node]:
        return [node for node in graph.walk() if not node.tensor][:_MOST_LISTED]

    return model.latest("listed nodes", model.stepper.current, ops)

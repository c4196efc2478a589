"""What is wrong with the model as it was opened. A sound model has no such tab."""

from functools import partial

import streamlit as st

from engine.draw import failed_node_picture
from engine.model import Node
from engine.reduction import while_diagnosed
from onnxstep.ui.panels import whole_graph
from onnxstep.ui.state.diagnosing import diagnosis_of
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.tab import this_tab
from onnxstep.ui.views import shrink
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.graph_view import show_picture
from onnxstep.wording.diagnosing import headline, inputs_of

TITLE = "Diagnosis"
ORDER = 5


def is_offered(model: OpenModel) -> bool:
    """It opens by itself once, unless the user is at work by then."""
    if not ((diagnosis := diagnosis_of(model)) and diagnosis.fault):
        return False
    tab = this_tab()
    if len(model.stepper.steps) == 1 and tab.panel in (None, "Why it fired"):
        model.latest("diagnosis: opened", diagnosis, partial(setattr, tab, "wanted_panel", TITLE))
    return True


def render(model: OpenModel) -> None:
    if not ((diagnosis := diagnosis_of(model)) and (fault := diagnosis.fault)):
        return
    words, drawing, actions = st.columns([4, 3, 3], gap="medium")
    with words:
        text.say(text.tag("b", f"{headline(fault)}: "), fault.reason)
        rows = [(text.code(name), f"{kind} {values}") for name, kind, values in fault.operands]
        text.table([*rows, *[("inputs", inputs_of(fault))] * bool(inputs_of(fault))])
        if fault.advice:
            text.caption(fault.advice)
    with actions:
        if fault.node:
            st.button("Show it in the whole graph", on_click=_show, args=(model, fault.node))
        shrink.show(model, diagnosis, partial(while_diagnosed, diagnosis))
    if node := fault.node:
        draw = partial(failed_node_picture, diagnosis.graph, node)
        with drawing:
            picture = model.latest("diagnosis: picture", diagnosis, draw)
            height = "max(160px, var(--panel-height) - 12px)"
            show_picture(picture, "diagnosis", height=height, captions=["As it was opened"])


def _show(model: OpenModel, node: Node) -> None:
    if node.id not in model.stepper.graph.nodes:
        model.goto(model.stepper.steps[0])
    whole_graph.open_at(model, node)
    this_tab().show_panel(whole_graph.TITLE)

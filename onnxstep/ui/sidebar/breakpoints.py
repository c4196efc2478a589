"""Make a run stop after a step of a rule, on a node, or with a verdict."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from engine import BadInput, Verdict
from engine.explain import find_node
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.views.debugging.widgets import listed_nodes, selected_node
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.changes import when_changed
from onnxstep.wording.terminal import printable

TITLE = "Breakpoints"
ORDER = 50


def render(model: OpenModel) -> None:
    text.caption("Run stops just after such a step. It always stops at one that differs.")
    _choose(model, "rules", "On a rule", [rule.name for rule in model.stepper.rules])
    labels = [node.label for node in listed_nodes(model)]
    _choose(model, "nodes", "On a node", labels, accept_new_options=True)
    for name in model.breakpoints.nodes:
        _warn_if_unknown(model, name)
    node = selected_node(model)
    if node and node.label not in model.breakpoints.nodes:
        names = [*model.breakpoints.nodes, node.label]
        st.button(
            "Break on the clicked node",
            on_click=partial(_set, model, "nodes", names),
        )
    _choose(model, "verdicts", "On a verdict", [each.value for each in Verdict])


def _choose(model: OpenModel, kind: str, label: str, options: Sequence[str], **more: Any) -> None:
    chosen = tuple(getattr(model.breakpoints, kind))
    key = f"break_{kind}_{hash(chosen)}"  # a new widget, also when something else has changed them
    st.multiselect(
        label,
        list(dict.fromkeys([*options, *chosen])),
        chosen,
        key=key,
        format_func=printable,
        placeholder="None",
        select_all=False,
        on_change=when_changed(key, list(chosen), partial(_set, model, kind)),
        **more,
    )


def _set(model: OpenModel, kind: str, names: Sequence[str]) -> None:
    model.breakpoints = replace(model.breakpoints, **{kind: tuple(names)})


def _warn_if_unknown(model: OpenModel, name: str) -> None:
    if not any(node.label == name for node in listed_nodes(model)):
        try:
            find_node(model.stepper, name)
        except BadInput as error:
            text.warning(error)

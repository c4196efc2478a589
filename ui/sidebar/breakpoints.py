"""Make a run stop after a step of a rule, on a node, or with a verdict."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from engine import BadInput, Verdict
from engine.explain import find_node
from onnxstep.wording.terminal import printable
from ui import text
from ui.debugging.widgets import listed_nodes, selected_node
from ui.state.session import Session
from ui.widgets.changes import for_this_model, when_changed

TITLE = "Breakpoints"
ORDER = 50


def render(session: Session) -> None:
    text.caption("Run stops just after such a step. It always stops at one that differs.")
    _choose(session, "rules", "On a rule", [rule.name for rule in session.stepper.rules])
    labels = [node.label for node in listed_nodes(session)]
    _choose(session, "nodes", "On a node", labels, accept_new_options=True)
    for name in session.breakpoints.nodes:
        _warn_if_unknown(session, name)
    node = selected_node(session)
    if node and node.label not in session.breakpoints.nodes:
        names = [*session.breakpoints.nodes, node.label]
        st.button(
            "Break on the clicked node",
            on_click=for_this_model(session, _set, session, "nodes", names),
        )
    _choose(session, "verdicts", "On a verdict", [each.value for each in Verdict])


def _choose(session: Session, kind: str, label: str, options: Sequence[str], **more: Any) -> None:
    chosen = tuple(getattr(session.breakpoints, kind))
    key = f"break_{kind}_{hash(chosen)}"  # a new widget, also when something else has changed them
    st.multiselect(
        label,
        list(dict.fromkeys([*options, *chosen])),
        chosen,
        key=key,
        format_func=printable,
        placeholder="None",
        on_change=when_changed(key, list(chosen), partial(_set, session, kind)),
        **more,
    )


def _set(session: Session, kind: str, names: Sequence[str]) -> None:
    session.breakpoints = replace(session.breakpoints, **{kind: tuple(names)})


def _warn_if_unknown(session: Session, name: str) -> None:
    if not any(node.label == name for node in listed_nodes(session)):
        try:
            find_node(session.stepper, name)
        except BadInput as error:
            text.warning(error)

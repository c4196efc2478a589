"""Which rules may fire, and at which opset."""

from dataclasses import replace

import onnx
import streamlit as st

from engine import limits
from rules.catalogue import SETS, select
from ui import text
from ui.session import Session

TITLE = "Rules"
ORDER = 3
FOLLOWS_STEP = False


def render(session: Session) -> None:
    sets = [*SETS, "user"]
    state = st.session_state
    state.rule_sets = [name for name in session.rule_names if name in sets]
    state.rules_on = [name for name in session.rule_names if name not in sets]
    in_sets = [rule.name for rule in select(state.rule_sets, session.user_rules)]
    state.rules_off = [name for name in session.rules_off if name in in_sets]

    def choose() -> None:
        session.set_rules([*state.rule_sets, *state.rules_on], off=state.rules_off)

    st.pills("Sets", sets, selection_mode="multi", key="rule_sets", on_change=choose)
    others = sorted({*session.known_rules} - {*in_sets} | {*state.rules_on})
    st.multiselect("And these rules", others, key="rules_on", on_change=choose)
    st.multiselect("But not these", sorted(in_sets), key="rules_off", on_change=choose)
    text.caption(text.count(len(session.stepper.rules), "rule"), " chosen.")
    if session.source.path:
        _opset(session)


def _opset(session: Session) -> None:
    def convert() -> None:
        session.reopen(replace(session.source, opset=st.session_state.opset or None))

    own = "the file's own" + ("" if session.source.opset else f" ({session.stepper.graph.opset})")
    st.session_state.opset = session.source.opset or 0
    st.selectbox(
        "Opset",
        [0, *range(onnx.defs.onnx_opset_version(), limits.MIN_OPSET - 1, -1)],
        format_func=lambda opset: f"convert to {opset}" if opset else own,
        key="opset",
        on_change=convert,
        help="Some fusions need a newer op: layer norm 17, GELU 20. Converting starts at step 0.",
    )

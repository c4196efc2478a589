"""Which rules may fire, and at which opset."""

from dataclasses import replace
from uuid import uuid4

import onnx
import streamlit as st

from engine import limits
from rules.catalogue import SETS, select
from ui import text
from ui.state.session import Session
from ui.widgets.changes import when_changed

TITLE = "Rules"
ORDER = 3
FOLLOWS_STEP = False


def render(session: Session) -> None:
    # With keys for each model, a click that was sent before an upload cannot change the new one.
    state, model = st.session_state, session.keep("rule choosers", lambda: uuid4().hex)
    sets, on, off, opset = (f"{name} {model}" for name in ("sets", "on", "off", "opset"))
    set_names = [*SETS, "user"]
    state[sets] = [name for name in session.rule_names if name in set_names]
    state[on] = [name for name in session.rule_names if name not in set_names]
    in_sets = {rule.name for rule in select(state[sets], session.user_rules)}
    state[off] = [name for name in session.rules_off if name in in_sets]

    def choose(_: object) -> None:
        session.set_rules([*state[sets], *state[on]], off=state[off])

    changed = {key: when_changed(key, state[key], choose) for key in (sets, on, off)}
    st.pills("Sets", set_names, selection_mode="multi", key=sets, on_change=changed[sets])
    others = sorted(session.known_rules.keys() - in_sets | set(state[on]))
    st.multiselect("And these rules", others, key=on, on_change=changed[on])
    st.multiselect("But not these", sorted(in_sets), key=off, on_change=changed[off])
    text.caption(text.count(len(session.stepper.rules), "rule"), " chosen.")
    if session.source.has_file:
        _opset(session, opset)


def _opset(session: Session, key: str) -> None:
    def convert(opset: int) -> None:
        session.reopen(replace(session.source, opset=opset or None))

    own = "the file's own" + ("" if session.source.opset else f" ({session.stepper.graph.opset})")
    st.session_state[key] = session.source.opset or 0
    st.selectbox(
        "Opset",
        [0, *range(onnx.defs.onnx_opset_version(), limits.MIN_OPSET - 1, -1)],
        format_func=lambda opset: f"convert to {opset}" if opset else own,
        key=key,
        on_change=when_changed(key, st.session_state[key], convert),
        help="Some fusions need a newer op: layer norm 17, GELU 20. Converting starts at step 0.",
    )

"""Which rules may fire, and at which opset."""

import onnx
import streamlit as st

from engine import limits
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.tab import this_tab
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.changes import when_changed
from onnxstep.wording.rule_warnings import rule_warnings
from rules.catalogue import SETS, select

TITLE = "Rules"
ORDER = 3
FOLLOWS_STEP = False


def render(model: OpenModel) -> None:
    # With keys for each model, a click that was sent before an upload cannot change the new one.
    state, choice = st.session_state, model.choice
    sets, on, off, opset = (f"{name} {model.id}" for name in ("sets", "on", "off", "opset"))
    set_names = [*SETS, "user"]
    state[sets] = [name for name in choice.names if name in set_names]
    state[on] = [name for name in choice.names if name not in set_names]
    in_sets = {rule.name for rule in select(state[sets], choice.user_rules)}
    state[off] = [name for name in choice.off if name in in_sets]

    def choose(_: object) -> None:
        model.choose(model.choice.with_names([*state[sets], *state[on]], state[off]))

    changed = {key: when_changed(key, state[key], choose) for key in (sets, on, off)}
    st.pills("Sets", set_names, selection_mode="multi", key=sets, on_change=changed[sets])
    others = sorted(choice.known.keys() - in_sets | set(state[on]))
    st.multiselect("And these rules", others, key=on, on_change=changed[on], select_all=False)
    st.multiselect(
        "But not these", sorted(in_sets), key=off, on_change=changed[off], select_all=False
    )
    text.caption(text.count(len(model.stepper.rules), "rule"), " chosen.")
    for sentence in rule_warnings(choice.user_rules):
        text.warning(sentence)
    if model.source.has_file:
        _opset(model, opset)


def _opset(model: OpenModel, key: str) -> None:
    def convert(opset: int) -> None:
        this_tab().convert(model, opset or None)

    own = "the file's own" + ("" if model.source.opset else f" ({model.stepper.graph.opset})")
    st.session_state[key] = model.source.opset or 0
    st.selectbox(
        "Opset",
        [0, *range(onnx.defs.onnx_opset_version(), limits.MIN_OPSET - 1, -1)],
        format_func=lambda opset: f"convert to {opset}" if opset else own,
        key=key,
        on_change=when_changed(key, st.session_state[key], convert),
        help="Some fusions need a newer op. The converted model joins the list under Models.",
    )

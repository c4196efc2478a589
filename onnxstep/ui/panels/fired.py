"""The rule's reason, and every check that the match passed."""

import streamlit as st

from onnxstep.markup import steps as step_markup
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.shown import shown_step
from onnxstep.ui.views.proof_view import show_known
from onnxstep.ui.widgets import text

TITLE = "Why it fired"
ORDER = 10


def render(model: OpenModel) -> None:
    if step := shown_step(model):
        st.html(step_markup.reasons(step))
        if step.origin.rule:
            show_known(step.origin.rule, model)
    else:
        text.caption("Nothing fires here. Click a node, and open “Why not?”.")

"""The rule on screen, as its author wrote it."""

from pathlib import Path

import streamlit as st

from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.shown import shown_step
from onnxstep.ui.views.proof_view import show_known
from onnxstep.ui.views.switch_off import switch_off_button
from onnxstep.ui.widgets import text
from rules.catalogue import family_of

TITLE = "Rule"
ORDER = 60


def render(model: OpenModel) -> None:
    if (step := shown_step(model)) is None:
        text.caption("No rule matches here.")
    elif rule := step.origin.rule:
        where = f", {Path(rule.source.file).name} line {rule.source.line}" if rule.source else ""
        with st.container(horizontal=True, vertical_alignment="center"):
            text.caption(text.code(rule.name), f" is in the set {family_of(rule)}{where}.")
            switch_off_button(model, step.origin)
        show_known(rule, model)
        st.code(rule.source_text, language="python")
    elif step.origin.tool:
        text.caption(f"This change was made by {step.origin.tool}, so there is no rule to show.")
    else:
        text.caption("This step comes from a trace. Its rule has changed since, or is not loaded.")

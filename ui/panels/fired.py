"""The rule's reason, and every check that the match passed."""

import streamlit as st

from engine.stepping import Origin
from onnxstep.markup import steps as step_markup
from ui import text
from ui.state.session import Session
from ui.state.shown import shown_attempt

TITLE = "Why it fired"
ORDER = 10


def render(session: Session) -> None:
    if attempt := shown_attempt(session):
        st.html(step_markup.reasons(Origin.of(attempt)))
    else:
        text.caption("Nothing fires here. Click a node, and open “Why not?”.")

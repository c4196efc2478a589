"""The main page: a model, its rules and its history at the side, the step in the middle."""

import streamlit as st

from ui import parts, stepper_view
from ui.session import Session

TITLE = "Stepper"
ORDER = 0


def render(session: Session) -> None:
    stepper_view.render(session, whole_page=False)
    parts.follower(parts.panels, session)
    parts.sidebar(session)
    if session.state != session.drawn:
        st.rerun()

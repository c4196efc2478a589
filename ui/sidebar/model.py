"""Which model is open: an upload or a sample."""

import streamlit as st

from ui import text
from ui.session import Session

TITLE = "Model"
ORDER = 0
OPEN = True
FOLLOWS_STEP = False


def render(session: Session) -> None:
    text.say(text.tag("b", session.name))
    with st.container(key="upload"):
        st.file_uploader("Upload a model", accept_multiple_files=True, key="files")

"""What every page has around it: the tab's session, the style and the navigation."""

from functools import partial
from pathlib import Path

import streamlit as st

from ui import parts, start
from ui.session import Session

_STYLE = Path(__file__).with_name("style.css")


def main() -> None:
    st.set_page_config(page_title="onnxstep", layout="wide")
    st.html(_STYLE)
    if "session" not in st.session_state:
        st.session_state.session = start.new_session()
    session: Session = st.session_state.session
    pages = [
        st.Page(
            partial(parts.guarded, module.render, session),
            title=module.TITLE,
            url_path=module.__name__.rpartition(".")[2],
            default=index == 0,
        )
        for index, module in enumerate(parts.discover("ui.pages"))
    ]
    page = st.navigation(pages, position="top")
    if not session.wants_stepper_page:
        page.run()
    if session.wants_stepper_page:
        session.wants_stepper_page = False
        st.switch_page(pages[0])

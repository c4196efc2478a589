"""What every page has around it: the tab's session, the style and the navigation."""

from functools import cache, partial
from pathlib import Path

import streamlit as st

from engine import BadInput
from onnxstep.markup import assets
from ui import address, link, parts, text
from ui.options import options
from ui.state import memory, source
from ui.state.running import Notice
from ui.state.session import Session


def main() -> None:
    st.set_page_config(page_title="onnxstep", layout="wide", initial_sidebar_state=310)
    try:
        options()
    except BadInput as error:
        st.html(_style())
        text.error(error)
        return
    modules = parts.discover("ui.pages")
    pages = [
        st.Page(
            partial(_render, module.render),
            title=module.TITLE,
            url_path=module.__name__.rpartition(".")[2],
            default=module is modules[0],
        )
        for module in modules
    ]
    page = st.navigation(pages, position="top")
    on_stepper = page.title == modules[0].TITLE
    st.html(_style())
    if not ("session" in st.session_state and st.session_state.session.is_open):
        for module, other in zip(modules, pages, strict=True):
            if on_stepper and address.read(getattr(module, "ADDRESS_KEY", "")):
                st.switch_page(other, query_params=st.query_params.to_dict())
        st.session_state.session = _new_session(follow_link=on_stepper)
    session: Session = st.session_state.session
    if not session.wants_stepper_page or on_stepper:
        page.run()
    if session.wants_stepper_page:
        session.wants_stepper_page = False
        if not on_stepper:
            st.switch_page(pages[0])


def _render(render: parts.Render) -> None:
    parts.guarded(render, st.session_state.session)


def _new_session(follow_link: bool) -> Session:
    session = Session()
    session.file_rules = options().rule_files.rules
    memory.watch(session)
    try:
        if follow_link:
            link.follow(session)
        else:
            link.open_first(session)
    except BadInput as error:
        session.notice = Notice("error", str(error))
    if not session.is_open:
        notice = session.notice
        session.open_source(source.from_sample(link.FIRST_SAMPLE))
        session.notice = notice
    return session


@cache
def _style() -> str:
    own = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
    return f"<style>{assets.read('markup.css')}{own}</style>"

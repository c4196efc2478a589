"""The main page: a model, its rules and its history at the side, the step in the middle."""

import streamlit as st

from ui import link, parts, text
from ui.options import options
from ui.state.session import Session
from ui.views import stepper_view

TITLE = "Stepper"
ORDER = 0

_WATCH_SECONDS = 1


def render(session: Session) -> None:
    link.follow_browser_history(session)
    if options().rule_files.paths:
        _watch_rule_files(session)
    stepper_view.render(session, whole_page=False)
    parts.follower(_below_the_panes, session)
    parts.sidebar(session)
    if session.needs_redraw:
        st.rerun()


def _below_the_panes(session: Session) -> None:
    link.write(session)
    parts.panels(session)


@st.fragment(run_every=_WATCH_SECONDS)
def _watch_rule_files(session: Session) -> None:
    files = options().rule_files
    files.refresh()
    if files.error:
        text.error("The rule file was not loaded. ", text.tag("pre", files.error))
    if files.rules is not session.file_rules:
        session.reload_rules(files.rules)
        st.rerun()

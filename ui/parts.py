"""Pages, panels and sidebar sections are found in their folders, so adding a file adds a part.

A file defines `TITLE`, `ORDER` and `render(session)`. A sidebar section may also set `OPEN = True`
to start unfolded, and `FOLLOWS_STEP = False` if it looks the same at every step.
"""

import importlib
import pkgutil
from collections.abc import Callable, Collection
from functools import cache
from types import ModuleType

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from engine import BadInput
from ui import text
from ui.state.session import Session

FOLLOWERS = "followers"

Render = Callable[[Session], None]


@cache
def discover(package: str) -> list[ModuleType]:
    folder = importlib.import_module(package).__path__
    names = (found.name for found in pkgutil.iter_modules(folder))
    modules = (importlib.import_module(f"{package}.{name}") for name in names)
    return sorted((each for each in modules if hasattr(each, "TITLE")), key=lambda m: m.ORDER)


@st.fragment(key=FOLLOWERS)
def follower(render: Render, session: Session) -> None:
    """A part that is drawn again once the user rests on a step, and so never delays the picture.

    Its own widgets rerun only this part, unless they change the session.
    """
    with session.hold():
        guarded(render, session)
    # A run of the whole page must reach its end first, or the widgets further on lose their state.
    if session.needs_redraw and is_partial_run():
        st.rerun()


def is_partial_run() -> bool:
    context = get_script_run_ctx()
    return bool(context and context.fragment_ids_this_run)


def guarded(render: Render, session: Session) -> None:
    try:
        render(session)
    except BadInput as error:
        text.error(error)


def panels(session: Session, titles: Collection[str] | None = None) -> None:
    """The tabs under the panes, or those with these `titles`. Only the open one is rendered."""
    modules = [each for each in discover("ui.panels") if titles is None or each.TITLE in titles]
    offered = [module.TITLE for module in modules]
    # Streamlit forgets a widget while another page is shown.
    wanted = session.wanted_panel or (None if "panel" in st.session_state else session.panel)
    if wanted in offered:
        st.session_state.panel = wanted
    session.wanted_panel = None
    tabs = st.tabs(offered, key="panel", on_change="rerun")
    for module, tab in zip(modules, tabs, strict=True):
        if tab.open:
            session.panel = module.TITLE
            with tab, st.container(key="panel_body"):
                guarded(module.render, session)


def sidebar(session: Session) -> None:
    with st.sidebar:
        for module in discover("ui.sidebar"):
            key, opened = module.__name__, getattr(module, "OPEN", False)
            if key not in st.session_state and key in session.unfolded:
                st.session_state[key] = session.unfolded[key]
            section = st.expander(module.TITLE, opened, key=key, on_change="rerun")
            session.unfolded[key] = bool(section.open)
            if section.open:
                with section:
                    if getattr(module, "FOLLOWS_STEP", True):
                        follower(module.render, session)
                    else:
                        with session.hold():
                            guarded(module.render, session)

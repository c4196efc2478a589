"""Pages, panels and sidebar sections are found in their folders, so adding a file adds a part.

A file defines `TITLE`, `ORDER` and `render`, which gets the `Tab` for a page and else the
`OpenModel`. A sidebar section may also set `OPEN = True` to start unfolded, and
`FOLLOWS_STEP = False` if it looks the same at every step. A panel with `is_offered` has its tab
only where that is true. A page that `SHOWS` a "model" or a
"comparison" waits until the last one is back from disk.
"""

import importlib
import pkgutil
from collections.abc import Callable, Collection
from functools import cache
from types import ModuleType
from typing import TypeVar

import streamlit as st

from engine import BadInput
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.tab import this_tab
from onnxstep.ui.widgets import text

FOLLOWERS = "followers"

T = TypeVar("T")
Render = Callable[[OpenModel], None]


@cache
def discover(package: str) -> list[ModuleType]:
    folder = importlib.import_module(package).__path__
    names = (found.name for found in pkgutil.iter_modules(folder))
    modules = (importlib.import_module(f"{package}.{name}") for name in names)
    return sorted((each for each in modules if hasattr(each, "TITLE")), key=lambda m: m.ORDER)


@st.fragment(key=FOLLOWERS)
def follower(render: Render, model: OpenModel) -> None:
    """A part that is drawn again once the user rests on a step, and so never delays the picture.

    Its own widgets rerun only this part, unless they change the model or the tab.
    """
    with model.turn():
        guarded(render, model)
    # A run of the whole page must reach its end first, or the widgets further on lose their state.
    tab = this_tab()
    if tab.needs_redraw(model) and not tab.is_drawing_page:
        st.rerun()


def guarded(render: Callable[[T], None], subject: T) -> None:
    try:
        render(subject)
    except BadInput as error:
        text.error(error)


def panels(model: OpenModel, titles: Collection[str] | None = None) -> None:
    """The tabs under the panes, or those with these `titles`. Only the open one is rendered."""
    modules = [
        each for each in discover("onnxstep.ui.panels") if titles is None or each.TITLE in titles
    ]
    modules = [each for each in modules if getattr(each, "is_offered", bool)(model)]
    tab = this_tab()
    offered = [module.TITLE for module in modules]
    # Streamlit forgets a widget while another page is shown, and when its tabs change.
    key = f"panel {titles}" if titles else "panel"
    widget = " ".join([key, *(each.TITLE for each in modules if hasattr(each, "is_offered"))])
    wanted = tab.wanted_panel or (None if widget in st.session_state else tab.open_panels.get(key))
    if wanted in offered:
        st.session_state[widget] = wanted
    tab.wanted_panel = None
    tabs = st.tabs(offered, key=widget, on_change="rerun")
    for module, panel in zip(modules, tabs, strict=True):
        if panel.open:
            tab.panel = tab.open_panels[key] = module.TITLE
            with panel, st.container(key="panel_body"):
                guarded(module.render, model)


def sidebar(model: OpenModel) -> None:
    tab = this_tab()
    with st.sidebar:
        for module in discover("onnxstep.ui.sidebar"):
            key, opened = module.__name__, getattr(module, "OPEN", False)
            if key not in st.session_state and key in tab.unfolded:
                st.session_state[key] = tab.unfolded[key]
            if tab.wanted_section == module.TITLE:
                st.session_state[key], tab.wanted_section = True, None
            section = st.expander(module.TITLE, opened, key=key, on_change=_draw_the_page)
            tab.unfolded[key] = bool(section.open)
            if section.open:
                with section:
                    if getattr(module, "FOLLOWS_STEP", True):
                        follower(module.render, model)
                    else:
                        with model.turn():
                            guarded(module.render, model)


def _draw_the_page() -> None:
    """A callback wins over a redraw of the followers alone that comes at the same time."""

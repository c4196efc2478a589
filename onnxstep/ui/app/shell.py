"""What every page has around it: the style and the navigation."""

from functools import cache, partial
from pathlib import Path
from types import ModuleType

import streamlit as st

from engine import BadInput
from onnxstep.markup import assets
from onnxstep.ui.state import link
from onnxstep.ui.state.options import options
from onnxstep.ui.state.tab import Tab, this_tab
from onnxstep.ui.views import parts, returning
from onnxstep.ui.widgets import address, text
from onnxstep.ui.widgets.components import mount


def main() -> None:
    st.set_page_config(page_title="onnxstep", layout="wide", initial_sidebar_state=310)
    try:
        options()
    except BadInput as error:
        st.html(_style())
        text.error(error)
        return
    tab, modules = this_tab(), parts.discover("onnxstep.ui.pages")
    pages = [_page(tab, module, module is modules[0]) for module in modules]
    page = st.navigation(pages, position="top")
    on_stepper = page.title == modules[0].TITLE
    st.html(_style())
    mount("theme", "theme", [each.url_path for each in pages])
    if on_stepper and tab.page != page.title:
        for module, other in zip(modules, pages, strict=True):
            if address.read(getattr(module, "ADDRESS_KEY", "")):
                address.redirect(other.url_path, **st.query_params.to_dict())
                return
        if options().through and not (tab.page or st.query_params):
            address.redirect("compare")
            return
        if not returning.arrive(tab):
            return
    tab.page, module = page.title, next(each for each in modules if page.title == each.TITLE)
    if wanted := getattr(module, "SHOWS", None):
        returning.wake_the_last(tab, prefers_comparison=wanted == "comparison")
        if not returning.is_ready(tab):
            return
    tab.is_drawing_page = True
    try:
        page.run()
    finally:
        tab.is_drawing_page = False
    if tab.trip and not on_stepper:
        with tab.model.turn():
            address.visit(link.address_of(tab, tab.model), tab.trip)
    else:
        tab.trip = None


def _page(tab: Tab, module: ModuleType, is_first: bool) -> st.Page:
    path = module.__name__.rpartition(".")[2]
    render = partial(parts.guarded, module.render, tab)
    return st.Page(render, title=module.TITLE, url_path=path, default=is_first)


@cache
def _style() -> str:
    own = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
    return f"<style>{assets.markup_css()}{own}</style>"

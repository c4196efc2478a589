"""A browser comes back to work that is on disk: the model that it means is opened first."""

from __future__ import annotations

from concurrent.futures import wait
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl

import streamlit as st

from engine import BadInput
from onnxstep.ui.state import link
from onnxstep.ui.state.choice import RuleChoice
from onnxstep.ui.state.kept_model import KeptModel
from onnxstep.ui.state.notice import Notice, trouble
from onnxstep.ui.state.options import options
from onnxstep.ui.state.source import from_path
from onnxstep.ui.state.tab import Tab
from onnxstep.ui.state.waking import Waking
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.components import mount

_LOOK_SECONDS = 0.3


def arrive(tab: Tab) -> bool:
    """Follow the stepper page's address. False while the page has to wait."""
    address, workspace = st.query_params.to_dict(), tab.workspace
    if workspace.asleep and not tab.page:
        # After a restart, Streamlit knows only the address at which the page was loaded.
        if "true address" not in st.session_state:
            mount("locate", "locate", tab.id, partial(st.session_state.__setitem__, "true address"))
            return False
        address = dict(parse_qsl(st.session_state["true address"].removeprefix("?")))
    path = options().model
    if path and workspace.has_returned and workspace.models and not (address or tab.page):
        try:
            _show_the_given_model(tab, path)
        except BadInput as error:
            tab.tell(trouble(error))
    workspace.has_returned &= bool(address or tab.page)
    link.follow(tab, address)
    return True


def wake_the_last(tab: Tab, prefers_comparison: bool) -> None:
    """For a page that needs a model when none is in memory."""
    workspace = tab.workspace
    has_one = any(model.comparison or not prefers_comparison for model in workspace.models)
    if has_one or tab.waking or tab.notice:
        return
    fitting = [each for each in workspace.asleep if each.entry.is_comparison and prefers_comparison]
    if not workspace.models:
        fitting += filter(_is_as_started, workspace.asleep)
    try:
        if fitting:
            tab.wake(fitting[0])
    except BadInput as error:
        tab.tell(trouble(error))


def is_ready(tab: Tab) -> bool:
    """If a kept model is still on its way, this shows how far it is."""
    if (waking := tab.waking) is None:
        return True
    if not wait([waking.task], _LOOK_SECONDS).done:
        _wait_for(waking)
        st.button("Go on without it", on_click=_give_up, args=(tab, waking))
        return False
    address, tab.waking, tab.after_waking = tab.after_waking, None, {}
    if model := waking.task.result():
        tab.show(model)
        link.follow(tab, address)
    else:
        tab.tell(Notice("error", waking.error))
    return is_ready(tab)


def _is_as_started(kept: KeptModel) -> bool:
    """The user means what the command line says, and a model there as its file is now."""
    given, entry = options(), kept.entry
    is_same_model = given.model is None or (entry.path == str(given.model) and kept.is_as_its_file)
    return is_same_model and entry.started_with == given.settings


def _show_the_given_model(tab: Tab, path: Path) -> None:
    """Even if a tab that was left open has brought other work back already."""
    if model := next((each for each in tab.workspace.recent if each.source.path == path), None):
        tab.show(model)
    elif kept := next(filter(_is_as_started, tab.workspace.asleep), None):
        tab.wake(kept)
    else:
        tab.load(from_path(path), options().inputs, RuleChoice(options().rules))


def _give_up(tab: Tab, waking: Waking) -> None:
    tab.waking, tab.after_waking = None, {}
    tab.tell(Notice("info", f"{waking.kept.entry.title} is being opened. It is under Models."))


@st.fragment(run_every=_LOOK_SECONDS)
def _wait_for(waking: Waking) -> None:
    if waking.task.done():
        st.rerun()
    done, total = waking.done, waking.total
    text.pending("Opening ", text.tag("b", waking.kept.entry.title), " as you left it…")
    words = f"Checked step {done:,} of {total:,}" if total else "Loading the model"
    st.progress(done / max(total, 1), words)

"""The main page: a model, its rules and its history at the side, the step in the middle."""

import streamlit as st

from onnxstep.ui.state.notice import Notice
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.options import options
from onnxstep.ui.state.tab import Tab
from onnxstep.ui.views import parts, stepper_view
from onnxstep.ui.views.comparison import watching
from onnxstep.ui.widgets import text
from onnxstep.wording.rule_warnings import rule_warnings

TITLE = "Stepper"
ORDER = 0
SHOWS = "model"

_WATCH_SECONDS = 1


def render(tab: Tab) -> None:
    model = tab.model
    tab.workspace.note_shown(model)
    if options().rule_files.paths:
        _watch_rule_files(tab, model)
    if watching.is_watched(model):
        watching.watch_from_the_stepper(tab)
    stepper_view.render(tab, model, is_main=True)
    parts.follower(parts.panels, model)
    parts.sidebar(model)
    if tab.needs_redraw(model):
        st.rerun()


@st.fragment(run_every=_WATCH_SECONDS)
def _watch_rule_files(tab: Tab, model: OpenModel) -> None:
    files = options().rule_files
    files.refresh()
    said = ["The rule files were loaded again.", *rule_warnings(files.rules)]
    loaded = Notice("info", " ".join(said))
    if files.error:
        text.error("The rule file was not loaded. ", text.tag("pre", files.error))
    if files.rules is not model.choice.from_files:
        model.choose(model.choice.with_files(files.rules))
        model.tell(None if files.error else loaded)
    elif files.error and model.notice == loaded:
        model.tell(None)
    else:
        return
    if not tab.is_drawing_page:
        st.rerun()

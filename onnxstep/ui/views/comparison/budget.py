"""Type a budget, and watch the search for the cheapest steps to undo."""

from functools import partial

import streamlit as st

from engine.diff import Finding
from onnxstep.ui.state.mending import Searching, tick_only
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.views.comparison.curve import show_curve
from onnxstep.ui.widgets import text
from onnxstep.wording.accuracy import GUESSED, budget_line

_LOOK_SECONDS = 0.3


def show(model: OpenModel, ticked: list[Finding]) -> None:
    searching = Searching.of(model)
    if searching.is_running:
        _wait_for(searching)
        st.button("Stop with the best so far", on_click=searching.progress.stop)
        return
    if searching.task:
        searching.task.result()
    key = f"budget {model.id}"
    with st.form(f"{key} form", border=False), st.container(horizontal=True, wrap=False):
        st.text_input(
            "Budget",
            searching.typed,
            key=key,
            placeholder="Budget: 0.05, or top1=0.99",
            label_visibility="collapsed",
        )
        st.form_submit_button("Mend", on_click=lambda: searching.start(st.session_state[key]))
    if searching.error:
        text.error(searching.error)
    elif answer := searching.answer:
        if answer.search.is_guessed:
            text.warning(f"{GUESSED} Upload real inputs, and compare again.")
        said = "Stopped early. " * answer.search.is_stopped + budget_line(answer)
        is_found = answer.search.best.chosen == set(ticked)
        text.caption(said * is_found, " A click on the curve picks another model.")
        show_curve(answer.search, ticked, partial(tick_only, model))


@st.fragment(run_every=_LOOK_SECONDS)
def _wait_for(searching: Searching) -> None:
    if not searching.is_running:
        st.rerun()
    st.progress(*searching.progress.bar("Running B"))

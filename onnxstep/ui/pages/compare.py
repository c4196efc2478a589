"""Two models, or one and a tool: the summary of what changed, which leads into the stepper."""

from functools import partial

import streamlit as st

from onnxstep.ui.state.comparing import Comparing, Draft, last_comparison
from onnxstep.ui.state.options import options
from onnxstep.ui.state.tab import Tab
from onnxstep.ui.views.comparison import choosing, summary, watching
from onnxstep.ui.widgets import address, text

TITLE = "Compare"
ORDER = 5
SHOWS = "comparison"
ADDRESS_KEY = "pair"

_LOOK_SECONDS = 0.3
_INTRODUCTION = """
#### What did that tool do to my model?

Give a model, and either a second model or a tool to run on it. You get the difference as small
steps, each one checked alone, so the one that broke the model stands out. Or try a pair:
"""


def render(tab: Tab) -> None:
    name, started = address.read(ADDRESS_KEY), st.session_state.get("pair in the address")
    st.session_state["pair in the address"] = name
    if name:
        address.redirect("compare")  # or a reload would compare the pair again
    if name and name != started:
        choosing.start(tab, partial(Comparing.of_sample, tab, name))
    if options().through:
        watching.watch(tab)
    compared = last_comparison(tab)
    with st.sidebar, st.container(key="compare_form"):
        choosing.form(tab)
        if compared:
            choosing.earlier(tab, compared)
            text.caption("Sample pairs")
            choosing.samples(tab)
    draft = Draft.of(tab)
    if (work := draft.work) and work.is_running:
        _wait_for(work)
        st.button("Cancel", on_click=work.progress.stop)
        return
    if work and work.task.done():
        draft.finish()
        st.rerun()
    if draft.error:
        text.error(draft.error)
    if compared:
        with compared.turn():
            summary.show(tab, compared)
    else:
        st.markdown(_INTRODUCTION)
        with st.container(width=560):
            choosing.samples(tab, explained=True)


@st.fragment(run_every=_LOOK_SECONDS)
def _wait_for(work: Comparing) -> None:
    if work.task.done():
        st.rerun()
    text.say(text.tag("b", work.title))
    st.progress(*work.progress.bar("Opening the models"))

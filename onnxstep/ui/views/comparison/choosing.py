"""Choose what to compare: uploads and a tool, a sample pair, or an earlier comparison."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from engine import BadInput
from engine.diff import TOOLS
from onnxstep.samples import PAIRS
from onnxstep.ui.state import source
from onnxstep.ui.state.comparing import Comparing, Draft
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.source import Source
from onnxstep.ui.state.tab import Tab
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.picker import Row, picker
from onnxstep.ui.widgets.upload import Files, upload_box

_SECOND_MODEL = "a second model"
_HINT = "An ONNX model. If it has external data files, choose them together with it."


def start(tab: Tab, make: Callable[[], Comparing]) -> None:
    """One that is still being made goes on, and joins the list when it is done."""
    draft = Draft.of(tab)
    try:
        draft.work, draft.error = make(), ""
    except BadInput as error:
        draft.error = str(error)


def form(tab: Tab) -> None:
    draft = Draft.of(tab)
    upload_box("Upload model A", partial(_take, draft, "A"), "upload_a", _HINT, several=True)
    open_now = tab.model.source
    a = draft.uploaded.get("A") or (open_now if open_now.has_file else None)
    text.caption(f"A is {a.name}" if a else "There is no A yet.")
    choices = [_SECOND_MODEL, *(each for each in TOOLS if each != "onnxruntime:all")]
    tool = st.selectbox("Compare it with", choices, key="compare_with")
    b: Source | str | None = tool
    if tool == _SECOND_MODEL:
        upload_box("Upload model B", partial(_take, draft, "B"), "upload_b", _HINT, several=True)
        b = uploaded = draft.uploaded.get("B")
        text.caption(f"B is {uploaded.name}" if uploaded else "There is no B yet.")
    tolerance = st.number_input(
        "Tolerance",
        min_value=0.0,
        value=None,
        step=0.01,
        format="%g",
        placeholder="By the number format",
        help="The relative L2 error that a step may have.",
    )
    is_ready = bool(a and b) and not (draft.work and draft.work.is_running)
    is_pressed = st.button("Compare", type="primary", disabled=not is_ready, width="stretch")
    if is_pressed and is_ready and a and b:
        start(tab, partial(Comparing, tab, a, b, tolerance))


def samples(tab: Tab, explained: bool = False) -> None:
    rows = [Row(n, n, pair.about * explained, hint=pair.about) for n, pair in PAIRS.items()]
    picker("sample_pairs", rows, lambda name: start(tab, partial(Comparing.of_sample, tab, name)))


def earlier(tab: Tab, shown: OpenModel) -> None:
    models = {each.id: each for each in tab.workspace.models if each.comparison}
    if len(models) > 1:
        text.caption("Your comparisons")
        rows = [Row(m.id, m.title, hint=m.title, current=m is shown) for m in models.values()]
        picker("comparisons", rows, lambda id: tab.show(models.get(id, shown)))


def _take(draft: Draft, side: str, files: Files) -> None:
    """External data may come after its model."""
    had, draft.error = draft.uploaded.get(side), ""
    try:
        draft.uploaded[side] = source.from_uploads(files, had.uploads if had else {})
    except BadInput as error:
        draft.error = str(error)

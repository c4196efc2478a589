"""Choose what to compare: uploads and a tool, a sample pair, or an earlier comparison."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from engine import BadInput
from engine.diff import TOOLS
from onnxstep.samples import PAIRS
from onnxstep.ui.state.comparing import Comparing, Draft
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.options import options, tool_named
from onnxstep.ui.state.source import Source
from onnxstep.ui.state.tab import Tab
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.changes import when_changed
from onnxstep.ui.widgets.picker import Row, picker
from onnxstep.ui.widgets.upload import upload_box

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
    draft, open_now = Draft.of(tab), tab.model.source
    a = _side(draft, "A", open_now if open_now.has_file else None)
    own = [tool.text] if (tool := options().through) else []
    st.selectbox(
        "Compare it with",
        list(dict.fromkeys([_SECOND_MODEL, *own, *(t for t in TOOLS if t != "onnxruntime:all")])),
        format_func=lambda name: name + " (not installed)" * bool(_missing(name)),
        **_remembered(draft, "tool", _SECOND_MODEL),
    )
    b = _side(draft, "B", None) if draft.tool in (None, _SECOND_MODEL) else draft.tool
    if isinstance(b, str) and (problem := _missing(b)):
        text.warning(problem)
        b = None
    _inputs(draft)
    st.number_input(
        "Tolerance",
        min_value=0.0,
        value=None,
        step=0.01,
        format="%g",
        placeholder="By the number format",
        help="The relative L2 error that a step may have.",
        **_remembered(draft, "tolerance", None),
    )
    is_ready = bool(a and b) and not (draft.work and draft.work.is_running)
    is_pressed = st.button("Compare", type="primary", disabled=not is_ready, width="stretch")
    if is_pressed and is_ready and a and b:
        start(tab, partial(Comparing, tab, a, b, draft.tolerance, inputs=draft.inputs))


def _side(draft: Draft, side: str, otherwise: Source | None) -> Source | None:
    key = f"upload_{side.lower()}"
    upload_box(f"Upload model {side}", partial(draft.take, side), key, _HINT, several=True)
    source = draft.uploaded.get(side) or otherwise
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        text.caption(f"{side} is {source.name}" if source else f"There is no {side} yet.")
        if side in draft.uploaded:
            st.button(f"Clear {side}", type="tertiary", on_click=partial(draft.clear, side))
    return source


def _inputs(draft: Draft) -> None:
    hint = "Optional: .npz or .npy, one file for each set of inputs."
    upload_box("Upload real inputs", draft.take_inputs, "upload_inputs", hint, several=True)
    if names := draft.input_names:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            text.caption(
                f"The inputs are {names[0]}", f" and {len(names) - 1} more" * bool(names[1:])
            )
            st.button("Clear inputs", type="tertiary", on_click=draft.take_inputs, args=({},))


def _remembered(draft: Draft, name: str, default: object) -> dict[str, Any]:
    """The arguments of a widget that shows and sets a field of `draft`."""
    key, value = f"compare {name}", getattr(draft, name)
    shown = st.session_state[key] = default if value is None else value
    return {"key": key, "on_change": when_changed(key, shown, partial(setattr, draft, name))}


def _missing(name: str) -> str:
    try:
        if name != _SECOND_MODEL:
            tool_named(name)
    except BadInput as error:
        return str(error)
    return ""


def samples(tab: Tab, explained: bool = False) -> None:
    rows = [Row(n, n, pair.about * explained, hint=pair.about) for n, pair in PAIRS.items()]
    picker("sample_pairs", rows, lambda name: start(tab, partial(Comparing.of_sample, tab, name)))


def earlier(tab: Tab, shown: OpenModel) -> None:
    models = {each.id: each for each in tab.workspace.models if each.comparison}
    if len(models) > 1:
        text.caption("Your comparisons")
        rows = [Row(m.id, m.title, hint=m.title, current=m is shown) for m in models.values()]
        picker("comparisons", rows, lambda id: tab.show(models.get(id, shown)))

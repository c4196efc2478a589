"""This browser's open models, and the ways to add one: a sample or an upload."""

from functools import partial

import streamlit as st

from engine import BadInput
from engine.files import MissingData
from onnxstep.markup.elements import megabytes
from onnxstep.samples import SAMPLES
from onnxstep.ui.state import source
from onnxstep.ui.state.kept_model import KeptModel
from onnxstep.ui.state.notice import Notice, trouble
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.registry import COOKIE, KEPT_HOURS, REGISTRY, SAFE_HOURS
from onnxstep.ui.state.tab import Tab, this_tab
from onnxstep.ui.state.workspace import size_of
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.changes import when_changed
from onnxstep.ui.widgets.picker import Row, picker
from onnxstep.ui.widgets.upload import Files, upload_box

TITLE = "Models"
ORDER = 0
OPEN = True

_CROWDED = 0.8  # of the memory budget


def render(model: OpenModel) -> None:
    tab = this_tab()
    by_age = [(each.opened_at, _row(each, each is model)) for each in tab.workspace.models]
    by_age += [(each.entry.opened_at, _kept_row(each)) for each in tab.workspace.asleep]
    rows = [row for _, row in sorted(by_age)]
    picker("open_models", rows, partial(_show, tab), on_close=partial(_ask_to_close, tab))
    _confirm_closing(tab)
    chooser = f"sample {st.session_state.setdefault('samples chosen', 0)}"
    st.selectbox(
        "Sample",
        SAMPLES,
        index=None,
        key=chooser,
        placeholder="Open a sample",
        label_visibility="collapsed",
        on_change=when_changed(chooser, None, partial(_open_sample, tab)),
    )
    hint = "An ONNX model. If it has external data files, choose them together with it."
    upload_box("Upload a model", partial(_open_uploads, tab), "upload", hint, several=True)
    _say_what_is_kept()


def _row(model: OpenModel, is_shown: bool) -> Row:
    steps = text.count(len(model.stepper.steps) - 1, "step")
    hint = f"{model.title}: {steps}, {megabytes(size_of(model))}"
    return Row(model.id, model.title, steps, hint=hint, current=is_shown, closable=True)


def _kept_row(kept: KeptModel) -> Row:
    title, steps = kept.entry.title, text.count(kept.entry.steps, "step")
    return Row(kept.id, title, steps, hint=f"{title}: {steps}, kept on disk", closable=True)


def _find(tab: Tab, id: str | None) -> OpenModel | KeptModel | None:
    listed: list[OpenModel | KeptModel] = [*tab.workspace.models, *tab.workspace.asleep]
    return next((each for each in listed if each.id == id), None)


def _show(tab: Tab, id: str) -> None:
    if isinstance(found := _find(tab, id), OpenModel):
        tab.show(found)
    elif found:
        try:
            tab.wake(found)
        except BadInput as error:
            tab.tell(trouble(error))


def _ask_to_close(tab: Tab, id: str) -> None:
    if isinstance(model := _find(tab, id), OpenModel) and model.is_untouched and model.source.path:
        tab.close(model)
    else:
        st.session_state.closing = id


def _confirm_closing(tab: Tab) -> None:
    if found := _find(tab, st.session_state.get("closing")):
        row = _row(found, False) if isinstance(found, OpenModel) else _kept_row(found)
        lost = f"That drops its {row.detail} and its settings, unless you have saved a trace."
        text.warning("Close ", text.tag("b", row.title), "? ", lost)
        with st.container(horizontal=True):
            st.button("Close it", key=f"close {row.id}", on_click=_close, args=(tab, row.id))
            st.button("Keep it", on_click=st.session_state.pop, args=("closing", None))


def _close(tab: Tab, id: str) -> None:
    if isinstance(found := _find(tab, id), OpenModel):
        tab.close(found)
    elif found:
        tab.workspace.discard(found)


def _say_what_is_kept() -> None:
    if st.context.headers and COOKIE not in st.context.cookies:
        text.warning("Cookies are off, so a reload closes these models. Save a trace first.")
        return
    used, store = REGISTRY.size, REGISTRY.store
    memory = f"{megabytes(used)} of the server's {megabytes(REGISTRY.budget)} of memory are in use."
    if store:
        summary = f"Kept for {KEPT_HOURS} hours after you leave"
        terms = (
            f"They outlast a reload and a restart of the server. {memory} Kept work takes "
            f"{megabytes(store.used)} of the {megabytes(store.budget)} that it may have on disk."
        )
    else:
        summary = f"Kept until the server stops, up to {KEPT_HOURS} hours"
        terms = (
            f"They outlast a reload, but not a restart of the server. {REGISTRY.not_kept} {memory} "
            f"If it fills up, this list goes {text.count(SAFE_HOURS, 'hour')} after you leave."
        )
    if used > _CROWDED * REGISTRY.budget or REGISTRY.not_kept:
        text.warning(terms)
    else:
        text.folded(summary, terms)


def _open_sample(tab: Tab, name: str) -> None:
    st.session_state["samples chosen"] += 1  # a new key gives an empty chooser
    tab.try_to_load(source.from_sample(name))


def _open_uploads(tab: Tab, files: Files) -> None:
    """A model and its external data may come one after the other, in either order."""
    waiting = st.session_state.pop("waiting files", {})
    try:
        uploaded = source.from_uploads(files, waiting)
        files = dict(uploaded.uploads)
        tab.load(uploaded)
    except BadInput as error:
        tab.tell(Notice("error", f"The upload was not opened. {error}"))
        if isinstance(error, MissingData | source.OnlyData):
            st.session_state["waiting files"] = files

"""Which model is open: an upload or a sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from uuid import uuid4

import streamlit as st
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from engine import BadInput
from sample_models import SAMPLES
from ui import text
from ui.state import memory, source
from ui.state.running import trouble
from ui.state.session import Session
from ui.state.source import Source
from ui.widgets.changes import for_this_model, when_changed

TITLE = "Model"
ORDER = 0
OPEN = True
FOLLOWS_STEP = False


@dataclass
class _Uploads:
    count: int = 0  # a new key gives an empty uploader, ready for the next model
    incomplete: Source | None = None  # a model whose weights may follow in the next upload


def render(session: Session) -> None:
    if session.source.sample is None:
        text.say(text.tag("b", session.name))
    if session.parked:
        same_model = session.parked.source.is_same_file(session.source)
        earlier = "the earlier history" if same_model else text.label(session.parked.name)
        label = f"Back to {earlier}"
        go_back = for_this_model(session, session.unpark)
        st.button(label, on_click=go_back, width="stretch", icon=":material/undo:")
    chooser, sample = session.keep("sample chooser", lambda: uuid4().hex), session.source.sample
    st.selectbox(
        "Sample",
        SAMPLES,
        index=list(SAMPLES).index(sample) if sample else None,
        key=chooser,
        placeholder="Open a sample",
        label_visibility="collapsed",
        on_change=when_changed(chooser, sample, partial(_open_sample, session)),
    )
    uploads: _Uploads = st.session_state.setdefault("uploads", _Uploads())
    key = f"upload {uploads.count}"
    files = st.container(key="upload").file_uploader(
        "Or your own: .onnx or ONNX text",
        help="If the model has external data files, choose them together with it.",
        accept_multiple_files=True,
        key=key,
        on_change=lambda: _open_uploads(session, uploads, st.session_state[key]),
    )
    _open_uploads(session, uploads, files)  # a click may have cut the callback short


def _open_sample(session: Session, name: str | None) -> None:
    if name and name != session.source.sample:
        session.open_source(source.from_sample(name))


def _open_uploads(session: Session, uploads: _Uploads, given: Sequence[object]) -> None:
    if not (
        files := [each for each in given if isinstance(each, UploadedFile) and not each.closed]
    ):
        return
    incomplete, uploads.incomplete = uploads.incomplete, None
    uploads.count += 1
    session.changed()
    try:
        uploaded = source.from_uploads({file.name: file.getvalue() for file in files}, incomplete)
    except BadInput as error:
        session.notice = trouble(error)
        return
    finally:
        _release(files)
    if not session.open_source(uploaded) and session.notice:
        uploads.incomplete = uploaded if "external data" in session.notice.text else None
    memory.tidy_soon()


def _release(files: list[UploadedFile]) -> None:
    """Streamlit would keep every upload in memory until the tab closes."""
    context = get_script_run_ctx()
    for file in files:
        file.close()
        if context and isinstance(context.uploaded_file_mgr, MemoryUploadedFileManager):
            context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)

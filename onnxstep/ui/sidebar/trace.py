"""Save the whole history as a trace, and open one."""

from functools import partial

import streamlit as st

from onnxstep.ui.state import exports
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.tab import this_tab
from onnxstep.ui.state.trace_opening import TraceOpening
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.download import download_button
from onnxstep.ui.widgets.upload import Files, upload_box

TITLE = "Trace"
ORDER = 90
FOLLOWS_STEP = False

_LOOK_SECONDS = 0.5


def render(model: OpenModel) -> None:
    text.caption("A trace holds the history, its branches and your settings, but not the model.")
    download_button("Save trace", partial(exports.write_trace, model), "save_trace")
    if not model.source.has_file:
        text.caption("To open it later, you also need the model at step 0, from Download.")
        return
    openings: list[TraceOpening] = model.keep("trace openings", list)
    openings[:] = [each for each in openings if not (each.is_cancelled or each.task.done())]
    upload_box("Open a trace of this model", partial(_open, model, openings), "trace_upload")
    for opening in openings:
        _show_progress(opening)
        st.button("Cancel", key=f"cancel_trace_{id(opening)}", on_click=opening.cancel)


def _open(model: OpenModel, openings: list[TraceOpening], files: Files) -> None:
    for name, content in files.items():
        openings.append(TraceOpening(this_tab(), model, name, content[:]))
    model.changed()


@st.fragment(run_every=_LOOK_SECONDS)
def _show_progress(opening: TraceOpening) -> None:
    done, total = opening.done, opening.total
    words = f"Checked step {done:,} of {total:,}" if total else "Loading the model"
    st.progress(done / max(total, 1), words)

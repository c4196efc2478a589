"""The model as it is at this step, the picture on screen, and a report."""

from functools import partial

import streamlit as st

from engine.files import needs_external_data
from onnxstep.ui.state import exports
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.download import step_download_button

TITLE = "Download"
ORDER = 30


def render(model: OpenModel) -> None:
    write_model = partial(exports.write_model, model)
    step_download_button("Model at step", write_model, "download_model", shows_step=True)
    if needs_external_data(model.stepper.graph):
        text.caption("Its weights are external data, so it comes as a zip of two files.")
    with st.container(horizontal=True, wrap=False):
        for label, form in (("Picture: SVG", "svg"), ("DOT", "dot")):
            write = partial(exports.write_picture, model, form)
            step_download_button(label, write, f"download_{form}")
    step_download_button(
        "Report: every step",
        partial(exports.write_report, model),
        "download_report",
        "One HTML file that works offline, with each step's pictures, reasons and diffs.",
    )

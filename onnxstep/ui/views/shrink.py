"""The Shrink button, its progress, and what it made."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from engine.reduction import Reduction
from engine.reproduction import npz_bytes
from onnxstep.ui.state import exports
from onnxstep.ui.state.diagnosing import Shrinking
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.tab import this_tab
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.download import download_button, written
from onnxstep.wording.diagnosing import ops_left, reduction_line, revealed

_LOOK_SECONDS = 0.3
_ANONYMOUS = "Replace names, metadata, weights and inputs, where the fault survives that."


def show(model: OpenModel, fault: object, start: Callable[[], Reduction]) -> None:
    """What was made stays with the model for as long as `fault` is the same."""
    made: list[Shrinking] = model.latest(f"shrinking {type(fault)}", fault, list)
    if made and not made[0].task.done():
        _wait_for(made[0])
        return

    def begin() -> None:
        if not made or made[0].task.done():
            made[:] = [Shrinking(model, start, bool(st.session_state.get(key)))]

    key = f"anonymous {model.id}"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Shrink", on_click=begin, help="Find a few nodes that still have the fault.")
        st.checkbox("Anonymous", key=key, help=_ANONYMOUS)
    if made:
        made[0].task.result()
        _result(made[0])


@st.fragment(run_every=_LOOK_SECONDS)
def _wait_for(work: Shrinking) -> None:
    if work.task.done():
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Stop", on_click=work.stop, disabled=work.is_stopped, key="stop shrinking")
        text.caption(reduction_line(work.reduction) if work.reduction else "Finding the fault…")


def _result(work: Shrinking) -> None:
    if work.error or not (reduction := work.reduction):
        text.error(work.error)
        return
    text.say(
        text.tag("b", ops_left(reduction)), f": {reduction_line(reduction).replace('->', '→')}"
    )
    if work.is_stopped:
        text.warning("This is the smallest so far", ", and not anonymous" * work.is_anonymous, ".")
    elif words := revealed(reduction):
        text.warning(words)
    with st.container(horizontal=True, vertical_alignment="center"):
        download_button("Save model", partial(_write_model, reduction), "small_model")
        download_button("Save inputs", partial(_write_inputs, reduction), "small_inputs")
        if reduction.step_count:
            st.button("Open the steps", on_click=_open, args=(work,))


def _write_model(reduction: Reduction, folder: Path) -> Path:
    return exports.write_graph(reduction.best.graph, folder / "small.onnx")


def _write_inputs(reduction: Reduction, folder: Path) -> Path:
    return written(folder / "small.inputs.npz", npz_bytes(reduction.best.feeds))


def _open(work: Shrinking) -> None:
    tab, model = this_tab(), work.as_open_model()
    (tab.show if model in tab.workspace.models else tab.open)(model)
    tab.show_panel("Why it fired")
    tab.go_to_stepper_page()

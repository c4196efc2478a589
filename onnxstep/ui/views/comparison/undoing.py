"""Tick steps off, and see the error and the size of what is left."""

from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path

import streamlit as st

from engine.diff import Comparison
from engine.mending import Mended
from onnxstep.ui.state import exports
from onnxstep.ui.state.comparing import mending
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.changes import when_changed
from onnxstep.ui.widgets.download import download_button
from onnxstep.wording.comparing import error_text, place, size_text

_FEWEST_LISTED, _MOST_LISTED = 8, 60
_LOOK_SECONDS = 0.3


def show(model: OpenModel, comparison: Comparison) -> None:
    def tick(ids: set[int], is_ticked: bool) -> None:
        model.undone = model.undone | ids if is_ticked else model.undone - ids

    text.say(text.tag("b", "Undo steps. "), "The largest error comes first.")
    count = max(len(comparison.differing), _FEWEST_LISTED * comparison.is_lossy)
    listed = dict.fromkeys([*comparison.at_fault, *comparison.ranked[:count]][:_MOST_LISTED])
    with st.container(gap=None, height=260 if len(listed) > _FEWEST_LISTED else "content"):
        for each in listed:
            key, is_ticked = f"undo {model.id} {each.step.id}", each.step.id in model.undone
            st.session_state[key] = is_ticked
            where = text.label(place(each))
            st.checkbox(
                f"Step {each.step.number}, error {error_text(each.error)} {where}",
                key=key,
                on_change=when_changed(key, is_ticked, partial(tick, {each.step.id})),
            )
    if not (at_fault := {each.step.id for each in comparison.at_fault}) <= model.undone:
        st.button("Undo all that differ", on_click=tick, args=(at_fault, True))
    rows = [
        ("A", "0", size_text(comparison.a.weight_bytes), ""),
        (
            "B",
            error_text(comparison.error),
            size_text(comparison.b.weight_bytes),
            text.badge(comparison.outputs.verdict),
        ),
    ]
    task = mending(model) if model.undone else None
    mended = task.result() if task and wait([task], _LOOK_SECONDS).done else None
    if mended:
        numbers = error_text(mended.outputs.error), size_text(mended.graph.weight_bytes)
        rows.append(
            (f"B, {len(mended.undone):,} undone", *numbers, text.badge(mended.outputs.verdict))
        )
    text.table(rows, ("", "error of the outputs", "weights", ""))
    if mended and mended.runs:
        download_button("Download the mended model", partial(_write, model, mended), "mended")
    elif mended:
        text.warning(mended.outputs.reason)
    elif task:
        _wait_for(task)


@st.fragment(run_every=_LOOK_SECONDS)
def _wait_for(task: Future[Mended]) -> None:
    if task.done():
        st.rerun()
    text.caption("Running the mended model…")


def _write(model: OpenModel, mended: Mended, folder: Path) -> Path:
    return exports.write_graph(mended.graph, folder / f"{exports.stem(model)}_mended.onnx")

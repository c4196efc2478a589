"""Tick steps off, and see the error and the size of what is left."""

from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path

import streamlit as st

from engine.diff import Comparison, Finding
from engine.mending import Mended
from onnxstep.ui.state import exports
from onnxstep.ui.state.mending import known_effects, mending
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.views.comparison import budget
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.download import download_button
from onnxstep.ui.widgets.picker import Row, picker
from onnxstep.wording.accuracy import exclude_line
from onnxstep.wording.comparing import Effects, by_effect, error_text, place, size_text

_LOOK_SECONDS = 0.3


def show(model: OpenModel, comparison: Comparison) -> None:
    def tick(ids: set[int]) -> None:
        model.undone |= ids

    def toggle(id: str) -> None:
        model.undone ^= {int(id)}

    effects = known_effects(model)
    order = "The largest effect on the outputs" if effects else "The largest error"
    text.say(text.tag("b", "Undo steps. "), f"{order} comes first.")
    ticked = [each for each in comparison.findings if each.step.id in model.undone]
    listed = dict.fromkeys(
        [*comparison.at_fault, *by_effect(comparison, effects), *comparison.findings]
    )
    picker("undone", [_row(each, effects, each.step.id in model.undone) for each in listed], toggle)
    if not (at_fault := {each.step.id for each in comparison.at_fault}) <= model.undone:
        st.button("Undo all that differ", on_click=tick, args=(at_fault,))
    if comparison.is_lossy:
        budget.show(model, ticked)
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
    text.table(rows, ("", "error", "weights", "outputs"))
    if mended and mended.runs:
        download_button("Download the mended model", partial(_write, model, mended), "mended")
        if line := exclude_line(mended):
            st.code(line, language=None)
    elif mended:
        text.warning(mended.outputs.reason)
    elif task:
        _wait_for(task)


def _row(finding: Finding, effects: Effects, is_ticked: bool) -> Row:
    title = f"Step {finding.step.number}, error {error_text(finding.error)}"
    if finding in effects:
        title += f", effect {error_text(effects[finding])}"
    hint = "\n".join(
        [f"{finding.name} at {place(finding)}", *(n.text for n in finding.step.origin.notes)]
    )
    return Row(str(finding.step.id), title, place(finding), hint=hint, ticked=is_ticked)


@st.fragment(run_every=_LOOK_SECONDS)
def _wait_for(task: Future[Mended]) -> None:
    if task.done():
        st.rerun()
    text.caption("Running the mended model…")


def _write(model: OpenModel, mended: Mended, folder: Path) -> Path:
    return exports.write_graph(mended.graph, folder / f"{exports.stem(model)}_mended.onnx")

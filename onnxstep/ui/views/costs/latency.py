"""Latency on onnxruntime, measured on request."""

from __future__ import annotations

import os
from functools import partial

import streamlit as st

from engine.costs import Measurement
from engine.stepping import Step
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.changes import when_changed
from onnxstep.wording.timing import change, duration, setting, share


def measure_button(model: OpenModel, first: Step, second: Step) -> None:
    start = partial(model.measurements.start, first, second)
    st.button("Measure latency", key="measure_latency", on_click=start)


def threads_input(model: OpenModel) -> None:
    measurements = model.measurements
    st.session_state[key := f"threads {model.id}"] = measurements.threads
    st.selectbox(
        "Threads",
        range(1, (os.cpu_count() or 1) + 1),
        format_func=lambda number: text.count(number, "thread"),
        key=key,
        label_visibility="collapsed",
        width=140,
        on_change=when_changed(
            key, measurements.threads, partial(setattr, measurements, "threads")
        ),
    )


def show_latency(model: OpenModel, first: Step, second: Step, names: tuple[str, str]) -> None:
    if model.measurements.task(first, second) is None:
        text.caption(
            f"Runs {names[0]} and {names[1]} in turns on onnxruntime, with its own optimiser on "
            "and then off."
        )
    elif measured := awaited(model, first, second):
        _show_timings(measured, names)


def awaited(model: OpenModel, first: Step, second: Step) -> Measurement | None:
    """If it was asked for and is not there, this says why."""
    if (task := model.measurements.task(first, second)) is None:
        return None
    if not model.commands.arrives(task):
        text.pending("Measuring…")
        return None
    if isinstance(found := task.result(), Measurement):
        return found
    text.warning(str(found))
    return None


def show_share(model: OpenModel, step: Step) -> None:
    """Of the model's time, in the nodes that `step` rewrites."""
    if step.parent and (profile := model.measurements.profile_at(step.parent)):
        part = share(profile.share(step.patch.removed))
        text.say(
            f"The nodes that step {step.number} rewrites take ",
            text.tag("b", part),
            " of the model's time.",
        )
    elif step.parent:
        text.caption("Measure under Latency, to see what share of the time this step's nodes take.")


def _show_timings(measured: Measurement, names: tuple[str, str]) -> None:
    rows = [
        [
            ", ".join(filter(None, (optimiser, each.phase))),
            duration(each.before_ms),
            duration(each.after_ms),
            text.tag("b", change(each)),
        ]
        for optimiser, timings in (("on", measured.timings), ("off", measured.unoptimised))
        for each in timings
    ]
    text.table(rows, head=["onnxruntime's optimiser", *names, "change"])
    text.caption(
        f"Medians of {measured.timings[0].rounds} interleaved rounds, "
        f"on {setting(measured.timings)}. In brackets is the range that the noise allows."
    )

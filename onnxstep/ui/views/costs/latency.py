"""Latency on onnxruntime, measured on request."""

from __future__ import annotations

from concurrent.futures import Future
from functools import partial

import streamlit as st

from engine.costs import Spread, Timing, measure
from engine.stepping import Step
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.views.costs.estimates import ledger_of
from onnxstep.ui.widgets import text


def measure_button(model: OpenModel, first: Step, second: Step) -> None:
    if st.button("Measure latency", key="measure_latency"):
        work = partial(measure, model.stepper, first, second)
        task = model.commands.start(f"latency {first.id} {second.id}", work)
        _tasks(model)[first, second] = task


def show_latency(model: OpenModel, first: Step, second: Step, names: tuple[str, str]) -> None:
    if (task := _tasks(model).get((first, second))) is None:
        text.caption(
            f"Runs {names[0]} and {names[1]} in turns on onnxruntime, with its own optimiser off "
            "and then on."
        )
    elif model.commands.arrives(task):
        _show_timings(task.result(), names)
    else:
        text.pending("Measuring…")


def _tasks(model: OpenModel) -> dict[tuple[Step, Step], Future[list[Timing]]]:
    """Kept by the ledger, as other input settings make a new one."""
    return model.keep(("latency", ledger_of(model)), dict)


def _show_timings(timings: list[Timing], names: tuple[str, str]) -> None:
    rows = [
        [
            "on" if each.optimised else "off",
            _duration(Spread.of(each.first)),
            _duration(Spread.of(each.second)),
            _with_spread(each.speedup, 1, ".2f", "×"),
            text.tag("b", each.finding),
        ]
        for each in timings
    ]
    text.table(rows, head=["optimiser", *names, "speed-up", f"{names[1]} is"])
    rounds = " and ".join(str(len(each.first)) for each in timings)
    text.caption(
        f"With onnxruntime's own optimiser off and on: medians of {rounds} interleaved rounds, "
        f"the middle half in brackets. One CPU thread, input {timings[0].inputs}."
    )


def _duration(seconds: Spread) -> text.Html:
    scale, unit = (1e6, " µs") if seconds.median < 1e-3 else (1e3, " ms")
    return _with_spread(seconds, scale, ".1f" if seconds.median * scale >= 10 else ".2f", unit)


def _with_spread(spread: Spread, scale: float, form: str, unit: str) -> text.Html:
    low, median, high = (format(each * scale, form) for each in spread)
    return text.tag("span", f"{median}{unit} ", text.tag("span", f"({low}–{high})", kind="faint"))

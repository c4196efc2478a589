"""The plot of error over the steps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import streamlit as st

from engine import Verdict
from engine.check import Outcome
from engine.stepping import Step
from onnxstep.ui.widgets import text

_MOST_POINTS = 400
_EXACT, _BROKEN = 1e-12, 10.0  # where a log axis puts no error at all, and an infinite one
_SERIES = ["rewritten", "outputs"]
_COLOURS = ["#3f9bd6", "#e69f00"]


def error_over_steps(timeline: Sequence[Step], current: Step) -> None:
    local = _points(_SERIES[0], [(step, step.outcome) for step in timeline[1:]])
    whole = _points(_SERIES[1], [(step, step.outputs) for step in timeline[1:] if step.outputs])
    if not (local or whole):
        text.caption("No step has been checked yet.")
        return
    x = {
        "field": "step",
        "type": "quantitative",
        "title": None,
        "scale": {"domain": [0, timeline[-1].number], "nice": False},
        "axis": {"tickMinStep": 1, "format": "d", "tickCount": 5},
    }
    ticks = {
        "values": [_EXACT, 1e-9, 1e-6, 1e-3, 1],
        "labelExpr": f"datum.value <= {_EXACT} ? '0' : format(datum.value, '.0e')",
    }
    series = {
        "field": "at",
        "title": None,
        "legend": {"orient": "top", "offset": 2, "labelFontSize": 11, "columnPadding": 4},
    }
    encoding = {
        "x": x,
        "y": {
            "field": "height",
            "type": "quantitative",
            "title": None,
            "scale": {"type": "log", "domain": [_EXACT, _BROKEN], "nice": False},
            "axis": ticks,
        },
        "color": series | {"scale": {"domain": _SERIES, "range": _COLOURS}},
        "shape": series | {"scale": {"domain": _SERIES, "range": ["circle", "triangle-up"]}},
        "tooltip": [{"field": name} for name in ("step", "at", "error", "verdict")],
    }
    here = {"type": "rule", "color": "gray", "strokeDash": [3, 3]}
    layers = [
        {"data": {"values": [{"step": current.number}]}, "mark": here, "encoding": {"x": x}},
        {
            "data": {"values": local + whole},
            "mark": {"type": "point", "filled": True, "opacity": 0.85},
            "encoding": encoding,
        },
    ]
    st.vega_lite_chart(spec={"layer": layers}, height=170, width="stretch")


def _points(series: str, outcomes: Sequence[tuple[Step, Outcome]]) -> list[dict[str, Any]]:
    """Of a long history, the worst step of each stretch."""
    errors = [
        (_error(outcome), step.number, outcome.verdict)
        for step, outcome in outcomes
        if outcome.verdict is not Verdict.UNCHECKED
    ]
    stride = len(errors) // _MOST_POINTS + 1
    worst = (max(errors[start : start + stride]) for start in range(0, len(errors), stride))
    return [
        {
            "at": series,
            "step": number,
            "height": min(max(error, _EXACT), _BROKEN),
            "error": f"{error:.2g}",
            "verdict": str(verdict),
        }
        for error, number, verdict in worst
    ]


def _error(outcome: Outcome) -> float:
    if outcome.worst:
        return outcome.worst.max_rel
    return math.inf if outcome.verdict is Verdict.DIFFERS else 0.0

"""A plot of one step's error, from its own place down to the model's outputs."""

import math
from collections.abc import Sequence

import streamlit as st

from engine import Verdict
from engine.check import Difference
from engine.model import Node
from onnxstep.wording.terminal import printable

_COLOURS = {Verdict.IDENTICAL: "#009e73", Verdict.ROUNDING: "#0072b2", Verdict.DIFFERS: "#d55e00"}
_SHAPES = ("circle", "square", "triangle-up")
_WITHOUT_NUMBER = "split(datum.label, ' ')[1]"
_LEAST, _MOST = -10, 2  # powers of ten; no error at all lies below, and an infinite one above


def show_growth(growth: Sequence[tuple[Node, Difference]], height: int) -> None:
    points = [
        {
            "place": f"{index + 1} {node.kind}",
            "node": printable(node.label),
            "power": _power(difference.max_rel),
            "max |d|": difference.problem or f"{difference.max_abs:.3g}",
            "relative": f"{difference.max_rel:.3g}",
            "verdict": difference.verdict.value,
        }
        for index, (node, difference) in enumerate(growth)
    ]
    below, above = _LEAST - 2, _MOST + 2
    ticks = f"datum.value == {below} ? '0' : datum.value == {above} ? '∞' : '1e' + datum.value"
    x = {
        "field": "place",
        "sort": None,
        "title": "from the step to the outputs",
        "axis": {"labelAngle": 0, "labelOverlap": "greedy", "labelExpr": _WITHOUT_NUMBER},
    }
    y = {
        "field": "power",
        "type": "quantitative",
        "title": "relative error",
        "scale": {"domain": [below - 1, above + 1], "nice": False},
        "axis": {"values": list(range(below, above + 1, 4)), "labelExpr": ticks},
    }
    verdict = {"field": "verdict", "title": None}
    dots = {
        "mark": {"type": "point", "filled": True, "size": 90, "opacity": 1},
        "encoding": {
            "color": verdict | {"scale": {"domain": [*_COLOURS], "range": [*_COLOURS.values()]}},
            "shape": verdict | {"scale": {"domain": [*_COLOURS], "range": _SHAPES}},
            "tooltip": [{"field": name} for name in ("node", "max |d|", "relative", "verdict")],
        },
    }
    line = {"mark": {"type": "line", "color": "gray"}}
    st.vega_lite_chart(points, {"encoding": {"x": x, "y": y}, "layer": [line, dots]}, height=height)


def _power(error: float) -> float:
    if error == 0:
        return _LEAST - 2
    return min(max(math.log10(error), _LEAST), _MOST) if math.isfinite(error) else _MOST + 2

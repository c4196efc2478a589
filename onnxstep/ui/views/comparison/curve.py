"""The outputs' error against the size of the weights, for the models that a search has tried."""

import math
from collections.abc import Callable, Collection
from typing import Any

import streamlit as st

from engine.diff import Finding
from engine.mending import Search
from onnxstep.wording.accuracy import loss_text
from onnxstep.wording.comparing import size_text

_BLUE, _ORANGE = "#0072b2", "#d55e00"


def show_curve(
    search: Search,
    ticked: Collection[Finding],
    on_pick: Callable[[Collection[Finding]], object] | None = None,
    height: int = 210,
) -> None:
    budget = search.budget
    points = [each for each in search.curve if math.isfinite(each.loss)]
    if not points:
        return
    is_large = points[-1].weight_bytes >= 1e6
    rows = [
        {
            "index": index,
            "size": each.weight_bytes / (1e6 if is_large else 1e3),
            "loss": each.loss,
            "steps undone": len(each.chosen),
            "weights": size_text(each.weight_bytes),
            "outputs": loss_text(budget, each.loss),
            "ticked": each.chosen == set(ticked),
        }
        for index, each in enumerate(points)
    ]
    x = {"field": "size", "type": "quantitative", "scale": {"zero": False, "padding": 10}}
    x |= {"title": f"weights, in {'MB' if is_large else 'kB'}"}
    y = {"field": "loss", "type": "quantitative"}
    y |= {"title": "argmaxes that differ" if budget.is_top1 else "error of the outputs"}
    dots: dict[str, Any] = {
        "mark": {"type": "point", "filled": True, "opacity": 1},
        "encoding": {
            "color": {"condition": {"test": "datum.ticked", "value": _ORANGE}, "value": _BLUE},
            "size": {"condition": {"test": "datum.ticked", "value": 200}, "value": 70},
            "tooltip": [{"field": name} for name in ("steps undone", "weights", "outputs")],
        },
    }
    layers = [{"mark": {"type": "line", "color": "gray"}}, dots]
    if search.has_budget:
        limit = {"x": None, "y": {"datum": budget.most}}
        layers.insert(
            0, {"mark": {"type": "rule", "strokeDash": [4, 4], "color": "gray"}, "encoding": limit}
        )
    spec = {"data": {"values": rows}, "encoding": {"x": x, "y": y}, "layer": layers}
    if on_pick is None:
        st.vega_lite_chart(spec=spec, height=height)
        return
    dots["mark"]["cursor"] = "pointer"
    dots["params"] = [{"name": "model", "select": {"type": "point", "fields": ["index"]}}]
    key = f"curve {id(search)} {hash(frozenset(ticked))}"  # so that no old selection stays

    def pick() -> None:
        for each in st.session_state.get(key, {}).get("selection", {}).get("model", ()):
            on_pick(points[each["index"]].chosen)

    st.vega_lite_chart(spec=spec, height=height, key=key, on_select=pick)

"""Two branches of the history side by side: their steps, graphs and costs."""

from __future__ import annotations

import streamlit as st

from engine.costs import Parting, parting
from engine.draw import window_picture
from engine.stepping import Step
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.views.costs import estimates
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.graph_view import show_picture

NAMES = ("A", "B")

_MOST_LISTED = 200
_DRAWN_NODES = 60
_PANE = (450, 380)


def show_costs(model: OpenModel, first: Step, second: Step) -> None:
    ledger = estimates.ledger_of(model)
    rows = estimates.comparison(ledger.cost(first), ledger.cost(second))
    text.table(rows, head=["", *NAMES, "B against A"])


def show_side_by_side(model: OpenModel, first: Step, second: Step, height: int | str) -> None:
    """`height` is that of the graphs."""
    stepper, parted = model.stepper, parting(first, second)
    sides = zip(st.columns(2), NAMES, (first, second), parted[1:], strict=True)
    for column, name, end, own_steps in sides:
        graph = stepper.graph_at(end)
        made = (node.id for step in own_steps for node in step.patch.new_nodes)
        centre = next(filter(None, map(graph.nodes.get, made)), None)
        picture = window_picture(graph, centre, size=_DRAWN_NODES, pane=_PANE)
        with column:
            caption = f"{name}: {text.count(end.node_count, 'node')}"
            show_picture(
                picture,
                f"branch_{name}",
                height=height,
                captions=[caption],
                centre=centre.id if centre else None,
            )
            _list_steps(parted, own_steps)


def _list_steps(parted: Parting, steps: list[Step]) -> None:
    shared = parted.common.number
    rows: list[list[object]] = [[f"1–{shared}" if shared > 1 else 1, "in both", ""]] * bool(shared)
    rows += [[each.number, each.origin, text.badge(each.verdict)] for each in steps[:_MOST_LISTED]]
    text.table(rows)
    if len(steps) > _MOST_LISTED:
        text.caption(f"And {text.count(len(steps) - _MOST_LISTED, 'step')} more.")

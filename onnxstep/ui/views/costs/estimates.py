"""Estimated costs as tables, and as a plot over the history."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from engine import Stepper
from engine.costs import Cost, Ledger
from engine.stepping import Step
from onnxstep.markup.costs import assumptions
from onnxstep.markup.elements import percent, rounded
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.preparing import baseline_of
from onnxstep.ui.widgets import text

MEASURES = ("nodes", "parameters", "FLOPs", "bytes moved")  # the first fields of a Cost

_COLOURS = ["#0072b2", "#cc79a7", "#009e73", "#d55e00"]  # Okabe and Ito's
_DASHES = [[1, 0], [2, 3], [10, 3, 2, 3], [7, 4]]
_LEGEND = {"symbolType": "stroke", "symbolSize": 600, "rowPadding": 0, "clipHeight": 22}
_MOST_POINTS = 400


def ledger_of(model: OpenModel) -> Ledger:
    return _ledger(model.stepper, model.keep("ledger", list))


def is_ready(model: OpenModel) -> bool:
    """Making a ledger may run the model, so this has it made in the background."""
    stepper = model.stepper
    kept: list[Ledger] = model.keep("ledger", list)
    if kept and kept[0].is_for(stepper):
        return True
    if stepper.checker is None or baseline_of(model):
        model.commands.expect(model.commands.start("ledger", lambda: _ledger(stepper, kept)))
    return False


def _ledger(stepper: Stepper, kept: list[Ledger]) -> Ledger:
    if not (kept and kept[0].is_for(stepper)):
        kept[:] = [Ledger(stepper)]
    return kept[0]


def signed(number: int) -> str:
    return f"{'+' if number > 0 else '−'}{rounded(abs(number))}" if number else "0"


def comparison(first: Cost, second: Cost) -> list[list[str]]:
    """A row for each measure: its name, both values, and the change."""
    rows = zip(MEASURES, first, second, strict=False)
    return [[name, rounded(a), rounded(b), percent(a, b)] for name, a, b in rows]


def show_table(ledger: Ledger, step: Step) -> None:
    rows = comparison(ledger.cost(ledger.stepper.steps[0]), ledger.cost(step))
    changes = map(signed, ledger.change(step))
    text.table(
        ([*row, change] for row, change in zip(rows, changes, strict=False)),
        head=["", "original", "now", "in all", "this step"],
    )


def show_line(ledger: Ledger, step: Step) -> None:
    """The change since the original model, on one line."""
    rows = comparison(ledger.cost(ledger.stepper.steps[0]), ledger.cost(step))
    facts = (
        text.tag("span", f"{name} {now} ", text.tag("b", f"({change})"))
        for name, _, now, change in rows
    )
    st.html(text.tag("p", text.tag("span", "Costs now:"), *facts, kind="said cost-line"))


def show_assumptions(ledger: Ledger, *steps: Step) -> None:
    if notes := assumptions(ledger, *steps):
        text.caption(notes, " Set other sizes under Inputs." * bool(ledger.sizes.of_inputs))


def show_plot(ledger: Ledger, timeline: Sequence[Step], here: Step, height: int) -> None:
    """Each measure as a share of the original model's."""
    shown = {*timeline[:: len(timeline) // _MOST_POINTS + 1], timeline[-1], here}
    original = ledger.cost(timeline[0])
    points = [
        {
            "step": step.number,
            "rule": step.origin.name if step.parent else "",
            "measure": name,
            "amount": rounded(amount),
            "share": amount / first,
        }
        for step in timeline
        if step in shown
        for name, first, amount in zip(MEASURES, original, ledger.cost(step), strict=False)
        if first
    ]
    x = {
        "field": "step",
        "type": "quantitative",
        "axis": {"tickMinStep": 1, "format": "d", "titlePadding": 0},
    }
    y = {"field": "share", "type": "quantitative", "title": "of the original"}
    series = {"field": "measure", "title": None, "legend": _LEGEND}
    lines = {
        "mark": {"type": "line", "strokeWidth": 2.5, "point": {"opacity": 0, "size": 150}},
        "encoding": {
            "x": x,
            "y": y | {"scale": {"zero": False}, "axis": {"format": ".4~%", "tickCount": 4}},
            "color": series | {"scale": {"domain": MEASURES, "range": _COLOURS}},
            "strokeDash": series | {"scale": {"domain": MEASURES, "range": _DASHES}},
            "tooltip": [{"field": name} for name in ("step", "rule", "measure", "amount")],
        },
    }
    mark = {"mark": {"type": "rule", "color": "gray"}, "encoding": {"x": {"datum": here.number}}}
    st.vega_lite_chart(points, {"layer": [lines, mark]}, height=height)


def show_steps(ledger: Ledger, steps: Sequence[Step], height: int) -> None:
    """What each step added or saved."""
    rows = [
        {"step": step.number, "what": str(step.origin)}
        | dict(zip(MEASURES, ledger.change(step), strict=False))
        for step in steps
    ]
    columns = dict.fromkeys(MEASURES, st.column_config.NumberColumn(format="%+d"))
    st.dataframe(rows, height=height, hide_index=True, row_height=26, column_config=columns)

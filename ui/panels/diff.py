"""How far this step moved the values it rewrote, and how far the model's outputs have moved."""

from functools import partial

import streamlit as st

from engine import Verdict
from engine.check.compare import Difference, Outcome
from ui import charts, text
from ui.running import check_outputs
from ui.session import Session

TITLE = "Output diff"
ORDER = 20


def render(session: Session) -> None:
    step = session.stepper.current
    if step.parent is None:
        text.caption("Nothing has changed yet. Press Next to apply a step and compare the values.")
        return
    local, whole, over_steps = st.columns([5, 5, 4], gap="small")
    with local:
        show_outcome("Rewritten values", step.outcome)
    with whole:
        if step.outputs is None:
            work = partial(check_outputs, session.stepper, step)
            session.background.expect(session.background.start("outputs", work))
            text.pending("Running the whole model…")
        else:
            show_outcome("Model outputs", step.outputs)
    with over_steps:
        text.say(text.tag("b", "Relative error over the steps"))
        charts.error_over_steps(session.stepper.timeline(), step)


def show_outcome(title: str, outcome: Outcome) -> None:
    parts = [text.tag("p", text.tag("b", title), " ", text.badge(outcome.verdict), kind="said")]
    if outcome.reason and (outcome.verdict is not Verdict.DIFFERS or not _has_numbers(outcome)):
        parts.append(text.tag("p", outcome.reason, kind="said"))
    worst = outcome.worst
    if worst and _has_numbers(outcome):
        parts.append(text.table_of(_facts(worst)))
    elif worst and not worst.problem:
        parts.append(text.tag("p", _coverage(outcome), kind="said faint"))
    st.html(text.tag("div", *parts, kind="outcome"))


def _has_numbers(outcome: Outcome) -> bool:
    worst = outcome.worst
    return worst is not None and worst.verdict is not Verdict.IDENTICAL and not worst.problem


def _facts(worst: Difference) -> list[tuple[str, object]]:
    tolerance = f"{worst.absolute_tolerance:.2g} + {worst.relative_tolerance:.2g} × |before|"
    return [
        ("max error", f"{worst.max_abs:.2g} absolute, {worst.max_rel:.2g} relative"),
        ("tolerance", tolerance if worst.relative_tolerance else "none for this type"),
        ("worst element", text.code(f"{worst.value}{list(worst.worst_index)}")),
        ("before, after", f"{worst.worst_before!s} → {worst.worst_after!s}"),
        ("inputs", worst.inputs),
        ("errors by size", charts.histogram(worst)),
    ]


def _coverage(outcome: Outcome) -> str:
    elements = sum(each.size for each in outcome.differences)
    sets = dict.fromkeys(each.inputs for each in outcome.differences)
    equal = f"Max error 0, absolute and relative: {text.count(elements, 'element')} compared on"
    return "\n".join([equal, *sets])

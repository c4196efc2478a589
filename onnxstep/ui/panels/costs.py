"""Was it worth it? Estimates for every step, measured latency, and two branches compared."""

import streamlit as st

from engine.costs import branch_ends, parting
from engine.stepping import Step
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.views.costs import branches, estimates
from onnxstep.ui.views.costs.latency import measure_button, show_latency, show_share, threads_input
from onnxstep.ui.widgets import text

TITLE = "Costs"
ORDER = 70

_HEIGHT = 190


def render(model: OpenModel) -> None:
    if not estimates.is_ready(model):
        text.pending("Counting…")
        return
    with st.container(horizontal=True, wrap=False, key="costs"):
        view = st.radio(
            "View",
            _VIEWS,
            key="costs_view",
            label_visibility="collapsed",
            width=135,
            persist_state="session",
        )
        with st.container():
            _VIEWS[view](model)


def _totals(model: OpenModel) -> None:
    stepper, ledger = model.stepper, estimates.ledger_of(model)
    table, plot = st.container(key="stacks_costs").columns(2)
    with table:
        estimates.show_table(ledger, stepper.current)
        show_share(model, stepper.current)
        estimates.show_assumptions(ledger, stepper.steps[0], stepper.current)
    with plot:
        if len(timeline := stepper.timeline()) > 1:
            estimates.show_plot(ledger, timeline, stepper.current, _HEIGHT)
        else:
            text.caption("Take a step, and the costs are plotted here.")


def _each_step(model: OpenModel) -> None:
    if steps := model.stepper.timeline()[1:]:
        estimates.show_steps(estimates.ledger_of(model), steps, _HEIGHT)
    else:
        text.caption("Take a step, and what it saved is listed here.")


def _latency(model: OpenModel) -> None:
    original, step = model.stepper.steps[0], model.stepper.current
    if step is original:
        text.caption("Take a step first: the model is then timed against the original.")
    else:
        with st.container(horizontal=True):
            measure_button(model, original, step)
            threads_input(model)
        show_latency(model, original, step, ("the original", f"step {step.number}"))


def _two_branches(model: OpenModel) -> None:
    ends = branch_ends(model.stepper)
    if len(ends) < 2:
        text.caption(
            "The history has one branch. To start another, go back and pick a different match "
            "under Open matches."
        )
        return
    choice, costs = st.columns([3, 2], gap="medium")
    with choice:
        here = model.stepper.timeline()[-1]
        other = [end for end in ends if end is not here][-1]
        first, second = _choose(model, "A", ends, other), _choose(model, "B", ends, here)
        with st.container(horizontal=True):
            if st.button("Steps and graphs side by side", key="side_by_side"):
                _side_by_side(model, first, second)
            measure_button(model, first, second)
    with costs:
        branches.show_costs(model, first, second)
    show_latency(model, first, second, branches.NAMES)


def _choose(model: OpenModel, name: str, ends: list[Step], default: Step) -> Step:
    def describe(index: int) -> str:
        end = ends[index]
        partings = (parting(other, end) for other in ends if other is not end)
        if trial := next((each for each in model.stepper.trials if each.end == end.id), None):
            return f"{name}: {trial.choice}"
        first_own = max(partings, key=lambda each: each.common.number).second[0]
        return f"{name}: {text.count(end.number, 'step')}, parting at {first_own!r}"

    index = st.selectbox(
        f"Branch {name}",
        range(len(ends)),
        ends.index(default),
        format_func=describe,
        label_visibility="collapsed",
    )
    return ends[index]


@st.dialog("Two branches", width="large")
def _side_by_side(model: OpenModel, first: Step, second: Step) -> None:
    with model.turn():
        branches.show_costs(model, first, second)
        estimates.show_assumptions(estimates.ledger_of(model), first, second)
        branches.show_side_by_side(model, first, second, "max(320px, 100vh - 380px)")


_VIEWS = {
    "Totals": _totals,
    "Each step": _each_step,
    "Latency": _latency,
    "Two branches": _two_branches,
}

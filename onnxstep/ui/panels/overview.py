"""The run so far at a glance. Every part of it leads to a step, or to a remedy."""

from functools import partial

import streamlit as st

from engine.overview import Leftover, Path
from engine.stepping import forbidden_left
from onnxstep.markup.overview import Overview, overview
from onnxstep.ui.panels.whole_graph import open_module
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.overview import leftovers_of, modules_of
from onnxstep.ui.state.tab import this_tab
from onnxstep.ui.views import remedies
from onnxstep.ui.views.costs import estimates, latency
from onnxstep.ui.views.debugging.question import ask_about
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.components import mount

TITLE = "Overview"
ORDER = 15


def render(model: OpenModel) -> None:
    if (left := leftovers_of(model)) is None:
        text.pending("A run is going on." if model.running else "Looking at what is left…")
        return
    stepper = model.stepper
    last, path = stepper.current, set(stepper.current.path())
    left_out = [
        s
        for s in stepper.steps
        if s.fault and s.origin.place in stepper.agenda.left_out and s not in path
    ]
    ledger = estimates.ledger_of(model) if last.parent and estimates.is_ready(model) else None
    modules, outputs = modules_of(model), last.outputs if last.parent else None
    ids = {path: index for index, path in enumerate(modules.sizes)}
    _time_buttons(model)
    run = Overview(
        last,
        left_out,
        left,
        modules,
        ledger,
        outputs,
        partial(_module_link, ids),
        latency.awaited(model, stepper.steps[0], last),
        stepper.trials,
        lambda trial: f'href="#" data-command="trial {trial.end}"',
        forbidden_left(stepper),
    )
    page = overview(
        run, lambda step: f'href="#" data-command="step {step.id}"', partial(_buttons, model)
    )
    mount("linked", f"overview_{model.id}", str(page), partial(_obey, model, left))
    if last.parent and ledger is None:
        text.pending("Counting bytes and FLOPs…")
    elif last.ahead or not (last.parent or stepper.agenda.is_exhausted):
        text.caption("This covers the steps up to the current one. Run takes the rest.")


def _time_buttons(model: OpenModel) -> None:
    stepper = model.stepper
    with st.container(horizontal=True):
        st.button(
            "Measure the time",
            on_click=partial(model.measurements.start, stepper.steps[0], stepper.current),
            help="Time this model against the original, and see where the time goes.",
        )
        if not model.comparison:
            st.button(
                "Find the fastest",
                on_click=model.start_search,
                help="Run to the end, try other forms as branches, and keep those that are faster.",
            )


def _module_link(ids: dict[Path, int], path: Path, name: str) -> text.Html:
    command = f'data-command="module {ids[path]}" title="Open it in Whole graph"'
    return text.Html(f'<span role="link" tabindex="0" {command}>{text.escape(name)}</span>')


def _buttons(model: OpenModel, index: int, leftover: Leftover) -> text.Html:
    if leftover.is_open:
        return text.Html("")
    label = text.escape(remedies.label_of(model, leftover))
    remedy = label and f'<button class="remedy" data-command="remedy {index}">{label}</button>'
    return text.Html(f'{remedy}<button data-command="why {index}">Show why</button>')


def _obey(model: OpenModel, left: list[Leftover], command: str) -> None:
    kind, number = command.split()[0], int(command.split()[1])
    if kind == "step" and number < len(model.stepper.steps):
        model.goto(model.stepper.steps[number])
        this_tab().show_panel("Why it fired")
    elif kind == "trial" and number < len(model.stepper.steps):
        model.goto(model.stepper.steps[number])
    elif kind == "module" and number < len(paths := list(modules_of(model).sizes)):
        open_module(model, paths[number])
        this_tab().show_panel("Whole graph")
    elif kind == "remedy" and number < len(left):
        remedies.apply(model, left[number])
    elif kind == "why" and number < len(left):
        ask_about(model, left[number])
        this_tab().show_panel("Why not?")

"""Which step broke it? The first step at fault, how its error grows, and a reproduction."""

from dataclasses import dataclass, field
from functools import partial

import streamlit as st

from engine import Verdict
from engine.check import Difference, Outcome
from engine.model import Node
from engine.stepping import Step, error_growth
from engine.stepping import culprit as first_at_fault
from onnxstep.ui.state import exports
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.running import check_outputs, summary
from onnxstep.ui.views.debugging.growth import show_growth
from onnxstep.ui.views.debugging.widgets import jump
from onnxstep.ui.views.switch_off import switch_off_button
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.download import download_button
from onnxstep.wording.comparing import cure

TITLE = "What broke it?"
ORDER = 45

_PLOT_HEIGHT = 200
_MOST_OTHERS = 5


@dataclass(frozen=True)
class _Diagnosis:
    outputs: Outcome
    culprit: Step | None = None
    growth: list[tuple[Node, Difference]] = field(default_factory=list)


def render(model: OpenModel) -> None:
    stepper, step = model.stepper, model.stepper.current
    words, plot = st.columns(2)
    with words:
        diagnosis = _wait_for_diagnosis(model) if step.parent else None
        if step.parent is None:
            text.caption(
                "Take some steps. If they change the outputs, the one at fault shows here."
            )
        elif diagnosis:
            _tell(diagnosis, step)
            if model.comparison and model.comparison.passes_at_fault and diagnosis.culprit:
                said, what = cure(model.comparison)
                text.say(f"{said} ", text.code(what))
        culprit = diagnosis.culprit if diagnosis else None
        with st.container(horizontal=True):
            if culprit:
                jump(model, f"Go to step {culprit.number}", culprit, "blame_jump")
            if culprit and model.stepper.rules:
                st.button(
                    "Run on without it",
                    on_click=partial(_run_without, model, culprit),
                )
                switch_off_button(model, culprit.origin)
            for each in dict.fromkeys(filter(None, [culprit, step.parent and step])):
                _export_button(model, each)
        others = [s for s in stepper.steps if s.fault and s is not culprit]
        for other in others[:_MOST_OTHERS]:
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                jump(model, f"Step {other.number}", other, f"blame_other_{other.id}")
                text.caption(f"{other.origin} is at fault, elsewhere in the history")
    if diagnosis and diagnosis.growth:
        with plot:
            show_growth(diagnosis.growth, _PLOT_HEIGHT)


def _wait_for_diagnosis(model: OpenModel) -> _Diagnosis | None:
    step, commands = model.stepper.current, model.commands
    if model.running:
        text.caption("A run is going on.")
        return None
    key = (step, model.stepper.checker)
    work = partial(_diagnose, model, step)
    task = model.latest("diagnosis", key, lambda: commands.start(f"diagnose {hash(key)}", work))
    if not commands.arrives(task):
        text.pending("Comparing the model's outputs, and bisecting if they differ…")
        return None
    if task.result() is None:  # the user had moved on meanwhile
        model.keep("diagnosis", dict).clear()
        return _wait_for_diagnosis(model)
    return task.result()


def _diagnose(model: OpenModel, step: Step) -> _Diagnosis | None:
    outputs = check_outputs(model.stepper, model.commands, step)
    with model.turn() as stepper:
        if stepper.current is not step:
            return None
        culprit = first_at_fault(stepper)
        return _Diagnosis(outputs, culprit, error_growth(stepper, culprit) if culprit else [])


def _tell(diagnosis: _Diagnosis, step: Step) -> None:
    outputs, culprit = diagnosis.outputs, diagnosis.culprit
    said = f"The model's outputs after step {step.number}: {summary(outputs)}."
    if culprit:
        text.error(f"The first step at fault is {culprit!r}.")
        text.say(text.badge(culprit.verdict), " ", culprit.why)
        if culprit is not step or outputs.verdict is not Verdict.DIFFERS:
            text.caption(said)
    elif step.flaw and outputs.differs:
        text.error(said, " The fault is in B's file, and in none of the steps.")
    elif outputs.verdict is Verdict.DIFFERS:
        text.error(said, " No step can be blamed: the original does not match itself either.")
    elif outputs.verdict is Verdict.UNCHECKED:
        text.warning(said, " No step so far differs where it applies.")
    else:
        text.success("No step broke it. ", said)


def _run_without(model: OpenModel, culprit: Step) -> None:
    model.leave_out(culprit)
    model.start_run()


def _export_button(model: OpenModel, step: Step) -> None:
    download_button(
        f"Export step {step.number}",
        partial(exports.write_reproduction, model, step),
        "export_this" if step is model.stepper.current else "export_culprit",
        "A minimal reproduction: the models before and after, their inputs, and a script.",
    )

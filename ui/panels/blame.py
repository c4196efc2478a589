"""Which step broke it? The first step at fault, how its error grows, and a reproduction."""

from dataclasses import dataclass, field

import streamlit as st

from engine import Stepper, Verdict
from engine.check import Difference, Outcome
from engine.model import Node
from engine.reproduction import reproduction
from engine.stepping import Step, blame, error_growth
from ui import text
from ui.debugging.growth import show_growth
from ui.debugging.widgets import jump, latest
from ui.state.running import check_outputs, summary
from ui.state.session import Session
from ui.widgets.changes import for_this_model
from ui.widgets.download import download_button

TITLE = "What broke it?"
ORDER = 45

_PLOT_HEIGHT = 200
_MOST_OTHERS = 5


@dataclass(frozen=True)
class _Diagnosis:
    outputs: Outcome
    culprit: Step | None = None
    growth: list[tuple[Node, Difference]] = field(default_factory=list)


def render(session: Session) -> None:
    stepper, step = session.stepper, session.stepper.current
    words, plot = st.columns(2)
    with words:
        diagnosis = _wait_for_diagnosis(session) if step.parent else None
        if step.parent is None:
            text.caption(
                "Take some steps. If they change the outputs, the one at fault shows here."
            )
        elif diagnosis:
            _tell(diagnosis, step)
        culprit = diagnosis.culprit if diagnosis else None
        with st.container(horizontal=True):
            if culprit:
                jump(session, f"Go to step {culprit.number}", culprit, "blame_jump")
                st.button(
                    "Run on without it",
                    on_click=for_this_model(session, _run_without, session, culprit),
                )
            for each in dict.fromkeys(filter(None, [culprit, step.parent and step])):
                _export_button(session, each)
        others = [s for s in stepper.steps if s.verdict is Verdict.DIFFERS and s is not culprit]
        for other in others[:_MOST_OTHERS]:
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                jump(session, f"Step {other.number}", other, f"blame_other_{other.id}")
                text.caption(f"{other.origin} differs, elsewhere in the history")
    if diagnosis and diagnosis.growth:
        with plot:
            show_growth(diagnosis.growth, _PLOT_HEIGHT)


def _wait_for_diagnosis(session: Session) -> _Diagnosis | None:
    stepper, step, background = session.stepper, session.stepper.current, session.background
    if session.running:
        text.caption("A run is going on.")
        return None
    key = (step, stepper.checker)
    task = latest(
        session,
        "diagnosis",
        key,
        lambda: background.start(f"diagnose {hash(key)}", lambda: _diagnose(stepper, step)),
    )
    if not background.arrives(task):
        text.pending("Comparing the model's outputs, and bisecting if they differ…")
        return None
    if task.result() is None:  # the user had moved on meanwhile
        session.keep("diagnosis", dict).clear()
        return _wait_for_diagnosis(session)
    return task.result()


def _diagnose(stepper: Stepper, step: Step) -> _Diagnosis | None:
    outputs = check_outputs(stepper, step)
    with stepper.lock:
        if outputs is None or stepper.current is not step:
            return None
        differing = (each for each in step.path() if each.verdict is Verdict.DIFFERS)
        culprit = blame(stepper) or next(differing, None)
        return _Diagnosis(outputs, culprit, error_growth(stepper, culprit) if culprit else [])


def _tell(diagnosis: _Diagnosis, step: Step) -> None:
    outputs, culprit = diagnosis.outputs, diagnosis.culprit
    said = f"The model's outputs after step {step.number}: {summary(outputs)}."
    if culprit:
        text.error(f"The first step at fault is {culprit!r}.")
        text.say(text.badge(culprit.verdict), " ", culprit.outcome.reason)
        if culprit is not step or outputs.verdict is not Verdict.DIFFERS:
            text.caption(said)
    elif outputs.verdict is Verdict.DIFFERS:
        text.error(said, " No step can be blamed: the original does not match itself either.")
    elif outputs.verdict is Verdict.UNCHECKED:
        text.warning(said, " No step so far differs where it applies.")
    else:
        text.success("No step broke it. ", said)


def _run_without(session: Session, culprit: Step) -> None:
    assert culprit.parent and culprit.attempt
    with session.hold() as stepper:
        session.goto(culprit.parent)
        stepper.leave_out(culprit.attempt)
    session.start_run()


def _export_button(session: Session, step: Step) -> None:
    def archive() -> bytes:
        with session.hold() as stepper:
            return reproduction(stepper, step)

    download_button(
        f"Export step {step.number}",
        archive,
        f"step_{step.number}.zip",
        "application/zip",
        key=f"export_{step.id}",
        help="A minimal reproduction: the models before and after, their inputs, and a script.",
    )

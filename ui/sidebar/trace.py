"""Save the whole history as a trace, and open one."""

from dataclasses import replace
from pathlib import PurePath
from typing import IO

import streamlit as st

from engine import BadInput
from engine.excursion import Excursion
from engine.trace import ModelIdentity, identify, parse_trace, record, replay, trace_bytes
from rules.catalogue import RULES
from ui import text
from ui.state.running import Notice
from ui.state.session import Session
from ui.widgets.download import download_button

TITLE = "Trace"
ORDER = 90
FOLLOWS_STEP = False

_PROGRESS_UPDATES = 50
_PROBLEMS_SHOWN = 3


def render(session: Session) -> None:
    text.caption("A trace holds the history, its branches and your settings, but not the model.")
    name = f"{PurePath(session.name).stem}.trace.json"
    download_button("Save trace", lambda: _save(session), name, "application/json")
    if not session.source.has_file:
        text.caption("To open it later, you also need the model at step 0, from Download.")
        return
    opened = st.session_state.setdefault("traces_opened", 0)
    with st.container(key="trace_upload"):
        file = st.file_uploader("Open a trace of this model", key=f"trace_{opened}")
    if file:
        try:
            _open(session, file)
        except BadInput as error:
            session.notice = Notice("error", str(error))
        st.session_state.traces_opened += 1  # a new uploader, which is empty
        session.changed()


def _save(session: Session) -> bytes:
    with session.hold() as stepper:
        model = session.keep("identity", lambda: _identity(session))
        return trace_bytes(record(stepper, model, RULES, session.source.opset, session.equations))


def _identity(session: Session) -> ModelIdentity:
    if session.source.opset is not None:
        return identify(replace(session.source, opset=None).load(), session.name)
    with Excursion(session.stepper) as excursion:
        excursion.visit(session.stepper.steps[0])
        return identify(excursion.graph, session.name)


def _open(session: Session, file: IO[bytes]) -> None:
    """The history is rebuilt on a fresh graph, so a failure leaves the open one as it is."""
    file.seek(0)
    trace = parse_trace(file.read(), file.name)
    bar = st.progress(0.0, "Loading the model")

    def show(done: int, total: int) -> None:
        if done % (total // _PROGRESS_UPDATES + 1) == 0:
            bar.progress(done / total, f"Checking step {done:,} of {total:,}")

    graph = replace(session.source, opset=None).load()
    replayed = replay(
        graph, trace, RULES, [*session.file_rules, *session.given_rules], on_step=show
    )
    if trace.editor:
        session.equations, session.equation_rules = trace.editor, replayed.editor_rules
    session.replace_history(replayed.stepper, replace(session.source, opset=trace.opset))
    words = (
        f"Opened {file.name}: {text.count(len(replayed.stepper.steps) - 1, 'step')}, checked again."
    )
    if replayed.same_bytes:
        words += " The result is the same bytes as when it was saved."
    problems = replayed.problems[-_PROBLEMS_SHOWN:]
    session.notice = Notice("warning" if problems else "success", " ".join([words, *problems]))

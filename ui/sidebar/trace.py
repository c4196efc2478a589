"""Save the whole history as a trace, and open one."""

from dataclasses import replace
from pathlib import PurePath

import streamlit as st

from engine.trace import ModelIdentity, identify, record, trace_bytes
from rules.catalogue import RULES
from ui import parts, text
from ui.debugging.trace_opening import TraceOpening
from ui.state.session import Session
from ui.widgets.download import download_button

TITLE = "Trace"
ORDER = 90
FOLLOWS_STEP = False

_LOOK_SECONDS = 0.5


def render(session: Session) -> None:
    text.caption("A trace holds the history, its branches and your settings, but not the model.")
    name = f"{PurePath(session.name).stem}.trace.json"
    download_button("Save trace", lambda: _save(session), name, "application/json")
    if not session.source.has_file:
        text.caption("To open it later, you also need the model at step 0, from Download.")
        return
    openings: list[TraceOpening] = session.keep("trace opening", list)  # none, or one
    if openings and openings[0].is_called_off:
        openings.clear()
    if not openings:
        _ask_for_a_trace(session, openings)
    elif openings[0].task.done():
        openings.pop().finish(session)
    else:
        _show_progress(openings[0])
        st.button("Cancel", key="cancel_trace", on_click=openings[0].cancel)


def _ask_for_a_trace(session: Session, openings: list[TraceOpening]) -> None:
    opened = st.session_state.setdefault("traces_opened", 0)
    with st.container(key="trace_upload"):
        file = st.file_uploader("Open a trace of this model", key=f"trace_{opened}")
    if file:
        openings.append(TraceOpening(session, file.name, file.getvalue()))
        st.session_state.traces_opened += 1  # a new uploader, which is empty
        session.changed()


@st.fragment(run_every=_LOOK_SECONDS)
def _show_progress(opening: TraceOpening) -> None:
    if (opening.task.done() or opening.is_called_off) and parts.is_partial_run():
        st.rerun()
    done, total = opening.done, opening.total
    words = f"Checked step {done:,} of {total:,}" if total else "Loading the model"
    st.progress(done / max(total, 1), words)


def _save(session: Session) -> bytes:
    with session.hold() as stepper:
        model = session.keep("identity", lambda: _identity(session))
        return trace_bytes(record(stepper, model, RULES, session.source.opset, session.equations))


def _identity(session: Session) -> ModelIdentity:
    if session.source.opset is not None:
        return identify(replace(session.source, opset=None).load(), session.name)
    return identify(session.stepper.graph_at(session.stepper.steps[0]), session.name)

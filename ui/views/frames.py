"""A frame is all that the stepper view shows of one step: its numbers, verdict and picture.

The browser also gets the frames on either side, so Next and Back show theirs without waiting.
"""

from __future__ import annotations

from typing import Any

from engine.draw import Pane, Picture
from engine.rewrite import Attempt, RuleFault
from engine.stepping import Step
from onnxstep.wording.terminal import printable
from ui import text
from ui.state.preparing import foreseen
from ui.state.running import evidence, trouble
from ui.state.session import Session
from ui.state.shown import kept_picture, shown_attempt, shown_picture

Frame = dict[str, Any]


def current_frame(session: Session, pane: Pane) -> Frame:
    """Call this with the stepper held."""
    step = session.stepper.current
    frame = _frame(session, step, shown_picture(session, pane))
    if step.attempt:
        return frame | _verdict(step)
    if coming := shown_attempt(session):
        preview = {"verdictText": "preview", "evidence": "Next applies and checks it"}
        return frame | _place(coming) | preview
    if faulty := session.stepper.agenda.first():
        session.notice = session.notice or trouble(RuleFault(faulty))
        return frame | {"place": "The first rule to match is at fault."}
    return frame | {"place": "No chosen rule matches this model. Choose others under Rules."}


def running_frame(session: Session) -> Frame:
    """It has no picture, so the browser keeps the last one, and it needs no lock."""
    assert session.run
    frame = _frame(session, session.stepper.current, None)
    return frame | {"place": f"{printable(session.run.phase)}…", "progress": session.run.progress}


def neighbouring_frames(session: Session, pane: Pane) -> list[Frame]:
    """Those of the steps that Back and Next lead to, as far as they are ready."""
    stepper = session.stepper
    back, ahead = stepper.current.parent, stepper.current.ahead
    redone = ahead if ahead and ahead.attempt and ahead.attempt.rule in stepper.rules else None
    ready = [(step, kept_picture(session, step, pane)) for step in (back, redone) if step]
    if ahead is None and (coming := foreseen(session)):
        ready.append(coming)
    return [_frame(session, step, picture) | _verdict(step) for step, picture in ready if picture]


def _frame(session: Session, step: Step, picture: Picture | None) -> Frame:
    last = step
    while last.ahead:
        last = last.ahead
    first, nodes = session.stepper.steps[0], text.count(step.node_count, "node")
    return {
        "step": step.number,
        "last": last.number,
        "position": f"step {step.number:,} of {last.number:,}" if last.number else "no step yet",
        "nodes": f"{first.node_count:,} → {nodes}" if step.number else nodes,
        "panes": picture and picture.panes,
        "captions": picture and list(picture.scenes),
    }


def _place(attempt: Attempt) -> Frame:
    return {"rule": printable(attempt.rule.name), "place": printable(f"at {attempt.node.label}")}


def _verdict(step: Step) -> Frame:
    assert step.attempt
    return _place(step.attempt) | {
        "verdict": step.verdict,
        "verdictText": f"{text.VERDICT_SIGNS[step.verdict]} {step.verdict}",
        "evidence": printable(evidence(step.outcome)),
    }

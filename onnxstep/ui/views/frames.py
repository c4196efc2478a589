"""A frame is all that the stepper view shows of one step: its numbers, verdict and picture.

The browser also gets the frames on either side, so Next and Back show theirs without waiting.
"""

from __future__ import annotations

from typing import Any

from engine.draw import Pane, Picture
from engine.rewrite import RuleFault
from engine.stepping import Origin, Step
from onnxstep.ui.state.notice import trouble
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.running import evidence
from onnxstep.ui.state.shown import checked_coming_step, kept_picture, shown_picture, shown_step
from onnxstep.ui.widgets import text
from onnxstep.wording.terminal import printable

Frame = dict[str, Any]


def current_frame(model: OpenModel, pane: Pane) -> Frame:
    """Call this in the model's turn."""
    step = model.stepper.current
    frame = _frame(model, step, shown_picture(model, pane))
    if step.parent:
        return frame | _verdict(step)
    if coming := shown_step(model):
        preview = {"verdictText": "preview", "evidence": "Next applies and checks it"}
        return frame | _place(coming.origin) | preview
    if faulty := model.stepper.agenda.first():
        model.notice = model.notice or trouble(RuleFault(faulty))
        return frame | {"place": "The first rule to match is at fault."}
    return frame | {"place": "No chosen rule matches this model. Choose others under Rules."}


def running_frame(model: OpenModel) -> Frame:
    """It has no picture, so the browser keeps the last one, and it needs no turn."""
    assert model.run
    frame = _frame(model, model.stepper.current, None)
    return frame | {"place": f"{printable(model.run.phase)}…", "progress": model.run.progress}


def neighbouring_frames(model: OpenModel, pane: Pane) -> list[Frame]:
    """Those of the steps that Back and Next lead to, as far as they are ready."""
    steps = filter(None, (model.stepper.current.parent, checked_coming_step(model)))
    ready = [(step, kept_picture(model, step, pane)) for step in steps]
    return [_frame(model, step, picture) | _verdict(step) for step, picture in ready if picture]


def _frame(model: OpenModel, step: Step, picture: Picture | None) -> Frame:
    last = step
    while last.ahead:
        last = last.ahead
    first, nodes = model.stepper.steps[0], text.count(step.node_count, "node")
    return {
        "step": step.number,
        "last": last.number,
        "position": f"step {step.number:,} of {last.number:,}" if last.number else "no step yet",
        "nodes": f"{first.node_count:,} → {nodes}" if step.number else nodes,
        "panes": picture and picture.panes,
        "captions": picture and list(picture.scenes),
    }


def _place(origin: Origin) -> Frame:
    return {"rule": printable(origin.name), "place": printable(f"at {origin.node.label}")}


def _verdict(step: Step) -> Frame:
    return _place(step.origin) | {
        "verdict": step.verdict,
        "verdictText": f"{text.VERDICT_SIGNS[step.verdict]} {step.verdict}",
        "evidence": printable(evidence(step.outcome)),
    }

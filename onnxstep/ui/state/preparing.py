"""What is done in the background while the user reads a step, so that Next finds it ready."""

from __future__ import annotations

import time
from concurrent.futures import Future
from functools import partial

from engine.check import Baseline, Checker
from engine.draw import Pane
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.shown import coming_step, picture_of

_HEAD_START_SECONDS = 0.003  # for the picture that is on its way to the browser
_FIRST_PAINT_SECONDS = 0.25  # for a whole page


def baseline_of(model: OpenModel) -> Baseline | None:
    """The inputs that run, or None while they are being looked for."""
    checker = model.stepper.checker
    if checker is None:
        return None
    if not checker.has_started:
        work = partial(_find_inputs, checker)
        model.commands.expect(model.commands.start(f"baseline {id(checker)}", work))
        return None
    return checker.baseline


def prepare_beyond(model: OpenModel, direction: int, pane: Pane) -> Future[None]:
    """The user has just gone one way, and will likely go on."""
    step = model.stepper.current

    def work() -> None:
        time.sleep(_HEAD_START_SECONDS)
        with model.turn() as stepper:
            if stepper.current is not step or model.running:
                return
            beyond = coming_step(model) if direction > 0 else step.parent
            if beyond and beyond.parent:
                picture_of(model, beyond, pane)
                stepper.check_preview(beyond)

    return model.commands.start(f"beyond {step.id}", work)


def _find_inputs(checker: Checker) -> Baseline:
    time.sleep(_FIRST_PAINT_SECONDS)
    return checker.baseline

"""The open matches, without making the page wait for them."""

import time
from functools import partial

from engine.rewrite import Attempt
from onnxstep.ui.state.open_model import OpenModel

_SLICE_SECONDS = 0.004
_INLINE_SECONDS = 0.03
_HEAD_START_SECONDS = 0.3  # for the page that is on its way to the browser


def open_attempts(model: OpenModel) -> list[Attempt] | None:
    """Matches, and the attempts of faulty rules. None while they are being looked for."""
    agenda = model.stepper.agenda
    if agenda.catch_up(_INLINE_SECONDS):
        return agenda.all()
    model.commands.expect(model.commands.start("matches", partial(_find_all, model)))
    return None


def _find_all(model: OpenModel) -> None:
    time.sleep(_HEAD_START_SECONDS)
    with model.turn():
        while not model.stepper.agenda.catch_up(_SLICE_SECONDS):
            model.commands.give_way()

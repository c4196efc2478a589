"""The open matches, without making the page wait for them."""

import time
from functools import partial

from engine import Stepper
from engine.rewrite import Attempt
from ui.state.background import Background
from ui.state.session import Session

_SLICE_SECONDS = 0.004
_INLINE_SECONDS = 0.03
_HEAD_START_SECONDS = 0.3  # for the page that is on its way to the browser


def open_attempts(session: Session) -> list[Attempt] | None:
    """Matches, and the attempts of faulty rules. None while they are being looked for."""
    stepper, background = session.stepper, session.background
    if stepper.agenda.catch_up(_INLINE_SECONDS):
        return stepper.agenda.all()
    background.expect(background.start("matches", partial(_find_all, stepper, background)))
    return None


def _find_all(stepper: Stepper, background: Background) -> None:
    time.sleep(_HEAD_START_SECONDS)
    with stepper.lock:
        while not (stepper.agenda.catch_up(_SLICE_SECONDS) or background.is_closed):
            background.give_way()

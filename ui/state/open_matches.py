"""The open matches, without making the page wait for them."""

from functools import partial

from engine import Stepper
from engine.pattern.attempt import Attempt
from ui.state.background import Background
from ui.state.session import Session

_SLICE_SECONDS = 0.004
_INLINE_SECONDS = 0.03


def open_attempts(session: Session) -> list[Attempt] | None:
    """Matches, and the attempts of faulty rules. None while they are being looked for."""
    stepper, background = session.stepper, session.background
    if stepper.agenda.catch_up(_INLINE_SECONDS):
        return stepper.agenda.all()
    background.expect(background.start("matches", partial(_find_all, stepper, background)))
    return None


def _find_all(stepper: Stepper, background: Background) -> None:
    with stepper.lock:
        while not (stepper.agenda.catch_up(_SLICE_SECONDS) or background.is_closed):
            background.give_way()

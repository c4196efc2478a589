"""What is done in the background while the user reads a step, so that Next finds it ready."""

from __future__ import annotations

import time
from collections.abc import Hashable
from concurrent.futures import Future
from functools import partial

from engine import BadInput, Stepper
from engine.check import Baseline, Checker
from engine.draw import Pane, Picture
from engine.stepping import Origin, Step
from ui.state.session import Session
from ui.state.shown import kept_picture, picture_of, preview_of

_HEAD_START_SECONDS = 0.003  # for the picture that is on its way to the browser
_FIRST_PAINT_SECONDS = 0.25  # for a whole page

Foreseen = tuple[Step, Picture]  # a step that is checked and drawn, but not in the history


def baseline_of(session: Session) -> Baseline | None:
    """The inputs that run, or None while they are being looked for."""
    checker = session.stepper.checker
    if checker is None:
        return None
    if not checker.has_started:
        work = partial(_find_inputs, checker)
        session.background.expect(session.background.start(f"baseline {id(checker)}", work))
        return None
    return checker.baseline


def prepare_beyond(session: Session, direction: int, pane: Pane) -> Future[None]:
    """The user has just gone one way, and will likely go on."""
    stepper, step = session.stepper, session.stepper.current

    def work() -> None:
        time.sleep(_HEAD_START_SECONDS)
        with stepper.lock:
            if stepper is not session.stepper or stepper.current is not step or session.running:
                return
            beyond = step.ahead if direction > 0 else step.parent
            if beyond is None and direction > 0:
                _foresee(session, pane)
            elif beyond and beyond.attempt and not kept_picture(session, beyond, pane):
                picture_of(session, beyond, pane)

    return session.background.start(f"beyond {step.id}", work)


def foreseen(session: Session) -> Foreseen | None:
    """What Next would make of the first open match, if that is known already."""
    return session.keep("foreseen", dict[Hashable, Foreseen]).get(_circumstances(session.stepper))


def _foresee(session: Session, pane: Pane) -> None:
    stepper, here = session.stepper, session.stepper.current
    kept = session.keep("foreseen", dict[Hashable, Foreseen])
    kept.clear()
    try:
        if (match := stepper.next_match()) is None or match.patch is None:
            return
        outcome, picture = stepper.look_ahead(match), preview_of(session, match, pane)
    except BadInput:
        return  # a faulty rule is reported when the user gets there
    gone, new = (
        sum(not n.tensor for n in side) for side in (match.patch.removed, match.patch.added)
    )
    step = Step(
        here.original,
        -1,
        here,
        (match.patch, Origin.of(match)),
        outcome,
        here.node_count - gone + new,
        here.number + 1,
    )
    kept[_circumstances(stepper)] = step, picture


def _circumstances(stepper: Stepper) -> Hashable:
    return stepper.current, stepper.checker, stepper.agenda, len(stepper.agenda.left_out)


def _find_inputs(checker: Checker) -> Baseline:
    time.sleep(_FIRST_PAINT_SECONDS)
    return checker.baseline

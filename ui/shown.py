"""Which match is on screen, and its picture. Call these with the stepper held."""

from __future__ import annotations

from collections.abc import Hashable

from engine.draw import Picture, preview_picture, step_picture, window_picture
from engine.draw.typeset import HALF_PAGE, Pane
from engine.pattern.attempt import Attempt
from ui.session import Session

_KEPT_PICTURES = 32


def shown_attempt(session: Session) -> Attempt | None:
    """The current step's match or, before any step, the one that Next takes."""
    return session.stepper.current.attempt or coming_attempt(session)


def coming_attempt(session: Session) -> Attempt | None:
    stepper = session.stepper
    if stepper.current.ahead:
        return stepper.current.ahead.attempt
    attempt = stepper.agenda.first()
    return attempt if attempt and attempt.fired else None


def shown_picture(session: Session, ahead: bool = False, pane: Pane = HALF_PAGE) -> Picture:
    """The current step. With `ahead`, or before any step, a preview of the coming one."""
    graph, step = session.stepper.graph, session.stepper.current
    coming = coming_attempt(session) if ahead or not step.attempt else None
    pictures, key = _pictures(session), (step, pane, coming and (coming.rule, coming.place))
    if key in pictures:
        picture = pictures.pop(key)
    elif coming:
        picture = preview_picture(graph, coming, pane)
    else:
        picture = step_picture(graph, step.patch, pane) if step.attempt else window_picture(graph)
    pictures[key] = picture
    if len(pictures) > _KEPT_PICTURES:
        del pictures[next(iter(pictures))]
    return picture


def last_picture(session: Session) -> Picture | None:
    """What was shown last. This needs no lock, so it serves during a run."""
    return next(reversed(_pictures(session).values()), None)


def _pictures(session: Session) -> dict[Hashable, Picture]:
    return session.keep("pictures", dict)

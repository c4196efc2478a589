"""Which match is on screen, and its picture. Call these with the stepper held."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from engine.draw import HALF_PAGE, Pane, Picture, preview_picture, step_picture, window_picture
from engine.rewrite import Attempt
from engine.stepping import Step
from ui.state.session import Session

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


def shown_picture(session: Session, pane: Pane = HALF_PAGE) -> Picture:
    """The current step or, before any step, a preview of the coming one."""
    graph, step = session.stepper.graph, session.stepper.current
    if step.attempt:
        return picture_of(session, step, pane)
    if coming := coming_attempt(session):
        return preview_of(session, coming, pane)
    return _kept(session, "no match", lambda: window_picture(graph))


def preview_of(session: Session, match: Attempt, pane: Pane) -> Picture:
    """Once the match is applied, this is its step's picture."""
    graph, key = session.stepper.graph, _key(session.stepper.current, match, pane)
    return _kept(session, key, lambda: preview_picture(graph, match, pane))


def picture_of(session: Session, step: Step, pane: Pane) -> Picture:
    stepper, key = session.stepper, _key(step.parent, step.attempt, pane)
    return _kept(session, key, lambda: step_picture(stepper.graph_at(step), step.patch, pane))


def kept_picture(session: Session, step: Step, pane: Pane) -> Picture | None:
    return _pictures(session).get(_key(step.parent, step.attempt, pane))


def _key(before: Step | None, match: Attempt | None, pane: Pane) -> Hashable:
    return match and (before, match.rule, match.place, pane)


def _kept(session: Session, key: Hashable, draw: Callable[[], Picture]) -> Picture:
    pictures = _pictures(session)
    picture = pictures[key] = pictures.pop(key) if key in pictures else draw()
    if len(pictures) > _KEPT_PICTURES:
        del pictures[next(iter(pictures))]
    return picture


def _pictures(session: Session) -> dict[Hashable, Picture]:
    return session.keep("pictures", dict)

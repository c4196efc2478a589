"""The line between the stepper view's script and a session: commands in, frames out.

It does not go through Streamlit, whose page renders every widget several times for each click.
"""

from __future__ import annotations

import itertools
import secrets
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from engine.draw import HALF_PAGE, Pane
from onnxstep.wording.terminal import printable
from ui.state.preparing import baseline_of, prepare_beyond
from ui.state.running import Notice
from ui.state.session import Session
from ui.views import frames

_QUICK_RUN_SECONDS = 0.3
_MOST_NEW_STEPS = 100  # for one command; a held key sends the next one soon enough
_IGNORE_THE_SELECTION = ("Why it fired", "Output diff", "Rule", "Costs")

_by_token: WeakValueDictionary[str, Channel] = WeakValueDictionary()


@dataclass(eq=False)
class Channel:
    """Only the tab that shows the session knows the token."""

    session: Session
    pane: Pane = HALF_PAGE  # the size that pictures are typeset for
    most: int | None = None  # the last step that may be reached

    def __post_init__(self) -> None:
        self.stepper = self.session.stepper
        self.token = secrets.token_urlsafe()
        self._serials = itertools.count()
        _by_token[self.token] = self

    def obey(self, kind: str, number: int) -> None:
        """`number` is a step's, or for "select" a node's. A "poll" changes nothing."""
        session = self.session
        session.browser_is_ahead |= kind != "poll"
        if kind in ("step", "jump") and not session.running:
            with session.hold():
                self._move(number, is_jump=kind == "jump")
        elif kind == "select":
            session.selected_node = number
            if session.panel in _IGNORE_THE_SELECTION:
                session.show_panel("Node")
        elif kind == "skip" and session.notice and session.notice.fault:
            session.skip(session.notice.fault)
        elif kind == "run" and (here := self.stepper.current.number) != self.most:
            session.start_run(self.most and self.most - here)
        elif kind == "stop":
            session.stop_run()
        if kind in ("run", "stop") and session.run:
            session.background.arrives(session.run.task, _QUICK_RUN_SECONDS)

    def news(self) -> dict[str, Any]:
        """All that the view shows. Of two, the one with the higher serial is the later."""
        session, serial = self.session, next(self._serials)
        session.catch_up()
        if running := session.running:
            frame, neighbours = frames.running_frame(session), []
        else:
            with session.hold():
                frame = frames.current_frame(session, self.pane)
                neighbours = frames.neighbouring_frames(session, self.pane)
        notice = session.notice or _why_unchecked(session)
        return {
            "token": self.token,
            "serial": serial,
            "frame": frame,
            "neighbours": neighbours,
            "running": running,
            "nothingLeft": self.stepper.agenda.is_exhausted,
            "notice": printable(notice.text) if notice else "",
            "noticeKind": notice.kind if notice else "",
            "canSkip": bool(notice and notice.fault),
            "most": self.most,
            "selected": session.selected_node,
            "unsettled": not running and (session.browser_is_ahead or session.needs_redraw),
            "expecting": session.background.is_awaited,
        }

    def _move(self, wanted: int, is_jump: bool) -> None:
        here = self.stepper.current.number
        reach = len(self.stepper.steps) + _MOST_NEW_STEPS
        wanted = min(wanted, reach if self.most is None else self.most)
        if wanted != here:
            self.session.go_to_number(wanted, redo_any=is_jump)
            if not is_jump:
                prepare_beyond(self.session, wanted - here, self.pane)


def channel_of(session: Session) -> Channel:
    return session.keep("channel", lambda: Channel(session))


def answer(token: str, kind: str, number: int) -> dict[str, Any] | None:
    """None if the command is meant for a model that is no longer on show."""
    channel = _by_token.get(token)
    if not (channel and channel.session.is_open and channel.session.stepper is channel.stepper):
        return None
    channel.obey(kind, number)
    return channel.news()


def _why_unchecked(session: Session) -> Notice | None:
    baseline = baseline_of(session)
    if baseline and baseline.problem:
        return Notice("warning", f"{baseline.problem.rstrip('.')}. Stepping works all the same.")
    return None

"""The buttons, the verdict and the two panes. The stepper page and the lessons both show this."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import streamlit as st

from engine.draw.typeset import HALF_PAGE, Pane
from ui import parts, widgets
from ui.graph_view import assets
from ui.state.preparing import baseline_of, prepare_beyond
from ui.state.running import Notice
from ui.state.session import Session
from ui.terminal import printable
from ui.views import frames

_VIEW = "step"
_QUICK_RUN_SECONDS = 0.3
_IGNORE_THE_SELECTION = ("Why it fired", "Output diff", "Rule", "Costs")


@dataclass(frozen=True)
class _Options:
    key: str
    height: int | str
    most: int | None
    can_run: bool
    whole_page: bool
    pane: Pane


def render(
    session: Session,
    *,
    key: str = "stepper",
    height: int | str = "var(--panes-height)",
    most: int | None = None,
    can_run: bool = True,
    pane: Pane = HALF_PAGE,
    whole_page: bool = True,
) -> None:
    """Stepping redraws only this view. The page is run again once the user rests on a step.

    `height` is that of the panes, `pane` the size that a picture is typeset for, and `most` the
    last step that may be reached.
    Without `whole_page`, only the page's `parts.follower`s are run again.
    """
    session.catch_up()
    session.drawn = session.state
    _view(session, _Options(key, height, most, can_run, whole_page, pane))


@st.fragment(key=_VIEW)
def _view(session: Session, options: _Options) -> None:
    session.catch_up()
    unsettled = session.state != session.drawn and not session.running
    if session.running:
        frame, neighbours = frames.running_frame(session), []
    else:
        with session.hold():
            frame = frames.current_frame(session, options.pane)
            neighbours = frames.neighbouring_frames(session, options.pane)
    notice = session.notice or _why_unchecked(session)
    data = {
        "key": options.key,
        "frame": frame,
        "neighbours": neighbours,
        "running": session.running,
        "notice": printable(notice.text) if notice else "",
        "noticeKind": notice.kind if notice else "",
        "canSkip": bool(notice and notice.fault),
        "canRun": options.can_run,
        "most": options.most,
        "height": f"{options.height}px" if isinstance(options.height, int) else options.height,
        "selected": session.selected_node,
        "answered": session.answered,
        "unsettled": unsettled,
        "expecting": session.background.is_awaited,
    }
    obey = partial(_obey, session, options)
    widgets.mount("controls", f"{options.key}_controls", data, obey, prelude=_panes_script)


@cache
def _panes_script() -> str:
    return f"const PANES_CSS = {json.dumps(assets.panes_css())};\n{assets.panes_script()}"


def _why_unchecked(session: Session) -> Notice | None:
    baseline = baseline_of(session)
    if baseline and baseline.problem:
        return Notice("warning", f"{baseline.problem.rstrip('.')}. Stepping works all the same.")
    return None


def _obey(session: Session, options: _Options, command: dict[str, Any]) -> None:
    """Streamlit may merge commands and deliver only the last, so each names the wanted step."""
    kind, here = command["kind"], session.stepper.current.number
    if "id" in command and command["id"] == session.answered:
        return
    session.answered = command.get("id", session.answered)
    wanted = command.get("step", here)
    wanted = wanted if options.most is None else min(wanted, options.most)
    if wanted != here and not session.running and kind != "stop":
        session.go_to_number(wanted, redo_any=kind == "jump")
        if kind == "step":
            prepare_beyond(session, wanted - here, options.pane)
    if kind == "select":
        session.selected_node = command["node"]
        if st.session_state.get("panel") in _IGNORE_THE_SELECTION:
            session.show_panel("Node")
    elif kind == "skip" and session.notice and session.notice.fault:
        session.skip(session.notice.fault)
    elif kind == "run" and wanted != options.most:
        session.start_run(options.most and options.most - wanted)
    elif kind == "stop":
        session.stop_run()
    elif kind == "settle" and parts.is_partial_run():  # else it came along with a full run
        session.drawn = session.state
        st.rerun("app" if options.whole_page else [_VIEW, parts.FOLLOWERS])
    if kind in ("run", "stop") and session.run:
        session.background.arrives(session.run.task, _QUICK_RUN_SECONDS)

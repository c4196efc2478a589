"""The buttons, the verdict and the two panes. The stepper page and the lessons both show this."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import streamlit as st

from engine.draw.typeset import HALF_PAGE, Pane
from engine.stepper import RuleFault
from ui import parts, text, widgets
from ui.graph_view import show_picture
from ui.preparing import baseline_of, look_ahead
from ui.running import Notice, evidence, trouble
from ui.session import Session
from ui.shown import last_picture, shown_attempt, shown_picture
from ui.terminal import printable

_VIEW = "step"
_QUICK_RUN_SECONDS = 0.3


@dataclass(frozen=True)
class _Options:
    key: str
    height: int | str
    most: int | None
    can_run: bool
    whole_page: bool
    conceal: str
    pane: Pane


def render(
    session: Session,
    *,
    key: str = "stepper",
    height: int | str = "var(--panes-height)",
    most: int | None = None,
    can_run: bool = True,
    conceal: str = "",
    pane: Pane = HALF_PAGE,
    whole_page: bool = True,
) -> None:
    """Stepping redraws only this view. The page is run again once the user rests on a step.

    `height` is that of the panes, `pane` the size that a picture is typeset for, and `most` the
    last step that may be reached. With `conceal`, the panes show the graph before the coming step,
    and this text in place of its result.
    Without `whole_page`, only the page's `parts.follower`s are run again.
    """
    session.catch_up()
    session.drawn = session.state
    _view(session, _Options(key, height, most, can_run, whole_page, conceal, pane))


@st.fragment(key=_VIEW)
def _view(session: Session, options: _Options) -> None:
    session.catch_up()
    key = f"{options.key}_controls"
    if session.running:
        data, picture = _position(session) | _progress(session), last_picture(session)
    else:
        with session.hold():
            data = _position(session) | ({} if options.conceal else _headline(session))
            picture = shown_picture(session, bool(options.conceal), options.pane)
    notice = session.notice or _why_unchecked(session)
    data |= {
        "notice": printable(notice.text) if notice else "",
        "noticeKind": notice.kind if notice else "",
        "canSkip": bool(notice and notice.fault),
        "expecting": session.background.is_awaited,
        "most": options.most,
        "canRun": options.can_run,
        "answered": st.session_state.get(f"{key}_answered"),
        "unsettled": session.state != session.drawn and not session.running,
    }
    widgets.mount("controls", key, data, lambda command: _obey(session, options, command))
    if picture:
        show_picture(
            picture,
            f"{options.key}_panes",
            height=options.height,
            selected=session.selected_node,
            on_click=lambda node: setattr(session, "selected_node", node),
            conceal_after=options.conceal,
        )


def _why_unchecked(session: Session) -> Notice | None:
    baseline = baseline_of(session)
    if baseline and baseline.problem:
        return Notice("warning", f"{baseline.problem} Stepping works all the same.")
    return None


def _obey(session: Session, options: _Options, command: dict[str, Any]) -> None:
    kind, here = command["kind"], session.stepper.current.number
    if "id" in command:
        st.session_state[f"{options.key}_controls_answered"] = command["id"]
    if kind in ("step", "jump", "run") and command["step"] != here and not session.running:
        most = command["step"] if options.most is None else options.most
        session.go_to_number(min(command["step"], most), redo_any=kind == "jump")
    if kind == "step":
        look_ahead(session)
    if kind == "run" and (options.most is None or here < options.most):
        session.start_run(options.most and options.most - session.stepper.current.number)
    if kind == "skip" and session.notice and session.notice.fault:
        session.skip(session.notice.fault)
    if kind == "stop":
        session.stop_run()
    if kind in ("run", "stop") and session.run:
        session.background.arrives(session.run.task, _QUICK_RUN_SECONDS)
    if kind == "settle":
        session.drawn = session.state
        st.rerun("app" if options.whole_page else [_VIEW, parts.FOLLOWERS])


def _position(session: Session) -> dict[str, Any]:
    first, step = session.stepper.steps[0], session.stepper.current
    last = step
    while last.ahead:
        last = last.ahead
    nodes = text.count(step.node_count, "node")
    return {
        "step": step.number,
        "last": last.number,
        "position": f"step {step.number:,} of {last.number:,}" if last.number else "no step yet",
        "nodes": f"{first.node_count:,} → {nodes}" if step.number else nodes,
        "running": session.running,
        "progress": 0,
        **dict.fromkeys(("rule", "place", "verdict", "verdictText", "evidence"), ""),
    }


def _progress(session: Session) -> dict[str, Any]:
    assert session.run
    return {"place": f"{session.run.phase}…", "progress": session.run.progress}


def _headline(session: Session) -> dict[str, Any]:
    step, attempt = session.stepper.current, shown_attempt(session)
    if attempt is None and (faulty := session.stepper.agenda.first()):
        session.notice = session.notice or trouble(RuleFault(faulty))
        return {"place": "The first rule to match is at fault."}
    if attempt is None:
        return {"place": "No chosen rule matches this model. Choose others under Rules."}
    where = {"rule": printable(attempt.rule.name), "place": printable(f"at {attempt.node.label}")}
    if step.attempt is None:
        return where | {"verdictText": "preview", "evidence": "Next applies and checks it"}
    return where | {
        "verdict": step.verdict,
        "verdictText": f"{text.VERDICT_SIGNS[step.verdict]} {step.verdict}",
        "evidence": printable(evidence(step.outcome)),
    }

"""The buttons, the verdict and the two panes. The stepper page and the lessons both show this."""

from __future__ import annotations

import json
from functools import cache, partial
from typing import Any

import streamlit as st

from engine.draw import HALF_PAGE, Pane
from onnxstep.markup import assets
from ui import parts, widgets
from ui.state.session import Session
from ui.views.channel import channel_of

_VIEW = "step"


def render(
    session: Session,
    *,
    key: str = "stepper",
    height: str = "var(--panes-height)",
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
    channel = channel_of(session)
    channel.pane, channel.most = pane, most
    session.catch_up()
    session.note_drawn()
    _view(session, {"key": key, "height": height, "canRun": can_run}, whole_page)


@st.fragment(key=_VIEW)
def _view(session: Session, looks: dict[str, Any], whole_page: bool) -> None:
    data = {"looks": looks, "news": channel_of(session).news()}
    settle = partial(_settle, session, whole_page)
    widgets.mount("controls", f"{looks['key']}_controls", data, settle, prelude=_prelude)


def _settle(session: Session, whole_page: bool, _: object) -> None:
    if parts.is_partial_run():  # else it came along with a full run
        session.note_drawn()
        st.rerun("app" if whole_page else [_VIEW, parts.FOLLOWERS])


@cache
def _prelude() -> str:
    css = f"const PANES_CSS = {json.dumps(assets.panes_css())};\n"
    return css + assets.panes_script() + widgets.script("channel") + widgets.script("download")

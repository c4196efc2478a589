"""The buttons, the verdict and the two panes. The stepper page and the lessons both show this."""

from __future__ import annotations

import json
from functools import cache, partial
from typing import Any

import streamlit as st

from engine.draw import HALF_PAGE, Pane
from onnxstep.markup import assets
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.tab import Tab
from onnxstep.ui.views import parts
from onnxstep.ui.views.channel import Channel
from onnxstep.ui.widgets.components import mount, script

_VIEW = "step"


def render(
    tab: Tab,
    model: OpenModel,
    *,
    is_main: bool = False,
    height: str = "var(--panes-height)",
    most: int | None = None,
    pane: Pane = HALF_PAGE,
) -> None:
    """Stepping redraws only this view. The page is run again once the user rests on a step.

    `height` is that of the panes, `pane` the size that a picture is typeset for, and `most` the
    last step that may be reached.
    """
    channel: Channel | None = st.session_state.get("channel")
    if channel is None or channel.model is not model:
        channel = st.session_state.channel = Channel(tab, model, is_main)
    channel.pane, channel.most = pane, most
    channel.catch_up()
    tab.note_drawn(model)
    _view(channel, {"key": "stepper" if is_main else "lesson", "height": height, "canRun": is_main})


@st.fragment(key=_VIEW)
def _view(channel: Channel, looks: dict[str, Any]) -> None:
    data = {"looks": looks, "news": channel.news()}
    mount("controls", f"{looks['key']}_controls", data, partial(_settle, channel), _prelude)


def _settle(channel: Channel, _: object) -> None:
    """After a mere step on the stepper page, only its `parts.follower`s need drawing again."""
    tab, model = channel.tab, channel.model
    if not channel.is_main or tab.is_outdated(model):
        st.rerun()
    tab.note_drawn(model)
    st.rerun([_VIEW, parts.FOLLOWERS])


@cache
def _prelude() -> str:
    css = f"const PANES_CSS = {json.dumps(assets.panes_css())};\n"
    return css + assets.panes_script() + script("channel") + script("address")

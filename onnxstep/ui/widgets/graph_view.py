"""Show a picture in one pane or two, with shared pan and zoom, and report clicks on its nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from engine.draw import Picture
from onnxstep.markup import assets


def show_picture(
    picture: Picture,
    key: str,
    *,
    height: int | str = 360,
    captions: Sequence[str] | None = None,
    selected: int | None = None,
    centre: int | None = None,
    on_click: Callable[[int], object] | None = None,
    reveal: bool = False,
) -> None:
    """`height` is in pixels, or any CSS length. `selected` and `centre` are ids of graph nodes.

    A picture that is too large to read when it is fitted opens at `centre`, or at what changed.
    `on_click` is called with a node's id before the script runs again.
    With `reveal`, the page scrolls to the picture when it first appears.
    """

    def clicked() -> None:
        node = st.session_state[key].get("clicked")
        if on_click and isinstance(node, int):
            on_click(node)

    _component()(
        key=key,
        data={
            "panes": picture.panes,
            "captions": list(picture.scenes if captions is None else captions),
            "height": f"{height}px" if isinstance(height, int) else height,
            "selected": selected,
            "reveal": reveal,
            "centre": centre,
            "clickable": on_click is not None,
        },
        on_clicked_change=clicked,
    )


def _component() -> Callable[..., Any]:
    # Components are registered with the running server, of which tests start several.
    script, css = _sources()
    return st.components.v2.component("onnxstep_graph_view", js=script, css=css)


@cache
def _sources() -> tuple[str, str]:
    component = Path(__file__).with_name("graph_view.js").read_text(encoding="utf-8")
    return assets.panes_script() + component, assets.panes_css()

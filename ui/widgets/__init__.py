"""Small components of our own. Each is a script and a style sheet in this folder."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st


def mount(name: str, key: str, data: Any, on_command: Callable[[Any], None]) -> None:
    """Show the component `name`. What its script sends as `command` goes to `on_command`."""

    def receive() -> None:
        if command := st.session_state[key].get("command"):
            on_command(command)

    _component(name)(key=key, data=data, on_command_change=receive)


@cache
def _component(name: str) -> Callable[..., Any]:
    script = Path(__file__).with_name(f"{name}.js").read_text(encoding="utf-8")
    return st.components.v2.component(f"onnxstep_{name}", js=script, isolate_styles=False)

"""Small components of our own. Each is a script in this folder; app/style.css styles them."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st


def mount(
    name: str,
    key: str,
    data: Any,
    on_command: Callable[[Any], None] | None = None,
    prelude: Callable[[], str] = str,
) -> None:
    """Show the component `name`. What its script sends as `command` goes to `on_command`.

    `prelude` gives code that the script builds on.
    """

    def receive() -> None:
        # Between two fragment runs Streamlit may have dropped the key. The script then asks again.
        if on_command and (command := st.session_state.get(key, {}).get("command")):
            on_command(command)

    _component(name, prelude)(key=key, data=data, on_command_change=receive)


def script(name: str) -> str:
    return Path(__file__).with_name(f"{name}.js").read_text(encoding="utf-8")


@cache
def _component(name: str, prelude: Callable[[], str]) -> Callable[..., Any]:
    code = prelude() + script(name)
    return st.components.v2.component(f"onnxstep_{name}", js=code, isolate_styles=False)

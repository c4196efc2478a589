"""Callbacks that ignore what is left over from the page before a redraw."""

from collections.abc import Callable
from typing import Any

import streamlit as st


def when_changed(key: str, shown: object, act: Callable[[Any], object]) -> Callable[[], None]:
    """An `on_change` that gives `act` the widget's value, unless that is still `shown`.

    A click that crosses a redraw carries the values of widgets that have gone since. Streamlit has
    forgotten those values, takes them for changes, and calls the old callbacks.
    """

    def callback() -> None:
        if (value := st.session_state.get(key, shown)) != shown:
            act(value)

    return callback

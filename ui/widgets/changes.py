"""Callbacks that ignore what is left over from the page before a redraw."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from ui.state.session import Session


def when_changed(key: str, shown: object, act: Callable[[Any], object]) -> Callable[[], None]:
    """An `on_change` that gives `act` the widget's value, unless that is still `shown`.

    A click that crosses a redraw carries the values of widgets that have gone since. Streamlit has
    forgotten those values, takes them for changes, and calls the old callbacks.
    """

    def callback() -> None:
        if (value := st.session_state.get(key, shown)) != shown:
            act(value)

    return callback


def for_this_model(session: Session, act: Callable[..., object], *args: Any) -> Callable[[], None]:
    """An `on_click` that does nothing once another model is open.

    The old buttons can be clicked until the browser has the new page.
    """
    stepper = session.stepper

    def callback() -> None:
        if session.is_open and session.stepper is stepper:
            act(*args)

    return callback

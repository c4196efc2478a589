"""Hear of a text while it is being typed, so that a reload does not lose it."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

import streamlit as st

from onnxstep.ui.widgets.components import mount

MOST_BYTES = 2**20

LISTENERS: WeakValueDictionary[str, Listener] = WeakValueDictionary()


@dataclass
class Listener:
    hear: Callable[[str], object]
    token: str = field(default_factory=secrets.token_urlsafe)


def listen_to(box: str, hear: Callable[[str], object]) -> None:
    """`box` is the key of a text area, of letters, digits and `_`."""
    listener = st.session_state.setdefault(f"listener {box}", Listener(hear))
    LISTENERS[listener.token] = listener
    mount("drafts", "drafts", {"box": box, "token": listener.token})

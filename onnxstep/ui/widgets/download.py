"""A download that is made on the click, into a file from which it is streamed."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakValueDictionary

import streamlit as st

from onnxstep.ui.widgets.components import mount

Write = Callable[[Path], Path]  # given an empty folder, it writes the file and says which it is

OFFERS: WeakValueDictionary[str, Offer] = WeakValueDictionary()


@dataclass
class Offer:
    """It keeps its token over redraws, so no click can fall between two of them."""

    write: Write
    token: str = field(default_factory=secrets.token_urlsafe)


def download_button(
    label: str, write: Write, key: str, hint: str = "", shows_step: bool = False
) -> None:
    """With `shows_step`, the label ends in the number of the step that is on screen."""
    offer = st.session_state.setdefault(f"offer {key}", Offer(write))
    offer.write, OFFERS[offer.token] = write, offer
    mount("download", key, {"label": label, "token": offer.token, "hint": hint, "step": shows_step})


def written(path: Path, content: bytes | str) -> Path:
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path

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
WriteAt = Callable[[int, Path], Path]  # the same, after the id of the step on screen

OFFERS: WeakValueDictionary[str, Offer] = WeakValueDictionary()


@dataclass
class Offer:
    """It keeps its token over redraws, so no click can fall between two of them."""

    write: WriteAt
    token: str = field(default_factory=secrets.token_urlsafe)


def download_button(label: str, write: Write, key: str, hint: str = "") -> None:
    step_download_button(label, lambda _, folder: write(folder), key, hint)


def step_download_button(
    label: str, write: WriteAt, key: str, hint: str = "", shows_step: bool = False
) -> None:
    """For a file of the step that is on screen. With `shows_step`, its number ends the label."""
    offer = st.session_state.setdefault(f"offer {key}", Offer(write))
    offer.write, OFFERS[offer.token] = write, offer
    mount("download", key, {"label": label, "token": offer.token, "hint": hint, "step": shows_step})


def written(path: Path, content: bytes | str) -> Path:
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path

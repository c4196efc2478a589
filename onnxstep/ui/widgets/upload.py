"""Files that go straight to disk, through a route of our own, and are then mapped into memory."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from mmap import mmap
from weakref import WeakValueDictionary

import streamlit as st

from onnxstep.ui.widgets.components import mount

Files = dict[str, mmap | bytes]

INBOXES: WeakValueDictionary[str, Inbox] = WeakValueDictionary()


@dataclass
class Inbox:
    token: str = field(default_factory=secrets.token_urlsafe)
    arriving: Files = field(default_factory=dict)  # those of one choice that have come so far
    complete: list[Files] = field(default_factory=list)
    taken: int = 0

    def put(self, name: str, content: mmap | bytes, index: int, count: int) -> None:
        self.arriving = (self.arriving if index else {}) | {name: content}
        if index == count - 1:
            self.complete.append(self.arriving)
            self.arriving = {}


def most_megabytes() -> int:
    return int(st.get_option("server.maxUploadSize"))


def upload_box(
    label: str, on_files: Callable[[Files], object], key: str, hint: str = "", several: bool = False
) -> None:
    inbox: Inbox = st.session_state.setdefault(f"inbox {key}", Inbox())
    INBOXES[inbox.token] = inbox

    def take(_: object = None) -> None:
        while inbox.complete:
            inbox.taken += 1
            on_files(inbox.complete.pop(0))

    take()  # Streamlit may have dropped the message that they have come
    data = {"label": label, "hint": hint, "several": several, "megabytes": most_megabytes()}
    mount("upload", key, data | {"token": inbox.token, "taken": inbox.taken}, take)

"""A download that is made on the click."""

import threading
from collections.abc import Callable
from typing import Any
from uuid import uuid4

import streamlit as st
from streamlit import runtime

_FETCH_SECONDS = 30.0


def download_button(
    label: str, make: Callable[[], bytes | str], name: str, mime: str, **options: Any
) -> None:
    def kept() -> bytes:
        made = make()
        data = made.encode() if isinstance(made, str) else made
        _keep_a_while(data, name, mime)
        return data

    st.download_button(label, kept, name, mime, on_click="ignore", **options)


def _keep_a_while(data: bytes, name: str, mime: str) -> None:
    """Streamlit drops the file after two script runs in any tab, whether it was fetched or not."""
    files, place = runtime.get_instance().media_file_mgr, uuid4().hex
    files.add(data, mime, place, name, is_for_static_download=True)
    release = threading.Timer(_FETCH_SECONDS, files.add, (b"", mime, place))
    release.daemon = True
    release.start()

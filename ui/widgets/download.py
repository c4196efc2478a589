"""A download that is made on the click."""

import threading
import time
from collections.abc import Callable
from typing import Any
from uuid import uuid4

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import add_script_run_ctx, get_script_run_ctx

_FETCH_SECONDS = 30.0


def download_button(
    label: str, make: Callable[[], bytes | str], name: str, mime: str, **options: Any
) -> None:
    context = get_script_run_ctx()

    def kept() -> bytes:
        made = make()
        data = made.encode() if isinstance(made, str) else made
        is_kept = threading.Event()
        keeper = threading.Thread(target=_keep, args=(data, name, mime, is_kept), daemon=True)
        add_script_run_ctx(keeper, context).start()
        is_kept.wait(_FETCH_SECONDS)
        return data

    st.download_button(label, kept, name, mime, on_click="ignore", **options)


def _keep(data: bytes, name: str, mime: str, is_kept: threading.Event) -> None:
    """Streamlit drops the file after two script runs in any tab, whether it was fetched or not."""
    files, place = runtime.get_instance().media_file_mgr, uuid4().hex
    files.add(data, mime, place, name, is_for_static_download=True)
    is_kept.set()
    time.sleep(_FETCH_SECONDS)
    files.add(b"", mime, place)

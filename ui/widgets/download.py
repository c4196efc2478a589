"""A download that is made on the click."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from ui.widgets import lingering


def download_button(
    label: str, make: Callable[[], bytes | str], name: str, mime: str, **options: Any
) -> None:
    def kept() -> bytes:
        made = make()
        data = made.encode() if isinstance(made, str) else made
        lingering.keep_file(data, name, mime)
        return data

    st.download_button(label, kept, name, mime, on_click="ignore", **options)
    lingering.keep_buttons()

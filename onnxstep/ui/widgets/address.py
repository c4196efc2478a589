"""The address bar says where the user is, so that a link or a reload leads back there."""

import secrets
from urllib.parse import urlencode

import streamlit as st

from onnxstep.ui.widgets.components import mount


def read(name: str) -> str | None:
    return st.query_params.get(name)


def read_number(name: str) -> int | None:
    """None unless the address has a plain number there."""
    value = read(name) or ""
    return int(value) if value.isdecimal() and len(value) < 10 else None


def write(**place: object) -> None:
    """Replace the whole query. What is None or empty is left out."""
    wanted = {name: str(value) for name, value in place.items() if value not in (None, "")}
    if wanted != st.query_params.to_dict():
        st.query_params.from_dict(wanted)


def visit(query: str, trip: str) -> None:
    """Go to the first page. However often the page is drawn, each `trip` is made once."""
    mount("navigate", "navigate", {"url": f"./?{query}", "trip": trip, "replace": False})


def redirect(page: str, /, **place: str) -> None:
    """Put another address in place of this one, so that the browser's Back passes over it."""
    url = f"./{page}?{urlencode(place)}".rstrip("?")
    mount("navigate", "redirect", {"url": url, "trip": secrets.token_hex(4), "replace": True})

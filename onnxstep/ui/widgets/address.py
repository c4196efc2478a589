"""The address bar says where the user is, so that a link or a reload leads back there."""

import streamlit as st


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

"""Give memory back when tabs close.

Streamlit drops a closed tab's state only when some other tab closes later, and a history is full
of cycles, which Python frees only now and then.
"""

from __future__ import annotations

import asyncio
import ctypes
import gc
import sys
import threading
import time
from dataclasses import dataclass

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import ScriptRunContext, get_script_run_ctx

from ui.state.session import Session

_LOOK_SECONDS = 0.5
_TIDY_SECONDS = 2.0  # for a put-away model's background work to notice


@dataclass
class _Tab:
    session: Session
    context: ScriptRunContext
    last_connected: float


_tabs: dict[str, _Tab] = {}
_untidy = threading.Event()


def watch(session: Session) -> None:
    """Close `session` once its tab has been gone for too long to reconnect."""
    if context := get_script_run_ctx():
        _tabs[context.session_id] = _Tab(session, context, time.monotonic())


def tidy_soon() -> None:
    """A model has been put away."""
    _untidy.set()


async def keep_tidy() -> None:
    """On the server's event loop, which alone may close Streamlit's sessions."""
    # Just before Streamlit's own time is up: after that it keeps the tab, but cannot find it.
    grace = st.get_option("server.disconnectedSessionTTL") - 2 * _LOOK_SECONDS
    collect_at = None
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        _close_the_absent(grace)
        if _untidy.is_set():
            _untidy.clear()
            collect_at = collect_at or time.monotonic() + _TIDY_SECONDS
        if collect_at and time.monotonic() > collect_at:
            collect_at = None
            _collect()


def _close_the_absent(grace: float) -> None:
    server, now = runtime.get_instance(), time.monotonic()
    for id, tab in list(_tabs.items()):
        if server.is_active_session(id):
            tab.last_connected = now
        elif now - tab.last_connected > grace:
            del _tabs[id]
            tab.session.close()
            server.close_session(id)
            # Streamlit's loop keeps the last tab that it served, whose callbacks hold a model.
            tab.context.fragment_storage.clear()
            tab.context.session_state._state.__init__()  # type: ignore[misc]
            tidy_soon()


def _collect() -> None:
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)

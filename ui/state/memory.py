"""Give memory back when tabs close.

Streamlit drops a closed tab's state only when some other tab closes later, and a history is full
of cycles, which Python frees only now and then.
"""

from __future__ import annotations

import asyncio
import ctypes
import gc
import math
import sys
import time
from dataclasses import dataclass

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import ScriptRunContext, get_script_run_ctx

from ui.state.session import Session
from ui.widgets.lingering import LINGER_SECONDS

_LOOK_SECONDS = 0.5
# Background work needs a moment to notice that its model has gone, and download buttons linger.
_COLLECT_AFTER_SECONDS = (2, LINGER_SECONDS + 5)


@dataclass
class _Tab:
    session: Session
    context: ScriptRunContext
    last_connected: float


_tabs: dict[str, _Tab] = {}
_collections: set[int] = set()  # the seconds at which one is due


def watch(session: Session) -> None:
    """Close `session` once its tab has been gone for too long to reconnect."""
    if context := get_script_run_ctx():
        _tabs[context.session_id] = _Tab(session, context, time.monotonic())


def tidy_soon() -> None:
    """A model has been put away."""
    _collections.update(math.ceil(time.monotonic() + wait) for wait in _COLLECT_AFTER_SECONDS)


async def keep_tidy() -> None:
    """On the server's event loop, which alone may close Streamlit's sessions."""
    # Just before Streamlit's own time is up: after that it keeps the tab, but cannot find it.
    grace = st.get_option("server.disconnectedSessionTTL") - 2 * _LOOK_SECONDS
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        _close_the_absent(grace)
        if due := {second for second in _collections.copy() if second <= time.monotonic()}:
            _collections.difference_update(due)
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
    runtime.get_instance().media_file_mgr.remove_orphaned_files()
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)

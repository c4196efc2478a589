"""Give memory back when tabs close.

Streamlit drops a closed tab's state only when some other tab closes later, and a history is full
of cycles, which Python frees only now and then.
"""

from __future__ import annotations

import ctypes
import gc
import sys
import threading
import time
from functools import cache

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx

from ui.state.session import Session

_LOOK_SECONDS = 2.0

_tabs: dict[str, tuple[Session, float]] = {}  # with the time at which each was last connected
_untidy = threading.Event()


def watch(session: Session) -> None:
    """Close `session` once its tab has been gone for too long to reconnect."""
    if (context := get_script_run_ctx()) and runtime.exists():
        _tabs[context.session_id] = session, time.monotonic()
        _start_watching()


def tidy_soon() -> None:
    """A model has been put away."""
    _untidy.set()


@cache
def _start_watching() -> None:
    grace = st.get_option("server.disconnectedSessionTTL")
    threading.Thread(target=_watch, args=(runtime.get_instance(), grace), daemon=True).start()


def _watch(server: runtime.Runtime, grace: float) -> None:
    while True:
        time.sleep(_LOOK_SECONDS)
        _close_the_absent(server, grace)
        if _untidy.is_set():
            _untidy.clear()
            gc.collect()
            if sys.platform == "linux" and (
                trim := getattr(ctypes.CDLL(None), "malloc_trim", None)
            ):
                trim(0)


def _close_the_absent(server: runtime.Runtime, grace: float) -> None:
    now = time.monotonic()
    for id, (session, seen) in list(_tabs.items()):
        if server.is_active_session(id):
            _tabs[id] = session, now
        elif now - seen > grace:
            del _tabs[id]
            session.close()
            tidy_soon()

"""Stop a user's Python that does not end. It runs in any thread, so a signal would not reach it."""

from __future__ import annotations

import ctypes
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import TypeVar

T = TypeVar("T")

_TICK_SECONDS = 0.2
_deadlines: dict[int, float] = {}  # by thread
_lock = threading.Lock()


class OutOfTime(BaseException):
    """It is no Exception, so that the code which it stops is unlikely to catch it."""


def within(seconds: float, call: Callable[[], T]) -> T:
    """Raises OutOfTime from the line that `call` has reached after `seconds`."""
    thread = threading.get_ident()
    if thread in _deadlines:
        return call()
    _start_watching()
    try:
        try:
            _deadlines[thread] = time.monotonic() + seconds
            return call()
        finally:
            _forget(thread)
    finally:
        _forget(thread)  # again, as the first may be where OutOfTime arrived


def _forget(thread: int) -> None:
    with _lock:
        _deadlines.pop(thread, None)


@cache
def _start_watching() -> None:
    threading.Thread(target=_watch, daemon=True).start()


def _watch() -> None:
    raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
    while True:
        time.sleep(_TICK_SECONDS)
        with _lock:
            for thread, deadline in _deadlines.copy().items():
                if time.monotonic() > deadline:
                    raise_in(ctypes.c_ulong(thread), ctypes.py_object(OutOfTime))

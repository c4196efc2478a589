"""Slow work runs on threads, and gives the stepper up whenever the page wants it."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from engine import Stepper

T = TypeVar("T")


class Background:
    """The work that goes on for one stepper while the page stays responsive."""

    def __init__(self, stepper: Stepper) -> None:
        self.is_closed = False  # its stepper has been put away
        self._lock = stepper.lock
        self._wanting: list[None] = []  # a counter that needs no lock of its own
        self._starting = threading.Lock()
        self._tasks: dict[str, Future[Any]] = {}
        self._awaited: set[Future[Any]] = set()

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Take the stepper's lock, ahead of any background work."""
        self._wanting.append(None)
        try:
            with self._lock:
                yield
        finally:
            self._wanting.pop()

    def give_way(self) -> None:
        """For a task that holds the lock: let others in. Python's locks do not take turns."""
        self._lock.release()
        while self._wanting:
            time.sleep(0.005)
        self._lock.acquire()

    def start(self, name: str, work: Callable[[], T]) -> Future[T]:
        """Start `work`, unless a task of this name is still going."""
        with self._starting:
            self._tasks = {key: task for key, task in self._tasks.items() if not task.done()}
            if name not in self._tasks:
                future = self._tasks[name] = Future()
                threading.Thread(target=_complete, args=(future, work), daemon=True).start()
            return self._tasks[name]

    def arrives(self, task: Future[Any], seconds: float = 0.05) -> bool:
        """Whether `task` ends within `seconds`. If not, show `text.pending` in its place."""
        if wait([task], seconds).done:
            task.result()
            return True
        self.expect(task)
        return False

    def expect(self, task: Future[Any]) -> None:
        """Have the page drawn again once `task` has ended."""
        self._awaited.add(task)

    @property
    def is_awaited(self) -> bool:
        return bool(self._awaited)

    def collect(self) -> bool:
        """Whether something that the page was waiting for has arrived since the last call."""
        arrived = [task for task in self._awaited.copy() if task.done()]
        self._awaited.difference_update(arrived)
        for task in arrived:
            task.result()  # a failure must show, or the page would start the task again for ever
        return bool(arrived)


def _complete(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)

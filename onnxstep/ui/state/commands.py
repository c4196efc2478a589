"""One queue for each open model. Clicks, panels and background work take their turns in it."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")


class CommandQueue:
    """A command runs on the thread that brought it, once all earlier ones have ended."""

    def __init__(self) -> None:
        self._threads: deque[int] = deque()  # the first one has its turn
        self._moved_up = threading.Condition()
        self._tasks: dict[str, Future[Any]] = {}
        self._awaited: set[Future[Any]] = set()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """A command may call other commands, which are then part of its turn."""
        with self._moved_up:
            is_nested = self._is_my_turn()
        if is_nested:
            yield
            return
        self._join()
        try:
            yield
        finally:
            self._leave()

    def give_way(self) -> None:
        """For a long command: go to the end of the queue."""
        self._leave()
        self._join()

    def _is_my_turn(self) -> bool:
        return bool(self._threads) and self._threads[0] == threading.get_ident()

    def _join(self) -> None:
        with self._moved_up:
            self._threads.append(threading.get_ident())
            self._moved_up.wait_for(self._is_my_turn)

    def _leave(self) -> None:
        with self._moved_up:
            self._threads.popleft()
            self._moved_up.notify_all()

    def start(self, name: str, work: Callable[[], T]) -> Future[T]:
        """Start `work` in the background, unless a task of this name is still going.

        It takes a `turn` for whatever it does with the stepper.
        """
        with self._moved_up:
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

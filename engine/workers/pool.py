"""Workers of one kind. A lost one is simply replaced."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast
from weakref import WeakSet

from engine.workers.worker import Worker, WorkerLost

_MOST_WORKERS = max(4, os.cpu_count() or 1)
_POOLS: WeakSet[Pool] = WeakSet()


def renew_workers() -> None:
    for pool in list(_POOLS):
        pool.renew()


class Pool:
    """Workers that all threads share. They keep nothing of one borrower for the next."""

    def __init__(self, functions: Path, size: int = _MOST_WORKERS) -> None:
        self.functions = functions
        self.start: Callable[[Path], Any] = Worker
        self.idle: list[Worker] = []
        self._places = threading.Semaphore(size)
        self._last = threading.local()
        _POOLS.add(self)

    def renew(self) -> None:
        """Replace the idle workers by one. Only so do their libraries give all memory back."""
        stopped = 0
        with contextlib.suppress(IndexError):
            while True:
                self.idle.pop().stop()
                stopped += 1
        if stopped:
            self.idle.append(self.start(self.functions))

    def warm_up(self) -> None:
        """Start a worker now, so that it is ready when it is needed."""
        with self.borrow():
            pass

    @contextlib.contextmanager
    def borrow(self) -> Iterator[Worker]:
        with self._places:
            worker = self._last.worker = self._take()
            try:
                yield worker
            finally:
                if worker.alive:
                    self.idle.append(worker)

    def call(self, function: str, *arguments: Any, seconds: float) -> Any:
        """Call a function in any worker. A crash may be an accident, so it gets a second try."""
        try:
            with self.borrow() as worker:
                return worker.call(function, *arguments, seconds=seconds)
        except WorkerLost as lost:
            if lost.timed_out:
                raise
        with self.borrow() as worker:
            return worker.call(function, *arguments, seconds=seconds)

    def _take(self) -> Worker:
        """A thread gets its last worker if it can, since that has the sessions that it reuses."""
        with contextlib.suppress(AttributeError, ValueError):
            if (worker := self._last.worker).alive:
                self.idle.remove(worker)
                return cast(Worker, worker)
        with contextlib.suppress(IndexError):
            while not (worker := self.idle.pop()).alive:
                worker.stop()
            return worker
        return cast(Worker, self.start(self.functions))

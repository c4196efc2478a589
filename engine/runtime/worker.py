"""Processes for work that may crash, hang or hold the GIL. A lost one is simply replaced."""

from __future__ import annotations

import contextlib
import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

_SERVE = Path(__file__).with_name("serve.py")
_START_SECONDS = 30.0
_PIPE_BYTES = 2**18
_SETTINGS = {
    "OPENBLAS_NUM_THREADS": "1",
    # glibc would hand each large tensor back to the system, and fault the next one in anew.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # large pages, and so far fewer faults
}


class WorkerError(Exception):
    """The function raised."""


class WorkerLost(WorkerError):
    """The process died, or was ended for taking too long."""

    def __init__(self, message: str, timed_out: bool) -> None:
        super().__init__(message)
        self.timed_out = timed_out


class Worker:
    """One process, which serves the functions of the file `functions`."""

    def __init__(self, functions: Path) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(_SERVE), str(functions)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pipesize=_PIPE_BYTES,
            env=os.environ | _SETTINGS,
        )
        self._deadline = math.inf
        self._grace = _START_SECONDS
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def call(self, function: str, *arguments: Any, seconds: float) -> Any:
        assert self.process.stdin and self.process.stdout
        self._deadline = time.monotonic() + seconds + self._grace
        try:
            pickle.dump((function, arguments), self.process.stdin, protocol=5)
            self.process.stdin.flush()
            succeeded, reply = pickle.load(self.process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError) as error:
            timed_out = time.monotonic() >= self._deadline
            self.stop()
            what = f"took more than {seconds:.0f} s" if timed_out else "crashed"
            raise WorkerLost(what, timed_out) from error
        except BaseException:  # interrupted half way, so the pipes are out of step
            self.stop()
            raise
        finally:
            self._deadline, self._grace = math.inf, 0.0
        if not succeeded:
            raise WorkerError(reply)
        return reply

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout):
            with contextlib.suppress(OSError):
                if pipe:
                    pipe.close()

    def _watch(self) -> None:
        while self.alive:
            if time.monotonic() >= self._deadline:
                self.process.kill()
            time.sleep(0.2)


class Pool:
    """Workers that all threads share. They keep nothing of one borrower for the next."""

    def __init__(self, functions: Path, size: int) -> None:
        self.functions = functions
        self.idle: list[Worker] = []
        self._places = threading.Semaphore(size)
        self._last = threading.local()

    def warm_up(self, count: int = 1) -> None:
        """Start workers now, so that they are ready when they are needed."""
        with contextlib.ExitStack() as borrowed:
            for _ in range(count):
                borrowed.enter_context(self.borrow())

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
        return Worker(self.functions)

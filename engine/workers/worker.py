"""A process for work that may crash, hang or hold the GIL."""

from __future__ import annotations

import contextlib
import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

_SERVE = Path(__file__).with_name("serve.py")
_START_SECONDS = 30.0
_PIPE_BYTES = 2**18
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}  # onnxruntime reads it once, when it is imported
_SETTINGS = {**NO_TELEMETRY, "OPENBLAS_NUM_THREADS": "1"}
_HEAP_FOR_TENSORS = {
    # glibc would hand each large tensor back to the system, and fault the next one in anew.
    "MALLOC_MMAP_THRESHOLD_": str(2**28),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "MALLOC_ARENA_MAX": "1",  # the heaps of other threads heed neither, and get no large pages
    # Large pages give far fewer faults. Cached scraps would keep freed tensors from merging.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0",
}


class WorkerError(Exception):
    """The function raised."""


class WorkerLost(WorkerError):
    """The process died, or was ended for taking more than `seconds`."""

    def __init__(self, seconds: float | None) -> None:
        super().__init__("crashed" if seconds is None else f"took more than {seconds:.0f} s")
        self.timed_out = seconds is not None


class Worker:
    """One process, which serves the functions of the file `functions`."""

    def __init__(self, functions: Path, heap: Mapping[str, str] = _HEAP_FOR_TENSORS) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(_SERVE), str(functions), str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pipesize=_PIPE_BYTES,
            env={**os.environ, **_SETTINGS, **heap},
        )
        self._deadline = math.inf
        self._grace = _START_SECONDS
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def call(self, function: str, *arguments: Any, seconds: float) -> Any:
        self.send(function, *arguments, seconds=seconds)
        return self.receive(seconds)

    def send(self, function: str, *arguments: Any, seconds: float) -> None:
        """The first half of `call`. The caller may do other work until it asks for the reply."""
        assert self.process.stdin
        with self._within(seconds):
            pickle.dump((function, arguments), self.process.stdin, protocol=5)
            self.process.stdin.flush()

    def receive(self, seconds: float) -> Any:
        assert self.process.stdout
        with self._within(seconds):
            succeeded, reply = pickle.load(self.process.stdout)
        self._grace = 0.0
        if not succeeded:
            raise WorkerError(reply)
        return reply

    @contextlib.contextmanager
    def _within(self, seconds: float) -> Iterator[None]:
        self._deadline = time.monotonic() + seconds + self._grace
        try:
            yield
        except (EOFError, OSError, ValueError, pickle.UnpicklingError) as error:
            timed_out = time.monotonic() >= self._deadline
            self.stop()
            raise WorkerLost(seconds if timed_out else None) from error
        except BaseException:  # interrupted half way, so the pipes are out of step
            self.stop()
            raise
        finally:
            self._deadline = math.inf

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

"""Inside a worker, another one is not needed: this process may crash, and is then replaced."""

from __future__ import annotations

import math
import os
import runpy
import threading
import time
from pathlib import Path
from typing import Any

from engine.workers.worker import WorkerError, WorkerLost

_SECONDS_TO_GIVE_UP = 2.0


class InProcess:
    """Stands in for a Worker, and copies no arguments. The file must define `interrupt()`."""

    def __init__(self, functions: Path) -> None:
        self._functions = runpy.run_path(str(functions))
        self._deadline = math.inf
        self.alive = True
        threading.Thread(target=self._watch, daemon=True).start()

    def call(self, function: str, *arguments: Any, seconds: float) -> Any:
        self._deadline = time.monotonic() + seconds
        try:
            reply = self._functions[function](*arguments)
        except Exception as error:
            raise WorkerError(f"{type(error).__name__}: {error}") from error
        finally:
            self._deadline = math.inf
        if not self.alive:
            raise WorkerLost(seconds)
        return reply

    def stop(self) -> None:
        self.alive = False

    def _watch(self) -> None:
        while time.monotonic() < self._deadline:
            time.sleep(0.2)
        self.stop()
        self._functions["interrupt"]()
        time.sleep(_SECONDS_TO_GIVE_UP)
        if self._deadline < math.inf:
            os._exit(1)

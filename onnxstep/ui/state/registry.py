"""Every browser's workspace, by the secret in its cookie, within one memory budget."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from engine import BadInput
from onnxstep.markup.elements import megabytes
from onnxstep.ui.state.workspace import Workspace

COOKIE = "onnxstep_browser"
SAFE_HOURS = 1  # for so long after a browser has left, nothing of it is dropped
KEPT_HOURS = 24


class Registry:
    def __init__(self, budget: int) -> None:
        self.budget = budget  # in bytes
        self.has_freed = False  # since the server last gave memory back
        self._workspaces: dict[str, Workspace] = {}
        self._lock = threading.RLock()

    @property
    def size(self) -> int:
        return sum(each.size for each in list(self._workspaces.values()))

    def workspace(self, token: str) -> Workspace:
        with self._lock:
            return self._workspaces.setdefault(token, Workspace())

    @contextmanager
    def connected(self, token: str) -> Iterator[None]:
        """A tab of this browser is there."""
        with self._lock:
            workspace = self.workspace(token)
            workspace.connections += 1
        try:
            yield
        finally:
            with self._lock:
                workspace.last_seen = time.time()
                workspace.connections -= 1

    def make_room(self, size: int) -> None:
        """Raises BadInput if that would cost anyone work that is still safe."""
        self.tidy(size)
        if (used := self.size) + size > self.budget:
            raise BadInput(
                f"There is no room for another model: the open ones hold {megabytes(used)} of the "
                f"server's {megabytes(self.budget)}. Close one, or start the server with a larger "
                "ONNXSTEP_MEMORY_GB."
            )

    def tidy(self, room: int = 0) -> None:
        """Drop the lists whose time is up, and then those away longest until there is `room`."""
        dropped = []
        with self._lock:
            excess = self.size + room - self.budget
            by_absence = sorted(self._workspaces.items(), key=lambda item: -item[1].seconds_away)
            for token, workspace in by_absence:
                if workspace.seconds_away > 3600 * (SAFE_HOURS if excess > 0 else KEPT_HOURS):
                    excess -= workspace.size
                    dropped.append(self._workspaces.pop(token))
        for workspace in dropped:
            for model in workspace.models:
                workspace.close(model)
            self.has_freed = True


REGISTRY = Registry(int(float(os.environ.get("ONNXSTEP_MEMORY_GB", 8)) * 2**30))

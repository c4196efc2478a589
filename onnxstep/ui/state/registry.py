"""Every browser's workspace, by the secret in its cookie, within one memory budget."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engine import BadInput
from onnxstep.markup.elements import megabytes
from onnxstep.ui.state.store import Store
from onnxstep.ui.state.workspace import Workspace

COOKIE = "onnxstep_browser"
SAFE_HOURS = 1  # for so long after a browser has left, nothing of it is dropped
KEPT_HOURS = 24


class Registry:
    def __init__(self, budget: int) -> None:
        self.budget = budget  # in bytes
        self.has_freed = False  # since the server last gave memory back
        self.store: Store | None = None
        self.not_kept = ""  # why there is no store, if one was wanted
        self._workspaces: dict[str, Workspace] = {}
        self._lock = threading.RLock()

    @property
    def size(self) -> int:
        return sum(each.size for each in list(self._workspaces.values()))

    def workspace(self, token: str) -> Workspace:
        with self._lock:
            if token not in self._workspaces:
                folder = self.store.of_browser(token) if self.store else None
                self._workspaces[token] = Workspace(folder)
            return self._workspaces[token]

    def keep_on_disk(self, root: Path, budget: int) -> None:
        try:
            self.store = Store(root, budget) if budget > 0 else None
        except OSError as error:
            self.not_kept = f"The folder {root} cannot be used: {error.strerror}."
        self.tidy()

    def keep(self, at_once: bool = False) -> None:
        for workspace in list(self._workspaces.values()):
            workspace.keep(at_once)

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
                if workspace.folder:
                    workspace.folder.note_seen()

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
        """Delete the lists whose time is up. For `room`, those away longest leave the memory."""
        dropped = []
        with self._lock:
            excess = self.size + room - self.budget
            by_absence = sorted(self._workspaces.items(), key=lambda item: -item[1].seconds_away)
            for token, workspace in by_absence:
                if workspace.seconds_away > 3600 * (SAFE_HOURS if excess > 0 else KEPT_HOURS):
                    excess -= workspace.size
                    dropped.append(self._workspaces.pop(token))
        for workspace in dropped:
            workspace.leave_memory()
            self.has_freed = True
        if self.store:
            self._expire(self.store, dropped)

    def _expire(self, store: Store, dropped: list[Workspace]) -> None:
        with self._lock:
            for workspace in self._workspaces.values():
                if workspace.folder and workspace.connections:
                    workspace.folder.note_seen()
            for workspace in dropped:
                if workspace.folder and workspace.seconds_away > 3600 * KEPT_HOURS:
                    workspace.folder.remove()
            store.expire(3600 * KEPT_HOURS, {each.folder for each in self._workspaces.values()})


REGISTRY = Registry(int(float(os.environ.get("ONNXSTEP_MEMORY_GB", 8)) * 2**30))

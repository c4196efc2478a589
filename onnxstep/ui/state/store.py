"""The folder in which work outlasts the server: `SERVER/BROWSER/MODEL/`, private to the user.

Each server has a folder and a lock of its own. At its start it takes over those of ended servers.
"""

from __future__ import annotations

import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from engine import BadInput
from engine.files import atomic_file
from onnxstep.markup.elements import megabytes

_SEEN = "seen"  # an empty file, whose time is when the browser was last there


def disk_budget() -> int:
    return int(float(os.environ.get("ONNXSTEP_DISK_GB", 20)) * 2**30)


def data_folder() -> Path:
    return Path(os.environ.get("ONNXSTEP_DATA_DIR") or user_data_path("onnxstep", False)) / "kept"


class Store:
    def __init__(self, root: Path, budget: int) -> None:
        """Raises OSError."""
        self.budget, self.path = budget, root / secrets.token_hex(4)
        root.mkdir(0o700, parents=True, exist_ok=True)
        root.chmod(0o700)
        with FileLock(root / "start.lock"):
            self._lock = FileLock(self.path.with_suffix(".lock"), thread_local=False)
            self._lock.acquire()
            ended = [each for each in root.iterdir() if each.is_dir()]
            self.path.mkdir(0o700)
            for other in ended:
                self._take_over(other)
        self.used = _size(self.path)

    def close(self) -> None:
        self._lock.release()

    def of_browser(self, token: str) -> Folder:
        """Its name does not give the cookie's secret away."""
        return Folder(self, self.path / hashlib.sha256(token.encode()).hexdigest()[:32])

    def expire(self, seconds: float, present: Container[Folder | None]) -> None:
        for folder in Folder(self, self.path).folders():
            if folder not in present and time.time() - folder.last_seen > seconds:
                folder.remove()

    def _take_over(self, other: Path) -> None:
        with suppress(Timeout), FileLock(other.with_suffix(".lock"), timeout=0):
            for kept in list(other.glob("*/*")):
                (browser := self.path / kept.parent.name).mkdir(0o700, exist_ok=True)
                target = browser / kept.name
                if not target.exists() or target.stat().st_mtime < kept.stat().st_mtime:
                    kept.replace(target)
            shutil.rmtree(other)
        if not other.exists():
            other.with_suffix(".lock").unlink(missing_ok=True)


@dataclass(frozen=True)
class Folder:
    """It is made when the first file is written. A write raises BadInput or OSError."""

    store: Store
    path: Path

    def __truediv__(self, name: str) -> Folder:
        return Folder(self.store, self.path / name)

    def folders(self) -> list[Folder]:
        return [self / each.name for each in self.path.glob("*") if each.is_dir()]

    @property
    def last_seen(self) -> float:
        return max((each.stat().st_mtime for each in self.path.iterdir()), default=0)

    def note_seen(self) -> None:
        with suppress(OSError):  # nothing is kept yet, or the disk is full
            (self.path / _SEEN).touch()

    def write(self, name: str, content: Any) -> None:
        with self.adding(name, len(content)) as path, atomic_file(path) as file:
            file.write(content)

    @contextmanager
    def adding(self, name: str, size: int) -> Iterator[Path]:
        """Make room for a file of about that size."""
        store, before = self.store, _size(self.path / name)
        if store.used - before + size > store.budget:
            raise BadInput(
                f"Kept work fills {megabytes(store.used)} of the {megabytes(store.budget)} that "
                f"ONNXSTEP_DISK_GB allows, and this needs {megabytes(size)} more."
            )
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        try:
            yield self.path / name
        finally:
            store.used += _size(self.path / name) - before

    def remove(self, name: str = "") -> None:
        """A file, or without a name the whole folder."""
        before = _size(path := self.path / name)
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)  # Windows keeps a file while it is mapped
        else:
            path.unlink(missing_ok=True)
        self.store.used += _size(path) - before


def _size(path: Path) -> int:
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(each.stat().st_size for each in files if each.is_file())

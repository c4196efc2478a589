"""Write a file so that a failure, or the end of the process, never leaves half of one."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from engine.errors import BadInput


def require_writable(path: Path) -> None:
    """Raises BadInput if `path` cannot be written, or its owner has made it read-only."""
    with naming_errors(path):
        if path.is_dir():
            raise BadInput(f"Cannot write {path}: it is a folder.")
        if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise BadInput(f"Cannot write {path}: it is read-only.")
        if _is_device(path):
            return
        folder = real(path).parent
        if not folder.is_dir():
            raise BadInput(f"Cannot write {path}: its folder does not exist.")
        if os.name == "posix" and not folder.stat().st_mode & 0o222:  # Windows ignores this flag
            raise BadInput(f"Cannot write {path}: its folder is read-only.")
        with draft_beside(real(path)):  # on Windows, tempfile retries a refusal almost for ever
            pass


def require_apart(outputs: Iterable[Path], kept: Mapping[Path, str]) -> None:
    """Raises BadInput unless each output is a writable file of its own, and none of `kept`.

    `kept` says what each of those files is.
    """
    taken = dict(kept)
    for path in outputs:
        require_writable(path)
        for other, what in taken.items():
            both_exist = path.is_file() and other.is_file()
            if path.samefile(other) if both_exist else real(path) == real(other):
                raise BadInput(f"Cannot write {path}: that would overwrite {what}.")
        taken[path] = "another output of this run"


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete. A link stays a link."""
    require_writable(path)
    if _is_device(path):
        with naming_errors(path), path.open("wb") as file:
            yield file
        return
    with naming_errors(path), draft_beside(target := real(path)) as draft:
        with draft.open("wb") as file:
            yield file
        put_in_place(draft, target)


@contextmanager
def draft_beside(target: Path) -> Iterator[Path]:
    """An empty file with the mode of `target`. It is removed unless it has been put in place."""
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def put_in_place(draft: Path, target: Path, is_precious: bool = False) -> None:
    if is_precious or target.exists():  # the old bytes must not go before the new are on the disk
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
    os.replace(draft, target)


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from error


def _is_device(path: Path) -> bool:
    """Such as /dev/null or a pipe, which a rename would destroy."""
    return path.exists() and not path.is_file()

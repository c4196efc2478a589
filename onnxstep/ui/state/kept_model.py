"""One model's folder: a copy of its files, its trace in instalments, and the entry that lists them.

The entry is replaced last and in one move, so the folder is whole wherever the server is killed.
"""

from __future__ import annotations

import filecmp
import mmap
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from engine import BadInput
from engine.trace import read_journal
from onnxstep.ui.state.notice import Notice
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.source import Source
from onnxstep.ui.state.store import Folder
from onnxstep.ui.state.traces import problems_of, reopened

ENTRY = "entry.json"


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """Field names are the keys in the file: add to them, never change them."""

    title: str
    opened_at: float
    shown_at: float
    name: str
    path: str | None
    opset: int | None
    link: tuple[tuple[str, str], ...]
    remark: str
    against: str | None
    files: dict[str, str]  # the name in this folder, by the file's own name
    started_with: tuple[str, ...]  # the server's `Options.settings`
    is_example: bool
    is_comparison: bool
    has_own_inputs: bool
    steps: int
    current: int  # a step's id, like the next
    out_of_order: tuple[int, ...]  # steps that Next would not take
    undone: frozenset[int] = frozenset()
    instalments: tuple[str, ...]
    trace: msgspec.Raw  # without what the instalments hold


@dataclass(frozen=True, eq=False)
class KeptModel:
    """A model of the list that is on disk and not in memory."""

    folder: Folder
    entry: Entry

    @classmethod
    def read(cls, folder: Folder) -> KeptModel | None:
        try:
            return cls(folder, msgspec.json.decode((folder.path / ENTRY).read_bytes(), type=Entry))
        except (OSError, ValueError):  # it was never complete; it goes when its browser's work does
            return None

    @property
    def id(self) -> str:
        return self.folder.path.name

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.folder.path.glob("*"))

    @property
    def is_as_its_file(self) -> bool:
        """Whether it was opened from a path, and the file there is still the same."""
        path, copy = self.entry.path, self.folder.path / self.entry.files[self.entry.name]
        return path is not None and Path(path).is_file() and filecmp.cmp(path, copy, shallow=False)

    def load(self, on_step: Callable[[int, int], object]) -> OpenModel:
        """Raises BadInput."""
        entry = self.entry
        try:
            parts = ((self.folder.path / name).read_bytes() for name in entry.instalments)
            trace, source = read_journal(bytes(entry.trace), parts, entry.current), self._source()
        except OSError as error:
            raise BadInput(f"Its files cannot be read: {error.strerror}.") from error
        model, replayed = reopened(trace, source, (), on_step)
        problems = problems_of(trace, replayed)
        if len(model.stepper.steps) - 1 != entry.steps:  # keeping it again would lose the rest
            raise BadInput(" ".join(problems))
        model.id, model.opened_at, model.shown_at = self.id, entry.opened_at, entry.shown_at
        model.title = entry.title if entry.remark == source.remark else source.title
        model.is_example, model.has_own_inputs = entry.is_example, entry.has_own_inputs
        steps, model.undone = model.stepper.steps, entry.undone
        model.in_order = set(steps[1:]) - {steps[id] for id in entry.out_of_order}
        if problems:
            model.notice = Notice("warning", " ".join(problems))
        return model

    def _source(self) -> Source:
        entry = self.entry
        against = Path(entry.against) if entry.against else None
        source = Source(entry.name, None, entry.opset, {}, entry.link, against, entry.remark)
        if entry.path and self.is_as_its_file:
            return replace(source, path=Path(entry.path))
        files = {name: _mapped(self.folder.path / kept) for name, kept in entry.files.items()}
        if entry.path:
            remark = ", ".join(filter(None, (entry.remark, "as its file was")))
            return replace(source, uploads=files, link=(), against=None, remark=remark)
        return replace(source, uploads=files)


def _mapped(path: Path) -> mmap.mmap | bytes:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""

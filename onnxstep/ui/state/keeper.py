"""Keeps an open model's folder up to date, in the background. A failure costs nothing in memory."""

from __future__ import annotations

import secrets
import shutil
import threading
import time
from collections.abc import Hashable, Mapping

import msgspec

from engine import save
from engine.model import Graph
from engine.trace import Journal, outline, trace_bytes
from onnxstep.ui.state.kept_model import ENTRY, Entry
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.options import options
from onnxstep.ui.state.source import Source
from onnxstep.ui.state.store import Folder
from onnxstep.ui.state.traces import settings_of, start_of
from rules.catalogue import RULES

_SECONDS_DURING_A_RUN = 3
_SECONDS_AFTER_A_FAILURE = 5


class Keeper:
    def __init__(self, model: OpenModel, folder: Folder, files: Mapping[str, str]) -> None:
        """`files` are the copies of the model that the folder has already."""
        self.model, self.folder, self._files = model, folder, dict(files)
        self._journal: Journal | None = None
        self._instalments: list[str] = []
        self._kept: Hashable = None
        self._tried_at = 0.0
        self._is_discarded = False
        self._writing = threading.Lock()

    @property
    def is_behind(self) -> bool:
        return self._kept != self._version()

    def follow(self) -> None:
        """Start to save, if there is something new and it is time."""
        model, waited = self.model, time.monotonic() - self._tried_at
        pause = (
            _SECONDS_AFTER_A_FAILURE if model.not_kept else _SECONDS_DURING_A_RUN * model.running
        )
        if self.is_behind and waited >= pause:
            model.commands.start("keep", self._try_to_save)

    def finish(self) -> None:
        """Save now. One that is under way may have looked before the last change."""
        for _ in range(2):
            if self.is_behind:
                self.model.commands.start("keep", self._try_to_save).result()

    def _try_to_save(self) -> None:
        problem = ""
        try:
            self._save()
        except Exception as error:  # whatever it is, the user must know that nothing is kept
            self._journal = None  # it may be ahead of the folder
            problem = f"{error.strerror}." if isinstance(error, OSError) else str(error)
        finally:
            self._tried_at = time.monotonic()
        if bool(problem) != bool(self.model.not_kept):
            self.model.not_kept = problem
            self.model.changed()

    def discard(self) -> None:
        with self._writing:
            self._is_discarded = True
            self.folder.remove()

    def _version(self) -> Hashable:
        model, stepper = self.model, self.model.stepper
        history = len(stepper.steps), stepper.current, stepper.current.ahead
        return history, model.revision, model.breakpoints, model.draft, model.undone, model.shown_at

    def _save(self) -> None:
        """Only the look at the history needs the model's turn."""
        model = self.model
        identity, opset = start_of(model)
        with model.turn() as stepper:
            if model.is_closed:
                return
            version, source, steps = self._version(), model.source, stepper.steps[1:]
            trace = outline(stepper, identity, opset, settings_of(model))
            entry, inputs = self._entry(msgspec.Raw(trace_bytes(trace))), stepper.inputs
        with self._writing:
            if self._is_discarded:
                return
            self._files = self._files or self._copy(source, stepper.original)
            journal = self._journal
            if is_anew := journal is None or journal.inputs is not inputs:
                journal, self._instalments = Journal(stepper.original, inputs, RULES), []
            assert journal
            if is_anew or journal.length < len(steps):
                self._add(journal.instalment(steps[journal.length :]))
            listed = {"files": self._files, "instalments": self._instalments}
            self.folder.write(ENTRY, msgspec.json.encode(msgspec.structs.replace(entry, **listed)))
            self._journal, self._kept = journal, version
            if is_anew:
                self._remove_unlisted()

    def _entry(self, trace: msgspec.Raw) -> Entry:
        model, source, stepper = self.model, self.model.source, self.model.stepper
        return Entry(
            title=model.title,
            opened_at=model.opened_at,
            shown_at=model.shown_at,
            name=source.name,
            path=str(source.path.absolute()) if source.path else None,
            opset=source.opset,
            link=source.link,
            remark=source.remark,
            against=str(source.against.absolute()) if source.against else None,
            files={},
            started_with=options().settings,
            is_example=model.is_example,
            is_comparison=model.comparison is not None,
            has_own_inputs=model.has_own_inputs,
            steps=len(stepper.steps) - 1,
            current=stepper.current.id,
            out_of_order=tuple(s.id for s in stepper.steps[1:] if s not in model.in_order),
            undone=model.undone,
            instalments=(),
            trace=trace,
        )

    def _add(self, instalment: bytes) -> None:
        self.folder.write(name := f"steps-{secrets.token_hex(6)}.json", instalment)
        self._instalments.append(name)

    def _copy(self, source: Source, original: Graph) -> dict[str, str]:
        """A file at a path is copied too, as it may be exported anew. Its external data is not."""
        files = {
            name: f"file-{index}" for index, name in enumerate(source.uploads or [source.name])
        }
        for name, kept in files.items():
            if source.uploads:
                self.folder.write(kept, source.uploads[name])
            elif source.path:
                with self.folder.adding(kept, source.path.stat().st_size) as path:
                    shutil.copyfile(source.path, path)
            else:
                with self.folder.adding(kept, original.loaded_bytes) as path:
                    save(original, path)
        return files

    def _remove_unlisted(self) -> None:
        listed = {ENTRY, *self._files.values(), *self._instalments}
        for name in {path.name for path in self.folder.path.iterdir()} - listed:
            self.folder.remove(name)

"""One browser's list of open models. Only the user closes one."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from engine import BadInput
from engine.model import Node
from onnxstep.ui.state.keeper import Keeper
from onnxstep.ui.state.kept_model import Entry, KeptModel
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.store import Folder
from onnxstep.ui.state.waking import Waking

_REPAIRS = "repairs.json"
_BYTES_PER_NODE = 3_000  # with its facts and its entries in the agenda
_BYTES_PER_STEP = 12_000
_LEAST_BYTES = 2**20  # pictures, and the values that checks have recorded


class Workspace:
    def __init__(self, folder: Folder | None = None) -> None:
        """Without a `folder`, nothing outlasts the server."""
        self.folder = folder
        self.models: list[OpenModel] = []  # in memory, in the order in which they were opened
        self.kept: dict[str, Any] = {}  # what a page has that must outlast a reload
        self.connections = 0
        self.last_seen = time.time()
        found = filter(None, map(KeptModel.read, folder.folders() if folder else ()))
        self.asleep = sorted(found, key=lambda each: -each.entry.shown_at)  # on disk alone
        self.has_returned = bool(self.asleep)  # and has yet to open the app's bare address
        self.repairs = _read_repairs(folder)  # what is typed in each exercise
        self._kept_repairs = dict(self.repairs)
        self._keepers: dict[OpenModel, Keeper] = {}
        self._wakings: dict[KeptModel, Waking] = {}
        self._lock = threading.RLock()

    @property
    def recent(self) -> list[OpenModel]:
        """The last one shown comes first."""
        return sorted(self.models, key=lambda each: -each.shown_at)

    @property
    def seconds_away(self) -> float:
        return 0 if self.connections else time.time() - self.last_seen

    @property
    def size(self) -> int:
        return sum(map(size_of, list(self.models)))

    def add(self, model: OpenModel) -> None:
        with self._lock:
            titles = {each.title for each in self.models} | {k.entry.title for k in self.asleep}
            numbered = (f"{model.title} ({number})" for number in range(2, len(titles) + 2))
            model.title = next(each for each in (model.title, *numbered) if each not in titles)
            self._list(model, files={})

    def note_shown(self, model: OpenModel) -> None:
        others: list[OpenModel | Entry] = [m for m in self.models if m is not model]
        others += [each.entry for each in self.asleep]
        latest = max((max(each.opened_at, each.shown_at) for each in others), default=0.0)
        if model.shown_at <= latest:
            model.shown_at = max(time.time(), latest + 0.001)

    def close(self, model: OpenModel) -> None:
        with self._lock:
            self.models = [each for each in self.models if each is not model]
            keeper = self._keepers.pop(model, None)
        model.close()
        if keeper:
            keeper.discard()

    def wake(self, kept: KeptModel) -> Waking:
        """Two tabs that ask for one model wait for the same work."""
        with self._lock:
            if kept not in self._wakings or self._wakings[kept].error:
                self._wakings[kept] = Waking(kept, partial(self._take_back, kept))
            return self._wakings[kept]

    def discard(self, kept: KeptModel) -> None:
        with self._lock:
            if kept in self.asleep:
                self.asleep = [each for each in self.asleep if each is not kept]
                kept.folder.remove()

    def keep(self, at_once: bool = False) -> None:
        """Bring the folder up to date: in the background, or `at_once`."""
        for keeper in list(self._keepers.values()):
            if at_once:
                keeper.finish()
            else:
                keeper.follow()
        if self.folder and (repairs := dict(self.repairs)) != self._kept_repairs:
            with suppress(BadInput, OSError):  # the next call tries again
                self.folder.write(_REPAIRS, msgspec.json.encode(repairs))
                self._kept_repairs = repairs

    def leave_memory(self) -> None:
        """What is on disk stays there."""
        self.keep(at_once=True)
        with self._lock:
            models, self.models, self._keepers = self.models, [], {}
        for model in models:
            model.close()

    def _list(self, model: OpenModel, files: Mapping[str, str]) -> None:
        self.models = sorted([*self.models, model], key=lambda each: each.opened_at)
        if self.folder:
            self._keepers[model] = Keeper(model, self.folder / model.id, files)

    def _take_back(self, kept: KeptModel, model: OpenModel) -> None:
        with self._lock:
            del self._wakings[kept]
            if kept not in self.asleep:  # it was closed meanwhile
                model.close()
                return
            self._list(model, kept.entry.files)
            self.asleep = [each for each in self.asleep if each is not kept]


def _read_repairs(folder: Folder | None) -> dict[str, str]:
    with suppress(OSError, ValueError):
        if folder:
            return msgspec.json.decode((folder.path / _REPAIRS).read_bytes(), type=dict[str, str])
    return {}


def size_of(model: OpenModel) -> int:
    """An estimate in bytes: the weights, the new weights of every step, and the bookkeeping."""
    original, steps = model.stepper.original, model.stepper.steps
    totals: list[int] = model.keep("bytes up to each step", lambda: [0])
    for index in range(len(totals), len(steps)):
        total = totals[index - 1] + _BYTES_PER_STEP + sum(map(_weight, steps[index].patch.added))
        totals[index : index + 1] = [total]
    return _LEAST_BYTES + original.loaded_bytes + _BYTES_PER_NODE * len(original.nodes) + totals[-1]


def _weight(node: Node) -> int:
    return node.tensor.array.nbytes if node.tensor else 0

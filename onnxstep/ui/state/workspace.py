"""One browser's list of open models. Only the user closes one."""

from __future__ import annotations

import threading
import time
from typing import Any

from engine.model import Node
from onnxstep.ui.state.open_model import OpenModel

_BYTES_PER_NODE = 3_000  # with its facts and its entries in the agenda
_BYTES_PER_STEP = 12_000
_LEAST_BYTES = 2**20  # pictures, and the values that checks have recorded


class Workspace:
    def __init__(self) -> None:
        self.models: list[OpenModel] = []  # in the order in which they were opened
        self.kept: dict[str, Any] = {}  # what a page has that must outlast a reload
        self.connections = 0
        self.last_seen = time.time()
        self._recent: list[OpenModel] = []  # the last one shown comes first
        self._lock = threading.Lock()

    @property
    def recent(self) -> list[OpenModel]:
        return list(self._recent)

    @property
    def seconds_away(self) -> float:
        return 0 if self.connections else time.time() - self.last_seen

    @property
    def size(self) -> int:
        return sum(map(size_of, list(self.models)))

    def add(self, model: OpenModel) -> None:
        with self._lock:
            titles = {each.title for each in self.models}
            numbered = (f"{model.title} ({number})" for number in range(2, len(titles) + 2))
            model.title = next(each for each in (model.title, *numbered) if each not in titles)
            self.models.append(model)
            self._recent.append(model)

    def note_shown(self, model: OpenModel) -> None:
        with self._lock:
            self._recent.sort(key=lambda each: each is not model)

    def close(self, model: OpenModel) -> None:
        with self._lock:
            self.models = [each for each in self.models if each is not model]
            self._recent = [each for each in self._recent if each is not model]
        model.close()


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

"""Hand the steps of a run to a worker process, which checks them while this one goes on."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Sequence
from typing import Any

from engine.check.checker import Checker
from engine.check.judging.verdict import Outcome
from engine.check.worker.run_checker import News, Start
from engine.model import Graph
from engine.rewrite import Patch
from engine.workers import CHECKERS, Packer, WorkerError

_SECONDS_TO_ANSWER = 60.0  # it answers between checks, which have their own limits
_SECONDS_TO_WAIT = 0.1


class RemoteChecker:
    """Gives the verdicts that `checker` would give. `taken` leads from `original` to its graph.

    Any call raises WorkerError if the worker is lost, as when the model crashes onnxruntime.
    """

    def __init__(self, checker: Checker, original: Graph, taken: Sequence[Patch]) -> None:
        self.steps: deque[Outcome] = deque()  # in the order of their patches
        self.outputs: Outcome | None = None  # after the last patch
        self._checker, self._packer = checker, Packer()
        found = checker.baseline.found if checker.has_started else None
        parcel = self._packer.pack(Start(original, taken, checker.settings, checker.policy, found))
        with contextlib.ExitStack() as borrowed:
            self._worker = borrowed.enter_context(CHECKERS.borrow())
            self._send("start", parcel)
            self._borrowed = borrowed.pop_all()

    def add(self, patches: Sequence[Patch], is_last: bool = False) -> None:
        """Returns at once. Each patch has been applied, each after the one before."""
        self._add(patches, is_last, 0.0)

    def wait(self) -> None:
        """For a moment, or until there is a verdict."""
        self._add([], False, _SECONDS_TO_WAIT)
        self._receive()

    def close(self) -> None:
        is_free = False
        with self._borrowed, contextlib.suppress(WorkerError):
            try:
                self._receive()
                is_free = self._worker.call("close", seconds=_SECONDS_TO_ANSWER)
            finally:
                if not is_free:
                    self._worker.stop()

    def _add(self, patches: Sequence[Patch], is_last: bool, seconds: float) -> None:
        parcel = self._packer.pack(list(patches))
        self._receive()
        self._send("add", parcel, is_last, seconds)

    def _send(self, function: str, *arguments: Any) -> None:
        self._worker.send(function, *arguments, seconds=_SECONDS_TO_ANSWER)
        self._awaits_news = True

    def _receive(self) -> None:
        if self._awaits_news:
            self._awaits_news = False
            news: News = self._worker.receive(_SECONDS_TO_ANSWER)
            self.steps += news.steps
            self.outputs = self.outputs or news.outputs
            if news.found:
                self._checker.adopt(news.found)

"""Check the steps of a run as they come in. This is the side of the worker process."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from engine.check.baseline import Found
from engine.check.checker import Checker
from engine.check.inputs.settings import InputSettings
from engine.check.judging.policy import Policy
from engine.check.judging.verdict import Outcome, Verdict
from engine.model import Graph
from engine.rewrite import Patch, travel


class Start(NamedTuple):
    original: Graph
    taken: Sequence[Patch]  # before this run
    settings: InputSettings
    policy: Policy
    found: Found | None


class News(NamedTuple):
    """What has come out since the last news."""

    steps: list[Outcome]
    outputs: Outcome | None
    found: Found | None


class RunChecker:
    """One thread checks step after step. Once the last is known, another checks the outputs.

    If that is before the steps begin, the outputs go first, so that their memory does not add up.
    """

    def __init__(self, start: Start) -> None:
        graph = start.original.fork()
        travel(graph, [], start.taken)
        self._checker = Checker(start.original, start.settings, start.policy).on(graph)
        if start.found:
            self._checker.adopt(start.found)
        self._has_told_inputs = bool(start.found)
        self._latest = graph.fork()
        self._waiting: queue.SimpleQueue[Patch | None] = queue.SimpleQueue()
        self._steps: list[Outcome] = []
        self._outputs: Outcome | None = None
        self._error: BaseException | None = None
        self._is_closed = False
        self._changed = threading.Condition()
        self._threads: list[threading.Thread] = []
        self._start(self._check_steps)

    def add(self, patches: Sequence[Patch]) -> None:
        for patch in patches:
            self._waiting.put(patch)
        travel(self._latest, [], patches)

    def end(self) -> None:
        """No more steps will come."""
        self._start(self._check_outputs)

    def news(self, seconds: float) -> News:
        """It waits that long for any."""
        with self._changed:
            self._changed.wait_for(lambda: self._steps or self._outputs or self._error, seconds)
            if self._error:
                raise self._error
            steps, outputs, self._steps, self._outputs = self._steps, self._outputs, [], None
        is_new = self._checker.has_started and not self._has_told_inputs
        self._has_told_inputs |= is_new
        return News(steps, outputs, self._checker.baseline.found if is_new else None)

    def close(self, seconds: float) -> bool:
        """Whether all work has ended within about that time."""
        self._is_closed = True
        self._waiting.put(None)
        for thread in self._threads:
            thread.join(seconds)
        return not any(thread.is_alive() for thread in self._threads)

    def _start(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except BaseException as error:
                self._error = error

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _check_steps(self) -> None:
        _ = self._checker.baseline  # before the first step has come
        for outputs in self._threads[1:]:
            outputs.join()
        while (patch := self._waiting.get()) and not self._is_closed:
            outcome = self._checker.check(patch)
            with self._changed:
                self._steps.append(outcome)
                self._changed.notify()
            if outcome.verdict is Verdict.DIFFERS:  # the run goes another way from here
                return
            patch.apply(self._checker.graph)

    def _check_outputs(self) -> None:
        outputs = self._checker.on(self._latest).check_outputs()
        with self._changed:
            self._outputs = outputs
            self._changed.notify()

"""A comparison's ticked steps, and the search that ticks them to a budget. Both run apart."""

from __future__ import annotations

from collections.abc import Collection
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from engine import BadInput
from engine.diff import Finding
from engine.mending import Answer, Budget, Mended, Search, mend
from onnxstep.drivers import cheap_effects
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.progress import Progress, Stopped


class Searching:
    """The last search of one model, on its present inputs."""

    def __init__(self, model: OpenModel) -> None:
        self._model = model
        self.typed, self.error = "", ""
        self.progress = Progress()
        self.task: Future[None] | None = None
        self.answer: Answer | None = None

    @staticmethod
    def of(model: OpenModel) -> Searching:
        return model.latest("search", model.stepper.checker, partial(Searching, model))

    @property
    def is_running(self) -> bool:
        return bool(self.task and not self.task.done())

    def start(self, typed: str) -> None:
        if not self.is_running:
            self.typed, self.error, self.progress = typed.strip(), "", Progress()
            self.task = self._model.commands.start(f"search {id(self)}", self._work)

    def _work(self) -> None:
        assert self._model.comparison
        try:
            search = Search(self._model.comparison, Budget.of(self.typed) if self.typed else None)
            with suppress(Stopped):
                search.run(self._note, whole_curve=True)
            self.answer = search.answer()
        except BadInput as error:
            self.error = str(error)
            return
        tick_only(self._model, search.best.chosen)

    def _note(self, phase: str, done: int, total: int) -> None:
        if self._model.is_closed:
            raise Stopped
        self.progress.note(phase, done, total)


def tick_only(model: OpenModel, findings: Collection[Finding]) -> None:
    model.undone = frozenset(each.step.id for each in findings)


def mending(model: OpenModel) -> Future[Mended]:
    """B without the steps that are ticked. Only the last is kept, as each holds a whole graph."""
    comparison, key = model.comparison, (model.undone, model.revision)
    assert comparison
    work = partial(mend, comparison, [f for f in comparison.findings if f.step.id in model.undone])
    return model.latest("mended", key, lambda: model.commands.start(f"mend {hash(key)}", work))


def known_effects(model: OpenModel) -> dict[Finding, float]:
    """Those that a search has measured, or else all, if that is quick."""
    assert model.comparison
    answer, quick = Searching.of(model).answer, partial(cheap_effects, model.comparison)
    if answer and answer.search.effects:
        return answer.search.effects
    return model.latest("effects", model.stepper.checker, quick)

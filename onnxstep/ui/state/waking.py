"""A kept model on its way back into memory."""

from __future__ import annotations

from collections.abc import Callable

from onnxstep.ui.state.commands import CommandQueue
from onnxstep.ui.state.kept_model import KeptModel
from onnxstep.ui.state.open_model import OpenModel


class Waking:
    def __init__(self, kept: KeptModel, on_open: Callable[[OpenModel], object]) -> None:
        self.kept, self.error = kept, ""
        self.done, self.total = 0, 0  # steps
        self.task = CommandQueue().start("wake", lambda: self._work(on_open))

    def _work(self, on_open: Callable[[OpenModel], object]) -> OpenModel | None:
        try:
            model = self.kept.load(self._note)
        except Exception as error:  # or the page would try again, and fail, on every visit
            self.error = f"{self.kept.entry.title} cannot be opened again. {error}"
            return None
        on_open(model)
        return model

    def _note(self, done: int, total: int) -> None:
        self.total, self.done = total, done

"""An open model's diagnosis, and its reduction. Both are made in the background."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

from engine import BadInput, Stepper
from engine.diagnosis import Diagnosis, diagnose
from engine.reduction import Reduction, reduce
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.preparing import baseline_of


def diagnosis_of(model: OpenModel) -> Diagnosis | None:
    """Of the model as it was opened. None while it is being made, and if checking is off."""
    stepper = model.stepper
    if not ((checker := stepper.checker) and baseline_of(model)):
        return None

    def start() -> Future[Diagnosis]:
        work = partial(diagnose, stepper.original, checker.settings)
        return model.commands.start(f"diagnosis {id(checker.settings)}", work)

    _, task = model.latest(
        "fault of the model", id(checker.settings), lambda: (checker.settings, start())
    )
    if not task.done():
        model.commands.expect(task)
        return None
    return task.result()


class _Stopped(Exception):
    pass


class Shrinking:
    """`start` finds the fault in the whole model."""

    def __init__(self, model: OpenModel, start: Callable[[], Reduction], anonymous: bool) -> None:
        self.reduction: Reduction | None = None
        self.error, self.is_stopped, self.is_anonymous = "", False, anonymous
        self._model, self._opened = model, list[OpenModel]()
        self.task = model.commands.start(f"shrink {id(self)}", partial(self._work, start))

    def stop(self) -> None:
        self.is_stopped = True

    def as_open_model(self) -> OpenModel:
        """Its history, at the smallest model. Asked twice, it is the same one."""
        assert self.reduction
        if not self._opened or self._opened[0].is_closed:
            stepper = self.reduction.history(Stepper, self._model.stepper.inputs)
            source = replace(self._model.source, opset=None, link=(), remark="shrunk")
            self._opened = [OpenModel(stepper, source)]
            self._opened[0].is_example = True
        return self._opened[0]

    def _work(self, start: Callable[[], Reduction]) -> None:
        try:
            self.reduction = start()
            self.reduction.on_call = self._go_on
            self._go_on(self.reduction)
            reduce(self.reduction, self.is_anonymous)
            self.is_stopped = False
        except BadInput as error:
            self.error = str(error)
        except _Stopped:
            pass

    def _go_on(self, reduction: Reduction) -> None:
        if self.is_stopped or self._model.is_closed:
            raise _Stopped

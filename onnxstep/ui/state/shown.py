"""Which step is on screen, and its picture. Call these in the model's turn."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from engine.draw import HALF_PAGE, Pane, Picture, step_picture, window_picture
from engine.stepping import NOT_CHECKED_YET, Step
from onnxstep.ui.state.open_model import OpenModel

_KEPT_PICTURES = 32


def shown_step(model: OpenModel) -> Step | None:
    """The current step or, before any step, the one that Next takes."""
    current = model.stepper.current
    return current if current.parent else coming_step(model)


def coming_step(model: OpenModel) -> Step | None:
    """The step that Next redoes, or a preview of the one that it takes."""
    stepper = model.stepper
    if (ahead := stepper.current.ahead) and model.is_redone(ahead):
        return ahead

    def preview() -> Step | None:
        match = stepper.agenda.first()
        return stepper.preview(match) if match and match.fired else None

    return model.latest("preview", circumstances(model), preview)


def checked_coming_step(model: OpenModel) -> Step | None:
    """The same, if it is known and checked already."""
    if (ahead := model.stepper.current.ahead) and model.is_redone(ahead):
        return ahead
    preview = model.keep("preview", dict[Hashable, Step | None]).get(circumstances(model))
    return preview if preview and preview.outcome is not NOT_CHECKED_YET else None


def circumstances(model: OpenModel) -> Hashable:
    """All that decides what Next takes, and which verdict that gets."""
    stepper = model.stepper
    return stepper.current, stepper.checker, stepper.agenda, frozenset(stepper.agenda.left_out)


def shown_picture(model: OpenModel, pane: Pane = HALF_PAGE) -> Picture:
    if step := shown_step(model):
        return picture_of(model, step, pane)
    return _kept(model, "no match", lambda: window_picture(model.stepper.graph))


def picture_at(model: OpenModel, step: Step) -> Picture:
    """What a tab shows at `step`, which need not be the current one."""
    if step is model.stepper.current:
        return shown_picture(model)
    shown = step if step.parent else step.ahead
    return picture_of(model, shown, HALF_PAGE) if shown else window_picture(step.original)


def picture_of(model: OpenModel, step: Step, pane: Pane) -> Picture:
    """A preview's picture is that of the step which it becomes."""
    stepper, key = model.stepper, _key(step, pane)
    return _kept(model, key, lambda: step_picture(stepper.graph_at(step), step.patch, pane))


def kept_picture(model: OpenModel, step: Step, pane: Pane) -> Picture | None:
    return _pictures(model).get(_key(step, pane)) if step.parent else None


def _key(step: Step, pane: Pane) -> Hashable:
    return step.parent, step.origin.place, pane


def _kept(model: OpenModel, key: Hashable, draw: Callable[[], Picture]) -> Picture:
    pictures = _pictures(model)
    picture = pictures[key] = pictures.pop(key) if key in pictures else draw()
    if len(pictures) > _KEPT_PICTURES:
        del pictures[next(iter(pictures))]
    return picture


def _pictures(model: OpenModel) -> dict[Hashable, Picture]:
    return model.keep("pictures", dict)

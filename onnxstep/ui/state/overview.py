"""What the overview, History and Whole graph need to know of a run. Call these in its turn."""

from __future__ import annotations

from concurrent.futures import Future
from functools import partial

from engine.overview import Leftover, Modules, Placement, switched_off
from onnxstep.ui.state.open_matches import open_attempts
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.shown import circumstances
from onnxstep.wording.leftovers import what_is_left
from rules.catalogue import SETS


def modules_of(model: OpenModel) -> Modules:
    return model.keep("modules", lambda: Modules(model.stepper.original))


def placement_of(model: OpenModel) -> Placement:
    """Along the whole timeline, so it has the nodes that are gone and those still to come."""
    last = model.stepper.timeline()[-1]
    return model.latest("placement", last, lambda: modules_of(model).along(last))


def leftovers_of(model: OpenModel) -> list[Leftover] | None:
    """None while they are being looked for."""
    stepper, now = model.stepper, circumstances(model)
    on = {rule.name for rule in stepper.rules}
    off = [rule for rule in SETS["default"] if rule.name not in on]
    if model.running or open_attempts(model) is None:
        return None

    def start() -> Future[list[Leftover]]:
        work = partial(switched_off, stepper.graph.fork(), off)
        return model.commands.start(f"switched off {hash(now)}", work)

    task = model.latest("switched off", now, start)
    if not model.commands.arrives(task):
        return None
    measured = model.measurements.of(stepper.current)
    find = partial(what_is_left, stepper, task.result(), measured.after if measured else None)
    return model.latest("leftovers", (now, id(measured)), find)

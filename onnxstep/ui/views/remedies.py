"""What the user can do about something that a run has left."""

from __future__ import annotations

from engine.overview import Leftover, Remedy
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.tab import this_tab


def label_of(model: OpenModel, leftover: Leftover) -> str:
    """Empty if there is no remedy."""
    return {
        Remedy.CONVERT: f"Convert to opset {leftover.opset} and run" * model.source.has_file,
        Remedy.FIX_DIMS: "Fix the dims",
        Remedy.SWITCH_ON: "Switch it on",
        Remedy.OFFER_AGAIN: "Offer it again",
    }.get(leftover.remedy, "")


def apply(model: OpenModel, leftover: Leftover) -> None:
    tab, rule = this_tab(), leftover.rule
    if leftover.remedy is Remedy.CONVERT and (converted := tab.convert(model, leftover.opset)):
        converted.start_run()
    elif leftover.remedy is Remedy.FIX_DIMS:
        tab.show_section("Target")
    elif leftover.remedy is Remedy.SWITCH_ON:
        model.choose(model.choice.with_names([*model.choice.names, rule.name]))
    elif leftover.remedy is Remedy.OFFER_AGAIN:
        for place in [each for each in model.stepper.agenda.left_out if each.rule == rule.name]:
            model.offer_again(place)

"""How far this step moved the values it rewrote, and how far the model's outputs have moved."""

from functools import partial

import streamlit as st

from onnxstep.markup import steps as step_markup
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.running import check_outputs
from onnxstep.ui.views import charts
from onnxstep.ui.widgets import text

TITLE = "Output diff"
ORDER = 20


def render(model: OpenModel) -> None:
    step = model.stepper.current
    if step.parent is None:
        text.caption("This is the original model. After a step, its values are compared here.")
        return
    local, whole, over_steps = st.columns([5, 5, 4], gap="small")
    with local:
        st.html(step_markup.outcome("Rewritten values", step.outcome))
    with whole:
        if step.outputs is None:
            work = partial(check_outputs, model.stepper, model.commands, step)
            model.commands.expect(model.commands.start("outputs", work))
            text.pending("Running the whole model…")
        else:
            st.html(
                step_markup.outcome("Model outputs, against the original model's", step.outputs)
            )
    with over_steps:
        text.say(text.tag("b", "Relative error over the steps"))
        charts.error_over_steps(model.stepper.timeline(), step)

"""The button that switches a step's rule off everywhere."""

import streamlit as st

from engine.stepping import Origin
from onnxstep.ui.state.open_model import OpenModel


def switch_off_button(model: OpenModel, origin: Origin) -> None:
    if origin.rule and model.stepper.offers(origin.rule):
        st.button(
            "Switch this rule off",
            on_click=lambda: model.choose(model.choice.without(origin.name)),
            help="Everywhere in this model. Its steps stay in History. Rules switches it on again.",
        )

"""The inputs on which steps are checked."""

from dataclasses import replace
from functools import partial
from io import BytesIO

import streamlit as st

from engine import BadInput, InputSettings
from engine.check import fixed_dims, free_dims, read_file
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.preparing import baseline_of
from onnxstep.ui.views import parts
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.upload import Files, upload_box

TITLE = "Inputs"
ORDER = 6

_MOST_FIELDS = 24


def render(model: OpenModel) -> None:
    _report(model)
    parts.guarded(_form, model)
    if arrays := model.stepper.inputs.arrays:
        text.caption("Given as arrays: ", ", ".join(arrays))
    upload_box("Real inputs, as .npz or .npy", partial(_take_arrays, model), "inputs_upload")
    if mistakes := _mistakes(model):
        text.error(mistakes.pop())


def _form(model: OpenModel) -> None:
    graph, now = model.stepper.graph, model.stepper.inputs
    # The fields start afresh with each model and each change of its settings.
    form = f"inputs {model.id} {id(now)}"
    with st.form(form, border=False):
        dims = {
            name: st.text_input(
                f"Size of {text.label(name)}",
                value=str(now.dims.get(name, "")),
                placeholder="automatic",
                key=f"{form} dim {index}",
            )
            for index, name in enumerate(free_dims(graph)[:_MOST_FIELDS])
        }
        ranges = {
            name: st.text_input(
                f"Range of {text.label(name)}",
                value=", ".join(f"{end:.12g}" for end in now.ranges.get(name, ())),
                placeholder="automatic, or low, high",
                key=f"{form} range {index}",
            )
            for index, name in enumerate(graph.main.inputs[:_MOST_FIELDS])
        }
        seed = st.number_input("Seed", min_value=0, value=now.seed, key=f"{form} seed")
        with st.container(horizontal=True):
            use = st.form_submit_button("Use these", type="primary")
            reset = st.form_submit_button("Automatic", disabled=_is_automatic(now))
    if reset:
        model.set_inputs(InputSettings())
    if use:
        settings = replace(
            now,
            dims={name: _size(name, typed) for name, typed in dims.items() if typed.strip()},
            ranges={name: _range(name, typed) for name, typed in ranges.items() if typed.strip()},
            seed=seed,
        )
        model.set_inputs(settings)


def _mistakes(model: OpenModel) -> list[BadInput]:
    return model.keep("inputs: mistakes", list)


def _take_arrays(model: OpenModel, files: Files) -> None:
    """The file's shapes win over sizes that were typed before."""
    ((name, content),) = files.items()
    now = model.stepper.inputs
    try:
        given = InputSettings().with_arrays([read_file(BytesIO(content[:]), name)])
        implied = fixed_dims(model.stepper.graph, given)
        dims = {name: size for name, size in now.dims.items() if name not in implied}
        model.set_inputs(replace(now, dims=dims).with_arrays(given.array_sets))
    except BadInput as error:
        _mistakes(model).append(error)


def _report(model: OpenModel) -> None:
    if model.stepper.checker is None:
        text.caption("Checking is off.")
    elif (baseline := baseline_of(model)) is None:
        text.pending("Finding inputs that run…")
    elif baseline.problem:
        text.warning(baseline.problem)
    else:
        text.caption("Checked on\n", "\n".join(each.label for each in baseline.input_sets))
        for warning in baseline.warnings:
            text.warning(warning)


def _is_automatic(settings: InputSettings) -> bool:
    return not (settings.dims or settings.given_shapes() or settings.ranges or settings.seed)


def _size(name: str, typed: str) -> int:
    if not typed.strip().isdecimal():
        raise BadInput(f'Write the size of "{name}" as a whole number, or leave it empty.')
    return int(typed)


def _range(name: str, typed: str) -> tuple[float, float]:
    try:
        low, high = map(float, typed.replace(",", " ").split())
    except ValueError:
        raise BadInput(f'Write the range of "{name}" as two numbers, like 0, 255.') from None
    return low, high

"""The inputs on which steps are checked."""

from dataclasses import replace

import streamlit as st

from engine import BadInput, InputSettings
from engine.check import free_dims, read_file
from ui import text
from ui.state.preparing import baseline_of
from ui.state.session import Session

TITLE = "Inputs"
ORDER = 6

_MOST_FIELDS = 24


def render(session: Session) -> None:
    _report(session)
    graph, now = session.stepper.graph, session.stepper.inputs
    # The fields start afresh with each model and each change of its settings.
    form = f"inputs {id(session.stepper)} {id(now)}"
    with st.form(form, border=False):
        dims = {
            name: st.number_input(
                f"Size of {text.label(name)}",
                min_value=0,
                value=now.dims.get(name),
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
        file = st.file_uploader("Real inputs, as an .npz or .npy file", key=f"{form} npz")
        if now.arrays:
            text.caption("Given as arrays: ", ", ".join(now.arrays))
        with st.container(horizontal=True):
            use = st.form_submit_button("Use these", type="primary")
            reset = st.form_submit_button("Automatic", disabled=_is_automatic(now))
    if reset:
        session.set_inputs(InputSettings())
    if use:
        settings = replace(
            now,
            dims={name: size for name, size in dims.items() if size is not None},
            ranges={name: _range(name, typed) for name, typed in ranges.items() if typed.strip()},
            seed=seed,
        )
        session.set_inputs(settings.with_arrays([read_file(file, file.name)]) if file else settings)


def _report(session: Session) -> None:
    if session.stepper.checker is None:
        text.caption("Checking is off.")
    elif (baseline := baseline_of(session)) is None:
        text.pending("Finding inputs that run…")
    elif baseline.problem:
        text.warning(baseline.problem)
    else:
        text.caption("Checked on\n", "\n".join(each.label for each in baseline.input_sets))
        for warning in baseline.warnings:
            text.warning(warning)


def _is_automatic(settings: InputSettings) -> bool:
    return not (settings.dims or settings.given_shapes() or settings.ranges or settings.seed)


def _range(name: str, typed: str) -> tuple[float, float]:
    try:
        low, high = map(float, typed.replace(",", " ").split())
    except ValueError:
        raise BadInput(f'Write the range of "{name}" as two numbers, like 0, 255.') from None
    return low, high

"""What the runtime or chip that gets the model asks for: fixed dims, fewer ops, approximations."""

from dataclasses import replace

import streamlit as st

from engine.check import free_dims
from engine.pattern import standard_ops
from engine.stepping import Target, forbidden_left, parse_pins
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.views import parts
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.changes import when_changed

TITLE = "Target"
ORDER = 4

_MOST_FIELDS = 24


def render(model: OpenModel) -> None:
    parts.guarded(_dims, model)
    _choices(model)
    if not model.running:
        for op, reason, nodes in forbidden_left(model.stepper):
            text.warning(f"{text.count(len(nodes), f'{op} node')} left: {reason}.")


def _dims(model: OpenModel) -> None:
    graph = model.stepper.graph
    if graph.pinned:
        text.caption("Fixed: ", ", ".join(f"{name} = {n}" for name, n in graph.pinned.items()))
    if not (free := free_dims(graph)[:_MOST_FIELDS]):
        text.caption("The inputs have no dynamic dims.")
        return
    with st.form(f"dims {model.id}", border=False):
        typed = {
            name: st.text_input(
                f"Fix {text.label(name)} at", placeholder="dynamic", key=f"dim {model.id} {name}"
            )
            for name in free
        }
        is_sent = st.form_submit_button(
            "Fix these dims", help="Each becomes a step. Back undoes it."
        )
    if is_sent:
        model.pin(parse_pins(f"{name}={size}" for name, size in typed.items() if size.strip()))


def _choices(model: OpenModel) -> None:
    state, target = st.session_state, model.choice.target
    ops, rules = f"forbid {model.id}", f"approximate {model.id}"
    state[ops], state[rules] = sorted(target.forbidden), sorted(target.approximate)

    def choose(_: object) -> None:
        chosen = Target(frozenset(state[ops]), frozenset(state[rules]))
        model.choose(replace(model.choice, target=chosen))

    present = {node.kind for node in model.stepper.original.nodes.values() if not node.tensor}
    st.multiselect(
        "Forbid these ops",
        sorted({*standard_ops(), *present, *state[ops]}),
        key=ops,
        select_all=False,
        on_change=when_changed(ops, state[ops], choose),
        help="They are lowered to simpler ops, and no rule makes them.",
    )
    st.multiselect(
        "Accept these rules as approximate",
        list(dict.fromkeys([*(rule.name for rule in model.stepper.rules), *state[rules]])),
        key=rules,
        select_all=False,
        on_change=when_changed(rules, state[rules], choose),
        help="Their steps are taken although they are inexact. The error is measured and shown.",
    )

"""Where a node came from, with a jump to each step of its story."""

import streamlit as st

from engine.explain import provenance
from engine.model import Node
from engine.stepping import Step
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.views.debugging.widgets import jump
from onnxstep.ui.widgets import text
from onnxstep.wording import explaining

_MOST_NAMED = 12
_MOST_JUMPS = 8


def show_provenance(model: OpenModel, node: Node) -> None:
    timeline = model.stepper.timeline()
    story = provenance(timeline, node)
    if story.made_by is None and node.id >= model.stepper.graph.next_id:
        text.caption("This is a preview: Next makes this node.")
        return
    text.say(text.tag("b", "Where it came from. "), explaining.origin(story))
    if story.made_by and (originals := explaining.originals(story)):
        named = ", ".join(f"{each.label} ({each.kind})" for each in originals[:_MOST_NAMED])
        more = len(originals) - _MOST_NAMED
        text.say(f"It replaces the original {named}", f" and {more:,} more." if more > 0 else ".")
    events = [
        *((step, "made it") for step in story.makers[:1]),
        *((step, "made what it replaced") for step in story.makers[1:_MOST_JUMPS]),
        *((step, "rewired it") for step in story.rewired_by[-_MOST_JUMPS:]),
        *((step, "removes it") for step in filter(None, [story.removed_by])),
    ]
    for step, role in sorted(events, key=lambda event: event[0].number):
        _event(model, step, role)


def _event(model: OpenModel, step: Step, role: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        jump(model, f"Step {step.number}", step, f"provenance_{step.id}_{role.split()[0]}")
        text.caption(f"{step.origin} {role}")

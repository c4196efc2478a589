"""One finding: the answer and what to do about it, every check, and the two pictures."""

from functools import partial
from pathlib import Path

import streamlit as st

from engine.draw import Picture, near_miss_picture, pattern_picture
from engine.explain import Explainer, Finding, State, marked
from engine.pattern import Status
from engine.rewrite import Attempt
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.views.debugging.widgets import jump
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.graph_view import show_picture
from onnxstep.wording import explaining

_SIGNS = {Status.PASSED: "✓", Status.FAILED: "✗", Status.UNKNOWN: "?", Status.ERROR: "!"}
_TONES = {
    State.MATCHES: text.success,
    State.APPLIED: text.success,
    State.MISSES: text.error,
    State.FAULT: text.error,
}
_MOST_ROWS = 60
_HEIGHT = "var(--evidence-height)"
_PANE = (300, 260)


def show_finding(model: OpenModel, explainer: Explainer, finding: Finding) -> None:
    _answer(model, explainer, finding)
    checks, pictures = st.container(key="stacks_finding").columns([1, 3], gap="xsmall")
    with checks, st.container(key="why_checks"):
        _checks(finding.attempt)
    with pictures:
        _pictures(model, finding)


def dated_summary(explainer: Explainer, finding: Finding) -> str:
    """A match at a node that is gone must not read as one that is open."""
    if finding.state is State.MATCHES and finding.as_of is not explainer.here:
        return f"it matched at step {finding.as_of.number}"
    return finding.summary


def _answer(model: OpenModel, explainer: Explainer, finding: Finding) -> None:
    failure, summary = finding.attempt.failure, dated_summary(explainer, finding)
    _TONES.get(finding.state, text.warning)(text.code(finding.rule.name), f": {summary}")
    if failure and (source := failure.source):
        text.caption(f"{Path(source.file).name} line {source.line}: ", text.code(source.code))
    chain, rival = model.latest(
        "why not: advice",
        finding,
        lambda: (explainer.enablers(finding), explainer.rival(finding)),
    )
    with st.container(horizontal=True, vertical_alignment="center", key="why_actions"):
        _actions(model, finding, chain)
        if chain:
            text.say(explaining.enabler_advice(chain))
        if rival:
            text.say(explaining.rival_advice(rival))
        if not finding.is_on and finding.state is not State.SWITCHED_OFF:
            text.say("The rule is also switched off.")
        if finding.step is None and finding.as_of is not explainer.here:
            text.say(f"This was just before step {finding.as_of.number + 1} removed the node.")


def _pictures(model: OpenModel, finding: Finding) -> None:
    pattern, graph = model.latest("why not: pictures", finding, lambda: _draw(model, finding))
    is_past = finding.as_of is not model.stepper.current
    when = f"Graph at step {finding.as_of.number}" if is_past else "Graph"
    left, right = st.columns([4, 5], gap="xsmall")
    with left:
        show_picture(pattern, "why_pattern", height=_HEIGHT, captions=["Pattern"])
    with right:
        show_picture(graph, "why_graph", height=_HEIGHT, captions=[when])


def _draw(model: OpenModel, finding: Finding) -> tuple[Picture, Picture]:
    attempt = marked(finding.attempt)
    failure = attempt.failure
    graph = near_miss_picture(model.stepper.graph_at(finding.as_of), attempt, _PANE)
    part = failure.part if failure else None
    return pattern_picture(finding.rule.pattern, part, attempt.checks), graph


def _actions(model: OpenModel, finding: Finding, chain: list[Attempt]) -> None:
    step, is_now = finding.step, finding.as_of is model.stepper.current
    if chain:
        label = "Apply that first" if len(chain) == 1 else f"Apply those {len(chain)} first"
        st.button(label, key="why_enable", on_click=partial(_apply, model, chain))
    if finding.state is State.MATCHES and is_now:
        st.button(
            "Apply it",
            key="why_apply",
            on_click=partial(model.apply, finding.attempt),
        )
    if not finding.is_on:
        choice = model.choice.with_names([*model.choice.names, finding.rule.name])
        st.button("Switch it on", key="why_on", on_click=partial(model.choose, choice))
    if finding.state is State.LEFT_OUT:
        st.button("Offer it again", on_click=partial(model.offer_again, finding.attempt.place))
    if step:
        jump(model, f"Go to step {step.number}", step, "why_jump")
    if not is_now:
        jump(model, "Go to just before it", finding.as_of, "why_before")


def _apply(model: OpenModel, chain: list[Attempt]) -> None:
    for match in chain:
        model.apply(match)


def _checks(attempt: Attempt) -> None:
    checks = [*attempt.checks[-_MOST_ROWS:], *attempt.notes[:_MOST_ROWS]]
    text.table((text.tag("b", _SIGNS[c.status], kind=f"check {c.status}"), c.text) for c in checks)

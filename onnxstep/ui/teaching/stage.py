"""The right-hand side of a lesson: the stepper, as far as the student may see it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext

import streamlit as st

from engine import Rule, Verdict
from engine.draw import near_miss_picture, window_picture
from engine.mending import Answer
from engine.rewrite import Attempt
from engine.stepping import Reason
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.source import Source
from onnxstep.ui.state.tab import Tab
from onnxstep.ui.teaching.lesson import Lesson, Verb
from onnxstep.ui.teaching.player import Player, Scene, proof_of
from onnxstep.ui.views import parts, stepper_view
from onnxstep.ui.views.comparison.curve import show_curve
from onnxstep.ui.views.costs import branches, estimates
from onnxstep.ui.views.counterexample_view import open_in_stepper, show_findings
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.graph_view import show_picture
from onnxstep.wording.accuracy import budget_line, exclude_line
from onnxstep.wording.comparing import by_effect, error_text, place

_PANELS = ("Why it fired", "Output diff", "Node", "Rule", "Costs")
_MOST_STEPS = 6
_WHOLE_STAGE, _HALF_STAGE = (780, 560), (385, 440)  # in pixels, on a 1280x720 projector


def prepare(
    lesson: Lesson, user_rules: Sequence[Rule], part: int, revealed: bool
) -> tuple[OpenModel, Scene]:
    """The lesson's own model, which is in no list. While the place stays, the student may step."""
    state = st.session_state
    saves = [each.model.stat().st_mtime_ns for each in lesson.parts]
    version, place = (lesson, user_rules, saves), (part, revealed)
    if state.get("lesson_version") != version:
        state.lesson_player = Player(lesson, user_rules)
        state.lesson_version, state.lesson_place = version, None
    if state.lesson_place != place:
        state.lesson_place = None  # in case the playing fails half way
        own: OpenModel | None = state.get("lesson_stage")
        with own.turn() if own else nullcontext():
            scene = state.lesson_scene = state.lesson_player.play(part, revealed)
        if own is None or own.stepper is not scene.stepper:
            own = state.lesson_stage = OpenModel(scene.stepper, Source(lesson.name))
        own.selected_node = own.notice = None
        state.lesson_place = place
    return state.lesson_stage, state.lesson_scene


def show(tab: Tab, own: OpenModel, scene: Scene) -> None:
    for remark in scene.remarks:
        text.info(remark)
    if scene.verb in (Verb.APPLY, Verb.RUN, Verb.DIFF):
        _show_steps(tab, own, scene)
        return
    if scene.claim:
        _show_claim(scene.claim)
        return
    with own.turn():
        if scene.refusal:
            _show_refusal(scene, scene.refusal)
        elif scene.answer:
            _show_mended(scene.answer)
        elif scene.verb is Verb.COMPARE and scene.abandoned:
            branches.show_side_by_side(own, scene.abandoned, scene.end, _height(less=340))
            branches.show_costs(own, scene.abandoned, scene.end)
        else:
            _show_model(scene)


def _height(less: int) -> str:
    return f"max(260px, 100vh - {less}px)"


def _show_model(scene: Scene) -> None:
    step = scene.end
    title = f"The model after step {step.number}" if step.number else "The original model"
    caption = f"{title}: {text.count(step.node_count, 'node')}"
    picture = window_picture(scene.stepper.graph, pane=_WHOLE_STAGE)
    show_picture(picture, "lesson_model", height=_height(less=90), captions=[caption])


def _show_steps(tab: Tab, own: OpenModel, scene: Scene) -> None:
    cut_short = scene.stop and scene.stop.reason is not Reason.NOTHING_LEFT
    stepper_view.render(
        tab,
        own,
        height=_height(less=250 + 45 * (bool(cut_short) + len(scene.remarks))),
        pane=_HALF_STAGE,
        most=scene.end.number,
    )
    if cut_short:
        text.warning(f"The run ended, {scene.stop}.")
    with own.turn() as stepper:
        if stepper.current.verdict is not Verdict.DIFFERS:
            estimates.show_line(estimates.ledger_of(own), stepper.current)
        details = st.expander("Details", key="lesson_details", on_change="rerun")
        if details.open:
            with details:
                parts.panels(own, _PANELS)


def _show_claim(claim: Rule) -> None:
    st.code(claim.source_text, language=None, wrap_lines=True)
    with st.spinner("Searching for a counterexample, and then for a proof…"):
        proof = proof_of(claim)
    show_findings(proof)
    if proof.counterexample and st.button("Open this counterexample in the stepper"):
        open_in_stepper(proof.counterexample)


def _show_mended(answer: Answer) -> None:
    search = answer.search
    st.html(text.tag("p", budget_line(answer), kind="said headline"))
    show_curve(search, search.best.chosen, height=260)
    rows = [
        (
            f"Step {each.step.number}, at {place(each)}",
            error_text(each.error),
            error_text(search.effects.get(each)),
            "back in float" if each in answer.mended.undone else "",
        )
        for each in by_effect(search.comparison, search.effects)[:_MOST_STEPS]
    ]
    text.table(rows, ("", "own error", "effect on the outputs", ""))
    if line := exclude_line(answer.mended):
        st.code(line, language=None)


def _show_refusal(scene: Scene, attempt: Attempt) -> None:
    assert attempt.failure
    headline = text.tag("b", attempt.rule.name), f" does not fire at {attempt.node.label}"
    st.html(text.tag("p", *headline, kind="said headline"))
    text.warning(attempt.failure.text)
    picture = near_miss_picture(scene.stepper.graph, attempt, pane=_WHOLE_STAGE)
    show_picture(picture, "lesson_refusal", height=_height(less=210), captions=["Where it failed"])

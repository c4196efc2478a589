"""The right-hand side of a lesson: the stepper, as far as the student may see it."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from engine import Rule, Verdict
from engine.draw import near_miss_picture, window_picture
from engine.rewrite import Attempt
from engine.stepping import Reason
from ui import parts, text
from ui.costs import branches, estimates
from ui.graph_view import show_picture
from ui.state.session import Session
from ui.teaching.lesson import Lesson, Verb
from ui.teaching.player import Player, Scene
from ui.views import stepper_view

_PANELS = ("Why it fired", "Output diff", "Node", "Rule", "Costs")
_WHOLE_STAGE, _HALF_STAGE = (780, 560), (385, 440)  # in pixels, on a 1280x720 projector


def prepare(
    own: Session, lesson: Lesson, user_rules: Sequence[Rule], part: int, revealed: bool
) -> Scene:
    """Bring the page's own session to this place. While that stays, the student may step about."""
    state, place = st.session_state, (own, lesson, user_rules, part, revealed)
    if state.get("lesson_place") != place:
        player: Player | None = state.get("lesson_player")
        if player is None or (player.lesson, player.user_rules) != (lesson, user_rules):
            player = state.lesson_player = Player(lesson, user_rules)
        state.lesson_place = None  # in case the playing fails half way
        state.lesson_scene = player.play(part, revealed)
        state.lesson_place = place
        if not own.is_open or own.stepper is not state.lesson_scene.stepper:
            own.adopt(state.lesson_scene.stepper, lesson.name, park=False)
        own.selected_node = own.notice = None
    return state.lesson_scene


def show(own: Session, scene: Scene) -> None:
    if scene.verb in (Verb.APPLY, Verb.RUN):
        _show_steps(own, scene)
        return
    with own.hold():
        if scene.refusal:
            _show_refusal(scene, scene.refusal)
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


def _show_steps(own: Session, scene: Scene) -> None:
    cut_short = scene.stop and scene.stop.reason is not Reason.NOTHING_LEFT
    stepper_view.render(
        own,
        key="lesson",
        height=_height(less=295 if cut_short else 250),
        pane=_HALF_STAGE,
        most=scene.end.number,
        can_run=False,
    )
    if cut_short:
        text.warning(f"The run ended, {scene.stop}.")
    with own.hold() as stepper:
        if stepper.current.verdict is not Verdict.DIFFERS:
            estimates.show_line(estimates.ledger_of(own), stepper.current)
        details = st.expander("Details", key="lesson_details", on_change="rerun")
        if details.open:
            with details:
                parts.panels(own, _PANELS)


def _show_refusal(scene: Scene, attempt: Attempt) -> None:
    assert attempt.failure
    headline = text.tag("b", attempt.rule.name), f" does not fire at {attempt.node.label}"
    st.html(text.tag("p", *headline, kind="said headline"))
    text.warning(attempt.failure.text)
    picture = near_miss_picture(scene.stepper.graph, attempt, pane=_WHOLE_STAGE)
    show_picture(picture, "lesson_refusal", height=_height(less=210), captions=["Where it failed"])

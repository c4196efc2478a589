"""The page that lessons and exercises share: a list of them, or one beside the stepper.

The address bar alone decides what is shown, so a link or a reload shows the same screen.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import streamlit as st

from engine import BadInput
from engine.pattern import nearest
from onnxstep.ui.state.options import options
from onnxstep.ui.state.source import from_lesson
from onnxstep.ui.state.tab import Tab
from onnxstep.ui.teaching import repair_view, stage
from onnxstep.ui.teaching.lesson import Lesson, Part
from onnxstep.ui.teaching.markdown import question_in
from onnxstep.ui.teaching.player import Player
from onnxstep.ui.widgets import address, text

_STYLE = Path(__file__).with_name("style.css")
_DIGITS = "1234567890"

ButtonType = Literal["primary", "secondary", "tertiary"]


class Place(NamedTuple):
    name: str
    part: int = 0
    answer: int | None = None


@dataclass(frozen=True)
class Course:
    """The lessons, or the exercises."""

    noun: str  # also the key in the address bar
    introduction: str
    files: Mapping[str, Path]
    read: Callable[[Path], Lesson]

    def go(self, place: Place | None) -> None:
        if place is None:
            address.write()
        else:
            answer = None if place.answer is None else place.answer + 1
            address.write(**{self.noun: place.name}, step=place.part + 1, answer=answer)

    def button(
        self, label: str, shortcut: str | None, to: Place | None, type: ButtonType = "secondary"
    ) -> None:
        key = f"{self.noun} {shortcut or to}"
        st.button(label, key, on_click=self.go, args=(to,), type=type, shortcut=shortcut)


def render(tab: Tab, course: Course) -> None:
    st.html(_STYLE)
    if name := address.read(course.noun):
        try:
            if name not in course.files:
                raise BadInput(f'There is no {course.noun} "{name}".{nearest(name, course.files)}')
            _show_lesson(tab, course, replace(course.read(course.files[name]), name=name))
            return
        except BadInput as error:
            text.error(error)
    _show_list(course)


def _show_list(course: Course) -> None:
    with st.container(key="course", width=820):
        st.markdown(course.introduction)
        for index, (name, path) in enumerate(course.files.items()):
            try:
                lesson = course.read(path)
            except BadInput as error:
                if name != address.read(course.noun):
                    text.error(error)
                continue
            course.button(lesson.title, _DIGITS[index : index + 1] or None, Place(name))
            _show_warnings(lesson)
        if way_back := st.session_state.get(f"{course.noun} left at"):
            label, place = way_back
            course.button(label, "B", place, "primary")


def _show_warnings(lesson: Lesson) -> None:
    if lesson.warnings:
        text.warning("\n".join(lesson.warnings))


def _show_lesson(tab: Tab, course: Course, lesson: Lesson) -> None:
    place = _place(lesson)
    part = lesson.parts[place.part]
    revealed = place.answer is not None
    _note_the_way_back(course, lesson, place)
    if place.part == 0 and not revealed:
        _show_warnings(lesson)
    user_rules = options().rule_files.rules
    own, scene = stage.prepare(lesson, user_rules, place.part, revealed)
    words, pictures = st.columns([5, 9], gap="medium")
    with words, st.container(key="lesson"):
        text.caption(f"{lesson.title} · {place.part + 1} of {len(lesson.parts)}")
        st.markdown(f"#### {part.title}", anchors=False)
        if place.answer is None:
            st.markdown(part.text)
        else:
            _show_feedback(part, place.answer)
        asking = bool(part.choices) and not revealed
        if asking:
            _show_choices(course, part, place)
        if part.repair:
            repair_view.show_editor(part.repair)
        _show_navigation(course, lesson, place, asking)
        if not (asking or part.repair) and st.button(
            "Open this model in the stepper", type="tertiary", shortcut="O"
        ):
            copy = (player := Player(lesson, user_rules)).play(place.part, revealed)
            tab.open_example(copy.stepper, from_lesson(part.model, player.second_model(copy)))
    with pictures, st.container(key="stage"):
        if part.repair:
            repair_view.show_judgement(part.repair)
        else:
            stage.show(tab, own, scene)


def _note_the_way_back(course: Course, lesson: Lesson, place: Place) -> None:
    """A visit to another page clears the address, so the list offers the place again."""
    label = f"Back to “{lesson.title}” at part {place.part + 1} of {len(lesson.parts)}"
    has_begun = place.part or place.answer is not None
    st.session_state[f"{course.noun} left at"] = (label, place) if has_begun else None


def _place(lesson: Lesson) -> Place:
    """From the address, in which numbers start at 1. One that is out of range is put right."""
    part = min(max(address.read_number("step") or 1, 1), len(lesson.parts)) - 1
    answer = (address.read_number("answer") or 0) - 1
    is_choice = 0 <= answer < len(lesson.parts[part].choices)
    return Place(lesson.name, part, answer if is_choice else None)


def _show_choices(course: Course, part: Part, place: Place) -> None:
    with st.container(key="choices"):
        for index, choice in enumerate(part.choices):
            course.button(choice.text, _DIGITS[index], place._replace(answer=index))


def _show_feedback(part: Part, answer: int) -> None:
    chosen, right = part.choices[answer], next(each for each in part.choices if each.is_right)
    st.markdown(question_in(part.text))
    if chosen is right:
        with st.container(key="right_answer"):
            st.markdown(f"**✓ Right:** {right.text}\n\n{right.feedback}")
    else:
        with st.container(key="wrong_answer"):
            st.markdown(f"**✗ You said:** {chosen.text}\n\n{chosen.feedback}")
        with st.container(key="right_answer"):
            st.markdown(f"**✓ The answer:** {right.text}")
    st.markdown(part.explanation)


def _show_navigation(course: Course, lesson: Lesson, place: Place, asking: bool) -> None:
    later = list(course.files)[list(course.files).index(lesson.name) + 1 :]
    onward: ButtonType = "secondary" if lesson.parts[place.part].repair else "primary"
    with st.container(key="navigation", horizontal=True):
        if not asking and place.part + 1 < len(lesson.parts):
            course.button("Continue", "N", Place(place.name, place.part + 1), onward)
        elif not asking and later:
            course.button(f"Next {course.noun}", "N", Place(later[0]), onward)
        elif not asking:
            course.button("Finish", "N", None, onward)
        if place.answer is not None:
            course.button("Previous", "P", place._replace(answer=None), type="tertiary")
        elif place.part:
            course.button("Previous", "P", Place(place.name, place.part - 1), type="tertiary")
        course.button(f"All {course.noun}s", "L", None, type="tertiary")

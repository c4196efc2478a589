"""Exercises on the rules of the set `unsound`."""

from onnxstep.ui.state.tab import Tab
from onnxstep.ui.teaching import classroom
from onnxstep.ui.teaching.exercise import exercise_files, read_exercise

TITLE = "Find the bug"
ORDER = 20
ADDRESS_KEY = "exercise"

_INTRODUCTION = """
#### Each of these rules passes its test, and is wrong

See it pass, meet the model that breaks it, and name the missing guard. Most you can then repair.
Click one, or press its number.
"""


def render(tab: Tab) -> None:
    course = classroom.Course(ADDRESS_KEY, _INTRODUCTION, exercise_files(), read_exercise)
    classroom.render(tab, course)

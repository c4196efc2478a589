"""Short lessons beside the stepper, each step predicted before it is shown."""

from onnxstep.ui.state.options import options
from onnxstep.ui.state.tab import Tab
from onnxstep.ui.teaching import classroom
from onnxstep.ui.teaching.lesson_file import lesson_files, read_lesson
from onnxstep.ui.widgets import text

TITLE = "Lessons"
ORDER = 10
ADDRESS_KEY = "lesson"

_INTRODUCTION = """
#### How a graph optimiser works

For people who know neural networks, but no compilers. You predict each step, and then the real
optimiser takes it. A lesson takes about five minutes. Click one, or press its number.
"""


def render(tab: Tab) -> None:
    folder = options().lessons
    files = lesson_files(folder)
    if folder and all(path.parent != folder for path in files.values()):
        text.warning(f"There are no lessons (.md files) in the folder {folder}.")
    classroom.render(tab, classroom.Course(ADDRESS_KEY, _INTRODUCTION, files, read_lesson))

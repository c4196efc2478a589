"""Every screen of every lesson and exercise is rendered, by pressing the page's own buttons."""

import onnx
import pytest
from streamlit.testing.v1 import AppTest

from onnxstep.ui.teaching.exercise import exercise_files, read_exercise
from onnxstep.ui.teaching.lesson_file import lesson_files, read_lesson
from tests.tiny_models import model

pytestmark = pytest.mark.usefixtures("app_options")
COURSES = {"lesson": (lesson_files(), read_lesson), "exercise": (exercise_files(), read_exercise)}


def page(noun, files, read):
    from onnxstep.ui.state.tab import this_tab
    from onnxstep.ui.teaching import classroom

    classroom.render(this_tab(), classroom.Course(noun, "Pick one.", files, read))


def open_page(noun, files=None, **address):
    built_in, read = COURSES[noun]
    app = AppTest.from_function(page, args=(noun, files or built_in, read), default_timeout=120)
    app.query_params.update(address)
    return app.run()


def words(app):
    assert not app.exception
    return "\n".join([*(m.value for m in app.markdown), *(h.proto.body for h in app.get("html"))])


@pytest.mark.parametrize("noun", COURSES)
def test_the_whole_course_can_be_clicked_through(noun):
    files, read = COURSES[noun]
    app = open_page(noun)
    app.button(f"{noun} 1").click().run()
    for lesson in map(read, files.values()):
        for part in lesson.parts:
            assert part.text in words(app)
            if part.choices:
                assert part.explanation not in words(app)
                assert not [button for button in app.button if button.key == f"{noun} N"]
                app.button(f"{noun} 1").click().run()
                assert part.explanation in words(app)
                assert ("✓ Right" in words(app)) == part.choices[0].is_right
                assert part.choices[0].feedback in words(app)
            app.button(f"{noun} N").click().run()
    assert "Pick one." in words(app)


def test_the_list_offers_the_way_back_to_a_lesson_that_was_left():
    app = open_page("lesson", lesson="fusion", step="2", answer="1")
    left = words(app)
    app.button("lesson L").click().run()
    assert "at part 2 of" in app.button("lesson B").label
    assert words(app.button("lesson B").click().run()) == left


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ({"lesson": "fusion", "step": "2", "answer": "1"}, "✓ Right"),
        ({"lesson": "fusion", "step": "99", "answer": "99"}, "Someone else is reading"),
        ({"lesson": "fusion", "step": "-1", "answer": "x"}, "Two nodes become one"),
        ({"lesson": "fussion"}, "Did you mean fusion?"),
        ({"lesson": "<b>x</b>"}, "&lt;b&gt;x"),
    ],
)
def test_an_address_leads_to_its_screen_or_the_nearest(address, shown):
    assert shown in words(open_page("lesson", **address))


def test_a_faulty_lesson_is_reported_and_the_others_stay(tmp_path):
    (tmp_path / "mine.md").write_text("# No settings")
    app = open_page("lesson", lesson_files(tmp_path))
    assert "mine.md must start with" in words(app)
    assert len(app.button) == len(lesson_files())


def test_a_lesson_follows_a_change_of_its_model(tmp_path):
    (tmp_path / "mine.md").write_text("---\nmodel: m.onnx\nrules: fold\n---\n# A\n## B\nLook.")
    onnx.save(model("float[2] x", "y = Neg(x)"), tmp_path / "m.onnx")
    app = open_page("lesson", lesson_files(tmp_path), lesson="mine")
    onnx.save(model("float[2] x", "a = Neg(x); y = Relu(a)"), tmp_path / "m.onnx")
    assert app.run().session_state.lesson_scene.end.node_count == 2

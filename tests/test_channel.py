"""The commands of the stepper view, without a browser."""

import sys
import threading
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from ui.options import options
from ui.state import source
from ui.state.session import Session
from ui.views.channel import answer, channel_of


@pytest.fixture
def session():
    session = Session()
    assert session.open_source(source.from_sample("resnet_block"))
    session.note_drawn()
    return session


def send(session, kind, number=0):
    return answer(channel_of(session).token, kind, number)


def test_a_step_leaves_the_redraw_to_the_browser(session):
    before, after = send(session, "poll"), send(session, "step", 2)
    assert (after["frame"]["step"], after["frame"]["verdict"]) == (2, "rounding")
    assert after["serial"] > before["serial"] and after["unsettled"]
    session.note_drawn()
    channel_of(session).obey("jump", 1)
    assert not session.needs_redraw
    session.note_drawn()
    session.go_to_number(2)
    assert session.needs_redraw


def test_a_command_reaches_only_its_own_tab_and_model(session):
    token, other = channel_of(session).token, Session()
    other.open_source(source.from_sample("resnet_block"))
    assert answer(token, "step", 1) and other.stepper.current.number == 0
    assert answer(token[::-1], "step", 1) is None
    session.open_source(source.from_sample("if_branches"))
    assert answer(token, "step", 1) is None and session.stepper.current.number == 0
    token = channel_of(session).token
    session.close()
    assert answer(token, "step", 1) is None


def test_no_command_goes_past_the_last_step_of_a_lesson(session):
    channel_of(session).most = 2
    assert send(session, "step", 5)["frame"]["step"] == 2
    send(session, "jump", 0)
    send(session, "run")
    session.run.task.result()
    assert send(session, "poll")["frame"]["step"] == 2


def test_a_step_is_not_lost_while_other_work_visits_that_step(session):
    send(session, "step", 2)
    answers = []
    back = threading.Thread(target=lambda: answers.append(send(session, "step", 1)))
    with session.stepper.visiting(session.stepper.steps[1]):
        back.start()
        back.join(0.2)
    back.join()
    assert answers[0]["frame"]["step"] == 1


def test_the_app_also_runs_as_a_script(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["app.py"])
    options.cache_clear()
    app = AppTest.from_file(Path(__file__).parents[1] / "app.py", default_timeout=60).run()
    assert not app.exception
    assert app.sidebar.selectbox[0].value == "resnet_block"

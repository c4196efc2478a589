"""The commands of the stepper view, without a browser."""

from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from onnxstep.ui.state import source
from onnxstep.ui.views.channel import Channel, answer
from tests.tabs import tab_on


@pytest.fixture
def channel(app_options):
    tab = tab_on()
    tab.note_drawn(tab.model)
    return Channel(tab, tab.model)


def send(channel, kind, number=0, **address):
    return answer(channel.token, kind, number, address)


def test_a_step_leaves_the_redraw_to_the_browser(channel):
    tab, model = channel.tab, channel.model
    before, after = send(channel, "poll"), send(channel, "step", 2)
    assert (after["frame"]["step"], after["frame"]["verdict"]) == (2, "rounding")
    assert after["serial"] > before["serial"] and after["unsettled"]
    assert after["address"] == "sample=resnet_block&step=2"
    assert not tab.needs_redraw(model)
    tab.note_drawn(model)
    model.go_to_number(1)
    assert tab.needs_redraw(model)


def test_a_command_reaches_only_the_model_that_its_tab_shows(channel):
    assert answer(channel.token[::-1], "step", 1, {}) is None
    assert send(channel, "navigate", sample="if_branches") is None
    assert send(channel, "step", 1) is None
    assert [each.stepper.current.number for each in channel.tab.workspace.models] == [0, 0]
    channel.tab.load(source.from_sample("resnet_block"))
    assert send(channel, "step", 1)
    channel.tab.close(channel.model)
    assert send(channel, "step", 2) is None


def test_no_command_goes_past_the_last_step_of_a_lesson(channel):
    channel.most = 2
    assert send(channel, "step", 5)["frame"]["step"] == 2
    send(channel, "jump", 0)
    send(channel, "run")
    channel.model.run.task.result()
    assert send(channel, "poll")["frame"]["step"] == 2


def test_the_app_also_runs_as_a_script(app_options):
    app = AppTest.from_file(Path(__file__).parents[1] / "app.py", default_timeout=60).run()
    assert not app.exception
    assert app.session_state.tab.model.title == "resnet_block"

"""A tab's session, without a browser."""

import gc
import subprocess
import sys
import weakref
from contextlib import nullcontext
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from engine import BadInput, InputSettings, Stepper, Verdict, limits
from engine.draw import step_picture
from engine.draw.typeset import HALF_PAGE
from engine.equation import parse_equations
from engine.files.load import from_proto, parse
from engine.model.export import to_proto
from engine.stepping.run import Breakpoints
from sample_models import SAMPLES
from ui.sidebar import download
from ui.state import source
from ui.state.preparing import prepare_beyond
from ui.state.session import Session
from ui.views import frames

ROOT = Path(__file__).parents[1]
HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
SUM = f"{HEADER} g (float[8] a, float[8] b) => (float[8] y) {{ y = Add(a, b) }}"


@pytest.fixture
def session():
    session = Session()
    assert session.open_source(source.from_sample("resnet_block"))
    return session


def run_to_the_end(session):
    session.start_run()
    session.run.task.result()
    session.catch_up()
    assert not session.running
    return session.notice


def rule_names(session):
    return [step.attempt.rule.name for step in session.stepper.timeline()[1:]]


@pytest.mark.parametrize(
    ("equation", "kind", "words"),
    [
        ("Add(a, b) => Sum(a, b)", "success", "nothing left. Model outputs: identical"),
        ("Add(a, b) => Sub(a, b)", "error", "a step differs"),
        ("Add(a, b) => Add(b, a)", "info", "rules undo each other"),
    ],
)
def test_a_run_ends_with_a_named_reason(equation, kind, words):
    session = Session()
    session.open(parse(SUM), "sum", parse_equations(equation))
    notice = run_to_the_end(session)
    assert notice.kind == kind and words in notice.text


def test_a_run_stops_at_a_breakpoint(session):
    session.breakpoints = Breakpoints(rules={"drop_identity"})
    assert "breakpoint" in run_to_the_end(session).text
    assert rule_names(session)[-1] == "drop_identity"


def test_a_run_whose_outputs_differ_names_the_step_at_fault():
    session = Session()
    model = f"""{HEADER} g (float[64] x) => (float[64] y) {{
        one = Constant <value = float {{1.000002}}> ()
        a = Mul(x, one)
        b = Sub(a, x)
        y = Sign(b)
    }}"""
    session.open(parse(model), "amplifier", parse_equations("nearly: Mul(x, const(c)) => x"))
    assert "The first step at fault is step 1" in run_to_the_end(session).text
    assert session.stepper.steps[1].verdict is Verdict.DIFFERS


def test_moving_during_a_run_stops_it_there(session):
    with session.hold():
        session.start_run()
        session.go_to_number(2)
    session.run.task.result()
    assert session.stepper.current.number == 2


def test_next_does_not_redo_a_rule_that_was_switched_off(session):
    session.go_to_number(3)
    session.set_rules(["default"], off=["fuse_batch_norm_into_conv"])
    session.go_to_number(0)
    session.go_to_number(3)
    assert "fuse_batch_norm_into_conv" in rule_names(session)
    session.go_to_number(0)
    session.go_to_number(3, redo_any=False)
    assert "fuse_batch_norm_into_conv" not in rule_names(session)
    assert len(session.stepper.steps[1].children) == 2


@pytest.mark.parametrize("sample", SAMPLES)
def test_the_frame_sent_ahead_is_the_one_that_next_shows(sample):
    session = Session()
    session.open_source(source.from_sample(sample))
    for number in range(1, 4):
        prepare_beyond(session, +1, HALF_PAGE).result()
        assert len(session.stepper.steps) == number
        sent_ahead = frames.neighbouring_frames(session, HALF_PAGE)[-1]
        session.go_to_number(number)
        assert sent_ahead == frames.current_frame(session, HALF_PAGE)
        stepper = session.stepper
        assert sent_ahead["panes"] == step_picture(stepper.graph, stepper.current.patch).panes


def test_no_frame_is_sent_ahead_for_other_rules_or_inputs(session):
    for change in (
        lambda: session.set_rules(["fuse"]),
        lambda: session.set_inputs(InputSettings()),
    ):
        prepare_beyond(session, +1, HALF_PAGE).result()
        assert frames.neighbouring_frames(session, HALF_PAGE)
        change()
        assert not frames.neighbouring_frames(session, HALF_PAGE)


def test_an_example_parks_the_users_work(session):
    session.set_rules(["fuse"])
    session.go_to_number(2)
    stepper = session.stepper
    for _ in range(2):
        session.open(parse(SUM), "example", parse_equations("mine: Add(a, b) => Sum(a, b)"))
    assert [rule.name for rule in session.stepper.rules] == ["mine"]
    session.unpark()
    assert session.stepper is stepper and stepper.current.number == 2
    assert session.rule_names == ("fuse",) and "mine" not in session.known_rules


def test_a_sample_parks_an_upload_but_not_another_sample(session):
    session.open_source(source.from_sample("if_branches"))
    assert session.parked is None
    session.open(parse(SUM), "upload")
    for name in ("if_branches", "loop_body"):
        session.open_source(source.from_sample(name))
    assert session.parked.name == "upload"


def test_converting_keeps_the_history_within_reach(session):
    session.go_to_number(2)
    stepper = session.stepper
    session.reopen(replace(session.source, opset=7))
    assert "cannot be converted" in session.notice.text and session.stepper is stepper
    session.reopen(replace(session.source, opset=21))
    assert session.stepper.graph.opset == 21 and session.parked.stepper is stepper


def test_closing_lets_go_of_the_model(session):
    session.go_to_number(2)
    graph = weakref.ref(session.stepper.graph)
    session.close()
    gc.collect()
    assert graph() is None


def test_a_huge_model_is_downloaded_with_its_external_data(monkeypatch, tmp_path):
    graph = parse(SUM)
    weights = numpy_helper.from_array(np.arange(4096, dtype=np.float32), "w")
    model = to_proto(graph)
    model.graph.initializer.append(weights)
    model.graph.node.append(helper.make_node("Neg", ["w"], ["z"]))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**27)
    archive = download._zipped(lambda: nullcontext(from_proto(model)), "big")
    ZipFile(BytesIO(archive)).extractall(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["big.onnx", "big.onnx.data"]
    assert onnx.load(tmp_path / "big.onnx").graph.initializer[0].raw_data == weights.raw_data


def test_an_upload_goes_by_its_name_alone_and_may_be_completed():
    uploaded = source.from_uploads({"../a.onnx": b"a", "C:\\b\\c.data": b"c"})
    completed = source.from_uploads({"d.data": b"d"}, incomplete=uploaded)
    assert completed.name == "a.onnx"
    assert completed.uploads == {"a.onnx": b"a", "c.data": b"c", "d.data": b"d"}


@pytest.mark.parametrize("names", [["a.onnx", "b.ONNX"], ["a.bin", "b.bin"]])
def test_uploads_that_are_not_one_model_are_refused(names):
    with pytest.raises(BadInput):
        source.from_uploads(dict.fromkeys(names, b"data"))


def test_the_installed_app_has_the_settings_of_the_checkout():
    installed, checkout = ROOT / "ui/entry/config.toml", ROOT / ".streamlit/config.toml"
    assert installed.read_text() == checkout.read_text()


def test_the_command_refuses_a_missing_model_before_it_serves():
    command = [sys.executable, "-m", "onnxstep", "app", "missing.onnx"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and "Cannot read missing.onnx" in done.stderr


@pytest.mark.parametrize("rules", [[], None], ids=["an example", "a sample"])
def test_each_history_that_is_left_can_be_gone_back_to(session, rules):
    assert session.open_source(source.from_path(SAMPLES["resnet_block"]))
    session.go_to_number(1)
    original = session.stepper
    session.reopen(replace(session.source, opset=21))
    session.go_to_number(2)
    converted = session.stepper
    session.replace_history(Stepper(session.source.load(), []), session.source)
    traced = session.stepper
    for other in map(source.from_sample, ["repvgg_block", "resnet_block"]):
        session.open(other.load(), other, rules)
    for stepper in (traced, converted, original):
        session.unpark()
        assert session.stepper is stepper
    assert session.parked is None

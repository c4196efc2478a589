"""An open model and its commands, without a browser."""

import subprocess
import sys
import threading
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import onnx
import pytest

from engine import BadInput, InputSettings, Stepper, Verdict, limits
from engine.check import Outcome, beside_steps, unchecked
from engine.draw import HALF_PAGE, step_picture
from engine.files.load import from_proto
from engine.stepping import Breakpoints, Origin
from onnxstep.samples import SAMPLES
from onnxstep.ui.state import exports, source
from onnxstep.ui.state.commands import CommandQueue
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.preparing import prepare_beyond
from onnxstep.ui.state.running import summary
from onnxstep.ui.views import frames
from tests import tiny_models
from tests.tabs import HEADER, SUM, example, rule_names, run_to_the_end, tab_on, type_in

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.usefixtures("app_options")


@pytest.fixture
def model(app_options):
    return tab_on().model


@pytest.mark.parametrize(
    ("equation", "kind", "words"),
    [
        ("Add(a, b) => Sum(a, b)", "success", "nothing left. Model outputs: identical"),
        ("Add(a, b) => Sub(a, b)", "error", "a step differs"),
        ("Add(a, b) => Add(b, a)", "info", "rules undo each other"),
    ],
)
def test_a_run_ends_with_a_named_reason(equation, kind, words):
    model = example(SUM, equation)
    notice = run_to_the_end(model)
    assert notice.kind == kind and words in notice.text


def test_a_run_stops_at_a_breakpoint(model):
    model.breakpoints = Breakpoints(rules={"drop_identity"})
    assert "breakpoint" in run_to_the_end(model).text
    assert rule_names(model)[-1] == "drop_identity"


def test_a_run_whose_outputs_differ_names_the_step_at_fault():
    text = f"""{HEADER} g (float[64] x) => (float[64] y) {{
        one = Constant <value = float {{1.000002}}> ()
        a = Mul(x, one)
        b = Sub(a, x)
        y = Sign(b)
    }}"""
    model = example(text, "nearly: Mul(x, const(c)) => x")
    assert "The first step at fault is step 1" in run_to_the_end(model).text
    assert model.stepper.steps[1].verdict is Verdict.ROUNDING
    assert model.stepper.steps[1].blame.verdict is Verdict.DIFFERS


def test_moving_during_a_run_stops_it_there(model):
    with model.turn():
        model.start_run()
        model.go_to_number(2)
    model.run.task.result()
    assert model.stepper.current.number == 2


def test_next_does_not_redo_a_rule_that_was_switched_off(model):
    model.go_to_number(3)
    model.choose(model.choice.without("fuse_batch_norm_into_conv"))
    model.go_to_number(0)
    model.go_to_number(3)
    assert "fuse_batch_norm_into_conv" in rule_names(model)
    model.go_to_number(0)
    model.go_to_number(3, redo_any=False)
    assert "fuse_batch_norm_into_conv" not in rule_names(model)
    assert len(model.stepper.steps[1].children) == 2


@pytest.mark.parametrize("sample", SAMPLES)
def test_the_frame_sent_ahead_is_the_one_that_next_shows(sample):
    model = tab_on(sample).model
    for number in range(1, 4):
        prepare_beyond(model, +1, HALF_PAGE).result()
        assert len(model.stepper.steps) == number
        sent_ahead = frames.neighbouring_frames(model, HALF_PAGE)[-1]
        model.go_to_number(number)
        assert sent_ahead == frames.current_frame(model, HALF_PAGE)
        stepper = model.stepper
        assert sent_ahead["panes"] == step_picture(stepper.graph, stepper.current.patch).panes


def test_no_frame_is_sent_ahead_for_other_rules_or_inputs(model):
    for change in (
        lambda: model.choose(model.choice.with_names(["fuse"])),
        lambda: model.set_inputs(InputSettings()),
    ):
        prepare_beyond(model, +1, HALF_PAGE).result()
        assert frames.neighbouring_frames(model, HALF_PAGE)
        change()
        assert not frames.neighbouring_frames(model, HALF_PAGE)


def test_commands_take_their_turns_in_the_order_in_which_they_came():
    queue, order = CommandQueue(), []

    def command(number):
        with queue.turn(), queue.turn():
            order.append(number)

    with queue.turn():
        for number in range(5):
            threading.Thread(target=command, args=(number,)).start()
            while len(queue._threads) < number + 2:
                pass
        queue.give_way()
        assert order == [0, 1, 2, 3, 4]


def test_a_rule_that_was_left_out_fires_once_it_is_mended_or_offered_again():
    halving = f"{HEADER} g (float[8] x) => (float[8] y) <float k = {{2}}> {{ y = Div(x, k) }}"
    model = example(halving, "")
    type_in(model, "recip: Div(x, const(k)) => Mul(x, k)")
    run_to_the_end(model)
    wrong = model.stepper.current
    model.leave_out(wrong)
    type_in(model, "# a comment\nrecip: Div(x, const(k)) => Mul(x,  k)")
    assert not model.stepper.matches()
    model.offer_again(wrong.origin.place)
    model.go_to_number(1)
    assert model.stepper.current is wrong
    model.leave_out(wrong)
    type_in(model, "recip: Div(x, const(k)) => Mul(x, 1 / k)")
    assert run_to_the_end(model).kind == "success" and rule_names(model) == ["recip"]


def test_steps_that_no_rule_made_are_previewed_redone_and_run(model):
    match = model.stepper.next_match()
    model.stepper.apply_patch(match.patch, Origin("theirs", "", match.node, tool="another tool"))
    model.choose(model.choice.with_names([]))
    model.go_to_number(0)
    assert frames.current_frame(model, HALF_PAGE)["rule"] == "theirs"
    model.go_to_number(1, redo_any=False)
    assert model.stepper.current.number == 1
    model.go_to_number(0)
    run_to_the_end(model)
    assert model.stepper.current.number == 1


def test_a_run_that_compares_nothing_does_not_end_green():
    empty = f"""{HEADER} g (float[N] x) => (float[M] y) <float big = {{1e30}}> {{
        a = Neg(x)
        b = Neg(a)
        keep = Greater(b, big)
        y = Compress(b, keep)
    }}"""
    notice = run_to_the_end(example(empty, "Neg(Neg(x)) => x"))
    assert notice.kind == "warning" and "unchecked" in notice.text


def test_two_branches_download_under_two_names(model, tmp_path_factory):
    names = []
    for index in (0, 1):
        model.go_to_number(0)
        model.apply(model.stepper.matches()[index])
        names.append(exports.write_model(model, index + 1, tmp_path_factory.mktemp("out")).name)
    assert names == ["resnet_block_step1.onnx", "resnet_block_branch2_step1.onnx"]


def test_a_download_is_of_the_step_that_is_asked_for_and_never_of_a_closed_model(model, tmp_path):
    model.go_to_number(3)
    written = onnx.load(exports.write_model(model, 1, tmp_path))
    assert from_proto(written).node_count == model.stepper.steps[1].node_count
    model.close()
    with pytest.raises(BadInput, match="closed in another tab"):
        exports.write_model(model, 0, tmp_path)


def test_what_is_chosen_for_an_unnamed_equation_goes_with_its_text(model):
    first, second = "Relu(x) => Abs(x)", "Neg(Neg(x)) => x"

    def switched_on():
        return [rule.source_text for rule in model.choice.typed if rule in model.stepper.rules]

    type_in(model, first)
    model.choose(model.choice.without(model.choice.typed[0].name))
    type_in(model, f"{second}\n{first}")
    assert switched_on() == [second]
    type_in(model, f"{second}\nRelu(x) => Max(x, 0.0)")
    assert len(switched_on()) == 2


def test_a_huge_model_is_downloaded_with_its_external_data(monkeypatch, tmp_path_factory):
    proto = tiny_models.model("float[1,64] x", "y = MatMul(x, w)", "float[64,64] w")
    model = OpenModel(Stepper(from_proto(proto), []), source.Source("big.onnx"))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**27)
    folder = tmp_path_factory.mktemp("unpacked")
    ZipFile(exports.write_model(model, 0, tmp_path_factory.mktemp("out"))).extractall(folder)
    assert len(list(folder.iterdir())) == 2
    weights = (each.graph.initializer[0] for each in (onnx.load(folder / "big_step0.onnx"), proto))
    np.testing.assert_array_equal(*map(onnx.numpy_helper.to_array, weights))


def test_an_upload_goes_by_its_name_alone_and_its_parts_may_come_in_either_order():
    first = source.from_uploads({"../a.onnx": b"a", "C:\\b\\c.data": b"c"}, {})
    completed = source.from_uploads({"d.data": b"d"}, waiting=first.uploads)
    assert completed.name == "a.onnx"
    assert completed.uploads == {"a.onnx": b"a", "c.data": b"c", "d.data": b"d"}
    with pytest.raises(source.OnlyData, match=r"upload its \.onnx file next"):
        source.from_uploads({"a.onnx.data": b"d"}, {})
    assert len(source.from_uploads({"a.onnx": b"a"}, {"a.onnx.data": b"d"}).uploads) == 2


def test_all_missing_data_files_are_named_at_once(tmp_path):
    weights = "float[64,64] u; float[64,64] v; float[64,64] w"
    proto = tiny_models.model("float[64,64] x", "y = Sum(x, u, v, w)", weights)
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, all_tensors_to_one_file=False)
    files = {name: (tmp_path / name).read_bytes() for name in ("m.onnx", "v")}
    with pytest.raises(BadInput, match='files "u", "w", which are missing'):
        source.from_uploads(files, {}).load()


@pytest.mark.parametrize("names", [["a.onnx", "b.ONNX"], ["a.bin", "b.bin"]])
def test_uploads_that_are_not_one_model_are_refused(names):
    with pytest.raises(BadInput):
        source.from_uploads(dict.fromkeys(names, b"data"), {})


def test_the_installed_app_has_the_settings_of_the_checkout():
    installed, checkout = ROOT / "onnxstep/ui/entry/config.toml", ROOT / ".streamlit/config.toml"
    assert installed.read_text() == checkout.read_text()


def test_the_command_refuses_a_missing_model_before_it_serves():
    command = [sys.executable, "-m", "onnxstep", "app", "missing.onnx"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and "Cannot read missing.onnx" in done.stderr


def test_outputs_within_rounding_say_what_they_do_not_cover():
    outputs = beside_steps(Outcome(Verdict.ROUNDING), [unchecked("a random op is involved")])
    assert "not covered: 1 step is unchecked" in summary(outputs)

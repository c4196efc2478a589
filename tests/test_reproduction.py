"""A step, exported, must show on plain onnxruntime what it showed here."""

import io
import json
import runpy
import subprocess
import sys
import zipfile

import onnx
import pytest

from engine import BadInput, Stepper, Verdict, load, optimize
from engine.equation import parse_equations
from engine.files.load import parse
from engine.reproduction import reproduction
from engine.stepping.blame import error_growth
from onnxstep.catalogue.examples import example
from onnxstep.samples import SAMPLES
from rules import select
from tests.debugging import NEGATIVE_ZERO

HEAD = '<ir_version: 8, opset_import: ["" : 18]>'


def unpack(stepper, step, folder):
    zipfile.ZipFile(io.BytesIO(reproduction(stepper, step))).extractall(folder)
    return folder


def exit_code(folder):
    return runpy.run_path(str(folder / "run.py"))["main"]()


def ops(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def one_step(model, equation):
    stepper = Stepper(parse(f"{HEAD} {model}"), parse_equations(equation))
    return stepper, stepper.apply(stepper.next_match())


@pytest.mark.parametrize("sample", ["resnet_block", "if_branches", "loop_body"])
def test_every_sound_step_gives_valid_models_that_agree(sample, tmp_path):
    stepper = Stepper(load(SAMPLES[sample]), select("default"))
    optimize(stepper)
    timeline = stepper.timeline()
    for step in timeline[1:]:
        folder = unpack(stepper, step, tmp_path / str(step.id))
        onnx.checker.check_model(folder / "before.onnx", full_check=True)
        onnx.checker.check_model(folder / "after.onnx", full_check=True)
        assert exit_code(folder) == 0
    assert (stepper.current, stepper.timeline()) == (timeline[-1], timeline)


@pytest.mark.parametrize("name", ["drop_dead", "merge_duplicates", "pick_from_sequence"])
def test_steps_with_no_replacement_no_new_node_or_a_sequence_export_too(name, tmp_path):
    stepper = Stepper(example(name).load(), select(name))
    folder = unpack(stepper, stepper.apply(stepper.next_match()), tmp_path)
    assert onnx.load(folder / "before.onnx") != onnx.load(folder / "after.onnx")
    assert exit_code(folder) == 0


def test_a_wrong_step_is_cut_to_its_own_nodes_and_fails_without_onnxstep(tmp_path):
    model = "m (float[N,3] x) => (float[N,3] y) { a = Exp(x)  d = Sub(a, x)  y = Relu(d) }"
    unpack(*one_step(model, "Sub(a, b) => Sub(b, a)"), tmp_path)
    before = onnx.load(tmp_path / "before.onnx").graph
    assert ops(tmp_path / "before.onnx") == ops(tmp_path / "after.onnx") == ["Sub"]
    assert [each.name for each in (*before.input, *before.output)] == ["a", "x", "d"]
    bare = "import sys, runpy; sys.modules.update(engine=None, onnx=None); "
    script = bare + "runpy.run_path('run.py', run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, b"differ: [0, 0] was" in done.stdout) == (1, True), done.stderr


def test_a_fault_that_only_a_probe_shows_comes_with_that_probe(tmp_path):
    model = "m (float[4] x) => (float[4] y) { y = Div(x, x) }"
    unpack(*one_step(model, "Div(x, x) => Exp(Sub(x, x))"), tmp_path)
    labels = json.loads((tmp_path / "step.json").read_text())["inputs"].values()
    assert any(label.startswith("probe") for label in labels)
    assert exit_code(tmp_path) == 1


def test_a_blamed_step_goes_on_to_the_output_where_its_error_shows(tmp_path):
    stepper = Stepper(load(NEGATIVE_ZERO), select("default"))
    (culprit,) = optimize(stepper).left_out
    timeline = stepper.timeline()
    growth = [(node.kind, each.verdict) for node, each in error_growth(stepper, culprit)]
    assert growth[:2] == [("Add", Verdict.IDENTICAL), ("Reciprocal", Verdict.DIFFERS)]
    assert growth[-1] == ("Exp", Verdict.DIFFERS)
    unpack(stepper, culprit, tmp_path)
    assert ops(tmp_path / "before.onnx") == ["Add", "Reciprocal", "Tanh", "Mul", "Exp"]
    assert ops(tmp_path / "after.onnx") == ["Reciprocal", "Tanh", "Mul", "Exp"]
    assert exit_code(tmp_path) == 1
    assert stepper.timeline() == timeline


def test_a_step_that_no_input_reaches_says_that_its_inputs_are_made_up(tmp_path):
    model = """m (float[3] x) => (float[3] y) <bool never = {0}> { y = If(never) <
        then_branch = a () => (float[3] t) { n = Neg(x)  t = Abs(n) },
        else_branch = b () => (float[3] e) { e = Exp(x) }> }"""
    unpack(*one_step(model, "Abs(Neg(x)) => Abs(x)"), tmp_path)
    assert "made up" in json.loads((tmp_path / "step.json").read_text())["note"]
    assert exit_code(tmp_path) == 0


def test_the_original_model_is_no_step():
    stepper = Stepper(load(NEGATIVE_ZERO), [])
    with pytest.raises(BadInput, match="not a step"):
        reproduction(stepper, stepper.current)

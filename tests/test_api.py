"""`import onnxstep`"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx_ir
import pytest

import onnxstep
from onnxstep import BadInput, Verdict, need, op, rule
from onnxstep.samples import SAMPLES
from tests.tiny_models import model

RESNET = SAMPLES["resnet_block"]
SIGNS = model("float[2] x", "a = Neg(x); b = Neg(a); y = Relu(b)")


@pytest.mark.parametrize("form", [str, Path, onnx.load])
def test_optimize_takes_a_proto_or_a_path_and_gives_a_proto(form):
    given = form(RESNET)
    result = onnxstep.optimize(given)
    assert given == form(RESNET)
    assert isinstance(result.model, onnx.ModelProto) and result.verdict == "rounding"
    assert len(result.model.graph.node) == result.steps[-1].node_count
    onnx.checker.check_model(result.model, full_check=True)


def test_an_ir_model_with_external_data_gives_an_ir_model(tmp_path):
    onnx.save(onnx.load(RESNET), tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    given = onnx_ir.load(tmp_path / "m.onnx")
    before = str(given)
    result = onnxstep.optimize(given, opset=20)
    assert isinstance(result.model, onnx_ir.Model) and str(given) == before
    assert len(result.model.graph) < len(given.graph) and result.verdict is Verdict.ROUNDING


def test_rules_are_names_equations_functions_or_files(tmp_path):
    @rule("y = Relu(x)")
    def relu_to_max(x):
        return op.Max(x, 0.0)

    (file := tmp_path / "eq.txt").write_text("swap: Max(x, const(k)) => Clip(x, k)")
    result = onnxstep.optimize(SIGNS, ["drop_double_negation", relu_to_max, file])
    assert [s.origin.name for s in result.steps] == ["drop_double_negation", "relu_to_max", "swap"]
    wrong = onnxstep.optimize(SIGNS, "Relu(x) => x", inputs={"x": np.float32([-1, 1])})
    assert (wrong.steps, [step.verdict for step in wrong.left_out]) == ([], ["differs"])
    with pytest.raises(BadInput, match="Did you mean"):
        onnxstep.optimize(SIGNS, "defualt")
    with pytest.raises(TypeError, match="not bytes"):
        onnxstep.optimize(SIGNS.SerializeToString())


def test_a_result_stays_as_it_was_when_its_stepper_moves():
    result = onnxstep.optimize(SIGNS)
    result.stepper.back()
    assert (len(result.model.graph.node), len(result.stepper.model.graph.node)) == (1, 3)


def test_explain_and_check():
    answer = onnxstep.explain(SAMPLES["transformer_layer"], "fuse_gelu")
    assert str(answer).startswith("fuse_gelu: 1 match,") and answer.data["matches"]
    assert onnxstep.explain(SIGNS, node="b").data["rules"][0]["state"] == "matches"
    assert onnxstep.check("Neg(Neg(x)) => x", instances=20).passed
    assert onnxstep.check("Sub(a, b) => Sub(b, a)").counterexample


def test_steps_and_results_draw_themselves_and_names_stay_text():
    named = onnx.ModelProto.FromString(SIGNS.SerializeToString())
    named.graph.node[1].name = "<script>x</script>"
    result = onnxstep.optimize(named)
    pages = [each._repr_html_() for each in (result.stepper.steps[0], result.steps[0], result)]
    assert ["<img" in page for page in pages] == [True, True, False]
    assert "3 → 1 node" in pages[2] and "&lt;script&gt;" in pages[1]
    assert not any("<script" in page for page in pages)


def test_reasons_show_what_the_guard_saw():
    @rule("n = Neg(x); y = Neg(n)")
    def watcher(x, n):
        seen = []
        need(len(seen) + len(x.site.graph.readers(n.name)) == 1)
        need(x.rank == 1, says="{x} has {x.rank} axis, and {seen} was seen")
        seen.append("later")
        return x

    stepper = onnxstep.Stepper(SIGNS, watcher)
    texts = [check.text for check in stepper.apply(stepper.next_match()).origin.checks]
    assert texts[-2].endswith(" is 1") and texts[-1] == "x has 1 axis, and [] was seen"


@pytest.mark.parametrize("name", ["rules", "engine"])
@pytest.mark.parametrize("program", ["import onnxstep", "import {}"])
def test_a_users_file_that_hides_a_package_is_named(name, program, tmp_path):
    (tmp_path / f"{name}.py").write_text("from onnxstep import need, op, rule")
    done = subprocess.run(
        [sys.executable, "-c", program.format(name)],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert f"ImportError: {tmp_path / name}.py hides" in done.stderr

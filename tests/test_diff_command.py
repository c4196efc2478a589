"""`onnxstep diff`, the tools that it runs, and onnxruntime's passes."""

import json

import onnx
import pytest

import onnxstep as api
from engine import Stepper
from engine.diff import Tool, compare_through
from engine.diff.tools import passes
from engine.diff.tools import running as tools
from engine.files import from_proto
from onnxstep.samples import PAIRS, SAMPLES
from tests.debugging import onnxstep
from tests.test_diff import X, chain, scaled
from tests.tiny_models import model

_, A, B = PAIRS["wrong_fusion"]


def test_it_names_the_step_and_the_guard_and_exits_1():
    done = onnxstep("diff", A, B)
    assert done.code == 1
    assert (
        "Step 2 differs, relative error 2:" in done.out and "fuse_layer_norm declines" in done.out
    )


def test_json_trace_report_and_mend_together(tmp_path):
    files = {"--trace": "t.json", "--report": "r.html", "--mend": "m.onnx"}
    options = [each for flag, name in files.items() for each in (flag, tmp_path / name)]
    found = json.loads(onnxstep("diff", A, B, "--json", *options).out)
    step = found["steps"][found["ranking"][0] - 1]
    assert (found["verdict"], step["verdict"], step["added"]) == ("differs", "differs", ["normed"])
    assert step["removed"][0] == "mean" and step["error"] > 1
    assert found["mended"]["error_before"] > 0.5 and found["mended"]["error_after"] == 0
    assert onnxstep("diff", A, tmp_path / "m.onnx").code == 0
    assert 'href="#2"' in (tmp_path / "r.html").read_text("utf-8")
    assert onnxstep("replay", A, tmp_path / "t.json", tmp_path / "b.onnx").code == 0
    assert "in 0 steps" in onnxstep("diff", B, tmp_path / "b.onnx").out


def test_a_tolerance_lets_a_step_have_that_error(tmp_path):
    onnx.save(chain(1), a := tmp_path / "a.onnx")
    onnx.save(
        scaled(chain(1), {"w0": 1.001}),
        b := tmp_path / "b.onnx",
        save_as_external_data=True,
        size_threshold=0,
    )
    assert [onnxstep("diff", a, b, "--tolerance", t).code for t in ("0.0005", "0.02")] == [1, 0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "either a second model or --through"),
        ([B, "--through", "int8"], "either a second model or --through"),
        (["--through", "onnxruntime:most"], 'no tool "onnxruntime:most"'),
        ([B, "--tolerance", "-1"], "cannot be negative"),
        ([B, "--mend", B], "would overwrite a model"),
        ([__file__], "not an ONNX model"),
    ],
)
def test_bad_input_exits_2(options, cause):
    done = onnxstep("diff", A, *options)
    assert done.code == 2 and cause in done.err


def test_a_missing_tool_gets_the_line_that_installs_it(monkeypatch):
    monkeypatch.setattr(tools, "find_spec", lambda name: None)
    assert "pip install onnxslim" in onnxstep("diff", A, "--through", "onnxslim").err


def test_each_step_names_the_passes_that_made_it():
    found = api.diff(SAMPLES["resnet_block"], through="onnxruntime:extended")
    assert (found.verdict, found.passes_at_fault) == ("rounding", [])
    assert all(each.passes for each in found.steps)
    fused = [each for each in found.steps if "BatchNormalization" in each.name]
    assert fused and all("ConvBNFusion" in each.passes for each in fused)


def test_the_pass_that_makes_a_wrong_step_is_blamed(monkeypatch):
    """The fault is put into the fusion's result, so that this outlasts onnxruntime's own bugs."""
    load = tools.load

    def load_with_a_wrong_fusion(path, lenient):
        made = onnx.load(path)
        for node in made.graph.node:
            if node.op_type == "Gemm":
                node.attribute.remove(next(a for a in node.attribute if a.name == "beta"))
                node.attribute.append(onnx.helper.make_attribute("beta", 2.0))
        onnx.save(made, path)
        return load(path, lenient)

    monkeypatch.setattr(tools, "load", load_with_a_wrong_fusion)
    a = model(X, "i = Identity(x); m = MatMul(i, w); y = Add(m, b)", "float[8,8] w; float[8] b")
    found = compare_through(Stepper(from_proto(a), []), Tool.named("onnxruntime:basic"))
    assert found.passes_at_fault == ["MatMulAddFusion"]
    assert found.differing[0].passes == ["EliminateIdentity", "MatMulAddFusion"]


@pytest.mark.parametrize("needed", [{3}, {0, 19}, {4, 5, 11}])
def test_halving_finds_just_the_passes_that_a_cure_needs(needed):
    assert set(passes._needed([], list(range(20)), needed.issubset)) == needed

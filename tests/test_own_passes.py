"""The user's own passes, `assert_equivalent`, `--strict`, and models with external data."""

import json
import resource
import runpy

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from onnx_ir.passes import common

import onnxstep as api
from engine import load
from onnxstep.samples import SAMPLES
from onnxstep.testing import assert_equivalent
from tests.debugging import onnxstep
from tests.tiny_models import model

BODY = "a = Identity(x); b = Tanh(a); c = Sin(b); d = Sum(c, x); e = LeakyRelu(d); y = Mul(e, k)"
PASSES = """
def retyped(model, old, new):
    for node in model.graph.node:
        node.op_type = new if node.op_type == old else node.op_type

def drop_identity(model):
    model.graph.node[1].input[0] = model.graph.node[0].input[0]
    del model.graph.node[0]

def sum_to_add(model):
    retyped(model, "Sum", "Add")
    return model

def unleak(model):
    for node in model.graph:
        node.op_type = "Relu" if node.op_type == "LeakyRelu" else node.op_type

def swap_mul(model):
    model.graph.node[-1].input.reverse()

def nothing(model):
    return model

def raises(model):
    return {}["weight"]

five = [drop_identity, sum_to_add, unleak, swap_mul, nothing]
"""


def tiny():
    return model("float[2,8] x", BODY, "float[8] k")


@pytest.fixture
def passes(tmp_path):
    (file := tmp_path / "passes.py").write_text(PASSES)
    onnx.save(tiny(), tmp_path / "m.onnx")
    return file


def test_of_five_stages_the_wrong_one_and_its_step_are_named(passes):
    given = tiny()
    found = api.diff(given, through=runpy.run_path(passes)["five"])
    assert given == tiny()
    assert found.passes_at_fault == found.culprit.passes == ["unleak"]
    assert found.differing == [found.culprit] and found.culprit.removed == ["e"]
    assert "e[" in found.culprit.reason
    assert ["sum_to_add"] in [step.passes for step in found.steps]
    done = onnxstep("diff", passes.with_name("m.onnx"), "--through", f"{passes}:five", "--json")
    assert done.code == 1 and json.loads(done.out) == found.to_json()
    assert "The first pass at fault:\n  unleak" in str(found) and "InferenceSession" not in str(
        found
    )


class Scale(ir.passes.InPlacePass):
    def call(self, model):
        weight = model.graph.initializers["k"]
        weight.const_value = ir.tensor(weight.const_value.numpy() * 2, name="k")
        return ir.passes.PassResult(model, True)


@pytest.mark.parametrize("form", [lambda proto: proto, ir.from_proto])
def test_a_pass_manager_names_its_passes(form):
    manager = ir.passes.PassManager(
        [common.IdentityEliminationPass(), Scale(), common.CheckerPass()]
    )
    found = api.diff(form(tiny()), through=manager)
    assert [step.passes for step in found.steps] == [["IdentityEliminationPass"], ["Scale"]]
    assert found.passes_at_fault == ["Scale"]
    assert api.diff(form(tiny()), through=common.IdentityEliminationPass()).verdict == "identical"


def test_a_model_shrinks_while_a_pass_breaks_it(passes):
    small = api.reduce(tiny(), through=runpy.run_path(passes)["unleak"])
    assert [node.op_type for node in small.model.graph.node] == ["LeakyRelu"]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        (":raises", "KeyError: 'weight' (passes.py, line 25)"),
        (":fuse", 'has no "fuse"'),
        ("", "Name the pass"),
    ],
)
def test_a_mistake_in_the_file_is_bad_input(passes, name, said):
    done = onnxstep("diff", passes.with_name("m.onnx"), "--through", f"{passes}{name}")
    assert done.code == 2 and said in done.err


@pytest.mark.parametrize("through", [lambda model: "done", 7, []])
def test_what_makes_no_model_is_bad_input(through):
    with pytest.raises(api.BadInput, match="made no model"):
        api.diff(tiny(), through=through)


def test_assert_equivalent_shows_the_step_and_the_input():
    assert_equivalent(tiny(), model("float[2,8] x", BODY.replace("Sum", "Add"), "float[8] k"))
    wrong = model("float[2,8] x", BODY.replace("Sum", "Sub"), "float[8] k")
    with pytest.raises(
        AssertionError, match=r"(?s)Step 1 differs: Sum → Sub.*x: float32\[2, 8\] = "
    ):
        assert_equivalent(tiny(), wrong)
    with pytest.raises(api.BadInput, match="give it a copy"):
        assert_equivalent(wrong, wrong)


def test_strict_fails_on_what_is_unchecked(tmp_path):
    start = "; ".join(["v0 = Exp(x)", *(f"v{n + 1} = Cos(v{n})" for n in range(70))])
    a = model("float[8] x", f"{start}; s = Add(v70, eps); y = Log(s)", "float eps = {1e-12}")
    b = model("float[8] x", f"{start}; y = Log(v70)")
    onnx.save(a, tmp_path / "a.onnx"), onnx.save(b, tmp_path / "b.onnx")
    codes = [
        onnxstep("diff", tmp_path / "a.onnx", tmp_path / "b.onnx", *o).code
        for o in ([], ["--strict"])
    ]
    assert codes == [0, 1]
    assert_equivalent(a, b, strict=False)
    with pytest.raises(AssertionError, match="Step 1 is unchecked"):
        assert_equivalent(a, b)


def test_the_transformer_optimiser_runs():
    found = api.diff(SAMPLES["transformer_layer"], through="onnxruntime:transformers")
    assert found.steps and found.verdict.is_green
    onnx.checker.check_model(found.stepper.model)


@pytest.mark.parametrize("tool", ["onnxruntime", "float16"])
def test_tools_read_external_data_behind_the_links_of_a_cache(tool, tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir(), snapshot.mkdir()
    dense = model("float[2,64] x", "y = MatMul(x, w)", "float[64,64] w")
    onnx.save(dense, blobs / "m.onnx", save_as_external_data=True, location="m.data")
    assert api.diff(blobs / "m.onnx", through=tool).verdict.is_green
    for name in ("m.onnx", "m.data"):
        (snapshot / name).symlink_to((blobs / name).rename(blobs / f"{len(name)}{name[-1]}"))
    assert api.diff(snapshot / "m.onnx", through=tool).verdict.is_green


def test_a_data_file_for_each_tensor_needs_few_descriptors(tmp_path, monkeypatch):
    monkeypatch.setattr("engine.files.external._MAP_FROM_BYTES", 1)
    body = "; ".join(f"v{n + 1} = Add(v{n}, w{n})" for n in range(300))
    many = model(
        "float[16384] v0", body, "; ".join(f"float[16384] w{n}" for n in range(300)), "v300"
    )
    last = onnx.numpy_helper.to_array(many.graph.initializer[-1])
    onnx.save(many, tmp_path / "m.onnx", save_as_external_data=True, all_tensors_to_one_file=False)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        graph = load(tmp_path / "m.onnx")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert np.array_equal(graph.constant("w299").array, last)

"""Pinned dims, forbidden ops, approximate rules and --strict."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

import onnxstep
from engine.stepping import parse_pins, pin_dims
from rules import select
from tests import judge
from tests.debugging import NEGATIVE_ZERO
from tests.debugging import onnxstep as command
from tests.tiny_models import model

FLATTEN = """
    s = Shape(x); n = Gather(s, first); m = Gather(s, second); k = Mul(n, m)
    shape = Concat<axis=0>(k, four); r = Reshape(x, shape); y = Relu(r)
"""
SIZES = "int64[1] first = {0}, int64[1] second = {1}, int64[1] four = {4}"
NORM = "i = Identity(x); y = LayerNormalization(i, gain)"
TANH_GELU = 'tanh_gelu: Gelu(x, approximate="none") => Gelu(x, approximate="tanh")'


def flatten():
    return model("float[batch,seq,4] x", FLATTEN, SIZES)


def norm(opset=18):
    return model("float[N,3] x", NORM, "float[3] gain = {1,2,3}", opset=opset)


def gelus():
    return model("float[N,8] x", "a = Gelu(x); b = Neg(a); c = Neg(b); y = Gelu(c)", opset=20)


def ops(proto):
    return [node.op_type for node in proto.graph.node]


def dims(info):
    return [dim.dim_param or dim.dim_value for dim in info.type.tensor_type.shape.dim]


@pytest.fixture
def optimize(tmp_path):
    def run(proto, *arguments):
        onnx.save(proto, tmp_path / "in.onnx")
        return command("optimize", tmp_path / "in.onnx", tmp_path / "out.onnx", *arguments)

    return run


def test_pinned_dims_are_steps_and_the_interface_becomes_static():
    result = onnxstep.optimize(flatten(), dims={"batch": 2, "seq": 5}, strict=True)
    assert [step.origin.name for step in result.steps[:2]] == ["pin_dim", "pin_dim"]
    assert ops(result.model) == ["Reshape", "Relu"]
    graph = result.model.graph
    assert (dims(graph.input[0]), dims(graph.output[0])) == ([2, 5, 4], [10, 4])
    onnx.checker.check_model(result.model, full_check=True)
    x = np.arange(-20, 20, dtype=np.float32).reshape(2, 5, 4)
    (y,) = onnxruntime.InferenceSession(result.model.SerializeToString()).run(None, {"x": x})
    np.testing.assert_array_equal(y, np.maximum(x, 0).reshape(10, 4))


def test_back_undoes_a_pin_and_the_check_follows():
    stepper = onnxstep.Stepper(flatten())
    before = stepper.model.SerializeToString()
    pin_dims(stepper, {"batch": 3})
    assert {each.dims["batch"] for each in stepper.checker.baseline.input_sets} == {3}
    assert dims(stepper.model.graph.input[0]) == [3, "seq", 4]
    assert stepper.back() and stepper.model.SerializeToString() == before
    assert len({each.dims["batch"] for each in stepper.checker.baseline.input_sets}) > 1
    pin_dims(stepper, {"batch": 3})
    assert len(stepper.steps) == 2


def test_a_dim_that_is_named_by_a_formula_follows_its_parts():
    proto = model(
        "float[past] a, float[new] b, float[T] m", "c = Concat<axis=0>(a,b); y = Add(c,m)"
    )
    proto.graph.input[2].type.tensor_type.shape.dim[0].dim_param = "past + new"
    result = onnxstep.optimize(proto, dims={"past": 0, "new": 4}, strict=True)
    assert dims(result.model.graph.input[2]) == [4]


def test_a_trace_with_a_target_replays_to_the_same_bytes(optimize, tmp_path):
    (tmp_path / "eq.txt").write_text(TANH_GELU)
    files = ("--rule-file", tmp_path / "eq.txt", "--trace", tmp_path / "t.json")
    done = optimize(gelus(), "--dim", "N=2", "--approximate", "tanh_gelu", *files)
    again = command("replay", *(tmp_path / n for n in ("in.onnx", "t.json", "again.onnx")))
    assert (done.code, again.code, again.err) == (0, 0, "")
    assert (tmp_path / "again.onnx").read_bytes() == (tmp_path / "out.onnx").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--dim", "bach=1"], "Its dynamic dims are: batch, seq."),
        (["--dim", "batch"], "Write it like batch=1"),
        (["--dim", "batch=-1"], "Write it like batch=1"),
        (["--dim", "batch=1", "--dim", "batch=2"], "both 1 and 2"),
        (["--dim", "batch=1", "--input-shape", "x:2,3,4"], "do not have batch=1"),
        (["--dim", "batch=100000,seq=100000"], "inputs would be over"),
        (["--forbid", "Gelo"], 'no op "Gelo"'),
        (["--approximate", "nothing"], "is not switched on"),
    ],
)
def test_a_bad_target_is_refused_and_nothing_is_written(optimize, tmp_path, arguments, said):
    done = optimize(flatten(), *arguments)
    assert done.code == 2 and said in done.err
    assert not (tmp_path / "out.onnx").exists()


def test_several_dims_may_share_one_flag():
    assert parse_pins(["batch=1,seq=2", "x[0] = 3"]) == {"batch": 1, "seq": 2, "x[0]": 3}


def test_an_input_shape_alone_pins_nothing(optimize, tmp_path):
    assert optimize(flatten(), "--input-shape", "x:2,3,4").code == 0
    assert dims(onnx.load(tmp_path / "out.onnx").graph.input[0]) == ["batch", "seq", 4]


@pytest.mark.parametrize(
    "how", [{"forbid": "LayerNormalization"}, {"rules": "default,lower_layer_norm"}]
)
def test_a_lowered_op_is_not_fused_again(how):
    result = onnxstep.optimize(norm(), strict=True, **how)
    assert not {"Identity", "LayerNormalization"} & set(ops(result.model))
    assert judge.compare(norm(), result.model) is None


def test_the_sets_default_and_lower_end_together():
    proto = model("float[2,2] x, float[2,2] w, float[2] b", "p = MatMul(x, w); y = Add(p, b)")
    assert onnxstep.optimize(proto, "default,lower").stop == "nothing left"
    assert len(select("lower_bias,fuse_shift_into_conv")) == 2


def test_why_not_names_the_forbidden_op():
    result = onnxstep.optimize(norm(), forbid=["LayerNormalization"])
    causes = {miss.cause for miss in result.stepper.agenda.near_misses()}
    assert "it would make a LayerNormalization node, and that op is to be lowered" in causes


@pytest.mark.parametrize("opset", [13, 18, 24])
@pytest.mark.parametrize(
    "call",
    ["Softsign", "Softplus", "Elu<alpha=0.5>", "Selu", "Celu", "Softmax", "LogSoftmax<axis=0>"],
)
def test_an_op_that_onnx_defines_as_a_function_is_lowered(call, opset):
    proto, op = (
        model("float[N,3] x", f"r = Relu(x); y = {call}(x)", "", "r y", opset),
        call.split("<")[0],
    )
    result = onnxstep.optimize(proto, forbid=op, strict=True)
    assert op not in ops(result.model) and "Relu" in ops(result.model)
    assert judge.compare(proto, result.model) is None


def test_forbidden_ops_that_remain_are_explained(optimize, tmp_path):
    proto = model("float[N,3] x", "t = Tanh(x); y = LpNormalization<p=3>(t)")
    done = optimize(proto, "--forbid", "Tanh,LpNormalization")
    assert done.code == 1 and (tmp_path / "out.onnx").exists()
    assert "1 Tanh, as at t: no lowering exists" in done.out
    assert "lower_lp_norm does not apply: the standard defines no other norm" in done.out
    assert done.out.splitlines()[-1].endswith("forbidden ops remain (LpNormalization, Tanh).")
    with pytest.raises(onnxstep.Incomplete, match="Tanh remains") as raised:
        onnxstep.optimize(proto, forbid="Tanh")
    assert ops(raised.value.result.model) == ["Tanh", "LpNormalization"]


def test_an_approximate_rule_is_taken_measured_and_never_green():
    assert len(onnxstep.optimize(gelus(), ["default", TANH_GELU]).left_out) == 2
    result = onnxstep.optimize(
        gelus(), ["default", TANH_GELU], approximate="tanh_gelu", strict=True
    )
    verdicts = {step.origin.name: step.verdict for step in result.steps}
    assert verdicts == {"tanh_gelu": "unchecked", "drop_double_negation": "identical"}
    assert result.verdict == "unchecked" and "after 2 approximate steps: max |d|" in result.reason
    assert 1e-5 < result.stepper.check_outputs().error < 1e-2


def test_an_approximate_step_that_is_exact_is_not_green_either():
    result = onnxstep.optimize(gelus(), approximate="drop_double_negation")
    assert [step.verdict for step in result.steps] == ["unchecked"]


@pytest.mark.parametrize("equation", ["Relu(x) => Sqrt(x)", "Relu(x) => ReduceMax(x)"])
def test_a_new_nan_or_shape_is_no_approximation(equation):
    proto = model("float[N,8] x", "y = Relu(x)")
    result = onnxstep.optimize(proto, f"rough: {equation}", approximate="rough")
    assert (len(result.left_out), ops(result.model)) == (1, ["Relu"])


@pytest.mark.parametrize("rough_first", [True, False])
def test_beside_an_approximation_other_steps_are_still_caught_at_the_outputs(rough_first):
    parts = ["s = Erf(u)", "a = Mul(x, zero); b = Add(a, zero); r = Reciprocal(b); y = Sign(r)"]
    body = "; ".join(parts if rough_first else parts[::-1])
    proto = model("float[N,8] x, float[8] u", body, "float zero = {0}", "y s")
    result = onnxstep.optimize(proto, ["default", "rough: Erf(x) => Tanh(x)"], approximate="rough")
    assert [step.origin.name for step in result.left_out] == ["drop_neutral_operand"]
    assert "Tanh" in ops(result.model)


@pytest.mark.parametrize(
    ("arguments", "last_line"),
    [
        ([], "Complete: the run went to its end"),
        (["--no-check"], "Incomplete: 1 step is unchecked; the outputs are unchecked."),
        (["--stop-at", "drop_identity"], "Incomplete: the run stopped early (breakpoint)."),
    ],
)
def test_the_last_line_says_what_strict_refuses(optimize, arguments, last_line):
    plain, strict = optimize(norm(), *arguments), optimize(norm(), *arguments, "--strict")
    assert (plain.code, strict.code) == (0, bool(arguments))
    assert plain.out == strict.out and plain.out.splitlines()[-1].startswith(last_line)


def test_strict_refuses_a_step_that_was_left_out(optimize):
    done = optimize(onnx.load(NEGATIVE_ZERO), "--strict")
    assert (done.code, done.out.splitlines()[-1]) == (1, "Incomplete: 1 step was left out.")


def test_json_is_the_summary_alone_and_names_the_remedy(optimize):
    spelled_out = onnxstep.optimize(norm(), forbid="LayerNormalization", opset=17).model
    spelled_out.opset_import[0].version = 16
    summary = json.loads(optimize(spelled_out, "--json").out)
    assert summary["nodes"]["before"] == summary["nodes"]["after"] == len(ops(spelled_out))
    first = summary["left"][0]
    assert (first["rule"], first["count"]) == ("fuse_layer_norm", 1)
    assert "--opset 17" in first["remedy"] and summary["rules"] == {}


def test_only_sizes_that_a_pin_would_fold_have_that_remedy(optimize):
    body = "s = Shape(x); t = Transpose(x); y = Add(t, t)"
    left = json.loads(optimize(model("float[N,3] x", body, "", "y s"), "--json").out)["left"]
    assert [(e["rule"], e["at"]) for e in left if "--dim" in e["remedy"]] == [("fold_shape", ["s"])]

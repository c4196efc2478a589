"""The lower family, over ranks, opsets, types and operands that are not constant."""

import pytest
from onnx import TensorProto

from engine import Stepper, Verdict, optimize
from engine.files.load import from_proto
from rules import select
from tests.tiny_models import model, ops_after, variant

each = pytest.mark.parametrize
floats = each("dtype", ["float16", "float32", "float64"])
constant_or_not = each("constant", [True, False])


def with_operands(x, body, operands, constant, **options):
    if constant:
        return model(x, body, "; ".join(operands), **options)
    return model(", ".join([x, *operands]), body, **options)


def vectors(size, names):
    return [f"float[{size}] {name}" for name in names]


@constant_or_not
@each("op", ["Conv", "ConvTranspose"])
@each(("space", "kernel", "opset"), [("W", "1", 7), ("3,W", "2,1", 11), ("2,2,2", "1,1,2", 22)])
def test_the_bias_of_a_conv_lies_along_the_channels(op, space, kernel, opset, constant):
    operands = [f"float[2,2,{kernel}] w", "float[2] b"]
    x = f"float[N,2,{space}] x"
    original = with_operands(x, f"y = {op}(x, w, b)", operands, constant, opset=opset)
    assert ops_after(original, "lower")["Add"] == 1


@constant_or_not
@each("opset", [7, 13])
@each(("bias", "beta"), [("float", 1), ("float[4]", 0.5), ("float[2,1]", -2), ("float[2,4]", 0)])
def test_the_bias_of_a_gemm_is_scaled_by_beta(bias, beta, opset, constant):
    body = f"y = Gemm<alpha = 2.0, beta = {beta:.1f}, transA = 1, transB = 1>(x, w, b)"
    operands = ["float[4,3] w", f"{bias} b"]
    original = with_operands("float[3,2] x", body, operands, constant, opset=opset)
    ops = ops_after(original, "lower")
    assert (ops["Gemm"], ops["Add"]) == (1, beta != 0)


@floats
@constant_or_not
@each(("shape", "opset"), [("N,3", 9), ("N,3,W", 14), ("N,3,2,W", 7), ("N,3,2,1,2", 15)])
def test_batch_norm(shape, opset, constant, dtype):
    body = "v = Abs(var); y = BatchNormalization<epsilon = 0.1>(x, g, b, mean, v)"
    operands = vectors(3, ["g", "b", "mean", "var"])
    original = with_operands(f"float[{shape}] x", body, operands, constant, opset=opset)
    assert not ops_after(variant(original, dtype=dtype), "lower")["BatchNormalization"]


def test_a_batch_norm_that_is_not_spatial_has_statistics_for_each_position():
    body = "y = BatchNormalization<spatial = 0>(x, g, b, m, v)"
    original = with_operands("float[N,2,2] x", body, vectors("2,2", "gbmv"), True, opset=7)
    assert not ops_after(original, "lower")["BatchNormalization"]


def test_an_old_batch_norm_with_further_outputs_is_in_training():
    body = "y, a, c, d, e = BatchNormalization(x, g, b, m, v)"
    original = with_operands("float[N,2,2] x", body, vectors(2, "gbmv"), True, opset=9)
    assert not Stepper(from_proto(original), select("lower"), check=False).matches()


@floats
@each("outputs", ["y", "y mean inverse", "y inverse"])
@each(("axis", "gain", "rest"), [(-1, "4", ", g"), (1, "3,4", ""), (-2, "4", ""), (0, "1", ", g")])
def test_layer_norm(axis, gain, rest, outputs, dtype):
    body = f"y, mean, inverse = LayerNormalization<axis = {axis}>(x, g{rest})"
    original = variant(model("float[N,3,4] x", body, f"float[{gain}] g", outputs, 17), dtype=dtype)
    for statistic in original.graph.output[1:]:
        statistic.type.tensor_type.elem_type = TensorProto.FLOAT
    ops = ops_after(original, "lower")
    assert (ops["LayerNormalization"], ops["Reciprocal"]) == (0, "inverse" in outputs)


@floats
@constant_or_not
@each(("opset", "entries"), [(18, 2), (21, 6)])
@each("shape", ["N,6", "2,6,3", "N,6,H,W"])
def test_group_norm_scales_groups_before_opset_21_and_then_channels(
    shape, opset, entries, constant, dtype
):
    body = "y = GroupNormalization<num_groups = 2, epsilon = 0.01>(x, g, b)"
    x, operands = f"float[{shape}] x", vectors(entries, "gb")
    original = with_operands(x, body, operands, constant, opset=opset)
    original.graph.output[0].type.CopyFrom(original.graph.input[0].type)
    assert not ops_after(variant(original, dtype=dtype), "lower")["GroupNormalization"]


@constant_or_not
@each("dtype", ["float16", "float32"])
@each(("shape", "opset"), [("N,3,5", 7), ("N,3,H,4", 13), ("2,3,2,2,2", 22), ("N,3,1", 18)])
def test_instance_norm(shape, opset, constant, dtype):
    body = "y = InstanceNormalization<epsilon = 0.01>(x, g, b)"
    original = with_operands(f"float[{shape}] x", body, vectors(3, "gb"), constant, opset=opset)
    assert not ops_after(variant(original, dtype=dtype), "lower")["InstanceNormalization"]


@floats
@each("opset", [7, 13, 22])
@each(("axis", "p"), [(-1, 2), (0, 1), (-2, 1), (1, 2)])
def test_lp_norm_keeps_rows_of_zeros(axis, p, opset, dtype):
    body = f"r = Relu(x); y = LpNormalization<axis = {axis}, p = {p}>(r)"
    original = variant(model("float[N,2,2] x", body), opset, dtype)
    assert not ops_after(original, "lower")["LpNormalization"]


@each(
    "norm",
    [
        "LayerNormalization(x, g, b)",
        "InstanceNormalization(x, g, b)",
        "GroupNormalization<num_groups = 2>(x, g, b)",
        "BatchNormalization(x, g, b, b, g)",
        "LpNormalization(x)",
    ],
)
@each("dtype", ["float16", "float32"])
def test_norms_pass_the_checkers_probes_with_zeros_and_large_values(norm, dtype):
    original = model("float[N,4,4] x", f"y = {norm}", "float[4] g; float[4] b", opset=21)
    stepper = Stepper(from_proto(variant(original, dtype=dtype)), select("lower"))
    assert not optimize(stepper).left_out
    assert stepper.current.verdict in (Verdict.IDENTICAL, Verdict.ROUNDING)


@each("body", ["y = Sub(k, x)", "y = Div(x, k)", "y = Max(x, x, k)", "y = PRelu(x, k)"])
@each("k", ["float", "float[4]", "float[3,1]"])
def test_a_constant_is_widened_on_either_side(body, k):
    assert ops_after(model("float[3,4] x", body, f"{k} k"), "broadcast_constant")["weights"] == 12


def test_a_constant_is_widened_only_by_name_and_within_the_limit():
    small, large = (model(f"float[{n},{n}] x", "y = Add(x, k)", "float k") for n in (2, 600))
    assert ops_after(small, "lower")["weights"] == 1
    assert ops_after(large, "broadcast_constant")["weights"] == 1

"""Rare settings and types of the ops, on which the rules must hold with checking off."""

import numpy as np
import pytest
from onnx import TensorProto

from tests.judge import _session
from tests.test_guards import NCHW, NHWC, VECTORS, optimized
from tests.tiny_models import model, ops_after


def assert_identical(original, rules, **feed):
    (want,), (got,) = (_session(m).run(None, feed) for m in (original, optimized(original, rules)))
    np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize(
    ("body", "scales"),
    [
        (f't = {NCHW}(x); r = Resize<mode = "linear">(t, , k); y = {NHWC}(r)', "1, 1, 1.7, 2.3"),
        (f't = {NHWC}(x); y = Resize<mode = "linear">(t, , k)', "1, 1.7, 2.3, 1"),
    ],
)
def test_integers_are_interpolated_in_their_own_layout(dtype, body, scales):
    original = model(f"{dtype}[1,5,5,5] x", body, f"float[4] k = {{{scales}}}")
    x = np.random.default_rng(0).integers(0, 127, (1, 5, 5, 5), dtype)
    assert_identical(original, "default", x=x)


KEEP_RATIO = 'keep_aspect_ratio_policy = "not_smaller"'


def test_keeping_the_aspect_ratio_resizes_an_axis_whose_size_is_given_unchanged():
    body = f"""t = Transpose<perm = [0, 1, 3, 2]>(x)
        y = Resize<mode = "linear", axes = [1, 2], {KEEP_RATIO}>(t, , , sizes)"""
    ops_after(model("float[1,4,2,6] x", body, "int64[2] sizes = {4, 12}"), "default")


def test_sizes_that_keep_the_aspect_ratio_are_no_scales():
    body = f"""old = Shape<start = 2>(x); sizes = Mul(old, k)
        y = Resize<axes = [2, 3], {KEEP_RATIO}>(x, , , sizes)"""
    ops_after(model("float[1,1,2,3] x", body, "int64[2] k = {2, 3}"), "simplify_resize_sizes")


@pytest.mark.parametrize("to", [TensorProto.INT4, TensorProto.UINT4])
def test_packed_integers_are_not_reshaped(to):
    body = f"c = Cast<to = {to}>(x); t = Transpose(c); y = Cast<to = 1>(t)"
    ops_after(model("float[1,4] x", body, opset=21), "transpose_to_reshape")


@pytest.mark.parametrize("rules", ["sink_transpose_unary", "sink_shared_transpose"])
def test_a_transpose_stays_before_a_cast_to_a_type_that_cannot_be_transposed(rules):
    body = f"t = Transpose(x); c = Cast<to = {TensorProto.FLOAT8E8M0}>(t); a = Cast<to = 1>(c);"
    rest = (
        "y = Add(a, t)"
        if rules == "sink_shared_transpose"
        else "b = Cast<to = 1>(c); y = Add(a, b)"
    )
    ops_after(model("float[2,3] x", body + rest, opset=25), rules)


@pytest.mark.parametrize("pool", ["AveragePool", "MaxPool"])
def test_a_pool_is_not_given_an_input_that_only_its_padding_fills(pool):
    body = f"""rest = Slice(x, one, two, two); r = Relu(rest); p = Pad(r, pads)
        y = {pool}<kernel_shape = [3]>(p)"""
    original = model("float[1,1,W] x", body, f"{VECTORS}; int64[6] pads = {{0, 0, 2, 0, 0, 2}}")
    assert_identical(original, "default", x=np.ones((1, 1, 1), np.float32))


def test_a_pad_stays_before_an_average_whose_window_may_be_wider_than_its_input():
    body = "p = Pad(x, pads); y = AveragePool<kernel_shape = [4], strides = [2]>(p)"
    original = model("float[1,1,W] x", body, "int64[6] pads = {0, 0, 1, 0, 0, 1}")
    assert_identical(original, "default", x=np.ones((1, 1, 1), np.float32))


@pytest.mark.parametrize("size", [7, 8])
@pytest.mark.parametrize("kernel", [1, 2])
@pytest.mark.parametrize("stride", [2, 4, 8])
def test_same_padding_with_input_to_spare_is_not_taken_for_none(size, kernel, stride):
    body = f"""a = Conv<auto_pad = "SAME_UPPER", strides = [{stride}]>(x, w)
        b = Conv<strides = [{stride}]>(x, v); y = Add(a, b)"""
    original = model(f"float[1,1,{size}] x", body, f"float[1,1,{kernel}] w; float[1,1,1] v")
    ops_after(original, "merge_summed_convs")


@pytest.mark.parametrize(
    ("rules", "body"),
    [
        ("scalarize_fill", "y = Pow(x, threes)"),
        ("drop_expand_before_broadcast", "k = Expand(three, two); y = Pow(x, k)"),
        ("broadcast_constant", "y = Pow(x, three)"),
    ],
)
def test_a_power_of_integers_keeps_its_last_digits(rules, body):
    constants = "int64[2] threes = {3, 3}; int64 three = {3}; int64[1] two = {2}"
    assert_identical(model("int64[2] x", body, constants), rules, x=np.array([2_000_001, 3]))


@pytest.mark.parametrize("tail", ["Add(g, k)", "BatchNormalization(g, k, k, k, k)"])
def test_a_gemm_with_beta_0_does_not_read_its_bias(tail):
    body = f"g = Gemm<beta = 0.0>(x, w, b); y = {tail}"
    original = model("float[2,2] x", body, "float[2,2] w; float[2] b = {inf, nan}; float[2] k")
    assert ops_after(original, "default").keys() == {"Gemm", "weights"}


def test_a_shift_stays_before_an_infinite_weight():
    body = "a = Add(x, k); y = Conv(a, w)"
    original = model("float[1,1,1] x", body, "float k = {1}; float[1,1,1] w = {inf}")
    assert_identical(original, "default", x=np.full((1, 1, 1), -0.5, np.float32))


@pytest.mark.parametrize("rules", ["merge_scalings", "reorder_broadcast"])
def test_a_product_of_float64_constants_does_not_vanish(rules):
    original = model("double[2] x", "a = Mul(x, k); y = Mul(a, k)", "double k = {1e-200}")
    assert_identical(original, rules, x=np.full(2, 1e300))


@pytest.mark.parametrize(
    ("shape", "body", "weights"),
    [
        ("1,1", "a = MatMul(x, w); y = Mul(a, k)", "double[1,1] w = {1e-200}"),
        ("1,1", "a = Gemm(x, w); y = Mul(a, k)", "double[1,1] w = {1e-200}"),
        ("1,1,1", "a = Conv(x, w); y = Mul(a, k)", "double[1,1,1] w = {1e-200}"),
        ("1,1,1", "a = ConvTranspose(x, w); y = Mul(a, k)", "double[1,1,1] w = {1e-200}"),
        ("1,1,1", "a = Mul(x, k); y = Conv(a, w)", "double[1,1,1] w = {1e-200}"),
        (
            "1,1",
            "a = BatchNormalization(x, w, zero, zero, one); y = Mul(a, k)",
            "double[1] w = {1e-200}; double[1] zero = {0}; double[1] one = {1}",
        ),
    ],
)
@pytest.mark.parametrize(("factor", "is_fused"), [(1e-200, False), (2.0, True), (0.0, True)])
def test_scaled_float64_weights_do_not_vanish(shape, body, weights, factor, is_fused):
    original = model(f"double[{shape}] x", body, f"{weights}; double k = {{{factor}}}")
    op_types = [node.op_type for node in optimized(original, "fuse").graph.node]
    assert ("Mul" not in op_types) == is_fused


@pytest.mark.parametrize("opset", [11, 12])
def test_a_float16_clip_with_no_upper_limit_treats_inf_as_before(opset):
    original = model("float16[2] x", "a = Clip(x, k); y = Relu(a)", "float16 k = {0}", opset=opset)
    assert_identical(original, "default", x=np.array([np.inf, -1], np.float16))


@pytest.mark.parametrize(
    ("rules", "body"),
    [
        ("merge_slices", "a = Slice(x, none, none); y = Slice(a, none, none)"),
        ("fuse", "a = Pad(x, none, , none); y = Conv(a, w)"),
        ("fuse", "a = Conv(x, no_filters); y = Mul(a, k)"),
        ("fuse", "a = Mul(x, k); y = Conv(a, no_filters)"),
        ("fuse", "a = Add(x, k); y = Conv(a, no_filters)"),
        ("fuse", "a = Conv(x, no_filters); y = BatchNormalization(a, e, e, e, e)"),
    ],
)
def test_an_empty_constant_is_no_fault_of_a_rule(rules, body):
    empty = "int64[0] none = {}; float[0,2,1] no_filters = {}; float[0] e = {}"
    optimized(model("float[1,2,3] x", body, f"{empty}; float[1,2,1] w; float k"), rules)


@pytest.mark.parametrize("to", ["FLOAT8E4M3FN", "FLOAT8E5M2", "INT4", "UINT4", "INT2"])
@pytest.mark.parametrize(
    "body",
    [
        "c = Cast<to = {}>(k); d = Cast<to = 1>(c); y = Add(x, d)",
        "q = QuantizeLinear<output_dtype = {}>(k, s); d = DequantizeLinear(q, s); y = Add(x, d)",
    ],
)
def test_a_constant_folded_into_a_narrow_type_keeps_its_values(to, body):
    constants = "float[4] k = {0.6, 1.2, 1, 0.2}; float s = {0.9}"
    original = model("float[4] x", body.format(getattr(TensorProto, to)), constants, opset=25)
    assert_identical(original, "default", x=np.zeros(4, np.float32))

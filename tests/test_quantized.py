"""onnxruntime must find as many quantised kernels after the default rules as before them."""

import ml_dtypes
import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import numpy_helper

from tests.judge import census
from tests.test_guards import assert_same_on, optimized
from tests.tiny_models import model


def kernels(proto, folder):
    """The ops that are left once onnxruntime has fused what it can."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "fused.onnx")
    ort.InferenceSession(proto.SerializeToString(), options, ["CPUExecutionProvider"])
    return census(onnx.load(options.optimized_model_filepath).graph)


def rounded(name):
    return f"""{name}_whole = QuantizeLinear({name}, scale, zero)
        {name}_real = DequantizeLinear({name}_whole, scale, zero)"""


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("move", ["Reshape(c_real, to)", "Transpose<perm = [0, 1, 3, 2]>(c_real)"])
def test_convs_around_a_change_of_layout_stay_quantised(dtype, move, tmp_path):
    body = f"""w = DequantizeLinear(weights, scale, centre); {rounded("x")}
        c = Conv(x_real, w); {rounded("c")}; m = {move}; {rounded("m")}
        d = Conv(m_real, w); {rounded("d")}; y = Neg(d_real)"""
    constants = f"""float scale = {{0.1}}; {dtype} zero = {{3}}; int8 centre = {{0}};
        int8[1,1,1,1] weights = {{5}}; int64[4] to = {{1, 1, 3, 2}}"""
    original = model("float[1,1,2,3] x", body, constants)
    before, after = (kernels(each, tmp_path) for each in (original, optimized(original)))
    assert after["QLinearConv"] >= before["QLinearConv"]


def test_a_matmul_with_4_bit_weights_keeps_its_kernel(tmp_path):
    body = """w = DequantizeLinear<axis = 0, block_size = 32>(weights, scales)
        t = Transpose(x); y = MatMul(t, w)"""
    original = model("float[32,2] x", body, "float[1,4] scales", opset=21)
    weights = np.ones((32, 4), ml_dtypes.int4)
    original.graph.initializer.append(numpy_helper.from_array(weights, "weights"))
    before, after = (kernels(each, tmp_path) for each in (original, optimized(original)))
    assert after["MatMulNBits"] >= before["MatMulNBits"]


def test_one_block_is_not_one_scale_for_any_shape():
    body = """real = DequantizeLinear(x, scale); row = Reshape(real, to)
        y = QuantizeLinear<axis = 1, block_size = 4>(row, block)"""
    constants = "float scale = {0.5}; float[1,1] block = {0.3}; int64[2] to = {1, 4}"
    assert_same_on(model("uint8[4] x", body, constants, opset=21), x=np.arange(4, dtype=np.uint8))


UNITS = """float scale = {0.1}; uint8 zero = {3}; int8 centre = {0}; float half = {0.5};
    int8[2,2] weights = {1, 2, 3, 4}; int64[2] to = {2, -1}"""
WEIGHTS = "w = DequantizeLinear(weights, scale, centre)"


@pytest.mark.parametrize(
    ("x", "body"),
    [
        ("3,2", f"{WEIGHTS}; {rounded('x')}; t = Transpose(w); y = MatMul(x_real, t)"),
        (
            "1,3,2",
            f"{WEIGHTS}; {rounded('x')}; p = MatMul(x_real, w); t = Transpose(p); y = Relu(t)",
        ),
        (
            "3,2",
            """whole, step, offset = DynamicQuantizeLinear(x); both = Mul(step, scale)
            sum = MatMulInteger(whole, weights, offset, centre); real = Cast<to = 1>(sum)
            p = Mul(real, both); t = Transpose(p); y = Mul(t, half)""",
        ),
    ],
)
def test_a_quantised_matmul_keeps_its_kernel(x, body, tmp_path):
    original = model(f"float[{x}] x", body, UNITS)
    before, after = (kernels(each, tmp_path) for each in (original, optimized(original)))
    names = ("MatMulIntegerToFloat", "DynamicQuantizeMatMul")
    assert any(before[name] for name in names)
    assert all(after[name] == before[name] for name in names)


@pytest.mark.parametrize("move", ["Reshape(x_real, to)", "Transpose(x_real)"])
@pytest.mark.parametrize("rest", [f"{rounded('m')}; y = Relu(m_real)", "y = Relu(m)"])
def test_a_change_of_layout_keeps_its_dequantize(move, rest):
    original = model("float[3,2] x", f"{rounded('x')}; m = {move}; {rest}", UNITS)
    ops = [[node.op_type for node in each.graph.node] for each in (original, optimized(original))]
    assert ops[0] == ops[1]


def test_quantised_transposes_that_cancel_still_do():
    body = f"""{rounded("x")}; t = Transpose(x_real); {rounded("t")}; r = Tanh(t_real)
        {rounded("r")}; back = Transpose(r_real); {rounded("back")}; y = Neg(back_real)"""
    assert not census(optimized(model("float[3,2] x", body, UNITS)).graph)["Transpose"]


def test_a_conv_leaves_a_gelu_its_factor(tmp_path):
    body = """small = Div(x, root); erf = Erf(small); gate = Add(erf, one); gated = Mul(x, gate)
        gelu = Mul(gated, half); y = Conv(gelu, w)"""
    constants = "float root = {1.4142135}; float one = {1}; float half = {0.5}; float[1,2,1] w"
    assert kernels(optimized(model("float[1,2,3] x", body, constants)), tmp_path)["Gelu"] == 1

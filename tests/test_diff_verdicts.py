"""`diff` differs exactly where it must. ONNXSTEP_THOROUGH=1 tries more random models."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import onnxstep
from onnxstep.samples import SAMPLES
from tests.random_graphs import random_model
from tests.random_graphs.mutants import wrong_mutant
from tests.test_diff import X, replayed, scrambled
from tests.tiny_models import model

PAIRS = Path(__file__).with_name("cases") / "pairs"
_ONCE_WRONG = [396, 405]  # a float16 sequence; an alias of a small integer tensor
_SEEDS = range(750) if os.environ.get("ONNXSTEP_THOROUGH") else [*range(25), *_ONCE_WRONG]
seeds = pytest.mark.parametrize("seed", _SEEDS)


def normal(*shape, scale=1.0):
    return np.float32(scale * np.random.default_rng(len(shape)).standard_normal(shape))


def weighted(inputs, body, constants="", **weights):
    made = model(inputs, body, constants, opset=21)
    made.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in weights.items())
    return onnx.shape_inference.infer_shapes(made)


def quantized(a, x, folder):
    from onnxruntime import quantization

    class Data(quantization.CalibrationDataReader):
        sets = iter([{"x": x}])

        def get_next(self):
            return next(self.sets, None)

    quantization.quantize_static(a.__deepcopy__(), folder / "b.onnx", Data())
    return folder / "b.onnx"


def detector_head(classes, last="y = Identity(joined)"):
    body = f"""places = Conv(x, boxing); shares = Sigmoid(places); boxes = Mul(shares, side)
        logits = Conv(x, scoring); scores = Sigmoid(logits)
        joined = Concat<axis=1>(boxes, scores); {last}"""
    weights = {"boxing": normal(4, 16, 1, 1, scale=0.2), "scoring": normal(classes, 16, 1, 1)}
    return weighted("float[1,16,9,9] x", body, "float side = {640}", **weights)


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("chain_of_casts", "identical"),
        ("constant_output", "identical"),
        ("empty_at_small_sizes", "differs"),
        ("stale_value_info", "differs"),
    ],
)
def test_a_small_pair_and_its_trace_have_the_stated_verdict(name, verdict):
    a, b = (onnx.parser.parse_model((PAIRS / f"{name}.{s}.onnxtxt").read_text()) for s in "ab")
    found = onnxstep.diff(a, b)
    assert found.verdict == replayed(found, a).comparison.verdict == verdict


def test_a_stated_shape_that_a_has_too_is_not_held_against_b():
    b = onnx.parser.parse_model((PAIRS / "stale_value_info.b.onnxtxt").read_text())
    assert onnxstep.diff(b, scrambled(b)[0]).verdict == onnxstep.diff(b, b).verdict == "identical"


@pytest.mark.parametrize("tolerance", [None, 0.02, 0.5])
@pytest.mark.parametrize(
    ("classes", "last", "lost"),
    [
        (20, "y = Identity(joined)", "channels 4 to 23 are all 0"),
        (1, "y = Transpose<perm=[0,2,3,1]>(joined)", "channel 4 of the last axis is all 0"),
    ],
)
def test_large_channels_do_not_hide_the_loss_of_small_ones(
    classes, last, lost, tolerance, tmp_path
):
    a, x = detector_head(classes, last), normal(1, 16, 9, 9)
    found = onnxstep.diff(a, quantized(a, x, tmp_path), inputs={"x": x}, tolerance=tolerance)
    assert found.verdict == "differs" and lost in found.reason
    assert found.culprit


def test_the_unlikely_classes_of_a_softmax_are_no_lost_channels(tmp_path):
    a = weighted("float[32,16] x", "m = MatMul(x, w); y = Softmax(m)", w=normal(16, 400, scale=0.7))
    x = normal(32, 16)
    assert onnxstep.diff(a, quantized(a, x, tmp_path), inputs={"x": x}).verdict == "rounding"


@pytest.mark.parametrize(("factor", "verdict"), [(1, "rounding"), (1.1, "differs")])
def test_sixteen_bits_are_held_to_their_own_tolerance(factor, verdict):
    w = normal(8, 8)
    scale = np.abs(w).max() / 32767
    levels = {"q": np.int16(np.round(w / scale)), "s": np.asarray(scale * factor, "f")}
    b = weighted(X, "w = DequantizeLinear(q, s); y = MatMul(x, w)", **levels)
    (step,) = onnxstep.diff(weighted(X, "y = MatMul(x, w)", w=w), b).steps
    assert (step.name, step.verdict) == ("MatMul in 16 bits", verdict)


def test_onnxruntimes_own_op_gets_the_shapes_of_its_weights():
    body = """w = DequantizeLinear<axis=0, block_size=32>(q, s)
        product = MatMul(x, w); y = Add(product, bias)"""
    int4 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4)
    q = normal(64, 32, scale=3).clip(-8, 7).astype(int4)
    a = weighted("float[4,64] x", body, q=q, s=np.abs(normal(2, 32)), bias=normal(32))
    found = onnxstep.diff(a, through="onnxruntime:extended")
    assert found.steps[-1].name.endswith("MatMulNBits") and found.verdict.is_green


def test_equal_values_are_not_probed_as_if_they_were_independent():
    body = """c = MatMul(x, w); n = Mul(c, k); scaled = Mul(n, one)
        gate = Sigmoid(scaled); y = Mul(n, gate)"""
    a = weighted(X, body, "float k = {2}; float one = {1}", w=normal(8, 8))
    b = weighted(X, "n = MatMul(x, w); gate = Sigmoid(n); y = Mul(n, gate)", w=2 * normal(8, 8))
    assert onnxstep.diff(a, b).verdict == "identical"


@pytest.mark.parametrize("tool", ["float16", "int8"])
def test_a_tighter_tolerance_is_never_greener(tool):
    tolerances = [0, 1e-5, 4e-4, 1e-3, 0.01, 0.1, 0.19, 0.39, 1]
    found = [
        onnxstep.diff(SAMPLES["transformer_layer"], through=tool, tolerance=t) for t in tolerances
    ]
    steps = ([step.verdict for step in each.steps] for each in found)
    for verdicts in (*zip(*steps, strict=True), [f.to_json()["outputs"]["verdict"] for f in found]):
        passes = [each in ("identical", "rounding") for each in verdicts]
        assert passes == sorted(passes)
    assert (found[0].verdict, found[-1].verdict) == ("differs", "rounding")


@seeds
def test_our_own_result_never_differs_and_its_trace_says_the_same(seed):
    a = random_model(seed)[0]
    found = onnxstep.diff(a, scrambled(onnxstep.optimize(a, check=False).model)[0])
    if found.verdict == "unchecked":
        assert "on every input set" in found.reason or "too sensitive" in found.reason
    else:
        assert found.verdict.is_green, str(found)
    again = replayed(found, a).comparison
    assert [each.verdict for each in again.findings] == [each.verdict for each in found.steps]


@seeds
def test_a_mutant_that_onnxruntime_shows_to_be_wrong_differs(seed):
    a, feeds = random_model(seed)
    if not (mutant := wrong_mutant(a, feeds, seed)):
        pytest.skip("no mutation changes this model's outputs")
    found = onnxstep.diff(a, scrambled(mutant)[0])
    assert found.verdict == "differs", str(found)


def test_a_tools_step_that_fails_only_on_an_empty_batch_is_not_green():
    a = PAIRS.parent / "wrong_results" / "reshape_of_an_empty_batch.onnxtxt"
    b = model("float[boxes,4,H] x", "flat = Reshape(x, s); y = Relu(flat)", "int64[2] s = {0, -1}")
    (step,) = (each for each in onnxstep.diff(a, b).steps if "flat" in each.removed)
    assert step.verdict == "unchecked" and "wrong on an empty input" in step.step.why
    assert onnxstep.diff(a, b, inputs={"x": np.ones((0, 4, 3), "f")}).verdict == "differs"

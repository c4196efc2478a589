"""Rules keep a model's results on empty inputs, on NaN and overflow, and on wholly masked rows."""

import itertools

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from engine import Stepper
from engine.files.load import from_proto
from engine.model import to_proto
from onnxstep.catalogue.examples import attempts, example
from rules.catalogue import FAMILIES, RULES
from tests.attention_models import assert_same_outputs, core, decoder, feed
from tests.judge import _session, census
from tests.test_guards import optimized
from tests.tiny_models import model, variant

each = pytest.mark.parametrize
SIZES = {"N": 3, "S": 4, "T": 5}
LOWEST = "float fill = {-3.4028235e38}"
REFUSE_EMPTY_INPUT = {"Attention", "RotaryEmbedding"}  # onnxruntime's kernels, not the standard


def run(proto, sizes):
    """None if it fails."""
    session, arrays = _session(proto), {}
    for info in proto.graph.input:
        tensor = info.type.tensor_type
        shape = [sizes.get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim]
        arrays[info.name] = np.ones(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    try:
        return session.run(None, arrays)
    except Exception:
        return None


def assert_same_when_empty(original, result):
    """Gives on how many sizes with a 0 the original ran."""
    dims = (dim for info in original.graph.input for dim in info.type.tensor_type.shape.dim)
    names, compared = sorted({dim.dim_param for dim in dims} - {""}), 0
    for numbers in itertools.product((0, 4), repeat=len(names)):
        sizes = dict(zip(names, numbers, strict=True))
        if 0 in numbers and (wanted := run(original, sizes)) is not None:
            found, compared = run(result, sizes), compared + 1
            assert found is not None, sizes
            for want, got in zip(wanted, found, strict=True):
                np.testing.assert_allclose(got, want, 1e-3, 1e-3, err_msg=str(sizes), strict=True)
    return compared


@each("name", [name for name, rule in RULES.items() if rule not in FAMILIES["unsound"]])
def test_a_rules_example_keeps_running_on_empty_inputs(name):
    original = onnx.parser.parse_model(example(name).text)
    stepper = Stepper(from_proto(original), [], check=False)
    stepper.apply(attempts(RULES[name], stepper.graph)[0])
    result = to_proto(stepper.graph)
    if REFUSE_EMPTY_INPUT.isdisjoint(census(result.graph)):
        assert_same_when_empty(original, result)


SIZES_OF_X = "n = Shape<end = 1>(x); h = Shape<start = 2>(x); w = Mul(h, four)"


@each(
    "body",
    [
        "shape = Concat<axis = 0>(n, w); flat = Reshape(x, shape); y = Relu(flat)",
        "a = Unsqueeze(x, zero); shape = Concat<axis = 0>(n, w); y = Reshape(a, shape)",
        "a = Transpose(x); shape = Concat<axis = 0>(n, w); y = Reshape<allowzero = 1>(a, shape)",
        "a = Unsqueeze(x, zero); y = Transpose<perm = [1, 0, 2, 3]>(a)",
        "a = Flatten<axis = 2>(x); s = Concat<axis = 0>(w, n); b = Reshape(a, s); y = Shape(b)",
        "y = Flatten(x)",
    ],
)
def test_reshapes_keep_running_on_an_empty_batch(body):
    constants = "int64[1] four = {4}; int64[1] zero = {0}"
    original = model("float[N,4,H] x", f"{SIZES_OF_X}; {body}", constants)
    assert assert_same_when_empty(original, optimized(original))


def test_a_dim_at_which_the_model_fails_anyway_may_stand_beside_a_minus_1():
    body = f"{SIZES_OF_X}; shape = Concat<axis = 0>(n, rest); y = Reshape(x, shape)"
    original = model("float[N,4,H] x", body, "int64[1] four = {4}; int64[1] rest = {-1}")
    assert run(original, {"N": 0, "H": 4}) is None
    assert [node.op_type for node in optimized(original).graph.node] == ["Reshape"]


@each("number", [np.nan, np.inf, 3e38])
@each("masking", ["Where(visible, scores, fill)", "Where(hidden, fill, scores)"])
@each(("shape", "fuses"), [("N,1,1,T", True), ("T", True), ("N,1,S,T", False)])
def test_what_a_where_hides_stays_hidden(shape, fuses, masking, number):
    original = core(f"hidden = Not(visible); masked = {masking}", f"bool[{shape}] visible", LOWEST)
    arrays, result = feed(original, **SIZES), optimized(original)
    arrays["visible"][..., -1] = False
    arrays["kt"][..., -1] = number
    if shape != "T":
        arrays["q"][1] = number  # of the sample that is masked wholly
    assert np.isfinite(_session(original).run(None, arrays)[0]).all()
    assert_same_outputs(original, result, arrays)
    assert census(result.graph)["Attention"] == fuses


@each("number", [np.nan, np.inf])
@each("names", [["x"], ["angles"], ["past_k"], ["past_v"], ["past_k", "past_v"]])
def test_a_nan_guard_gives_zeros_for_the_weights_and_hides_nothing_in_the_values(names, number):
    original = decoder()
    arrays, result = feed(original, N=3, S=3, P=2, T=5), optimized(original)
    for name in names:
        arrays[name][0, 0] = number
    assert census(result.graph)["Attention"] == 1
    want, got = (_session(proto).run(None, arrays)[0] for proto in (original, result))
    np.testing.assert_array_equal(np.isfinite(got), np.isfinite(want))
    np.testing.assert_allclose(got[np.isfinite(want)], want[np.isfinite(want)], 1e-4, 1e-4)


def assert_same_by_both(original, result, arrays):
    assert_same_outputs(original, result, arrays)
    want, got = (ReferenceEvaluator(proto).run(None, arrays)[0] for proto in (original, result))
    np.testing.assert_allclose(got, want, 1e-2, 1e-2)


ADDED = "mask = Where(visible, zero, fill); masked = Add(scores, mask)"
MASKED_OP = "mask = Where(visible, zero, fill); y = Attention(q, k, v, mask)"
OPERANDS = "float[N,2,S,4] q, float[N,2,T,4] k, float[N,2,T,4] v, bool[N,1,S,T] visible"


@each("fill", ["-65504", "-10000"])
def test_a_fused_float16_row_that_is_masked_wholly_is_right_by_onnxruntime_and_by_onnx(fill):
    original = core(ADDED, "bool[N,1,S,T] visible", f"float fill = {{{fill}}}")
    original = variant(original, dtype="float16")
    result = optimized(original)
    assert census(result.graph)["Attention"] == 1
    assert_same_by_both(original, result, feed(original, **SIZES))


@each(
    ("dtype", "fill", "is_lowered"),
    [
        ("float16", "-10000", True),
        ("float16", "-inf", True),
        ("float32", "-1e9", True),
        ("float16", "-65504", False),
        ("float32", "-3.4028235e38", False),
    ],
)
def test_a_lowered_row_that_is_masked_wholly_is_right_by_onnxruntime_and_by_onnx(
    dtype, fill, is_lowered
):
    constants = f"float zero = {{0}}; float fill = {{{fill}}}"
    original = variant(model(OPERANDS, MASKED_OP, constants, opset=24), dtype=dtype)
    result = optimized(original, "lower")
    assert census(result.graph)["Attention"] == (not is_lowered)
    assert_same_by_both(original, result, feed(original, **SIZES))


def test_a_max_pool_of_floats_keeps_its_pad():
    body = "a = Relu(x); p = Pad(a, pads); y = MaxPool<kernel_shape = [2]>(p)"
    original = model("float[1,1,3] x", body, "int64[6] pads = {0, 0, 1, 0, 0, 1}")
    assert_same_outputs(original, optimized(original), {"x": np.float32([[[1, 2, np.nan]]])})

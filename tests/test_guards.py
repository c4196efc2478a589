"""Traps for the default rules, and variations on which they must fire, with checking off."""

import numpy as np
import pytest

from engine import Stepper, optimize
from engine.files.load import from_proto
from engine.model.export import to_proto
from engine.stepping.run import run
from rules import select
from tests.judge import _session, census
from tests.tiny_models import model, ops_after

LAST = 2**63 - 1
VECTORS = "int64[1] zero = {0}; int64[1] one = {1}; int64[1] two = {2}; int64[1] open = {-1}"
VECTORS += f"; int64[1] last = {{{LAST}}}"
NHWC, NCHW = "Transpose<perm = [0, 2, 3, 1]>", "Transpose<perm = [0, 3, 1, 2]>"


def optimized(original, rules="default"):
    stepper = Stepper(from_proto(original), select(rules), check=False)
    run(stepper)
    return to_proto(stepper.graph)


def assert_same_on(original, **feed):
    wanted = _session(original).run(None, feed)
    for want, got in zip(wanted, _session(optimized(original)).run(None, feed), strict=True):
        np.testing.assert_allclose(got, want, rtol=2e-3, strict=True)


@pytest.mark.parametrize(
    "cut",
    ["Slice(x, one, last, zero)", "Slice(x, zero, open, zero)", "Compress<axis = 0>(x, keep)"],
)
def test_minus_one_is_not_put_beside_a_dim_that_a_cut_may_empty(cut):
    body = f"""part = {cut}; sizes = Shape(part); rows = Gather(sizes, zero); a = Gather(sizes, one)
        b = Gather(sizes, two); ab = Mul(a, b)
        to = Concat<axis = 0>(rows, ab); y = Reshape(part, to)"""
    original = model("float[N,A,B] x, bool[N] keep", body, VECTORS)
    assert_same_on(original, x=np.ones((1, 2, 3), np.float32), keep=np.array([False]))


def test_a_computed_zero_in_a_reshape_copies_a_dim():
    body = """part = Slice(x, one, last, zero); sizes = Shape(part); rows = Gather(sizes, zero)
        to = Concat<axis = 0>(rows, open); r = Reshape(z, to); all = Shape(r)
        y = Gather(all, zero)"""
    original = model("float[N] x, float[2,3] z", body, VECTORS)
    assert_same_on(original, x=np.ones(1, np.float32), z=np.ones((2, 3), np.float32))


@pytest.mark.parametrize("inputs", ["float[N,3] x, float[M,3] z", "float[?,3] x, float[?,3] z"])
@pytest.mark.parametrize(
    "body",
    [
        "s = Shape(z); y = Expand(x, s)",
        "s = Shape(z); f = ConstantOfShape(s); y = Add(x, f)",
        "s = Shape(z); f = ConstantOfShape<value = float[1] {2}>(s); y = Mul(x, f)",
        "b = Add(x, z); s = Shape(b); t = Shape(x); y = Sub(s, t)",
    ],
)
def test_a_dynamic_dim_may_be_1_while_another_is_not(inputs, body):
    assert_same_on(model(inputs, body), x=np.ones((1, 3), "f"), z=np.ones((4, 3), "f"))


def test_a_pool_wider_than_its_input_is_not_taken_to_give_nothing():
    body = """p = MaxPool<kernel_shape = [2], strides = [2]>(x); s = Shape(p); a = Gather(s, two)
        t = Shape(x); w = Gather(t, two); b = Div(w, two); y = Concat<axis = 0>(a, b)"""
    assert_same_on(model("float[1,1,W] x", body, VECTORS), x=np.ones((1, 1, 1), np.float32))


@pytest.mark.parametrize(
    "body",
    [
        "a = Relu(x); y = Max(a, low)",
        "a = Max(x, low); y = Min(a, high)",
        "a = Relu(x); y = Clip(a, low)",
        "a = Min(x, high); y = Min(a, low)",
        "a = Clip(x, low, high); y = Relu(a)",
        "a = Mul(x, nothing); y = Mul(a, high)",
        "a = Mul(x, endless); y = Mul(a, nothing)",
        "a = Add(x, endless); b = Neg(endless); y = Add(a, b)",
    ],
)
def test_nan_and_inf_stay_where_they_were(body):
    constants = "float low = {-1}; float high = {6}; float nothing = {0}; float endless = {inf}"
    x = np.array([np.nan, np.inf, -np.inf, 0, -3, 9], np.float32)
    assert_same_on(model("float[6] x", body, constants), x=x)


def half(name, value, shape=""):
    return f"float16{shape} {name} = {{{np.float16(value).view(np.uint16)}}}"


@pytest.mark.parametrize("factor", [1000, 0.0001])
@pytest.mark.parametrize(
    "body",
    [
        "a = Mul(x, k); y = Mul(a, k)",
        "a = Conv(x, w); y = Mul(a, k)",
        "a = Mul(x, k); y = Conv(a, w)",
        "a = MatMul(x, m); y = Mul(a, k)",
    ],
)
def test_new_float16_constants_neither_overflow_nor_vanish(body, factor):
    constants = [half("k", factor), half("w", factor, "[1,1,1]"), half("m", factor, "[1,1]")]
    original = model("float16[1,1,1] x", body, "; ".join(constants))
    assert len(optimized(original).graph.node) == 2


def test_a_large_shared_weight_is_not_stored_twice():
    body = "a = Conv(x, w); b = Conv(z, w); y = Mul(a, k); v = Mul(b, m)"
    constants = "float[64,64,1] w; float[64,1] k; float[64,1] m"
    original = model("float[1,64,2] x, float[1,64,2] z", body, constants, outputs="y v")
    assert ops_after(original, "default")["weights"] == census(original.graph)["weights"]


def test_a_fold_may_grow_a_large_model_by_a_small_share():
    body = "mask = Add(row, column); a = MatMul(x, w); y = Max(a, mask)"
    masks = "float[40,1] row; float[1,40] column"
    for inner, adds in ((8, 1), (10_000, 0)):
        original = model(f"float[40,{inner}] x", body, f"{masks}; float[{inner},40] w")
        assert census(optimized(original).graph)["Add"] == adds


def test_new_weights_keep_their_type_after_an_unknown_op():
    body = "u = custom.Mystery(x); c = Conv(u, w); s = Mul(c, k); y = Relu(s)"
    result = optimized(model("float[1,2,3] x", body, "float[2,2,1] w; float[2,1] k"))
    assert [node.op_type for node in result.graph.node] == ["Mystery", "Conv", "Relu"]
    assert [each.data_type for each in result.graph.initializer] == [1]


def test_nodes_that_could_never_run_are_no_fault_of_a_rule():
    body = "t = Transpose<perm = [1, 0]>(x); y = Transpose<perm = [0, 2, 1]>(t)"
    stepper = Stepper(from_proto(model("float[2,3] x", body)), select("default"), check=False)
    assert stepper.faults() == stepper.matches() == []


def test_range_bounds_that_become_constant_become_scalars():
    body = "n = Abs(many); y = Range(zero, n, one)"
    assert_same_on(model("", body, f"{VECTORS}; int64[1] many = {{100000}}"))


def test_a_gathered_axis_is_kept_only_in_place_of_one_new_axis():
    body = "g = Gather(x, index); y = Unsqueeze(g, axes)"
    original = model("float[1] x", body, "int64 index = {-1}; int64[2] axes = {0, 1}")
    assert_same_on(original, x=np.ones(1, np.float32))


@pytest.mark.parametrize("split", ["", ", size", ", sizes"])
def test_unbinding_drops_the_axis_where_the_runtime_does(split):
    body = f"""rows = SplitToSequence<keepdims = 0>(x{split}); row = SequenceAt(rows, size)
        y = Shape(row)"""
    original = model("float[2,3] x", body, "int64 size = {1}; int64[2] sizes = {1, 1}")
    assert_same_on(original, x=np.ones((2, 3), np.float32))


def test_a_pad_stays_before_a_pool_that_is_wider_than_the_padded_input():
    body = "p = Pad(x, pads); y = AveragePool<kernel_shape = [4], strides = [2]>(p)"
    original = model("float[1,1,1] x", body, "int64[6] pads = {0, 0, 1, 0, 0, 1}")
    assert_same_on(original, x=np.ones((1, 1, 1), np.float32))


MOMENTS = """m = GlobalAveragePool(x); d = Sub(x, m); p = Mul(d, d); v = GlobalAveragePool(p)
    e = Add(v, eps); s = Sqrt(e);"""
EPS = "float eps = {0.001}"
MUST_FIRE = {
    "layer norm whose gain is an input": (
        "fuse_layer_norm",
        (
            "float[N,3,4] x, float[4] g, float[4] b",
            f"{MOMENTS} n = Div(d, s); k = Mul(g, n); y = Add(k, b)",
            EPS,
        ),
        {"LayerNormalization": 1, "Mul": 0, "Add": 0},
    ),
    "layer norm that centres twice": (
        "fuse_layer_norm",
        ("float[N,3,4] x", f"{MOMENTS} again = Sub(x, m); y = Div(again, s)", EPS),
        {"LayerNormalization": 1, "Sub": 0},
    ),
    "slices that name every axis": (
        "slices_to_split",
        (
            "float[N,4] x",
            "a = Slice(x, s1, e1); b = Slice(x, s2, e2); y = Sub(a, b)",
            f"int64[2] s1 = {{0, 0}}; int64[2] e1 = {{{LAST}, 2}};"
            f"int64[2] s2 = {{0, 2}}; int64[2] e2 = {{{LAST}, 4}}",
        ),
        {"Split": 1, "Slice": 0},
    ),
    "shift after a conv whose weights are an input": (
        "fuse_shift_into_conv",
        ("float[N,2,3] x, float[3,2,1] w", "c = Conv(x, w); y = Sub(c, k)", "float[3,1] k"),
        {"Sub": 0},
    ),
    "small operands that enlarge the big one": (
        "reorder_broadcast,fold_constants",
        ("float[4,5] x", "a = Mul(x, u); y = Mul(v, a)", "float[3,1,1] u; float[3,1,1] v"),
        {"Mul": 1},
    ),
    "a constant with more axes than the transpose": (
        "sink_transpose_binary,merge_transposes",
        (
            "float[N,3] x",
            "t = Transpose(x); s = Sub(k, t); y = Transpose<perm = [0, 2, 1]>(s)",
            "float[2,3,1] k",
        ),
        {"Transpose": 0},
    ),
    "linear resize of a channels-last image": (
        "sink_transpose_resize,merge_transposes",
        (
            "float[N,3,3,2] x",
            f't = {NCHW}(x); r = Resize<mode = "linear">(t, , scales); y = {NHWC}(r)',
            "float[4] scales = {1, 1, 2, 2}",
        ),
        {"Transpose": 0},
    ),
    "swish and squeeze-excite in channels-last": (
        "default",
        (
            "float[N,2,3,3] x",
            f"""t = {NHWC}(x); s = Sigmoid(t); a = Mul(t, s); m = ReduceMean(a, axes)
            mt = {NCHW}(m); c = Conv(mt, w); ct = {NHWC}(c); g = Sigmoid(ct)
            e = Mul(a, g); y = {NCHW}(e)""",
            "int64[2] axes = {1, 2}; float[2,2,1,1] w",
        ),
        {"Transpose": 0},
    ),
    "two cuts of a dynamic axis": (
        "merge_slices",
        ("float[N] x", "a = Slice(x, one, last); y = Slice(a, zero, one)", VECTORS),
        {"Slice": 1},
    ),
    "zeros around a Relu before a max pool": (
        "fuse_pad_into_pool",
        (
            "int8[N,1,4] x",
            "a = Relu(x); p = Pad(a, pads); y = MaxPool<kernel_shape = [2]>(p)",
            "int64[6] pads = {0, 0, 1, 0, 0, 1}",
        ),
        {"Pad": 0},
    ),
    "a part that is also in the inner concat": (
        "merge_concats",
        ("float[N] x", "a = Concat<axis = 0>(x, x); y = Concat<axis = 0>(a, x)"),
        {"Concat": 1},
    ),
    "Relu6 as TensorFlow writes it": (
        "merge_clips",
        ("float[N] x", "a = Relu(x); y = Min(a, six)", "float six = {6}"),
        {"Clip": 1, "Relu": 0, "Min": 0},
    ),
}


@pytest.mark.parametrize("name", MUST_FIRE)
def test_a_rule_fires_on_another_spelling(name):
    rules, parts, expected = MUST_FIRE[name]
    counts = ops_after(model(*parts), rules)
    assert {op_type: counts[op_type] for op_type in expected} == expected


@pytest.mark.parametrize("name", MUST_FIRE)
def test_a_match_holds_all_that_its_rule_relies_on_so_checking_agrees(name):
    rules, parts, _ = MUST_FIRE[name]
    assert optimize(Stepper(from_proto(model(*parts)), select(rules))).left_out == []

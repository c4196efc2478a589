"""Symbolic sizes, and what inference claims. tests/test_random_graphs.py holds it to real runs."""

import numpy as np
import pytest

from engine.errors import BadInput
from engine.files.load import from_proto
from engine.model import dims
from engine.model.broadcast import broadcast
from engine.model.dims import UNKNOWN
from engine.model.fact import fits_into
from tests.random_graphs.compare import assert_facts_hold
from tests.tiny_models import graph, model

N, M = dims.symbol("N"), dims.symbol("M")
VECTORS = """int64[1] zero = {0}; int64[1] one = {1}; int64[1] two = {2}; int64[1] open = {-1};
    int64[1] last = {9223372036854775807}; int64[2] rows = {0, -1}"""


def test_comparisons_are_true_false_or_unknown():
    assert ((N + 1) * (N - 1) == N * N - 1) is True
    assert (N == N + 1, N == -1, N < 0) == (False, False, False)
    assert all(each is UNKNOWN for each in (N == M, N != M, N == 1, N > 0, 2 * N > N))


def test_division_is_exact_or_rounds_down():
    assert dims.same(dims.divide(6 * N * M + 2 * M, 2 * M), 3 * N + 1)
    assert dims.divide(N, M) is dims.divide(N, 2) is dims.divide(N, 0) is None
    assert dims.same((4 * N + 3) // 2, 2 * N + 1)
    assert (N // 2 * 2 == N) is UNKNOWN


def test_a_size_may_be_0_unless_it_is_known_not_to_be():
    sizes = [N, 2 * N - 1, (N + 1) // 2, dims.minimum(N, 512)]
    assert [dims.lower_bound(size) for size in sizes] == [0, -1, 0, 0]
    assert [dims.lower_bound(size, {N}) for size in sizes] == [1, 1, 1, 1]
    others = [N - 1, N // 2, N * M, dims.opaque("NonZero")]
    assert [dims.lower_bound(size, {N}) for size in others] == [0, 0, 0, 0]


def test_either_of_two_dynamic_dims_may_be_the_1():
    assert (broadcast(N, M) == N) is UNKNOWN
    assert dims.same(broadcast(broadcast(N, M), N), broadcast(M, N))
    assert fits_into([N], [3]) is fits_into([1, N], [M, N]) is True
    assert fits_into([3], [N]) is fits_into([M], [N]) is UNKNOWN
    assert fits_into([1, 3], [3]) is False


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = Reshape(x, rows)", "float32[N, 4*T]"),
        ("y = Flatten<axis = -1>(x)", "float32[N*T, 4]"),
        ("y = Concat<axis = 1>(x, x)", "float32[N, 2*T, 4]"),
        ("y = Slice(x, zero, last, one)", "float32[N, T, 4]"),
        ("y = Slice(x, zero, two, one)", "float32[N, min(2, T), 4]"),
        ("y = Squeeze(x)", "float32"),
        ("y = NonZero(x)", "int64[3, ?]"),
        ("y = MatMul(x, w)", "float32[N, T, 5]"),
        (
            "t = Transpose<perm = [0, 2, 1]>(x); y = Conv<strides = [2]>(t, k)",
            "float32[N, 3, (T+1)//2]",
        ),
        (
            "s = Shape(x); t = Cast<to = 6>(s); u = Cast<to = 7>(t); y = ConstantOfShape(u)",
            "float32[N, T, 4]",
        ),
        (
            "s = Shape(x); t = Cast<to = 3>(s); u = Cast<to = 7>(t); y = ConstantOfShape(u)",
            "float32[?, ?, ?]",
        ),
        ("u = custom.Mystery(x); y = MatMul(u, w)", "float32"),
    ],
)
def test_what_is_inferred(body, expected):
    constants = f"{VECTORS}; float[4,5] w; float[3,4,1] k"
    assert str(graph("float[N,T,4] x", body, constants).fact("y")) == expected


def assert_inferred(made, expected, **feeds):
    inferred = from_proto(made)
    assert_facts_hold(inferred, [feeds])
    assert str(inferred.fact("y")) == expected


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("equation", "a", "b", "expected"),
    [
        ("ij,ij->ij", (1, 3), (2, 3), "[2, 3]"),
        ("bij, bjk -> bik", (1, 2, 3), (4, 3, 5), "[4, 2, 5]"),
        ("...j,...j->...", (4, 1, 3), (1, 2, 3), "[4, 2]"),
        ("k...j,ji", (5, 6, 2), (2, 4), "[6, 4, 5]"),
        ("ii,i...->...i", (2, 2), (2, 3), "[3, 2]"),
    ],
)
def test_einsum_broadcasts(equation, a, b, expected):
    made = model(f"float{list(a)} a, float{list(b)} b", f'y = Einsum<equation="{equation}">(a, b)')
    assert_inferred(made, f"float32{expected}", a=ones(*a), b=ones(*b))


@pytest.mark.parametrize(
    ("body", "constants", "opset", "expected"),
    [
        (
            'y = MaxPool<auto_pad="SAME_UPPER", kernel_shape=[3,2], dilations=[1,2]>(x)',
            "",
            18,
            "float32[1, 1, 10, ?]",
        ),
        ("y = Upsample(x, s)", "float[4] s = {1, 1, 1.3, 2}", 9, "float32[1, 1, 13, 20]"),
        ("y = Upsample<scales=[1.0, 1.0, 2.1, 1.0]>(x)", "", 7, "float32[1, 1, 21, 10]"),
        ("y = Range(a, b, a)", "float a = {0.1}; float b = {0.4}", 18, "float32[?]"),
        ("y = Range(a, b, a)", "float a = {0.5}; float b = {3.2}", 18, "float32[6]"),
        ("s = ReduceSum<keepdims=0>(x); y = NonZero(s)", "", 18, "int64[?, ?]"),
    ],
)
def test_no_size_is_claimed_that_onnxruntime_does_not_give(body, constants, opset, expected):
    made = model("float[1,1,10,10] x", body, constants, opset=opset)
    assert_inferred(made, expected, x=ones(1, 1, 10, 10))


def test_attention_over_dynamic_dims_is_not_empty():
    body = "y = Attention<q_num_heads=2, kv_num_heads=2>(x, x, x)"
    assert_inferred(
        model("float[N,T,C] x", body, opset=23), "float32[N, T, 2*(C)//2]", x=ones(1, 3, 4)
    )


def test_attention_scores_cover_a_dynamic_past():
    made = model(
        "float[1,2,3,4] x, float[1,2,P,4] p", "a, k, v, y = Attention(x, x, x, , p, p)", opset=23
    )
    assert_inferred(made, "float32[1, 2, 3, P+3]", x=ones(1, 2, 3, 4), p=ones(1, 2, 5, 4))


def test_beside_an_axis_that_may_be_empty_a_reshape_implies_no_size():
    body = "n = NonZero(x); t = Transpose(n); to = Concat<axis=0>(zero, k); y = Reshape(t, to)"
    made = model("float[2,4] x, int64[1] k", body, VECTORS)
    assert_inferred(made, "int64[?, ?]", x=0 * ones(2, 4), k=np.array([3]))


def test_a_size_that_wraps_round_is_not_followed():
    made = model("float[N] x", "s = Shape(x); y = Add(s, last)", VECTORS)
    assert_inferred(made, "int64[1]", x=ones(3))


@pytest.mark.parametrize(
    ("count", "declared", "expected"),
    [("n", "", "float32"), ("n", "float[2]", "float32[?, ?]"), ("three", "", "float32[?, ?]")],
)
def test_a_loop_that_may_not_iterate_stacks_to_a_declared_rank_only(count, declared, expected):
    body = f"""last, y = Loop({count}, go, x) <body = b (int64 i, bool c, v)
        => (bool d, w, {declared} r) {{ d = Identity(c); w = Neg(v); r = Relu(v) }}>"""
    made = model("float[2] x, int64 n", body, "bool go = {1}; int64 three = {3}")
    if not declared:
        made.graph.node[0].attribute[0].g.output[2].ClearField("type")
    assert_inferred(made, expected, x=ones(2), n=np.array(0))


@pytest.mark.parametrize("name", ["?", "", "unk", "None", "-1"])
def test_dims_with_no_real_name_are_not_equal(name):
    made = model("float[N] a, float[N] b", "y = Add(a, b)")
    for info in made.graph.input:
        info.type.tensor_type.shape.dim[0].dim_param = name
    facts = from_proto(made).facts
    assert (facts["a"].shape == facts["b"].shape) is UNKNOWN


def test_shapes_that_the_file_states_for_other_values_are_not_believed():
    made = model("float[N,3] x", "a = Relu(x); y = Neg(a)")
    for info in (*made.graph.value_info, *made.graph.output):
        info.type.tensor_type.shape.dim[0].dim_value = 1
    assert str(from_proto(made).fact("y")) == "float32[N, 3]"


def test_an_initializer_that_a_caller_may_override_decides_no_shape():
    made = model("float[6] x, int64[2] to", "y = Reshape(x, to)", "int64[2] to = {2, 3}")
    assert str(from_proto(made).fact("y")) == "float32[?, ?]"


@pytest.mark.parametrize(
    ("node", "message"),
    [("Transpose<prm = [0]>", "no attribute prm"), ("Softmax<axis = 1.0>", "wrong type")],
)
def test_an_attribute_that_breaks_the_schema_is_refused(node, message):
    with pytest.raises(BadInput, match=message):
        graph("float[2] x", f"y = {node}(x)")


def test_strides_in_a_row_are_one_stride():
    assert dims.same(((N + 1) // 2 + 1) // 2, (N - 1) // 4 + 1)
    assert dims.same((N // 5 - 3) // 2, (N - 15) // 10)
    assert dims.same(dims.at_least_one((N // 5 - 3) // 2), N - 24)


def test_a_length_that_the_model_computes_is_known_to_be_that_of_its_convs():
    body = """a = Conv<strides = [2]>(x, w); y = Conv<strides = [2]>(a, w);
        n = Shape<start = 2>(x); m = Sub(n, three); count = Div(m, four);
        end = Slice(y, open, last, two)"""
    constants = f"float[1,1,3] w; int64[1] three = {{3}}; int64[1] four = {{4}}; {VECTORS}"
    made = graph("float[N,1,L] x", body, constants, "y count end")
    assert dims.same(made.fact("count").content[0], made.fact("y").shape[2])
    assert dims.same(made.fact("end").shape[2], 1)


def test_a_size_whose_formula_doubles_at_each_node_is_given_up():
    level = "a{0} = Min(n{0}, m); b{0} = Max(n{0}, one); n{1} = Mul(a{0}, b{0})"
    body = "; ".join(level.format(n, n + 1) for n in range(60))
    body = f"n0 = Shape(x); m = Shape(z); {body}; y = ConstantOfShape(n60)"
    (size,) = graph("float[N] x, float[M] z", body, "int64[1] one = {1}").fact("y").shape
    assert max(each.length for each in size.symbols) <= 201

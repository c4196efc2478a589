"""The rules of the set `speed`: each form that they take keeps the outputs."""

import numpy as np
import onnxruntime as ort
import pytest

import onnxstep
from tests.tiny_models import model, ops_after


def checked(source, rules):
    """The result, once every step has passed its check."""
    return onnxstep.optimize(source, rules, strict=True)


def fired(result, rule):
    return sum(step.origin.name == rule for step in result.stepper.current.path()[1:])


def test_a_classifier_computes_only_its_token():
    body = """a = MatMul(x, w); b = Add(a, bias); c = Relu(b); d = Add(c, x)
              e = LayerNormalization(d, bias); y = Gather<axis = 1>(e, row)"""
    source = model(
        "float[N,L,4] x", body.replace("\n", ";"), "float[4,4] w; float[4] bias; int64 row = {-1}"
    )
    result = onnxstep.optimize(source, "default,speed", strict=True)
    graph = result.stepper.graph
    assert {len(graph.fact(node.outputs[0]).shape) for node in graph.walk() if not node.tensor} == {
        2
    }


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        ("e = LayerNormalization<axis = 1>(x, k)", "float[3,4] k"),
        ("e = MatMul(x, k)", "float[2,4,4] k"),
        ("e = MatMul(k, x)", "float[3,3] k"),
        ("e = Softmax<axis = 1>(x)", "float k"),
    ],
)
def test_a_row_is_not_picked_before_an_op_that_mixes_rows(body, constants):
    source = model(
        "float[2,3,4] x", f"{body}; y = Gather<axis = 1>(e, row)", f"{constants}; int64 row = {{1}}"
    )
    assert onnxstep.optimize(source, "speed", check=False).steps == []


@pytest.mark.parametrize(
    ("settings", "channels"),
    [("strides = [2]", 32), ("dilations = [3], pads = [1, 4]", 32), ("group = 32", 1)],
)
def test_a_1d_conv_keeps_its_settings_as_a_2d_one(settings, channels):
    source = model(
        "float[2,32,20] x",
        f"y = Conv<{settings}>(x, w, b)",
        f"float[32,{channels},3] w; float[32] b",
    )
    assert ops_after(source, "speed")["Unsqueeze"] == 1


@pytest.mark.parametrize(("channels", "pads"), [(1, 0), (7, 0), (9, 1), (12, 0), (129, 1)])
@pytest.mark.parametrize("opset", [10, 18])
def test_channels_are_filled_up_where_the_blocked_layout_needs_it(channels, pads, opset):
    weights = f"float[5,{channels},3] w"
    source = model(f"float[N,{channels},9] x", "y = Conv(x, w)", weights, opset=opset)
    left = ops_after(source, "default,speed")
    assert (left["Unsqueeze"], left["Pad"]) == (1, pads)


PRODUCTS = {
    "a matrix": ("float[N,16] x", "y = MatMul(x, w)", "float[16,5] w"),
    "fixed sizes": ("float[2,3,16] x", "y = MatMul(x, w)", "float[16,5] w"),
    "four axes": ("float[N,2,L,32] x", "y = MatMul(x, w)", "float[32,5] w"),
    "a bias": ("float[N,L,16] x", "p = MatMul(x, w); y = Add(b, p)", "float[16,5] w; float[5] b"),
    "a vocabulary": ("float[N,L,16] x", "y = MatMul(x, w)", "float[16,8195] w"),
    "a Gemm": ("float[N,16] x", "y = Gemm(x, w, b)", "float[16,5] w; float[5] b"),
    "a turned Gemm": ("float[N,16] x", "y = Gemm<transB = 1>(x, w)", "float[16,16] w"),
    "a turned weight": ("float[N,16] x", "t = Transpose(w); y = MatMul(x, t)", "float[16,16] w"),
    "turned twice": (
        "float[N,16] x",
        "t = Transpose(w); y = Gemm<transB = 1>(x, t)",
        "float[16,16] w",
    ),
}


@pytest.mark.parametrize("form", PRODUCTS)
def test_a_product_becomes_one_conv(form):
    source = model(*PRODUCTS[form])
    left = ops_after(source, "product_as_conv")
    assert left["Conv"] == 1 and not left.keys() & {"MatMul", "Gemm", "Add"}
    assert fired(checked(source, "default,product_as_conv"), "product_as_conv") == 1


@pytest.mark.parametrize("form", ["a bias", "a vocabulary"])
@pytest.mark.parametrize("sizes", [(0, 3), (2, 0), (0, 0)])
def test_a_product_of_no_rows_still_runs_as_a_conv(form, sizes):
    source = model(*PRODUCTS[form])
    result, feeds = checked(source, "default,speed"), {"x": np.zeros((*sizes, 16), np.float32)}
    old, new = (
        ort.InferenceSession(each.SerializeToString()).run(None, feeds)[0]
        for each in (source, result.model)
    )
    assert old.shape == new.shape


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        ("y = Gemm<alpha = 2.0>(x, w)", "float[16,5] w"),
        ("y = Gemm<transA = 1>(x, w)", "float[16,5] w"),
        ("y = Gemm(x, w, b)", "float[16,5] w; float[16,1] b"),
        ("y = MatMul(x, w)", "float[2,16,5] w"),
        ("y = MatMul(w, x)", "float[5,16] w"),
    ],
)
def test_other_products_stay(body, constants):
    assert "Conv" not in ops_after(model("float[16,16] x", body, constants), "product_as_conv")


def test_a_tied_embedding_stays_stored_once():
    body = "x = Gather(table, ids); t = Transpose(table); y = MatMul(x, t)"
    source = model("int64[N,L] ids", body, "float[40000,16] table")
    result = checked(source, "default,product_as_conv")
    assert fired(result, "product_as_conv") == 1
    assert result.model.ByteSize() < 1.01 * source.ByteSize()


HEADS = "q_num_heads = 2, kv_num_heads = 2"
GUARD = "z = Mul(v, zero); s = ReduceSum<keepdims = 0>(z); n = IsNaN(a); g = Where(n, s, a)"


@pytest.mark.parametrize("row", [0, 2, -1])
@pytest.mark.parametrize("guard", ["g = Identity(a)", GUARD])
@pytest.mark.parametrize("mask", ["", ", float[5,7] m", ", bool[N,1,5,7] m"])
def test_only_the_query_that_is_used_attends(row, guard, mask):
    source = model(
        f"float[N,5,8] q, float[N,7,8] k, float[N,7,8] v{mask}",
        f"a = Attention<{HEADS}>(q, k, v{', m' * bool(mask)}); {guard}; y = Gather<axis = 1>(g, i)",
        f"int64 i = {{{row}}}; float zero = {{0}}",
        opset=24,
    )
    assert fired(checked(source, "default,pick_query_first"), "pick_query_first") == 1


def cross_attention(keys="k = MatMul(x, wk)", mask="", settings="", after="g = Identity(a)"):
    body = f"""{keys}; p = MatMul(x, wv); v = Add(p, bv);
        a = Attention<{HEADS}{settings}>(q, k, v{", m" * bool(mask)}); {after}; y = Relu(g)"""
    constants = "float[6,8] wk; float[8] bk; float[6,4] wv; float[4] bv; float zero = {0}"
    return model(f"float[N,3,8] q, float[N,9,6] x{mask}", body, constants, opset=24)


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"keys": "o = MatMul(x, wk); k = Add(o, bk)"},
        {"keys": "t = Tanh(x); k = MatMul(t, wk)"},
        {"mask": ", float[N,2,3,9] m"},
        {"mask": ", bool[3,9] m", "settings": ", scale = 0.25"},
        {"mask": ", float[N,1,3,9] m"},
        {"after": GUARD},
    ],
    ids=str,
)
def test_few_queries_are_projected_in_place_of_their_keys(form):
    result = checked(cross_attention(**form), "default,project_queries_not_keys")
    assert fired(result, "project_queries_not_keys") == 1


def test_a_query_that_sees_no_key_gets_no_bias_from_the_values():
    source, rng = cross_attention(mask=", bool[3,9] m"), np.random.default_rng(0)
    feeds = {"q": rng.random((1, 3, 8), np.float32), "x": rng.random((1, 9, 6), np.float32)}
    feeds["m"] = np.tri(3, 9, -1, dtype=bool)
    old, new = (
        ort.InferenceSession(each.SerializeToString()).run(None, feeds)[0]
        for each in (source, checked(source, "default,speed").model)
    )
    np.testing.assert_allclose(new, old, rtol=1e-5)


@pytest.mark.parametrize(
    "form",
    [
        {"after": "t = ReduceMax<keepdims = 0>(k); g = Add(a, t)"},
        {"settings": ", softcap = 2.0"},
        {"settings": ", is_causal = 1"},
    ],
)
def test_keys_stay_projected_if_they_are_read_again_or_capped_or_causal(form):
    assert not fired(checked(cross_attention(**form), "default,speed"), "project_queries_not_keys")


def test_a_length_stays_known_through_a_chain_of_products_as_convs():
    body = "; ".join(f"v{n + 1} = MatMul(v{n}, w)" for n in range(30))
    body = f"v0 = Compress<axis = 1>(x, keep); {body}"
    source = model("float[1,L,16] x, bool[L] keep", body, "float[16,16] w", outputs="v30")
    graph = onnxstep.optimize(source, "default,speed", check=False).stepper.graph
    assert graph.fact("v30").shape == graph.fact("v0").shape

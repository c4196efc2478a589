"""The lowerings of Attention and RotaryEmbedding, against onnxruntime's kernels."""

import pytest

import onnxstep
from onnxstep.catalogue.examples import example
from rules.catalogue import RULES
from tests.attention_models import assert_same_outputs, feed
from tests.judge import census
from tests.test_guards import optimized
from tests.tiny_models import model, variant

each = pytest.mark.parametrize
PARTED = "float[N,4,S,4] q, float[N,2,S,4] k, float[N,2,S,6] v"
JOINED = "float[N,S,16] q, float[N,S,8] k, float[N,S,12] v"
PAST = "float[N,2,P,4] past_k, float[N,2,P,6] past_v"
HEADS = "q_num_heads = 4, kv_num_heads = 2"


def assert_lowered(original, op_type, **sizes):
    result = optimized(original, "lower")
    assert not census(result.graph)[op_type]
    assert_same_outputs(original, result, feed(original, **sizes))


@each("dtype", ["float32", "float16"])
@each("mask", ["bool[N,1,S,T]", "float[S,T]"])
@each("settings", ["scale = 0.3", "is_causal = 1", "softcap = 1.5", "softmax_precision = 1"])
@each("operands", [PARTED, JOINED])
def test_attention_with_a_cache(operands, settings, mask, dtype):
    settings += f", {HEADS}" * (operands == JOINED)
    body = f"y, keys, values = Attention<{settings}>(q, k, v, mask, past_k, past_v)"
    original = model(f"{operands}, {mask} mask, {PAST}", body, outputs="y keys values", opset=24)
    assert_lowered(variant(original, dtype=dtype), "Attention", N=2, S=3, P=2, T=5)


def test_nan_in_the_mask_stays_hidden_where_the_attention_is_causal():
    inputs = "float[2,2,4,4] q, float[2,2,6,4] k, float[2,2,6,4] v, float[2,1,4,6] mask"
    original = model(inputs, "y = Attention<is_causal = 1>(q, k, v, mask)", opset=23)
    result = onnxstep.optimize(original, "lower_attention")
    assert len(result.steps) == 1 and result.steps[0].verdict.is_green


@each("mode", range(4))
def test_the_scores_at_each_stage(mode):
    body = f"""y, keys, values, scores = Attention<softcap = 2.0, qk_matmul_output_mode = {mode}>(
        q, k, v, mask, past_k, past_v)"""
    original = model(f"{PARTED}, float[S,T] mask, {PAST}", body, outputs="y scores", opset=24)
    assert_lowered(original, "Attention", N=2, S=3, P=2, T=5)


@each("interleaved", [0, 1])
@each("turned", [4, 8])
@each(("x", "heads"), [("N,2,S,8", ""), ("N,S,16", ", num_heads = 2")])
@each("by_position", [False, True])
def test_rotary_embedding(by_position, x, heads, turned, interleaved):
    settings = f"interleaved = {interleaved}, rotary_embedding_dim = {turned}{heads}"
    table = f"float[{'5' if by_position else 'N,S'},{turned // 2}]"
    body = f"y = RotaryEmbedding<{settings}>(x, cos, sin{', positions' * by_position})"
    positions = "int64[2,3] positions = {4, 0, 1, 2, 2, 3}" * by_position
    original = model(f"float[{x}] x, {table} cos, {table} sin", body, positions, opset=23)
    assert_lowered(original, "RotaryEmbedding", N=2, S=3)


@each("name", [name for name, rule in RULES.items() if rule.lowered_ops])
def test_forbidding_an_op_ends_without_it(name):
    (op_type,) = RULES[name].lowered_ops
    result = onnxstep.optimize(example(name).path, forbid=op_type, strict=True)
    assert not census(result.model.graph)[op_type]

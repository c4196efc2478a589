"""Attention and rotary embeddings: what fuses, what must not, and the rows that are masked."""

import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from engine import InputSettings, Stepper, Verdict, op, optimize, rule
from engine.check import Allowance, Case, CaseKind
from engine.check import judge as give_verdict
from engine.check.cases.sides import sides
from engine.check.judging.evidence import Evidence
from engine.equation import parse_equations
from engine.files.load import from_proto, parse
from engine.model import to_proto
from engine.stepping import Target
from onnxstep.catalogue.examples import attempts
from rules import select
from rules.catalogue import RULES
from tests.attention_models import HEADS_FIRST, QKV, assert_same_outputs, core, decoder, feed
from tests.judge import census
from tests.test_guards import optimized
from tests.tiny_models import model, ops_after, variant

each = pytest.mark.parametrize
SIZES = {"N": 3, "S": 4, "T": 5}
LOWEST = "-3.4028235e38"
ADDED = "mask = Where(visible, zero, fill); masked = Add(scores, mask)"
SELECTED = "masked = Where(visible, scores, fill)"
SQUARE = "float[N,2,S,4] q, float[N,2,4,S] kt, float[N,2,S,4] v"


def fused(original, arrays, rules="default"):
    result = optimized(original, rules)
    assert_same_outputs(original, result, arrays)
    ops = census(result.graph)
    assert (ops["Attention"], ops["Softmax"]) == (1, 0)
    return result


def checked(original, arrays, rules=None):
    stepper = Stepper(
        from_proto(original), rules or select("default"), InputSettings(arrays=arrays)
    )
    outputs = optimize(stepper).outputs
    return {step.verdict for step in stepper.steps[1:]} | {outputs.verdict}


def blocker(original):
    return attempts(RULES["fuse_attention"], from_proto(optimized(original)))[0].failure.text


@each("guard", [False, True])
@each(
    ("masking", "fill", "shape"),
    [
        *product([ADDED], [LOWEST, "-inf", "-10000"], ["N,1,S,T", "N,1,1,T", "T"]),
        *product([SELECTED], [LOWEST, "-inf"], ["N,1,1,T", "T"]),
    ],
)
def test_a_wholly_masked_row_stays_as_it_was(masking, fill, shape, guard):
    original = core(masking, f"bool[{shape}] visible", f"float fill = {{{fill}}}", guard)
    fused(original, feed(original, **SIZES))


@each("guard", [False, True])
@each("dtype", ["float32", "float16"])
def test_a_mask_that_is_an_input_may_hold_anything(dtype, guard):
    original = core("masked = Add(mask, scores)", "float[N,1,S,T] mask", guard=guard)
    original = variant(original, dtype=dtype)
    arrays, lowest = feed(original, **SIZES), np.finfo(dtype).min
    arrays["mask"][0, 0] = [[lowest], [-np.inf], [-10000], [0]]
    arrays["mask"][1, 0, :, :2] = [[lowest, -np.inf]]
    arrays["mask"][1, 0, 0, 2:] = lowest
    fused(original, arrays)


@each("fill", ["-65504", "-10000"])
def test_in_float16_a_masked_row_keeps_its_scores_and_the_step_is_green(fill):
    original = variant(
        core(ADDED, "bool[N,1,S,T] visible", f"float fill = {{{fill}}}"), dtype="float16"
    )
    arrays = feed(original, **SIZES)
    fused(original, arrays)
    assert checked(original, arrays) <= {Verdict.IDENTICAL, Verdict.ROUNDING}


@each(("dtype", "fill"), [("float32", LOWEST), ("float16", "-65504")])
def test_the_check_refuses_a_fusion_that_hands_on_the_mask_as_it_is(dtype, fill):
    @rule("y = MatMul(Identity(Softmax(Add(Mul(MatMul(q, kt), _), mask))), v)")
    def careless(q, kt, v, mask):
        return op.Attention(q, op.Transpose(kt, perm=[0, 1, 3, 2]), v, mask, scale=0.5)

    original = variant(
        core(ADDED, "bool[N,1,S,T] visible", f"float fill = {{{fill}}}"), dtype=dtype
    )
    assert Verdict.DIFFERS in checked(original, feed(original, **SIZES), [careless])


@each(
    "second",
    ["masked = Add(first, other)", "both = Add(first, other); masked = Max(both, fill)"],
)
@each(("first", "shape"), [(ADDED, "S,T"), (SELECTED, "1,T")])
def test_two_masks_are_one(first, shape, second):
    masking = f"{first.replace('masked', 'first')}; other = Where(real, zero, fill); {second}"
    original = core(
        masking, f"bool[{shape}] visible, bool[N,1,1,T] real", f"float fill = {{{LOWEST}}}"
    )
    fused(original, feed(original, **SIZES))


COUNTS = """shape = Shape(q); length = Gather(shape, two); up = Range(start, length, one)
    down = Unsqueeze(up, second); side = Shape<start = 2, end = 3>(q)
    square = Concat<axis = 0>(side, side); all = Expand(yes, square)"""
TRIANGLES = """int64 start = {0}; int64 one = {1}; int64 two = {2}; int64[1] second = {1};
    int64[2] corner = {0, 0}; bool yes = {1}; float fill = {-inf};
    bool[4,4] table = {1, 0, 0, 0, 1, 1, 0, 0, 1, 1, 1, 0, 1, 1, 1, 1}"""


@each(
    ("visible", "is_causal"),
    [
        ("visible = LessOrEqual(up, down)", True),
        ("later = Greater(up, down); visible = Not(later)", True),
        ("next = Add(down, one); visible = Less(up, next)", True),
        ("visible = Trilu<upper = 0>(all)", True),
        ("later = Trilu(all, one); visible = Not(later)", True),
        ("visible = Slice(table, corner, square)", True),
        ("visible = Less(up, down)", False),
        ("visible = GreaterOrEqual(up, down)", False),
        ("next = Add(down, one); visible = LessOrEqual(up, next)", False),
        ("far = Mul(down, two); visible = LessOrEqual(up, far)", False),
        ("visible = Trilu(all)", False),
        ("visible = Trilu<upper = 0>(all, one)", False),
    ],
)
def test_only_the_lower_triangle_is_a_causal_mask(visible, is_causal):
    original = core(f"{COUNTS}; {visible}; {ADDED}", "", TRIANGLES, operands=SQUARE)
    last = fused(original, feed(original, N=2, S=4)).graph.node[-1]
    assert (len(last.input) == 3) == is_causal


@each(
    ("first", "second", "fuses"),
    [
        ("bhid,bhjd->bhij", "bhij,bhjd->bhid", True),
        ("... i d, ... d j -> ... i j", "...ij,...jd->...id", True),
        ("bhid,bhjd->bhji", "bhij,bhjd->bhid", False),
        ("bhid,bhjd->bhij", "bhij,bhdj->bhid", False),
        ("bhid,bhjd->bhij", "bhji,bhjd->bhid", False),
    ],
)
def test_einsums_fuse_if_they_are_the_same_products(first, second, fuses):
    body = f"""scores = Einsum<equation = "{first}">(q, k); weights = Softmax(scores)
        y = Einsum<equation = "{second}">(weights, v)"""
    operands = ", ".join(f"float[N,2,4,4] {name}" for name in "qkv")
    assert ops_after(model(operands, body, opset=23), "default")["Attention"] == fuses


def test_a_softcap():
    masking = "small = Div(scores, cap); bent = Tanh(small); masked = Mul(bent, cap)"
    original = core(masking, constants="float cap = {1.5}")
    fused(original, feed(original, **SIZES))


@each("shape", ["N,S,T", "1,S,T", "N,1,T"])
def test_one_head_needs_no_axis(shape):
    operands = "float[N,S,4] q, float[N,4,T] kt, float[N,T,4] v"
    original = core(ADDED, f"bool[{shape}] visible", "float fill = {-inf}", operands=operands)
    fused(original, feed(original, **SIZES))


def test_a_stack_of_batch_and_heads_is_parted_for_the_op():
    operands = "float[6,3,4] q, float[6,4,5] kt, float[6,5,4] v"
    masking = """biased = Add(scores, slopes); parted = Reshape(biased, heads)
        mask = Where(visible, zero, fill); sum = Add(parted, mask); masked = Reshape(sum, stack)"""
    constants = f"""float fill = {{{LOWEST}}}; float[6,1,5] slopes;
        int64[4] heads = {{3, 2, 3, 5}}; int64[3] stack = {{6, 3, 5}}"""
    original = core(masking, "bool[3,1,1,5] visible", constants, operands=operands)
    fused(original, feed(original))


def test_a_stack_may_take_a_bias_whose_length_has_another_name():
    body = """product = MatMul(q, kt); biased = Add(product, slopes)
        shape = Shape<start = 1>(biased); heads = Concat<axis = 0>(three_by_two, shape)
        parted = Reshape(biased, heads); soft = Softmax(parted)
        stack = Concat<axis = 0>(six, shape); weights = Reshape(soft, stack)
        y = MatMul(weights, v)"""
    inputs = "float[6,S,4] q, float[6,4,T] kt, float[6,T,4] v, float[6,1,L] slopes"
    original = model(inputs, body, "int64[2] three_by_two = {3, 2}; int64[1] six = {6}", opset=24)
    for length in (1, 5):
        fused(original, feed(original, S=4, T=5, L=length))


WIDENINGS = {
    "operands": "a = Cast<to = 1>(q); b = Cast<to = 1>(kt); p = MatMul(a, b); s = Mul(p, half)",
    "product": "p = MatMul(q, kt); a = Cast<to = 1>(p); s = Mul(a, half)",
    "scores": "p = MatMul(q, kt); h = Cast<to = 10>(half); a = Mul(p, h); s = Cast<to = 1>(a)",
}
IN_FLOAT16 = "weights = Cast<to = 10>(soft); y = MatMul(weights, v)"
IN_FLOAT32 = "values = Cast<to = 1>(v); y = MatMul(soft, values)"


def mixed_precision(widening, weighting, fill=LOWEST):
    body = f"""{WIDENINGS[widening]}; mask = Where(visible, zero, fill); masked = Add(s, mask)
        soft = Softmax(masked); {weighting}"""
    inputs = f"{QKV.replace('float', 'float16')}, bool[N,1,S,T] visible"
    constants = f"float half = {{0.5}}; float zero = {{0}}; float fill = {{{fill}}}"
    return model(inputs, body, constants, opset=24)


@each("fill", [LOWEST, "-inf", "-65504"])
@each("widening", WIDENINGS)
def test_float16_values_may_be_weighted_by_float32_scores(widening, fill):
    original = mixed_precision(widening, IN_FLOAT16, fill)
    arrays = feed(original, **SIZES)
    fused(original, arrays)
    assert checked(original, arrays) <= {Verdict.IDENTICAL, Verdict.ROUNDING}


@each("widening", ["product", "scores"])
def test_a_float32_result_keeps_the_rounding_of_a_float16_product(widening):
    assert "must not be wider than the products" in blocker(mixed_precision(widening, IN_FLOAT32))


@each(("past", "length"), [(0, 3), (4, 1), (2, 3)])
def test_a_decoder_layer_is_one_attention_with_its_cache(past, length):
    original = decoder()
    arrays = feed(original, N=2, S=length, P=past, T=past + length)
    ops = census(fused(original, arrays).graph)
    assert (ops["RotaryEmbedding"], ops["Transpose"], ops["Reshape"], ops["Mul"]) == (2, 0, 0, 1)
    assert checked(original, arrays) <= {Verdict.IDENTICAL, Verdict.ROUNDING}


def test_a_cache_that_comes_second_may_be_empty():
    body = """keys = Concat<axis = 2>(x, past); minus = Neg(x)
        values = Concat<axis = 2>(minus, past); y = Attention(x, keys, values)"""
    original = model("float[N,2,S,4] x, float[N,2,P,4] past", body, opset=24)
    fused(original, feed(original, N=1, S=2, P=0))


def test_a_decoder_layer_can_be_lowered_again():
    original = decoder()
    lowered = optimized(optimized(original), "lower")
    assert not {"Attention", "RotaryEmbedding"} & {node.op_type for node in lowered.graph.node}
    assert_same_outputs(original, lowered, feed(original, N=2, S=3, P=2, T=5))


@each(
    ("original", "why"),
    [
        (core("masked = Relu(scores)"), "but comes from Relu"),
        (core(SELECTED, "bool[S,T] visible", "float fill = {-10000}"), "only -1e30 or less"),
        (
            core("masked = Add(scores, mask)", "float[M,1,S,T] mask"),
            "must not broadcast the queries",
        ),
        (core("masked = Add(scores, mask)", "float[R,T] mask"), "must not broadcast the queries"),
        (core("masked = Neg(scores)", opset=20), "but comes from Neg"),
        (core("masked = Identity(scores)", opset=20), "Attention needs opset 23"),
        (core("masked = Mul(scores, zero)"), "must be positive"),
        (
            core(
                "masked = Identity(scores)", operands=SQUARE.replace("[N,2,S,4] v", "[1,2,S,4] v")
            ),
            "does not broadcast the batch",
        ),
    ],
)
def test_why_not_names_the_blocker(original, why):
    assert why in blocker(original)


def test_weights_that_are_an_output_too_keep_the_attention_open():
    body = "scores = MatMul(q, kt); weights = Softmax(scores); y = MatMul(weights, v)"
    assert "also the graph output" in blocker(model(SQUARE, body, outputs="y weights", opset=24))


ROTATION = """low, high = Split<axis = -1, num_outputs = 2>(x); minus = Neg(high)
    swapped = Concat<axis = -1>(minus, low); a = Mul(x, cos); b = Mul(swapped, sin)
    y = Add(a, b)"""


@each(
    ("x", "angles"),
    [
        ("N,2,S,4", "N,1,S,2"),
        ("N,2,S,4", "1,1,S,2"),
        ("N,2,S,4", "S,2"),
        ("N,S,2,4", "S,1,2"),
        ("N,2,S,4", "2"),
    ],
)
def test_rotary_tables_are_spread_over_the_batch(x, angles):
    body = f"both = Concat<axis = -1>(angles, angles); cos = Cos(both); sin = Sin(both); {ROTATION}"
    original = model(f"float[{x}] x, float[{angles}] angles", body, opset=23)
    assert ops_after(original, "default")["RotaryEmbedding"] == 1


@each(("second", "fuses"), [("once", True), ("other", False)])
def test_a_table_that_is_stacked_on_itself_lists_each_angle_twice(second, fuses):
    body = f"""once = Unsqueeze(angles, last); other = Neg(once)
        twice = Concat<axis = -1>(once, {second}); both = Reshape(twice, rows)
        cos = Cos(both); sin = Sin(both); low = Slice(x, start, end, last, two)
        high = Slice(x, one, end, last, two); minus = Neg(high); left = Unsqueeze(minus, last)
        right = Unsqueeze(low, last); pairs = Concat<axis = -1>(left, right)
        swapped = Reshape(pairs, heads); a = Mul(x, cos); b = Mul(swapped, sin); y = Add(a, b)"""
    constants = """int64[1] last = {-1}; int64[1] start = {0}; int64[1] one = {1};
        int64[1] two = {2}; int64[1] end = {4}; int64[2] rows = {0, 4};
        int64[4] heads = {0, 0, 0, 4}"""
    original = model("float[N,2,S,4] x, float[S,2] angles", body, constants, opset=23)
    assert ops_after(original, "default")["RotaryEmbedding"] == fuses


def test_tables_that_are_inputs_may_differ_in_their_halves():
    original = model("float[N,2,S,4] x, float[S,4] cos, float[S,4] sin", ROTATION, opset=23)
    assert not ops_after(original, "default")["RotaryEmbedding"]


def test_a_rotation_before_the_transpose_leaves_no_transpose():
    body = f"""cos = Concat<axis = -1>(c, c); sin = Concat<axis = -1>(s, s); {ROTATION}
        z = {HEADS_FIRST}(y)"""
    inputs = "float[N,S,2,4] x, float[N,S,1,2] c, float[N,S,1,2] s"
    assert ops_after(model(inputs, body, outputs="z", opset=23), "default")["Transpose"] == 1


@each("opset", [17, 20, 23, 24])
def test_an_rms_norm_does_not_break_up_a_layer_norm(opset):
    body = """mean = ReduceMean(x, last); centred = Sub(x, mean); square = Mul(centred, centred)
        variance = ReduceMean(square, last); safe = Add(variance, eps); spread = Sqrt(safe)
        normal = Div(centred, spread); scaled = Mul(normal, gain); y = Add(scaled, bias)"""
    constants = "int64[1] last = {-1}; float eps = {1e-5}; float[4] gain; float[4] bias"
    ops = ops_after(variant(model("float[N,4] x", body, constants), opset), "default")
    assert ops.keys() == {"LayerNormalization", "weights"}


def test_a_newer_opset_leaves_no_more_nodes():
    counts = [len(optimized(decoder(opset)).graph.node) for opset in (18, 20, 23, 24)]
    assert counts == sorted(counts, reverse=True)


def test_a_tie_between_huge_scores_is_not_held_against_the_lowering():
    inputs = "float[1,1,1,2] q, float[1,1,2,2] k, float[1,1,2,2] v, float[1,2] mask"
    stepper = Stepper(from_proto(model(inputs, "y = Attention(q, k, v, mask)", opset=24)), [])
    patch = attempts(RULES["lower_attention"], stepper.graph)[0].patch
    before, after = sides(stepper.graph, patch)
    real = stepper.checker.baseline.input_sets[0].values
    tied = {"q": [1e9, 1e9], "k": [1e9, 0, 0, 1e9], "v": [1e9, 1, -1e9, 1], "mask": [0, 0]}
    probe = {name: np.float32(each).reshape(real[name].shape) for name, each in tied.items()}
    old, new = np.float32([[[[0, 1]]]]), np.float32([[[[-1e9, 1]]]])  # the mean, or one of the two
    evidence = Evidence(before, after, [Case("tie", probe, CaseKind.PROBE)], [[old]], [[new]])
    assert give_verdict(evidence, Allowance()).verdict is Verdict.ROUNDING


@each("fill", ["-1e9", "-inf"])
@each("masking", [SELECTED, "masked = Where(visible, fill, scores)"])
def test_the_manuals_rules_let_any_where_fuse(masking, fill):
    manual = (Path(__file__).parents[1] / "docs" / "attention.md").read_text("utf-8")
    own = parse_equations("\n".join(re.findall(r"^add_.*", manual, re.MULTILINE)))
    original = core(masking, "bool[N,1,S,T] visible", f"float fill = {{{fill}}}")
    stepper = Stepper(from_proto(original), [])
    stepper.set_rules(select("default,user", own), Target(approximate={r.name for r in own}))
    assert not optimize(stepper).left_out
    result = to_proto(stepper.graph)
    assert census(result.graph)["Softmax"] == 0
    arrays = feed(original, **SIZES)
    arrays["visible"][..., :2] = True, False  # no row is masked wholly
    assert_same_outputs(original, result, arrays)


def test_a_rotary_embedding_that_states_no_heads_is_left_alone():
    inputs = "float[1,2,8] x, float[1,2,2] cos, float[1,2,2] sin"
    opened = parse(f"""<ir_version: 11, opset_import: ["": 23]>
        g ({inputs}) => (float[1,2,8] y) {{ y = RotaryEmbedding(x, cos, sin) }}""")
    (attempt,) = attempts(RULES["lower_rotary_embedding"], opened)
    assert not attempt.is_error and "num_heads" in attempt.failure.text


def test_a_block_with_no_mask_fuses_although_its_length_comes_from_a_broadcast():
    body = "x = Add(a, b); k = Transpose<perm = [0,1,3,2]>(x); s = MatMul(x, k); p = Softmax(s)"
    original = model("float[N,2,S,4] a, float[N,2,T,4] b", f"{body}; y = MatMul(p, x)", opset=23)
    stepper = Stepper(from_proto(original), select("default"))
    assert optimize(stepper).outputs.verdict.is_green
    assert census(to_proto(stepper.graph).graph)["Attention"] == 1

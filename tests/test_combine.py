"""The combine family: what joins a group, what stays out, and that the outputs are kept."""

import random

import pytest

from tests.tiny_models import model, ops_after, variant

each = pytest.mark.parametrize
IMAGE = "float[N,2,5,5] x"


@each(
    ("first", "second", "convs"),
    [
        ("strides = [1, 1], pads = [0, 0, 0, 0]", "kernel_shape = [2, 2]", 1),
        ('auto_pad = "SAME_LOWER"', 'auto_pad = "SAME_LOWER"', 1),
        ('auto_pad = "SAME_LOWER"', 'auto_pad = "SAME_UPPER"', 2),
        ("strides = [2, 1]", "strides = [1, 2]", 2),
        ("dilations = [2, 2]", "group = 1", 2),
        ("pads = [1, 0, 0, 0]", "pads = [0, 0, 1, 0]", 2),
    ],
)
def test_convs_must_slide_alike(first, second, convs):
    body = f"a = Conv<{first}>(x, v); b = Conv<{second}>(x, w, c)"
    original = model(IMAGE, body, "float[1,2,2,2] v; float[3,2,2,2] w; float[3] c", "a b")
    assert ops_after(original, "combine")["Conv"] == convs


def test_grouped_convs_stay_out_and_the_others_still_combine():
    body = "a = Conv<group = 2>(x, g); b = Conv(x, w); c = Conv<group = 2>(x, g); d = Conv(x, w)"
    original = model(IMAGE, body, "float[2,1,1,1] g; float[2,2,1,1] w", "a b c d")
    assert ops_after(original, "combine")["Conv"] == 3


@each("opset", [11, 18])
@each("bias", ["float", "float[1]", "float[4]", "float[1,4]", "float[3,1]", "float[3,4]"])
@each("attributes", ["transA = 1", "transB = 1, alpha = 0.5, beta = 2.0"])
def test_gemms_with_any_bias_or_none(attributes, bias, opset):
    w = "4,3" if "transB" in attributes else "3,4"
    body = "; ".join(
        f"{y} = Gemm<{attributes}>(x, w{c})" for y, c in [("a", ""), ("b", ", p"), ("c", ", q")]
    )
    original = model("float[3,3] x", body, f"float[{w}] w; {bias} p; float[4] q", "a b c", opset)
    assert ops_after(original, "combine")["Gemm"] == 1


@each("attribute", ["transA = 1", "transB = 1", "alpha = 2.0", "beta = 2.0"])
def test_gemms_must_agree(attribute):
    body = f"a = Gemm(x, w, c); b = Gemm<{attribute}>(x, w, c)"
    original = model("float[3,3] x", body, "float[3,3] w; float[3] c", "a b")
    assert ops_after(original, "combine")["Gemm"] == 2


@each(("opset", "dtype"), [(7, "float32"), (13, "int32"), (18, "float16")])
@each(
    ("x", "v", "w", "matmuls"),
    [
        ("3", "3,2", "3,4", 1),
        ("N,3", "2,3,2", "2,3,1", 1),
        ("N,2,M", "N,M,2", "N,M,4", 1),
        ("2,2,3", "1,3,2", "2,3,2", 2),
        ("2,2,3", "3,2", "2,3,2", 2),
        ("N,3", "3", "3", 2),
        ("N,3", "3,M", "3,K", 2),
    ],
)
def test_matmuls(x, v, w, matmuls, opset, dtype):
    inputs = f"float[{x}] x, float[{v}] v, float[{w}] w"
    original = variant(model(inputs, "a = MatMul(x, v); b = MatMul(x, w)", "", "a b"), opset, dtype)
    assert ops_after(original, "combine_parallel_matmuls")["MatMul"] == matmuls
    ops_after(original, "combine")


def test_branches_that_wait_for_others_form_a_group_of_their_own():
    body = """a = MatMul(x, w); r = Relu(a); b = MatMul(x, r); c = MatMul(x, x);
              n = Neg(a); d = MatMul(x, n)"""
    original = model("float[3,3] x", body, "float[3,3] w", "b c d")
    assert ops_after(original, "combine_parallel_matmuls")["MatMul"] == 2


@each(
    ("body", "batched"),
    [
        ("a = Add(x, p); b = Add(q, x)", True),
        ("a = Sub(p, x); b = Sub(q, x)", True),
        ("a = Sub(p, x); b = Sub(x, q)", False),
        ("a = Mul(x, p); b = Mul(x, z)", True),
        ("a = Less(x, z); b = Less(x, q)", True),
        ("a = MatMul(z, x); b = MatMul(z, x)", True),
        ("a = MatMul(q, x); b = MatMul(z, x)", False),
        ("a = MatMul(x, p); b = MatMul(x, p)", False),
        ("a = LeakyRelu(x); b = LeakyRelu<alpha = 0.01>(x)", True),
        ("a = LeakyRelu(x); b = LeakyRelu<alpha = 0.5>(x)", False),
        ("a = Clip(x, one); b = Clip(x, also_one)", True),
        ("a = Clip(x, one); b = Clip(x, , one)", False),
        ("a = Add(x, p); b = Add(x, a)", False),
        ("a = Add(x, p); b = Add(z, p)", False),
    ],
)
def test_which_ops_are_batched(body, batched):
    constants = "float[2] p; float[1,2] q; float one = {1}; float also_one = {1}"
    original = model("float[N,2,2] x, float[2,2] z", body, constants, "a b")
    assert ops_after(original, "batch_parallel_ops")["Split"] == batched


def test_ops_that_do_not_broadcast_in_opset_7_are_not_batched():
    original = model(
        "float[2] x, float[2] z", "a = Max(x, z); b = Max(x, k)", "float[2] k", "a b", 7
    )
    assert ops_after(original, "combine")["Max"] == 2


@each(
    ("following", "op", "count"),
    [
        ("b = Sub(k, b1); a = Sub(column, a1)", "Sub", 1),
        ("a = Sub(k, a1); b = Sub(b1, k)", "Sub", 2),
        ("a = Mul(a1, tall); b = Mul(tall, b1)", "Mul", 1),
        ("a = Mul(a1, tall); b = Mul(b1, k)", "Mul", 2),
        ("a = Mul(a1, a1); b = Mul(b1, b1)", "Mul", 1),
        ("a = Mul(a1, k); b = Mul(b1, a)", "Mul", 2),
        ("a = PRelu(a1, k); b = PRelu(b1, column)", "PRelu", 1),
        ("a = Elu<alpha = 0.5>(a1); b = Elu(b1)", "Elu", 2),
        ("a = Softmax<axis = 0>(a1); b = Softmax<axis = 0>(b1)", "Softmax", 2),
        ("a = Tanh(a1); b = Tanh(a1)", "Tanh", 1),
    ],
)
def test_which_ops_follow_the_batch(following, op, count):
    constants = "float[2] p; float[2] q; float[2] k; float[2,1] column; float[3,1,2] tall"
    original = model(
        "float[2,2] x", f"a1 = Add(x, p); b1 = Add(x, q); {following}", constants, "a b"
    )
    assert ops_after(original, "batch_parallel_ops,batch_following_ops")[op] == count


def random_branches(rng):
    """Two to four chains of ops on one input, mostly alike, with operands of any rank."""
    constants, lines, values = [], [], ["x"]
    layers = rng.choices(["Add", "Sub", "Mul", "Max", "MatMul", "Abs", "Neg"], k=3)
    sides = rng.choices([1, -1], k=3)
    ends = ["x"] * rng.randint(2, 4)
    for kind, side in zip(layers, sides, strict=True):
        for index in rng.sample(range(len(ends)), len(ends)):
            other, shapes = f"k{len(values)}", ["[2,2]", "[1,2,2]", "[2]", "", "[2,1]", "[3,1,2]"]
            if rng.random() < 0.15:
                other = rng.choice(values)
            else:
                constants.append(
                    f"float{rng.choice(shapes[: 2 if kind == 'MatMul' else 6])} {other}"
                )
            operands = [ends[index]] if kind in ("Abs", "Neg") else [ends[index], other][::side]
            ends[index] = f"v{len(values)}"
            values.append(ends[index])
            lines.append(f"{ends[index]} = {kind}({', '.join(operands)})")
    return model("float[N,1,2,2] x", "; ".join(lines), "; ".join(constants), " ".join(ends))


def test_random_branches_keep_their_outputs():
    rng, combined = random.Random(0), 0
    for _ in range(80):
        opset, dtype = rng.choice([(9, "float32"), (13, "int64"), (18, "float32"), (21, "float64")])
        original = variant(random_branches(rng), opset, dtype)
        combined += ops_after(original, rng.choice(["combine", "default,combine"]))["Split"] > 0
    assert combined > 50


PADDED, STRIDED, PLAIN = "pads = [1, 1, 1, 1]", "strides = [2, 2]", "group = 1"


@each(
    ("size", "big", "small", "merged"),
    [
        ("H,W", ("3,3", PADDED), ("1,3", "pads = [0, 1, 0, 1]"), True),
        ("H,W", ("3,3", 'auto_pad = "SAME_UPPER"'), ("2,2", 'auto_pad = "SAME_LOWER"'), True),
        ("H,W", ("2,2", "pads = [1, 1, 0, 0]"), ("1,1", 'auto_pad = "VALID"'), True),
        ("H,W", ("3,3", "pads = [2, 2, 2, 2], dilations = [2, 2]"), ("1,1", PLAIN), True),
        ("H,W", ("3,3", f"{PADDED}, {STRIDED}"), ("1,1", STRIDED), True),
        ("4,5", ("3,3", f'auto_pad = "SAME_UPPER", {STRIDED}'), ("1,1", STRIDED), True),
        ("5,5", ("3,3", PLAIN), ("2,2", "dilations = [2, 2]"), True),
        ("5,5", ("2,2", "pads = [1, 1, 0, 0]"), ("2,2", "pads = [0, 0, 1, 1]"), False),
        ("3,3", ("3,3", PLAIN), ("1,1", PLAIN), False),
        ("4,4", ("3,3", PLAIN), ("1,1", STRIDED), False),
    ],
)
def test_summed_convs_line_up_their_kernels(size, big, small, merged):
    body = f"s = Conv<{small[1]}>(x, v, c); b = Conv<{big[1]}>(x, w); y = Add(s, b)"
    constants = f"float[2,2,{big[0]}] w; float[2,2,{small[0]}] v; float[2] c"
    original = model(f"float[N,2,{size}] x", body, constants)
    assert ops_after(original, "merge_summed_convs")["Conv"] == 2 - merged


@each(
    ("size", "kernel", "attributes", "absorbed"),
    [
        ("W", "4,4,5", "pads = [2, 2]", True),
        ("H,W", "4,1,3,3", 'group = 4, auto_pad = "SAME_UPPER"', True),
        ("H,W", "4,2,3,1", "group = 2, dilations = [2, 1], pads = [2, 0, 2, 0]", True),
        ("2,2,2", "4,4,1,1,1", "group = 1", True),
        ("W", "4,4,3", "pads = [2, 0]", True),
        ("W", "4,4,2", 'auto_pad = "SAME_LOWER"', True),
        ("W", "4,4,2", "pads = [1, 1], dilations = [2]", False),
        ("3", "4,4,1", "pads = [1, 1], strides = [2]", False),
        ("3", "4,4,3", "group = 1", False),
        ("1", "4,4,1", "pads = [1, 1]", False),
        ("W", "1,4,1", "group = 1", False),
    ],
)
def test_a_shortcut_needs_a_tap_on_its_own_position(size, kernel, attributes, absorbed):
    body = f"c = Conv<{attributes}>(x, w); y = Add(x, c)"
    original = model(f"float[N,4,{size}] x", body, f"float[{kernel}] w")
    assert ops_after(original, "absorb_conv_shortcut")["Add"] == 1 - absorbed


def test_a_repvgg_block_becomes_one_conv():
    body = """big = Conv<pads = [1, 1, 1, 1]>(x, w); small = Conv(x, v);
              partial = Add(x, small); y = Add(partial, big)"""
    ops = ops_after(model(IMAGE, body, "float[2,2,3,3] w; float[2,2,1,1] v"), "combine")
    assert (ops["Conv"], ops["Add"]) == (1, 0)


def test_equal_matmuls_are_widened_rather_than_batched():
    body = "a = MatMul(x, v); b = MatMul(x, w)"
    ops = ops_after(model("float[N,2] x", body, "float[2,3] v; float[2,3] w", "a b"), "combine")
    assert (ops["MatMul"], ops["Squeeze"]) == (1, 0)


def test_branches_combine_within_a_body_but_not_across_its_border():
    inside = "p = MatMul(x, v); q = MatMul(x, w); r = Sub(p, q)"
    body = f"""a = MatMul(x, w);
        y = If(flag) <then_branch = g () => (float[2,2] r) {{ {inside} }},
                      else_branch = h () => (float[2,2] s) {{ s = MatMul(x, a) }}>"""
    original = model("float[2,2] x, bool flag", body, "float[2,2] v; float[2,2] w")
    assert ops_after(original, "combine")["MatMul"] == 3


def test_a_branch_may_wait_for_another_through_a_body():
    branch = "g () => (float[2,2] r) { r = Neg(a) }"
    body = f"""a = MatMul(x, w); picked = If(flag) <then_branch = {branch}, else_branch = {branch}>;
               y = MatMul(x, picked)"""
    original = model("float[2,2] x, bool flag", body, "float[2,2] w")
    assert ops_after(original, "combine")["MatMul"] == 2

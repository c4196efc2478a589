"""Attention blocks in the ways that exporters write them."""

import numpy as np

from tests.judge import _session
from tests.tiny_models import model

HEADS_FIRST = "Transpose<perm = [0, 2, 1, 3]>"
QKV = "float[N,2,S,4] q, float[N,2,4,T] kt, float[N,2,T,4] v"
NAN_GUARD = "nan = IsNaN(soft); weights = Where(nan, zero, soft)"


def core(masking, inputs="", constants="", guard=False, operands=QKV, opset=24):
    """`masking` makes `masked` of `scores`."""
    body = f"""product = MatMul(q, kt); scores = Mul(product, half); {masking}
        soft = Softmax(masked); {NAN_GUARD if guard else "weights = Identity(soft)"}
        y = MatMul(weights, v)"""
    constants = f"float half = {{0.5}}; float zero = {{0}}; {constants}"
    return model(", ".join(filter(None, [operands, inputs])), body, constants, opset=opset)


def rotated(name):
    return f"""{name}_low = Slice({name}, start, middle, last)
        {name}_high = Slice({name}, middle, end, last); {name}_minus = Neg({name}_high)
        {name}_swapped = Concat<axis = -1>({name}_minus, {name}_low)
        {name}_cos = Mul({name}, cos); {name}_sin = Mul({name}_swapped, sin)
        {name}_turned = Add({name}_cos, {name}_sin)"""


def repeated(name):
    return f"""{name}_once = Unsqueeze({name}, middle); {name}_copies = Expand({name}_once, twice)
        {name}_all = Reshape({name}_copies, four_heads)"""


def decoder(opset=24):
    """One layer as PyTorch writes it: rotary positions, a cache, grouped heads and a NaN guard."""
    body = f"""ql = MatMul(x, wq); kl = MatMul(x, wk); vl = MatMul(x, wv)
        qp = Reshape(ql, heads); kp = Reshape(kl, heads); vp = Reshape(vl, heads)
        q = {HEADS_FIRST}(qp); k = {HEADS_FIRST}(kp); v = {HEADS_FIRST}(vp)
        both = Concat<axis = -1>(angles, angles); c = Cos(both); s = Sin(both)
        cos = Unsqueeze(c, second); sin = Unsqueeze(s, second); {rotated("q")}; {rotated("k")}
        keys = Concat<axis = -2>(past_k, k_turned); values = Concat<axis = -2>(past_v, v)
        {repeated("keys")}; {repeated("values")}
        kt = Transpose<perm = [0, 1, 3, 2]>(keys_all); qs = Mul(q_turned, root); ks = Mul(kt, root)
        scores = MatMul(qs, ks); mask = Where(visible, zero, lowest); masked = Add(scores, mask)
        soft = Softmax(masked); {NAN_GUARD}; mixed = MatMul(weights, values_all)
        back = {HEADS_FIRST}(mixed); y = Reshape(back, rows)"""
    inputs = """float[N,S,3] x, float[N,S,2] angles, bool[N,1,S,T] visible,
        float[N,2,P,4] past_k, float[N,2,P,4] past_v"""
    constants = """float[3,16] wq; float[3,8] wk; float[3,8] wv; float root = {0.25};
        float zero = {0}; float lowest = {-3.4028235e38}; int64[4] heads = {0, 0, -1, 4};
        int64[3] rows = {0, 0, 16}; int64[5] twice = {1, 1, 2, 1, 1}; int64[1] second = {1};
        int64[4] four_heads = {0, 4, -1, 4}; int64[1] start = {0}; int64[1] middle = {2};
        int64[1] end = {4}; int64[1] last = {-1}"""
    return model(inputs, body, constants, outputs="y keys values", opset=opset)


def feed(proto, **sizes):
    """Random inputs. The second sample of a bool input is all False, so its rows are masked."""
    rng, arrays = np.random.default_rng(0), {}
    for given in _session(proto).get_inputs():
        shape = [sizes.get(size, size) for size in given.shape]
        if given.type == "tensor(bool)":
            arrays[given.name] = rng.random(shape) < 0.7
            arrays[given.name][1:2] = False
        else:
            dtype = np.float16 if given.type == "tensor(float16)" else np.float32
            arrays[given.name] = rng.standard_normal(shape).astype(dtype)
    return arrays


def assert_same_outputs(original, result, arrays):
    pairs = zip(*(_session(each).run(None, arrays) for each in (original, result)), strict=True)
    for want, got in pairs:
        tolerance = 1e-2 if want.dtype == np.float16 else 1e-5
        np.testing.assert_allclose(got, want, tolerance, tolerance, equal_nan=True, strict=True)

"""`diagnose` names the first node that does not load, does not run, or makes NaN."""

import json

import numpy as np
import onnx
import pytest

import onnxstep as api
from onnxstep.samples import SAMPLES
from tests.debugging import onnxstep
from tests.tiny_models import model

X = "float[2,4] x"
MASK = "float[4] mask = {0, 0, -inf, 0}"
BRANCHES = """y = If(c) <then_branch = t () => (float[2,4] p) { p = Relu(x) },
    else_branch = e () => (float[2,4] q) { bad = Sqrt(x) q = Neg(bad) }>"""
LOOP = """y = Loop(n, "", x) <body = b (int64 i, bool go, float[2,4] s) => (bool on, float[2,4] t)
    { on = Identity(go) bad = Exp(s) t = Abs(bad) }>"""

FAULTS = {
    "a root": (model(X, "a = Neg(x); bad = Sqrt(a); y = Exp(bad)"), "nan"),
    "zeros alone": (model(X, "a = Abs(x); bad = Log(a); y = Neg(bad)"), "nan"),
    "after a harmless one": (
        model(
            X,
            "l = Log(m); a = Add(x, l); s = Softmax(a); d = Sub(x, s); bad = Sqrt(d); y = Neg(bad)",
            "float[4] m = {1, 1, 0, 1}",
        ),
        "nan",
    ),
    "beside a harmless one": (
        model(
            X,
            "l = Log(m); b = Mul(x, k); bad = Exp(b); a = Add(bad, l); y = Softmax(a)",
            "float[4] m = {1, 1, 0, 1}; float k = {1000}",
        ),
        "nan",
    ),
    "a mask times 0": (
        model(X, "a = Add(x, mask); bad = Mul(a, z); y = Neg(bad)", f"{MASK}; float z = {{0}}"),
        "nan",
    ),
    "a weight": (model(X, "bad = Add(x, w); y = Neg(bad)", "float[4] w = {0, nan, 0, 0}"), "nan"),
    "a branch": (model(f"{X}, bool c", BRANCHES), "nan"),
    "a loop": (model(X, LOOP, "int64 n = {4}"), "nan"),
    "a reshape": (
        model(
            "float[N,4] x",
            "a = Tile(x, r); bad = Reshape(a, s); y = Neg(bad)",
            "int64[2] r = {1, 1}; int64[2] s = {0, 7}",
        ),
        "run",
    ),
    "a size from NaN": (
        model(X, "bad = Sqrt(x); i = Cast<to=7>(bad); y = Gather(x, i)"),
        "nan",
    ),
    "fixed sizes": (
        model("float[2,384] x", "a = Neg(x); bad = MatMul(a, w); y = Neg(bad)", "float[512,300] w"),
        "load",
    ),
    "computed sizes": (
        model(
            X,
            "t = Shape(x); s = Abs(t); a = Reshape(x, s); bad = MatMul(a, w); y = Neg(bad)",
            "float[512,300] w",
        ),
        "run",
    ),
    "an index": (
        model(X, "a = Neg(x); bad = Gather(a, i); y = Neg(bad)", "int64[1] i = {5}"),
        "run",
    ),
    "an unknown op": (
        model(X, "a = Neg(x); bad = custom.Odd(a); b = custom.Odd(bad); y = Neg(b)"),
        "load",
    ),
    "no kernel": (
        model("double[1,1,4] x", "a = Neg(x); bad = LpPool<kernel_shape=[2]>(a); y = Neg(bad)"),
        "load",
    ),
    "a wrong type": (model(X, "a = Cast<to=7>(x); bad = Add(a, x); y = Neg(bad)"), "load"),
    "an attribute": (model(X, "bad = Relu<axis=1>(x); y = Neg(bad)"), "load"),
    "a lost value": (model(X, "bad = Add(x, gone); y = Neg(bad)"), "load"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_node_at_fault_is_named(name):
    broken, kind = FAULTS[name]
    found = api.diagnose(broken)
    assert (found.node, found.kind) == ("bad", kind), found


@pytest.mark.parametrize(
    "body",
    [
        "a = Add(x, mask); y = Softmax(a)",
        "y = Add(x, mask)",
        "n = Sqrt(x); b = IsNaN(n); y = Where(b, x, n)",
    ],
)
def test_a_mask_and_a_nan_that_reaches_no_output_are_no_faults(body):
    assert api.diagnose(model(X, body, MASK)).kind is None


@pytest.mark.parametrize("sample", SAMPLES)
def test_the_samples_are_sound(sample):
    assert api.diagnose(SAMPLES[sample]).kind is None


def test_given_inputs_are_used_alone_and_the_values_are_shown(tmp_path):
    onnx.save(FAULTS["zeros alone"][0], path := tmp_path / "m.onnx")
    x = np.ones((2, 4), np.float32)
    np.savez(tmp_path / "ones.npz", x=x)
    assert onnxstep("diagnose", path, "--inputs", tmp_path / "ones.npz").code == 0
    x[0, 3] = 0
    np.savez(tmp_path / "zero.npz", x=x)
    done = onnxstep("diagnose", path, "--inputs", tmp_path / "zero.npz", "--json")
    found = json.loads(done.out)
    assert done.code == 1 and found == api.diagnose(path, inputs={"x": x}).to_json()
    assert found["reason"].startswith("Log of 0 at [0, 3] gives -inf")
    assert found["operands"][0]["type"] == "float32[2, 4]"


def test_it_says_which_sizes_would_run():
    fixed = model("float[N,6] x", "y = Reshape(x, s)", "int64[2] s = {5, 6}")
    found = api.diagnose(fixed, inputs={"x": np.ones((2, 6), np.float32)})
    assert found.kind == "run" and "It runs with --input-shape x:5,6" in str(found)

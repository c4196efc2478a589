"""A saved model states the shapes of the graph that it holds now."""

import onnx
import pytest

from engine.files import convert_opset, from_proto, to_bytes
from engine.model import to_proto
from engine.trace.digests import result_digest
from tests.test_guards import optimized
from tests.test_quantized import kernels
from tests.tiny_models import graph, model


def stated(proto):
    return {
        info.name: [dim.dim_param or dim.dim_value or None for dim in shape.dim]
        for info in proto.graph.value_info
        if (shape := info.type.tensor_type.shape) is not None
    }


def test_the_shapes_are_those_of_the_new_graph():
    body = """t = Transpose(x); r = Relu(t); back = Transpose(r); both = Concat<axis = 0>(back, z)
        found = NonZero(both); y = Neg(found)"""
    original = model("float[N,3] x, float[M,3] z", body)
    for dim in (d for info in original.graph.value_info for d in info.type.tensor_type.shape.dim):
        if dim.dim_param:
            dim.dim_param = "as_exported"
    result = optimized(original)
    assert list(stated(result).values()) == [["N", 3], ["N+M", 3], [2, "?0"]]


def test_a_stale_shape_is_not_passed_on():
    original = model("float[N,3] x", "r = Relu(x); y = Neg(r)")
    original.graph.value_info[0].type.tensor_type.shape.dim[1].dim_value = 1
    assert stated(optimized(original)) == {"r": ["N", 3]}


def test_the_digest_of_a_result_does_not_depend_on_what_is_inferred():
    known = graph("float[N,3] x", "r = Relu(x); y = Neg(r)")
    unknown = known.fork()
    del unknown.facts["r"]
    assert len(onnx.load_from_string(to_bytes(known)).graph.value_info) == 1
    assert to_bytes(known) != to_bytes(unknown)
    assert result_digest(known) == result_digest(unknown)


@pytest.mark.parametrize("opset", [None, 20])
def test_dims_are_named_only_if_the_file_named_them(opset):
    original = model("float[N,3] x", "r = Relu(x); y = Neg(r)")
    for expected in (["N", 3], [None, 3]):
        opened = from_proto(original)
        saved = to_proto(convert_opset(opened, opset) if opset else opened)
        assert stated(saved) == stated(to_proto(from_proto(saved))) == {"r": expected}
        del original.graph.value_info[:]


def test_onnxruntime_fuses_what_it_fused_in_the_original(tmp_path):
    body = """size = Shape<start = 1, end = 2>(x); rows = Slice(table, zero, size, one)
        placed = Add(x, rows); turned = MatMul(placed, w); sum = Add(placed, turned)
        y = LayerNormalization(sum, gain, bias)"""
    constants = """float[1,8,4] table; float[4,4] w; float[4] gain; float[4] bias;
        int64[1] zero = {0}; int64[1] one = {1}"""
    original = model("float[N,S,4] x", body, constants)
    for info in original.graph.value_info:
        if info.name in ("placed", "turned", "sum"):
            info.type.CopyFrom(original.graph.input[0].type)
    for count in (1, 0):
        assert kernels(original, tmp_path)["SkipLayerNormalization"] == count
        assert kernels(optimized(original), tmp_path)["SkipLayerNormalization"] == count
        del original.graph.value_info[:]


def test_dims_that_the_file_keeps_apart_stay_apart():
    body = """size = Shape(x); a = Reshape(z, size); b = Relu(a); c = Reshape(b, size)
        d = Tanh(x); y = Sum(b, c, d)"""
    saved = to_proto(from_proto(model("float[N,3] x, float[M] z", body)))
    for each in (saved, to_proto(from_proto(saved))):
        assert [stated(each)[name] for name in "abcd"] == [
            ["?0", 3],
            ["?0", 3],
            ["?1", 3],
            ["N", 3],
        ]

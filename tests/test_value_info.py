"""A saved model states the shapes of the graph that it holds now."""

import onnx

from engine.files import to_bytes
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
    result = optimized(model("float[N,3] x, float[M,3] z", body))
    assert list(stated(result).values()) == [["N", 3], ["N+M", 3], [2, "?0"]]


def test_a_stale_shape_is_not_passed_on():
    original = model("float[N,3] x", "r = Relu(x); y = Neg(r)")
    original.graph.value_info[0].type.tensor_type.shape.dim[0].dim_value = 1
    assert stated(optimized(original)) == {"r": ["N", 3]}


def test_the_digest_of_a_result_does_not_depend_on_what_is_inferred():
    known = graph("float[N,3] x", "r = Relu(x); y = Neg(r)")
    unknown = known.fork()
    del unknown.facts["r"]
    assert len(onnx.load_from_string(to_bytes(known)).graph.value_info) == 1
    assert to_bytes(known) != to_bytes(unknown)
    assert result_digest(known) == result_digest(unknown)


def test_onnxruntime_fuses_what_it_could_not_infer_by_itself(tmp_path):
    body = """size = Shape<start = 1, end = 2>(x); rows = Slice(table, zero, size, one)
        placed = Add(x, rows); turned = MatMul(placed, w); sum = Add(placed, turned)
        y = LayerNormalization(sum, gain, bias)"""
    constants = """float[1,8,4] table; float[4,4] w; float[4] gain; float[4] bias;
        int64[1] zero = {0}; int64[1] one = {1}"""
    original = model("float[N,S,4] x", body, constants)
    del original.graph.value_info[:]
    assert kernels(original, tmp_path)["SkipLayerNormalization"] == 0
    assert kernels(optimized(original), tmp_path)["SkipLayerNormalization"] == 1

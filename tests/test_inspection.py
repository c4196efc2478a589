"""The facts behind the Node panel, and the search of the Whole graph panel."""

import ml_dtypes
import numpy as np
import pytest

from engine.explain.inspection import inspect_node, search_nodes, statistics
from tests import tiny_models


@pytest.fixture
def graph():
    body = "[Head_Gemm] g = Gemm<alpha = 2.0>(x, w); [gemm_relu] r = Relu(g); y = Add(g, r)"
    return tiny_models.graph("float[N, 3] x", body, "float[3, 4] w")


def test_a_node_has_operands_results_attributes_and_defaults(graph):
    details = inspect_node(graph, graph.producer("g"))
    operands = [(each.role, str(each.fact), each.array is not None) for each in details.operands]
    assert operands == [("A", "float32[N, 3]", False), ("B", "float32[3, 4]", True)]
    assert [node.op_type for node in details.results[0].readers] == ["Relu", "Add"]
    assert details.stated == {"alpha": 2.0}
    assert details.defaults == {"beta": 1.0, "transA": 0, "transB": 0}


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("gemm", ["Head_Gemm", "gemm_relu"]),
        ("RELU gemm", ["gemm_relu"]),
        ("y", ["y"]),
        ("conv", []),
        (" ", []),
    ],
)
def test_nodes_are_found_by_op_name_or_output(graph, words, found):
    assert [node.label for node in search_nodes(graph, words)] == found


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_statistics_leave_out_and_count_what_is_not_finite(dtype):
    found = statistics(np.array([[-2, 0, 0], [6, np.nan, np.inf]], dtype))
    assert (found.least, found.greatest, found.mean, found.deviation) == (-2, 6, 1, 3)
    assert (found.zeros, found.not_finite, found.sampled) == (1 / 3, 2, False)
    assert [(bin, n) for bin, n in enumerate(found.histogram) if n] == [(0, 1), (4, 2), (15, 1)]


def test_statistics_of_a_huge_weight_say_that_they_are_of_a_sample():
    found = statistics(np.ones(2**24, np.int8))
    assert found.sampled and (found.least, found.greatest) == (1, 1)


@pytest.mark.parametrize("array", [np.array(["a"], object), np.zeros(0), np.array([np.nan])])
def test_some_tensors_have_no_statistics(array):
    assert statistics(array) is None

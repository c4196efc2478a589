"""Conversions that are meant to lose accuracy: float16, dynamic int8 and QDQ."""

import math

import numpy as np
import onnx
import pytest

import onnxstep
from engine.check import relative_error
from onnxstep.samples import PAIRS, SAMPLES
from tests import judge
from tests.test_diff import X, assert_leads_to, replayed, scrambled
from tests.tiny_models import model


def ops(made):
    return judge.census(made.graph)


def test_float16_has_a_step_for_each_node_and_keeps_within_its_rounding():
    a = model(X, "m = MatMul(x, w); t = Tanh(m); y = Add(t, x)", "float[8,8] w")
    found = onnxstep.diff(a, through="float16")
    assert [each.name for each in found.steps] == [
        f"{op} in float16" for op in ("MatMul", "Tanh", "Add")
    ]
    assert found.verdict == "rounding" and all(0 < each.error < 2e-3 for each in found.steps)
    assert ops(found.stepper.model)["Cast"] == 2
    assert not replayed(found, a).problems
    assert onnxstep.diff(a, through="float16", tolerance=1e-5).verdict == "differs"


def test_an_overflow_that_float32_kernels_hide_is_named_and_mended():
    found = onnxstep.diff(PAIRS["float16_overflow"].a, through="float16")
    worst = found.differing[0]
    assert (worst.removed, worst.error) == (["squared"], math.inf)
    assert worst.step.origin.notes[0].text.startswith('overflow: the result "squared"')
    assert found.to_json()["outputs"]["error"] > 0.5
    mended = found.mended()
    onnx.checker.check_model(mended, full_check=True)
    again = onnxstep.diff(PAIRS["float16_overflow"].a, mended)
    assert again.verdict == "rounding" and again.steps


def test_an_underflow_is_named():
    a = model(X, "s = Mul(x, tiny); t = Mul(s, s); y = Sqrt(t)", "float tiny = {0.0001}")
    worst = onnxstep.diff(a, through="float16").differing[0]
    assert any(each.text.startswith("underflow") for each in worst.step.origin.notes)


def test_an_outlier_weight_ranks_first_and_mending_keeps_the_rest_in_int8():
    found = onnxstep.diff(PAIRS["int8_outlier"].a, through="int8")
    assert [each.removed for each in found.differing] == [["down"]]
    assert found.differing[0].step.origin.notes[0].text.startswith('outlier weight: "down_weight"')
    mended = found.mended()
    onnx.checker.check_model(mended, full_check=True)
    assert ops(mended)["MatMulInteger"] == ops(found.stepper.model)["MatMulInteger"] - 1 == 5


@pytest.mark.parametrize("victim", ["q", "up"])
def test_a_ruined_product_is_a_step_of_its_own_wherever_it_is(victim):
    a = onnx.load(SAMPLES["transformer_layer"])
    name = next(node.input[1] for node in a.graph.node if node.output[0] == victim)
    weight = next(each for each in a.graph.initializer if each.name == name)
    values = onnx.numpy_helper.to_array(weight).copy()
    values[1, 2] = 300 * np.abs(values).max()
    weight.CopyFrom(onnx.numpy_helper.from_array(values, name))
    found = onnxstep.diff(a, through="int8")
    (step,) = (each for each in found.steps if victim in each.removed)
    assert (step.removed, step.verdict, len(found.steps)) == ([victim], "differs", 6)
    assert ops(found.mended([step]))["MatMulInteger"] == 5


def test_qdq_has_a_step_for_each_quantized_op(tmp_path):
    from onnxruntime import quantization

    class Data(quantization.CalibrationDataReader):
        rng = np.random.default_rng(0)
        sets = iter([{"image": each} for each in rng.standard_normal((8, 4, 3, 16, 16), "f")])

        def get_next(self):
            return next(self.sets, None)

    a = onnxstep.optimize(SAMPLES["resnet_block"], check=False).model
    quantization.quantize_static(a.__deepcopy__(), tmp_path / "b.onnx", Data())
    b = scrambled(onnx.load(tmp_path / "b.onnx"))[0]
    found = onnxstep.diff(a, b)
    assert sum(each.name.startswith("Conv") for each in found.steps) == 3
    assert not found.differing, str(found)
    assert_leads_to(found, b)
    assert found.to_json()["steps"][-1]["built_up"] > 0


@pytest.mark.parametrize(
    ("before", "after", "error"),
    [
        ([3, 4], [3, 4.5], 0.1),
        ([3, 4, -1e9], [3, 4.5, -1e4], 0.1),
        ([3, 4, np.inf], [3, 4.5, np.inf], 0.1),
        ([3, -7e4], [3, -np.inf], math.inf),
        ([-2e4, -3e4], [-4e4, -6e4], 1),
        ([0, -2e4], [0, -3e4], 0.5),
        ([-2e4, -4e4], [-2.002e4, -4.004e4], 1e-3),
        ([-3e38], [-65504], 0),
        ([3, 4], [3, np.nan], math.inf),
        ([3, 4], [3], math.inf),
        ([0, 0], [0, 0], 0),
    ],
)
def test_the_relative_error(before, after, error):
    pair = (np.array(before, np.float32), np.array(after, np.float32))
    assert relative_error([pair]) == pytest.approx(error)

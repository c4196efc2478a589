"""Mend a quantised model to a budget. A plain onnxruntime run confirms each answer."""

import json
from itertools import combinations

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization

import onnxstep
from engine import BadInput
from engine.mending import Budget, Search
from onnxstep.wording.accuracy import budget_line
from tests import debugging, judge
from tests.test_diff_verdicts import detector_head, normal, quantized, weighted

X = normal(64, 16)


def layers(peaks=(0, 30, 0, 0)):
    """MatMuls named m0, m1, ... with Tanhs between. A peak is an outlier in that layer."""
    rng, weights, body = np.random.default_rng(1), {}, "t0 = Identity(x)"
    for index, peak in enumerate(peaks):
        weights[f"w{index}"] = w = np.float32(rng.normal(0, 0.25, (16, 16)))
        w[0, 0] = peak or 2 * np.abs(w).max()
        body += f"; m{index} = MatMul(t{index}, w{index}); t{index + 1} = Tanh(m{index})"
    made = weighted("float[64,16] x", f"{body}; y = Neg(t{len(peaks)})", **weights)
    for node in made.graph.node:
        node.name = node.output[0]
    return made


def output(model, x=X):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source).run(None, {"x": x})[0]


def error(a, b, x=X):
    return np.linalg.norm(output(a, x) - output(b, x)) / np.linalg.norm(output(a, x))


def diff(a, through="int8"):
    return onnxstep.diff(a, through=through, inputs={"x": X})


@pytest.fixture
def run(tmp_path):
    """`onnxstep diff` on the layers, with the exit code and the JSON."""
    onnx.save(layers(), tmp_path / "a.onnx")
    for index in range(4):
        np.savez(tmp_path / f"{index}.npz", x=np.roll(X, index) * (1 + index / 10))

    def command(*options, sets=1):
        inputs = [part for i in range(sets) for part in ("--inputs", tmp_path / f"{i}.npz")]
        done = debugging.onnxstep("diff", tmp_path / "a.onnx", "--json", *inputs, *options)
        return done, json.loads(done.out or "{}")

    return command


@pytest.mark.parametrize("through", ["int8", "int8:static", "int4"])
def test_the_budget_is_met_with_some_steps_still_taken(through):
    a = layers()
    found = diff(a, through)
    budget = error(a, found.stepper.model) * 0.7
    mended = found.mended(budget=budget)
    onnx.checker.check_model(mended, full_check=True)
    assert 0 < error(a, mended) <= budget


def test_no_fewer_steps_meet_the_budget():
    a = layers((20, 0, 12, 0))
    found = diff(a)
    found.mended(budget=0.03)
    fewer = combinations(found.steps, len(found.to_json()["mended"]["undone"]) - 1)
    assert all(error(a, found.mended(steps)) > 0.03 for steps in fewer)


def test_an_effect_is_the_error_of_the_outputs_with_that_step_alone():
    a = layers()
    found = diff(a)
    for step, said in zip(found.steps, found.to_json()["steps"], strict=True):
        alone = found.mended(each for each in found.steps if each is not step)
        assert said["effect"] == pytest.approx(error(a, alone), rel=0.02)


def test_top1_and_a_metric_are_budgets():
    a = layers()
    found = diff(a)

    def agreement(model):
        return (output(a).argmax(-1) == output(model).argmax(-1)).mean()

    def worst(want, got):
        return np.abs(want["y"] - got["y"]).max()

    assert agreement(found.stepper.model) < 0.98 <= agreement(found.mended(budget="top1=0.98"))
    for mended in (
        found.mended(budget=0.15, metric=worst),
        found.mended(budget=lambda want, got: worst(want, got) <= 0.15),
    ):
        assert 0 < np.abs(output(a) - output(mended)).max() <= 0.15


@pytest.mark.parametrize("text", ["", "-1", "nan", "top1=2", "top5=0.9", "5%"])
def test_a_bad_budget_is_refused(text):
    with pytest.raises(BadInput, match="is no budget"):
        Budget.of(text)


@pytest.mark.parametrize("budget", [None, 0.9])
def test_a_part_that_was_lost_wholly_comes_back_whatever_the_budget(budget, tmp_path):
    a, x = detector_head(20), normal(1, 16, 9, 9)
    b = quantized(a, x, tmp_path)
    found = onnxstep.diff(a, b, inputs={"x": x})
    want, got = (output(each, x)[:, 4:] for each in (a, found.mended(budget=budget)))
    assert not output(b, x)[:, 4:].any() and np.abs(want - got).max() < 0.2
    assert "unlike values share a scale" in json.dumps(found.to_json())


def test_no_pair_is_left_between_two_float_nodes(tmp_path):
    a = weighted(
        "float[64,16] x",
        "p = MatMul(x, u); q = MatMul(p, v); y = MatMul(q, u)",
        u=normal(16, 16, scale=0.3),
        v=normal(16, 16, scale=0.2).T,
    )
    found = onnxstep.diff(a, quantized(a, X, tmp_path), inputs={"x": X})
    first_two = [each for each in found.steps if {"p", "q"} & set(each.removed)]
    assert len(first_two) == 2
    mended = found.mended(first_two)
    assert judge.census(mended.graph)["QuantizeLinear"] == 2  # before and after the last MatMul
    assert [node.op_type for node in mended.graph.node if "x" in node.input] == ["MatMul"]


def test_a_calibration_range_that_clips_is_named(tmp_path):
    a = layers((0,))
    found = onnxstep.diff(a, quantized(a, X / 4, tmp_path), inputs={"x": X})
    assert "clipped: " in json.dumps(found.to_json())


def test_the_exclude_line_has_the_quantiser_make_the_same_model(run, tmp_path):
    mended, own = tmp_path / "mended.onnx", tmp_path / "own.onnx"
    done, found = run("--through", "int8", "--budget", "0.05", "--mend", mended)
    assert done.code == 0 and found["mended"]["met"] and "guessed" not in done.err
    assert found["mended"]["exclude"] == ["m0", "m1"] and found["mended"]["undone"] == [1, 2]
    quantization.quantize_dynamic(layers(), own, nodes_to_exclude=found["mended"]["exclude"])
    assert error(own, mended) < 1e-6
    assert error(diff(layers()).mended(budget=0.05), mended) == 0


def test_a_budget_that_only_a_meets_is_said_to_be_missed(run, tmp_path):
    done, found = run("--through", "int8", "--budget", "1e-6", "--mend", tmp_path / "m.onnx")
    assert done.code == 1 and not found["mended"]["met"]
    assert 1e-6 < error(layers(), tmp_path / "m.onnx") < found["mended"]["error_before"]
    with pytest.warns(UserWarning, match="not met short of A"):
        diff(layers()).mended(budget=1e-6)


def test_some_of_several_input_sets_are_kept_out_of_the_search(run, tmp_path):
    mended = tmp_path / "mended.onnx"
    _, found = run("--through", "int8", "--budget", "0.06", "--mend", mended, sets=4)
    last = np.load(tmp_path / "3.npz")["x"]
    assert found["mended"]["held_out_loss"] == pytest.approx(
        error(layers(), mended, last), rel=0.02
    )


def test_an_answer_on_guessed_inputs_says_so(run):
    done, _ = run("--through", "int8", "--budget", "0.1", sets=0)
    assert done.err.startswith("warning: The inputs are guessed")
    with pytest.warns(UserWarning, match="guessed"):
        onnxstep.diff(layers(), through="int8").mended(budget=0.1)


def test_a_search_that_is_stopped_has_a_model_no_worse_than_b():
    a = layers((20, 0, 12, 0))
    found = diff(a)
    search = Search(found._comparison, Budget(0.01))

    def stop(phase, done, total):
        if len(search.points) > 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search.run(stop)
    answer = search.answer()
    assert not answer.is_met and answer.mended.undone and "not met yet" in budget_line(answer)
    assert answer.mended.outputs.error < error(a, found.stepper.model)


@pytest.mark.parametrize(("factor", "of_a"), [(1, "identical"), (1.3, "differs")])
def test_expected_outputs_tell_the_export_from_the_conversion(run, tmp_path, factor, of_a):
    np.savez(tmp_path / "y.npz", y=output(layers()) * np.float32(factor))
    done, found = run("--through", "float16", "--expected", tmp_path / "y.npz")
    assert found["expected"]["a"]["verdict"] == of_a and done.code == (of_a == "differs")
    assert (found["expected"]["b"]["verdict"] == "differs") == (of_a == "differs")


@pytest.mark.parametrize("size", [1e-4, 1e-2, 1])
def test_a_gemm_whose_bias_is_added_apart_is_one_step_however_small_the_bias(size):
    body = "g = Gemm(x, w, bias); f = Flatten(g); s = Softmax(f); n = Shape(g); y = Reshape(s, n)"
    w = normal(16, 4, scale=0.3)
    w[0, 0] = 2 * np.abs(w).max()
    found = diff(weighted("float[64,16] x", body, w=w, bias=normal(4, scale=size)))
    assert [(each.name, each.verdict) for each in found.steps] == [("Gemm in 8 bits", "rounding")]

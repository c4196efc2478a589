"""A history, saved as a trace, comes back as it was."""

import json
import random

import ml_dtypes
import numpy as np
import onnx
import pytest
from msgspec.structs import replace

from engine import BadInput, InputSettings, Stepper, Verdict, limits, load, op, optimize, rule
from engine.equation import parse_equations
from engine.files.load import from_proto
from engine.files.save import to_bytes
from engine.trace import Settings, identify, parse_trace, read_trace, record, replay, trace_bytes
from engine.trace.inputs import record_inputs
from onnxstep.samples import SAMPLES
from rules import select
from rules.catalogue import RULES
from tests.debugging import CONVS, NEGATIVE_ZERO, STORED_MODEL, STORED_TRACE, TRANSPOSES
from tests.judge import load_case


def saved(stepper, path, **more):
    return parse_trace(trace_bytes(record(stepper, identify(load(path), path.name), RULES, **more)))


def without_patches(trace):
    return replace(trace, steps=tuple(replace(step, patch=None) for step in trace.steps))


def outline(stepper):
    steps = [(s.parent.id, str(s.origin), s.verdict) for s in stepper.steps[1:]]
    return steps, stepper.current.id, [step.id for step in stepper.timeline()]


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_random_history_comes_back_with_the_same_bytes_at_every_step(sample):
    rng, path = random.Random(sample), SAMPLES[sample]
    stepper = Stepper(load(path), select("default,combine"), check=False)
    for _ in range(25):
        if (matches := stepper.matches()) and rng.random() < 0.8:
            stepper.apply(rng.choice(matches))
        else:
            stepper.goto(rng.choice(stepper.steps))
    stepper.back()
    replayed = replay(load(path), saved(stepper, path), RULES, check=False)
    again = replayed.stepper
    assert (replayed.same_bytes, replayed.problems) == (True, [])
    assert (outline(again), again.rules) == (outline(stepper), stepper.rules)
    for ours, theirs in zip(stepper.steps, again.steps, strict=True):
        stepper.goto(ours)
        again.goto(theirs)
        assert to_bytes(again.graph) == to_bytes(stepper.graph)


def test_after_a_bisection_steps_holds_each_step_once_and_the_culprit_stays_left_out():
    stepper = Stepper(load(NEGATIVE_ZERO), select("default"))
    optimize(stepper)
    trace = saved(stepper, NEGATIVE_ZERO)
    assert [(step.at, step.verdict, step.applied) for step in trace.steps] == [
        ("copy", "identical", True),
        ("sum", "identical", False),
        ("same", "identical", True),
    ]
    assert [step.at for step in trace.steps if step.blamed] == ["sum"]
    assert [step.at for step in trace.other_steps] == ["same"]
    replayed = replay(load(NEGATIVE_ZERO), trace, RULES)
    assert (outline(replayed.stepper), replayed.problems) == (outline(stepper), [])
    assert replayed.stepper.matches() == []


def test_the_stored_trace_of_version_1_still_opens():
    """Never write this trace anew: it stands for the traces that users have kept."""
    replayed = replay(load(STORED_MODEL), read_trace(STORED_TRACE), RULES)
    stepper = replayed.stepper
    assert (replayed.arrived, len(stepper.steps), stepper.graph.opset) == (True, 8, 18)
    kinds = [node.kind for node in stepper.graph.walk()]
    assert kinds == ["Add", "Sub", "If", "Relu", "LeakyRelu"]
    assert [step.id for step in stepper.steps if step.verdict is Verdict.DIFFERS] == [5]
    assert np.isnan(stepper.inputs.arrays["x"][0, 3])
    assert [rule.name for rule in replayed.editor_rules] == ["double", "equation_2", "swap"]


def test_a_trace_outlives_a_change_in_how_new_values_are_named():
    rules = parse_equations("Relu(x) => Neg(Neg(Max(x, Sub(x, x))))\nMax(a, b) => Max(b, a)")
    stepper = Stepper(load(TRANSPOSES), rules, check=False)
    steps = [stepper.apply(stepper.next_match()) for _ in range(3)]
    text = trace_bytes(without_patches(saved(stepper, TRANSPOSES))).decode()
    made_up = steps[1].origin.node.outputs[0]
    assert f'"at": "{made_up}"' in text
    trace = parse_trace(text.replace(made_up, "as_it_was_called").encode())
    assert replay(load(TRANSPOSES), trace, RULES, check=False).same_bytes


def test_each_step_keeps_its_equation_although_that_was_edited_since():
    stepper = Stepper(load(TRANSPOSES), parse_equations("Relu(x) => Abs(Relu(x))"), check=False)
    stepper.apply(stepper.next_match())
    text = "Abs(x) => Sqrt(Mul(x, x))"
    stepper.set_rules(parse_equations(text))
    stepper.apply(stepper.next_match())
    replayed = replay(
        load(TRANSPOSES), saved(stepper, TRANSPOSES, settings=Settings(editor=text)), RULES
    )
    assert replayed.same_bytes
    assert list(replayed.stepper.rules) == replayed.editor_rules


def test_input_settings_keep_every_bit():
    arrays = {
        "odd": np.array([[np.nan, -0.0], [np.inf, 1e-45]], np.float32).T,
        "flag": np.array(True),
        "none": np.zeros((0, 3), np.int64),
        "brain": np.array([1.5], ml_dtypes.bfloat16),
        "words": np.array([["é", ""]], object),
    }
    settings = InputSettings({"N": 3}, {"x": (1, 2)}, {"x": (-1, 0.5)}, arrays, seed=7)
    inputs = record_inputs(settings.with_arrays([arrays, {"x": np.ones(1)}]))
    trace = replace(read_trace(STORED_TRACE), inputs=inputs)
    data = trace_bytes(trace)
    json.loads(data, parse_constant=pytest.fail)
    back = parse_trace(data).inputs
    assert replace(back, arrays={}) == replace(inputs, arrays={})
    assert back.arrays.pop("words").tolist() == [["é", ""]]
    for name, array in back.arrays.items():
        given = arrays[name]
        assert (array.dtype, array.shape) == (given.dtype, given.shape)
        assert array.tobytes() == given.tobytes()


def test_a_verdict_in_the_file_is_not_believed():
    text = STORED_TRACE.read_text().replace('"differs"', '"identical"')
    replayed = replay(load(STORED_MODEL), parse_trace(text.encode()), RULES)
    assert replayed.stepper.steps[5].verdict is Verdict.DIFFERS
    assert "was identical and is now differs" in replayed.problems[0]


def test_a_step_that_no_longer_matches_costs_only_what_follows_it():
    text = STORED_TRACE.read_text().replace('"at": "t"', '"at": "c"')
    replayed = replay(load(STORED_MODEL), parse_trace(text.encode()), RULES, check=False)
    assert (replayed.arrived, replayed.stepper.current.number) == (False, 3)
    assert replayed.problems[0].startswith("Step 6 and those after it are missing")


def test_the_model_is_recognised_however_it_was_saved(tmp_path):
    model, path = onnx.load(SAMPLES["resnet_block"]), tmp_path / "again.onnx"
    model.producer_name = "another tool"
    onnx.save(model, path, save_as_external_data=True, size_threshold=0)
    assert identify(load(path), "") == identify(load(SAMPLES["resnet_block"]), "")


def test_another_weight_or_attribute_makes_another_model():
    trace = saved(Stepper(load(CONVS), [], check=False), CONVS)
    reweighted, attributed = load_case(CONVS)[0], load_case(CONVS)[0]
    reweighted.graph.initializer[0].float_data[3] += 1
    attributed.graph.node[1].attribute.append(onnx.helper.make_attribute("epsilon", 0.5))
    for model in (reweighted, attributed):
        with pytest.raises(BadInput, match="different model: convs"):
            replay(from_proto(model), trace, RULES)


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_trace_opens_whole_without_its_rules_and_keeps_its_reasons(sample):
    stepper = Stepper(load(SAMPLES[sample]), select("default,combine"), check=False)
    optimize(stepper)
    replayed = replay(load(SAMPLES[sample]), saved(stepper, SAMPLES[sample]), {}, check=False)
    assert (replayed.same_bytes, replayed.problems) == (True, [])
    for ours, theirs in zip(stepper.steps[1:], replayed.stepper.steps[1:], strict=True):
        assert (theirs.origin.rule, theirs.origin.reason) == (None, ours.origin.reason)
        assert [c.text for c in theirs.origin.checks] == [c.text for c in ours.origin.checks]


def test_a_branch_that_differs_outlasts_the_mending_of_its_rule():
    def relu_is(scale):
        return rule("y = Relu(x)")(lambda x: op.Max(op.Mul(x, scale), 0.0))

    stepper = Stepper(load(TRANSPOSES), [relu_is(2.0)])
    optimize(stepper)
    again = replay(load(TRANSPOSES), saved(stepper, TRANSPOSES), RULES, [relu_is(1.0)]).stepper
    assert [step.verdict for step in again.steps[1:]] == [Verdict.DIFFERS]
    again.goto(again.steps[0])
    assert again.apply(again.next_match()).verdict is Verdict.IDENTICAL


def test_patches_fit_a_model_whose_nodes_were_saved_in_another_order():
    path = SAMPLES["if_branches"]
    stepper = Stepper(load(path), select("default"), check=False)
    optimize(stepper)
    model = onnx.load(path)
    for field in (model.graph.initializer, model.graph.node):
        field.reverse()
    assert replay(from_proto(model), saved(stepper, path), RULES, check=False).same_bytes


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        (lambda patch: patch.pop("replaced"), "which is still read"),
        (lambda patch: patch.update(removed=[99]), "does not fit the model"),
        (lambda patch: patch["added"][0].update(inputs=["y"]), 'nothing makes "y" before'),
        (
            lambda patch: patch.update(planned=[patch["added"][0] | {"inputs": ["x"]}]),
            "without saying so",
        ),
    ],
)
def test_an_edited_patch_cannot_slip_past_its_check(edit, problem):
    stepper = Stepper(load(TRANSPOSES), parse_equations("Relu(x) => Abs(x)"))
    stepper.apply(stepper.next_match())
    data = json.loads(trace_bytes(saved(stepper, TRANSPOSES)))
    edit(data["steps"][0]["patch"])
    replayed = replay(load(TRANSPOSES), parse_trace(json.dumps(data).encode()), RULES)
    assert not replayed.arrived and problem in replayed.problems[0]


def test_a_trace_too_heavy_for_patches_is_matched_again(monkeypatch):
    monkeypatch.setattr(limits, "MAX_TRACE_WEIGHT_BYTES", 8)
    stepper = Stepper(load(CONVS), select("default"), check=False)
    optimize(stepper)
    trace = saved(stepper, CONVS)
    assert not trace.holds_patches and not trace.tensors
    assert replay(load(CONVS), trace, RULES, check=False).same_bytes

"""Two models become a history of checked steps."""

import random

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import onnxstep
from engine import BadInput, trace
from engine.diff import same_computation
from engine.draw import step_picture
from engine.files import from_proto
from onnxstep.samples import SAMPLES
from rules.catalogue import RULES
from tests import judge, random_graphs
from tests.tiny_models import model

X = "float[N,8] x"


def scrambled(original):
    """A copy in which only the inputs and outputs keep their names."""
    made = onnx.ModelProto.FromString(original.SerializeToString())
    names = {each.name: each.name for each in (*made.graph.input, *made.graph.output)} | {"": ""}

    def visit(graph):
        del graph.value_info[:]
        for item in (*graph.initializer, *graph.input, *graph.output):
            item.name = names.setdefault(item.name, f"other{len(names)}")
        for node in graph.node:
            for side in (node.input, node.output):
                side[:] = [names.setdefault(name, f"other{len(names)}") for name in side]
            for attribute in node.attribute:
                visit(attribute.g) if attribute.HasField("g") else None

    visit(made.graph)
    return made, names


def assert_leads_to(found, b):
    goal, result = from_proto(b), found.stepper.graph
    inputs, outputs = ([(n, n) for n in side] for side in (goal.main.inputs, goal.main.outputs))
    assert same_computation(result, goal, inputs, outputs)
    assert (result.node_count, result.opset) == (goal.node_count, goal.opset)


def replayed(found, a):
    identity = trace.identify(from_proto(a), "a")
    recorded = trace.record(
        found.stepper, identity, RULES, settings=trace.Settings(comparison=found._comparison)
    )
    return trace.replay(from_proto(a), trace.parse_trace(trace.trace_bytes(recorded), "t"), RULES)


def chain(layers=12, changed=None):
    """MatMul, Tanh and a residual Sub for each layer. `changed` replaces whole statements."""
    lines = {}
    for i in range(layers):
        before, after = f"h{i}" if i else "x", f"h{i + 1}" if i < layers - 1 else "y"
        lines[f"m{i}"] = f"MatMul({before}, w{i})"
        lines[f"t{i}"] = f"Sin(m{i})"
        lines[after] = f"Sub(t{i}, {before})"
    body = "; ".join(f"{name} = {op}" for name, op in (lines | (changed or {})).items())
    return model(X, body, "; ".join(f"float[8,8] w{i}" for i in range(layers)))


def scaled(original, factors):
    made = onnx.ModelProto.FromString(original.SerializeToString())
    for each in made.graph.initializer:
        array = numpy_helper.to_array(each) * np.float32(factors.get(each.name, 1))
        each.CopyFrom(numpy_helper.from_array(array, each.name))
    return made


def test_a_renamed_copy_has_no_steps():
    found = onnxstep.diff(chain(), scrambled(chain())[0])
    assert (found.steps, found.verdict) == ([], "identical")


@pytest.mark.parametrize("statement", ["Sub(h3, t3)", "Add(t3, h3)", "Sub(t3, h2)"])
def test_one_fault_marks_one_step_under_any_names(statement):
    b, names = scrambled(chain(changed={"h4": statement}))
    found = onnxstep.diff(chain(), b)
    assert [(s.verdict, s.removed, s.added) for s in found.steps] == [
        ("differs", ["h4"], [names["h4"]])
    ]
    assert_leads_to(found, b)


def test_a_wrong_output_that_later_layers_read_is_one_step():
    a, b = chain(), chain(changed={"h4": "Add(t3, h3)"})
    for each in (a, b):
        each.graph.output.add().CopyFrom(each.graph.input[0])
        each.graph.output[-1].name = "h4"
    assert [each.added for each in onnxstep.diff(a, scrambled(b)[0]).steps] == [["h4"]]


def test_a_fault_that_barely_moves_the_later_values_is_still_a_small_step():
    layers = "; ".join(f"r{i + 1} = Neg(r{i})" for i in range(20))
    body = f"m = MatMul(x, w); s = Mul(m, small); r0 = Add(s, x); {layers}; y = Neg(r20)"
    a = model("float[512,8] x", body, "float[8,8] w; float small = {0.01}")
    found = onnxstep.diff(a, scrambled(scaled(a, {"w": 1.05}))[0])
    assert [each.removed for each in found.differing] == [["m"]]


def test_a_change_of_weights_is_a_step_that_says_how_they_changed():
    (step,) = onnxstep.diff(chain(), scaled(chain(), {"w2": 1.05})).steps
    assert (step.name, step.removed, step.added) == ("MatMul: other weights", ["m2"], ["m2"])
    assert step.error == pytest.approx(0.05, rel=1e-3)
    assert step.step.origin.notes[0].text == '"w2": every element is multiplied by 1.05'


def test_a_model_with_all_its_weights_changed_has_a_step_for_each():
    b = scrambled(scaled(chain(), {f"w{i}": 1.1 for i in range(12)}))[0]
    assert [each.removed for each in onnxstep.diff(chain(), b).steps] == [
        [f"m{i}"] for i in range(12)
    ]


def test_a_scale_that_is_moved_across_many_layers_is_no_fault():
    middle = "; ".join(f"r{i + 1} = LeakyRelu(r{i})" for i in range(20))
    a = model(X, f"r0 = MatMul(x, u); {middle}; y = MatMul(r20, w)", "float[8,8] u; float[8,8] w")
    found = onnxstep.diff(a, scaled(a, {"u": 4, "w": 0.25}))
    assert [len(each.added) for each in found.steps] == [22] and found.verdict == "rounding"


def test_a_step_may_rely_on_the_range_of_what_comes_before_it():
    a = model(X, "r = Relu(x); s = Abs(r); y = Sqrt(s)")
    found = onnxstep.diff(a, model(X, "r = Relu(x); y = Sqrt(r)"))
    assert [(each.removed, each.verdict) for each in found.steps] == [(["s"], "identical")]
    assert not replayed(found, a).problems


def test_a_fault_that_the_inputs_do_not_reach_is_found_by_a_probe():
    a = model(X, "c = Clip(x, low, high); y = Neg(c)", "float low = {-50}; float high = {50}")
    found = onnxstep.diff(a, model(X, "y = Neg(x)"), tolerance=0.01)
    assert [(each.removed, each.verdict) for each in found.steps] == [(["c"], "differs")]


@pytest.mark.parametrize(("start", "verdict"), [("Neg(x)", "differs"), ("Cos(x)", "unchecked")])
def test_a_dropped_epsilon_differs_only_if_the_inputs_can_make_it_matter(start, verdict):
    weights = "float tiny = {1e-20}"
    start = f"u = {start}; v = Mul(u, u)"
    a = model(X, f"{start}; e = Add(v, tiny); y = Log(e)", weights)
    found = onnxstep.diff(a, model(X, f"{start}; y = Log(v)", weights))
    assert [(each.removed, each.verdict) for each in found.steps] == [(["e"], verdict)]
    assert "was 1e-20 and is 0" in str(found)


def test_a_step_is_named_after_our_rule_or_by_its_ops():
    a = model(X, "t = Transpose(x); u = Transpose(t); e = Exp(u); y = Reciprocal(e)")
    found = onnxstep.diff(a, model(X, "n = Neg(x); y = Exp(n)"))
    assert found.steps[-1].name.endswith("Exp + Reciprocal → Neg + Exp")
    found = onnxstep.diff(a, model(X, "e = Exp(x); y = Reciprocal(e)"))
    assert [each.name for each in found.steps] == ["merge_transposes"]


def test_the_guard_that_the_other_tool_lacks_explains_its_bug():
    inputs, one = "int32[N,4] a, int32[N,4] b", "int32 one = {1}"
    a = model(inputs, "r = Div(one, a); m = Mul(r, b); y = Neg(m)", one)
    (step,) = onnxstep.diff(a, model(inputs, "m = Div(b, a); y = Neg(m)")).differing
    assert step.removed == ["r", "m"]
    assert step.explanation.startswith("merge_reciprocal declines here: integer division rounds")


@pytest.mark.parametrize(("sample", "op"), [("if_branches", "If"), ("loop_body", "Loop")])
def test_a_fault_inside_a_body_is_a_step_there(sample, op):
    a, b = onnx.load(SAMPLES[sample]), onnx.load(SAMPLES[sample])
    owner = next(node for node in b.graph.node if node.op_type == op)
    inner = (node for each in owner.attribute for node in each.g.node)
    victim = next(node for node in inner if node.op_type in ("Relu", "Tanh", "Sigmoid"))
    victim.op_type = "Softsign"
    b, names = scrambled(b)
    found = onnxstep.diff(a, b)
    assert [(s.verdict, s.added) for s in found.steps] == [("differs", [names[victim.output[0]]])]
    assert_leads_to(found, b)


def test_another_opset_is_reached_step_by_step():
    a = model(X, "m = ReduceMean<axes=[1]>(x); s = ReduceMax<axes=[1]>(x); y = Sub(m, s)", opset=13)
    b = model(X, "m = ReduceMean(x, k); s = ReduceMax(x, k); y = Sub(m, s)", "int64[1] k = {1}")
    found = onnxstep.diff(a, b)
    assert [each.verdict for each in found.steps] == ["identical"] * 2
    assert "opset ai.onnx: 13 → 18" in found.differences
    assert judge.compare(a, found.stepper.model) is None
    assert replayed(found, a).same_bytes
    found.stepper.back()
    assert found.stepper.check_outputs().verdict == "unchecked"
    with pytest.raises(BadInput, match="between two opsets"):
        _ = found.stepper.model
    found.stepper.back()
    assert judge.compare(a, found.stepper.model) is None


def test_an_op_that_is_spelled_alike_may_mean_something_else_in_another_opset():
    a, b = (model("float[2,3,4] x", "y = Softmax<axis=1>(x)", opset=each) for each in (11, 13))
    assert [each.verdict for each in onnxstep.diff(a, b).steps] == ["differs"]


def test_our_own_conversion_is_steps_and_a_fault_names_its_node():
    a = model(X, "m = ReduceMean<axes=[1]>(x); y = Neg(m)", opset=13)
    (step,) = onnxstep.optimize(a, opset=18).steps
    assert (step.origin.tool, step.verdict) == ("onnx's version converter", "identical")
    assert onnxstep.optimize(model(X, "y = Neg(x)"), opset=19).model.opset_import[0].version == 19
    with pytest.raises(BadInput, match=r"at node z \(Resize\)"):
        onnxstep.optimize("tests/cases/conversion/resize_computed_scales.onnxtxt", opset=13)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("Sub(t1, nowhere)", 'nothing produces "nowhere"'),
        ("Sub<alpha=1.0>(t1, h1)", "Sub has no attribute alpha"),
        ("MatMul(t1, h1)", "do not run"),
        ("Mystery(t1, h1)", "do not run"),
    ],
)
def test_a_b_that_is_invalid_or_does_not_run_names_the_step(statement, cause):
    found = onnxstep.diff(chain(4), chain(4, {"h2": statement}))
    assert [each.added for each in found.differing] == [["h2"]]
    assert cause in found.differing[0].step.outcome.reason


def test_a_cycle_in_b_is_a_finding():
    found = onnxstep.diff(chain(4), chain(4, {"h2": "Sub(t1, h3)"}))
    assert found.verdict == "differs" and "cycle" in found.reason


def test_renamed_inputs_and_outputs_are_paired_and_listed():
    b = model("float[N,8] image", "scores = Neg(image)", outputs="scores")
    found = onnxstep.diff(model(X, "y = Neg(x)"), b)
    assert found.differences == ['input "x": renamed to "image"', 'output "y": renamed to "scores"']
    assert (found.steps, found.verdict) == ([], "identical")


def test_a_new_input_that_nothing_reads_is_listed_and_is_no_obstacle():
    found = onnxstep.diff(model(X, "y = Neg(x)"), model(f"{X}, int64[2] stale", "y = Abs(x)"))
    assert found.differences == ['input "stale": only in B']
    assert [each.added for each in found.differing] == [["y"]]


def test_a_lost_output_differs():
    a = model(X, "y = Neg(x); z = Abs(x)", outputs="y z")
    assert onnxstep.diff(a, model(X, "y = Neg(x)")).reason == 'B lacks the output "z"'


def test_a_changed_default_of_an_input_is_a_step():
    a = model(f"{X}, float[8,8] w", "y = MatMul(x, w)", "float[8,8] w")
    assert [s.removed for s in onnxstep.diff(a, scaled(a, {"w": 2})).differing] == [["y"]]


def test_a_function_with_another_body_is_a_step():
    def calling(op):
        made = model(X, "y = custom.f(x)")
        made.graph.output[0].type.CopyFrom(made.graph.input[0].type)
        text = f'<domain: "custom", opset_import: ["" : 18]> f (a) => (b) {{ b = {op}(a) }}'
        made.functions.append(onnx.parser.parse_function(text))
        return made

    assert onnxstep.diff(calling("Neg"), calling("Neg")).steps == []
    assert [each.verdict for each in onnxstep.diff(calling("Neg"), calling("Abs")).steps] == [
        "differs"
    ]


def test_unrelated_models_have_no_steps():
    body = "; ".join(f"v{i + 1} = Cos(v{i})" for i in range(30))
    for b in (model(X, f"v0 = Exp(x); {body}; y = Neg(v30)"), SAMPLES["resnet_block"]):
        found = onnxstep.diff(chain(), b)
        assert (found.verdict, found.steps) == ("differs", [])
        assert "unrelated" in found.reason


def test_other_weights_and_outputs_are_unrelated_without_a_run():
    body = "; ".join(f"v{i + 1} = Cos(v{i})" for i in range(30))
    b = model(X, f"v0 = MatMul(x, w); {body}; y = Neg(v30)", "float[8,3] w")
    found = onnxstep.diff(chain(), b)
    assert "unrelated" in found.reason and not found.stepper.checker.has_started


@pytest.mark.parametrize("seed", range(8))
def test_the_work_of_our_own_rules_is_found_again(seed):
    a = random_graphs.random_model(seed)[0]
    b = scrambled(onnxstep.optimize(a, "lower" if seed % 4 == 3 else "default", check=False).model)[
        0
    ]
    found = onnxstep.diff(a, b)
    assert found.verdict.is_green, str(found)
    assert_leads_to(found, b)
    assert replayed(found, a).same_bytes
    some = [each for each in found.steps if random.Random(seed + each.step.id).random() < 0.5]
    onnx.checker.check_model(mended := found.mended(some))
    assert onnxstep.diff(a, mended).verdict.is_green
    for each in found.steps[:2]:
        assert step_picture(found.stepper.graph_at(each.step), each.step.patch).svg

"""The rarer corners of the ONNX format survive a load, a run of the rules and a save."""

import ml_dtypes
import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import helper, numpy_helper

from engine import BadInput, Stepper, Verdict, optimize
from engine.files.convert import convert_opset
from engine.files.load import from_proto
from engine.model.export import to_proto
from engine.pattern.builder import op
from engine.rewrite.rule import rule
from engine.runtime import whole_model
from engine.runtime.reference import is_trusted_with
from rules import select
from tests import judge
from tests.tiny_models import graph, model, ops_after


def parsed(imports, text):
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> {text}")


def rewritten(original, rules=None):
    stepper = Stepper(from_proto(original), rules or select("default"), check=False)
    optimize(stepper)
    return to_proto(stepper.graph)


def assert_all_checked(original):
    stepper = Stepper(from_proto(original), select("default"))
    result = optimize(stepper)
    assert len(stepper.steps) > 1 and not result.left_out
    assert {step.verdict for step in stepper.steps[1:]} == {Verdict.IDENTICAL}
    assert result.outputs.verdict is Verdict.IDENTICAL


def sparse(name, values):
    positions = numpy_helper.from_array(np.array([2]))
    return helper.make_sparse_tensor(numpy_helper.from_array(values, name), positions, [4])


def test_inlining_imports_onnxs_own_domain_if_only_the_function_did():
    text = """g (float[2] x) => (float[2] y) { y = local.f(x) }
        <domain: "local", opset_import: ["" : 18]> f (a) => (b) { b = Neg(a) }"""
    result = rewritten(parsed('"local" : 1', text))
    assert [node.op_type for node in result.graph.node] == ["Neg"]
    onnx.checker.check_model(result)


def test_a_functions_names_do_not_capture_what_a_subgraph_of_the_call_reads():
    text = """g (float[2] x, float[2] a, bool c) => (float[2] y) {
            y = local.f <branch = t () => (float[2] p) { p = Neg(a) }> (x, c) }
        <domain: "local", opset_import: ["" : 18]> f <branch> (a, k) => (b) {
            b = If <then_branch: graph = @branch,
                    else_branch = e () => (float[2] q) { q = Abs(a) }> (k) }"""
    (call,) = rewritten(parsed('"local" : 1, "" : 18', text)).graph.node
    assert call.attribute[0].g.node[0].input == ["a"]


def test_the_types_of_an_unknown_ops_results_are_saved():
    made = model("float[2] x", "i = Identity(x); a = custom.Mystery(i); y = Cast<to=1>(a)")
    made.graph.value_info.append(helper.make_tensor_value_info("a", onnx.TensorProto.INT32, [2]))
    assert str(from_proto(rewritten(made)).fact("a")) == "int32"


def test_a_node_keeps_its_devices_and_the_sharding_of_what_it_still_reads():
    made = model("float[2] x", "a = Identity(x); y = Neg(a)")
    made.configuration.add(name="pair", num_devices=2)
    devices = made.graph.node[1].device_configurations.add(configuration_id="pair")
    for name in "ay":
        devices.sharding_spec.add(tensor_name=name, device=[0, 1])
    assert list(to_proto(from_proto(made)).graph.node[1].device_configurations) == [devices]
    (kept,) = rewritten(made).graph.node[0].device_configurations
    assert [spec.tensor_name for spec in kept.sharding_spec] == ["y"]


def test_a_sparse_initializer_may_be_the_default_of_an_input():
    made = model("float[4] x, float[4] w", "y = Add(x, w)")
    made.graph.sparse_initializer.append(sparse("w", np.ones(1, np.float32)))
    loaded = from_proto(made)
    assert loaded.main.inputs == ("x", "w") and not loaded.constant("w")
    assert loaded.main.defaults["w"].array.tolist() == [0, 0, 1, 0]


def test_strings_are_the_same_however_the_file_holds_them():
    body = 'a = Constant<value_strings=["", "", "é", ""]>(); y = Concat<axis=0>(x, a, b, c)'
    made = model("string[1] x", body, 'string[4] b = {"", "", "é", ""}')
    made.graph.sparse_initializer.append(sparse("c", np.array(["é"], object)))
    loaded = from_proto(made)
    assert loaded.constant("a") == loaded.constant("b") == loaded.constant("c")


def test_a_folded_float8_keeps_its_value():
    body = "q = Cast<to=17>(w); r = Cast<to=1>(q); y = Add(x, r)"
    made = model("float[2] x", body, "float[2] w = {1, 2}", opset=21)
    assert ops_after(made, "default") == {"Add": 1, "weights": 2}
    assert_all_checked(made)


def test_float8_weights_run_on_onnxruntime():
    text = """g (float[4] x) => (float[4] y) <float s = {0.5}> {
        d = DequantizeLinear(w, s) a = Add(x, d) i = Identity(a) y = com.microsoft.Gelu(i) }"""
    made = parsed('"" : 21, "com.microsoft" : 1', text)
    made.graph.initializer.append(numpy_helper.from_array(np.ones(4, ml_dtypes.float8_e5m2), "w"))
    assert_all_checked(made)


@pytest.mark.parametrize(
    ("inputs", "first"),
    [
        ("seq(float[4]) x", "SequenceAt(x, zero)"),
        ("seq(float[N,4]) x, float[N] z", "SequenceAt(x, zero)"),
        ("optional(float[4]) x", "OptionalGetElement(x)"),
        ("map(int64, float) x", "ai.onnx.ml.DictVectorizer<int64_vocabulary=[0, 1, 2, 3]>(x)"),
        ("map(string, float) x", 'ai.onnx.ml.DictVectorizer<string_vocabulary=["cat"]>(x)'),
    ],
)
def test_inputs_that_are_no_tensors_are_guessed_as_declared(inputs, first):
    text = f"""g ({inputs}) => (y) <int64 zero = {{0}}, float[4] w = {{1, 2, 3, 4}}>
        {{ a = {first} b = Identity(a) y = Add(b, w) }}"""
    assert_all_checked(parsed('"" : 18, "ai.onnx.ml" : 3', text))


def test_an_input_may_be_compared_with_a_number_that_it_cannot_hold():
    body = "a = Cast<to=7>(x); b = Identity(a); y = Equal(b, k)"
    assert_all_checked(model("uint8 x", body, "int64 k = {-1}"))


@pytest.mark.parametrize(
    ("body", "opset", "mode"),
    [
        ("y = Resize(x, s)", 10, "asymmetric"),
        ("y = Resize(x, , s)", 13, "half_pixel"),
        ("y = RoiAlign(x, boxes, batch)", 13, "output_half_pixel"),
        ("y = RoiAlign(x, boxes, batch)", 16, "half_pixel"),
    ],
)
def test_an_op_from_before_a_setting_reads_as_what_it_did(body, opset, mode):
    constants = "float[4] s = {1, 1, 2, 2}; float[1,4] boxes; int64[1] batch = {0}"
    loaded, seen = graph("float[1,1,4,4] x", body, constants, opset=opset), []
    node = loaded.producer("y")
    reader = rule(f"y = {node.op_type}(*_, coordinate_transformation_mode=found)")
    reader(lambda found: seen.append(found)).attempt(loaded, node)
    assert seen == [mode]


@pytest.mark.parametrize(
    ("replacement", "expected"),
    [
        (lambda x: op.Cast(x, to=np.int64(onnx.TensorProto.FLOAT)), 1),
        (lambda x: op["custom.Mystery"](x, fast=True), 1),
        (lambda x: op["custom.Mystery"](x, mask=[True, False]), [1, 0]),
    ],
)
def test_attributes_may_be_given_as_bools_and_numpy_integers(replacement, expected):
    (node,) = rewritten(
        model("float[2] x", "y = Neg(x)"), [rule("y = Neg(x)")(replacement)]
    ).graph.node
    assert helper.get_attribute_value(node.attribute[0]) == expected


@pytest.mark.parametrize(
    ("body", "constants", "old", "new", "cause"),
    [
        ("y = Softmax<axis=1>(x)", "", 13, 11, "following axes"),
        ("y = LogSoftmax<axis=-2>(x)", "", 18, 12, "following axes"),
        ("y = Resize(x, s)", "float[4] s = {1, 1, 0.6, 0.6}", 10, 13, "other elements"),
        ("y = GroupNormalization<num_groups=2>(x, s, s)", "float[2] s", 18, 21, "each channel"),
        ("y = Softmax<axis=3>(x)", "", 13, 11, None),
        ("y = Resize(x, s)", "float[4] s = {1, 1, 0.5, 1.5}", 10, 13, None),
    ],
)
def test_a_conversion_that_would_change_the_results_is_refused(body, constants, old, new, cause):
    made = model("float[1,4,5,5] x", body, constants, opset=old)
    if cause is None:
        assert judge.compare(made, to_proto(convert_opset(from_proto(made), new))) is None
    else:
        with pytest.raises(BadInput, match=cause):
            convert_opset(from_proto(made), new)


def test_a_conversion_keeps_the_inputs_and_outputs_as_declared():
    made = parsed('"" : 13', "g (float[N] x) => (int64[?,?] y) { y = NonZero(x) }")
    made.graph.input[0].type.denotation = "AUDIO"
    made.graph.input[0].metadata_props.add(key="rate", value="16000")
    result = to_proto(convert_opset(from_proto(made), 18)).graph
    assert (result.input, result.output) == (made.graph.input, made.graph.output)


@pytest.mark.parametrize(
    ("node", "is_trusted"),
    [
        ("Softmax(x)", False),
        ("Softmax<axis=2>(x)", True),
        ('MaxPool<auto_pad="SAME_LOWER", kernel_shape=[2], strides=[2]>(x)', False),
        ("Relu(x)", True),
    ],
)
def test_the_reference_evaluator_is_doubted_inside_bodies_too(node, is_trusted):
    body = f"""y = If(c) <then_branch = t () => (p) {{ p = {node} }},
                          else_branch = e () => (q) {{ q = Neg(x) }}>"""
    whole = whole_model(graph("float[1,2,5] x, bool c", body, opset=11))
    assert is_trusted_with(whole) is is_trusted

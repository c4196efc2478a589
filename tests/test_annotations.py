"""What a file says about its values outlasts a run: annotations, doc strings and types."""

import onnx
import pytest

import onnxstep
from tests.tiny_models import model


def annotated(body, constants, tensor):
    proto = model("float[2] x", body, f"float scale = {{0.5}}; {constants}")
    annotation = proto.graph.quantization_annotation.add(tensor_name=tensor)
    annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    return proto


@pytest.mark.parametrize("opset", [None, 21])
@pytest.mark.parametrize(
    "body",
    [
        "a = Relu(x); y = Abs(a)",
        "a = Identity(x); y = Abs(a)",
        "a = Abs(x); y = Identity(a)",
        "a = Neg(x); b = Neg(a); y = Mul(b, scale)",
        "b = Abs(x); a = Abs(x); y = Add(a, b)",
        "a = Abs(x); b = Neg(scale); y = Add(x, b)",
    ],
)
def test_values_that_a_quantisation_annotation_names_are_kept(body, opset):
    original = annotated(body, "", "a")
    result = onnxstep.optimize(original, opset=opset, strict=True).model.graph
    assert result.quantization_annotation == original.graph.quantization_annotation
    assert "scale" in {each.name for each in result.initializer}
    assert "a" in {name for node in result.node for name in node.output}


def test_an_annotated_weight_stays_beside_an_equal_one():
    original = annotated("a = Add(x, other); y = Mul(a, scale)", "float other = {0.5}", "a")
    for each in original.graph.initializer:
        each.CopyFrom(onnx.helper.make_tensor(each.name, 1, [512, 1], [*range(512)]))
    original.graph.initializer.reverse()
    original.graph.output[0].ClearField("type")
    result = onnxstep.optimize(original, strict=True).model.graph
    assert "scale" in {each.name for each in result.initializer}


def test_doc_strings_of_tensors_and_attributes_are_kept():
    body = "a = Add(x, w); b = LeakyRelu<alpha = 0.5>(a); y = Identity(b)"
    original = model("float[2] x", body, "float[2] w = {1, 2}")
    graph = original.graph
    graph.initializer[0].doc_string = "a weight"
    graph.node[1].attribute[0].doc_string = "a slope"
    del graph.value_info[:]
    graph.value_info.append(onnx.helper.make_tensor_value_info("a", 1, [2], "a sum"))
    result = onnxstep.optimize(original).model.graph
    described = (*result.initializer, *result.value_info, *result.node[-1].attribute)
    assert [each.doc_string for each in described] == ["a weight", "a sum", "a slope"]


@pytest.mark.parametrize("stated", [onnx.TypeProto(), onnx.helper.make_tensor_type_proto(1, None)])
def test_an_untyped_output_gets_its_type(stated):
    original = model("float[N,2] x", "a = Identity(x); y = Relu(a)")
    original.graph.output[0].type.CopyFrom(stated)
    result = onnxstep.optimize(original).model
    onnx.checker.check_model(result, full_check=True)
    assert result.graph.output[0].type == onnx.helper.make_tensor_type_proto(1, [None, 2])

"""What another tool turns a model into, with or without a planted fault, under new names."""

import random
import shutil
from pathlib import Path

import onnx
import peers
from onnx import numpy_helper

LOSSLESS = [*peers.PEERS, "ort_extended", "copy"]
LOSSY = ["float16", "int8_dynamic"]
FAULTS = {
    "weight": ("Conv", "MatMul", "Gemm"),  # one weight tensor is 5% too large
    "operands": ("Sub", "Div"),  # swapped
    "op": ("Add",),  # becomes a Sub
}


def transform(tool: str, source: Path, target: Path) -> None:
    if tool == "copy":
        shutil.copyfile(source, target)
    elif tool == "ort_extended":
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.log_severity_level = 4
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(target)
        ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    elif tool == "float16":
        from onnxruntime.transformers.float16 import convert_float_to_float16

        onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), target)
    elif tool == "int8_dynamic":
        from onnxruntime.quantization import quantize_dynamic

        quantize_dynamic(onnx.load(source), target, op_types_to_quantize=["MatMul", "Gemm"])
    else:
        peers.load_peer(tool)(str(source), str(target))


def constants(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    found = {tensor.name: tensor for tensor in graph.initializer}
    nodes = (n for n in graph.node if n.op_type == "Constant" and n.attribute[0].HasField("t"))
    return found | {node.output[0]: node.attribute[0].t for node in nodes}


def plant(model: onnx.ModelProto, kind: str, seed: int) -> onnx.NodeProto | None:
    """Break one node that computes on floats. None if the model has no place for that."""
    graph, weights = model.graph, constants(model.graph)
    typed = onnx.shape_inference.infer_shapes(model).graph.value_info
    floats = {v.name for v in typed if v.type.tensor_type.elem_type == onnx.TensorProto.FLOAT}
    places = [n for n in graph.node if n.op_type in FAULTS[kind] and n.output[0] in floats]
    if kind == "weight":
        places = [n for n in places if n.input[1] in weights]
    else:
        places = [n for n in places if not weights.keys() & set(n.input)]
    if not places:
        return None
    node = random.Random(seed).choice(places)
    if kind == "weight":
        array = numpy_helper.to_array(weights[node.input[1]])
        node.input[1] += "_copy"
        graph.initializer.append(
            numpy_helper.from_array(array * array.dtype.type(1.05), node.input[1])
        )
    elif kind == "operands":
        node.input.reverse()
    else:
        node.op_type = "Sub"
    return node


def scramble(model: onnx.ModelProto, seed: int = 0) -> None:
    """Rename every node and value but the model's inputs and outputs."""
    graph, rng = model.graph, random.Random(seed)
    names = {v.name: v.name for v in (*graph.input, *graph.output)} | {"": ""}

    def renamed(name: str) -> str:
        return names.setdefault(name, f"v{rng.getrandbits(48):012x}")

    def visit(each: onnx.GraphProto) -> None:
        del each.value_info[:]
        for item in (*each.initializer, *each.input, *each.output):
            item.name = renamed(item.name)
        for node in each.node:
            node.name = ""
            node.input[:] = [renamed(name) for name in node.input]
            node.output[:] = [renamed(name) for name in node.output]
            del node.metadata_props[:]
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    visit(attribute.g)

    visit(graph)

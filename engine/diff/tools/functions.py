"""What the worker for other tools can do. It imports nothing of ours, and each tool on demand."""

import os
import re
import tempfile
from types import SimpleNamespace
from typing import Any

import onnx

_LOGGED_PASS = re.compile(rb"GraphTransformer (\S+) modified: (\d)")


def transform(tool: str, source: str, target: str, is_large: bool, calibration: Any) -> None:
    """Each tool runs at its defaults. With input sets for `calibration`, int8 is static."""
    model = onnx.load(source)
    if tool == "int8" and calibration:
        from onnxruntime.quantization import quantize_static

        sets = iter(calibration)
        reader = SimpleNamespace(get_next=lambda: next(sets, None))
        quantize_static(model, target, reader, use_external_data_format=is_large)
        return
    if tool == "int8":
        from onnxruntime.quantization import quantize_dynamic

        ops = ["MatMul", "Gemm"]
        quantize_dynamic(model, target, ops, use_external_data_format=is_large)
        return
    if tool == "onnxruntime:transformers":  # its fusions, without the graph optimiser
        from onnxruntime.transformers.optimizer import optimize_model

        optimize_model(model, opt_level=0).save_model_to_file(target, is_large)
        return
    if tool == "float16":
        from onnxruntime.transformers.float16 import convert_float_to_float16

        model = convert_float_to_float16(model, keep_io_types=True)
    elif tool == "int4":
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        quantizer = MatMulNBitsQuantizer(model, block_size=32)
        quantizer.process()
        model = quantizer.model.model
    elif tool == "onnxsim":
        from onnxsim import simplify

        model = simplify(model)[0]
    elif tool == "onnxslim":
        from onnxslim import slim

        model = slim(model)
    elif tool == "onnxscript":
        from onnxscript.optimizer import optimize

        model = optimize(model)
    else:
        import onnxoptimizer

        model = onnxoptimizer.optimize(model)
    onnx.save(model, target, save_as_external_data=is_large)


def optimize_with_onnxruntime(
    source: str | bytes, target: str, level: str, disabled: list[str], is_large: bool
) -> tuple[dict[str, bool], str]:
    """The passes that ran, in order, with whether each changed the model; and the error, if any."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    options.optimized_model_filepath = target
    options.log_severity_level = 1
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.disable_prepacking", "1")
    if is_large:
        key = "session.optimized_model_external_initializers_file_name"
        options.add_session_config_entry(key, f"{os.path.basename(target)}.data")
    error, passes = "", dict[str, bool]()
    with tempfile.TemporaryFile() as log:
        os.dup2(log.fileno(), 2)  # onnxruntime logs from C++
        try:
            providers = ["CPUExecutionProvider"]
            ort.InferenceSession(source, options, providers, disabled_optimizers=set(disabled))
        except Exception as raised:  # onnxruntime's errors share no base class
            error = str(raised) or type(raised).__name__
        log.seek(0)
        text = log.read().replace(b"\0", b"")  # on Windows it may be UTF-16
        for name, modified in _LOGGED_PASS.findall(text):
            passes[name.decode()] = passes.get(name.decode(), False) or modified == b"1"
    return passes, error


def ops_in(path: str) -> set[tuple[str, str]]:
    """Each node's op and first output."""

    def walk(graph: onnx.GraphProto) -> Any:
        for node in graph.node:
            yield node.op_type, next(filter(None, node.output), "")
            for attribute in node.attribute:
                yield from walk(attribute.g)

    return set(walk(onnx.load(path, load_external_data=False).graph))

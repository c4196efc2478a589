"""How small does `onnxstep reduce` get a fault in a large model, and with how many calls?

Usage: python benchmarks/reduce_faults.py PYTHON [onnxruntime] [runtimes] [growth]

PYTHON is that of a venv with onnxruntime, openvino (without openvino-telemetry) and tract.
`polygraphy debug reduce` gets the same models and the same test.
"""

import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper
from timing import print_table

HERE = Path(__file__).parent
SHAPE = (1, 32, 16, 16)
HEADER = '<ir_version: 8, opset_import: ["" : 18]>'
NEEDED = {
    "cast_before_reciprocal": 3,
    "int_reciprocal": 2,
    "ln_swapped_sub": 9,
    "relu_clip_double": 2,
}
# No optional input is left out before a given one, since Polygraphy then stops.
OF_OTHERS = {
    "OpenVINO, Resize with antialias": """(float[1,32,16,16] x) => (float[1,32,8,8] y)
        <float[4] scales = {1, 1, 0.5, 0.5}, float[0] roi = {}>
        { y = Resize<mode="linear", antialias=1>(x, roi, scales) }""",
    "OpenVINO, LSTM with peepholes": """(float[16,1,64] x, float[1,256,64] W, float[1,256,64] R,
        float[1,512] B, float[1,1,64] H, float[1,192] P) => (float[16,1,1,64] y)
        <int32[1] length = {16}>
        { y = LSTM<hidden_size=64>(x, W, R, B, length, H, H, P) }""",
    "tract, reversed GRU": """(float[16,1,64] x, float[1,192,64] W, float[1,192,64] R)
        => (float[16,1,1,64] y) { y = GRU<hidden_size=64, direction="reverse">(x, W, R) }""",
}
HAS_SIN = "import sys; sys.exit(b'\\x03Sin' not in open(sys.argv[1], 'rb').read())"
BREAKS_ONNXRUNTIME = """
import sys, numpy as np, onnxruntime as ort
def run(level):
    options = ort.SessionOptions()
    options.graph_optimization_level = level
    session = ort.InferenceSession(sys.argv[1], options)
    rng = np.random.default_rng(0)
    types = {"float": "f4", "double": "f8", "int32": "i4", "int64": "i8"}
    return session.run(None, {i.name: rng.uniform(1, 9, i.shape).astype(types[i.type[7:-1]])
                              for i in session.get_inputs()})
plain = run(ort.GraphOptimizationLevel.ORT_DISABLE_ALL)
try:
    optimised = run(ort.GraphOptimizationLevel.ORT_ENABLE_ALL)
except Exception:
    sys.exit(0)
sys.exit(all(np.allclose(a, b, 1e-2, 1e-2) for a, b in zip(plain, optimised)))
"""
# Polygraphy's command passes on a sound model, and gets no inputs.
FOR_POLYGRAPHY = """
import subprocess, sys, numpy as np, onnx
graph, rng = onnx.load("polygraphy_debug.onnx").graph, np.random.default_rng(0)
np.savez("inputs.npz", **{
    i.name: rng.normal(size=[d.dim_value or 1 for d in i.type.tensor_type.shape.dim]).astype(
        onnx.helper.tensor_dtype_to_np_dtype(i.type.tensor_type.elem_type)) for i in graph.input})
open("calls", "a").write(".")
sys.exit(not subprocess.run([*sys.argv[1:], "polygraphy_debug.onnx", "inputs.npz"]).returncode)
"""


class Builder:
    def __init__(self) -> None:
        self.graph, self.rng = onnx.GraphProto(name="host"), np.random.default_rng(0)

    def constant(self, array: np.ndarray, name: str = "") -> str:
        name = name or f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def weights(self, shape: list[int], scale: float, name: str = "") -> str:
        return self.constant(self.rng.normal(0, scale, shape).astype(np.float32), name)

    def op(self, op_type: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"v{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(op_type, inputs, [output], output, **attributes))
        return output

    def blocks(self, value: str, nodes: int) -> str:
        """Residual blocks, weak enough for a change to reach the output at its size."""
        while len(self.graph.node) < nodes:
            weights = self.weights([32, 32, 3, 3], 0.01)
            inner = self.op("Tanh", self.op("Conv", value, weights, pads=[1] * 4))
            value = self.op("Add", value, self.op("Mul", inner, self.weights([32, 1, 1], 0.1)))
        return value

    def splice(self, value: str, fault: onnx.GraphProto) -> str:
        """Its inputs are cut from `value`, or are weights if in capitals. Its result is added."""
        flat = self.op("Reshape", value, self.constant(np.array([-1])))
        for number, info in enumerate(fault.input):
            kind, shape = info.type.tensor_type.elem_type, _shape(info)
            if info.name.isupper():
                self.weights(shape, 0.3, info.name)
                continue
            indices = np.arange(np.prod(shape)).reshape(shape) + 100 * number
            part = self.op("Gather", flat, self.constant(indices))
            if kind == onnx.TensorProto.INT32:
                part = self.op("Add", self.op("Abs", part), self.constant(np.array(2, np.float32)))
            self.op("Cast", part, output=info.name, to=kind)
        self.graph.node.extend(fault.node)
        self.graph.initializer.extend(fault.initializer)
        result = self.op("Reshape", self.op("Cast", "y", to=1), self.constant(np.array([-1])))
        indices = np.arange(np.prod(SHAPE)).reshape(SHAPE) % np.prod(_shape(fault.output[0]))
        return self.op("Add", value, self.op("Gather", result, self.constant(indices)))


def _shape(info: onnx.ValueInfoProto) -> list[int]:
    return [dim.dim_value or 16 for dim in info.type.tensor_type.shape.dim]


def host_with(fault: str, nodes: int = 500) -> onnx.ModelProto:
    builder = Builder()
    value = builder.splice(
        builder.blocks("image", nodes * 3 // 5), onnx.parser.parse_model(fault).graph
    )
    builder.graph.input.append(helper.make_tensor_value_info("image", 1, SHAPE))
    builder.graph.output.append(
        helper.make_tensor_value_info(builder.blocks(value, nodes), 1, SHAPE)
    )
    opsets = [helper.make_opsetid("", 18)]
    return helper.make_model(builder.graph, ir_version=8, opset_imports=opsets)


def measured(model: onnx.ModelProto, test: list[str], through: str = "") -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(model, folder / "m.onnx")
        (folder / "calls").touch()
        (folder / "check.py").write_text(FOR_POLYGRAPHY)
        (folder / "has_sin.py").write_text(HAS_SIN)
        (folder / "breaks_onnxruntime.py").write_text(BREAKS_ONNXRUNTIME)
        how = (
            ["--through", through]
            if through
            else ["--while", f"{shlex.join(test)} {{model}} {{inputs}}"]
        )
        printed, ours = _run(
            folder,
            "ours.onnx",
            sys.executable,
            "-m",
            "onnxstep",
            "reduce",
            "m.onnx",
            "ours.onnx",
            *how,
        )
        polygraphy = [
            str(Path(sys.executable).with_name("polygraphy")),
            "debug",
            "reduce",
            "m.onnx",
        ]
        check = ["--check", sys.executable, "check.py", *test]
        _, theirs = _run(folder, "theirs.onnx", *polygraphy, "-o", "theirs.onnx", *check)
        calls = re.findall(r"(\d+) tries", printed), (folder / "calls").stat().st_size
    return [
        str(len(model.graph.node)),
        f"{ours}, {calls[0][-1]} calls",
        f"{theirs}, {calls[1]} calls",
    ]


def _run(folder: Path, result: str, *command: str) -> tuple[str, str]:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if not (path := folder / result).exists():
        return done.stdout, f"no result: {done.stderr.strip().splitlines()[-1][-80:]}"
    size = f"{len(onnx.load(path).graph.node)} nodes, {path.stat().st_size / 1000:.1f} KB"
    return done.stdout, f"{size}, {time.perf_counter() - start:.0f} s"


def rows(python: str, parts: list[str]) -> Iterator[list[object]]:
    for name, needed in NEEDED.items() if "onnxruntime" in parts else ():
        model = host_with(
            (HERE.parent / f"tests/cases/onnxruntime_faults/{name}.onnxtxt").read_text()
        )
        yield [name, needed, *measured(model, [python, "breaks_onnxruntime.py"], "onnxruntime")]
    for name, text in OF_OTHERS.items() if "runtimes" in parts else ():
        test = [python, str(HERE.absolute() / "other_runtime.py"), name.split(",")[0].lower()]
        yield [name, 1, *measured(host_with(f"{HEADER} fault {text}"), test)]
    for nodes in (50, 500, 2000) if "growth" in parts else ():
        model = host_with(
            f"{HEADER} fault (float[4,8] x) => (float[4,8] y) {{ y = Sin(x) }}", nodes
        )
        yield ["any Sin", 1, *measured(model, [python, "has_sin.py"])]


if __name__ == "__main__":
    python, *parts = sys.argv[1:]
    found = rows(python, parts or ["onnxruntime", "runtimes", "growth"])
    print_table("Reduced", ["Fault", "Needs", "Nodes", "onnxstep", "Polygraphy"], found)
